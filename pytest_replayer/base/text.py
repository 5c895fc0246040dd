"""Comparing an agent's prose, and showing that prose safely."""

import re
import unicodedata
from functools import lru_cache

CJK = "\u3040-\u9fff\uf900-\ufaff"  # Chinese characters and kana, for a pattern's set
_IS_CJK = re.compile(f"[{CJK}]")
_UNSPACED = f"[\u3001-\u303f{CJK}]"  # with their punctuation
_SPACE_IN_CJK = f" (?:(?<={_UNSPACED} )|(?={_UNSPACED}))"  # slow to compile, so only when needed
_ODD_SPACING = re.compile(r"[ \n\t\r]{2,}|[\n\t\r]")
_ESCAPED = re.compile(r"\\([_*#`\[\]()|.!-])")
_STARS = re.compile(r"\*(?:(?<=\S\*)\**|\*+|(?=\S))")  # a lone star, as in `SELECT *`, is not emphasis
_UNDERSCORES = re.compile(r"_(?<!__)(?:(?<!\w_)_*|_*+(?!\w))")
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOOKALIKES = dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\u00ad", "")
_LOOKALIKES |= dict(zip("‘’“”‐‑–−", "''\"\"----", strict=True))


def is_cjk(character: str) -> bool:
    return bool(_IS_CJK.match(character))


def is_unspaced(character: str) -> bool:
    """Whether it is of a script, or its punctuation, in which a space means nothing."""
    return "\u3001" <= character <= "\u303f" or is_cjk(character)


def is_chinese(text: str) -> bool:
    """Whether the sentence is Chinese, however many English names it holds."""
    return 2 * sum(map(is_cjk, text)) > len(re.findall(r"[A-Za-z]+", text))


@lru_cache(maxsize=128)  # each check of a case searches the same answer
def plain(text: str) -> str:
    """The text without differences of width or Markdown emphasis. Lines are kept."""
    text = unicodedata.normalize("NFKC", text)
    for lookalike, meant in _LOOKALIKES.items():
        text = text.replace(lookalike, meant)
    text = _ESCAPED.sub(r"\1", text).replace("`", "").replace("~~", "")
    return _UNDERSCORES.sub("", _STARS.sub("", text))


def lower_case(text: str) -> str:
    """The text in lower case and of the same length, so that offsets hold for both."""
    return text.replace("İ", "i").lower()


@lru_cache(maxsize=128)
def fold(text: str) -> str:
    """The form in which two texts are equal whatever their case, width, spacing or emphasis."""
    line = _ODD_SPACING.sub(" ", plain(text).strip())
    if not line.isascii():
        line = re.sub(_SPACE_IN_CJK, "", line)
    return lower_case(line)


def passage(text: str, start: int, end: int, margin: int = 70) -> str:
    """A match with the words around it."""
    left, right = max(start - margin, 0), end + margin
    if left and (space := text.find(" ", left, start)) >= 0:
        left = space
    if right < len(text) and (space := text.rfind(" ", end, right)) >= 0:
        right = space
    opening = "…" if left > 0 else ""
    closing = "…" if right < len(text) else ""
    return opening + shorten(text[left:right], 400) + closing


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = one_line(text[: limit * 20])
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def printable(text: str) -> str:
    """The text without anything that would steer a terminal."""
    return _CONTROL.sub("", text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size_in_words(size: int) -> str:
    if size < 1e3:
        return f"{size} B"
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
