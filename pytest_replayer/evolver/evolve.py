"""The whole loop, once: reports become cases and issues, fixes are verified, and GitHub hears of both.

Work is pushed before anything on GitHub speaks of it, and a report is answered last. So after a kill at any
point, the next run finds what was done and does the rest. What needs the agent is slow, and comes after that.
"""

import math
from pathlib import Path

from pytest_replayer.evolver.branch import open_branch
from pytest_replayer.evolver.daily_drift import check_drift
from pytest_replayer.evolver.feedback_issues import settle_feedback
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.publish import learn_statuses, publish, publish_snapshots, publish_statuses
from pytest_replayer.evolver.pull_request import keep_checks_comment
from pytest_replayer.evolver.report_steps import handle_report
from pytest_replayer.evolver.user_reports import find_reports
from pytest_replayer.evolver.verify_fixes import verify_fixes
from pytest_replayer.github.repository import Repository
from pytest_replayer.settings import Settings


def evolve(
    settings: Settings,
    repository: Repository,
    scratch: Path | None = None,
    deadline: float = math.inf,
    *,
    verify: bool = True,
) -> JobResult:
    """No run of the agent goes on beyond `deadline`, which is a `time.monotonic()`."""
    result = JobResult(repository.dry_run, writes=repository.writes, verification=[])
    reports = find_reports(repository, settings)
    with open_branch(settings, repository, scratch, result) as branch:
        learn_statuses(branch, result)  # first, so that a new sighting meets its issue as people have left it
        for report in reports:
            handle_report(branch, report, result, read_conversation=report.route != "title")
        if result.problems:
            label = settings.github.triaged_label
            result.notes.append(
                f"A report that fails is tried at every run, until it is closed or labelled {label}."
            )
        publish(branch, reports, result)
        publish_snapshots(branch, result, deadline)  # their telemetry will not wait, and a fix will
        has_verified = verify and verify_fixes(branch, result, deadline)
        if settle_feedback(branch, result) or has_verified:
            publish_statuses(branch, result)
        result.drift = check_drift(branch)
        keep_checks_comment(branch, result)
    return result
