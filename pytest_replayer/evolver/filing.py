"""From the registry to GitHub: each issue filed once, and one comment on the report that it came from."""

import re

from pytest_replayer.base.errors import AuthError, InputError, ServiceError
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import fold
from pytest_replayer.evolver.job_result import Outcome
from pytest_replayer.evolver.progress import Progress, load_progress
from pytest_replayer.evolver.user_reports import (
    DONE,
    FEEDBACK_RECORDED,
    PENDING,
    Report,
    find_reports,
    read_report,
)
from pytest_replayer.github.locks import machine_lock
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import ROOM_CHARS, Repository
from pytest_replayer.github.texts import render
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.postmortem.stored import stored_score
from pytest_replayer.run.project import Project


def file_and_answer(project: Project, repository: Repository) -> Outcome:
    """`replayer issues file`, on the user's own files."""
    outcome = Outcome(repository.dry_run, writes=repository.writes)
    with outcome.whole_job():
        file_issues(project, repository, outcome)
        # Every waiting report, and not only those of today's issues: a kill may have come before a comment.
        reports = {report.number: report for report in find_reports(repository, project.settings)}
        sources = {
            n for issue_id in outcome.filed for n in _sources(project.issues.get(issue_id), repository)
        }
        closed = (_unanswered(project, repository, number) for number in sorted(sources - reports.keys()))
        for report in (*reports.values(), *filter(None, closed)):
            answer_report(project, repository, report, outcome)
    return outcome


def file_issues(project: Project, repository: Repository, outcome: Outcome) -> None:
    """Open issues with a plan and no link. The links are written back, unless it is a dry run."""
    with machine_lock(repository.api.base_url, repository.name.casefold(), "file"):
        unfiled = [i for i in project.issues.issues() if i.status == "open" and not i.github_issue]
        if planless := [issue.id for issue in unfiled if not issue.fix_plan]:
            outcome.notes.append(f"Not filed, for want of a fix_plan: {', '.join(planless)}.")
        try:
            for issue in (issue for issue in unfiled if issue.fix_plan):
                if _has_no_conversation(issue, repository) or repository.takes_conversations:
                    with outcome.one_of_many(issue.id):
                        outcome.filed[issue.id] = _file(project, repository, issue, outcome)
                else:
                    outcome.hold_back(issue.id, repository)
        finally:
            # In one rewrite. What a kill loses here, the markers give back.
            if outcome.filed and not repository.dry_run:
                with project.issues.changing() as change:
                    for issue_id, url in outcome.filed.items():
                        change.set(issue_id, github_issue=url)


def _has_no_conversation(issue: Issue, repository: Repository) -> bool:
    """Its words are a report's title, which is in this repository already, or else a person's own.

    All that we add to the registry says where it was found, so an issue that does not was written by hand.
    """
    return all(_source(place, repository) and not (place.case or place.ws) for place in issue.found_in)


def _file(project: Project, repository: Repository, issue: Issue, outcome: Outcome) -> str:
    marker = Marker("issue", issue.id, digest(fold(issue.title)))
    if earlier := repository.filed.get(issue.id):
        if earlier.claimed_marker != marker:  # two branches may have given out the same id
            problem = (
                f"{earlier.html_url} was filed as {issue.id} under another title. If it is this issue, "
                "put that address in `github_issue`; if not, give this one a new id."
            )
            raise InputError(project.issues.path, issue.line, problem)
        return earlier.html_url
    labels = list(filter(None, [project.settings.github.triaged_label, issue.severity.partition("-")[0]]))
    made = repository.create_issue(
        marker, f"[{issue.id}] {issue.title}", issue_body(project, repository, issue), labels
    )
    if not repository.dry_run and not all(map(made.has_label, labels)):
        outcome.notes.append(f"GitHub dropped the labels of {issue.id}: the token has no push access.")
    return made.html_url


def issue_body(project: Project, repository: Repository, issue: Issue) -> str:
    plan, sources = project.issues.plan(issue), _sources(issue, repository)
    body = render("issue", issue=issue, sources=sources, plan=plan, cut=False)
    if (excess := len(body) - ROOM_CHARS) > 0:
        return render("issue", issue=issue, sources=sources, plan=plan[:-excess], cut=True)
    return body


def _sources(issue: Issue, repository: Repository) -> list[int]:
    return sorted({number for place in issue.found_in if (number := _source(place, repository))})


def _source(place: FoundIn, repository: Repository) -> int | None:
    """The number of the report, if it is one of this repository."""
    found = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+)/issues/(\d{1,9})/?", place.report)
    return int(found[2]) if found and repository.is_named(found[1]) else None


def _unanswered(project: Project, repository: Repository, number: int) -> Report | None:
    """A report that was closed before its issues were filed is answered too."""
    try:
        issue = repository.issue(number)
    except ServiceError as error:
        if error.status in (404, 410):
            return None
        raise
    report = read_report(repository, issue, project.settings)
    return report if report and not report.stamp else None


def has_feedback_issue(report: Report, progress: Progress) -> bool:
    """Also from a branch that was not merged: its issue is on GitHub all the same."""
    return bool(progress.feedback_issue) or report.stamp in (FEEDBACK_RECORDED, DONE)


def issues_of(project: Project, report: Report, progress: Progress) -> list[Issue]:
    return [
        i for i in project.issues.issues() if any(_is_of(report, progress, place) for place in i.found_in)
    ]


def _is_of(report: Report, progress: Progress, place: FoundIn) -> bool:
    """A postmortem that a person ran knows no report, but has its workspace or is named after it."""
    if place.report:
        return place.report == report.url or bool(place.case and place.case == progress.case)
    return place.case in (progress.case or None, f"GH-{report.number}") or place.ws == (
        report.workspace or None
    )


def answer_report(project: Project, repository: Repository, report: Report, outcome: Outcome) -> None:
    """The one comment on a report. Once all is done it says so, and the report is not looked at again."""
    with outcome.one_of_many(f"the comment on #{report.number}"):
        progress = load_progress(project.settings.issues_dir, report.number)
        issues = issues_of(project, report, progress)
        recorded = has_feedback_issue(report, progress)
        finished = recorded and bool(progress.case or (progress.feedback_issue and report.route == "title"))
        if not (finished or any(issue.github_issue or issue.id in outcome.filed for issue in issues)):
            return
        # An issue that could not be filed today gets its link into the comment tomorrow.
        finished &= not any(problem.startswith(f"{i.id}:") for i in issues for problem in outcome.problems)
        cases = (place.case for i in issues for place in i.found_in if _is_of(report, progress, place))
        case = progress.case or next(filter(None, cases), "")
        text = render(
            "report",
            report=report,
            case=case,
            score=stored_score(project, case) if case else None,
            issues=issues,
            warnings=progress.warnings if repository.takes_conversations else [],
            pull_request=outcome.pull_request,
            held_back=not repository.takes_conversations,
        )
        before = len(repository.writes)
        marker = Marker("report", stamp=DONE if finished else FEEDBACK_RECORDED if recorded else PENDING)
        url = repository.keep_comment(report.number, marker, text).html_url
        if len(repository.writes) > before and not repository.dry_run:
            outcome.done.append(f"#{report.number} is answered at {url}")
        if finished and not report.triaged:
            _label(project, repository, report, outcome)


def _label(project: Project, repository: Repository, report: Report, outcome: Outcome) -> None:
    try:
        repository.add_label(report.number, project.settings.github.triaged_label)
    except AuthError:
        outcome.notes.append(f"The token may not label #{report.number}. Its comment marks it as done.")
