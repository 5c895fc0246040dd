"""The one open pull request, and what it tells its reviewer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.cases.model import Case
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress
from pytest_replayer.evolver.texts import render
from pytest_replayer.issues.model import Issue
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.postmortem.stored import load_postmortem
from pytest_replayer.run.project import Project

# GitHub takes 65,536 characters. The rest of them are for the lists around the cases and issues.
ROOM_FOR_CASES, ROOM_FOR_ISSUES = 36_000, 14_000


@dataclass
class CaseToReview:
    case: Case
    progress: ReportProgress | None  # of its report, if the branch did something for that
    score: float | None = None
    is_suggested: bool = False  # no person has confirmed its root cause
    issues: list[Issue] = field(default_factory=list)


@dataclass
class IssueChange:
    issue: Issue
    before: Issue | None  # on the default branch


def keep_pull(branch: Branch, result: JobResult) -> None:
    branch.follow_merge()
    if not branch.is_ahead:
        return
    project, repository = branch.project, branch.repository
    records = [branch.progress_of(number) for number in branch.unmerged_reports()]
    by_case = {record.case: record for record in records}
    case_ids, changes = branch.unmerged_cases(), _issue_changes(branch)
    language, quotes = _language(branch, records, changes), repository.takes_conversations
    cases = (_to_review(project, case_id, by_case.get(case_id)) for case_id in case_ids)
    settings = project.settings
    shown = {"quotes": quotes, "needs_snapshots": bool(settings.sources), "bot": settings.github.bot_name}
    text = render(
        "pull",
        language,
        cases=_within(ROOM_FOR_CASES, (render("pull_case", language, **vars(c), **shown) for c in cases)),
        case_count=len(case_ids),
        issues=_within(
            ROOM_FOR_ISSUES, (render("pull_issue", language, **vars(c), **shown) for c in changes)
        ),
        issue_count=len(changes),
        reports=[record.report for record in records],
        conflicts=branch.conflicts,
        **shown,
    )
    title = _title(Phrases("evolver", language), len(case_ids), len(changes))
    result.pull_request = repository.keep_pull(branch.clone.branch, title, text).html_url


def _title(say: Phrases, cases: int, issues: int) -> str:
    parts = [say("pull_cases", n=cases)] if cases else []
    if issues or not cases:
        parts.append(say("pull_issues", n=issues))
    return say("pull_title", what=say("pull_and").join(parts))


def _to_review(project: Project, case_id: str, progress: ReportProgress | None) -> CaseToReview:
    case, registry = project.suite.load(case_id, patterns=False), project.issues
    review, issue_ids = CaseToReview(case, progress), [i for box in case.checkboxes for i in box.issues]
    if postmortem := load_postmortem(case.path.parent):
        cause = postmortem.analysis.cause
        review.score, review.is_suggested = mean(postmortem.analysis.scores), bool(cause and cause.suggested)
        issue_ids += postmortem.links.values()
    if progress:
        issue_ids.append(progress.feedback_issue)
    issues = (registry.get(issue_id) for issue_id in issue_ids if issue_id in registry.entries())
    review.issues = list({issue.id: issue for issue in issues}.values())
    return review


def _issue_changes(branch: Branch) -> list[IssueChange]:
    """Changes of known issues come first: they are the few that close or reopen something."""
    before = branch.default_issues()
    changes = [IssueChange(issue, before.get(issue.id)) for issue in branch.project.issues.entries().values()]
    changed = [c for c in changes if not c.before or c.issue.replace(line=0) != c.before.replace(line=0)]
    return sorted(changed, key=lambda change: change.before is None)


def _language(branch: Branch, records: list[ReportProgress], changes: list[IssueChange]) -> Language:
    """The setting, or else the language of most of its reports, or else that of its issues."""
    if records and branch.settings.language == "auto":
        return Counter(record.language for record in records).most_common(1)[0][0]
    return branch.settings.language_for(" ".join(change.issue.title for change in changes))


def _within(room: int, texts: Iterable[str]) -> list[str]:
    """The first texts, as many as fit."""
    fitting = []
    for text in texts:
        room -= len(text) + len("\n\n")
        if room < 0:
            break
        fitting.append(text)
    return fitting
