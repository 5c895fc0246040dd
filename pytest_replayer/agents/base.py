"""What a team's own Python agent may be, to subclass or to annotate with."""

from abc import abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, Protocol

from pytest_replayer.transcripts.model import Transcript

# The answer's text, messages in a known transcript format, or a Transcript.
AgentReply = str | Sequence[Any] | Mapping[str, Any] | Transcript


class Conversation(Protocol):
    """One trial's conversation.

    It may also have an `id`, which is stored with the trial, and a `close()`, sync or async, for its end.
    """

    @abstractmethod
    def send(self, text: str, /) -> AgentReply | Awaitable[AgentReply]:
        """The agent's reply to the prompt or a follow-up: this turn, or the whole conversation so far."""


class Agent(Protocol):
    """An agent that keeps its own conversations. Any other is a function of the chat messages so far."""

    @abstractmethod
    def start(self, title: str, /) -> Conversation | Awaitable[Conversation]:
        """A fresh conversation. Under `--replayer-concurrency`, many threads call this at once."""
