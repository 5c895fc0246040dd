"""Telling GitHub of the work on the branch, or in the user's own files."""

from collections.abc import Sequence

from filelock import BaseFileLock

from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.branch_snapshots import add_snapshots
from pytest_replayer.evolver.filing import answer_reports, file_issues, report_numbers
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.pull_request import keep_pull
from pytest_replayer.evolver.status_from_github import take_decisions
from pytest_replayer.evolver.status_to_github import tell_changes
from pytest_replayer.evolver.user_reports import UserReport, find_reports, read_report
from pytest_replayer.github.repository import Repository
from pytest_replayer.run.project import Project


def publish(branch: Branch, reports: Sequence[UserReport], result: JobResult) -> None:
    """Push the work, file the issues, keep their status and the pull request, and answer the reports."""
    branch.push()
    project, repository = branch.project, branch.repository
    with _filing_lock(repository):
        file_issues(project, repository, result)
        branch.commit("Link the issues to GitHub")
    if result.filed and repository.dry_run and not branch.is_ahead:
        repository.writes.append("open a pull request with the links")
    publish_statuses(branch, result)
    answer_reports(project, repository, reports, result)


def learn_statuses(branch: Branch, result: JobResult) -> None:
    """Commit what people have closed and reopened on GitHub."""
    with _filing_lock(branch.repository):
        take_decisions(branch.project.issues, branch.repository, "job", result)
    branch.commit("Take the issues' status from GitHub")


def publish_statuses(branch: Branch, result: JobResult) -> None:
    """Bring the filed issues and the pull request into step with the branch, which is pushed first."""
    learn_statuses(branch, result)
    branch.push()
    with _filing_lock(branch.repository):
        # After a conflict, the clone lacks what the last job may have told from the default branch.
        is_current = not branch.history.conflicts
        tell_changes(branch.project, branch.repository, "job", result, is_current=is_current)
    if branch.is_ahead:
        keep_pull(branch, result)


def publish_snapshots(branch: Branch, result: JobResult, deadline: float, only: int | None = None) -> None:
    """Add the snapshots that the branch's reports lack, or `only` that one, and tell the pull request."""
    if branch.settings.sources and branch.is_ahead:
        reports = [number for number in branch.unmerged_reports() if only in (None, number)]
        if add_snapshots(branch, reports, result, deadline):
            keep_pull(branch, result)


def publish_files(project: Project, repository: Repository) -> JobResult:
    """`replayer issues file`, on the user's own files."""
    result = JobResult(repository.dry_run, writes=repository.writes)
    with result.whole_job():
        with _filing_lock(repository):
            file_issues(project, repository, result)
            take_decisions(project.issues, repository, "files", result)
            behind = tell_changes(project, repository, "files", result, is_current=False)
        answer_reports(project, repository, _reports_to_answer(project, repository, result), result, behind)
    return result


def _reports_to_answer(project: Project, repository: Repository, result: JobResult) -> list[UserReport]:
    """All that wait, since a kill may have come before a comment; and closed ones of today's issues."""
    reports = {report.number: report for report in find_reports(repository, project.settings)}
    entries = project.issues.entries()
    sources = {
        number for issue_id in result.filed for number in report_numbers(entries[issue_id], repository)
    }
    for number in sorted(sources - reports.keys()):
        issue = repository.listed.get(number)
        if issue and (report := read_report(repository, issue, project.settings)) and not report.stamp:
            reports[number] = report
    return list(reports.values())


def _filing_lock(repository: Repository) -> BaseFileLock:
    return repository.api.machine_lock(repository.name.casefold(), "file")
