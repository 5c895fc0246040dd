"""Snapshots of a branch's new cases. They are slow and may fail, so all else is published before them."""

import time
from collections.abc import Iterable

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import size_in_words
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.cases.model import Case
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.clone_runs import given_options
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.progress import ReportProgress, save_progress
from pytest_replayer.postmortem.first_snapshot import (
    needs_snapshot,
    snapshot_problem,
    snapshot_warning,
    take_first_snapshot,
)
from pytest_replayer.snapshots.recorder import Taken

MAX_TRIES = 3  # each may cost the agent three live trials
_IGNORED = "git would not keep it. Take `snapshot/` and `*.gz` out of .gitignore."


def add_snapshots(branch: Branch, reports: Iterable[int], result: JobResult, deadline: float) -> bool:
    """Take and push those that are missing, until that `time.monotonic()`. Says if the branch changed."""
    has_changed, project = False, branch.project
    case_ids = set(project.suite.ids())
    for progress in map(branch.progress_of, reports):
        if progress.has_snapshot or progress.case not in case_ids:
            continue  # also if a person has since deleted the snapshot or the case
        if not needs_snapshot(project, case := project.suite.load(progress.case)):
            continue
        if progress.snapshot_failures >= MAX_TRIES:
            continue  # the pull request says why, and how a person takes it
        if not branch.repository.takes_conversations:
            result.hold_back(f"the snapshot of {case.id}", branch.repository)
        elif branch.repository.dry_run:
            branch.repository.writes.append(f"take the snapshot of {case.id}")
        elif (seconds := deadline - time.monotonic()) <= 0:
            result.notes.append(f"The snapshot of {case.id} waits for the next run, for want of time.")
        else:
            try:
                has_changed |= _push(branch, progress, _take(branch, case, seconds), result)
            except ReplayerError as error:  # every later push would carry this commit, and fail too
                result.notes.append(f"{case.id}: {snapshot_warning(Taken(case=case.id, error=str(error)))}")
                return False
    return has_changed


def _take(branch: Branch, case: Case, seconds: float) -> Taken:
    home = branch.settings
    taken = take_first_snapshot(branch.project, case, given_options(home), home=home, seconds=seconds)
    if any(map(branch.clone.ignores, recording_files(case.path.parent))):
        taken = Taken(case=case.id, error=_IGNORED)
    if not taken.size:  # it may have run out of time just after writing
        for path in recording_files(case.path.parent):
            path.unlink()
    return taken


def _push(branch: Branch, progress: ReportProgress, taken: Taken, result: JobResult) -> bool:
    # Paths as they are in the repository, since the clone is about to go.
    taken.error = taken.error.replace(f"{place(branch.clone.folder)}/", "")
    if warning := snapshot_warning(taken):
        result.notes.append(f"{taken.case}: {warning}")
    if not taken.size:
        progress.snapshot_failures += 1
    progress.has_snapshot, progress.snapshot_problem = bool(taken.size), snapshot_problem(taken)
    save_progress(branch.project.settings.issues_dir, progress)
    branch.commit(
        f"Add the snapshot of {taken.case}" if taken.size else f"Note that {taken.case} has no snapshot"
    )
    branch.push()
    if taken.size:
        result.done.append(f"#{progress.report}: the snapshot of {taken.case}, {size_in_words(taken.size)}")
    return True
