"""How people and agents word things, as patterns. They stand in phrasings.toml."""

import re
import tomllib
import unicodedata
from functools import cache
from typing import Any

from pytest_replayer.base.files import packaged_text


@cache
def phrasings() -> dict[str, Any]:
    return tomllib.loads(packaged_text("postmortem/phrasings.toml"))


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(phrasings()[name], re.IGNORECASE)


def phrased(name: str, text: str) -> bool:
    """Whether the text has the phrasing of that name."""
    return bool(pattern(name).search(narrow(text)))


def narrow(text: str) -> str:
    """The text with full-width punctuation as the patterns spell it."""
    return unicodedata.normalize("NFKC", text)
