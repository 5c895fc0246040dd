"""The value of a line: literal text, or a `/pattern/`."""

import re
from collections.abc import Iterator

from pytest_replayer.base.masking import may_hide
from pytest_replayer.base.mentions import Span, find_words, word_spans
from pytest_replayer.base.regexes import BadPatternError, search, spans
from pytest_replayer.base.text import fold, passage, plain

_QUOTED = re.compile(r"\"[^\"]+\"|'[^']+'|“[^”]+”|「[^」]+」")
_SEVERAL = re.compile(r"[`\"”]\s*(?:or|and|[,，、或和/|])\s*[`\"“]")
_NUMBER = re.compile(r"(?<![a-z\d])\d[\d.,:]*(?<=\d)")


def unquoted(value: str) -> str:
    """The value without one pair of backticks around it."""
    value = value.strip()
    return value[1:-1].strip() if value.count("`") == 2 and value[0] == value[-1] == "`" else value


def read_words(written: str) -> str:
    """The text or pattern to look for. Taken literally, `never says: "OOM"` would always hold."""
    if _QUOTED.fullmatch(written):
        raise ValueError(
            f"the quotes in {written} would be looked for too. Drop them, or put backticks around them."
        )
    value = unquoted(written)
    if written[0] in '`"“' and value == written and _SEVERAL.search(written):
        raise ValueError("a line holds one value. Write a line for each, or /one|other/ if either will do.")
    return searchable(value)


def searchable(value: str) -> str:
    """The value, once it is known to be a pattern, or text that can be found."""
    if as_pattern(value) is None:
        if not fold(value):
            raise ValueError(f"`{value}` has nothing to look for. Write the words, or a /pattern/.")
        if re.fullmatch(r"/.+/[gims]{1,3}", value) and re.search(r"[\\|*+?(\[]|/i$", value):
            raise ValueError("a pattern takes no flags, and ignores case already. End it with `/`.")
    return value


def as_pattern(value: str) -> str | None:
    """The regular expression in a value written `/…/`."""
    return value[1:-1] if len(value) > 2 and value[0] == value[-1] == "/" else None


def pattern_fault(value: str) -> str:
    """What is wrong with a value that is a pattern, if it does not compile or could never miss."""
    pattern = as_pattern(value)
    try:
        if pattern and search(pattern, "") and not pattern.startswith(("^", "\\A")):
            raise BadPatternError(pattern, "it matches every text")
    except BadPatternError as error:
        return str(error)
    return ""


def find_value(value: str, text: str) -> str | None:
    """The passage of `text` in which a value is found."""
    if (pattern := as_pattern(value)) is None:
        return find_words(value, text)
    if not (span := search(pattern, text)):
        text = plain(text)
        span = search(pattern, text)
    return (passage(text, *span) or "…") if span else None


def value_spans(value: str, text: str) -> Iterator[Span]:
    """Each place at which `text`, as it is, has the value."""
    pattern = as_pattern(value)
    return word_spans(value, text) if pattern is None else spans(pattern, text)


def may_be_masked(value: str) -> bool:
    """Whether a value could be found in what a mask hides. Ordinary words are no secret."""
    pattern = as_pattern(value)
    return any(map(may_hide, [value] if pattern is None else pattern.split("|")))


def without_numbers(value: str) -> str:
    """The value as other cases may share it."""
    return _NUMBER.sub("N", fold(value)).rstrip(".。")
