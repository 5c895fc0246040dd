"""OpenAI Chat Completions messages."""

from typing import Any

from pytest_replayer.transcripts.anthropic import add_content
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.model import Message
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    is_flagged,
    objects,
    text_of,
    usage_of,
    word,
)

ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def read_messages(items: list[Any]) -> list[Message]:
    """Raises ValueError on a wrong shape."""
    builder = Builder()
    for item in objects(items, "messages"):
        add_message(builder, item)
    return builder.messages


def add_message(builder: Builder, item: JsonObject) -> None:
    role, content = word(item.get("role")).lower(), item.get("content")
    if role not in ROLES:
        raise ValueError(f"a message's `role` must be one of {', '.join(ROLES)}")
    if role in ("tool", "function"):
        content = item.get("error") if content is None else content
        builder.result(item.get("tool_call_id"), content, failed=is_flagged(item))
    elif role == "assistant":
        _add_assistant(builder, item)
    else:
        add_content(builder, "user" if role == "user" else "system", content)


def _add_assistant(builder: Builder, item: JsonObject) -> None:
    thinking = item.get("reasoning_content") or item.get("reasoning") or item.get("thinking")
    builder.assistant(thinking=text_of(thinking))
    add_content(builder, "assistant", item.get("content") or item.get("refusal"))
    calls = objects(item.get("tool_calls"), "tool_calls")
    for call in calls or filter(None, [as_object(item.get("function_call"))]):
        tool = as_object(call.get("function") or call.get("custom")) or call
        arguments = tool.get("arguments", tool.get("input", tool.get("args")))
        builder.call(call.get("id"), tool.get("name"), arguments)
    if "usage" in item:
        builder.usage += usage_of(item["usage"])


def add_completion(builder: Builder, response: JsonObject) -> None:
    """A whole response. Further choices are alternatives, not later messages."""
    for choice in objects(response.get("choices"), "choices")[:1]:
        _add_assistant(builder, as_object(choice.get("message")))
        if (reason := choice.get("finish_reason")) in ("length", "content_filter", "error"):
            builder.fail(f"the answer is unfinished (finish_reason: {reason})")
