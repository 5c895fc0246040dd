"""Whether a person's words commit them to anything. The lists of doubt.toml only ever hold a change back."""

import re
import tomllib

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import one_line, plain

_WORDS = tomllib.loads(packaged_text("evolver/bot/doubt.toml"))
_EMPTY_WORDS = frozenset(_WORDS["empty_words"].split())
_EMPTY_CHINESE = "|".join(sorted(_WORDS["empty_chinese"].split(), key=len, reverse=True))
_FLAGS = re.IGNORECASE | re.ASCII  # ASCII word ends, so that an English word is found among Chinese ones
_SENTENCE_END = re.compile(r"(?<=[。！？；])|(?<=[.!?])\s+|\n")
_BULLET = re.compile(r"^(?:[-*+•]|\d{1,2}[.)、]) ")


def sentences(text: str) -> list[str]:
    parts = (_BULLET.sub("", part.strip()) for part in _SENTENCE_END.split(text))
    return [part for part in parts if re.search(r"\w", part) and not re.fullmatch(r"\d+\.", part)]


def names_a_cause(text: str) -> bool:
    """False for "hard to say", "待查", "not memory", and a question."""
    said = [one_line(plain(sentence)) for sentence in sentences(text)]
    whole = "\n".join(said)
    if not said or _has("question", said[0]) or _has("disbelief", whole):
        return False
    if re.match(_WORDS["denial"], whole, _FLAGS) and not _has("contrast", whole):
        return False
    clauses = [clause.strip() for clause in re.split(_WORDS["clause_end"], whole, flags=_FLAGS)]
    opening, *rest = list(filter(None, clauses)) or [""]
    if rest and re.search(r"(?:as follows|below|如下)$", opening, _FLAGS):
        opening = rest[0]
    return not _has("not_known", opening) and not _is_empty(opening)


def is_reserved(text: str) -> bool:
    """Whether free text asks, denies or sets a condition."""
    return any(_has(sign, plain(each)) for each in sentences(text) for sign in ("question", "reservation"))


def _is_empty(clause: str) -> bool:
    words = re.findall(r"[^\W_]+(?:['/][^\W_]+)?", re.sub(_EMPTY_CHINESE, " ", clause.lower()))
    return _EMPTY_WORDS.issuperset(words)


def _has(sign: str, text: str) -> bool:
    return bool(re.search(_WORDS[sign], text, _FLAGS))
