"""The seam between the product and any model."""

from dataclasses import dataclass
from typing import Any, Protocol

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.transcripts.model import Usage


@dataclass(frozen=True)
class Question:
    """Ordered for a provider's prompt cache: what many questions share comes first."""

    instructions: str
    material: str
    ask: str
    schema: dict[str, Any]  # JSON Schema of the reply: closed objects, every property required, no $ref


@dataclass(frozen=True)
class Answer:
    data: dict[str, Any]  # a JSON object; the caller checks that it says what was asked
    usage: Usage


class UnreadableReplyError(ServiceError):
    """The model replied, but not with one whole JSON object. Asking once more may help."""


class ConfiguredModel(Protocol):
    @property
    def name(self) -> str:
        """As configured: `openai:MODEL`."""

    def ask(self, question: Question) -> Answer:
        """Safe to call from many threads. Raises ServiceError."""
