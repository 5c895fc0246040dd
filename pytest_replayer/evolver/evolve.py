"""The whole loop, once: reports become cases and issues on a branch, and then a pull request.

Work is pushed before anything on GitHub speaks of it, and a report is answered last. So after a kill at any
point, the next run finds what was done and does the rest.
"""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, SettingsError
from pytest_replayer.base.masking import conversation
from pytest_replayer.base.text import count
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.evolver.branch import Branch, open_branch
from pytest_replayer.evolver.branch_snapshots import add_snapshots
from pytest_replayer.evolver.filing import answer_report, file_issues, has_feedback_issue
from pytest_replayer.evolver.job_result import JobProblem, JobResult
from pytest_replayer.evolver.progress import ReportProgress, save_progress
from pytest_replayer.evolver.texts import render, score_text
from pytest_replayer.evolver.user_reports import UserReport, find_reports, route
from pytest_replayer.github.git import PREFIX
from pytest_replayer.github.repository import Repository
from pytest_replayer.postmortem.create_or_revise import run_postmortem
from pytest_replayer.postmortem.reported_issue import triage_report
from pytest_replayer.postmortem.stored import stored_score
from pytest_replayer.results.store import new_run_id
from pytest_replayer.run.sources import Source, read_workspace
from pytest_replayer.settings import Settings

ReportStep = Callable[[Branch, UserReport, ReportProgress], str]  # gives a line for people

log = logging.getLogger(__name__)


def evolve(
    settings: Settings, repository: Repository, scratch: Path | None = None, deadline: float = math.inf
) -> JobResult:
    """No snapshot goes on beyond `deadline`, which is a `time.monotonic()`."""
    result = JobResult(repository.dry_run, writes=repository.writes)
    reports = find_reports(repository, settings)
    with open_branch(settings, repository, scratch, result) as branch:
        daily = branch.unmerged_daily()
        branch.start(daily or f"{PREFIX}{new_run_id()}", daily or repository.info.default_branch)
        for report in reports:
            handle_report(branch, report, result, read_conversation=report.route != "title")
        if result.problems:
            label = settings.github.triaged_label
            result.notes.append(
                f"A report that fails is tried at every run, until it is closed or labelled {label}."
            )
        publish(branch, reports, result)
        publish_snapshots(branch, result, deadline)
    return result


def handle_report(branch: Branch, report: UserReport, result: JobResult, *, read_conversation: bool) -> None:
    """Do what is still due for a report. Its feedback becomes an issue even if its postmortem fails."""
    progress = branch.progress_of(report.number)
    # The postmortem comes first, so that the feedback can join a finding that has a real plan.
    if read_conversation and not progress.case:
        if branch.repository.takes_conversations:
            push_step(branch, report, _write_postmortem, result)
        else:
            result.hold_back(f"the postmortem of #{report.number}", branch.repository)
    if not has_feedback_issue(report, progress):
        push_step(branch, report, _record_feedback, result)


def push_step(branch: Branch, report: UserReport, step: ReportStep, result: JobResult) -> None:
    """Take a step and push it whole, with its record. One that fails leaves nothing but a problem."""
    branch.reserve_ids()  # outside the `try`: GitHub's outage is no fault of this report
    try:
        progress = branch.progress_of(report.number)
        with conversation(report.secrets):
            line = step(branch, report, progress)
        save_progress(branch.project.settings.issues_dir, progress)
    except Exception as error:
        reason = str(error)
        if not isinstance(error, ReplayerError):
            reason = repr(error)
            log.exception("Report #%s met a bug in pytest-replayer.", report.number)
        branch.clone.discard()
        result.problems.append(JobProblem(reason, f"#{report.number}"))
        return
    if not branch.commit(f"Learn from report #{report.number}\n\n{line}"):
        raise SettingsError("git keeps none of the new cases and issues. Take them out of .gitignore.")
    branch.push()
    result.done.append(f"#{report.number}: {line}")


def publish(branch: Branch, reports: Sequence[UserReport], result: JobResult) -> None:
    """File the issues, keep the pull request, and answer the reports."""
    project, repository = branch.project, branch.repository
    file_issues(project, repository, result)
    if branch.commit("Link the issues to GitHub") or (result.filed and repository.dry_run):
        branch.push()
    if branch.is_ahead:
        _keep_pull(branch, result)
    for report in reports:
        answer_report(project, repository, report, result)


def publish_snapshots(branch: Branch, result: JobResult, deadline: float, only: int | None = None) -> None:
    """Add the snapshots that the branch's reports lack, or `only` that one, and tell the pull request."""
    if branch.settings.sources and branch.is_ahead:
        reports = [number for number in branch.unmerged_reports() if only in (None, number)]
        if add_snapshots(branch, reports, result, deadline):
            _keep_pull(branch, result)


def _keep_pull(branch: Branch, result: JobResult) -> None:
    project, repository = branch.project, branch.repository
    records = [branch.progress_of(number) for number in branch.unmerged_reports()]
    rows = [(record, stored_score(project, record.case) if record.case else None) for record in records]
    cases = [record for record in records if record.case] if project.settings.sources else []
    text = render(
        "pull",
        reports=rows,
        snapshots=[(each, bool(recording_files(project.settings.cases_dir / each.case))) for each in cases],
        quotes=bool(cases) and repository.takes_conversations,
        bot=project.settings.github.bot_name,
    )
    what = f"learn from {count(len(records), 'report')}" if records else "link issues to GitHub"
    result.pull_request = repository.keep_pull(branch.clone.branch, f"Replayer: {what}", text).html_url


def read_conversation_of(branch: Branch, report: UserReport) -> Source:
    """A report's conversation, through a configured profile. What it names is never taken for a file."""
    project = branch.project
    profiles = {
        name.casefold(): name for name, p in project.settings.profiles.items() if p.kind == "workspace"
    }
    if report.environment and not report.workspace_url:
        if named := profiles.get(report.environment.casefold()):
            project.settings.agent = named
        elif len(profiles) > 1:  # the same id elsewhere would be another conversation
            raise SettingsError(
                f"the environment `{report.environment}` is no profile. "
                f"The profiles are: {', '.join(profiles.values())}."
            )
    return read_workspace(project, report.workspace_url or report.workspace)


def _write_postmortem(branch: Branch, report: UserReport, progress: ReportProgress) -> str:
    case_id = report.ticket or f"GH-{report.number}"
    if case_id in branch.case_ids_elsewhere:
        case_id += f"-report{report.number}"
    postmortem = run_postmortem(
        branch.project,
        read_conversation_of(branch, report),
        case_id,
        report=f"{report.feedback}\n\n{report.body}",
        report_url=report.url,
        reserved_issue_ids=branch.reserved_issue_ids,
    )
    progress.case = postmortem.case_id
    progress.note_warnings(postmortem)
    issues = ", ".join(f"{triaged.issue.id} ({triaged.action})" for triaged in postmortem.issues)
    return f"case {postmortem.case_id}, {score_text(postmortem.score)}; {issues or 'no issue'}"


def _record_feedback(branch: Branch, report: UserReport, progress: ReportProgress) -> str:
    triaged = triage_report(
        branch.project,
        report.feedback,
        report_url=report.url,
        issue_type="REASONING" if route(report.feedback) == "postmortem" else "UX",
        reserved_issue_ids=branch.reserved_issue_ids,
    )
    progress.feedback_issue = triaged.issue.id
    return f"the feedback is {triaged.issue.id} ({triaged.action})"
