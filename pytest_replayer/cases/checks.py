"""One line below a checkbox: which key it has, and what its value means."""

import json
import re
from typing import Any

from pytest_replayer.base.text import fold
from pytest_replayer.cases.model import Check, as_pattern

CHECK_KEYS = ("says", "concludes", "calls", "judge", "never says", "never calls", "never judge")
KEYS = (*CHECK_KEYS, "hint", "withhold", "issue")

_KEY_LINE = re.compile(r"([*_`]*)([^\W\d_]+(?:[ _-]+[^\W\d_]+){0,2})(?:\1\s*[:：]|[:：]\1)\s*(.*)")
_COLON_LEFT_OUT = re.compile(rf"({'|'.join(KEYS)})\s+\S+", re.IGNORECASE)
_MODAL = re.compile(r"(?:(?:must|should|shall|does|do) )?(?:(never|not|no) )?(.*)")
_QUOTED = re.compile(r"\"[^\"]+\"|'[^']+'|“[^”]+”|「[^」]+」")
_SEVERAL = re.compile(r"[`\"”]\s*(?:or|and|[,，、或和/|])\s*[`\"“]")
_CALL = re.compile(
    r"(`[^`]+`|\S+)(?:\s++with\s++(.*?\S))?(?:\s++before\s++(`[^`]+`|[\w.*?\[\]:-]+))?", re.IGNORECASE
)


def split_key(text: str) -> tuple[str, str] | None:
    """The key and value of a line, or None for prose. A near miss of a key is a ValueError."""
    if not (found := _KEY_LINE.match(text)):
        if bare := _COLON_LEFT_OUT.fullmatch(text):
            raise ValueError(f"put a colon after `{bare[1]}`.")
        return None
    key = found[2]
    if key not in KEYS:
        key = " ".join(re.split(r"[ _-]+", fold(key)))
    if key in KEYS:
        return key, found[3]
    if meant := _nearest_key(key):
        raise ValueError(f"`{found[2]}:` is not a check. Did you mean `{meant}:`?")
    return None


def check_key(text: str) -> bool:
    """Whether a line starts with the very key of a check."""
    return bool((found := _KEY_LINE.match(text)) and found[2].lower() in CHECK_KEYS)


def _nearest_key(key: str) -> str | None:
    from difflib import get_close_matches

    found = _MODAL.match(key)
    if found and found[2] != key and (verb := _nearest_key(found[2])) in CHECK_KEYS:
        return f"never {'says' if verb == 'concludes' else verb}" if found[1] else verb
    shuffled = [known for known in KEYS if sorted(known) == sorted(key)]
    return next(iter(shuffled or get_close_matches(key, KEYS, n=1, cutoff=0.8)), None)


def unquoted(value: str) -> str:
    """The value without one pair of backticks around it."""
    value = value.strip()
    return value[1:-1].strip() if value.count("`") == 2 and value[0] == value[-1] == "`" else value


def refuse_quoting(value: str) -> None:
    """Taken literally, `never says: "OOM"` would always hold, and `says: "OOM"` never."""
    if _QUOTED.fullmatch(value):
        raise ValueError(
            f"the quotes in {value} would be looked for too. Drop them, or put backticks around them."
        )
    if value[0] in '`"“' and unquoted(value) == value and _SEVERAL.search(value):
        raise ValueError("a line holds one value. Write a line for each, or /one|other/ if either will do.")


def make_check(key: str, value: str, line: int) -> Check:
    """Raises ValueError with what is wrong and how to mend it."""
    kind: Any = key.removeprefix("never ")
    never = kind != key
    if kind == "judge":
        return Check(kind, value, never, line)
    if kind != "calls":
        return Check(kind, searchable(value), never, line)
    if not (call := _CALL.fullmatch(value)) or re.search(r"[\"'“”(),，、]|[.。]$", call[1].partition("`")[0]):
        raise ValueError(
            f"`{value}` is not a call. Write TOOL, TOOL with ARGS or TOOL before OTHER, "
            "with the tool's bare name, or backticks around one that has spaces."
        )
    arguments = _arguments(unquoted(call[2])) if call[2] else None
    return Check(kind, value, never, line, unquoted(call[1]), arguments, unquoted(call[3] or ""))


def searchable(value: str) -> str:
    """The value, once it is known to be a pattern, or text that can be found."""
    if as_pattern(value) is None:
        if not fold(value):
            raise ValueError(f"`{value}` has nothing to look for. Write the words, or a /pattern/.")
        if (
            value[0] == "/"
            and re.fullmatch(r"/.+/[gims]{1,3}", value)
            and re.search(r"[\\|*+?(\[]|/i$", value)
        ):
            raise ValueError("a pattern takes no flags, and ignores case already. End it with `/`.")
    return value


def _arguments(text: str) -> dict[str, Any] | str:
    if not text.startswith("{"):
        return searchable(text)
    try:
        wanted: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f'the arguments are not a JSON object ({error}). Write them as {{"key": "value"}}.'
        ) from None
    return wanted
