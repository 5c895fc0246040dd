"""The seam between the product and any agent."""

from typing import Protocol

from pytest_replayer.transcripts.model import Transcript


class Conversation(Protocol):
    @property
    def id(self) -> str:
        """What the agent's own system calls it, such as a workspace id. May be empty."""

    def send(self, text: str) -> Transcript:
        """Say this once, wait for the turn to end, and give what the agent did in that turn alone.

        The result leaves out our own message and is neither masked nor renamed. Raises ServiceError.
        """

    def close(self) -> None: ...


class Agent(Protocol):
    def start(self, title: str) -> Conversation:
        """A fresh conversation. Safe to call from many threads."""
