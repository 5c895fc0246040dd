"""Putting chat messages together from the deltas of a stream.

A key that is not joined here stays on its message or call, so that the reader of messages accounts for it.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from pytest_replayer.transcripts.accounting import could_matter, holds_call
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.messages import listed_calls
from pytest_replayer.transcripts.chat.parts import thought_in
from pytest_replayer.transcripts.values import JsonObject, as_object, word

MAX_OPEN_CALLS = 256  # whose pieces may come interleaved

_TEXTS = ("reasoning_content", "reasoning", "thinking", "refusal")
_JOINED = ("role", "tool_call_id", "content", "tool_calls", "function_call", "audio")
_AGENT_ROLES = ("", "assistant", "model", "ai", "bot", "agent")
_OTHER_ROLES = ("tool", "function", "user", "system", "developer")
_PHASES = ("phase", "channel")


def keep_rest(rest: JsonObject, piece: JsonObject, taken: tuple[str, ...]) -> None:
    """Add the piece's other keys to `rest`. Lists are joined; of other values, one that matters stays."""
    for key, value in piece.items():
        if key in taken or value is None:
            continue
        if isinstance(value, list) and isinstance(rest.get(key), list):
            rest[key] += value
        elif key not in rest or (
            value != rest[key] and could_matter(key, value) and not holds_call(rest[key])
        ):
            rest[key] = value


@dataclass
class _StreamedCall:
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    rest: JsonObject = field(default_factory=dict)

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
    content: list[Any] = field(default_factory=list)  # pieces of text, and parts
    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    calls: list[_StreamedCall] = field(default_factory=list)
    rest: JsonObject = field(default_factory=dict)

    def add_call(self, delta: JsonObject) -> None:
        tool = delta.get("function") or delta.get("custom") or delta
        index, id = delta.get("index"), delta.get("id") or ""
        name, arguments = tool.get("name") or "", tool.get("arguments") or tool.get("input") or ""
        recent = reversed(self.calls[-MAX_OPEN_CALLS:])
        same = (c for c in recent if index in (None, c.index) and (not id or c.id in ("", id)))
        call = next(same, None)
        if call and call.id and not id and not call.arguments and name != call.name:
            call.name += name  # a name may come in pieces too
        elif call is None or call.ends_before(id, name, arguments):
            call = _StreamedCall(index, id)
            self.calls.append(call)
        call.id, call.name = call.id or id, call.name or name
        if arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        keep_rest(call.rest, delta | tool, ("id", "function", "custom", "name", "arguments", "input"))

    def whole(self) -> JsonObject:
        calls = [
            {**c.rest, "id": c.id, "function": {"name": c.name, "arguments": "".join(c.arguments)}}
            for c in self.calls
        ]
        content: list[Any] = []
        for is_text, pieces in groupby(self.content, lambda piece: isinstance(piece, str)):
            run = list(pieces)
            content += ["".join(run)] if is_text else run
        return {
            **self.rest,
            **{key: "".join(pieces) for key, pieces in self.texts.items()},
            "role": self.role,
            "tool_call_id": self.tool_call_id,
            "tool_calls": calls,
            "content": content,
        }


class StreamedMessages:
    def __init__(self, builder: Builder) -> None:
        """The builder is told what cannot be put together."""
        self._builder, self._messages = builder, [_StreamedMessage()]

    def whole(self) -> list[JsonObject]:
        return [message.whole() for message in self._messages]

    def add(self, delta: JsonObject) -> bool:
        """Add a delta, and say whether it held words, thinking or a call."""
        texts = {key: delta[key] for key in _TEXTS if isinstance(delta.get(key), str)}
        content, thoughts = self._content_of(delta)
        calls = listed_calls(self._builder, delta)
        held = bool(content or thoughts or calls or any(texts.values()))
        if any(texts.values()) and not content:
            # Groq names the channel of its thinking, and not of its words.
            delta = {key: value for key, value in delta.items() if key not in _PHASES}
        message = self._message_for(delta, content, held=held)
        message.content += content
        message.texts["reasoning_content"] += thoughts
        for key, text in texts.items():
            message.texts[key].append(text)
        for call in calls:
            message.add_call(call)
        if word(delta.get("role")).lower() not in (*_AGENT_ROLES, *_OTHER_ROLES):
            self._builder.unread("a delta of the role", delta["role"])
        if delta.get("audio"):
            self._builder.unread("a delta's key", "audio")
        keep_rest(message.rest, delta, (*_JOINED, *texts))
        return held

    def _message_for(self, delta: JsonObject, content: list[Any], *, held: bool) -> _StreamedMessage:
        """Another speaker begins a new message, and so do another phase and words after a tool call."""
        last, role, id = self._messages[-1], word(delta.get("role")).lower(), delta.get("tool_call_id")
        if role in _OTHER_ROLES:
            if (last.role, last.tool_call_id) != (role, id):
                self._messages.append(_StreamedMessage(role, id))
        elif (
            (last.role != "assistant" and held)
            or (last.calls and any(str(piece).strip() for piece in content))
            or any(delta.get(key) and delta[key] != last.rest.get(key) for key in _PHASES)
        ):
            self._messages.append(_StreamedMessage())
        return self._messages[-1]

    def _content_of(self, delta: JsonObject) -> tuple[list[Any], list[str]]:
        """The content and the thinking in it. A part of either may be cut within a word, as text is."""
        given = delta.get("content")
        content, thoughts = [], []
        for piece in filter(None, given if isinstance(given, list) else [given]):
            part = as_object(piece)
            if part.get("type") in ("thinking", "reasoning"):
                thoughts.append(thought_in(self._builder, part))
            elif _is_plain_text(part):
                content.append(part["text"])
            else:
                content.append(piece)
        return content, thoughts


def _is_plain_text(part: JsonObject) -> bool:
    if part.get("type") not in ("text", "output_text") or not isinstance(part.get("text"), str):
        return False
    return not any(could_matter(key, value) for key, value in part.items() if key not in ("type", "text"))
