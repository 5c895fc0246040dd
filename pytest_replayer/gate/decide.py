"""The gate: whether a case needs another trial, how it ended, and how the run stands as a whole."""

from collections.abc import Mapping, Sequence

from pytest_replayer.base.errors import place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import Baseline
from pytest_replayer.gate.checkboxes import CheckboxOutcome, decide_checkbox, explain
from pytest_replayer.gate.edits import find_edits
from pytest_replayer.gate.outcomes import counted_trials, is_green, trial_outcome
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.suite_level import suite_level_failure
from pytest_replayer.gate.unrecorded import unrecorded_fault
from pytest_replayer.results.records import (
    CaseResult,
    CheckSummary,
    GateResult,
    Outcome,
    RunInfo,
    Summary,
    TrialHead,
)


class Gate:
    """Decides one run. It remembers no trial, so workers, a resumed run and merged shards decide alike."""

    def __init__(
        self,
        baseline: Baseline | None,
        issue_statuses: Mapping[str, str],
        info: RunInfo,
        false_alarm: float,
        cases_folder: str = "cases",
    ) -> None:
        self._approved = AgentBaseline(baseline, issue_statuses, info, false_alarm)
        self._info = info
        self._cases_folder = cases_folder  # relative to the project

    def excused(self, case: Case) -> set[str]:
        """The keys of the checkboxes whose miss an open issue explains."""
        requirements = self._approved.requirements(case)
        return {each.box.key for each in requirements if each.excuse and each.open_issues}

    def problems(self, case: Case) -> list[str]:
        """Why the case cannot be decided, whatever the agent does."""
        found = case.unknown_issues(self._approved.statuses)
        if (
            case.is_stuck_draft(has_judge=bool(self._info.judge))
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
        has_expired = case.telemetry_expired if self._info.live else case.expired
        if has_expired and self._info.kind == "run":
            reason = f"not replayable: its telemetry expired on {case.expires}"
            return self.unmeasured(case, "skipped", reason).replace(expired=True)
        if case.gaps:
            return self.unmeasured(case, "skipped", f"an incomplete draft: {' '.join(case.gaps)}")
        if case.is_stuck_draft(has_judge=bool(self._info.judge)):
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
        return unrecorded_fault(case, trial, self._approved.requirements(case), self._info.max_follow_ups)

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
        trials = counted_trials(earlier, case.rubric_hash, undecided_too=True)
        if trials and self.result(case, trials).outcome == "error":
            return counted_trials(earlier, case.rubric_hash)
        return trials

    def wants_trial(self, case: Case, trials: Sequence[TrialHead]) -> bool:
        if not trials:
            return True
        if _fault(case, trials):
            return False
        if len(trials) < self._info.planned_trials:
            return True
        if not self._approved.cases:  # only a baseline asks for fresh trials
            return False
        boxes = self._checkboxes(case, trials)
        return any(box.pending for box in boxes) and not any(box.failed for box in boxes)

    def result(self, case: Case, trials: Sequence[TrialHead]) -> CaseResult:
        """How the case ended: an error, unless its trials show something else."""
        if not trials:
            return self.unmeasured(case, "error", "it has no trial.")
        result = self.unmeasured(case, "error", "")
        _add_totals(result, trials)
        if fault := _fault(case, trials):
            shown, result.reason = fault
            result.checks = [CheckSummary(**vars(check)) for check in shown.checks]
        else:
            boxes = self._checkboxes(case, trials)
            index = self._decide(result, boxes, len(trials))
            shown = trials[index]
            clean = [number for number, trial in enumerate(trials) if trial.clean]
            result.checks = [_check_summary(box, index, clean) for box in boxes]
        result.shown_trial, result.follow_ups, result.notes = shown.number, len(shown.follow_ups), shown.notes
        return result

    def summary(
        self, results: Sequence[CaseResult], suite: Suite, seconds: float, problems: Sequence[str] = ()
    ) -> Summary:
        """The run as a whole. `problems` are what keeps it from being green, apart from its cases."""
        summary = Summary(**vars(self._info), seconds=round(seconds, 3), problems=list(problems))
        summary.cases = sorted(results, key=lambda result: result.id)
        summary.gate = self.conclude(summary.cases, suite)
        # Whether enough cases ran, like the suite-level test, is decided when the shards are merged.
        if not self._info.shard and (problem := _too_few_ran(results)):
            summary.problems.append(problem)
        summary.ok = is_green(summary)
        return summary

    def conclude(self, results: Sequence[CaseResult], suite: Suite) -> GateResult | None:
        """The run as a whole against the baseline, if there is one."""
        approved = self._approved
        if approved.baseline is None:
            return None
        records = [record for case in approved.cases.values() for record in case.checkboxes.values()]
        return GateResult(
            baseline_version=approved.baseline.version,
            edits=find_edits(approved, results, suite),
            checkboxes=len(records),
            cannot_gate=sum(not approved.steady(record) for record in records),
            slipped="" if self._info.shard else suite_level_failure(approved, results),
            notes=self._notes(approved.baseline, results),
        )

    def _checkboxes(self, case: Case, trials: Sequence[TrialHead]) -> list[CheckboxOutcome]:
        by_key = [{check.key: check for check in trial.checks} for trial in trials]
        confirmation, planned = self._approved.confirmation, self._info.planned_trials
        return [
            decide_checkbox(required, [checks[required.box.key] for checks in by_key], confirmation, planned)
            for required in self._approved.requirements(case)
        ]

    def _decide(self, result: CaseResult, boxes: list[CheckboxOutcome], trials: int) -> int:
        """Set the outcome, and give the index of the trial that best explains it."""
        if trials < self._info.planned_trials:
            result.reason = f"only {trials} of its {self._info.planned_trials} planned trials ran."
            return trials - 1
        if failed := [box for box in boxes if box.failed]:
            result.outcome = "failed"
            return max(range(trials), key=lambda n: sum(box.fell_short(n) for box in failed))
        for box in boxes:
            for index, check in enumerate(box.results):
                if check.status == "unknown":
                    result.reason = f'"{check.text}" (line {check.line}) is undecided: {check.reason}'
                    return index
        if pending := next((box for box in boxes if box.pending), None):
            result.reason = (
                f'"{pending.results[0].text}" fell short of the baseline, and {count(trials, "trial")} can '
                "neither confirm nor clear that. Run the case again."
            )
            return 0
        excused = [box for box in boxes if box.excused]
        result.outcome = "known" if excused else "passed"
        held = [box for box in boxes if not box.excused]
        # A known miss is shown if there is one, and as little else as can be.
        showing = [n for n in range(trials) if any(box.fell_short(n) for box in excused)]
        return min(showing or range(trials), key=lambda n: sum(box.fell_short(n) for box in held))

    def _notes(self, baseline: Baseline, results: Sequence[CaseResult]) -> list[str]:
        approved, info = self._approved, self._info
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
            f"Not comparable: the baseline was judged by {name}, so any miss of a judged checkbox fails."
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


def _fault(case: Case, trials: Sequence[TrialHead]) -> tuple[TrialHead, str] | None:
    """The first trial that is no measurement of this case, and why."""
    keys = {box.key for box in case.checkboxes}
    for trial in trials:
        if trial.error:
            return trial, trial.error
        for check in trial.checks:
            if check.status == "error":
                return trial, check.fault
        if keys != {check.key for check in trial.checks}:
            return trial, f"its rubric was edited after trial {trial.number}. Run the case again."
    return None


def _add_totals(result: CaseResult, trials: Sequence[TrialHead]) -> None:
    clean = [trial for trial in trials if trial.clean]
    result.trials, result.clean_trials = len(trials), len(clean)
    result.passed_trials = sum(trial_outcome(trial) == "passed" for trial in clean)
    result.seconds = round(sum(trial.seconds for trial in trials), 3)
    result.on_snapshot = any(trial.snapshot for trial in trials)
    result.unrecorded = list(dict.fromkeys(each.request for trial in trials for each in trial.unrecorded))
    for trial in trials:
        result.agent_usage += trial.agent_usage
        result.judge_usage += trial.judge_usage


def _check_summary(box: CheckboxOutcome, shown: int, clean: Sequence[int]) -> CheckSummary:
    change, remark = explain(box)
    return CheckSummary(
        **vars(box.results[shown]),
        rounds=[box.results[index].round for index in clean],
        change=change,
        excuse=box.required.excuse if box.excused else "",
        issues=box.required.box.issues,
        remark=remark,
    )
