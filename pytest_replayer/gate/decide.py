"""The gate: whether a case needs another trial, how it ended, and how the run stands as a whole."""

from collections.abc import Mapping, Sequence

from pytest_replayer.base.errors import place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.bars import SUITE_SHARE
from pytest_replayer.gate.baseline import Baseline
from pytest_replayer.gate.counting import counted_trials
from pytest_replayer.gate.edits import find_edits
from pytest_replayer.gate.outcomes import is_green
from pytest_replayer.gate.slip import suite_slip
from pytest_replayer.gate.standing import Standing, explain, stand
from pytest_replayer.gate.terms import Standard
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
    """It remembers nothing of a run, so workers, a resumed run and merged shards all decide alike."""

    def __init__(
        self,
        baseline: Baseline | None,
        issue_statuses: Mapping[str, str],
        info: RunInfo,
        false_alarm: float,
        cases_folder: str = "cases",
    ) -> None:
        self._standard = Standard(baseline, issue_statuses, info, false_alarm)
        self._info, self._false_alarm = info, false_alarm
        self._cases_folder = cases_folder  # relative to the project

    def excused(self, case: Case) -> set[str]:
        """The keys of the checkboxes whose miss an open issue explains."""
        if not any(box.issues for box in case.checkboxes):
            return set()
        return {terms.box.key for terms in self._standard.terms(case) if terms.excuse and terms.open_issues}

    def problems(self, case: Case) -> list[str]:
        """Why the case cannot be decided, whatever the agent does."""
        found = case.unknown_issues(self._standard.statuses)
        if (
            case.is_stuck_draft(has_judge=bool(self._info.judge))
            and not case.expired
            and any(self._standard.steady(t.record) for t in self._standard.terms(case))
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
        if case.expired and self._info.kind == "run":
            return self.unmeasured(
                case, "skipped", f"not replayable: its telemetry expired on {case.expires}"
            )
        if case.gaps:
            return self.unmeasured(case, "skipped", f"an incomplete draft: {' '.join(case.gaps)}")
        if case.is_stuck_draft(has_judge=bool(self._info.judge)):
            return self.unmeasured(case, "skipped", "a draft that needs a judge, and none is set")
        return None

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
        return bool(self._standard.entries) and _unsettled(self._standings(case, trials))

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
            standings = self._standings(case, trials)
            index = self._decide(result, standings, len(trials))
            shown = trials[index]
            clean = [number for number, trial in enumerate(trials) if trial.clean]
            result.checks = [_summary(standing, index, clean) for standing in standings]
        result.shown_trial, result.follow_ups, result.notes = shown.number, len(shown.follow_ups), shown.notes
        return result

    def summary(
        self, results: Sequence[CaseResult], suite: Suite, seconds: float, problems: Sequence[str] = ()
    ) -> Summary:
        """The run as a whole. `problems` are what keeps it from being green, apart from its cases."""
        summary = Summary(**vars(self._info), seconds=round(seconds, 3), problems=list(problems))
        summary.cases = sorted(results, key=lambda result: result.id)
        summary.gate = self.conclude(summary.cases, suite)
        # Whether every case was skipped, like the suite-level test, is decided when the shards are merged.
        if not self._info.shard and summary.count("skipped") == len(results):
            summary.problems.append("Every case was skipped, so this run shows nothing about the agent.")
        summary.ok = is_green(summary)
        return summary

    def conclude(self, results: Sequence[CaseResult], suite: Suite) -> GateResult | None:
        standard = self._standard
        if standard.baseline is None:
            return None
        records = [record for entry in standard.entries.values() for record in entry.checkboxes.values()]
        return GateResult(
            baseline_version=standard.baseline.version,
            edits=find_edits(standard, results, suite),
            checkboxes=len(records),
            cannot_gate=sum(not standard.steady(record) for record in records),
            slipped=""
            if self._info.shard
            else suite_slip(standard, results, self._false_alarm * SUITE_SHARE),
            notes=self._notes(standard.baseline, results),
        )

    def _standings(self, case: Case, trials: Sequence[TrialHead]) -> list[Standing]:
        by_key = [{check.key: check for check in trial.checks} for trial in trials]
        bars, planned = self._standard.bars, self._info.planned_trials
        return [
            stand(terms, [checks[terms.box.key] for checks in by_key], bars, planned)
            for terms in self._standard.terms(case)
        ]

    def _decide(self, result: CaseResult, standings: list[Standing], trials: int) -> int:
        """Set the outcome, and give the index of the trial that best explains it."""
        if trials < self._info.planned_trials:
            result.reason = f"only {trials} of its {self._info.planned_trials} planned trials ran."
            return trials - 1
        if failed := [standing for standing in standings if standing.failed]:
            result.outcome = "failed"
            return max(range(trials), key=lambda n: sum(standing.fell_short(n) for standing in failed))
        for standing in standings if result.clean_trials < trials else ():
            for index, check in enumerate(standing.results):
                if check.status == "unknown":
                    result.reason = f'"{check.text}" (line {check.line}) is undecided: {check.reason}'
                    return index
        if pending := next((standing for standing in standings if standing.pending), None):
            result.reason = (
                f'"{pending.results[0].text}" fell short of the baseline, and {count(trials, "trial")} can '
                "neither confirm nor clear that. Run the case again."
            )
            return 0
        excused = [standing for standing in standings if standing.excused]
        result.outcome = "known" if excused else "passed"
        if trials == 1:
            return 0
        held = [standing for standing in standings if not standing.excused]
        return min(
            range(trials),
            key=lambda n: (not any(s.fell_short(n) for s in excused), sum(s.fell_short(n) for s in held)),
        )

    def _notes(self, baseline: Baseline, results: Sequence[CaseResult]) -> list[str]:
        standard, info = self._standard, self._info
        if not standard.entries:
            others = ", ".join(f"`{name}`" for name in baseline.agents)
            return [
                f"Not comparable: the baseline is for {others} and this agent is `{info.agent.name}`, "
                "so any miss fails."
            ]
        entries = (standard.entries.get(result.id) for result in results if result.trials)
        judges = {
            entry.judge for entry in entries if entry and entry.judge_hash and standard.other_judge(entry)
        }
        return [
            f"Not comparable: the baseline was judged by {judge}"
            f"{' with other instructions' * (judge == info.judge)}, so any miss of a judged checkbox fails."
            for judge in sorted(judges)
        ]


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


def _unsettled(standings: list[Standing]) -> bool:
    return any(s.pending for s in standings) and not any(s.failed for s in standings)


def _add_totals(result: CaseResult, trials: Sequence[TrialHead]) -> None:
    result.trials = len(trials)
    result.seconds = round(sum(trial.seconds for trial in trials), 3)
    for trial in trials:
        result.agent_usage += trial.agent_usage
        result.judge_usage += trial.judge_usage
        if trial.clean:
            result.clean_trials += 1
            result.passed_trials += all(check.status == "met" for check in trial.checks)


def _summary(standing: Standing, shown: int, clean: Sequence[int]) -> CheckSummary:
    change, remark = explain(standing)
    return CheckSummary(
        **vars(standing.results[shown]),
        rounds=[standing.results[index].round for index in clean],
        change=change,
        excuse=standing.terms.excuse if standing.excused else "",
        issues=standing.terms.box.issues,
        remark=remark,
    )
