"""Codex: saved rollouts, which wrap Responses items, and the events of `codex exec --json`."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.messages import add_entry
from pytest_replayer.transcripts.model import ToolCall
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    is_flagged,
    parsed,
    text_of,
    usage_of,
    word,
)

_CALLS = ("command_execution", "mcp_tool_call", "collab_tool_call", "file_change", "web_search")


def recognises(line: JsonObject) -> bool:
    kind = line.get("type")
    return kind in ("thread.started", "item.completed") or (
        kind in ("session_meta", "response_item") and "payload" in line
    )


def read(builder: Builder, lines: Iterable[JsonObject]) -> None:
    running: dict[str, ToolCall] = {}  # a call that outlasts its turn is started and never completed
    for line in lines:
        kind, payload = line.get("type"), as_object(line.get("payload"))
        if kind == "response_item":
            add_entry(builder, payload)
        elif kind == "compacted":
            builder.system(text_of(payload.get("message")))
        elif kind == "event_msg":  # but for the token counts, these repeat the items
            total = usage_of(as_object(payload.get("info")).get("total_token_usage"))
            if total.tokens > builder.usage.tokens:
                builder.usage = replace(total, requests=builder.usage.requests + 1)
        elif kind in ("item.started", "item.completed"):
            _add_step(builder, as_object(line.get("item")), running, done=kind == "item.completed")
        elif kind == "turn.completed":
            builder.usage += usage_of(line.get("usage"))
        elif kind == "turn.failed":
            builder.fail(text_of(as_object(line.get("error")).get("message")) or "the turn failed")


def _add_step(builder: Builder, item: JsonObject, running: dict[str, ToolCall], *, done: bool) -> None:
    kind, id = word(item.get("type")), word(item.get("id"))
    if kind == "agent_message" and done:
        builder.assistant(text_of(item.get("text")))
    elif kind == "reasoning" and done:
        builder.assistant(thinking=text_of(item.get("text")))
    elif kind in _CALLS:
        own = {key: item[key] for key in ("command", "changes", "query", "prompt") if key in item}
        arguments = item.get("arguments", own)
        call = running.pop(id, None) or builder.finished_call(item.get("tool") or kind, arguments, None)
        if not done:
            running[id] = call
            return
        given = as_object(item.get("result"))
        result = item.get("error") or given.get("content") or given.get("structured_content")
        result = item.get("aggregated_output", result)
        call.arguments, call.result = parsed(arguments), None if result is None else text_of(result)
        call.failed = is_flagged(item) or bool(item.get("exit_code"))
