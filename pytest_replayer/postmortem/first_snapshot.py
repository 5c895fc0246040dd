"""A new case's snapshot, taken at once: its telemetry will not wait for a review."""

import math
from collections.abc import Callable, Mapping

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import all_or_none
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import ProgramTimeoutError
from pytest_replayer.base.text import count, shorten
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.unrecorded import record_command
from pytest_replayer.results.records import Trial
from pytest_replayer.run.project import Project
from pytest_replayer.run.take_snapshots import TRIALS, take_snapshots
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.recorder import Taken
from pytest_replayer.snapshots.store import Snapshot


def needs_snapshot(project: Project, case: Case) -> bool:
    return bool(project.settings.sources) and not case.has_snapshot


def take_first_snapshot(
    project: Project,
    case: Case,
    options: Mapping[str, str | None],
    *,
    tell: Callable[[str], None] = lambda _: None,
    home: Settings | None = None,
    seconds: float = math.inf,
) -> Taken:
    """Never raises for a fault of the agent or a source: the postmortem stands without a snapshot."""
    from pytest_replayer.run.recording import why_unrecordable

    if why := why_unrecordable(case):
        return Taken(case=case.id, error=why)
    tell(f"Taking the snapshot of {case.id}, with {count(TRIALS, 'live trial')}.")
    try:
        return take_snapshots(project, [case.id], options=options, home=home, seconds=seconds)[0]
    except ProgramTimeoutError:
        return Taken(case=case.id, error="the job ran out of time.")
    except ReplayerError as error:
        return Taken(case=case.id, error=mask(str(error)).removeprefix("no snapshot was taken: "))


def inherit_snapshot(project: Project, case: Case, trial: Trial | None) -> Taken | None:
    """A case that comes from a stored trial gets that case's snapshot, if any. The telemetry may be gone."""
    if case.has_snapshot or trial is None or trial.case not in project.suite.ids():
        return None
    original = project.suite.load(trial.case)
    if not original.has_snapshot:
        return None
    try:
        recordings, copy = Snapshot(original.path.parent).recordings.values(), Snapshot(case.path.parent)
        with all_or_none():
            for recording in recordings:
                path = copy.add(recording)
    except ReplayerError as error:
        return Taken(case=case.id, error=str(error))
    return Taken(case=case.id, file=path.name, size=copy.size)


def snapshot_problem(taken: Taken) -> str:
    """What is missing from the snapshot, if anything. It may quote the agent."""
    reason = shorten(taken.error, 600).rstrip(".")
    if not taken.size:
        return f"The snapshot failed: {reason}."
    if taken.error:
        return f"The snapshot has only {count(taken.trials, 'trial')}: {reason}."
    if taken.left_out:
        return f"The snapshot lacks {count(len(taken.left_out), 'request')} that could not be recorded."
    return ""


def snapshot_warning(taken: Taken) -> str:
    """The problem, if any, with the command that mends it."""
    if not (problem := snapshot_problem(taken)):
        return ""
    return f"{problem} While the telemetry exists, run: {record_command(taken.case)}"
