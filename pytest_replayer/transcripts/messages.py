"""Lists of messages or items, bare or inside a request or a response."""

from collections.abc import Iterable

from pytest_replayer.transcripts import openai_chat, responses
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.values import JsonObject, as_object, objects, text_of, usage_of, word

_LISTS = ("messages", "input", "output", "items")


def recognises(item: JsonObject) -> bool:
    return _is_entry(item) or _is_envelope(item)


def read(builder: Builder, items: Iterable[JsonObject]) -> None:
    has_conversation = False
    for item in items:
        if "role" in item or not _is_envelope(item):
            add_entry(builder, item)
            continue
        if "messages" in item:
            if has_conversation:
                raise ValueError("a second conversation starts here. Put each in a file of its own")
            has_conversation = True
        _add_envelope(builder, item)


def add_entry(builder: Builder, item: JsonObject) -> None:
    """What is neither an item nor a message is bookkeeping, such as a list of tools."""
    if responses.is_item(item):
        responses.add_item(builder, item)
    elif "role" in item or item.get("content"):
        openai_chat.add_message(builder, item)


def _is_entry(item: JsonObject) -> bool:
    return word(item.get("role")).lower() in openai_chat.ROLES or responses.is_item(item)


def _is_envelope(item: JsonObject) -> bool:
    if isinstance(choices := item.get("choices"), list) and choices and "message" in as_object(choices[0]):
        return True
    return any(_holds_entries(item.get(key)) for key in _LISTS)


def _holds_entries(value: object) -> bool:
    return isinstance(value, list) and any(_is_entry(as_object(entry)) for entry in value)


def _add_envelope(builder: Builder, envelope: JsonObject) -> None:
    builder.system(text_of(envelope.get("system") or envelope.get("instructions")))
    if isinstance(prompt := envelope.get("input"), str) and "messages" not in envelope:
        builder.user(prompt)
    for key in _LISTS:
        if _holds_entries(envelope.get(key)):
            for entry in objects(envelope[key], key):
                add_entry(builder, entry)
    openai_chat.add_completion(builder, envelope)
    builder.usage += usage_of(envelope.get("usage"))
    if problem := envelope.get("error") or envelope.get("incomplete_details"):
        builder.fail(text_of(as_object(problem).get("message") or problem))
