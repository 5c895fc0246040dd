"""`replayer snapshot`. It runs pytest, since a team's agent may need conftest.py's hooks and fixtures."""

import math
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import run_process
from pytest_replayer.base.text import count, size_in_words
from pytest_replayer.run.project import Project
from pytest_replayer.settings import ROOT_VARIABLE, Settings
from pytest_replayer.snapshots.recorder import Taken

TRIALS = 3
_USE_THE_ADDRESS = "If the agent reads it, it must use the trial's address, or a replay reads it too."
_LAST_LINES = 25  # of pytest's output, where it gave no outcome
_INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml")  # pytest's order


def take_snapshots(
    project: Project,
    ids: Sequence[str],
    *,
    trials: int = TRIALS,
    workers: int = 0,
    options: Mapping[str, str | None] | None = None,
    tell: Callable[[Taken], None] = lambda _: None,
    home: Settings | None = None,
    seconds: float = math.inf,
) -> list[Taken]:
    """Each case's outcome, which `tell` gets as it comes. `options` has `agent` and `judge`, where given.

    With `home`, the cases lie in a fetched clone: settings and conftests come from `home` alone.
    Raises ReplayerError if the run was refused, or took more than `seconds`.
    """
    settings, taken = project.settings, dict[str, Taken]()
    with TemporaryFolder("snapshot-") as folder:

        def collect() -> None:
            for path in (folder / "taken").glob("[!.]*.json"):
                if path.stem not in taken:
                    taken[path.stem] = Taken.model_validate_json(path.read_bytes())
                    tell(taken[path.stem])

        arguments = [f"--replayer-record={folder}", f"--replayer-trials={trials}", "-q", "-rEs", "--tb=short"]
        # Whatever `addopts` says, every case is tried, and the reports of the team's last real run stay.
        arguments += ["--maxfail=0"]
        arguments += [f"--junitxml={folder}/xml", f"--html={folder}/html", f"-ocache_dir={folder}/cache"]
        arguments += [f"--replayer-{name}={value}" for name, value in (options or {}).items() if value]
        arguments += [f"-n{workers}"] if workers else []
        arguments += [str(settings.cases_dir / case_id) for case_id in ids]
        env = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
        (folder / "ids.json").write_bytes(to_json(list(ids)))
        listed = folder / "arguments"
        listed.write_bytes(b"\n".join(map(os.fsencode, arguments)))  # a command line's length is limited
        arguments = [f"@{listed}"]
        if home:
            arguments += _as_if_at_home(home, settings.cases_dir)  # pytest heeds no `-p` in a file
            env[ROOT_VARIABLE] = str(home.root)
        said = _run_pytest(arguments, folder, cwd=settings.root, env=env, watch=collect, timeout=seconds)
        collect()
    if not taken:
        refusal = re.search(r"(?ms)^ERROR: (.*)", said)
        raise ReplayerError(f"no snapshot was taken: {refusal[1] if refusal else said}")
    for case_id in ids:
        if case_id not in taken:
            taken[case_id] = Taken(case=case_id, error=f"pytest did not record it. It said:\n{said}")
            tell(taken[case_id])
    return [taken[case_id] for case_id in ids]


def _as_if_at_home(home: Settings, cases: Path) -> list[str]:
    """pytest's arguments for cases that lie elsewhere. It would look for its set-up beside them."""
    ini = next(filter(Path.is_file, (home.root / name for name in _INI_FILES)), os.devnull)
    arguments = [f"--rootdir={home.root}", f"--config-file={ini}", f"--confcutdir={cases}"]
    arguments += ["--noconftest", "-p", "replayer"]  # ours comes first, so that theirs override its fixtures
    folders = [home.cases_dir, *home.cases_dir.parents]
    for conftest in (each / "conftest.py" for each in reversed(folders) if each.is_relative_to(home.root)):
        if conftest.is_file():
            arguments += ["-p", ".".join(conftest.relative_to(home.root).with_suffix("").parts)]
    return arguments


def _run_pytest(arguments: list[str], folder: Path, **options: Any) -> str:
    """The end of what pytest printed. `options` are `run_process`'s."""
    printed = folder / "printed"
    with printed.open("wb") as out:
        command = [sys.executable, "-m", "pytest", *arguments]
        run_process("pytest", command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, **options)
    lines = mask(printed.read_text("utf-8", "replace")).strip().splitlines()
    return "\n".join(lines[-_LAST_LINES:])


def taken_lines(taken: Taken) -> list[str]:
    """The outcome, for people."""
    lines = []
    if taken.trials and taken.size:
        added = [count(taken.added, "request")] if taken.added else []
        added += [f"data of {name}" for name in taken.added_data]
        line = f"{taken.case}: {count(taken.trials, 'trial')} added {' and '.join(added) or 'nothing new'}; "
        line += f"{size_in_words(taken.size)} in all."
        if taken.last_asked and (taken.trials > 1 or taken.last_covered):
            share = f"{taken.last_covered:,} of the last trial's {count(taken.last_asked, 'request')}"
            line += f" Earlier ones covered {share} ({100 * taken.last_covered // taken.last_asked}%)."
        lines.append(line)
        lines += [f"  `{name}` was asked nothing. {_USE_THE_ADDRESS}" for name in taken.unasked]
    if taken.error:
        opening = "  the next trial broke" if lines else f"{taken.case}: nothing was recorded"
        lines.append(f"{opening}: {taken.error}".replace("\n", "\n  "))
    return lines + [f"  not recorded: {request} - {why}" for request, why in taken.left_out.items()]
