"""The gate: whether a case can run, which trials it needs, and how it ended. `WholeRun` weighs them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from pytest_replayer.base.errors import place
from pytest_replayer.base.masking import mask
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.baseline import Baseline, CaseBaseline, prompt_hash
from pytest_replayer.gate.explain import why_worse
from pytest_replayer.gate.growth import usual_spending
from pytest_replayer.gate.one_case import CaseEvidence
from pytest_replayer.gate.outcomes import still_counts
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.trials import MOST_RETRIES, WantedTrial
from pytest_replayer.gate.unrecorded import unrecorded_fault
from pytest_replayer.gate.whole_run import WholeRun
from pytest_replayer.issues.standing import IssueStanding
from pytest_replayer.results.records import (
    CaseResult,
    Outcome,
    RunInfo,
    TrialHead,
)
from pytest_replayer.results.store import Load


class Gate:
    """Decides one run. It remembers no trial, so workers, a resumed run and merged shards decide alike."""

    def __init__(
        self,
        baseline: Baseline | None,
        issues: IssueStanding,
        info: RunInfo,
        false_alarm: float,
        cases_folder: str = "cases",
        *,
        max_growth: float = 2,
        deleted_cases: Callable[[], Mapping[str, CaseBaseline]] = dict,
    ) -> None:
        self._approved = AgentBaseline(baseline, issues, info, false_alarm)
        self.info = info
        self._cases_folder = cases_folder  # relative to the project
        self.whole_run = WholeRun(self._approved, max_growth, deleted_cases)

    @property
    def has_records(self) -> bool:
        """Whether the baseline has any for the run's agent."""
        return bool(self._approved.cases)

    @cached_property
    def may_want_fresh_trials(self) -> bool:
        """With no record and no fix to protect, a run has only its planned trials and their retries."""
        return self.has_records or self._approved.issues.has_fixes

    def excused(self, case: Case) -> set[str]:
        """The keys of the checkboxes whose miss an open issue explains."""
        requirements = self._approved.requirements(case)
        return {each.box.key for each in requirements if each.excuse and each.open_issues}

    def may_break_never(self, case: Case) -> set[str]:
        """The keys of the checkboxes for which a broken `never` check is no more than a miss."""
        return {each.box.key for each in self._approved.requirements(case) if each.may_break_never}

    def problems(self, case: Case) -> list[str]:
        """Why the case cannot be decided, whatever the agent does."""
        found = case.unknown_issues(self._approved.issues.statuses)
        if (
            case.is_stuck_draft(has_judge=bool(self.info.judge))
            and not case.expired
            and any(
                self._approved.steady(each.record) or self._approved.issues.verified(case.id, each.fixes)
                for each in self._approved.requirements(case)
            )
        ):
            found.append(
                f"{place(case.path)}: this draft cannot run, and it has steady checkboxes or showed a fix. "
                f"{' '.join(case.gaps) or 'Name a judge.'} Or remove `draft: true`."
            )
        return found + list(self._lost_protection(case))

    def _lost_protection(self, case: Case) -> Iterator[str]:
        """A new name must not turn the case that showed a fix into one that the reopened issue excuses."""
        cases = case.path.parent.parent
        for issue in dict.fromkeys(
            i for box in case.checkboxes for i in self._approved.open_issues(case, box)
        ):
            for lost in self._approved.issues.lost_cases(
                case.id, issue, lambda name: (cases / name).is_dir()
            ):
                yield (
                    f"{place(case.path)}: {issue} has {lost} under `verified_by`, and there is no such case. "
                    "In issues/issues.yaml, put its new id there, or take it out if it was deleted."
                )

    def without_running(self, case: Case) -> CaseResult | None:
        """The result of a case that cannot or need not be put to the agent."""
        if problems := case.problems or case.pattern_problems or self.problems(case):
            return self.unmeasured(case, "error", "\n".join(problems))
        has_expired = case.telemetry_expired if self.info.live else case.expired
        if has_expired and self.info.kind == "run":
            reason = f"not replayable: its telemetry expired on {case.expires}"
            return self.unmeasured(case, "skipped", reason).replace(expired=True)
        if case.gaps:
            return self.unmeasured(case, "skipped", f"an incomplete draft: {' '.join(case.gaps)}")
        if case.is_stuck_draft(has_judge=bool(self.info.judge)):
            return self.unmeasured(case, "skipped", "a draft that needs a judge, and none is set")
        return None

    def without_conversation(self, case: Case, run_id: str, was: Outcome | None) -> CaseResult:
        """The regraded result of a case that has no stored trial, and whose outcome in that run `was`."""
        outcome: Outcome = "skipped" if case.expired or case.draft or was == "skipped" else "error"
        result = self.unmeasured(case, outcome, f"run {run_id} holds no conversation for it")
        return result.replace(expired=case.expired)

    def unrecorded_fault(self, case: Case, trial: TrialHead) -> str:
        """Why the trial measures nothing, if the snapshot may be to blame for what it fell short of."""
        if not trial.unrecorded:
            return ""
        return unrecorded_fault(case, trial, self._approved.requirements(case), self.info.max_follow_ups)

    def unmeasured(self, case: Case, outcome: Outcome, reason: str) -> CaseResult:
        """The result of a case that has no trial to show."""
        return CaseResult(
            id=case.id,
            outcome=outcome,
            reason=mask(reason),
            path=f"{self._cases_folder}/{case.id}/{case.path.name}",
            root_cause=mask(case.root_cause),
            tags=case.tags,
            draft=case.draft,
            rubric_hash=case.rubric_hash,
        )

    def worth_keeping(self, case: Case, earlier: Sequence[TrialHead]) -> list[TrialHead]:
        """The stored trials that a resumed run need not repeat."""
        same = [trial for trial in earlier if trial.rubric_hash == case.rubric_hash]
        excused = self.may_break_never(case)
        decided = [trial for trial in same if still_counts(trial, excused, undecided_too=False)]
        # An undecided trial is kept only where it fails the case, and no other has taken its place.
        for kept in decided, [trial for trial in same if still_counts(trial, excused, undecided_too=True)]:
            if kept and self.result(case, kept).outcome != "error":
                return kept
        return decided

    def wanted(self, case: Case, trials: Sequence[TrialHead]) -> list[WantedTrial]:
        """The case's next trials, which may run side by side. None if it has ended."""
        return self._evidence(case, trials).wanted()

    def should_retry(self, case: Case, trial: TrialHead) -> bool:
        """Whether another trial is to take the place of this one."""
        if trial.clean or not trial.passing_fault or trial.retries >= MOST_RETRIES:
            return False
        return trial.control or not self._evidence(case, [trial.replace(purpose="planned")]).has_failed

    def result(self, case: Case, trials: Sequence[TrialHead]) -> CaseResult:
        """How the case ended: an error, unless its trials show something else."""
        result = self.unmeasured(case, "error", "")
        self._evidence(case, trials).fill(result)
        before = self._approved.cases.get(case.id)
        if before and before.spending.figures and before.prompt == prompt_hash(case):
            result.usual_spending = usual_spending(before.spending)
        return result

    def explain(self, case: Case, result: CaseResult, trials: Sequence[TrialHead], load: Load) -> None:
        """Adds to the result of a case that got worse what sets its trials apart from good ones."""
        result.why = why_worse(self._approved, case, result, trials, load)

    def _evidence(self, case: Case, trials: Sequence[TrialHead]) -> CaseEvidence:
        return CaseEvidence(case.id, self._approved.requirements(case), trials, self.info)
