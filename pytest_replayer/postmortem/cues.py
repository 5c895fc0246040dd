"""How people word things, as patterns. They stand in cues.toml."""

import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any


@cache
def cues() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("cues.toml").read_text("utf-8"))


def cued(name: str, text: str) -> bool:
    return bool(re.search(cues()[name], narrow(text), re.IGNORECASE))


def narrow(text: str) -> str:
    """With full-width punctuation as the patterns spell it."""
    return unicodedata.normalize("NFKC", text)
