"""LangChain's messages, turned into chat messages, and what a LangGraph state says beside them.

A message may be dumped flat, by `messages_to_dict`, or as the constructor call that `dumpd` writes.
"""

from collections.abc import Iterator
from typing import Any

from pytest_replayer.transcripts.accounting import Keys
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat import responses
from pytest_replayer.transcripts.endings import ENDING_KEYS
from pytest_replayer.transcripts.usage import usage_in
from pytest_replayer.transcripts.values import JsonObject, as_object, first_of, objects, text_of, word

# By a message's type or its class, in lower case and without `Message` or `MessageChunk`.
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "function",
    "chat": "",  # it has a role of its own
    "remove": "system",
}
_HOLDER = Keys("type data lc id kwargs")
_COMMON = "type role content additional_kwargs name id"
_MESSAGE = Keys(f"{_COMMON} tool_call_id status", "response_metadata artifact example metadata")
_REPLY = Keys(
    f"{_COMMON} tool_calls invalid_tool_calls tool_call_chunks chunk_position usage_metadata",
    "response_metadata example",
)
_CALL = Keys("type id name args error", "index extras")
_RESULT = Keys("type id tool_call_id status output", "index extras name")
_WRAPPED = Keys("type value", "index")
# LangChain's notes in `additional_kwargs`, beside those whose names start with two underscores.
_NOTES = ("parsed", "lc_source", "lc_data")
_NOTED = Keys("", "additional_kwargs")
_CALL_BLOCKS = ("tool_call", "tool_call_chunk", "invalid_tool_call")
_SERVER_CALL_BLOCKS = ("server_tool_call", "server_tool_call_chunk")
_CALL_ENDINGS = ("_call", "_call_chunk", "tool_use")
_STREAMED = (
    "this is one chunk of a streamed LangChain message. Add the chunks up with `+`, or give whole messages"
)


def is_message(item: JsonObject) -> bool:
    if "role" in item and "additional_kwargs" not in item:
        return False
    kind, fields = _unwrapped(item)
    return _plain(kind) in _ROLES and "content" in fields


def as_entries(builder: Builder, item: JsonObject) -> Iterator[JsonObject]:
    """The chat messages and Responses items that say the same. Each must be added before the next is made."""
    kind, message = _unwrapped(item)
    role = _ROLES[_plain(kind)] or message.get("role")
    added = as_object(message.get("additional_kwargs"))
    more = {key: value for key, value in added.items() if key not in _NOTES and not key.startswith("__")}
    notes = {key: value for key, value in added.items() if key not in more}
    if role == "assistant":
        yield from _reply(builder, message, more, is_chunk=kind.endswith("Chunk"))
    else:
        flags: JsonObject = {key: message[key] for key in ("tool_call_id", "status") if key in message}
        if role == "user" and added.get("lc_source"):  # a middleware wrote it
            role = "system"
        yield {**more, **flags, "role": role, "content": message["content"]}
        builder.account(message, _MESSAGE, "a message")
    if added.get("lc_source") == "summarization":
        builder.summarised()
    builder.account({"additional_kwargs": notes}, _NOTED, "a message")
    if message is not item:
        builder.account(item, _HOLDER, "a message")


def take_graph_ending(builder: Builder, state: JsonObject) -> None:
    """Remove from a graph's state, or a server's reply, what says that the run is not over, and note that."""
    interrupts = [state.pop(key, None) for key in ("__interrupt__", "interrupts")]
    ahead = state.pop("next") if isinstance(state.get("next"), list) and "tasks" in state else None
    if error := state.pop("__error__", None):
        builder.account_ending({"error": error})
    elif any(interrupts) or ahead:
        builder.account_ending({"error": "the graph stopped at an interrupt, and waits to be resumed"})
        state.pop("tasks", None)


def _unwrapped(item: JsonObject) -> tuple[str, JsonObject]:
    """A message's type or class, and its fields."""
    if item.get("type") == "constructor" and isinstance(path := item.get("id"), list) and path:
        return word(path[-1]), as_object(item.get("kwargs"))
    return word(item.get("type")), item if "content" in item else as_object(item.get("data"))


def _plain(kind: str) -> str:
    return kind.removesuffix("Chunk").removesuffix("Message").lower()


def _reply(
    builder: Builder, message: JsonObject, more: JsonObject, *, is_chunk: bool
) -> Iterator[JsonObject]:
    """A call may stand in three places: among the blocks, in the provider's form, and in LangChain's."""
    metadata = as_object(message.get("response_metadata"))
    ending = _ending(metadata)
    if is_chunk and not ending and message.get("chunk_position") != "last":
        raise ValueError(_STREAMED)
    invalid = objects(message.get("invalid_tool_calls"), "invalid_tool_calls")
    calls = [*objects(message.get("tool_calls"), "tool_calls"), *invalid]
    listed = {word(call.get("id")) for call in calls}
    chunks = objects(message.get("tool_call_chunks"), "tool_call_chunks")
    calls += [chunk for chunk in chunks if word(chunk.get("id")) not in listed]
    raw = [call for call in objects(more.pop("tool_calls", None), "tool_calls") if not _repeats(call, listed)]

    if thinking := more.pop("reasoning", None):
        is_item = as_object(thinking).get("type") == "reasoning"
        yield thinking if is_item else {"role": "assistant", "reasoning": thinking}
    yield from objects(more.pop("tool_outputs", None), "tool_outputs")
    content = message["content"]
    if isinstance(content, list):
        yield from _blocks(builder, [block for block in content if not _repeats(block, listed)])
        content = None
    builder.usage += usage_in(message)
    yield {
        **more,
        **ending,
        "role": "assistant",
        "content": content,
        "tool_calls": [*filter(None, (_as_chat_call(builder, call) for call in calls)), *raw],
    }
    for call in invalid:
        if attempt := builder.call_with(call.get("id")):
            attempt.failed = True
    # Ollama repeats the whole message in the metadata.
    builder.account({**message, "response_metadata": {**metadata, "message": None}}, _REPLY, "a message")


def _ending(metadata: JsonObject) -> JsonObject:
    if reason := metadata.get("normalized_finish_reason"):
        return {"finish_reason": reason}
    return {key: metadata[key] for key in (*ENDING_KEYS, "status") if metadata.get(key)}


def _repeats(block: Any, listed: set[str]) -> bool:
    """Whether this is a provider's form of a call that is listed in LangChain's."""
    call = as_object(as_object(block).get("toolUse") or block)
    is_call = "toolUseId" in call or "function" in call or word(call.get("type")).endswith(_CALL_ENDINGS)
    return is_call and word(first_of(call, "call_id", "toolUseId", "id")) in listed


def _as_chat_call(builder: Builder, call: JsonObject) -> JsonObject | None:
    builder.account(call, _CALL, "a call")
    if not call.get("name"):
        builder.unread("a call without a name, of the type", call.get("type"))
        return None
    return {"id": call.get("id"), "function": {"name": call["name"], "arguments": call.get("args")}}


def _blocks(builder: Builder, blocks: list[Any]) -> Iterator[JsonObject]:
    """The content, cut where a Responses item or a change of phase stands among the parts."""
    parts: list[Any] = []
    phase = None
    for raw in blocks:
        block = _as_part(builder, raw) if isinstance(raw, dict) else {"type": "text", "text": text_of(raw)}
        is_item = responses.is_known(block) and (block["type"] != "reasoning" or "summary" in block)
        own_phase = block.pop("phase", None) or as_object(block.get("extras")).get("phase")
        if is_item or own_phase != phase:
            yield {"role": "assistant", "content": parts, "phase": phase}
            parts, phase = [], own_phase
        if is_item:
            block.pop("index", None)
            yield block
        else:
            parts.append(block)
    yield {"role": "assistant", "content": parts, "phase": phase}


def _as_part(builder: Builder, block: JsonObject) -> JsonObject:
    """One of LangChain's own blocks as Anthropic's. A provider's block stays as it is."""
    kind = block.get("type")
    if kind == "non_standard" and isinstance(block.get("value"), dict):
        builder.account(block, _WRAPPED, "a part")
        return _as_part(builder, block["value"])
    if kind in (*_CALL_BLOCKS, *_SERVER_CALL_BLOCKS) and block.get("name"):
        builder.account(block, _CALL, "a call")
        return {"type": "tool_use", "id": block.get("id"), "name": block["name"], "input": block.get("args")}
    if kind == "server_tool_result":
        builder.account(block, _RESULT, "a result")
        result = {"tool_use_id": block.get("tool_call_id"), "content": block.get("output")}
        return {"type": "tool_result", "status": block.get("status"), **result}
    if kind == "reasoning_content" and isinstance(thought := block.get(kind), dict):  # Bedrock's
        return {**block, kind: None, **thought, "type": "reasoning"}
    if kind == "text-plain":
        return {"type": "document"}
    return dict(block)
