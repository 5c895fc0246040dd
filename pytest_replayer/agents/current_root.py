"""The folder in which a Python agent finds its skill: the project's root, or the control's copy of it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from pytest_replayer.base.errors import SettingsError
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.current import is_in_a_trial

_REMEDY = "Read the skill below `pytest_replayer.root()` in each conversation, and keep it only for that one."
_NEVER_ASKED = f"the agent did not call `pytest_replayer.root()`, so it kept its own skill. {_REMEDY}"
_KEPT_THE_CONTROLS = (
    f"the agent called `pytest_replayer.root()` only for the control, and may have kept its skill. {_REMEDY}"
)
_LOST = (
    "`pytest_replayer.root()` gave the checkout to a thread that belongs to no conversation. "
    "Call it before you start that thread, or start the thread with `contextvars.copy_context().run`."
)
_SHARED = (
    "the agent's `start` sets `{name}` on the agent, which the change and the control share, so each may get "
    "the other's skill. Keep it on the conversation, or set `side_by_side = false` in the agent's profile."
)


@dataclass
class _Process:
    root: Path | None = None
    only_copy: Path | None = None  # under blame, where no agent of this process has the checkout's skill
    has_given_the_copy: bool = False


_process = _Process()
_control_asked_first: dict[Path, bool] = {}  # by project, once one of its conversations has asked
_own: ContextVar["ConversationRoot | None"] = ContextVar("root", default=None)
_open: set["ConversationRoot"] = set()


def set_project_root(folder: Path) -> None:
    _process.root = folder.absolute()


@contextmanager
def only_root(copy: Path) -> Iterator[None]:
    """With one version of the skill in a process, the agent may read it at any time, and keep it."""
    _process.only_copy = copy
    try:
        yield
    finally:
        _process.only_copy, _process.has_given_the_copy = None, False


class ConversationRoot:
    """What `root()` gives in one conversation, and whether the agent made use of that."""

    def __init__(self, project: Path, control_root: Path | None) -> None:
        self.project, self.folder, self.is_control = (
            project,
            control_root or project,
            control_root is not None,
        )
        self.asked = False
        self.fault = ""
        self.shared = ""  # an attribute of the agent in which its `start` may have kept the skill
        self._overlapped = False  # with a conversation of the other side
        _open.add(self)
        for other in list(_open):
            if other.is_control != self.is_control:
                self._overlapped = other._overlapped = True

    @contextmanager
    def in_force(self) -> Iterator[None]:
        token = _own.set(self)
        try:
            yield
        finally:
            _own.reset(token)

    def check(self) -> None:
        """After a turn. Raises if the agent may have had the other side's skill."""
        if _process.has_given_the_copy:
            return
        if self.fault:
            raise SettingsError(self.fault)
        if self.is_control and not self.asked:
            raise SettingsError(_NEVER_ASKED)
        if _control_asked_first.get(self.project) and not self.asked:
            raise SettingsError(_KEPT_THE_CONTROLS)
        if self.shared and self._overlapped:
            raise SettingsError(_SHARED.format(name=self.shared))

    def close(self) -> None:
        _open.discard(self)


def root() -> Path:
    """The folder to read the skill from: the project's root, or in a control's conversation its copy."""
    if _process.only_copy:
        _process.has_given_the_copy = True
        return _process.only_copy
    if own := _own.get():
        possible = [own]
    elif threading.current_thread() is threading.main_thread() or is_in_a_trial():
        possible = []  # a fixture or a hook, whatever runs beside it
    else:
        possible = list(_open)  # a pool's thread knows no conversation
    if len({each.folder for each in possible}) > 1:
        for each in possible:
            if each.is_control:
                each.fault = _LOST
        possible = [each for each in possible if not each.is_control]
    if not possible:
        return _process.root or load_settings().root.absolute()
    for each in possible:
        each.asked = True
    _control_asked_first.setdefault(possible[0].project, possible[0].is_control)
    return possible[0].folder
