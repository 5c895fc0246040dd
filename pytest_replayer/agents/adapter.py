"""The seam between the product and every kind of agent."""

from abc import ABC, abstractmethod
from typing import Protocol

from pytest_replayer.transcripts.model import Transcript


class ConversationAdapter(ABC):
    id = ""  # what the agent's own system calls it, such as a workspace id

    @abstractmethod
    def send(self, text: str) -> Transcript:
        """Say this once, wait for the turn to end, and give what the agent did in that turn alone.

        The result leaves out our own message and is neither masked nor renamed. Raises ServiceError.
        """

    def close(self) -> None:  # noqa: B027
        """Most kinds hold nothing, and a workspace stays for people to look at."""


class AgentAdapter(Protocol):
    def start(self, title: str) -> ConversationAdapter:
        """A fresh conversation. Safe to call from many threads."""
