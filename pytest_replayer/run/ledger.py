"""What holds for a whole run, however many threads, processes and machines run its cases."""

import threading
import time

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.results.store import Run
from pytest_replayer.run.setup import RunSetup


class Ledger:
    """Lives in the process that owns `results/`. Safe to call from many threads.

    xdist's workers call its methods from afar, so their arguments and results are typed, and fit into JSON.
    """

    def __init__(self, run: Run, setup: RunSetup, max_turns: int | None, judge_concurrency: int) -> None:
        self.run = run
        self.results: dict[str, CaseResult] = {}
        self.active: dict[str, tuple[str, float]] = {}  # what each running case does, and since when
        self.stopped = ""
        self._setup = setup
        self._max_turns, self._turns = max_turns, 0
        self._judge_slots = threading.Semaphore(judge_concurrency)
        self._lock = threading.Lock()

    def setup(self) -> RunSetup:
        return self._setup

    def earlier_trials(self, case: str) -> list[TrialHead]:
        return self.run.heads(case)

    def begin_turn(self, case: str, doing: str) -> None:
        """Raises ReplayerError if the run has stopped or has no turn left."""
        with self._lock:
            if self._turns == self._max_turns:
                self.stop(f"it has spent its {self._turns} turns. Continue it with --replayer-resume.")
            if self.stopped:
                raise ReplayerError(f"the run stopped early: {self.stopped}")
            self._turns += 1
        self.note(case, doing)

    def note(self, case: str, doing: str) -> None:
        self.active[case] = doing, time.monotonic()

    def acquire_judge(self) -> None:
        self._judge_slots.acquire()

    def release_judge(self) -> None:
        self._judge_slots.release()

    def save_trial(self, trial: Trial) -> None:
        try:
            self.run.save_trial(trial)
        except ReplayerError as error:
            self.stop(str(error))  # a full disk: more conversations would be paid for and lost
            raise

    def replace_trial(self, trial: Trial) -> None:
        self.run.replace_trial(trial)

    def finish_case(self, result: CaseResult) -> None:
        self.results[result.id] = result
        self.active.pop(result.id, None)

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
