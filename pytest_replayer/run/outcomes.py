"""From a case and its trials to its result, and from a run's results to its summary."""

import os
from collections.abc import Sequence

from pytest_replayer.base.masking import mask
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.decide import Gate
from pytest_replayer.results.records import CaseResult, Outcome, RunInfo, Summary, TrialHead
from pytest_replayer.run.project import Project


class Outcomes:
    def __init__(self, project: Project, info: RunInfo) -> None:
        self._project, self._info = project, info
        # One conversation that has already taken place cannot be confirmed, so no baseline applies to it.
        baseline = None if info.kind == "check" else project.baseline
        self.gate = Gate(baseline, project.issues.statuses(), info, project.settings.false_alarm)
        self._cases = os.path.relpath(project.settings.cases_dir, project.settings.root).replace(os.sep, "/")

    def without_running(self, case: Case) -> CaseResult | None:
        """The result of a case that cannot or need not be put to the agent."""
        if problems := case.problems or case.pattern_problems or self.gate.problems(case):
            return self.bare(case, "error", "\n".join(problems))
        if case.expired and self._info.kind == "run":
            return self.bare(case, "skipped", f"not replayable: its telemetry expired on {case.expires}")
        if case.gaps:
            return self.bare(case, "skipped", f"an incomplete draft: {' '.join(case.gaps)}")
        if case.is_stuck_draft(has_judge=bool(self._info.judge)):
            return self.bare(case, "skipped", "a draft that needs a judge, and none is set")
        return None

    def bare(self, case: Case, outcome: Outcome, reason: str) -> CaseResult:
        result = CaseResult(
            id=case.id, outcome=outcome, reason=mask(reason), tags=case.tags, draft=case.draft,
            rubric_hash=case.rubric_hash,
        )  # fmt: skip
        return self._located(case, result)

    def of_trials(self, case: Case, trials: Sequence[TrialHead]) -> CaseResult:
        return self._located(case, self.gate.result(case, trials))

    def worth_keeping(self, case: Case, earlier: Sequence[TrialHead]) -> list[TrialHead]:
        """The stored trials that a resumed run need not repeat."""
        trials = [trial for trial in earlier if trial.rubric_hash == case.rubric_hash and not trial.error]
        if trials and self.gate.result(case, trials).outcome == "error":
            return [trial for trial in trials if trial.clean]
        return trials

    def summary(self, results: Sequence[CaseResult], seconds: float, problems: Sequence[str] = ()) -> Summary:
        summary = Summary(**vars(self._info), seconds=round(seconds, 3), problems=list(problems))
        summary.cases = sorted(results, key=lambda result: result.id)
        summary.gate = self.gate.conclude(summary.cases, self._project.suite)
        if self._info.shard:
            # Whether the suite slipped, or was all skipped, is decided once, when the shards are merged.
            if summary.gate:
                summary.gate.slipped = ""
        elif summary.count("skipped") == len(results):
            summary.problems.append("Every case was skipped, so this run shows nothing about the agent.")
        red = summary.count("failed") or summary.count("error") or (summary.gate and summary.gate.slipped)
        summary.ok = not red and not summary.problems
        return summary

    def _located(self, case: Case, result: CaseResult) -> CaseResult:
        result.path, result.root_cause = f"{self._cases}/{case.id}/{case.path.name}", mask(case.root_cause)
        return result
