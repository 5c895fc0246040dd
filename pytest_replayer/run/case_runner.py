"""Running cases in one process: each to its result, and then the trials that the suite as a whole wants."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from pytest_replayer.base import masking
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.base.threads import together
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.one_case import why_unmeasured
from pytest_replayer.gate.outcomes import leave_unconfirmed
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.run.agents import Agents
from pytest_replayer.run.case_trials import AroundTrial, CaseTrials, Stage
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Profile


@dataclass(frozen=True)
class Host:
    """How the process that plays the trials stands in its run."""

    around_trial: AroundTrial
    secrets: dict[str, KnownValues]  # gets, for each case, what its conversations show to be secret
    has_trial_hook: bool = False
    in_threads: bool = False  # under --replayer-concurrency
    has_peers: bool = False  # it is one of several workers


class CaseRunner:
    """Safe to call from many threads."""

    def __init__(self, project: Project, ledger: Ledger, host: Host) -> None:
        self.project, self.ledger, self.setup = project, ledger, ledger.setup()
        self.gate = project.gate(self.setup.info)
        # Workers that run nothing but their own planned trials cannot exceed the limit.
        shares_slots = host.in_threads or (host.has_peers and self.gate.may_want_fresh_trials)
        self._stage = Stage(project, ledger, self.gate, host.around_trial, shares_slots)
        self._host = host
        self._ended: dict[str, CaseResult] = {}
        for name, url in self.setup.source_urls.items():
            project.settings.sources[name].url = url
        if project.judge is not None:
            project.judge.slot = self._judge_slot

    def without_running(self, case: Case) -> CaseResult | None:
        """The result of a case that cannot or need not be put to the agent."""
        return self.gate.without_running(case)

    def run(self, case: Case, agents: Agents) -> CaseResult:
        """Run a case that `without_running` lets through."""
        if case.id not in self._ended:  # only the gate repeats a case, not a plugin that reruns failures
            with self._knowing_secrets(case):
                self._ended[case.id] = self._result(case, agents)
        self.ledger.finish_case(self._ended[case.id])
        return self._ended[case.id]

    def _result(self, case: Case, agents: Agents) -> CaseResult:
        try:
            earlier = self.gate.worth_keeping(case, self.ledger.trials(case.id)) if self.setup.resumed else []
            with CaseTrials(self._stage, case, agents, earlier) as playing:
                playing.run(side_by_side=self._may_run_side_by_side(agents))
            result = self.gate.result(case, playing.trials)
            if result.outcome == "error" and not self.ledger.may_confirm():
                leave_unconfirmed(result)
            self.gate.explain(case, result, playing.trials, self._whole)
            return result
        except ReplayerError as error:
            return self.gate.unmeasured(case, "error", str(error))

    def _whole(self, trial: TrialHead) -> Trial:
        """Of an earlier sitting's trial, only the head is at hand."""
        return trial if isinstance(trial, Trial) else self.ledger.whole(trial)

    def play_for_suite(self, trials: Sequence[tuple[Case, WantedTrial]], agents: Agents) -> None:
        """Raises ReplayerError if one of them could not be measured."""

        def play(case: Case, wanted: WantedTrial) -> None:
            with self._knowing_secrets(case) as known, CaseTrials(self._stage, case, agents) as playing:
                known.add(self.ledger.share_secrets(case.id, []))
                if why := why_unmeasured(playing.measure(wanted)):
                    side = " for the control" if wanted.control else ""
                    raise ReplayerError(f"{case.id} could not be measured{side}: {why}")

        jobs = [partial(play, case, wanted) for case, wanted in trials]
        if self._host.in_threads and self._may_run_side_by_side(agents):
            together(jobs)
        else:
            for job in jobs:
                job()

    def _may_run_side_by_side(self, agents: Agents) -> bool:
        """Whether several trials of one case may run at once."""
        is_possible = self._stage.shares_slots and self.gate.may_want_fresh_trials
        return is_possible and self._is_safe_side_by_side(agents)

    def _is_safe_side_by_side(self, agents: Agents) -> bool:
        host = self._host

        def allows(profile: Profile) -> bool:
            if profile.side_by_side is not None:
                return profile.side_by_side
            # A team that chose -n may have done so because its own code is not safe in threads.
            return host.in_threads or not (profile.kind == "python" or host.has_trial_hook)

        if self.setup.workspace or self.project.settings.has_fixed_addresses:
            return False
        return all(allows(profile) for profile in (agents.profile, agents.control_profile) if profile)

    @contextmanager
    def _knowing_secrets(self, case: Case) -> Iterator[KnownValues]:
        with masking.conversation(known := self._host.secrets.setdefault(case.id, KnownValues())):
            try:
                yield known
            finally:
                if known.values and self.gate.has_records:  # the suite may want more trials of it
                    self.ledger.share_secrets(case.id, list(known.values))

    @contextmanager
    def _judge_slot(self) -> Iterator[None]:
        self.ledger.acquire_judge()
        try:
            yield
        finally:
            self.ledger.release_judge()
