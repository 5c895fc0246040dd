"""The agent's words in the parts of an A2A message or artifact."""

import base64
import email.message
import json
import re

from pytest_replayer.transcripts.accounting import Keys, holds_call
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.values import JsonObject, as_object, objects, parsed, word

USER_ROLES = ("user", "role_user")
_HOLDER = Keys(
    "kind role parts metadata",
    "messageId contextId taskId artifactId name description extensions index append lastChunk",
)
_PART = Keys("kind type text data file raw url metadata", "filename mediaType")
_FILE_KEYS = ("file", "raw", "url")
_TEXT_TYPE = re.compile(r"text/.+|application/(.+\+|x-)?(json|yaml|xml|markdown|toml|sql)")
_UNDECLARED = "application/octet-stream"
_TEXT_SUFFIXES = (".md", ".markdown", ".txt", ".json", ".yaml", ".yml", ".csv", ".log")
_ASIDES = ("thought", "thinking", "reasoning")


def words_of(builder: Builder, holder: JsonObject) -> str:
    """The words of a message or an artifact. Text parts may be chunks of a stream, cut within a word."""
    if word(holder.get("role")).lower() in USER_ROLES or _is_aside(holder):
        return ""
    builder.account(holder, _HOLDER, "a message")
    parts = objects(holder.get("parts"), "parts")
    return "".join(_words_in(builder, part) for part in parts if not _is_aside(part)).strip()


def _words_in(builder: Builder, part: JsonObject) -> str:
    kind = word(part.get("kind") or part.get("type"))
    if kind not in ("", "text", "data", "file"):
        builder.unread("a part of the kind", kind)
        return ""
    builder.account(part, _PART, "a part")
    if part.get("data") is not None:
        return _set_apart(builder, json.dumps(part["data"], ensure_ascii=False), part["data"], "data")
    text: str = part.get("text") or ""
    return text + _file_words(builder, part) if any(part.get(key) for key in _FILE_KEYS) else text


def _file_words(builder: Builder, part: JsonObject) -> str:
    """The text of a file that the part itself holds. An address that an agent names is never fetched."""
    file = as_object(part.get("file"))  # as protocol 0.3 has it
    header = email.message.Message()
    header["content-type"] = word(part.get("mediaType") or file.get("mimeType")) or _UNDECLARED
    media, name = header.get_content_type(), word(part.get("filename") or file.get("name"))
    if media.startswith("image/"):  # a chart has no words that a check could read
        return ""
    is_text = _TEXT_TYPE.fullmatch(media) or (media == _UNDECLARED and name.lower().endswith(_TEXT_SUFFIXES))
    text = _decoded(word(part.get("raw") or file.get("bytes")), header.get_content_charset("utf-8"))
    if not (is_text and text):
        builder.unread("a part of the kind", "file")
        return ""
    data = parsed(text)  # prose may quote a call, and is no less the answer
    return _set_apart(builder, text, None if isinstance(data, str) else data, "file")


def _decoded(content: str, charset: str) -> str:
    """The text in base64 of either alphabet, padded or not, as protobuf's JSON allows. Empty for no text."""
    content = "".join(content.split()).rstrip("=")
    try:
        raw = base64.b64decode(content + "=" * (-len(content) % 4), altchars="-_", validate=True)
        text = raw.decode(charset).removeprefix("\ufeff")
    except (ValueError, LookupError):
        return ""
    return "" if "\0" in text else text


def _set_apart(builder: Builder, text: str, data: object, kind: str) -> str:
    """A part's text on lines of its own, unless the `data` that it spells may be tool traffic."""
    if holds_call(data) and kind not in builder.harmless_names:
        builder.unread("what looks like a tool call in a part of the kind", kind)
        return ""
    return f"\n{text}\n"


def _is_aside(item: JsonObject) -> bool:
    """Whether it is marked as thinking or tool traffic. ADK and kagent each put a prefix on their marks."""
    marks = {key: value for key, value in as_object(item.get("metadata")).items() if value}
    if any(
        word(name).lower() in _ASIDES for name in (item.get("name"), marks.get("type"), marks.get("kind"))
    ):
        return True
    return any(key.endswith("thought") or key in ("adk_type", "kagent_type") for key in marks)
