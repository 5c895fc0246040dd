"""The baselines that were deleted with their cases since the last approval, as git remembers them."""

import os
from contextlib import suppress
from pathlib import Path

from pytest_replayer.base.errors import InputError, ServiceError
from pytest_replayer.base.programs import run_program
from pytest_replayer.cases.layout import BASELINE
from pytest_replayer.gate.baseline import CaseBaseline
from pytest_replayer.gate.baseline_yaml import read_agents, unsealed

_FILES = "--", f":(glob)*/{BASELINE}"
_GIT_SECONDS = 5  # a run must not wait for a search of a long history


def deleted_cases(cases_dir: Path, agent: str) -> dict[str, CaseBaseline]:
    """By case id. Empty outside git, and for what was deleted before a shallow clone's first commit."""
    found = {}
    with suppress(ServiceError):
        if commit := _git(cases_dir, "log", "-1", "-M", "--format=%H", "--diff-filter=AM", *_FILES).strip():
            options = "-M", "-z", "--relative", "--name-only", "--diff-filter=D"
            for name in filter(None, _git(cases_dir, "diff", *options, commit, *_FILES).split("\0")):
                path, text = cases_dir / name, _git(cases_dir, "cat-file", "blob", f"{commit}:./{name}")
                with suppress(InputError, KeyError):  # it was damaged, or for other agents
                    found[path.parent.name] = read_agents(unsealed(text, path), path)[agent]
    return found


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-c", "log.showSignature=false", *arguments]
    env = {**os.environ, "GIT_NO_LAZY_FETCH": "1"}  # a partial clone would ask its remote
    status, out, _ = run_program("git", command, cwd=folder, env=env, isolated=False, timeout=_GIT_SECONDS)
    return "" if status else out
