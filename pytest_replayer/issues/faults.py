"""Whether two sightings show one fault. In doubt they do not: a wrong join hides a fault."""

import re
from functools import cache, lru_cache

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.language import language_of
from pytest_replayer.base.text import CJK, fold, is_cjk
from pytest_replayer.base.words import stem
from pytest_replayer.issues.model import Fault

AGREEING_SHARE = 0.5

_TOKEN = re.compile(rf"[{CJK}]+|[<>]|[^\W{CJK}]+(?:\.\d+)?%?")
# `90%`, `1.5s` and `3倍` differ each time. A bare number may be an error's code.
_MEASUREMENT = re.compile(r"(?<![a-z_\d])\d+(?:\.\d+)? ?(?:%|(?!xx)[a-z]{1,3}(?![a-z])|毫?秒|倍)")
_DENIALS = frozenset({"no", "not", "never", "without", "没", "不", "未", "无"})


@lru_cache(maxsize=4_096)
def kind_of(seen: Fault) -> tuple[str, str]:
    return fold(seen.fault), fold(seen.data_source)


def may_be_same(one: Fault, other: Fault) -> bool:
    """Whether the agent did the same thing wrong, with the same data source, whatever the occasion."""
    return kind_of(one) == kind_of(other)


def is_same(one: Fault, other: Fault, causes: tuple[str, str] = ("", "")) -> bool:
    """`causes` are the true causes of the two incidents, as far as people have given them."""
    if not may_be_same(one, other):
        return False
    if not (one.blamed and other.blamed):
        return bool(one.sign) and _terms(one.sign) == _terms(other.sign) and _is_telling(one, other)
    # Unrelated incidents have one symptom, and an agent has one favourite guess. So neither is enough.
    symptoms = f"{one.sign}. {other.sign}"
    blame, cause = _overlap(one.blamed, other.blamed, symptoms), _overlap(*causes, symptoms)
    if cause is not None and cause < AGREEING_SHARE:
        return False
    # Half of a short cause is one word, which leaves it open.
    is_same_cause = cause is not None and cause > AGREEING_SHARE
    is_same_blame = blame is not None and blame >= AGREEING_SHARE
    return sum((same_symptom(one.sign, other.sign), is_same_blame, is_same_cause)) >= 2


def supports(one: Fault, other: Fault, causes: tuple[str, str]) -> bool:
    """Whether code sees a likeness beyond the title, where a model takes two sightings for one fault."""
    if (cause := _overlap(*causes, "")) is not None:
        return cause >= AGREEING_SHARE
    return may_be_same(one, other) and (_overlap(one.sign, other.sign, "") or 0) >= AGREEING_SHARE


def same_symptom(one: str, other: str) -> bool:
    """One may give more detail than the other. It may not put one word for another, or deny it."""
    if _terms(one).isdisjoint(_terms(other)):
        return False
    fewer, more = sorted((_terms(one), _terms(other)), key=len)
    return fewer == more or (len(fewer) > 1 and fewer < more and not (more - fewer) & _DENIALS)


@lru_cache(maxsize=4_096)
def telling_words(text: str) -> tuple[str, ...]:
    """The words that could tell one incident from another: English stems, and runs of Chinese."""
    filler, chinese_filler = _filler()
    text = _MEASUREMENT.sub(" ", fold(text).replace("n't", " not").replace("'s", ""))
    tokens = _TOKEN.findall(chinese_filler.sub(" ", text))
    return tuple(stem(token) for token in tokens if token not in filler)


def _is_telling(one: Fault, other: Fault) -> bool:
    """Signs with no telling word, such as the error `?`, are the same only to the letter."""
    return bool(_terms(one.sign)) or fold(one.sign) == fold(other.sign)


def _overlap(one: str, other: str, symptoms: str) -> float | None:
    """The share of the shorter explanation's terms that the other has too. None if they cannot be compared.

    Any two may share the symptoms, a cluster's number or a word like "node", so those do not count.
    """
    given = _terms(symptoms, run=2)
    specific = (_terms(_generic().sub(" ", fold(text)), run=2) for text in (one, other))
    terms, others = ({term for term in each - given if not term.isdigit()} for each in specific)
    if not (terms and others):
        return None
    share = len(terms & others) / min(len(terms), len(others))
    return share if share or language_of(one) == language_of(other) else None


@lru_cache(maxsize=4_096)
def _terms(text: str, run: int = 1) -> frozenset[str]:
    """Chinese marks no word ends, so each `run` of its characters is a term."""
    terms: set[str] = set()
    for word in telling_words(text):
        if is_cjk(word[0]):
            terms.update(word[start : start + run] for start in range(max(len(word) - run, 0) + 1))
        else:
            terms.add(word)
    return frozenset(terms)


@cache
def _filler() -> tuple[frozenset[str], re.Pattern[str]]:
    words = packaged_text("issues/filler.txt").split()
    chinese = sorted((word for word in words if is_cjk(word[0])), key=len, reverse=True)
    return frozenset(words), re.compile("|".join(chinese))


@cache
def _generic() -> re.Pattern[str]:
    words = sorted(packaged_text("issues/generic.txt").split(), key=len, reverse=True)
    return re.compile("|".join(word if is_cjk(word[0]) else rf"\b{word}s?\b" for word in words), re.ASCII)
