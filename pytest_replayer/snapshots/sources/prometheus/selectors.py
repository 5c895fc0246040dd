"""Selectors, and when one provably selects all that another does. Doubt always counts as no."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

import regex

# What Go's regular expressions and Python's read alike, given a value of printable ASCII.
_PORTABLE = re.compile(r"(?:[\w .*+?|)\]^$:/@=,-]|\((?!\?)|\[(?![:\]^])|\[\^(?!\])|\\[^\w\s]|\\[dw])*", re.A)
_WORD = r"(?:[\w :/@=,-]|\\[.-])*"
_WORDS = re.compile(rf"{_WORD}(?:\|{_WORD})*")
_PATTERN_SECONDS = 0.1


class Matcher(NamedTuple):
    label: str
    operator: Literal["=", "!=", "=~", "!~"]
    value: str

    def accepts(self, value: str) -> bool | None:
        """Whether a label's value passes, or None if only Prometheus could tell."""
        matches = _matches(self.value, value) if "~" in self.operator else self.value == value
        if matches is None:
            return None
        return not matches if self.is_negative else matches

    def implies(self, other: "Matcher") -> bool:
        if self.label != other.label:
            return False
        if self == other:
            return True
        if not self.is_negative and (values := self.listed()):
            return all(other.accepts(value) for value in values)
        if other.is_negative and (values := other.listed()):
            return all(self.accepts(value) is False for value in values)
        return False

    @property
    def is_negative(self) -> bool:
        return self.operator.startswith("!")

    @property
    def tests_presence(self) -> bool:
        """Whether it asks no more than if the label is there."""
        return self.value in (("", ".*", ".+") if "~" in self.operator else ("",))

    def listed(self) -> list[str]:
        """The values that it names, if it is no more than a list of them."""
        if "~" not in self.operator:
            return [self.value]
        words = self.value[1:-1] if self.value.startswith("(") and self.value.endswith(")") else self.value
        return words.replace("\\", "").split("|") if _WORDS.fullmatch(words) else []


Selector = tuple[Matcher, ...]


def covers(kept: Selector, asked: Selector) -> bool:
    return all(any(given.implies(needed) for given in asked) for needed in kept)


def may_select(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(matcher.accepts(labels.get(matcher.label, "")) is not False for matcher in selector)


def surely_selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(matcher.accepts(labels.get(matcher.label, "")) for matcher in selector)


def without_wildcards(selector: Selector) -> Selector:
    """A selector of the same series that covers more queries. Before Prometheus 3, `.` skips line breaks."""
    return tuple(
        Matcher(matcher.label, "!=", "") if matcher[1:] == ("=~", ".+") else matcher
        for matcher in selector
        if matcher[1:] != ("=~", ".*")
    )


def written(selector: Iterable[Matcher]) -> str:
    """The selector in PromQL."""
    parts = (
        f"{label if re.fullmatch(r'[a-zA-Z_][a-zA-Z0-9_]*', label) else _quoted(label)}{sign}{_quoted(value)}"
        for label, sign, value in selector
    )
    return f"{{{','.join(parts)}}}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@lru_cache(maxsize=4096)
def _matches(pattern: str, value: str) -> bool | None:
    is_portable = _PORTABLE.fullmatch(pattern) and value.isascii() and value.isprintable()
    try:
        return bool(regex.fullmatch(pattern, value, timeout=_PATTERN_SECONDS)) if is_portable else None
    except (regex.error, TimeoutError, RecursionError):
        return None
