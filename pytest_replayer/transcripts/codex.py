"""Codex: saved rollouts, which wrap Responses items, and the events of `codex exec --json`."""

from collections.abc import Iterable

from msgspec.structs import replace

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.messages import add_entry
from pytest_replayer.transcripts.values import Record, is_flagged, record, text_of, usage_of, word


def recognises(line: Record) -> bool:
    kind = line.get("type")
    return kind in ("thread.started", "item.completed") or (
        kind in ("session_meta", "response_item") and "payload" in line
    )


def read(builder: Builder, lines: Iterable[Record]) -> None:
    for line in lines:
        kind, payload = line.get("type"), record(line.get("payload"))
        if kind == "response_item":
            add_entry(builder, payload)
        elif kind == "compacted":
            builder.system(text_of(payload.get("message")))
        elif kind == "event_msg":  # but for the token counts, these repeat the items
            total = usage_of(record(payload.get("info")).get("total_token_usage"))
            if total.tokens > builder.usage.tokens:
                builder.usage = replace(total, requests=builder.usage.requests + 1)
        elif kind == "item.completed":
            _add_step(builder, record(line.get("item")))
        elif kind == "turn.completed":
            builder.usage += usage_of(line.get("usage"))
        elif kind == "turn.failed":
            builder.fail(text_of(record(line.get("error")).get("message")) or "the turn failed")


def _add_step(builder: Builder, item: Record) -> None:
    kind, failed = word(item.get("type")), is_flagged(item)
    if kind == "agent_message":
        builder.assistant(text_of(item.get("text")))
    elif kind == "reasoning":
        builder.assistant(thinking=text_of(item.get("text")))
    elif kind == "command_execution":
        failed = failed or bool(item.get("exit_code"))
        arguments = {"command": item.get("command")}
        builder.finished_call(kind, arguments, item.get("aggregated_output"), failed=failed)
    elif kind == "mcp_tool_call":
        result = item.get("error") or record(item.get("result")).get("content")
        builder.finished_call(item.get("tool"), item.get("arguments"), result, failed=failed)
    elif kind in ("file_change", "web_search"):
        arguments = {key: item[key] for key in ("changes", "query") if key in item}
        builder.finished_call(kind, arguments, None, failed=failed)
