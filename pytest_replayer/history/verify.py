"""Closing an issue on the evidence of a stored run."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pytest_replayer.agents.revision import skill_hash
from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.gate.comparing import fell_unchecked, is_below_record, rounds_of
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.issues.model import UNSOLVED, Issue
from pytest_replayer.reports.wording import named
from pytest_replayer.results.records import CheckSummary, Summary
from pytest_replayer.results.store import Run
from pytest_replayer.run.project import Project

EARLIER_RUNS = 30  # how far back to look for the state before the fix

_RunChecks = dict[tuple[str, str], CheckSummary]  # by case id and key


@dataclass
class Verification:
    id: str
    fixed: bool
    run: str
    obstacles: list[str]
    cases: list[str]  # those whose checkboxes name the issue
    notes: list[str] = field(default_factory=list)


def verify(project: Project, issue_ids: Sequence[str], run_name: str | None) -> list[Verification]:
    """Mark as fixed each issue that the run shows to be. With no ids, each open one that a case names."""
    issues = list({issue.id: issue for issue in map(project.issues.get, issue_ids)}.values())
    verifier = _Verifier(project, _chosen_run(project, run_name))
    if not issues:
        unfixed = (issue for issue in project.issues.issues() if issue.status in UNSOLVED)
        issues = [issue for issue in unfixed if verifier.boxes(issue)]
    results = [verifier.verify(issue) for issue in issues]
    shown = [(issue, result) for issue, result in zip(issues, results, strict=True) if result.fixed]
    if changes := {issue.id: fields for issue, result in shown if (fields := _news(issue, result))}:
        with project.issues.changing() as change:
            for issue_id, fields in changes.items():
                change.set(issue_id, **fields)
    return results


def _news(issue: Issue, result: Verification) -> dict[str, object]:
    """The fields to set. An issue that is fixed already keeps its run, and more cases may show its fix."""
    if issue.status != "fixed" or not issue.verified_in:
        return {"status": "fixed", "verified_in": result.run, "verified_by": result.cases}
    cases = list(dict.fromkeys([*issue.verified_by, *result.cases]))
    return {} if cases == issue.verified_by else {"verified_by": cases}


def _chosen_run(project: Project, name: str | None) -> Run:
    if name is None:
        if latest := next((run for run in reversed(project.results.runs()) if _is_real(project, run)), None):
            return latest
        raise ReplayerError(f"{place(project.results.folder)} has no run of the agent. Run `pytest cases/`.")
    if not _is_real(project, run := project.results.find(name)):
        raise ReplayerError(
            f"{run.id} only graded old conversations, so it shows no fix. Run `pytest cases/`."
        )
    return run


def _is_real(project: Project, run: Run) -> bool:
    """Whether the agent was asked. A merge is as real as those of its parts that are still here."""
    info = run.info()
    if info.kind != "merge":
        return info.kind == "run"
    return all(_is_real(project, part) for part in project.results.runs() if part.id in info.sources)


class _Verifier:
    def __init__(self, project: Project, run: Run) -> None:
        self._project, self._summary = project, run.summary()
        # A draft that cannot run yet shows nothing, for the fix or against it.
        has_judge = bool(self._summary.judge)
        self._cases = [
            case
            for case in project.suite.cases()
            if not case.expired and not case.is_stuck_draft(has_judge=has_judge)
        ]
        earlier = (r for r in reversed(project.results.runs()) if r.id < run.id and r.finished)
        summaries = [r.summary() for r in islice(earlier, EARLIER_RUNS) if _is_real(project, r)]
        # Both are newest first. Without `skill_paths`, any earlier run may be of another skill.
        self._same_skill: dict[str, _RunChecks] = {}
        self._other_skills: list[_RunChecks] = []
        agent = self._summary.agent
        for summary in (summary for summary in summaries if summary.agent.name == agent.name):
            if agent.skill_hash and summary.agent.skill_hash == agent.skill_hash:
                self._same_skill[summary.run] = _measured(summary)
            else:
                self._other_skills.append(_measured(summary))

    def boxes(self, issue: Issue) -> list[tuple[Case, Checkbox]]:
        registry = self._project.issues
        ids = {known for known in registry.entries() if registry.get(known).id == issue.id}
        return [(case, box) for case in self._cases for box in case.checkboxes if ids & set(box.issues)]

    def verify(self, issue: Issue) -> Verification:
        boxes = self.boxes(issue)
        cases = {case.id: case for case, _ in boxes}
        obstacles = [*self._own_misses(issue, boxes), *self._faults_of_the_run(cases)]
        obstacles = list(dict.fromkeys(obstacles or self._lower_than_before(boxes)))
        result = Verification(issue.id, not obstacles, self._summary.run, obstacles, list(cases))
        if obstacles:
            return result
        if cases.keys() <= {source.case for source in issue.found_in}:
            who = "case that found it supports" if len(cases) == 1 else "cases that found it support"
            result.notes.append(f"Only the {who} the fix ({', '.join(cases)}). It may not hold elsewhere.")
        if runs := [run for run, checks in self._same_skill.items() if _shows_fault(checks, boxes)]:
            result.notes.append(f"The same skill fell short of it in run {runs[0]}, so this may be luck.")
        if self._summary.gate and self._summary.gate.notice:
            result.notes.append(self._summary.gate.notice)
        if below := named(case.id for case in self._summary.cases if any(map(is_below_record, case.checks))):
            result.notes.append(f"Below its record in the run, though its duel was not red: {below}.")
        if drafts := [case.id for case in cases.values() if case.draft]:
            result.notes.append(f"Approve {', '.join(drafts)}: a draft's other checkboxes fail no run.")
        return result

    def _own_misses(self, issue: Issue, boxes: list[tuple[Case, Checkbox]]) -> Iterator[str]:
        if not boxes:
            yield f"No checkbox of a case that can run has the line `issue: {issue.id}`. Add it to one."
        if issue.status != "fixed" and self._summary.run <= issue.verified_in:
            yield f"It was reopened after run {issue.verified_in}, so only a later run can show a fix."
        checks = {(case.id, check.key): check for case in self._summary.cases for check in case.checks}
        for case, box in boxes:
            check = checks.get((case.id, box.key))
            if check and _fell_short(check):
                helped = rounds_of(check) and None not in rounds_of(check)
                yield f'{case.id}: "{box.text}" is {"met only after a follow-up" if helped else "not met"}.'

    def _faults_of_the_run(self, own: dict[str, Case]) -> Iterator[str]:
        summary, absent = self._summary, []
        if summary.agent.skill_hash != skill_hash(self._project.settings):
            yield "The skill has changed since the run. Run `pytest cases/` again."
        yield from summary.problems
        if summary.gate:
            yield from summary.gate.alarms
        results = {result.id: result for result in summary.cases}
        for case in self._cases:
            result = results.get(case.id)
            if case.draft and case.id not in own:
                continue
            if result is None or result.outcome == "skipped":
                absent.append(case.id)
            elif result.outcome in RED:
                yield f"{case.id} {'failed' if result.outcome == 'failed' else 'had an error'} in the run."
            elif result.rubric_hash != case.rubric_hash:
                yield f"{case.id} has changed since the run. Run `pytest cases/` again."
        if absent:
            some = ", ".join(absent[:3]) + (", …" if len(absent) > 3 else "")
            yield f"The run left out {count(len(absent), 'case')} ({some}). Run all of `pytest cases/`."

    def _lower_than_before(self, boxes: list[tuple[Case, Checkbox]]) -> Iterator[str]:
        """Where no baseline holds a checkbox, a green run hides that it is lower. Earlier runs show it."""
        last_faulty = next((n for n, run in enumerate(self._other_skills) if _shows_fault(run, boxes)), 0)
        before = ChainMap(*self._other_skills[last_faulty:])
        for (case_id, key), check in _measured(self._summary).items():
            old = before.get((case_id, key))
            if old and fell_unchecked(old, check, self._summary):
                yield (
                    f'{case_id}: "{check.text}" did better before the fix. '
                    "If the agent is only unsteady there, approve a baseline."
                )


def _shows_fault(checks: _RunChecks, boxes: list[tuple[Case, Checkbox]]) -> bool:
    return any(_fell_short(checks[case.id, box.key]) for case, box in boxes if (case.id, box.key) in checks)


def _measured(summary: Summary) -> _RunChecks:
    cases = (case for case in summary.cases if case.clean_trials)
    return {(case.id, check.key): check for case in cases for check in case.checks}


def _fell_short(check: CheckSummary) -> bool:
    """Whether it was anything but met unaided in every trial."""
    return set(rounds_of(check)) != {0}
