"""A conversation, whether it comes from a live agent, a file or a stored trial."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from pytest_replayer.transcripts.bookkeeping import is_closing, is_sign_off

_MAX_FIGURE = 1e15  # no sum of smaller ones overflows


def figure(value: Any) -> float:
    """A count or a price, which some formats write as text. What cannot be one is 0: not reported."""
    try:
        found = 0 if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return 0
    return found if 0 < found < _MAX_FIGURE else 0


@dataclass(frozen=True)
class Usage:
    """What was spent. `input_tokens` includes `cached_tokens`. A figure that is not reported is 0."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0  # US dollars, as the agent reports it

    def __post_init__(self) -> None:
        # A team's code may pass on anything, and JSON has no NaN.
        for name in ("requests", "input_tokens", "output_tokens", "cached_tokens"):
            if type(count := getattr(self, name)) is not int or not 0 <= count < _MAX_FIGURE:
                object.__setattr__(self, name, int(figure(count)))
        if type(self.cost) is not int or self.cost:
            object.__setattr__(self, "cost", round(figure(self.cost), 12))

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cost + other.cost,
        )

    def since(self, earlier: "Usage") -> "Usage":
        """What a running total has gained. One that has fallen was begun again, so all of it is new."""
        if self.tokens < earlier.tokens or (not self.tokens and self.cost < earlier.cost):
            return self
        return Usage(*(getattr(self, key.name) - getattr(earlier, key.name) for key in fields(self)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def is_reported(self) -> bool:
        return bool(self.tokens or self.cost)


@dataclass
class ToolCall:
    name: str
    arguments: Any = None  # parsed JSON, or the text when it is not JSON
    result: str | None = None  # None when no result was recorded
    failed: bool = False
    outage: bool = False  # the data source behind the tool was down
    via: str = ""  # the general tool that really ran, when `name` comes from the settings
    parallel: bool = False  # sent in one step with the call before it, so without that one's result
    unanswered: bool = False  # its result was due and never came, so it may not have run
    denied: bool = False  # it needed a permission that the set-up had not given, and nobody could be asked

    @property
    def succeeded(self) -> bool:
        return not (self.failed or self.unanswered)

    @property
    def arguments_text(self) -> str:
        if self.arguments is None or isinstance(self.arguments, str):
            return self.arguments or ""
        return json.dumps(self.arguments, ensure_ascii=False, default=str)

    @property
    def argument_strings(self) -> list[str]:
        """Each text among the arguments as the tool received it, without JSON's escapes."""
        return list(_strings(self.arguments))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


@dataclass
class Message:
    """A tool's result is on its call, so there is no tool role. What a harness injects is `system`."""

    role: Literal["user", "assistant", "system"]
    text: str = ""
    thinking: str = ""
    calls: list[ToolCall] = field(default_factory=list)  # made after `text` was said
    subagent: bool = False  # its calls count; its words are not the answer
    follow_up: int = 0  # on a user message that we sent: its round
    via: str = ""  # the answer tool whose arguments these words spell out
    # On a system message that stands where the record is not whole; its text says what is lacking.
    # `calls`: tool calls are left out. `unread`: something was not understood, and could be anything.
    gap: Literal["", "calls", "unread"] = ""
    # Words of the record that could name a tool and were not read, each with its key. Never stored.
    labels: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    # On a user message: what the record had reported up to there. Never stored.
    spent_before: Usage | None = field(default=None, compare=False, repr=False)

    @property
    def is_user(self) -> bool:
        return self.role == "user" and not self.subagent

    @property
    def is_agent(self) -> bool:
        return self.role == "assistant" and not self.subagent

    @property
    def works(self) -> bool:
        """Whether it calls a tool other than for closing bookkeeping."""
        return not all(is_closing(call.name, call.arguments_text) for call in self.calls)


@dataclass(frozen=True)
class FirstTurn:
    """What the messages do not tell about the turn that answered the prompt. None is not reported."""

    tokens: int | None = None
    seconds: float | None = None
    shows_calls: bool = True  # a later turn may show calls where this one did not


@dataclass
class Transcript:
    messages: list[Message] = field(default_factory=list)
    shows_calls: bool = True  # False where the protocol hides tool calls
    usage: Usage = field(default_factory=Usage)
    # It was read from a stored trial, so what its masks hide is gone. Never stored itself.
    was_stored: bool = field(default=False, compare=False, repr=False)
    first_turn: FirstTurn | None = field(default=None, compare=False, repr=False)
    # The session whose running total `usage` is, where that may count turns that are not here. Never stored.
    total_of: str = field(default="", compare=False, repr=False)

    @property
    def prompt(self) -> str:
        return next((message.text for message in self.messages if message.is_user), "")

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.calls]

    @property
    def gaps(self) -> list[Message]:
        """The places where the record is not whole, so that what it lacks proves nothing."""
        return [message for message in self.messages if message.gap]

    @property
    def shows_all_calls(self) -> bool:
        """Whether a call that is not among `calls` is known not to have been made."""
        return self.shows_calls and not self.gaps

    @property
    def call_count(self) -> int | None:
        """None unless all calls are shown."""
        return len(self.calls) if self.shows_all_calls else None

    @property
    def answer(self) -> str:
        """The conclusion of the last turn that has one."""
        for turn in self.turns_backwards():
            if answer := answer_of(turn):
                return answer
        return ""

    @property
    def last_words(self) -> str:
        """The answer, or else where the agent stood when it was interrupted. No check concludes from this."""
        said = (message.text for message in reversed(self.messages) if message.is_agent)
        return self.answer or next(filter(str.strip, said), "")

    @property
    def interventions(self) -> list[Message]:
        """What people said once the agent had begun."""
        begun = next((i for i, message in enumerate(self.messages) if message.is_agent), len(self.messages))
        return [message for message in self.messages[begun:] if message.is_user and not message.follow_up]

    def turns_backwards(self) -> Iterator[list[Message]]:
        """What followed each user message, the last turn first."""
        end = len(self.messages)
        for index in range(end - 1, -1, -1):
            if self.messages[index].is_user:
                yield self.messages[index + 1 : end]
                end = index
        yield self.messages[:end]

    def rounds(self) -> list["Transcript"]:
        """The conversation as it stood before each of the first follow-ups or interventions, then whole."""
        cuts, answered = [], False
        for index, message in enumerate(self.messages):
            if message.is_user and answered:
                cuts.append(index)
                answered = False
            answered = answered or (message.is_agent and bool(message.text.strip()))
        if answered or not cuts:
            cuts.append(len(self.messages))
        else:
            cuts[-1] = len(self.messages)  # a last word that got no answer is not a round
        return [replace(self, messages=self.messages[:cut]) for cut in (*cuts[:-1][:4], cuts[-1])]

    def first_round(self) -> "Transcript":
        """The conversation up to the answer to its prompt. A greeting before the prompt is no answer."""
        rounds = self.rounds()
        return next((each for each in rounds if each.prompt), rounds[0])

    def with_first_turn(self) -> "Transcript":
        """A finished conversation with `first_turn` set from its record, unless it was measured live."""
        if self.first_turn:
            return self
        first = self.first_round()
        later = self.messages[len(first.messages) :]
        spent = later[0].spent_before if later else self.usage
        if later and any(message.subagent for message in first.messages):
            spent = None  # a sub-agent's tokens may be counted only in the total
        return replace(self, first_turn=FirstTurn((spent or Usage()).tokens or None))


def answer_of(turn: list[Message]) -> str:
    """The closing words of one prepared turn: those after its last call, closing bookkeeping aside.

    Words that come with or before any other call are narration, and never the conclusion.
    """
    closing: list[str] = []
    has_answered = is_narration = False
    for message in reversed(turn):
        if closing and message.role == "system" and not message.subagent and not message.gap:
            break  # a harness spoke in between, as when it rejects an answer
        if not message.is_agent:
            continue
        if message.works:
            break
        # "All done." leaves the words before the bookkeeping standing. An answer makes narration of them.
        if message.calls:
            is_narration = has_answered
        if message.via or (message.text.strip() and not is_narration):
            closing.append(message.text)
            has_answered = has_answered or not is_sign_off(message.text)
    return "\n\n".join(reversed(closing))
