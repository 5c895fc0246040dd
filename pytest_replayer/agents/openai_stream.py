"""Putting a streamed chat completion back together."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt

MAX_OPEN_CALLS = 256  # whose pieces may come interleaved

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")
_CUT_OFF = "the agent's stream was cut off: it ends without a finish reason or [DONE]."


@dataclass
class _StreamedCall:
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def ends_before(self, id: str, name: str, arguments: object) -> bool:
        """Whether a piece starts another call. Servers omit `index` or always send 0, so the name tells."""
        if not name or not self.name:
            return False
        only_repeats_the_head = id and not arguments
        return name != self.name or (not only_repeats_the_head and self._is_whole())

    def _is_whole(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.arguments))
        except ValueError:
            return False
        return True


@dataclass
class _StreamedMessage:
    """One chat message, in pieces."""

    role: str = "assistant"
    tool_call_id: str | None = None
    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    calls: list[_StreamedCall] = field(default_factory=list)

    def add_call(self, delta: dict[str, Any]) -> None:
        function, index, id = delta.get("function") or {}, delta.get("index"), delta.get("id") or ""
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        recent = reversed(self.calls[-MAX_OPEN_CALLS:])
        same = (c for c in recent if index in (None, c.index) and (not id or c.id in ("", id)))
        call = next(same, None)
        if call is None or call.ends_before(id, name, arguments):
            call = _StreamedCall(index, id)
            self.calls.append(call)
        call.id, call.name = call.id or id, call.name or name
        if arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def message(self) -> dict[str, Any]:
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": "".join(c.arguments)}}
            for c in self.calls
        ]
        texts = {key: "".join(pieces) for key, pieces in self.texts.items()}
        return {
            "role": self.role,
            "tool_call_id": self.tool_call_id,
            "tool_calls": calls,
            "content": "",
            **texts,
        }


def assemble(stream: str) -> tuple[list[dict[str, Any]], str | None, dict[str, Any] | None]:
    """The chat messages, the last finish reason and the token usage of a stream of server-sent events."""
    messages, reason, usage, done = [_StreamedMessage()], None, None, False
    for event in _events(stream):
        if event == "[DONE]":
            done = True
            break
        try:
            chunk = json.loads(event)
        except ValueError:
            if stream.rstrip().endswith(event):
                raise ServiceError(_CUT_OFF) from None
            raise
        if chunk.get("error"):
            raise ServiceError(f"the agent reports an error in its stream: {excerpt(chunk['error'])}")
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or []:
            if not choice.get("index"):
                # A server that streams each of its steps ends each with a reason. Only the last one counts.
                went_on = _add(messages, choice.get("delta") or {})
                reason = choice.get("finish_reason") or (None if went_on else reason)
    if not (done or reason):
        raise ServiceError(_CUT_OFF)
    return [streamed.message() for streamed in messages], reason, usage


def _add(messages: list[_StreamedMessage], delta: dict[str, Any]) -> bool:
    """Add a delta, and say whether it held anything. Words after a tool call begin a new message."""
    texts = {key: delta[key] for key in _TEXTS if delta.get(key)}
    calls, last = delta.get("tool_calls") or [], messages[-1]
    if delta.get("role") == "tool":
        if (last.role, last.tool_call_id) != ("tool", delta.get("tool_call_id")):
            messages.append(_StreamedMessage("tool", delta.get("tool_call_id")))
    elif (last.role == "tool" and (texts or calls)) or (last.calls and texts.get("content", "").strip()):
        messages.append(_StreamedMessage())
    for key, text in texts.items():
        messages[-1].texts[key].append(text)
    for call in calls:
        messages[-1].add_call(call)
    return bool(texts or calls)


def _events(stream: str) -> Iterator[str]:
    """The data of each event. `splitlines` would also split at U+2028, which JSON may hold as it is."""
    for block in re.sub(r"\r\n?", "\n", stream).split("\n\n"):
        lines = [line[5:].strip() for line in block.split("\n") if line.startswith("data:")]
        if data := "\n".join(lines):
            yield data
