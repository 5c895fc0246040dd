"""An agent that is run with another version of its skill, and is held to that."""

import os
import re
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from weakref import finalize

from pytest_replayer.agents.base import AgentAdapter, ConversationAdapter
from pytest_replayer.agents.command import CommandAgent, CommandConversation
from pytest_replayer.agents.control.checkout_copy import CheckoutCopy, copy_checkout, mark_unread
from pytest_replayer.agents.control.skill_version import SkillVersion
from pytest_replayer.agents.python import PythonAgent
from pytest_replayer.base.errors import SettingsError, place
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript


class SkillSwap:
    """Gives agents one version of the skill. The copy is made at the first conversation: most runs have none.

    `started_in` is the top of the copy that the start-up hook was given, if it was, and `python_in` that of
    the one which a Python agent may have read already.
    """

    def __init__(
        self, settings: Settings, skill: SkillVersion, started_in: str = "", python_in: str = ""
    ) -> None:
        self._settings, self._skill, self._started_in = settings, skill, started_in
        self._lock = threading.Lock()
        self._copy = CheckoutCopy(settings, skill, Path(python_in)) if python_in else None
        self._programs: dict[CommandAgent, CommandAgent] = {}

    def of(self, agent: AgentAdapter) -> AgentAdapter:
        """`agent` runs from the checkout, unless it is a server that the hook started from the copy."""
        return _Control(lambda: self._moved(agent))

    def _moved(self, agent: AgentAdapter) -> tuple[AgentAdapter, CheckoutCopy | None]:
        with self._lock:
            copy = self._copy = self._copy or self._copy_for(agent)
            if copy and isinstance(agent, CommandAgent):
                if agent not in self._programs:
                    self._programs[agent] = _program_in(copy, agent)
                return self._programs[agent], copy
        if copy and isinstance(agent, PythonAgent):
            return replace(agent, control_root=copy.root), copy
        return agent, copy

    def _copy_for(self, agent: AgentAdapter) -> CheckoutCopy | None:
        if isinstance(agent, CommandAgent):
            root = self._settings.root.absolute()
            beside = [path for path in agent.files.given if path.is_dir() and not path.is_relative_to(root)]
            whole = [*agent.files.copies, *beside]
            copy, folder = copy_checkout(self._settings, self._skill, whole, agent.answers.paths)
        elif isinstance(agent, PythonAgent):
            copy, folder = copy_checkout(self._settings, self._skill)
        elif Path(self._started_in).is_dir():
            return CheckoutCopy(self._settings, self._skill, Path(self._started_in))
        else:  # this worker is on another machine
            return None
        # At the exit, the watcher removes it, once the programs that use it have ended.
        finalize(self, folder.remove).atexit = False
        return copy


def _program_in(copy: CheckoutCopy, agent: CommandAgent) -> CommandAgent:
    program = agent.with_files_from(copy.counterpart)
    program.files.take_once(Path(tempfile.mkdtemp(dir=copy.top.parent)))
    mark_unread([*copy.skill_files, *copy.skill_folders])
    return program


class _Control:
    def __init__(self, moved: Callable[[], tuple[AgentAdapter, CheckoutCopy | None]]) -> None:
        self._moved = moved

    def start(self, title: str) -> ConversationAdapter:
        agent, copy = self._moved()
        conversation = agent.start(title)
        if copy is None:
            return conversation
        return _Watched(conversation, copy, agent)


class _Watched(ConversationAdapter):
    def __init__(self, conversation: ConversationAdapter, copy: CheckoutCopy, agent: AgentAdapter) -> None:
        self._conversation, self._copy = conversation, copy
        self._is_program = isinstance(agent, CommandAgent)
        self._is_claude = isinstance(agent, CommandAgent) and agent.claude is not None
        self._skill = copy.skill_files
        # An agent may list its skills, and open one only when its model asks. A server's listing shows
        # nothing: one that reloads lists every folder.
        if isinstance(agent, PythonAgent | CommandAgent):
            self._skill += copy.skill_folders
        if isinstance(conversation, CommandConversation):
            mark_unread(handed := copy.skill_in(conversation.folder))
            self._skill += handed

    @property
    def id(self) -> str:  # type: ignore[override]
        return self._conversation.id

    def send(self, text: str) -> Transcript:
        turn = self._conversation.send(text)
        if not self._is_program:  # which has modules of its own
            self._copy.refuse_imported()
        if not self._is_claude:  # which knows of no skill but the one that it is handed
            self._copy.require_reading(self._skill)
        _refuse_naming(self._copy.changed, [text for call in turn.calls for text in call.argument_strings])
        return turn

    def close(self) -> str:
        return self._conversation.close()


def require_handed_skill(agent: CommandAgent, settings: Settings, skill: SkillVersion) -> None:
    """A program that finds its skill by itself may find the checkout's."""
    top = skill.top(settings)
    links = {top / name: file.link for name, file in skill.files.items() if file.link}
    then = {top / name for name in skill.files} - links.keys()
    files = then | {path for name in skill.replaced(settings) if not (path := top / name).is_symlink()}
    if missing := _not_reached(files, agent.files.given, links):
        raise SettingsError(
            f"the agent is not handed {place(min(missing))}, so it cannot be given another version of it. "
            "Name it in the profile's `copy` or on the command line, and have the agent read it there."
        )
    others = [word for word in agent.command if not os.path.lexists(word.rpartition("=")[2])]
    _refuse_naming(sorted(files), others)


def _not_reached(files: set[Path], given: list[Path], old_links: dict[Path, str]) -> set[Path]:
    """The files that are neither among those given, nor behind their links, as they are or as they were."""
    waiting, seen = [path.parent.resolve() / path.name for path in given], set()
    while waiting and files:
        if (start := waiting.pop()) in seen:
            continue
        seen.add(start)
        files = {file for file in files if not file.is_relative_to(start)}
        for link, target in old_links.items():
            if link.is_relative_to(start):
                waiting.append(Path(os.path.normpath(link.parent / target)))
        if start.is_symlink():
            waiting.append(Path(os.path.realpath(start)))
        elif files:
            waiting += [path for path in start.rglob("*") if path.is_symlink()]
    return files


def _names(text: str, path: str) -> bool:
    """Whether the whole path stands there. The copy's paths end like those of a checkout in `/app`."""
    return path in text and bool(re.search(rf"(?<![\w.-]){re.escape(path)}(?!\.?[\w-])", text))


def _refuse_naming(files: list[Path], texts: list[str]) -> None:
    text = "\n".join(texts)
    if found := next((file for file in files if _names(text, str(file))), None):
        raise SettingsError(
            f"the agent goes to {found}, which is the checkout's version of the skill. "
            "Have the agent find its skill by a relative path."
        )
