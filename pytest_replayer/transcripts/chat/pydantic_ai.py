"""The messages of pydantic-ai: requests and responses, each a list of parts."""

from collections.abc import Iterable
from typing import Any

from pytest_replayer.transcripts.accounting import Keys
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.messages import add_stray
from pytest_replayer.transcripts.usage import usage_in
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    is_flagged,
    objects,
    text_of,
    word,
)

_CALLS = ("tool-call", "builtin-tool-call")
_RESULTS = ("tool-return", "builtin-tool-return")
# What the framework tells the model.
_HARNESS = ("system-prompt", "retry-prompt", "retry-feedback", "instruction", "capability", "compaction")
_BOOKKEEPING = (
    "instruction-delta",
    "instruction-digest",
    "instruction-baseline",
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "file",
)
_BAD_OUTCOMES = ("failed", "denied", "interrupted", "retried", "skipped")
_MEDIA = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")
_TEXTS = ("text-content", "structured-content")
# Before there were outcomes, only these words told a call that did not run from one that did.
_NOT_RUN = ("The tool call was denied.", "Tool not executed - ", "Output tool not used - ")

_MESSAGE = Keys(
    "kind parts instructions usage finish_reason state",
    "metadata model_name duration provider_name provider_url provider_details vendor_details "
    "pricing_provider canonical_system workspace_ref history_digest failed_attempts",
)
_COMMON = "metadata provider_name provider_details signature citations tool_kind ui_visibility retry"
_SAID = Keys("part_kind content speaker transcript", f"{_COMMON} audio timestamps")
_CALL = Keys("part_kind tool_name args tool_call_id", f"{_COMMON} otel_metadata")
_RESULT = Keys(
    "part_kind tool_name content tool_call_id outcome", f"{_COMMON} answered_by content_file_digests"
)
_NOTE = Keys(
    "part_kind content",
    f"{_COMMON} kind name source scope dynamic dynamic_ref on_change instructions encrypted_content "
    "own_model rendering compaction_survival data key change placement withdrawn description base_kind form "
    "tools_added tools_removed loaded unloaded reloadable settings top_level",
)
_ITEM = Keys("kind content", "metadata value tag description")


def recognises(item: JsonObject) -> bool:
    return item.get("kind") in ("request", "response") and isinstance(item.get("parts"), list)


def read(builder: Builder, items: Iterable[JsonObject]) -> None:
    instructions = None
    for item in items:
        if not recognises(item):
            add_stray(builder, item)
            continue
        if item.get("instructions") not in (None, instructions):  # each request repeats them
            builder.system(text_of(instructions := item["instructions"]))
        for part in objects(item["parts"], "parts"):
            _add_part(builder, part)
        builder.account(item, _MESSAGE, "a message")
        builder.usage += usage_in(item)
        builder.ended(item.get("finish_reason"), "finish_reason")
        builder.ended(item.get("state"), "state")


def _add_part(builder: Builder, part: JsonObject) -> None:
    kind, content = word(part.get("part_kind")), part.get("content")
    if kind in _CALLS:
        builder.call(part.get("tool_call_id"), part.get("tool_name"), part.get("args"))
        builder.account(part, _CALL, "a call")
    elif kind in _RESULTS or (kind == "retry-prompt" and part.get("tool_name")):
        _add_result(builder, part)
    elif kind in (*_HARNESS, *_BOOKKEEPING):
        builder.account(part, _NOTE, "a part")
        if kind == "compaction":
            builder.summarised()
        if kind in _HARNESS:
            builder.system(text_of(content))
    elif kind in ("user-prompt", "text", "thinking", "speech"):
        if kind == "user-prompt" or part.get("speaker") == "user":
            builder.user(*_texts(builder, content or part.get("transcript")))
        elif kind == "thinking":
            builder.assistant(thinking=text_of(content))
        else:
            builder.assistant(text_of(content or part.get("transcript")))
        builder.account(part, _SAID, "a part")
    else:
        builder.unread("a part of the kind", kind)


def _add_result(builder: Builder, part: JsonObject) -> None:
    outcome, content = word(part.get("outcome")), part.get("content")
    failed = outcome in _BAD_OUTCOMES or part["part_kind"] == "retry-prompt"
    if part["part_kind"] == "builtin-tool-return":  # the provider's own flags are in the content
        failed = failed or is_flagged(as_object(content))
    if not outcome and isinstance(content, str):
        failed = failed or content.startswith(_NOT_RUN)
    builder.result(part.get("tool_call_id"), content, failed=failed)
    if outcome not in ("", "success", *_BAD_OUTCOMES):
        builder.unread("a result's outcome", outcome)
    builder.account(part, _RESULT, "a result")


def _texts(builder: Builder, content: Any) -> list[str]:
    texts = []
    for item in content if isinstance(content, list) else [content]:
        kind = word(as_object(item).get("kind"))
        if not isinstance(item, dict):
            texts.append(text_of(item))
        elif kind in _TEXTS:
            texts.append(text_of(item.get("content")))
            builder.account(item, _ITEM, "a part")
        elif kind in _MEDIA:
            texts.append(f"[{kind}]")
        elif kind != "cache-point":
            builder.unread("a part of the kind", kind)
    return texts
