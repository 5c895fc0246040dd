"""The trial that the calling code belongs to, and how its agent reaches the sources. Every run loads this."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.settings import SOURCE_PLACEHOLDER

if TYPE_CHECKING:
    from pytest_replayer.snapshots.tape import TrialLog

_LOST = (
    "several trials are running, and `{name}` was called in a thread that belongs to none of them. "
    "Start that thread with `contextvars.copy_context().run`, or use `-n` and not --replayer-concurrency."
)


@dataclass(eq=False)
class OpenTrial:
    log: "TrialLog | None" = None  # None where there is no source, snapshot or recording
    addresses: dict[str, str] = field(default_factory=dict)  # by the sources' names
    environment: dict[str, str] = field(default_factory=dict)  # for an agent that is a program
    program_folders: list[str] = field(default_factory=list)  # go first on its PATH


_own: ContextVar[OpenTrial | None] = ContextVar("trial", default=None)
_open: list[OpenTrial] = []


@contextmanager
def opened(trial: OpenTrial) -> Iterator[OpenTrial]:
    token = _own.set(trial)
    _open.append(trial)
    try:
        yield trial
    finally:
        _open.remove(trial)
        _own.reset(token)


def own_trial() -> OpenTrial:
    """The trial of our own code, whose threads keep their context. Outside a trial it has no sources."""
    return _own.get() or OpenTrial()


def is_in_a_trial() -> bool:
    return _own.get() is not None


def callers_trial(name: str) -> OpenTrial:
    """The trial of a team's code, which calls `name`, perhaps from a pool of threads that knows no trial."""
    if trial := _own.get():
        return trial
    running = list(_open)
    if len(running) == 1:
        return running[0]
    if not (logs := [trial.log for trial in running if trial.log]):
        return OpenTrial()
    for log in logs:  # an agent may swallow the exception, and then blame its tool
        log.fault = log.fault or _LOST.format(name=name)
    raise ServiceError(_LOST.format(name=name))


def sources() -> dict[str, str]:
    """This trial's address of each source, by name. That of a `command` source is a program's path."""
    return dict(callers_trial("sources").addresses)


def with_addresses(template: Any) -> Any:
    """A part of a profile, with this trial's address in place of each `{sources.NAME}`."""
    if isinstance(template, dict):
        return {key: with_addresses(value) for key, value in template.items()}
    if isinstance(template, list):
        return [with_addresses(item) for item in template]
    if isinstance(template, str):
        return re.sub(SOURCE_PLACEHOLDER, lambda found: own_trial().addresses.get(found[1], ""), template)
    return template
