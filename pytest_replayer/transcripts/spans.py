"""OTLP JSON as spans, and what the GenAI and OpenInference conventions put on one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_replayer.transcripts.model import ToolCall, Usage
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    is_flagged,
    number,
    objects,
    parsed,
    text_of,
    word,
)

_ADK = "gcp.vertex.agent"
_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", f"{_ADK}.tool_call_args", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "output.value", f"{_ADK}.tool_response", "tool_response")
_THINKING = ("reasoning", "thinking")
_ROLES = {"human": "user", "model": "assistant", "ai": "assistant", "function": "tool"}


@dataclass
class SpanMessage:
    """A message that went into a model or came out of it."""

    role: str
    text: str = ""
    thinking: str = ""
    calls: list[tuple[str, str, Any]] = field(default_factory=list)  # id, name, arguments
    answers: str = ""  # the id of the call whose result this is


@dataclass(eq=False)
class Span:
    trace: str
    id: str
    parent: str
    start: int
    conversation: str
    usage: Usage
    inputs: list[SpanMessage]
    outputs: list[SpanMessage]
    run: ToolCall | None  # the execution of a tool that it records
    call_id: str
    asked: str  # the plain text that a chain or an agent was given
    replied: str


def spans_of(document: JsonObject) -> Iterator[Span]:
    for resource in objects(document.get("resourceSpans") or document.get("batches"), "resourceSpans"):
        scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
        for scope in objects(scopes, "scopeSpans"):
            yield from map(_span, objects(scope.get("spans"), "spans"))


def _span(span: JsonObject) -> Span:
    given: JsonObject = {}
    for holder in (*objects(span.get("events"), "events"), span):
        given |= _pairs(holder.get("attributes"))
    kind = word(given.get("openinference.span.kind") or given.get("gen_ai.operation.name")).lower()
    whole = kind in ("chain", "agent", "llm")
    is_tool = kind in ("tool", "retriever", "execute_tool") or (not kind and "gen_ai.tool.name" in given)
    return Span(
        word(span.get("traceId")),
        word(span.get("spanId")),
        word(span.get("parentSpanId")),
        number(span.get("startTimeUnixNano")),
        word(_first(given, "gen_ai.conversation.id", "session.id")),
        Usage() if is_tool else _usage(given),
        [] if is_tool else _messages(given, _INPUTS, "user"),
        [] if is_tool else _messages(given, _OUTPUTS, "assistant"),
        _run(span, given) if is_tool else None,
        word(_first(given, "gen_ai.tool.call.id", "tool.id", "tool_call.id")),
        _plain(given.get("input.value")) if whole else "",
        _plain(given.get("output.value")) if whole else "",
    )


def _pairs(attributes: Any) -> JsonObject:
    if isinstance(attributes, dict):
        return attributes
    return {word(pair.get("key")): _value(pair.get("value")) for pair in objects(attributes, "attributes")}


def _value(typed: Any) -> Any:
    for kind, value in as_object(typed).items():
        if kind == "arrayValue":
            return [_value(item) for item in objects(as_object(value).get("values"), "values")]
        if kind == "kvlistValue":
            return _pairs(as_object(value).get("values"))
        return int(value) if kind == "intValue" and number(value) else value
    return None


def _first(given: JsonObject, *keys: str) -> Any:
    return next((given[key] for key in keys if given.get(key) is not None), None)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) and parsed(value) is value else ""


def _usage(given: JsonObject) -> Usage:
    def tokens(genai: str, older: str, openinference: str) -> int:
        keys = f"gen_ai.usage.{genai}", f"gen_ai.usage.{older}", f"llm.token_count.{openinference}"
        return number(_first(given, *keys))

    return Usage(
        1,
        tokens("input_tokens", "prompt_tokens", "prompt"),
        tokens("output_tokens", "completion_tokens", "completion"),
        tokens("cache_read.input_tokens", "cache_read_input_tokens", "prompt_details.cache_read"),
    )


def _run(span: JsonObject, given: JsonObject) -> ToolCall:
    status = as_object(span.get("status"))
    result = _first(given, *_RESULTS)
    failed = status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in given
    if result is None and failed:
        result = status.get("message") or given.get("exception.message")
    outcome = as_object(parsed(result))
    return ToolCall(
        word(_first(given, "gen_ai.tool.name", "tool.name") or span.get("name")),
        _first(given, *_ARGUMENTS),
        None if result is None else text_of(result),
        failed or ("isError" in outcome and is_flagged(outcome)),  # an MCP result
    )


def _messages(given: JsonObject, keys: tuple[str, ...], role: str) -> list[SpanMessage]:
    """Messages come as one JSON value, or spread over keys such as `gen_ai.prompt.0.content`."""
    for key in keys:
        whole = parsed(given.get(key))
        if isinstance(whole, str):
            whole = [{"content": whole}]
        if found := objects(whole, key) if isinstance(whole, list) else _numbered(given, key):
            return [said for message in found for said in _said(message, role)]
    return []


def _numbered(given: JsonObject, prefix: str) -> list[JsonObject]:
    prefix += "."
    found: dict[int, JsonObject] = {}
    for key, value in given.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal():
                found.setdefault(number(index), {})[rest.removeprefix("message.")] = value
    return [found[index] for index in sorted(found)]


def _said(message: JsonObject, default_role: str) -> Iterator[SpanMessage]:
    role = word(message.get("role")).lower() or default_role
    said = SpanMessage(_ROLES.get(role, role), answers=word(message.get("tool_call_id")))
    texts = [text_of(message.get("content"))]
    for part in _numbered(message, "contents"):
        if part.get("message_content.type") in _THINKING:
            said.thinking += text_of(part.get("message_content.text"))
        else:
            texts.append(text_of(part.get("message_content.text")))
    for part in objects(message.get("parts"), "parts"):
        kind = part.get("type")
        if kind in ("tool_call", "server_tool_call"):
            said.calls.append((word(part.get("id")), word(part.get("name")), _first(part, "arguments", kind)))
        elif kind in ("tool_call_response", "server_tool_call_response"):
            if said.calls:  # the provider ran the tool, and its result stands inside the model's message
                yield SpanMessage(said.role, "\n".join(filter(None, texts)), said.thinking, said.calls)
                said, texts = SpanMessage(said.role), []
            result = text_of(_first(part, "response", "result", kind))
            yield SpanMessage("tool", result, answers=word(part.get("id")))
        elif kind in _THINKING:
            said.thinking += text_of(part.get("content"))
        elif kind == "text":
            texts.append(text_of([part]))
    for call in _numbered(message, "tool_calls") or objects(message.get("tool_calls"), "tool_calls"):
        flat = {key.rpartition(".")[2]: value for key, value in call.items()}
        flat |= as_object(call.get("function"))
        said.calls.append((word(flat.get("id")), word(flat.get("name")), flat.get("arguments")))
    said.text = "\n".join(filter(None, texts))
    if said.text or said.thinking or said.calls or said.answers:
        yield said
