"""The one open pull request, and what it tells its reviewer."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.cases.model import Case
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress
from pytest_replayer.evolver.sync_record import fixed_with
from pytest_replayer.evolver.texts import render
from pytest_replayer.github.model import Marker
from pytest_replayer.issues.model import Issue
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.postmortem.stored import load_postmortem
from pytest_replayer.run.project import Project

# GitHub takes 65,536 characters. The rest of them are for the lists around the cases and issues.
ROOM_FOR_CASES, ROOM_FOR_ISSUES = 36_000, 14_000

_CLOSING = re.compile(
    r"(?i)\b(?:clo(?=se)|fi(?=x)|res(?=olve))(?=\w{1,5}:?\s+(?:[\w./-]*#|GH-|https?://\S+/issues/)\d)"
)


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
    fixed_with: str


def keep_pull(branch: Branch, result: JobResult) -> None:
    branch.history.follow_merge()
    branch.push()
    if not branch.is_ahead:
        return
    project, repository = branch.project, branch.repository
    records = [branch.progress_of(number) for number in branch.unmerged_reports()]
    by_case = {record.case: record for record in records}
    case_ids, changes = branch.unmerged_cases(), _issue_changes(branch)
    language, quotes = _language(branch, records, changes), repository.takes_conversations
    # Drafts come first, so that each approval makes room for one that did not fit.
    in_order = sorted(
        (project.suite.load(name, patterns=False) for name in case_ids), key=lambda c: not c.draft
    )
    cases = (_to_review(project, case, by_case.get(case.id)) for case in in_order)
    settings = project.settings
    shown = {"quotes": quotes, "needs_snapshots": bool(settings.sources), "bot": settings.github.bot_name}
    text = render(
        "pull",
        language,
        cases=_within(ROOM_FOR_CASES, (render("pull_case", language, **vars(c), **shown) for c in cases)),
        case_ids=[case.id for case in in_order],
        issues=_within(
            ROOM_FOR_ISSUES, (render("pull_issue", language, **vars(c), **shown) for c in changes)
        ),
        issue_count=len(changes),
        reports=[record.report for record in records],
        conflicts=branch.history.conflicts,
        **shown,
    )
    title = _title(Phrases("evolver", language), len(case_ids), len(changes))
    # A squash may make this a commit's message, where a code span does not keep "fixes #12" from closing it.
    text = _CLOSING.sub("\\g<0>\u200b", text)
    pull = repository.keep_pull(branch.clone.branch, title, text)
    result.pull_request, branch.pull = pull.html_url, (pull.number, language)


def keep_checks_comment(branch: Branch, result: JobResult) -> None:
    """What verification and drift found. The body would lose it, since the bot's jobs write that too.

    It is worded so that a day on which nothing has changed writes nothing.
    """
    if not branch.pull or not branch.pull[0]:  # a dry run opens none
        return
    (number, language), repository, marker = branch.pull, branch.repository, Marker("checks")
    issues = defaultdict(list)
    for check in result.verification or ():
        if check.outcome != "fixed":  # the body has those
            is_missed = check.outcome in ("reopened", "not_fixed", "tried_before")
            issues["not_fixed" if is_missed else check.outcome].append(check.issue)
    drift = result.drift if result.drift and result.drift.status != "not_run" else None
    if issues or drift or repository.find_comment(number, marker):
        text = render("checks", language, issues=sorted(issues.items()), drift=drift)
        repository.keep_comment(number, marker, text)


def _title(say: Phrases, cases: int, issues: int) -> str:
    parts = [say("pull_cases", n=cases)] if cases else []
    if issues or not cases:
        parts.append(say("pull_issues", n=issues))
    return say("pull_title", what=say("pull_and").join(parts))


def _to_review(project: Project, case: Case, progress: ReportProgress | None) -> CaseToReview:
    review, issue_ids = CaseToReview(case, progress), [i for box in case.checkboxes for i in box.issues]
    postmortem = None
    with suppress(InputError):  # a file that a reviewer has damaged must not stop every job
        postmortem = load_postmortem(case.path.parent)
    if postmortem:
        cause = postmortem.analysis.cause
        review.score, review.is_suggested = mean(postmortem.analysis.scores), bool(cause and cause.suggested)
        issue_ids += postmortem.links.values()
    if progress:
        issue_ids.append(progress.feedback_issue)
    review.issues = project.issues.get_known(issue_ids)
    return review


def _issue_changes(branch: Branch) -> list[IssueChange]:
    """Changes of known issues come first: they are the few that close or reopen something."""
    before = branch.issues_before()
    issues = branch.project.issues.entries().values()
    changes = [IssueChange(issue, before.get(issue.id), fixed_with(issue)) for issue in issues]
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
