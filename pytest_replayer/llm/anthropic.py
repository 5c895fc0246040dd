"""The Messages format, as Anthropic serves it and as Bedrock's InvokeModel does."""

from typing import Any
from urllib.parse import quote

from pytest_replayer.base.validation import Validated
from pytest_replayer.llm.base import Question
from pytest_replayer.llm.remote import RemoteModel
from pytest_replayer.llm.reply import Reply

VERSION = "2023-06-01"  # unlike the later one, it is served for every model on Bedrock and by most gateways
MAX_TOKENS = 16_000  # required by the API, and thinking is paid from it too


class _ContentBlock(Validated):
    type: str
    text: str = ""


class _StopDetails(Validated):
    category: str | None = None
    explanation: str | None = None


class _AnthropicMessage(Validated):
    content: list[_ContentBlock] | None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


def user_message(question: Question) -> dict[str, Any]:
    """The question as blocks, with the end of the material marked for the cache."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": turn} for turn in question.turns()]
    if blocks:
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return {"role": "user", "content": [*blocks, {"type": "text", "text": question.ask}]}


class AnthropicModel(RemoteModel):
    def route(self) -> tuple[str, dict[str, Any]]:
        """The path, and the fields that name the model."""
        return "v1/messages", {"model": self.model}

    def send(self, question: Question, *, constrained: bool) -> Reply:
        path, body = self.route()
        if constrained:
            body["output_config"] = {"format": {"type": "json_schema", "schema": question.schema}}
        body |= {
            "max_tokens": MAX_TOKENS,
            "system": question.instructions,
            "messages": [user_message(question)],
        }
        message, usage = self.post(path, body, _AnthropicMessage)
        stop = message.stop_details or _StopDetails()
        why = ": ".join(filter(None, (stop.category, stop.explanation)))
        return Reply(
            "".join(block.text for block in message.content or () if block.type == "text"),
            message.stop_reason or "",
            usage,
            why if message.stop_reason == "refusal" else "",
        )


class BedrockModel(AnthropicModel):
    def route(self) -> tuple[str, dict[str, Any]]:
        return f"model/{quote(self.model, safe=':')}/invoke", {"anthropic_version": "bedrock-2023-05-31"}
