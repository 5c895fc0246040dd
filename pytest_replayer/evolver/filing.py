"""From the registry to GitHub: each issue filed once, and one comment on the report that it came from."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from pytest_replayer.base.errors import AuthError, InputError
from pytest_replayer.base.files import digest
from pytest_replayer.base.language import Language
from pytest_replayer.base.text import fold
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress, load_progress
from pytest_replayer.evolver.sync_record import record_at_filing
from pytest_replayer.evolver.texts import render
from pytest_replayer.evolver.user_reports import Stamp, UserReport
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import ROOM_CHARS, Repository
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.postmortem.stored import load_postmortem
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings

# Issues on GitHub keep this line of templates/issue.md for good, so its form is fixed.
_REPORTED_IN = re.compile(r"^- \*\*[^*\n]+\*\* #(\d{1,9})\s*$", re.MULTILINE)


def file_issues(project: Project, repository: Repository, result: JobResult) -> None:
    """File the open issues that have a plan and no link, and write the links back unless it is a dry run."""
    unlinked = [i for i in project.issues.issues() if i.status == "open" and not i.github_issue]
    if planless := [issue.id for issue in unlinked if not issue.fix_plan]:
        result.note(f"Not filed, for want of a fix_plan: {', '.join(planless)}.")
    links: dict[str, str] = {}
    try:
        for issue in (issue for issue in unlinked if issue.fix_plan):
            if _has_no_conversation(issue, repository) or repository.takes_conversations:
                with result.one_of_many(issue.id):
                    links[issue.id] = _file_issue(project, repository, issue, result)
            else:
                result.hold_back(issue.id, repository)
    finally:
        # In one rewrite. What a kill loses here, the markers give back.
        result.filed |= links
        if links and not repository.dry_run:
            with project.issues.changing() as change:
                for issue_id, url in links.items():
                    change.set(issue_id, github_issue=url)


def _has_no_conversation(issue: Issue, repository: Repository) -> bool:
    """Whether an issue's words are a report's title, which is in this repository already, or a person's.

    All that we add to the registry says where it was found, so an issue that does not was written by hand.
    """
    return all(
        repository.number_in(place.report) and not (place.case or place.ws) for place in issue.found_in
    )


def issue_marker(issue: Issue) -> Marker:
    return Marker("issue", issue.id, digest(fold(issue.title)))


def severity_label(severity: str) -> str:
    return severity.partition("-")[0]


def _file_issue(project: Project, repository: Repository, issue: Issue, result: JobResult) -> str:
    marker = issue_marker(issue)
    if earlier := repository.filed.get(issue.id):
        if earlier.claimed_marker != marker:  # two branches may have given out the same id
            problem = (
                f"{earlier.html_url} was filed as {issue.id} under another title. If it is this issue, "
                "put that address in `github_issue`; if not, give this one a new id."
            )
            raise InputError(project.issues.path, issue.line, problem)
        return earlier.html_url
    labels = list(filter(None, [project.settings.github.triaged_label, severity_label(issue.severity)]))
    text = record_at_filing(issue).written_into(issue_body(project, repository, issue))
    made = repository.create_issue(marker, f"[{issue.id}] {issue.title}", text, labels)
    if not repository.dry_run and not all(map(made.has_label, labels)):
        result.note(f"GitHub dropped the labels of {issue.id}: the token has no push access.")
    return made.html_url


def issue_body(project: Project, repository: Repository, issue: Issue) -> str:
    plan, sources = project.issues.plan(issue), report_numbers(issue, repository)
    language = project.settings.language_for(issue.title)
    body = render("issue", language, issue=issue, sources=sources, plan=plan, cut=False)
    if (excess := len(body) - ROOM_CHARS) > 0:
        return render("issue", language, issue=issue, sources=sources, plan=plan[:-excess], cut=True)
    return body


def reports_of(issue_body: str) -> list[int]:
    """The reports that an issue was filed from, by its text in either language."""
    return [int(number) for number in _REPORTED_IN.findall(issue_body.partition("\n---")[0])]


def report_numbers(issue: Issue, repository: Repository) -> list[int]:
    """The reports of this repository that an issue was found in."""
    return sorted({number for place in issue.found_in if (number := repository.number_in(place.report))})


def language_of_report(settings: Settings, progress: ReportProgress, title: str) -> Language:
    """The language that the loop chose for a report, if it has chosen one."""
    return progress.language if "language" in progress.model_fields_set else settings.language_for(title)


def has_feedback_issue(report: UserReport, progress: ReportProgress) -> bool:
    """Whether the feedback became an issue, if only on an unmerged branch: it is on GitHub all the same."""
    return bool(progress.feedback_issue) or report.stamp in (Stamp.FEEDBACK_RECORDED, Stamp.DONE)


class _Sightings:
    """The registry's sightings by what ties one to a report, so that no report has to search them all."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self._all = [(issue, place) for issue in issues for place in issue.found_in]
        self._positions = defaultdict(list)
        for position, (_, place) in enumerate(self._all):
            keys = {"case": place.case, "report": place.report}
            if not place.report:  # a postmortem that a person ran is named after it, or has its workspace
                keys |= {"named": place.case, "workspace": place.ws}
            for key in keys.items():
                self._positions[key].append(position)

    def of(self, report: UserReport, progress: ReportProgress) -> list[tuple[Issue, FoundIn]]:
        """A report's sightings, in the registry's order."""
        keys = {
            "case": progress.case,
            "report": report.url,
            "named": f"GH-{report.number}",
            "workspace": report.workspace,
        }
        positions = {position for key in keys.items() if key[1] for position in self._positions[key]}
        return [self._all[position] for position in sorted(positions)]


def answer_reports(
    project: Project,
    repository: Repository,
    reports: Sequence[UserReport],
    result: JobResult,
    behind: Collection[str] = (),
) -> None:
    """The one comment on each report. Once all is done it says so, and the report is not looked at again.

    A comment is not rewritten from entries that are `behind` what GitHub has been told.
    """
    sightings = _Sightings(project.issues.issues())
    for report in reports:
        with result.one_of_many(f"the comment on #{report.number}"):
            progress = load_progress(project.settings.issues_dir, report.number)
            own = sightings.of(report, progress)
            if not (report.stamp and any(issue.id in behind for issue, _ in own)):
                _answer_report(project, repository, report, progress, own, result)


def _score_of(project: Project, case_id: str) -> float | None:
    """From the case's own folder, since a list of the suite for each report would grow with their square."""
    is_folder_name = re.fullmatch(r"\w[\w.-]{0,99}", case_id)
    postmortem = load_postmortem(project.settings.cases_dir / case_id) if is_folder_name else None
    return mean(postmortem.analysis.scores) if postmortem else None


def _answer_report(
    project: Project,
    repository: Repository,
    report: UserReport,
    progress: ReportProgress,
    own: list[tuple[Issue, FoundIn]],
    result: JobResult,
) -> None:
    issues = list({issue.id: issue for issue, _ in own}.values())
    recorded = has_feedback_issue(report, progress)
    finished = recorded and bool(progress.case or (progress.feedback_issue and report.route == "title"))
    if not (finished or any(issue.github_issue or issue.id in result.filed for issue in issues)):
        return
    # An issue that could not be filed today gets its link into the comment tomorrow.
    if {issue.id for issue in issues} & {problem.subject for problem in result.problems}:
        finished = False
    case = progress.case or next((place.case for _, place in own if place.case), "")
    text = render(
        "report",
        language_of_report(project.settings, progress, report.title),
        report=report,
        case=case,
        score=_score_of(project, case),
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
            result.note(f"The token may not label #{report.number}. Its comment marks it as done.")
