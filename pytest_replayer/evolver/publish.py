"""Telling GitHub of the work on the branch."""

from collections.abc import Sequence

from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.branch_snapshots import add_snapshots
from pytest_replayer.evolver.filing import answer_report, file_issues
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.pull_request import keep_pull
from pytest_replayer.evolver.user_reports import UserReport


def publish(branch: Branch, reports: Sequence[UserReport], result: JobResult) -> None:
    """File the issues, keep the pull request, and answer the reports."""
    project, repository = branch.project, branch.repository
    file_issues(project, repository, result)
    if branch.commit("Link the issues to GitHub") or (result.filed and repository.dry_run):
        branch.push()
    if branch.is_ahead:
        keep_pull(branch, result)
    for report in reports:
        answer_report(project, repository, report, result)


def publish_snapshots(branch: Branch, result: JobResult, deadline: float, only: int | None = None) -> None:
    """Add the snapshots that the branch's reports lack, or `only` that one, and tell the pull request."""
    if branch.settings.sources and branch.is_ahead:
        reports = [number for number in branch.unmerged_reports() if only in (None, number)]
        if add_snapshots(branch, reports, result, deadline):
            keep_pull(branch, result)
