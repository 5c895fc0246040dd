"""Bytes in a request or reply, as text that can be masked and stored."""

import re
from contextlib import suppress
from typing import Any

# gzip, zip, zstd, xz and bzip2. No mask reaches what these hold.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\x00", b"BZh91AY")
# As Windows writes it: a byte order mark, or letters with a zero beside each.
_UTF_16 = {
    "utf-16-le": re.compile(rb"\xff\xfe|(?:[\s!-~]\0){4}"),
    "utf-16-be": re.compile(rb"\xfe\xff|(?:\0[\s!-~]){4}"),
}


def from_bytes(content: bytes) -> str | dict[str, str]:
    """UTF-8 and UTF-16 are stored as text. All else gets a character for each byte, so that masks apply."""
    for encoding, start in _UTF_16.items():
        if start.match(content):
            with suppress(UnicodeDecodeError):
                return {encoding: content.decode(encoding)}
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"latin-1": content.decode("latin-1")}


def to_bytes(payload: Any) -> bytes:
    if isinstance(payload, dict):
        encoding = next((name for name in _UTF_16 if name in payload), "latin-1")
        return str(payload.get(encoding, "")).encode(encoding, "replace")
    return str(payload).encode(errors="replace")


def is_packed(content: bytes) -> bool:
    return content.startswith(_PACKED)
