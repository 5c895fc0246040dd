"""An agent that is a Python object: what the `replayer_agent` fixture gives."""

import copy
from collections.abc import Callable
from typing import Any

from pytest_replayer.agents import turns
from pytest_replayer.base.errors import ReplayerError, ServiceError, SettingsError
from pytest_replayer.base.team_code import describe_exception
from pytest_replayer.base.time_limit import OverdueError, run_within
from pytest_replayer.transcripts.model import Message, Transcript


class PythonAgent:
    """Adapts a function of the chat messages so far, or an object with `start(title)` and then `send(text)`.

    Each may be sync or async. A reply is text, messages in a known format, or a Transcript.
    """

    def __init__(self, obj: Any, timeout: float) -> None:
        if not callable(obj) and not callable(getattr(obj, "start", None)):
            raise SettingsError(
                f"the `replayer_agent` fixture gave a {type(obj).__name__}. It must give a function of the "
                "chat messages so far, or an object with `start(title)`."
            )
        self._obj, self._timeout = obj, timeout

    def start(self, title: str) -> "FunctionConversation | ObjectConversation":
        if not callable(getattr(self._obj, "start", None)):
            return FunctionConversation(self._obj, self._timeout)
        conversation = _call(self._timeout, self._obj.start, title)
        if not callable(getattr(conversation, "send", None)):
            raise SettingsError(
                f"the agent's `start` gave a {type(conversation).__name__}, which has no `send(text)`."
            )
        return ObjectConversation(conversation, self._timeout)


class FunctionConversation:
    id = ""

    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        self._function, self._timeout = function, timeout
        self._history: list[dict[str, Any]] = []

    def send(self, text: str) -> Transcript:
        history = [*self._history, {"role": "user", "content": text}]
        turn = _turn(text, _call(self._timeout, self._function, copy.deepcopy(history)))
        for message in turn.messages:
            if message.is_agent:
                history += _as_chat(message, len(history))
        self._history = history
        return turn

    def close(self) -> None:
        """A function holds nothing."""


class ObjectConversation:
    def __init__(self, conversation: Any, timeout: float) -> None:
        self._conversation, self._timeout = conversation, timeout

    @property
    def id(self) -> str:
        return str(getattr(self._conversation, "id", None) or "")

    def send(self, text: str) -> Transcript:
        return _turn(text, _call(self._timeout, self._conversation.send, text))

    def close(self) -> None:
        if close := getattr(self._conversation, "close", None):
            _call(self._timeout, close)


def _call(timeout: float, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return run_within(timeout, function, *arguments)
    except OverdueError:
        raise turns.timed_out(timeout) from None
    except ReplayerError:
        raise
    except (Exception, SystemExit) as error:
        raise ServiceError(f"the agent raised {describe_exception(error)}") from None


def _turn(text: str, reply: Any) -> Transcript:
    if isinstance(reply, str):
        reply = turns.from_text(reply)
    elif not isinstance(reply, Transcript):
        try:
            reply = turns.from_data(reply, is_reply=True)
        except (ValueError, TypeError, RecursionError) as error:
            raise ServiceError(
                f"the agent returned a {type(reply).__name__} "
                f"that is not an answer as text, chat messages or a Transcript: {error}"
            ) from None
    return turns.last_turn(text, reply)


def _as_chat(message: Message, position: int) -> list[dict[str, Any]]:
    said: dict[str, Any] = {"role": "assistant", "content": message.text}
    results = []
    for number, call in enumerate(message.calls):
        id, function = (
            f"call_{position}_{number}",
            {"name": call.name, "arguments": call.arguments_text or "{}"},
        )
        said.setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
        results.append({"role": "tool", "tool_call_id": id, "content": call.result or ""})
    return [said, *results] if message.text or results else []
