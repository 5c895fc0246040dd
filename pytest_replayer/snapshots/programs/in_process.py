"""Leading a Python agent to the stand-ins. It has no environment of its own, but shares ours."""

import os
import shlex
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.snapshots.current import OpenTrial, own_trial
from pytest_replayer.snapshots.programs.shell_lines import runs_of
from pytest_replayer.snapshots.programs.shells import SHELL_VARIABLES
from pytest_replayer.snapshots.tape import Tape

_STARTS = {"subprocess.Popen", "os.posix_spawn", "os.system"}  # of Python's audit events
_agents_trial: ContextVar[OpenTrial | None] = ContextVar("agents_trial", default=None)
_calling: list[OpenTrial] = []  # the trials whose agent is at work


@contextmanager
def leading_to_stand_ins(trial: OpenTrial, *, alone: bool) -> Iterator[None]:
    """Around a call of the agent. PATH is the whole process's, so it serves only a trial that is `alone`."""
    _watch()
    changes = {name: trial.environment[name] for name in SHELL_VARIABLES}
    changes["PATH"] = os.pathsep.join([*trial.program_folders, *os.get_exec_path()])
    token = _agents_trial.set(trial)
    _calling.append(trial)
    try:
        with _variables(changes if alone else {}):
            yield
    finally:
        _calling.remove(trial)
        _agents_trial.reset(token)


@contextmanager
def _variables(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


@cache
def _watch() -> None:
    """Python cannot remove such a hook, so only a Python agent with a `command` source brings it in."""
    sys.addaudithook(_on_event)


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    if event not in _STARTS or not (trials := _callers()):
        return
    if event == "os.system":
        line, environment = os.fsdecode(details[0]), None
    else:
        line, environment = shlex.join(map(os.fsdecode, [details[0], *details[1][1:]])), details[-1]
    problems = [problem for trial in trials for problem in _refusals(trial, line, environment)]
    if problems:
        raise ServiceError(problems[0])


def _callers() -> list[OpenTrial]:
    """The trials whose agent may be the caller. A thread that the agent has started knows no trial."""
    if trial := _agents_trial.get():
        return [trial]
    is_ours = own_trial().log or threading.current_thread() is threading.main_thread()
    return [] if is_ours else list(_calling)


def _refusals(trial: OpenTrial, line: str, environment: Mapping[str, str] | None) -> Iterator[str]:
    """The trial becomes an error too, since an agent may swallow the exception."""
    if not trial.log or trial.log.mode == "live":
        return
    path = os.pathsep.join(os.get_exec_path(environment))
    ours = {os.path.realpath(folder) for each in (trial, *_calling) for folder in each.program_folders}
    for name, address in trial.addresses.items():
        if os.path.dirname(address) not in trial.program_folders:
            continue
        for run in runs_of(Path(address).name, line):
            if os.path.dirname(os.path.realpath(shutil.which(run.words[0], path=path) or "/")) not in ours:
                Tape(trial.log, name).fail(
                    f"the agent was about to run `{excerpt(shlex.join(run.words))}` past its stand-in. "
                    f'Have it run the program `pytest_replayer.sources()["{name}"]`.'
                )
                yield trial.log.fault
