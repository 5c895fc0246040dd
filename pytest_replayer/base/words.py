"""The forms of an English word, and the words that tell nothing about an incident."""

import re

from pytest_replayer.base.packaged import packaged_text

_ENDING = "(?:ations?|ions?|ing|ies|ied|e[ds]|[esy])$"


def stem(word: str, shortest: int = 3) -> str:
    """The lower-case start that a word shares with its other forms: "scal" for "Scaled" and "scaling".

    An ending stays where fewer than `shortest` letters would be left.
    """
    return re.sub(rf"(?<=\w{{{shortest}}}){_ENDING}", "", word.lower())


def singular(word: str) -> str:
    """The word without a plural's "s". It serves for names, where `stem` would take "state" for "stats"."""
    return word.removesuffix("s") if len(word) > 3 else word


def common_words() -> list[str]:
    """English and Chinese words that any diagnosis may use."""
    return packaged_text("base/common-words.txt").split()
