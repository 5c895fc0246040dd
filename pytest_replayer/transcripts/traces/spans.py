"""OTLP JSON as spans: each is a run of an agent, a request to a model, a run of a tool, or none of these."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_replayer.transcripts.accounting import Keys, call_in, calls_within, labels_in, objects_within
from pytest_replayer.transcripts.model import ToolCall, Usage
from pytest_replayer.transcripts.traces.span_attributes import (
    PLUMBING,
    attributes_of,
    is_own,
    is_unknown,
    take,
)
from pytest_replayer.transcripts.traces.span_messages import (
    INPUTS,
    OUTPUTS,
    Leftovers,
    SpanMessage,
    take_ai_sdk_reply,
    take_messages,
)
from pytest_replayer.transcripts.traces.span_usage import take_usage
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

_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "ai.operationId", "traceloop.span.kind")
_KIND_NAMES = {
    "tool": "tool retriever execute_tool retrieval ai.toolcall",
    "model": "llm chat generate_content text_completion ai.generatetext.dogenerate ai.streamtext.dostream "
    "ai.generateobject.dogenerate ai.streamobject.dostream",
    "agent": "agent invoke_agent ai.generatetext ai.streamtext ai.generateobject ai.streamobject",
    "chain": "chain invoke_workflow workflow execute_task task",
    "other": "unknown prompt embedding embeddings reranker evaluator decision guardrail guardrail_check "
    "create_agent agent_handoff ai.embed ai.embed.doembed ai.embedmany ai.embedmany.doembed ai.rerank "
    "ai.rerank.dorerank",
}
_KINDS = {name: kind for kind, names in _KIND_NAMES.items() for name in names.split()}
_NAMED_AS_TOOL = re.compile(r"(?:execute|call|run|running|invoke)[_ ]tool\b|tool[._: ]|tools/call", re.I)

_ADK = "gcp.vertex.agent"
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "input.value", f"{_ADK}.tool_call_args", "tool_arguments"),
    *("ai.toolCall.args", "ai.toolCall.input", "gen_ai.retrieval.query.text", "traceloop.entity.input"),
    "tool_call.function.arguments",
)
_RESULTS = (
    *("gen_ai.tool.call.result", "output.value", f"{_ADK}.tool_response", "tool_response"),
    *("ai.toolCall.result", "ai.toolCall.output", "gen_ai.retrieval.documents", "traceloop.entity.output"),
)
_ENDINGS = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
# Other events, such as lines of a log, are judged by their attributes.
_TELLING_EVENT = re.compile(r"(?:gen_ai|llm|ai)\.|\S*(?:tool|function)", re.I)
_HARMLESS_EVENTS = re.compile(
    r"gen_ai\.(?:client\.inference\.operation\.details|content\.(?:prompt|completion)|evaluation\.result)$"
    r"|(?:llm|gen_ai)\.content\.completion\.chunk$|ai\.stream\."
)

_DOCUMENT = Keys("resourceSpans batches")
_RESOURCE = Keys("scopeSpans instrumentationLibrarySpans", "resource schemaUrl")
_SCOPE = Keys("spans scope instrumentationLibrary", "schemaUrl")
_SPAN = Keys(
    "traceId spanId parentSpanId name startTimeUnixNano endTimeUnixNano attributes events status "
    "droppedAttributesCount",
    "kind flags traceState links droppedEventsCount droppedLinksCount",
)
_STATUS = Keys("code message")
_EVENT = Keys("name attributes", "timeUnixNano droppedAttributesCount")


@dataclass(eq=False, slots=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    library: str  # the instrumentation that recorded it
    kind: str = ""  # a key of `_KIND_NAMES`, or nothing on a span that is not about models
    conversation: str = ""
    usage: Usage = field(default_factory=Usage)
    inputs: list[SpanMessage] = field(default_factory=list)
    outputs: list[SpanMessage] = field(default_factory=list)
    ending: Any = None  # the finish reason
    error: str = ""
    run: ToolCall | None = None  # the execution of a tool that it records
    call_id: str = ""
    has_input: bool = False
    asked: str = ""  # the plain text that a chain or an agent was given
    replied: str = ""
    is_cut: bool = False  # the tracer dropped attributes that could have held the reply
    left: Leftovers = field(default_factory=Leftovers)

    @property
    def is_named_as_tool(self) -> bool:
        return bool(_NAMED_AS_TOOL.match(self.name))


def spans_of(document: JsonObject, left: Leftovers) -> Iterator[Span]:
    """The document's spans. What is unknown outside of them goes to `left`."""
    left.account(document, _DOCUMENT, "a trace")
    for resource in objects(document.get("resourceSpans") or document.get("batches"), "resourceSpans"):
        left.account(resource, _RESOURCE, "a resource")
        scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
        for scope in objects(scopes, "scopeSpans"):
            left.account(scope, _SCOPE, "a scope")
            library = word(as_object(scope.get("scope") or scope.get("instrumentationLibrary")).get("name"))
            for span in objects(scope.get("spans"), "spans"):
                yield _span(span, library)


def _span(raw: JsonObject, library: str) -> Span:
    trace, id, parent, name = (word(raw.get(key)) for key in ("traceId", "spanId", "parentSpanId", "name"))
    start, end = number(raw.get("startTimeUnixNano")), number(raw.get("endTimeUnixNano"))
    span = Span(trace, id, parent, name, start, end, library)
    span.left.account(raw, _SPAN, "a span")
    given = _attributes_with_events(raw, span.left)
    span.kind = _take_kind(given, span.left)
    span.conversation = word(take(given, "gen_ai.conversation.id", "session.id"))
    status = as_object(raw.get("status"))
    span.left.account(status, _STATUS, "a status")
    if word(status.get("code")).upper() in ("2", "ERROR", "STATUS_CODE_ERROR") or "error.type" in given:
        span.error = text_of(status.get("message") or given.get("exception.message")) or "error"
    has_dropped = bool(number(raw.get("droppedAttributesCount")))
    span.is_cut = has_dropped and _may_lack_reply(span.kind, list(given))
    if span.kind == "tool":
        _read_run(span, given)
    else:
        _read_messages(span, given, has_dropped=has_dropped)
        span.left.add_name(name)
    for key, value in given.items():
        _account_for_attribute(key, value, span.left)
    return span


def _may_lack_reply(kind: str, keys: list[str]) -> bool:
    """A tracer at its limit drops the first attributes or the last, so a reply between others is whole."""
    reply = [index for index, key in enumerate(keys) if key.startswith(OUTPUTS)]
    if reply:
        return reply[0] == 0 or reply[-1] == len(keys) - 1
    return kind == "model" or (not kind and any(key.startswith(INPUTS) for key in keys))


def _attributes_with_events(raw: JsonObject, left: Leftovers) -> JsonObject:
    """Messages are often put on an event, to keep the span small."""
    given = attributes_of(raw)
    for event in objects(raw.get("events"), "events"):
        left.account(event, _EVENT, "a span event")
        name, attributes = word(event.get("name")), attributes_of(event)
        if name == "pydantic_ai.approval.decision":
            left.copies.append((name, take(attributes, *_TOOL_NAMES), None))
            id = word(take(attributes, *_CALL_IDS))
            if not attributes.get("pydantic_ai.approval.approved"):
                left.failures.append((id, None))
        elif _TELLING_EVENT.match(name) and not _HARMLESS_EVENTS.match(name):
            left.unknown.append(("a span event", name))
        left.add_name(name)
        for key, value in attributes.items():
            if given.setdefault(key, value) != value:
                _account_for_attribute(key, value, left)
    return given


def _account_for_attribute(key: str, value: Any, left: Leftovers) -> None:
    if PLUMBING.match(key):
        return
    if is_unknown(key, value):
        left.unknown.append(("a span's attribute", key))
        return
    if is_own(key):
        left.labels |= labels_in(key, value)
    for item in objects_within(value):
        if call := call_in(item):
            left.copies.append((key, *call))
        if "tool_call_id" in item and is_flagged(item):
            left.failures.append((word(item["tool_call_id"]), text_of(item.get("content"))))


def _take_kind(given: JsonObject, left: Leftovers) -> str:
    names = [word(given.pop(key)) for key in _KIND_KEYS if key in given]
    kinds = [_KINDS[name.lower()] for name in names if name.lower() in _KINDS]
    if "tool" in kinds or (not kinds and not given.keys().isdisjoint(_TOOL_NAMES)):
        return "tool"
    if any(names) and not kinds:
        left.unknown.append(("a span of the kind", max(names)))
    return kinds[0] if kinds else ""


def _read_run(span: Span, given: JsonObject) -> None:
    name = take(given, *_TOOL_NAMES, "tool_call.function.name", "traceloop.entity.name")
    span.call_id = word(take(given, *_CALL_IDS))
    arguments, result = parsed(take(given, *_ARGUMENTS)), take(given, *_RESULTS)
    if result is None and span.error:
        result = span.error
    flagged = is_flagged({"status": take(given, "gen_ai.tool.status")}) or _says_it_failed(parsed(result))
    span.run = ToolCall(
        word(name) or span.name.removeprefix("execute_tool "),
        arguments,
        None if result is None else text_of(result),
        bool(span.error) or flagged,
        unanswered="pydantic_ai.tool.deferral.name" in given,  # it stopped to wait for an approval
    )


def _says_it_failed(result: Any) -> bool:
    """Whether this is an MCP result or a LangChain tool message that is marked as failed."""
    outcome = as_object(result)
    for wrapper in ("output", "kwargs", "data"):
        outcome = outcome if "isError" in outcome else as_object(outcome.get(wrapper)) or outcome
    return ("isError" in outcome or "tool_call_id" in outcome) and is_flagged(outcome)


def _read_messages(span: Span, given: JsonObject, *, has_dropped: bool) -> None:
    span.usage = take_usage(given)
    inputs = take_messages(given, INPUTS, "" if has_dropped else "user", span.left)
    span.outputs = take_messages(given, OUTPUTS, "assistant", span.left)
    if has_dropped:  # the cut may go through a message, or a call
        for said in inputs + span.outputs:
            said.calls = [call for call in said.calls if call.name]
    span.inputs = [said for said in inputs if not said.is_empty]
    reply = take_ai_sdk_reply(given, span.left)
    span.left.add_copy("ai.response.toolCalls", reply)
    ending = parsed(take(given, *_ENDINGS)) or (span.outputs[-1].ending if span.outputs else None)
    span.ending = ending[0] if isinstance(ending, list) else ending
    question, answer = given.get("input.value"), given.get("output.value")
    if "ai.prompt" in given:  # the AI SDK's span around all steps, whose reply is that of the last
        question, answer = given.pop("ai.prompt"), reply[0].text if reply else ""
        span.left.copies += [("ai.prompt", name, arguments) for name, arguments in calls_within(question)]
    elif not span.outputs:
        span.outputs = reply
    span.has_input = question is not None or "gen_ai.task.input" in given
    if span.kind == "agent" and isinstance(arguments := parsed(question), dict):
        question = arguments.get("task") or arguments.get("prompt")
    if span.kind in ("chain", "agent", "model"):
        span.asked, span.replied = _plain(question), _plain(answer)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) and parsed(value) is value else ""
