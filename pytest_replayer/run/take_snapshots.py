"""`replayer snapshot`. It runs pytest, since a team's agent may need conftest.py's hooks and fixtures."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import run_process
from pytest_replayer.base.text import count
from pytest_replayer.run.project import Project
from pytest_replayer.snapshots.recorder import Taken

TRIALS = 3
_LAST_LINES = 25  # of pytest's output, where it gave no outcome


def take_snapshots(
    project: Project,
    ids: Sequence[str],
    *,
    trials: int = TRIALS,
    workers: int = 0,
    options: Mapping[str, str | None] | None = None,
    tell: Callable[[Taken], None] = lambda _: None,
) -> list[Taken]:
    """Each case's outcome, which `tell` gets as it comes. `options` has `agent` and `judge`, where given.

    Raises ReplayerError if the run was refused.
    """
    settings, taken = project.settings, dict[str, Taken]()
    with TemporaryFolder("snapshot-") as folder:

        def collect() -> None:
            for path in (folder / "taken").glob("[!.]*.json"):
                if path.stem not in taken:
                    taken[path.stem] = Taken.model_validate_json(path.read_bytes())
                    tell(taken[path.stem])

        arguments = [f"--replayer-record={folder}", f"--replayer-trials={trials}", "-q", "-rEs", "--tb=short"]
        arguments += [f"--replayer-{name}={value}" for name, value in (options or {}).items() if value]
        arguments += [f"-n{workers}"] if workers else []
        arguments += [str(settings.cases_dir / case_id) for case_id in ids]
        said = _run_pytest(arguments, settings.root, folder, collect)
        collect()
    if not taken:
        raise ReplayerError(f"no snapshot was taken: {said.removeprefix('ERROR: ')}")
    for case_id in ids:
        if case_id not in taken:
            taken[case_id] = Taken(case=case_id, error=f"pytest did not record it. It said:\n{said}")
            tell(taken[case_id])
    return [taken[case_id] for case_id in ids]


def _run_pytest(arguments: list[str], root: Path, folder: Path, watch: Callable[[], None]) -> str:
    """The end of what pytest printed."""
    listed, printed = folder / "arguments", folder / "printed"
    listed.write_bytes(b"\n".join(map(os.fsencode, arguments)))  # a command line's length is limited
    env = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    with printed.open("wb") as out:
        command = [sys.executable, "-m", "pytest", f"@{listed}"]
        run_process(
            "pytest",
            command,
            watch=watch,
            cwd=root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
        )
    lines = mask(printed.read_text("utf-8", "replace")).strip().splitlines()
    return "\n".join(lines[-_LAST_LINES:])


def taken_lines(taken: Taken) -> list[str]:
    """The outcome, for people."""
    lines = []
    if taken.trials and taken.size:
        added = [count(taken.added, "request")] if taken.added or not taken.added_data else []
        added += [f"data of {name}" for name in taken.added_data]
        line = (
            f"{taken.case}: {count(taken.trials, 'trial')} added {' and '.join(added)}; {_size(taken.size)}."
        )
        if taken.last_asked and (taken.trials > 1 or taken.last_covered):
            share = f"{taken.last_covered:,} of the last trial's {count(taken.last_asked, 'request')}"
            line += f" Earlier ones covered {share} ({100 * taken.last_covered // taken.last_asked}%)."
        lines.append(line)
    if taken.error:
        opening = "  the next trial broke" if lines else f"{taken.case}: nothing was recorded"
        lines.append(f"{opening}: {taken.error}".replace("\n", "\n  "))
    return lines + [f"  not recorded: {request} - {why}" for request, why in taken.left_out.items()]


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB in all" if size >= 1e6 else f"{size / 1e3:.1f} kB in all"
