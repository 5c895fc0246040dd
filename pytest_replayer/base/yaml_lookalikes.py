"""Characters that look like YAML's spaces and colons, and that YAML takes for text."""

import re
import unicodedata

from pytest_replayer.base.lazy_pattern import lazy_pattern

ODD_SPACES = "\xa0\u1680\u202f\u205f\u2060\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))

_ODD = f"[{ODD_SPACES}]"
_BLANK = f"[ \t{ODD_SPACES}]"
_KEY = r"[A-Za-z_][\w-]*+"
# What YAML reads without complaint as a key or a text, and nobody meant so. The one group is the character.
_MISREAD = rf"({_ODD})(?={_BLANK}*+(?:-{_BLANK}|{_KEY}[:：]))|-({_ODD})|(?:issue_)?id(：)"
_IN_TEXT = lazy_pattern(rf"{_MISREAD}|(?:[a-z_]++|I[Dd]):({_ODD})")  # `Error:` starts a sentence, not a key
_IN_KEY = lazy_pattern(rf"{_MISREAD}|{_KEY}:({_ODD})|({_ODD})|[a-z_]++(：)")
_IN_VALUE = lazy_pattern(rf"({_ODD})(?={_BLANK}*+(?:[\[{{\"']|(?:-|[|>][+-]?)(?:\s|$)))|.*({_ODD})#\s")
_IN_BROKEN_LINE = lazy_pattern(
    rf" *+(?:- ++){{0,9}}(?:(\t|{_ODD})|-(\t|{_ODD})|[\w-]++ *+(?:(：)|: *+({_ODD})))"
    rf"|.*[\"'\]}}] *+({_ODD})\s*$"
)
_NAMES = {"\t": "tab", "：": "full-width colon"}


def in_key(key: str) -> str:
    """What is wrong with an unquoted key, if a lookalike is."""
    return _problem(_IN_KEY.match(key))


def in_text(text: str) -> str:
    """The same for an unquoted text that starts a line or an item, and may be meant as a key and a value."""
    return _problem(_IN_TEXT.match(text))


def in_value(value: str) -> str:
    """The same for a plain value beside its key, perhaps meant as a list, as quoted or with a comment."""
    return _problem(_IN_VALUE.match(value))


def in_broken_line(line: str) -> str:
    """The same for a line that YAML could not read."""
    return _problem(_IN_BROKEN_LINE.match(line))


def _problem(found: re.Match[str] | None) -> str:
    if found is None:
        return ""
    character = next(filter(None, found.groups()))
    name = _NAMES.get(character) or unicodedata.name(character).lower()
    meant = "`: `" if character == "：" else "a plain space"
    return f"this is not valid YAML: the {name} (U+{ord(character):04X}) is text to it. Write {meant} there."
