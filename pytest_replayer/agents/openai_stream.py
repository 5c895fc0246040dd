"""Reading the server-sent events of a streamed chat completion. Only a stream that ends well is an answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_replayer.agents import turns
from pytest_replayer.agents.openai_deltas import StreamedMessages, keep_rest
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt, learn
from pytest_replayer.transcripts.accounting import calls_within, could_matter, holds_call, labels_in
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat import envelopes
from pytest_replayer.transcripts.model import Transcript, Usage, figure
from pytest_replayer.transcripts.usage import fullest, usage_in
from pytest_replayer.transcripts.values import JsonObject, as_object, number, objects, parsed, word

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)  # from reading a reply
_CUT_OFF = "the agent's stream was cut off: it ends without a finish reason or [DONE]."
_KEEP_ALIVE = re.compile(r"(?i)\W*(?:p[io]ng|keep[-_ ]?alive|heartbeat)[\W\dTZ]*")  # perhaps with the time
_PLAIN_EVENTS = ("", "message", "data", "delta", "chunk", "chat.completion.chunk", "usage", "done", "end")
_MARKS = ("id", "retry")  # the fields by which a client takes a stream up again
_PADDING = ("obfuscation", "p", "nonce", "cost")  # OpenAI's and Cloudflare's, and a gateway's price


def is_stream(text: str) -> bool:
    """By the body, since some servers stream unasked, and some do not when asked."""
    return bool(re.match(r"\s*(data|event|id|retry|error)?:", text))


def assemble(stream: str, builder: Builder) -> tuple[list[JsonObject], JsonObject]:
    """The stream's chat messages, and a completion with all else that its chunks say.

    Events that are no chunks are accounted for with the builder. Raises ServiceError if the stream failed.
    """
    completion = _StreamedCompletion(builder)
    try:
        _add_events(stream, builder, completion)
        return completion.whole()
    except ServiceError as error:
        messages = completion.messages.whole()
        learn([messages])  # the error may repeat a secret that the lost turn showed
        error.turn = lost_turn(messages, builder.usage)
        raise


def turn_so_far(received: bytes) -> Transcript | None:
    """What the start of a reply shows, if it is a stream's."""
    text, builder = received.decode("utf-8-sig", "replace"), Builder()
    if not is_stream(text):
        return None
    completion = _StreamedCompletion(builder)
    with suppress(ServiceError, *MALFORMED):  # the events before the faulty one stand
        _add_events(text, builder, completion)
    with suppress(ServiceError, *MALFORMED):
        learn([messages := completion.messages.whole()])
        return lost_turn(messages, builder.usage)
    return None


def lost_turn(messages: list[JsonObject], spent: Usage) -> Transcript | None:
    """What the chat messages of a failed completion show, if they can be read."""
    builder = Builder()
    try:
        envelopes.read(builder, messages)
    except ValueError:
        return None
    return Transcript(turns.after(turns.NO_ECHO, builder.transcript().messages), usage=spent)


def _add_events(stream: str, builder: Builder, completion: "_StreamedCompletion") -> None:
    for name, data in _events(stream, builder):
        if name.lower() == "error":
            raise _failed(data)
        if data == "[DONE]":
            completion.is_done = True
        elif _KEEP_ALIVE.fullmatch(name):
            if as_object(note := parsed(data)).get("error") or holds_call(note):
                completion.add_event(name, note)
        elif not _KEEP_ALIVE.fullmatch(data):
            completion.add_event(name, _parsed(name, data, stream))
        if builder.failure:  # a server may still close the stream in the usual way
            break


class _StreamedCompletion:
    def __init__(self, builder: Builder) -> None:
        self.is_done = False
        self._builder, self.messages = builder, StreamedMessages(builder)
        self._rest: JsonObject = {}
        self._choice: JsonObject = {}
        self._reason: Any = None
        self._has_deltas = False
        self._repeated_tools: set[str] = set()  # named in the messages that stand beside deltas
        self._last_unread = ""  # an event that was not understood, if the agent has not gone on since

    def whole(self) -> tuple[list[JsonObject], JsonObject]:
        if not self._reason and not self._builder.failure:
            if not self.is_done:
                raise ServiceError(_CUT_OFF)
            if self._last_unread:
                problem = "the agent's stream has no finish reason, and ends with what may be a failure"
                raise ServiceError(f"{problem}: {self._last_unread}")
        messages = self.messages.whole()
        if self._repeated_tools - _tools_in(messages):
            self._builder.unread("a tool call that no delta has, in", "message")
        choice = {**self._choice, "message": {}, "finish_reason": self._reason}
        return messages, {**self._rest, "choices": [choice]}

    def add_event(self, name: str, data: Any) -> None:
        chunk = as_object(data)
        if problem := chunk.get("error") or as_object(chunk.get("x_groq")).get("error"):
            raise _failed(problem)
        if "error" in (chunk.get("type"), chunk.get("object")):
            raise _failed(chunk)
        if chunk.get("usage"):
            self._rest["usage"] = chunk["usage"]
        if (spent := usage_in(chunk)).requests or "cost" in chunk:  # each report is the total so far
            price = Usage(cost=figure(chunk.get("cost")))
            self._builder.usage = fullest(self._builder.usage, spent, price)
        rest = {key: value for key, value in chunk.items() if _is_news(key, value)}
        if "choices" in chunk:
            keep_rest(self._rest, rest, ())
            for choice in objects(chunk["choices"], "choices"):
                self._add_choice(choice)
            kind = _unknown_kind(name, word(chunk.get("type")))
        else:
            kind = _unknown_kind(name, word(rest.pop("type", "")), word(rest.pop("object", "")))
            others = rest if isinstance(data, dict) else {"data": data}
            kind = kind or next((key for key, value in others.items() if could_matter(key, value)), "")
        if kind and kind not in self._builder.harmless_names:
            self._builder.unread("an event", kind)
            self._last_unread = excerpt(data or name)

    def _add_choice(self, choice: JsonObject) -> None:
        if number(choice.get("index")):
            self._builder.unread("a choice after the first, in", "choices")
            return
        # Some servers send whole messages in place of deltas, and some repeat the deltas so far as one.
        is_delta = self._has_deltas or bool(choice.get("delta"))
        delta = choice.get("delta" if is_delta else "message") or {}
        self._repeated_tools |= _tools_in(choice.get("message"))
        if self.messages.add(delta):
            self._has_deltas = is_delta
            # A server that streams each of its steps ends each with a reason, and perhaps with [DONE].
            self._reason, self.is_done, self._last_unread = None, False, ""
        if (reason := choice.get("finish_reason")) and reason != "null":  # Qwen's way to say "not yet"
            self._reason = reason
            self._builder.ended(reason, "finish_reason")
        taken = ("delta", "message", "finish_reason")
        keep_rest(
            self._choice, choice, (*taken, "text") if choice.get("text") == delta.get("content") else taken
        )


def _is_news(key: str, value: Any) -> bool:
    """Whether a chunk's key is still to be accounted for."""
    return key not in ("choices", "usage") and (key not in _PADDING or holds_call(value))


def _unknown_kind(*kinds: str) -> str:
    """The first of an event's names that is neither a chunk's nor a keep-alive's."""
    return next((kind for kind in kinds if kind not in _PLAIN_EVENTS and not _KEEP_ALIVE.fullmatch(kind)), "")


def _tools_in(messages: Any) -> set[str]:
    return {name for name, _ in calls_within(messages)}


def _parsed(name: str, data: str, stream: str) -> Any:
    try:
        return json.loads(data or "null")
    except ValueError:
        if name not in _PLAIN_EVENTS:
            return data
        if stream.rstrip().endswith(data) and data.startswith("{"):
            raise ServiceError(_CUT_OFF) from None
        raise ServiceError(f"the agent's stream has an event that is not JSON: {excerpt(data)}") from None


def _failed(problem: Any) -> ServiceError:
    reason = excerpt(problem) or "it gave no reason"
    return ServiceError(f"the agent reports an error in its stream: {reason}")


def _may_hold_call(field: str, value: str) -> bool:
    """Whether a line beside the data is more than a remark. An `id` or a `retry` should be one word."""
    if field in _MARKS:
        return could_matter("id", value)
    return holds_call(value[value.find("{") : value.rfind("}") + 1])


def _events(stream: str, builder: Builder) -> Iterator[tuple[str, str]]:
    """The name and data of each event. `splitlines` would also split at U+2028, which JSON may hold."""
    for block in re.sub(r"\r\n?", "\n", stream).split("\n\n"):
        name, data = "", []
        for line in block.split("\n"):
            field, _, value = (piece.strip() for piece in line.partition(":"))
            if field == "data":
                data.append(value)
            elif field == "event":
                if name not in ("", value):  # it would be lost behind this one
                    yield name, ""
                name = value
            elif field.lower() == "error":
                raise _failed(value)
            elif not field and value.lower().startswith("error"):
                yield "comment", value
            elif field not in ("", *_MARKS) and not _KEEP_ALIVE.fullmatch(field):
                raise ServiceError(f"the agent's stream has a line that is no event: {excerpt(line)}")
            elif _may_hold_call(field, value):
                yield field if field in _MARKS else "comment", value
            elif value:
                builder.labels |= labels_in(field or "comment", value)
        if name or data:
            yield name, "\n".join(data).strip()
