"""One entry of a list of messages.

A list may mix chat messages, with the parts of any vendor, and the items of the Responses API.
"""

from typing import Any

from pytest_replayer.transcripts.accounting import (
    LABELS,
    Keys,
    call_in,
    could_matter,
    holds_call,
    labels_in,
    names,
)
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat import ai_sdk, langchain, responses
from pytest_replayer.transcripts.chat.parts import add_content, holds_results, thought_in
from pytest_replayer.transcripts.endings import ENDING_KEYS
from pytest_replayer.transcripts.usage import usage_in
from pytest_replayer.transcripts.values import (
    FLAGS,
    JsonObject,
    as_object,
    first_of,
    is_flagged,
    objects,
    parsed,
    word,
)

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_MESSAGE_TYPES = (None, "message", "text", "tool-call")
_THINKING = (
    "reasoning_content",
    "reasoning",
    "thinking",
    "reasoning_details",
    "thinking_blocks",
    "reasoning_items",
    "tool_plan",
)
# By the Responses API's `phase` or Harmony's `channel`: whether a message is meant as the answer.
_IS_ANSWER = {"": True, "final_answer": True, "final": True, "commentary": False, "analysis": False}

_BOOKKEEPING = (
    f"{LABELS} cache_control provider_specific_fields provider_data providerOptions providerMetadata "
    "experimental_providerMetadata extra_content annotations citations images attachments "
    "experimental_attachments"
)
_SAID = Keys("role type content parts", f"{_BOOKKEEPING} status phase clear_at output_config", is_open=True)
_ASSISTANT = Keys(
    "role type content parts refusal audio tool_calls function_call toolInvocations phase usage "
    + " ".join((FLAGS, *_THINKING, *ENDING_KEYS)),
    f"{_BOOKKEEPING} parsed logprobs prefix partial stop_sequence stop_details container context_management "
    "diagnostics input_transformations",
    is_open=True,
)
_RESULT = Keys(
    f"role type content tool_call_id {FLAGS}",
    f"{_BOOKKEEPING} tool tool_name toolName function arguments args input artifact",
    is_open=True,
)
_OUTCOME = names(f"result output {FLAGS}")
_CALL = Keys(
    " ".join(("id type function custom arguments input args", *_OUTCOME)),
    f"{_BOOKKEEPING} caller pending_approval approval_token pending_frontend",
)
_FUNCTION = Keys("name arguments input args parsed_arguments", f"{_BOOKKEEPING} description")
_AUDIO = Keys("transcript", "data")
_STORED = Keys("format parts content toolInvocations reasoning", _BOOKKEEPING)
_LOOSE = Keys("", f"{LABELS} tools usage", is_open=True)
_LOG_LEVELS = ("level", "levelname", "severity", "log.level")


def is_entry(item: JsonObject) -> bool:
    return word(item.get("role")).lower() in _ROLES or responses.is_item(item) or langchain.is_message(item)


def add_entry(builder: Builder, item: JsonObject) -> None:
    if responses.is_known(item):
        responses.add_item(builder, item)
    elif langchain.is_message(item):
        for entry in langchain.as_entries(builder, item):
            add_entry(builder, entry)
    elif "role" in item or ("type" not in item and item.get("content")):
        _add_chat_message(builder, item)
    else:
        add_stray(builder, item)


def add_stray(builder: Builder, item: JsonObject) -> None:
    """Account for an object that stands among the messages and is none, such as a program's log line."""
    is_log_line = any(key in item for key in _LOG_LEVELS)
    if is_log_line and not holds_call(item) and not any("tool" in str(key).lower() for key in item):
        for key, value in item.items():
            builder.labels |= labels_in(str(key), value)
    elif "type" in item:
        builder.unread("an item of the type", item["type"])
    else:
        builder.account(item, _LOOSE, "an item")


def _add_chat_message(builder: Builder, item: JsonObject) -> None:
    role = word(item.get("role")).lower()
    if role not in _ROLES:
        raise ValueError(f"a message's `role` must be one of {', '.join(_ROLES)}")
    if role in ("tool", "function"):
        _add_result(builder, item)
        return
    if role == "assistant":
        add_assistant(builder, item)
    else:
        add_content(builder, "user" if role == "user" else "system", _content_of(builder, item))
        builder.account(item, _SAID, "a message")
    if item.get("type") not in _MESSAGE_TYPES and not item.get("tool_calls"):
        builder.account({"type": item["type"]}, _LOOSE, "a message")


def _add_result(builder: Builder, item: JsonObject) -> None:
    content = first_of(item, "content", "error")
    if not item.get("tool_call_id") and holds_results(content):
        add_content(builder, "system", content)
    else:
        builder.result(item.get("tool_call_id"), content, failed=is_flagged(item))
    builder.account_status(item)
    builder.account(item, _RESULT, "a result")


def add_assistant(builder: Builder, item: JsonObject) -> None:
    if thoughts := [thought_in(builder, item[key]) for key in _THINKING if item.get(key)]:
        builder.assistant(thinking=next(filter(None, thoughts), ""))  # vendors repeat it under several keys
    if audio := as_object(item.get("audio")):
        builder.account(audio, _AUDIO, "the audio")
    content = _content_of(builder, item) or item.get("refusal") or audio.get("transcript")
    phase = word(item.get("phase") or item.get("channel"))
    if item.get("phase") and phase not in _IS_ANSWER:  # a `channel` may as well be Slack
        builder.unread("a message's phase", phase)
    add_content(builder, "assistant" if _IS_ANSWER.get(phase, True) else "thinking", content)
    _add_calls(builder, item)
    if (spent := usage_in(item)).requests:
        builder.usage += spent
    builder.account(item, _ASSISTANT, "a message")
    builder.account_ending(item)


def _content_of(builder: Builder, item: JsonObject) -> Any:
    """A message's parts and content. The AI SDK's `content` may repeat its `parts`; Mastra nests both."""
    if "parts" in (stored := as_object(item.get("content"))):
        builder.account(stored, _STORED, "the content")
        return [*_listed(_content_of(builder, stored)), *_listed(item.get("parts"))]
    content, parts = item.get("content"), _listed(item.get("parts"))
    if not parts:
        return content
    if isinstance(content, str) and any(as_object(part).get("type") == "text" for part in parts):
        return parts
    return [*parts, *_listed(content)]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def listed_calls(builder: Builder, item: JsonObject) -> list[JsonObject]:
    """The calls in `tool_calls` and `function_call` of a message, or their pieces in a stream's delta."""
    calls = objects(item.get("tool_calls"), "tool_calls")
    functions = [as_object(call.get("function")) for call in calls]
    for call, function in zip(calls, functions, strict=True):
        _account_for_other_forms(builder, call, function or as_object(call.get("custom")))
    old_form = item.get("function_call") or {}
    if not isinstance(old_form, dict):
        raise ValueError("`function_call` must be an object")
    # Some servers give the first call in both forms, and some fill an unused form with nulls.
    if any(old_form.values()) and not any(_repeats(old_form, function) for function in functions):
        return [*calls, {"function": old_form}]
    return calls


def _account_for_other_forms(builder: Builder, call: JsonObject, tool: JsonObject) -> None:
    """A call is read from one place, its `tool`. Its `custom` or its own keys could spell a second call."""
    if not tool:
        return
    custom = call.get("custom")
    if could_matter("custom", custom) and not (isinstance(custom, dict) and _repeats(custom, tool)):
        builder.unread("a call's key", "custom")
    if call_in(call) and not _repeats(call, tool):
        builder.unread("a second call beside a call's", "function")


def _repeats(form: JsonObject, tool: JsonObject) -> bool:
    """Whether another form of a call adds no name and no arguments to it."""
    given, known = (parsed(first_of(each, "arguments", "input", "args")) for each in (form, tool))
    return form.get("name") in (None, "", tool.get("name")) and (not given or given == known)


def _add_calls(builder: Builder, item: JsonObject) -> None:
    for holder in (item, as_object(item.get("content"))):
        for invocation in objects(holder.get("toolInvocations"), "toolInvocations"):
            if not builder.call_with(invocation.get("toolCallId")):  # or else it repeats a part
                ai_sdk.add_invocation(builder, invocation)
    calls = listed_calls(builder, item)
    for call in calls:
        nested = call.get("function") or call.get("custom") or {}
        if not isinstance(nested, dict):
            raise ValueError("a tool call's `function` must be an object")
        tool = nested or call
        builder.call(call.get("id"), tool.get("name"), first_of(tool, "arguments", "input", "args"))
        builder.account(call, _CALL, "a call")
        builder.account(nested, _FUNCTION, "a call")
    for call in calls:  # people's own logs often have the result on the call
        if not _OUTCOME.isdisjoint(call):
            _add_outcome(builder, call)


def _add_outcome(builder: Builder, call: JsonObject) -> None:
    result, failed = first_of(call, "result", "output", "error"), is_flagged(call)
    if failed or result is not None:
        builder.result(call.get("id"), result, failed=failed)
    builder.account_status(call)
