"""Whether a person's words commit them to anything. The lists of doubt.toml only ever hold a change back."""

import re
import tomllib

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import one_line, plain
from pytest_replayer.postmortem.phrasings import pattern
from pytest_replayer.postmortem.root_cause import MAX_SENTENCE_CHARS, sentences

_WORDS = tomllib.loads(packaged_text("evolver/bot/doubt.toml"))
_EMPTY_WORDS = frozenset(_WORDS["empty_words"].split())
_EMPTY_CHINESE = "|".join(sorted(_WORDS["empty_chinese"].split(), key=len, reverse=True))
_FLAGS = re.IGNORECASE | re.ASCII  # ASCII word ends, so that an English word is found among Chinese ones


def names_a_cause(text: str) -> bool:
    """False for "hard to say", "待查", "not memory", and a question."""
    # Cut, since a longer sentence would be left out as pasted data.
    start = sentences(text[:MAX_SENTENCE_CHARS])
    said = [one_line(plain(pattern("item_mark").sub("", sentence))) for sentence in start]
    whole = "\n".join(said)
    if not said or _has("question", said[0]) or _has("disbelief", whole):
        return False
    if re.match(_WORDS["denial"], whole, _FLAGS) and not _has("contrast", whole):
        return False
    clauses = [clause.strip() for clause in re.split(_WORDS["clause_end"], whole, flags=_FLAGS)]
    opening = next((clause for clause in clauses if clause and not _has("lead_in", clause)), "")
    return not _has("not_known", opening) and not _is_empty(opening)


def is_reserved(text: str) -> bool:
    """Whether free text asks, denies or sets a condition."""
    return any(_has(sign, plain(each)) for each in sentences(text) for sign in ("question", "reservation"))


def is_hearsay(text: str) -> bool:
    """Whether free text guesses, or passes on what somebody else says."""
    return _has("hearsay", plain(text))


def _is_empty(clause: str) -> bool:
    words = re.findall(r"[^\W_]+(?:['/][^\W_]+)?", re.sub(_EMPTY_CHINESE, " ", clause.lower()))
    return _EMPTY_WORDS.issuperset(words)


def _has(sign: str, text: str) -> bool:
    return bool(re.search(_WORDS[sign], text, _FLAGS))
