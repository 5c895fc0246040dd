"""What is done for one report on the branch: its postmortem, and the issue for its feedback."""

import logging
from collections.abc import Callable

from pytest_replayer.base.errors import ReplayerError, SettingsError
from pytest_replayer.base.masking import conversation
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.filing import has_feedback_issue
from pytest_replayer.evolver.job_result import JobProblem, JobResult
from pytest_replayer.evolver.progress import ReportProgress, save_progress
from pytest_replayer.evolver.texts import score_text
from pytest_replayer.evolver.user_reports import UserReport, route
from pytest_replayer.postmortem.create_or_revise import run_postmortem
from pytest_replayer.postmortem.reported_issue import triage_report
from pytest_replayer.run.sources import Source, read_workspace

ReportStep = Callable[[Branch, UserReport, ReportProgress], str]  # gives a line for people

log = logging.getLogger(__name__)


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
    """Take a step, which the next push holds with its record. One that fails leaves only a problem."""
    branch.reserve_ids()  # outside the `try`: GitHub's outage is no fault of this report
    try:
        progress = branch.progress_of(report.number)
        with conversation(report.secrets), branch.step():
            line = step(branch, report, progress)
            save_progress(branch.project.settings.issues_dir, progress)
    except Exception as error:
        reason = str(error)
        if not isinstance(error, ReplayerError):
            reason = repr(error)
            log.exception("Report #%s met a bug in pytest-replayer.", report.number)
        result.problems.append(JobProblem(reason, f"#{report.number}"))
        return
    branch.note_step(f"#{report.number}: {line}")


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
    progress.case, progress.language = postmortem.case_id, postmortem.language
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
    if not progress.case:
        progress.language = branch.settings.language_for(report.feedback)
    return f"the feedback is {triaged.issue.id} ({triaged.action})"
