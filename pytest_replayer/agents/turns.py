"""What every kind of agent needs to tell one turn from the rest."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from typing import Any

from pytest_replayer.base.errors import OverdueReplyError, ServiceError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Message, Transcript, Usage
from pytest_replayer.transcripts.outages import outage_notices
from pytest_replayer.transcripts.prepare import answer_in
from pytest_replayer.transcripts.readers import Readers
from pytest_replayer.transcripts.reading import read_data, read_text
from pytest_replayer.transcripts.thinking import split_thinking
from pytest_replayer.transcripts.values import parsed

RAISE_TIMEOUT = "raise the profile's `timeout`"
ANY_WORDS = ""  # each of the user's messages echoes it
NO_ECHO = -1  # where our message stands in a reply that is the turn alone
_STRAY_CALL = (
    "A call of `{}` stands before our message, so it may or may not be of this turn. "
    "If it is not, list the tool in `harmless_names` under [tool.replayer]."
)


def from_text(text: str) -> Transcript:
    """A reply that is only words, and so says nothing about tool calls."""
    answer, thinking = split_thinking(text)
    return Transcript([Message("assistant", answer, thinking)], shows_calls=False)


def spells_messages(text: str, readers: Readers) -> bool:
    """Whether a text is the JSON of a list of messages in which the agent speaks. Other JSON is an answer."""
    try:
        data = parsed(text)
        found = read_data(data, readers) if isinstance(data, list) else None
    except ValueError:
        return False
    return found is not None and any(message.is_agent for message in found.messages)


def from_data(data: Any, readers: Readers) -> Transcript:
    """A reply of messages in any known format. Raises ValueError, also if it failed or was cut off."""
    if isinstance(data, bytes | str):  # as pydantic-ai's `all_messages_json()` gives
        data = json.loads(data)
    elif hasattr(data, "_asdict"):  # a named tuple, such as a graph's state, would be dumped without its keys
        data = data._asdict()
    if data == []:
        return Transcript()
    found = read_text(json.dumps(data, default=_dumped), readers)
    if found is None:
        raise ValueError(
            f"it is neither text, nor messages in a known format, nor a Transcript: {excerpt(data)}"
        )
    return found


def _dumped(value: Any) -> Any:
    """The SDKs' and LangChain's messages are pydantic models, and pydantic-ai's are dataclasses."""
    if hasattr(value, "all_messages"):  # the result of a pydantic-ai run
        return value.all_messages()
    if hasattr(value, "model_dump"):
        try:
            return value.model_dump(mode="json")
        except ValueError:  # a tool's artifact may be any object
            return value.model_dump()
    if is_dataclass(value) and not isinstance(value, type):
        return {key.name: getattr(value, key.name) for key in fields(value) if not key.name.startswith("_")}
    return str(value)


def echoes(text: str, messages: list[Message]) -> list[int]:
    """Where the user said `text`. A server may trim it, or wrap it in words of its own."""
    wanted = "".join(text.split())
    return [
        i for i, message in enumerate(messages) if message.is_user and wanted in "".join(message.text.split())
    ]


def new_echo(text: str, messages: list[Message], earlier: list[Message]) -> int | None:
    """The first echo beyond those in the `earlier` messages. A later one is a harness that quotes us."""
    found = echoes(text, messages)[len(echoes(text, earlier)) :]
    return found[0] if found else None


def after(index: int, messages: list[Message]) -> list[Message]:
    """The turn that follows our message. What else speaks as the user in it is the agent's harness.

    It keeps the gaps that stand before our message, since what was not understood could belong anywhere,
    and word of a source that was down from the start.
    """
    earlier_gaps = {m.text: m for m in messages[: index + 1] if m.gap}
    turn = (replace(m, role="system") if m.is_user else m for m in messages[index + 1 :])
    return [*earlier_gaps.values(), *outage_notices(messages[: index + 1]), *turn]


def with_stray_calls(
    turn: Transcript, whole: Transcript, earlier: Transcript, settings: Settings
) -> Transcript:
    """The turn, after a gap for each tool whose new call stands before our message and so in no turn."""
    stray = Counter(call.name for call in whole.calls)
    stray -= Counter(call.name for call in (*earlier.calls, *turn.calls))
    names = [name for name in stray if name not in settings.harmless_names]
    gaps = [Message("system", _STRAY_CALL.format(excerpt(name)), gap="calls") for name in names]
    return replace(turn, messages=[*gaps, *turn.messages])


def turn_start(text: str, messages: list[Message], earlier: list[Message]) -> int:
    """Where our message stands in a reply, however it was reworded.

    `earlier` is the reply before this one, which shows how much of the conversation the agent repeats.
    """
    users = echoes(ANY_WORDS, messages)
    if not users:
        return NO_ECHO
    sought = text if echoes(text, messages) else ANY_WORDS
    had_begun = any(message.calls for message in messages[: users[0]])
    may_be_shortened = sought == text and echoes(ANY_WORDS, earlier)
    if had_begun and not may_be_shortened:
        return NO_ECHO  # whoever speaks as the user after the agent has begun is its harness
    ours = new_echo(sought, messages, earlier)
    return echoes(sought, messages)[-1] if ours is None else ours


def has_all_turns(start: int, reply: Transcript, earlier: list[Message]) -> bool:
    """Whether a reply, in which our message stands at `start`, is the first or repeats those before it."""
    return not earlier or any(message.is_agent for message in reply.messages[: max(start, 0)])


def turn_in(reply: Transcript, start: int, settings: Settings) -> Transcript:
    """The reply with only the turn after `start`. Raises ServiceError if that has no answer."""
    turn = turn_after(start, reply)
    if not answer_in(turn.messages, settings):
        raise with_turn(no_answer(turn.messages), turn)
    return turn


def turn_after(start: int, reply: Transcript) -> Transcript:
    return replace(reply, messages=after(start, reply.messages), usage=spent_after(start, reply))


def with_turn(error: ServiceError, turn: Transcript | None) -> ServiceError:
    """The error, with what the agent had done by then: a retry must not hide a forbidden call."""
    error.turn = turn
    return error


def spent_after(start: int, reply: Transcript) -> Usage:
    """What a reply reports, less what it reports of the turns before our message."""
    before = None if start == NO_ECHO else reply.messages[start].spent_before
    return reply.usage.since(before) if before else reply.usage


class RunningTotals:
    """One conversation's last totals, for the replies that count all of a session's turns."""

    def __init__(self) -> None:
        self._by_session: dict[str, Usage] = {}

    def own_share(self, turn: Transcript) -> Transcript:
        if not turn.total_of:
            return turn
        earlier = self._by_session.get(turn.total_of, Usage())
        self._by_session[turn.total_of] = turn.usage
        return replace(turn, usage=turn.usage.since(earlier), total_of="")

    @contextmanager
    def also_on_error(self) -> Iterator[None]:
        """Gives a turn that ends in an error its own share too."""
        try:
            yield
        except ServiceError as error:
            if isinstance(error.turn, Transcript):
                error.turn = self.own_share(error.turn)
            raise


def no_answer(turn: list[Message]) -> ServiceError:
    if calls := [call for message in turn for call in message.calls]:
        problem = f"the agent stopped after calling `{excerpt(calls[-1].name)}`, without an answer."
        if calls[-1].failed or not calls[-1].arguments:
            return ServiceError(problem)
        return ServiceError(f"{problem} If that tool gives the answer, name it in `answer_tools`.")
    if any(message.thinking for message in turn):
        return ServiceError("the agent's turn has only thinking, and no answer.")
    return ServiceError("the agent's answer is empty.")


def timed_out(seconds: float, detail: str = "", remedy: str = RAISE_TIMEOUT) -> ServiceError:
    problem = f"the agent did not finish its turn within {seconds:g} s{detail}. If it needs longer, {remedy}."
    return OverdueReplyError(problem, maybe_arrived=True)
