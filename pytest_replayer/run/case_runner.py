"""Running one case: as many trials as the gate asks for, each stored as it ends."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import partial

from pytest_replayer.agents.adapter import AgentAdapter
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.trial import LiveTrial

Slot = Callable[[], AbstractContextManager[object]]
# Held around each trial. Entering or leaving it may raise a ReplayerError.
AroundTrial = Callable[[Case], AbstractContextManager[object]]


class CaseRunner:
    """Safe to call from many threads."""

    def __init__(self, project: Project, ledger: Ledger, around_trial: AroundTrial) -> None:
        self.project, self.ledger, self.setup = project, ledger, ledger.setup()
        self.gate = project.gate(self.setup.info)
        self._around_trial = around_trial
        self._ended: dict[str, CaseResult] = {}
        if project.judge is not None:
            project.judge.slot = self._judge_slot

    def run(self, case: Case, agent: AgentAdapter, slot: Slot = nullcontext) -> CaseResult:
        """Run a case that `gate.without_running` lets through. `slot` is held during each turn."""
        if case.id not in self._ended:  # only the gate repeats a case, not a plugin that reruns failures
            try:
                self._ended[case.id] = self.gate.result(case, self._trials(case, agent, slot))
            except ReplayerError as error:
                self._ended[case.id] = self.gate.unmeasured(case, "error", str(error))
        self.ledger.finish_case(self._ended[case.id])
        return self._ended[case.id]

    def _trials(self, case: Case, agent: AgentAdapter, slot: Slot) -> list[TrialHead]:
        gate, info = self.gate, self.setup.info
        earlier = self.ledger.earlier_trials(case.id) if self.setup.resumed else []
        trials = gate.worth_keeping(case, earlier)
        number = max((trial.number for trial in earlier), default=0)
        while gate.wants_trial(case, trials):
            number += 1
            # In a context of its own, so that a variable which a hook sets for one trial reaches no other.
            trial = copy_context().run(self._trial, case, agent, slot, len(trials) + 1)
            if not trial.transcript.messages and not trials:  # nothing was said, so there is nothing to keep
                raise ReplayerError(trial.error)
            trial.run, trial.number, trial.agent = info.run, number, info.agent
            self.ledger.save_trial(trial)
            trials.append(trial)
        return trials

    def _trial(self, case: Case, agent: AgentAdapter, slot: Slot, nth: int) -> Trial:
        live = LiveTrial(case, self.project.settings, self.project.judge, fresh=nth > 1)
        trial = None
        try:
            with self._around_trial(case):
                trial = live.run(agent, partial(self._turn, case, nth, slot), self.gate.excused(case))
        except ReplayerError as error:
            if trial is None:
                raise
            trial.error = f"{trial.error}\n{error}".strip()  # it took place, so it is kept
        if live.rejected:
            self.ledger.stop(live.rejected)
        return trial

    @contextmanager
    def _turn(self, case: Case, trial: int, slot: Slot, number: int) -> Iterator[None]:
        prefix = f"trial {trial}, " if trial > 1 else ""
        if slot is not nullcontext and (number or trial > 1):
            self.ledger.note(case.id, f"{prefix}waiting for a slot")
        with slot():
            self.ledger.begin_turn(case.id, prefix + (f"follow-up {number}" if number else "diagnosing"))
            yield
        self.ledger.note(case.id, f"{prefix}checking")

    @contextmanager
    def _judge_slot(self) -> Iterator[None]:
        self.ledger.acquire_judge()
        try:
            yield
        finally:
            self.ledger.release_judge()
