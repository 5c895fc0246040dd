"""Running the clone's cases under the working folder's settings, conftests and skill."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.paths import relative_path
from pytest_replayer.base.programs import ProgramTimeoutError
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Results, Run
from pytest_replayer.run.inner_pytest import refusal_in, run_pytest
from pytest_replayer.run.project import Project
from pytest_replayer.settings import Settings, load_settings

_OUT_OF_TIME = "the job ran out of time."


class RefusedRunError(ReplayerError):
    """pytest stored no finished run. The message is what it printed, which may quote the agent."""


def given_options(home: Settings) -> dict[str, str | None]:
    """Only what the command line gave, since an agent that is named overrules a team's fixture."""
    written = load_settings()
    return {
        "agent": home.agent if home.agent != written.agent else None,
        "judge": home.judge if home.judge != written.judge else None,
    }


def with_stored_runs(branch: Branch) -> Project:
    """The clone's cases and issues with the working folder's runs, which outlast the job."""
    project = branch.project
    project.results = Results(branch.settings.results_dir)
    return project


def run_cases(branch: Branch, ids: Sequence[str], deadline: float, *, follow_ups: bool) -> Summary:
    """A finished run of these cases, stored among the working folder's. Without one, this raises."""
    home, settings = branch.settings, branch.project.settings
    if (seconds := deadline - time.monotonic()) <= 0:
        raise ReplayerError(_OUT_OF_TIME)
    _require_room(home)
    snapshots = [path for case_id in ids for path in recording_files(settings.cases_dir / case_id)]
    branch.clone.fetch_large_files(snapshots)
    # Without the `results` setting, pytest stores a run beside its cases.
    results = Results(settings.replace(results=home.results).results_dir)
    earlier = {run.id for run in results.runs()}
    options = [f"--replayer-{name}={value}" for name, value in given_options(home).items() if value]
    if not follow_ups:
        options.append("--replayer-follow-ups=0")
    with TemporaryFolder("verify-") as folder:
        try:
            said = run_pytest(settings, ids, folder, options, home, watch=lambda: None, timeout=seconds)
        except ProgramTimeoutError:
            raise ReplayerError(_OUT_OF_TIME) from None
    # A person may have started a run in the same folder meanwhile. Only ours names the clone.
    clone = branch.clone.folder.parent.name
    new = (run for run in results.runs() if run.id not in earlier and run.finished)
    if (run := next((run for run in new if clone in run.info().reproduce), None)) is None:
        raise RefusedRunError(refusal_in(said).replace(f"{place(branch.clone.folder)}/", ""))
    return _brought_home(run, settings, home).summary()


def _brought_home(run: Run, clone: Settings, home: Settings) -> Run:
    """The run among the working folder's, with paths and commands that outlive the clone."""
    there, here = (relative_path(each.cases_dir, home.root) for each in (clone, home))
    for path in (path for path in run.folder.glob("[!.]*") if path.is_file()):
        text = path.read_text("utf-8")
        write_atomic(path, text.replace(there, here).replace(str(clone.cases_dir), here))
    kept = Run(home.results_dir / run.id)
    if not kept.folder.exists():
        # Under a hidden name first: from another disk it is copied, and half a run would be a damaged one.
        arrived = Path(shutil.move(run.folder, home.results_dir / f".{run.id}"))
        arrived.rename(kept.folder)
    return kept


def _require_room(home: Settings) -> None:
    try:
        home.results_dir.mkdir(parents=True, exist_ok=True)
        with TemporaryFolder(".room-", home.results_dir):
            pass
    except (OSError, ReplayerError):
        raise ReplayerError(
            f"no run can be stored in {place(home.results_dir)}. Set `results` to a writable folder."
        ) from None
