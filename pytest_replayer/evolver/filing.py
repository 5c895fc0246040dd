"""From the registry to GitHub: each issue filed once, and one comment on the report that it came from."""

import re

from pytest_replayer.base.errors import AuthError, InputError, suppress_status
from pytest_replayer.base.files import digest
from pytest_replayer.base.text import fold
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress, load_progress
from pytest_replayer.evolver.texts import render
from pytest_replayer.evolver.user_reports import Stamp, UserReport, find_reports, read_report
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import ROOM_CHARS, Repository
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.postmortem.stored import stored_score
from pytest_replayer.run.project import Project

# Issues on GitHub keep this line of templates/issue.md for good, so its form is fixed.
_REPORTED_IN = re.compile(r"^- \*\*[^*\n]+\*\* #(\d{1,9})\s*$", re.MULTILINE)


def file_and_answer(project: Project, repository: Repository) -> JobResult:
    """`replayer issues file`, on the user's own files."""
    result = JobResult(repository.dry_run, writes=repository.writes)
    with result.whole_job():
        file_issues(project, repository, result)
        # Every waiting report, and not only those of today's issues: a kill may have come before a comment.
        reports = {report.number: report for report in find_reports(repository, project.settings)}
        filed = map(project.issues.get, result.filed)
        sources = {number for issue in filed for number in _report_numbers(issue, repository)}
        for number in (*reports, *sorted(sources - reports.keys())):
            if report := reports.get(number) or _unanswered_report(project, repository, number):
                answer_report(project, repository, report, result)
    return result


def file_issues(project: Project, repository: Repository, result: JobResult) -> None:
    """File the open issues that have a plan and no link, and write the links back unless it is a dry run."""
    with repository.api.machine_lock(repository.name.casefold(), "file"):
        unfiled = [i for i in project.issues.issues() if i.status == "open" and not i.github_issue]
        if planless := [issue.id for issue in unfiled if not issue.fix_plan]:
            result.notes.append(f"Not filed, for want of a fix_plan: {', '.join(planless)}.")
        try:
            for issue in (issue for issue in unfiled if issue.fix_plan):
                if _has_no_conversation(issue, repository) or repository.takes_conversations:
                    with result.one_of_many(issue.id):
                        result.filed[issue.id] = _file_issue(project, repository, issue, result)
                else:
                    result.hold_back(issue.id, repository)
        finally:
            # In one rewrite. What a kill loses here, the markers give back.
            if result.filed and not repository.dry_run:
                with project.issues.changing() as change:
                    for issue_id, url in result.filed.items():
                        change.set(issue_id, github_issue=url)


def _has_no_conversation(issue: Issue, repository: Repository) -> bool:
    """Whether an issue's words are a report's title, which is in this repository already, or a person's.

    All that we add to the registry says where it was found, so an issue that does not was written by hand.
    """
    return all(_report_number(place, repository) and not (place.case or place.ws) for place in issue.found_in)


def _file_issue(project: Project, repository: Repository, issue: Issue, result: JobResult) -> str:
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
        result.notes.append(f"GitHub dropped the labels of {issue.id}: the token has no push access.")
    return made.html_url


def issue_body(project: Project, repository: Repository, issue: Issue) -> str:
    plan, sources = project.issues.plan(issue), _report_numbers(issue, repository)
    body = render("issue", issue=issue, sources=sources, plan=plan, cut=False)
    if (excess := len(body) - ROOM_CHARS) > 0:
        return render("issue", issue=issue, sources=sources, plan=plan[:-excess], cut=True)
    return body


def reports_of(issue_body: str) -> list[int]:
    """The reports that an issue was filed from, by its text in either language."""
    return [int(number) for number in _REPORTED_IN.findall(issue_body.partition("\n---")[0])]


def _report_numbers(issue: Issue, repository: Repository) -> list[int]:
    return sorted({number for place in issue.found_in if (number := _report_number(place, repository))})


def _report_number(place: FoundIn, repository: Repository) -> int | None:
    """The number of the report, if it is one of this repository."""
    found = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+)/issues/(\d{1,9})/?", place.report)
    return int(found[2]) if found and repository.is_named(found[1]) else None


def _unanswered_report(project: Project, repository: Repository, number: int) -> UserReport | None:
    """That report, unless we have answered it. It may have been closed before its issues were filed."""
    issue = None
    with suppress_status(404, 410):
        issue = repository.issue(number)
    report = read_report(repository, issue, project.settings) if issue else None
    return report if report and not report.stamp else None


def has_feedback_issue(report: UserReport, progress: ReportProgress) -> bool:
    """Whether the feedback became an issue, if only on an unmerged branch: it is on GitHub all the same."""
    return bool(progress.feedback_issue) or report.stamp in (Stamp.FEEDBACK_RECORDED, Stamp.DONE)


def issues_of(project: Project, report: UserReport, progress: ReportProgress) -> list[Issue]:
    return [issue for issue in project.issues.issues() if _places_of(report, progress, issue)]


def _places_of(report: UserReport, progress: ReportProgress, issue: Issue) -> list[FoundIn]:
    return [place for place in issue.found_in if _is_from_report(report, progress, place)]


def _is_from_report(report: UserReport, progress: ReportProgress, place: FoundIn) -> bool:
    if place.case and place.case == progress.case:
        return True
    if place.report:
        return place.report == report.url
    # A postmortem that a person ran knows no report, but is named after it or has its workspace.
    return place.case == f"GH-{report.number}" or bool(place.ws and place.ws == report.workspace)


def answer_report(project: Project, repository: Repository, report: UserReport, result: JobResult) -> None:
    """The one comment on a report. Once all is done it says so, and the report is not looked at again."""
    with result.one_of_many(f"the comment on #{report.number}"):
        progress = load_progress(project.settings.issues_dir, report.number)
        issues = issues_of(project, report, progress)
        recorded = has_feedback_issue(report, progress)
        finished = recorded and bool(progress.case or (progress.feedback_issue and report.route == "title"))
        if not (finished or any(issue.github_issue or issue.id in result.filed for issue in issues)):
            return
        # An issue that could not be filed today gets its link into the comment tomorrow.
        if {issue.id for issue in issues} & {problem.subject for problem in result.problems}:
            finished = False
        cases = (place.case for issue in issues for place in _places_of(report, progress, issue))
        case = progress.case or next(filter(None, cases), "")
        text = render(
            "report",
            report=report,
            case=case,
            score=stored_score(project, case) if case else None,
            issues=issues,
            warnings=progress.warnings if repository.takes_conversations else [],
            pull_request=result.pull_request,
            held_back=not repository.takes_conversations,
        )
        before = len(repository.writes)
        stamp = Stamp.FEEDBACK_RECORDED if recorded else Stamp.PENDING
        marker = Marker("report", stamp=Stamp.DONE if finished else stamp)
        url = repository.keep_comment(report.number, marker, text).html_url
        if len(repository.writes) > before and not repository.dry_run:
            result.done.append(f"#{report.number} is answered at {url}")
        if finished and not report.triaged:
            try:
                repository.add_label(report.number, project.settings.github.triaged_label)
            except AuthError:
                result.notes.append(
                    f"The token may not label #{report.number}. Its comment marks it as done."
                )
