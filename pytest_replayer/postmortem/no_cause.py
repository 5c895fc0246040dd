"""Words that speak of a root cause and name none. This only ever holds a cause back."""

import re
from functools import cache

from pytest_replayer.base.text import one_line, plain
from pytest_replayer.postmortem.phrasings import pattern, phrased, phrasings
from pytest_replayer.postmortem.root_cause import MAX_SENTENCE_CHARS, sentences


def names_no_cause(text: str) -> bool:
    """True for "hard to say", "待查", "not memory", a question, and a claim that its writer disbelieves.

    `text` is what stands in the place of the cause, without a leading "The root cause is".
    """
    # Cut, since a longer sentence would be left out as pasted data.
    start = sentences(text[:MAX_SENTENCE_CHARS])
    said = [one_line(plain(pattern("item_mark").sub("", sentence))) for sentence in start]
    whole = "\n".join(said)
    if not said or phrased("asks", said[0]) or phrased("disbelieves", whole):
        return True
    if pattern("denies").match(whole):
        contrast = pattern("contrasts").search(whole)
        return not contrast or _opens_with_nothing(whole[contrast.end() :])
    return _opens_with_nothing(whole)


def _opens_with_nothing(text: str) -> bool:
    """The first clause decides: "unclear, check the logs" names a source, but no cause."""
    clauses = map(str.strip, pattern("clause_end").split(text))
    opening = next((clause for clause in clauses if clause and not phrased("leads_in", clause)), "")
    # Amid other words, the ignorance is part of a cause: "客户端不知道新地址".
    return _is_empty(opening) or any(
        _is_empty(opening[: found.start()]) or _is_empty(opening[found.end() :])
        for found in pattern("not_known").finditer(opening)
    )


def _is_empty(clause: str) -> bool:
    english, chinese = _empty_words()
    return english.issuperset(re.findall(r"[^\W_]+(?:['/][^\W_]+)?", chinese.sub(" ", clause.lower())))


@cache
def _empty_words() -> tuple[frozenset[str], re.Pattern[str]]:
    words = phrasings()["empty_words"]
    longest_first = sorted(words["zh"].split(), key=len, reverse=True)
    return frozenset(words["en"].split()), re.compile("|".join(longest_first))
