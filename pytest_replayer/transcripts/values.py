"""Taking JSON apart without trusting its shape. A wrong shape is a ValueError with the reason."""

import json
from collections.abc import Iterator
from typing import Any

JsonObject = dict[str, Any]

MAX_DEPTH = 100
TOO_DEEP = f"the JSON is nested over {MAX_DEPTH} deep"

FLAGS = "is_error isError error success status"  # the keys that `is_flagged` reads
_FAILED = ("error", "failed", "failure", "incomplete", "timeout", "aborted", "cancelled", "canceled")
_REFUSED = ("declined", "denied", "rejected", "approval_required")
_MEDIA = ("image", "audio", "video", "file", "document", "blob", "uri")


def as_object(value: Any) -> JsonObject:
    """An optional object."""
    return value if isinstance(value, dict) else {}


def objects(value: Any, name: str) -> list[JsonObject]:
    """A list of objects, which may be absent."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"`{name}` must be a list of objects")
    return value


def first_of(item: JsonObject, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    return next((item[key] for key in keys if item.get(key) is not None), None)


def word(value: Any) -> str:
    """A name, an id or a type."""
    return str(value) if isinstance(value, (str, int)) else ""


def number(value: Any) -> int:
    """A count or a time. Some formats write these as text."""
    digits = word(value)
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


def text_of(content: Any) -> str:
    """Content as text, be it a string, a list of parts or data."""
    if content is None or isinstance(content, str):
        return content or ""
    if _is_parts(content):
        return "\n".join(filter(None, map(_part_text, content)))
    return json.dumps(shallow(content), ensure_ascii=False, default=str)


def _part_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    if key := _text_key(part):
        return str(part[key])
    kind = word(part["type"])
    return f"[{kind}]" if is_media(kind) else text_of(dict(part))


def _text_key(part: JsonObject) -> str:
    keys = ("text", "refusal", "content") if part["type"] == "text" else ("text", "refusal")
    return next((key for key in keys if isinstance(part.get(key), str)), "")


def beside_text(content: Any) -> Iterator[JsonObject]:
    """For each part of the content, the keys that `text_of` leaves out."""
    for part in content if _is_parts(content) else ():
        if isinstance(part, dict) and ((key := _text_key(part)) or is_media(word(part["type"]))):
            yield {other: value for other, value in part.items() if other not in ("type", key)}


def _is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(p, str) or "type" in as_object(p) for p in content)


def is_media(kind: str) -> bool:
    return kind.removeprefix("input_").removesuffix("_url") in _MEDIA


def parsed(value: Any) -> Any:
    """The object or list that a text spells, or else the value as it is."""
    if not isinstance(value, str):
        return shallow(value)
    if value.lstrip().startswith(("{", "[")):
        try:
            data = json.loads(value)
            return data if value.count("{") + value.count("[") <= MAX_DEPTH else shallow(data)
        except (ValueError, RecursionError):
            pass
    return value


def shallow(value: Any) -> Any:
    """The value, if code that recurses can walk it."""
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH + 1):
        if not level:
            return value
        level = [
            child
            for item in level
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, (dict, list))
        ]
    raise ValueError(TOO_DEEP)


def is_flagged(item: JsonObject) -> bool:
    """Whether the protocol marks this call or result as failed. Its text is never searched."""
    return bool(
        item.get("is_error")
        or item.get("isError")
        or item.get("error")
        or item.get("success") is False
        or word(item.get("status")).lower() in (*_FAILED, *_REFUSED)
    )
