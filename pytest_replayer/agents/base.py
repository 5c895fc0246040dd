"""What an agent is: `Agent` and `Conversation` for a team to implement, and the adapters that we talk to."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, Protocol

from pytest_replayer.transcripts.model import Message, Transcript

TOKEN_VARIABLE = "REPLAYER_AGENT_TOKEN"
FIXTURE_AGENT = "fixture"  # the name, and the profile, of what the `replayer_agent` fixture gives

# The answer's text, messages of ours or in a known transcript format, or a Transcript.
AgentReply = str | Sequence[Any] | Mapping[str, Any] | Message | Transcript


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


class ConversationAdapter(ABC):
    """A conversation with an agent of any kind."""

    id = ""  # what the agent's own system calls it, such as a workspace id

    @abstractmethod
    def send(self, text: str) -> Transcript:
        """Say this once, wait for the turn to end, and give what the agent did in that turn alone.

        The result leaves out our own message and is neither masked nor renamed.
        Raises ServiceError, also for a turn that ends without an answer. Its `turn` has what is known of it.
        """

    def close(self) -> str:
        """What went wrong in ending the conversation, if anything. It is not raised, so no answer is lost."""
        return ""  # most kinds hold nothing, and a workspace stays for people to look at


class AgentAdapter(Protocol):
    def start(self, title: str) -> ConversationAdapter:
        """A fresh conversation. Safe to call from many threads."""
