"""What holds for a whole run, however many threads, processes and machines run its cases."""

import threading
import time

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import conversation
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.gate.outcomes import ENOUGH_RED, has_enough_red
from pytest_replayer.gate.trials import WantedTrial, is_for_suite
from pytest_replayer.results.masked import mask_trials_of, masked_case
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.results.store import Run
from pytest_replayer.run.setup import RunSetup
from pytest_replayer.run.slots import Slots
from pytest_replayer.run.suite_queue import SuiteQueue

PATIENCE_SECONDS = 10.0  # of a worker that waits for the suite's trials while no trial is under way


class Ledger:
    """Lives in the process that owns `results/`. Safe to call from many threads.

    xdist's workers call its methods from afar, so their arguments and results are typed, and fit into JSON.
    """

    def __init__(self, run: Run, setup: RunSetup, max_turns: int | None, judge_concurrency: int) -> None:
        self.run = run
        self.results: dict[str, CaseResult] = {}
        self.earlier: dict[str, CaseResult] = {}  # how cases stood when the run was resumed
        self.active: dict[str, tuple[str, float]] = {}  # what each running case does, and since when
        self.stopped = ""
        self.slots = Slots(1)
        self.cases_to_run = 0  # in this sitting
        self.suite_queue = SuiteQueue()
        self._setup = setup
        self._max_turns, self._turns = max_turns, 0
        self._numbers: dict[tuple[str, bool], int] = {}
        self._trials: dict[str, list[TrialHead]] = {}
        self._secrets: dict[str, KnownValues] = {}  # by case, and only in memory
        self._secrets_lock = threading.Lock()
        self._judge_slots = threading.Semaphore(judge_concurrency)
        self._lock = threading.Lock()

    def setup(self) -> RunSetup:
        return self._setup

    def trials(self, case: str) -> list[TrialHead]:
        """The case's stored trials, those of earlier sittings too."""
        with self._lock:
            if case not in self._trials:
                self._trials[case] = self.run.heads(case) if self._setup.resumed else []
            return self._trials[case]

    def whole(self, trial: TrialHead) -> Trial:
        return self.run.whole(trial)

    def number_trial(self, case: str, control: bool) -> int:
        earlier = self.trials(case)
        with self._lock:
            last = self._numbers.get((case, control))
            if last is None:
                last = max((trial.number for trial in earlier if trial.control == control), default=0)
            self._numbers[case, control] = last + 1
            return last + 1

    def take_slot(self, case: str) -> None:
        self.slots.take(case)

    def release_slot(self, case: str) -> None:
        self.slots.release(case)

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
        earlier = self.trials(trial.case)
        try:
            self.run.save_trial(trial)
        except ReplayerError as error:
            self.stop(str(error))  # a full disk: more conversations would be paid for and lost
            raise
        earlier.append(head := trial.head)
        if is_for_suite(head):
            self.suite_queue.add(head)

    def replace_trial(self, trial: Trial) -> None:
        self.run.replace_trial(trial)

    def fault_trials(self, case: str, fault: str) -> None:
        """For a fault that shows only once the case has ended: a resumed run is to repeat its trials."""
        trials = self.trials(case)
        for index, head in enumerate(trials):
            if head.clean and head.purpose == "planned":
                self.run.replace_trial(trial := self.whole(head).replace(error=fault, broke_off=True))
                trials[index] = trial.head

    def may_confirm(self) -> bool:
        return self._setup.info.confirm_all or not has_enough_red((self.earlier | self.results).values())

    def is_worth_waiting(self) -> bool:
        """Whether an outage may yet be short. A dead agent would else cost each case its pauses."""
        errors = sum(result.outcome == "error" and result.retries > 0 for result in [*self.results.values()])
        return not self.stopped and errors < ENOUGH_RED

    def finish_case(self, result: CaseResult) -> None:
        self.results[result.id] = result
        self.active.pop(result.id, None)
        self.slots.release_all(result.id)

    def share_secrets(self, case: str, values: list[str]) -> list[str]:
        """Gives all that the case's trials have shown, since its next may run later and elsewhere."""
        with self._secrets_lock:
            known = self._secrets.setdefault(case, KnownValues())
            known.add(values)
            return list(known.values)

    def may_want_suite_trials(self) -> bool:
        return not self.suite_queue.is_closed

    def take_suite_trials(self, most: int) -> list[WantedTrial]:
        """Waits for some trials to play. Gives none once the caller is to end its session.

        A run that stands still may be waiting for something that the caller's session fixtures hold, such as
        a lock. The caller then leaves, and the worker that was held up plays what is left.
        """
        queue, turns, moved_at = self.suite_queue, self._turns, time.monotonic()
        while not queue.is_closed and time.monotonic() - moved_at < PATIENCE_SECONDS:
            if taken := queue.take(most):
                return taken
            is_about_to_open = not queue.is_open and len(self.results) >= self.cases_to_run
            if is_about_to_open or self.active or turns != self._turns:  # a judge, too, may take minutes
                turns, moved_at = self._turns, time.monotonic()
        return []

    def finish_suite_trials(self, cases: list[str], fault: str) -> None:
        """`cases` has an id for each trial."""
        for case in set(cases):
            self.active.pop(case, None)
            self._mask_again(case)
        self.suite_queue.finish(len(cases), fault)

    def _mask_again(self, case: str) -> None:
        """A secret that one trial of a case shows is hidden in all of them, wherever they ran."""
        with self._secrets_lock:
            known = self._secrets.get(case)
            if known and known.values and mask_trials_of(self.run, case, known) and case in self.results:
                with conversation(known):
                    self.results[case] = masked_case(self.results[case])

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
