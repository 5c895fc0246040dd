"""The forms of an English word, and the words that tell nothing about an incident."""

import re

from pytest_replayer.base.files import packaged_text

_ENDINGS = "ations?|ing|e[ds]|[es]"
_BOLD = re.compile(rf"(?<=\w{{3}})(?:{_ENDINGS}|ions?|ie[ds]|y)$")
_CAUTIOUS = re.compile(rf"(?<=\w{{4}})(?:{_ENDINGS}|ly)$")


def stem(word: str, *, cautious: bool = False) -> str:
    """The lower-case start that a word shares with its other forms: "scal" for "Scaled" and "scaling".

    Withholding may take too many words for one. A check may not, or "except" would pass for "exception".
    """
    return (_CAUTIOUS if cautious else _BOLD).sub("", word.lower())


def singular(word: str) -> str:
    """The word without a plural's "s". It serves for names, where `stem` would take "state" for "stats"."""
    return word.removesuffix("s") if len(word) > 3 else word


def common_words() -> list[str]:
    """English and Chinese words that any diagnosis may use."""
    return packaged_text("base/common-words.txt").split()
