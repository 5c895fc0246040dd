"""Running one case: as many trials as the gate asks for, each stored as it ends."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context

from pytest_replayer.agents.base import AgentAdapter
from pytest_replayer.base import masking
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult, TrialHead
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.live_trial import LiveTrial, Slot
from pytest_replayer.run.project import Project
from pytest_replayer.run.with_sources import OpenTrials, trials_with_sources
from pytest_replayer.snapshots import Mode

# Held around each trial. Entering or leaving it may raise a ReplayerError.
AroundTrial = Callable[[Case], AbstractContextManager[object]]


class CaseRunner:
    """Safe to call from many threads."""

    def __init__(
        self, project: Project, ledger: Ledger, around_trial: AroundTrial, secrets: dict[str, KnownValues]
    ) -> None:
        """`secrets` gets, for each case, what its conversations show to be secret."""
        self.project, self.ledger, self.setup = project, ledger, ledger.setup()
        self.gate = project.gate(self.setup.info)
        self._around_trial = around_trial
        self._ended: dict[str, CaseResult] = {}
        self._secrets = secrets
        for name, url in self.setup.source_urls.items():
            project.settings.sources[name].url = url
        if project.judge is not None:
            project.judge.slot = self._judge_slot

    def without_running(self, case: Case) -> CaseResult | None:
        """The result of a case that cannot or need not be put to the agent."""
        return self.gate.without_running(case)

    def run(self, case: Case, agent: AgentAdapter, slot: Slot = nullcontext) -> CaseResult:
        """Run a case that `without_running` lets through. `slot` is held during each turn."""
        if case.id not in self._ended:  # only the gate repeats a case, not a plugin that reruns failures
            with masking.conversation(self._secrets.setdefault(case.id, KnownValues())):
                self._ended[case.id] = self._result(case, agent, slot)
        self.ledger.finish_case(self._ended[case.id])
        return self._ended[case.id]

    def _result(self, case: Case, agent: AgentAdapter, slot: Slot) -> CaseResult:
        try:
            return self.gate.result(case, self._trials(case, agent, slot))
        except ReplayerError as error:
            return self.gate.unmeasured(case, "error", str(error))

    def _trials(self, case: Case, agent: AgentAdapter, slot: Slot) -> list[TrialHead]:
        gate, info = self.gate, self.setup.info
        earlier = self.ledger.earlier_trials(case.id) if self.setup.resumed else []
        trials = gate.worth_keeping(case, earlier)
        if not gate.wants_trial(case, trials):
            return trials
        number = max((trial.number for trial in earlier), default=0)
        played: list[LiveTrial] = []
        mode: Mode = "replay" if case.has_snapshot and not info.live else "live"
        with trials_with_sources(self.project.settings, mode, case) as opening:
            while gate.wants_trial(case, trials):
                number += 1
                live = self._play(case, agent, slot, opening, gate.excused(case), len(trials) + 1)
                trial = live.trial
                if not trial.transcript.messages and not trials:  # nothing was said, so nothing is kept
                    raise ReplayerError(trial.error)
                trial.error = trial.error or gate.unrecorded_fault(case, trial)
                trial.run, trial.number, trial.agent = info.run, number, info.agent
                self.ledger.save_trial(trial)
                trials.append(trial)
                for before in played:
                    if before.mask_again():
                        self.ledger.replace_trial(before.trial)
                played.append(live)
        return trials

    def _play(
        self, case: Case, agent: AgentAdapter, slot: Slot, opening: OpenTrials, excused: set[str], nth: int
    ) -> LiveTrial:
        def play() -> LiveTrial:
            live = None
            try:
                with opening(), self._around_trial(case):  # a hook may pass the addresses on to the agent
                    live = LiveTrial(self.project, self.ledger, case, excused, slot, nth).run(agent)
            except ReplayerError as error:
                if live is None:
                    raise
                live.trial.error = f"{live.trial.error}\n{error}".strip()  # it took place, so it is kept
            return live

        # In a context of its own, so that a variable which a hook sets for one trial reaches no other.
        return copy_context().run(play)

    @contextmanager
    def _judge_slot(self) -> Iterator[None]:
        self.ledger.acquire_judge()
        try:
            yield
        finally:
            self.ledger.release_judge()
