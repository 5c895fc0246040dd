"""Taking the answer out of a follow-up."""

import re
from collections.abc import Iterable
from functools import cache

from pytest_replayer.base import regexes
from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.text import CJK, fold, lower_case, plain
from pytest_replayer.base.words import common_words, singular, stem
from pytest_replayer.cases.model import Case
from pytest_replayer.checks.values import as_pattern, find_value
from pytest_replayer.transcripts.model import Transcript

GAP = "[…]"

_WORD = lazy_pattern(rf"[^\W_{CJK}]+")
_HUMPS = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CJK_PAIR = lazy_pattern(f"(?=([{CJK}]{{2}}))")  # pairs overlap, since Chinese marks no word ends
_THOUSANDS = lazy_pattern(r"(?<=\d)[,'](?=\d{3})")
_GAPS = lazy_pattern(r"\0(?:[\s_./:#-]*\0)*")  # a NUL stands for what was cut, until it becomes GAP

# What ends in one of these names a place to look.
_KINDS = r"(?:(?:log|metric|trace|dashboard)s?(?![a-z])|日志|监控|指标|面板|看板|记录)"
_PARTICLES = "的在从以见据看和与及或由是于了过"
_PLACE = (  # in lower-case text
    rf"(?<![a-z0-9])(?:[a-z0-9]{{2,30}}+(?<!ed)(?<!ing)[ -]){{1,2}}(?=[a-z]){_KINDS}"
    rf"|(?<![^\W{_PARTICLES}])(?:[a-z0-9]{{2,30}}+ ?)?[^\W_a-z{_PARTICLES}]{{0,5}}?(?![a-z]){_KINDS}"
)


class Withholder:
    def __init__(self, case: Case, transcript: Transcript, data_sources: Iterable[str]) -> None:
        checks = case.checks
        self._values = [value for check in checks for value in check.withheld]
        self._values += [value for box in case.checkboxes for value in box.withhold]
        self._values.sort(key=len, reverse=True)

        own = (message for message in transcript.messages if message.is_agent)
        used = " ".join([case.prompt, *(message.text for message in own)])
        cause = f"{case.root_cause} {case.extra.get('expected_root_cause', '')}"
        self._terms = _terms(cause) - _terms(used) - _common_terms()

        names = {*data_sources, *(check.tool for check in checks), *(call.name for call in transcript.calls)}
        names |= _places_in(plain(cause), self._terms)
        spellings = {_loosely(singular(name.strip("*"))) for name in names} - {""}
        any_source = "|".join(sorted(spellings, key=len, reverse=True)) or "(?!)"
        self._sources = re.compile(rf"(?<![a-z])(?:{any_source})s?(?![a-z])", re.IGNORECASE)

    def without_values(self, text: str) -> str:
        """The text without anything that a check or a `withhold` line of the case withholds."""
        for value in self._values:
            text = _cut(value, text)
            if find_value(value, text):  # hidden by width or emphasis
                text = _cut(value, plain(text))
        return _GAPS.sub(GAP, text)

    def without_cause(self, text: str) -> str:
        """The text without the root cause's terms that the agent has yet to find. Data sources stay."""
        text = plain(self.without_values(text)).replace("[...]", "\0").replace(GAP, "\0")
        hidden: set[int] = set()
        for word in _WORD.finditer(text):
            if _word_terms(word[0]) & self._terms:
                hidden.update(range(*word.span()))
        for pair in _CJK_PAIR.finditer(text):
            if pair[1] in self._terms:
                hidden.update(range(*pair.span(1)))
        for source in (*self._sources.finditer(text), *_usual_places().finditer(text)):
            hidden.difference_update(range(*source.span()))
        return _GAPS.sub(GAP, "".join("\0" if at in hidden else letter for at, letter in enumerate(text)))


def _places_in(cause: str, terms: set[str]) -> set[str]:
    """The data sources that a root cause cites. A name that it also uses for the fault is the answer."""
    spans = [found.span() for found in re.finditer(_PLACE, lower_case(cause))]
    between = zip((0, *(end for _, end in spans)), (*(start for start, _ in spans), None), strict=True)
    blamed = _terms(" ".join(cause[start:end] for start, end in between)) & terms
    return {cause[start:end] for start, end in spans if blamed and not _terms(cause[start:end]) & blamed}


def _cut(value: str, text: str) -> str:
    """The text with a NUL wherever it has a check's value."""
    if (pattern := as_pattern(value)) is not None:
        return regexes.replace(pattern, lambda found: "\0" if found[0] else "", text)
    words = fold(value)
    start = ""
    if words[0].isdigit():
        start = "(?<![a-uw-z0-9])"  # a version may follow a "v"
    elif words[0].isascii() and words[0].isalpha():
        start = "(?<![a-z0-9])"
    end = ""
    if len(words) > 3:
        end = "[a-z]*"  # "scaled" gives "scale" away
    elif words[-1].isascii() and words[-1].isalpha():
        end = "(?-i:(?![a-z]))"  # but "node" says nothing of "no"
    return re.sub(f"{start}{_loosely(words) or re.escape(words)}{end}", "\0", text, flags=re.IGNORECASE)


def _loosely(words: str) -> str:
    """A pattern for the words, however they are joined: `ScaleResourcePool` is "scale resource pool" too."""
    kept = (c for c in _THOUSANDS.sub("", words) if not c.isspace() and c not in "_-")
    return r"[\s_-]*".join(rf"{c}(?:[,'](?=\d))?" if c.isdigit() else re.escape(c) for c in kept)


def _terms(text: str) -> set[str]:
    """Stems of words and of their humps, and pairs of Chinese characters."""
    text = plain(text)
    words = {found[0] for found in _WORD.finditer(text)}
    pairs = {found[1] for found in _CJK_PAIR.finditer(text)}
    return pairs.union(*map(_word_terms, words))


def _word_terms(word: str) -> set[str]:
    parts = {word, *_HUMPS.findall(word)}
    return {stem(part) for part in parts if len(part) > 2 or (len(part) == 2 and not part.islower())}


@cache
def _common_terms() -> set[str]:
    return _terms(" ".join(common_words()))


@cache
def _usual_places() -> re.Pattern[str]:
    """Data sources that every system has, such as the slow query log, whatever went wrong."""
    names = "|".join(packaged_text("run/templates/usual-places.txt").split()).replace("-", "[ _-]?")
    return re.compile(rf"(?:(?<![a-z])(?:{names})[ _-]?|(?<![a-z])|(?![a-z])){_KINDS}", re.IGNORECASE)
