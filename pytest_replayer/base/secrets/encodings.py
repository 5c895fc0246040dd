"""The other forms in which programs write one value."""

import base64
import binascii
import json
import re
from urllib.parse import quote, quote_plus

_GO_ESCAPES = str.maketrans({"&": "\\u0026", "<": "\\u003c", ">": "\\u003e"})


def from_base64(value: str) -> str:
    """The text that a value encodes, or "" if it is not base64 of text."""
    try:
        text = base64.b64decode(value, validate=True).decode()
    except (binascii.Error, ValueError):
        return ""
    return text.strip() if "".join(text.split()).isprintable() else ""


def forms_of(value: str) -> set[str]:
    """The value as it is, in base64, in a URL, in a shell's or SQL's quotes, and in one or two strings."""
    encoded = value.encode(errors="replace")
    forms = {value, base64.b64encode(encoded).decode(), base64.b64encode(encoded + b"\n").decode()}
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return forms
    forms |= {quote(encoded, safe=""), quote(encoded), quote_plus(encoded), repr(f'"{value}')[2:-1]}
    forms |= {re.sub(r"(?<!\\)'", way, value) for way in ("''", r"'\\''", "'\"'\"'")}
    for in_json in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
        forms |= {in_json, in_json.translate(_GO_ESCAPES), json.dumps(in_json, ensure_ascii=False)[1:-1]}
    return forms
