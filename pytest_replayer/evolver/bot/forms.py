"""The patterns of forms.toml."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache

from pytest_replayer.base.files import packaged_text

FORMS = tomllib.loads(packaged_text("evolver/bot/forms.toml"))


@cache
def pattern(form: str) -> re.Pattern[str]:
    return re.compile(_expand(form), re.IGNORECASE)


def matches(kind: str, line: str) -> Iterator[re.Match[str]]:
    """A match for each form of that kind with which the line begins."""
    return filter(None, (pattern(form).match(line) for form in FORMS["lines"][kind]))


def is_line(kind: str, line: str) -> bool:
    return any(matches(kind, line))


def has_sign(sign: str, text: str) -> bool:
    return bool(pattern(FORMS["signs"][sign]).search(text))


def _expand(form: str) -> str:
    return re.sub(r"(?<!\?P)<(\w+)>", lambda part: f"(?:{_expand(FORMS['parts'][part[1]])})", form)
