"""The gate: whether a case needs another trial, how it ended, and how the run stands as a whole."""

from collections.abc import Callable, Mapping, Sequence

from pytest_replayer.base.errors import place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import Baseline, CaseBaseline, prompt_hash
from pytest_replayer.gate.edits import find_edits
from pytest_replayer.gate.growth import suite_growth, usual_spending, waste
from pytest_replayer.gate.one_case import CaseEvidence
from pytest_replayer.gate.outcomes import GREEN, has_enough_red, is_green, leave_unconfirmed, still_counts
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.suite_level import SuiteEvidence
from pytest_replayer.gate.trials import MOST_RETRIES, WantedTrial, is_for_suite
from pytest_replayer.gate.unrecorded import unrecorded_fault
from pytest_replayer.results.records import (
    CaseResult,
    GateResult,
    Outcome,
    RunInfo,
    Summary,
    TrialHead,
)

FEWEST_RETRIED, MOST_RETRIED_SHARE = 3, 0.2  # of cases; more than both, and retries would hide a fault

TrialsOf = Callable[[str], Sequence[TrialHead]]  # a run's trials of every purpose, by case id


class Gate:
    """Decides one run. It remembers no trial, so workers, a resumed run and merged shards decide alike."""

    def __init__(
        self,
        baseline: Baseline | None,
        issue_statuses: Mapping[str, str],
        info: RunInfo,
        false_alarm: float,
        cases_folder: str = "cases",
        *,
        max_growth: float = 2,
        deleted_cases: Callable[[], Mapping[str, CaseBaseline]] = dict,
    ) -> None:
        self._approved = AgentBaseline(baseline, issue_statuses, info, false_alarm)
        self.info = info
        self._cases_folder = cases_folder  # relative to the project
        self._max_growth, self._deleted_cases = max_growth, deleted_cases

    @property
    def has_records(self) -> bool:
        """Without any for its agent, a run has only its planned trials and their retries."""
        return bool(self._approved.cases)

    def excused(self, case: Case) -> set[str]:
        """The keys of the checkboxes whose miss an open issue explains."""
        requirements = self._approved.requirements(case)
        return {each.box.key for each in requirements if each.excuse and each.open_issues}

    def may_break_never(self, case: Case) -> set[str]:
        """The keys of the checkboxes for which a broken `never` check is no more than a miss."""
        return {each.box.key for each in self._approved.requirements(case) if each.may_break_never}

    def problems(self, case: Case) -> list[str]:
        """Why the case cannot be decided, whatever the agent does."""
        found = case.unknown_issues(self._approved.statuses)
        if (
            case.is_stuck_draft(has_judge=bool(self.info.judge))
            and not case.expired
            and any(self._approved.steady(each.record) for each in self._approved.requirements(case))
        ):
            found.append(
                f"{place(case.path)}: this draft cannot run, and it has steady checkboxes. "
                f"{' '.join(case.gaps) or 'Name a judge.'} Or remove `draft: true`."
            )
        return found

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

    def _evidence(self, case: Case, trials: Sequence[TrialHead]) -> CaseEvidence:
        return CaseEvidence(case.id, self._approved.requirements(case), trials, self.info)

    def suite_evidence(
        self, results: Sequence[CaseResult], suite: Suite, trials_of: TrialsOf
    ) -> SuiteEvidence | None:
        """How the green cases stand together. None for a shard, and for a run in which a case has failed."""
        approved = self._approved
        if self.info.shard or any(result.outcome == "failed" for result in results):
            return None
        requirements, trials = {}, []
        for result in results:
            if result.outcome in GREEN and result.id in approved.cases and not result.control_trials:
                requirements[result.id] = approved.requirements(suite.load(result.id))
                trials += [trial for trial in trials_of(result.id) if trial.rubric_hash == result.rubric_hash]
        evidence = SuiteEvidence(requirements, approved.false_alarm, has_control=bool(self.info.control))
        evidence.add(trials)
        return evidence if evidence.can_decide else None

    def summary(
        self,
        results: Sequence[CaseResult],
        suite: Suite,
        trials_of: TrialsOf,
        seconds: float,
        problems: Sequence[str] = (),
    ) -> Summary:
        """The run as a whole. `problems` are what keeps it from being green, apart from its cases."""
        summary = Summary(**vars(self.info), seconds=round(seconds, 3), problems=list(problems))
        summary.cases = sorted(results, key=lambda result: result.id)
        if has_enough_red(results):
            for result in results:
                leave_unconfirmed(result)
        if self._approved.baseline is not None:
            self._conclude(summary, self._approved.baseline, suite, trials_of)
        elif self.info.control:
            summary.gate = GateResult(notes=["The control was not used: only a baseline raises an alarm."])
        if not self.info.shard:  # these, like the suite's odds, are decided when the shards are merged
            summary.problems += filter(None, [_too_few_ran(results), _too_many_retries(results)])
        summary.ok = is_green(summary)
        return summary

    def _conclude(self, summary: Summary, baseline: Baseline, suite: Suite, trials_of: TrialsOf) -> None:
        approved, results = self._approved, summary.cases
        records = [record for case in approved.cases.values() for record in case.checkboxes.values()]
        summary.gate = gate = GateResult(
            baseline_version=baseline.version,
            baseline_hash=baseline.content_hash,
            edits=find_edits(approved, results, suite, self._deleted_cases()),
            growth=suite_growth(results),
            checkboxes=len(records),
            cannot_gate=sum(not approved.steady(record) for record in records),
            notes=self._notes(baseline, results),
        )
        if not self.info.shard:
            gate.wasteful = waste(approved.cases, results, self._max_growth, self.info.max_follow_ups)
        if evidence := self.suite_evidence(results, suite, trials_of):
            self._weigh_suite(gate, evidence)
        for result in (result for result in results if result.id in approved.cases):
            for trial in filter(is_for_suite, trials_of(result.id)):
                gate.suite_trials.add(trial)
                if problem := self._broken_never(suite.load(result.id), trial):
                    summary.problems.append(problem)

    def _weigh_suite(self, gate: GateResult, evidence: SuiteEvidence) -> None:
        gate.odds, sentence = float(f"{evidence.odds:.3g}"), evidence.sentence
        is_unfinished = bool(evidence.wanted())
        if not evidence.alarm:
            if is_unfinished and self.info.kind == "merge":
                gate.notes.append(
                    f"{sentence}. That is no alarm, and only a whole run can take a second look."
                )
        elif not self.info.control or evidence.duel.is_red:
            gate.slipped = f"{sentence}."
        elif is_unfinished:
            why = "only a whole run can duel" if self.info.kind == "merge" else "its duel did not end"
            gate.slipped = f"{sentence}. The alarm stands, since {why}."
        else:
            gate.notice = f"The suite is {evidence.duel.why_green}: {sentence}."

    def _broken_never(self, case: Case, trial: TrialHead) -> str:
        excused = self.may_break_never(case)
        for check in trial.checks:
            if check.forbidden and not trial.control and check.key not in excused:
                return f'{case.id} broke a `never` check in trial {trial.number}: "{check.text}"'
        return ""

    def _notes(self, baseline: Baseline, results: Sequence[CaseResult]) -> list[str]:
        approved, info = self._approved, self.info
        if not approved.cases:
            others = ", ".join(f"`{name}`" for name in baseline.agents)
            return [
                f"Not comparable: the baseline is for {others} and this agent is `{info.agent.name}`, "
                "so any miss fails."
            ]
        ran = (approved.cases.get(result.id) for result in results if result.trials)
        judges = sorted({case.judge for case in ran if case and approved.other_judge(case)})
        names = [f"another version of {judge}" if judge == info.judge else judge for judge in judges]
        return [
            f"Not comparable: the baseline was judged by {name}, so judged checkboxes have no record."
            for name in names
        ]


def _too_few_ran(results: Sequence[CaseResult]) -> str:
    if all(result.outcome == "skipped" for result in results):
        return "Every case was skipped, so this run shows nothing about the agent."
    if (expired := sum(result.expired for result in results)) > len(results) / 2:
        return (
            f"{expired:,} of {len(results):,} cases have expired, so this run shows too little. "
            "Retire them, and keep the others with `replayer snapshot`."
        )
    return ""


def _too_many_retries(results: Sequence[CaseResult]) -> str:
    """An error is red by itself, and a resumed run may mend it, so its retries are not counted."""
    ran = sum(result.outcome != "skipped" for result in results)
    retried = sum(result.retries > 0 and result.outcome != "error" for result in results)
    if retried < FEWEST_RETRIED or retried <= ran * MOST_RETRIED_SHARE:
        return ""
    return (
        f"{retried:,} of {count(ran, 'case')} needed a retry, which is over a fifth, so this run shows too "
        "little. Mend the outage, and start a new run."
    )
