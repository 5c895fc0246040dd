"""Starting pytest for a command, since a team's agent may need conftest.py's hooks and fixtures."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_replayer.base.files import to_json
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import run_process
from pytest_replayer.settings import ROOT_VARIABLE, Settings

_LAST_LINES = 25  # of pytest's output, where it gave no outcome
_INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml")  # pytest's order


def run_pytest(
    settings: Settings,
    ids: Sequence[str],
    folder: Path,
    options: Sequence[str],
    home: Settings | None = None,
    **process_options: Any,
) -> str:
    """Runs these cases, and gives the end of what pytest printed. All that pytest writes goes to `folder`.

    `options` are pytest's, and `process_options` are `run_process`'s.
    With `home`, the cases lie in a fetched clone: settings and conftests come from `home` alone.
    """
    # Whatever `addopts` says, every case is tried, and pytest remembers the team's last real run.
    arguments = [*options, "-q", "-rEs", "--tb=short", "--maxfail=0", f"-ocache_dir={folder}/cache"]
    arguments += [str(settings.cases_dir / case_id) for case_id in ids]
    env = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    (folder / "ids.json").write_bytes(to_json(list(ids)))
    listed = folder / "arguments"
    listed.write_bytes(b"\n".join(map(os.fsencode, arguments)))  # a command line's length is limited
    command = [sys.executable, "-m", "pytest", f"@{listed}"]
    if home:
        command += _as_if_at_home(home, settings.cases_dir)  # pytest heeds no `-p` in a file
        env[ROOT_VARIABLE] = str(home.root)
    printed = folder / "printed"
    with printed.open("wb") as out:
        process_options |= {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
        run_process("pytest", command, cwd=settings.root, env=env, **process_options)
    lines = mask(printed.read_text("utf-8", "replace")).strip().splitlines()
    return "\n".join(lines[-_LAST_LINES:])


def refusal_in(said: str) -> str:
    """Why pytest refused the run, or else all that it said."""
    refusal = re.search(r"(?ms)^ERROR: (.*)", said)
    return refusal[1] if refusal else said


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
