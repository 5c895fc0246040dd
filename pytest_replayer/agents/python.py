"""An agent that is a Python object: what a `python` profile names, or the `replayer_agent` fixture gives."""

import copy
import inspect
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_replayer.agents import history, turns
from pytest_replayer.agents.base import FIXTURE_AGENT, ConversationAdapter
from pytest_replayer.agents.current_root import ConversationRoot
from pytest_replayer.base.errors import (
    OverdueReplyError,
    RecurringError,
    ReplayerError,
    ServiceError,
    SettingsError,
)
from pytest_replayer.base.masking import mask
from pytest_replayer.base.team_code import OverdueError, describe_exception
from pytest_replayer.base.time_limit import run_within
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.snapshots.current import own_trial
from pytest_replayer.transcripts.model import Message, Transcript
from pytest_replayer.transcripts.readers import Readers, checked, load_readers
from pytest_replayer.transcripts.reading import FailedRunError

_USE_A_PROFILE = 'name it in a profile with `kind = "python"`, `object = "module:attribute"` and a `timeout`'


def from_profile(name: str, profile: Profile, settings: Settings) -> "PythonAgent":
    if not profile.object:
        raise settings.error_at(
            f"profiles.{name}",
            f"the agent `{name}` names no object. Set `object` in its profile, or write python:MODULE:NAME.",
        )
    agent = settings.import_object(profile.object)
    if problem := _why_no_agent(agent):
        raise settings.error_at(profile.object, f"`{profile.object}` is {problem}")
    remedy = turns.RAISE_TIMEOUT if name in settings.profiles else _USE_A_PROFILE
    return PythonAgent(agent, profile, load_readers(settings), remedy, settings)


def from_fixture(agent: object, settings: Settings) -> "PythonAgent":
    if problem := _why_no_agent(agent):
        raise SettingsError(f"the `replayer_agent` fixture gave {problem}")
    profile = settings.profiles.get(FIXTURE_AGENT, Profile())
    remedy = f"set `timeout` under [tool.replayer.profiles.{FIXTURE_AGENT}] in pyproject.toml"
    return PythonAgent(agent, profile, load_readers(settings), remedy, settings, is_fixture=True)


def _why_no_agent(agent: object) -> str:
    start = getattr(agent, "start", None)
    if isinstance(agent, type):
        method = inspect.getattr_static(agent, "start", None)
        if method is None or inspect.isfunction(method):  # a static or class method needs no instance
            return f"a class. Give an instance of it: `{agent.__name__}()`."
    if callable(agent) or callable(start):
        return ""
    return (
        f"a {type(agent).__name__}. "
        "An agent is a function of the chat messages so far, or an object with `start(title)`."
    )


def _with_stand_ins(alone: bool) -> AbstractContextManager[None]:
    if not (trial := own_trial()).program_folders:
        return nullcontext()
    from pytest_replayer.snapshots.programs.in_process import leading_to_stand_ins

    return leading_to_stand_ins(trial, alone=alone)


@dataclass
class PythonAgent:
    """Adapts a function of the chat messages so far, or an `Agent`. Each call may be sync or async."""

    agent: Any
    profile: Profile
    readers: Readers
    timeout_remedy: str
    settings: Settings = field(default_factory=Settings)
    is_fixture: bool = False
    control_root: Path | None = None  # the copy with another skill, if this is a control

    def start(self, title: str) -> ConversationAdapter:
        root = ConversationRoot(self.settings.root.absolute(), self.control_root)
        if not callable(getattr(self.agent, "start", None)):
            return _WithRoot(_FunctionConversation(self), root)
        before = dict(getattr(self.agent, "__dict__", {}))
        try:
            with root.in_force():
                started = self.call(self.agent.start, title)
                conversation = _ObjectConversation(self, started)
        except BaseException:
            root.close()
            raise
        if root.asked:
            root.shared = _newly_set(self.agent, before, title, started)
        return _WithRoot(conversation, root)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """What the team's function returns within the time limit. Raises ServiceError for any fault of it."""
        # Cases that run at once have threads, and so have the trials beside a case's first.
        alone = threading.current_thread() is threading.main_thread() and not self.profile.side_by_side
        try:
            with _with_stand_ins(alone):
                return run_within(self.profile.timeout, function, *arguments, alone=alone)
        except OverdueError as error:
            overdue = turns.timed_out(self.profile.timeout, remedy=self.timeout_remedy)
            raise OverdueReplyError(f"{overdue}{error.cause}") from None
        except (ReplayerError, KeyboardInterrupt):
            raise
        except BaseException as error:
            if self.is_fixture and not isinstance(error, Exception | SystemExit):
                raise  # `pytest.skip` and `pytest.fail` mean in a fixture's code what they always do
            raise ServiceError(f"the agent raised {describe_exception(error)}") from None

    def read_turn(self, text: str, reply: Any, earlier: list[Message]) -> tuple[Transcript, list[Message]]:
        """The turn that answers `text` in what the team's code returned, and all the messages of that."""
        try:
            whole = self._transcript(reply)
        except ServiceError as error:
            if isinstance(failed := error.turn, Transcript):
                error.turn = turns.turn_after(turns.turn_start(text, failed.messages, earlier), failed)
            raise
        try:  # only this turn is kept, so what stands before it may be anything
            start = turns.turn_start(text, whole.messages, earlier)
            messages, spent = turns.after(start, whole.messages), turns.spent_after(start, whole)
            turn = checked(Transcript(messages, bool(whole.shows_calls), spent, total_of=whole.total_of))
        except (ValueError, TypeError, AttributeError) as error:
            raise RecurringError(f"the agent returned a faulty Transcript: {error}") from None
        # An agent that keeps its conversation, and gives all of it as a Transcript, gives all that it took.
        keeps_conversation = callable(getattr(self.agent, "start", None))
        if keeps_conversation and whole is reply and turns.has_all_turns(start, whole, earlier):
            turn.usage, turn.total_of = whole.usage, "the conversation"
        if self.profile.shows_calls is not None:
            turn.shows_calls = self.profile.shows_calls
        # A copy, since the agent may go on adding to its list.
        return turns.turn_in(turn, turns.NO_ECHO, self.settings), [*whole.messages]

    def _transcript(self, reply: Any) -> Transcript:
        if isinstance(reply, Transcript):
            return reply
        if isinstance(reply, Message):
            return Transcript([reply])
        if isinstance(reply, list) and any(isinstance(item, Message) for item in reply):
            return Transcript(reply)
        if isinstance(reply, str) and not turns.spells_messages(reply, self.readers):
            return turns.from_text(reply)
        try:
            return turns.from_data(reply, self.readers)
        except (ValueError, TypeError, RecursionError) as error:
            failed = error.transcript if isinstance(error, FailedRunError) else None
            problem = f"the agent returned a {type(reply).__name__} that gives no answer: {error}"
            kind = RecurringError if isinstance(error, FailedRunError) and error.recurs else ServiceError
            raise turns.with_turn(kind(problem), failed) from None


def _newly_set(agent: object, before: dict[str, Any], title: str, conversation: object) -> str:
    """An attribute that has got another value, and could hold a skill for a later turn."""
    for name, value in dict(getattr(agent, "__dict__", {})).items():
        # By its type, since a `start` beside this one may have noted its own conversation since.
        is_harmless = value is title or isinstance(value, (int, float, type(conversation)))
        if value is not before.get(name) and not is_harmless:
            return str(name)
    return ""


class _WithRoot(ConversationAdapter):
    """Has `pytest_replayer.root()` answer for this conversation."""

    def __init__(self, conversation: ConversationAdapter, root: ConversationRoot) -> None:
        self._conversation, self._root = conversation, root

    @property
    def id(self) -> str:  # type: ignore[override]
        return self._conversation.id

    def send(self, text: str) -> Transcript:
        with self._root.in_force():
            turn = self._conversation.send(text)
        self._root.check()
        return turn

    def close(self) -> str:
        with closing(self._root), self._root.in_force():
            return self._conversation.close()


class _FunctionConversation(ConversationAdapter):
    def __init__(self, adapter: PythonAgent) -> None:
        self._adapter = adapter
        self._history: list[dict[str, Any]] = []
        self._last_reply: list[Message] = []
        self._totals = turns.RunningTotals()

    def send(self, text: str) -> Transcript:
        messages = copy.deepcopy([*self._history, history.user_message(text)])
        reply = self._adapter.call(self._adapter.agent, messages)
        with self._totals.also_on_error():
            turn, self._last_reply = self._adapter.read_turn(text, reply, self._last_reply)
        self._history = history.with_turn(self._history, text, turn.messages)
        return self._totals.own_share(turn)


class _ObjectConversation(ConversationAdapter):
    def __init__(self, adapter: PythonAgent, conversation: Any) -> None:
        if not callable(getattr(conversation, "send", None)):
            raise SettingsError(
                f"the agent's `start` gave a {type(conversation).__name__}, which has no `send(text)`."
            )
        self._adapter, self._conversation = adapter, conversation
        self._last_reply: list[Message] = []
        self._totals = turns.RunningTotals()

    @property
    def id(self) -> str:  # type: ignore[override]
        """Read when asked for, since a conversation may get its id with the first reply."""
        return str(getattr(self._conversation, "id", None) or "")

    def send(self, text: str) -> Transcript:
        reply = self._adapter.call(self._conversation.send, text)
        with self._totals.also_on_error():
            turn, self._last_reply = self._adapter.read_turn(text, reply, self._last_reply)
        return self._totals.own_share(turn)

    def close(self) -> str:
        try:
            if close := getattr(self._conversation, "close", None):
                self._adapter.call(close)
        except ReplayerError as error:
            return mask(f"closing the conversation failed: {error}")
        return ""
