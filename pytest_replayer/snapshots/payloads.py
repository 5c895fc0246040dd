"""Bytes in a request or reply, as text that can be masked and stored."""

from typing import Any

# gzip, zip, zstd, xz and bzip2. No mask reaches what these hold.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\x00", b"BZh91AY")


def from_bytes(content: bytes) -> str | dict[str, str]:
    """UTF-8 is stored as text. Anything else gets a character for each byte, so that masks still apply."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"latin-1": content.decode("latin-1")}


def to_bytes(payload: Any) -> bytes:
    if isinstance(payload, dict):
        return str(payload.get("latin-1", "")).encode("latin-1", "replace")
    return str(payload).encode(errors="replace")


def is_packed(content: bytes) -> bool:
    return content.startswith(_PACKED)
