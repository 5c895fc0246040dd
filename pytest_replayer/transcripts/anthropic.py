"""Anthropic messages: content as a list of blocks."""

from typing import Any

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.values import as_object, is_flagged, text_of, word


def add_content(builder: Builder, role: str, content: Any) -> None:
    """One message. Chat Completions' text parts are blocks too, so its reader comes here for them."""
    texts: list[str] = []

    def say() -> None:
        if role == "assistant":
            builder.assistant("\n".join(texts))
        elif role == "system":
            builder.system("\n".join(texts))
        elif texts:
            builder.user(*texts)
        texts.clear()

    if content is not None and not isinstance(content, (str, list, dict)):
        raise ValueError("`content` must be text or a list of parts")
    for part in content if isinstance(content, list) else [content]:
        block = as_object(part)
        kind = word(block.get("type"))
        if kind.endswith("tool_use"):
            say()
            builder.call(block.get("id"), block.get("name"), block.get("input"))
        elif kind.endswith("tool_result"):
            say()
            failed = is_flagged(block) or _server_tool_failed(block.get("content"))
            builder.result(block.get("tool_use_id"), block.get("content"), failed=failed)
        elif kind in ("thinking", "reasoning", "redacted_thinking"):
            say()
            builder.assistant(thinking=text_of(block.get(kind) or block.get("text") or block.get("summary")))
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif kind and role == "assistant" and kind != "refusal":
            builder.system(text_of([part]))  # an unknown block is kept, but is not taken for the answer
        elif part is not None:
            texts.append(text_of([part] if kind else part))
    say()


def _server_tool_failed(content: Any) -> bool:
    outcome = as_object(content)
    return word(outcome.get("type")).endswith("_error") or bool(outcome.get("return_code"))
