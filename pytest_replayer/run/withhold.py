"""Taking the answer out of a follow-up."""

import re
from collections.abc import Iterable
from functools import cache

from pytest_replayer.base import regexes
from pytest_replayer.base.files import MB
from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import CJK, fold, is_cjk, lower_case, plain
from pytest_replayer.cases.model import Case, as_pattern, find_value
from pytest_replayer.transcripts.model import Transcript

GAP = "[…]"

_WORD = re.compile(rf"[^\W_{CJK}]+")
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_GAPS = re.compile(r"\0(?:[\s_./:#-]*\0)*")

# What ends in one of these names a place to look.
_KINDS = r"(?:(?:log|metric|trace|dashboard)s?(?![a-z])|日志|监控|指标|面板|看板|记录)"
_PARTICLES = "的在从以见据看和与及或由是于了过"
_PLACE = (  # in lower-case text
    rf"(?<![a-z0-9])(?:[a-z0-9]{{2,30}}+(?<!ed)(?<!ing)[ -]){{1,2}}(?=[a-z]){_KINDS}"
    rf"|(?<![^\W{_PARTICLES}])(?:[a-z0-9]{{2,30}}+ ?)?[^\W_a-z{_PARTICLES}]{{0,5}}?(?![a-z]){_KINDS}"
)


class Withholder:
    def __init__(self, case: Case, transcript: Transcript, data_sources: Iterable[str]) -> None:
        checks = [check for box in case.checkboxes for check in box.checks]
        self._values = [check.value for check in checks if check.kind in ("says", "concludes")]
        self._values += [value for box in case.checkboxes for value in box.withhold]
        self._values.sort(key=len, reverse=True)

        own = (message for message in transcript.messages if message.is_agent)
        used = " ".join([case.prompt, *(message.text for message in own)])
        cause = f"{case.root_cause} {case.extra.get('expected_root_cause', '')}"
        self._terms = _terms(cause) - _terms(used) - _common_terms()

        names = {*data_sources, *(check.tool for check in checks), *(call.name for call in transcript.calls)}
        names |= _places_in(plain(cause), self._terms)
        spellings = sorted({_loosely(name.strip("*").removesuffix("s")) for name in names} - {""}, key=len)
        self._sources = re.compile(
            rf"(?<![a-z])(?:{'|'.join(reversed(spellings)) or '(?!)'})s?(?![a-z])", re.I
        )

    def without_values(self, text: str) -> str:
        """The text without anything that a `says`, `concludes` or `withhold` line of the case looks for."""
        for value in self._values:
            text = _cut(value, text)
            if find_value(value, text):  # hidden by width or emphasis
                text = _cut(value, plain(text))
        return _GAPS.sub(GAP, text)

    def without_cause(self, text: str) -> str:
        """The text without the root cause's terms that the agent has yet to find. Data sources stay."""
        text = plain(self.without_values(text)).replace("[...]", "\0").replace(GAP, "\0")
        hidden = [False] * len(text)
        for word in _WORD.finditer(text):
            if _word_terms(word[0]) & self._terms:
                hidden[word.start() : word.end()] = [True] * len(word[0])
        for index in range(len(text) - 1):
            if is_cjk(text[index]) and text[index : index + 2] in self._terms:
                hidden[index : index + 2] = True, True
        usual = _usual_places().finditer(text) if any(hidden) and re.search(_KINDS, text.lower()) else ()
        for source in (*self._sources.finditer(text), *usual):
            hidden[source.start() : source.end()] = [False] * len(source[0])
        return _GAPS.sub(GAP, "".join("\0" if hide else c for c, hide in zip(text, hidden, strict=True)))


def _places_in(cause: str, terms: set[str]) -> set[str]:
    """The data sources that a root cause cites. A name that it also uses for the fault is the answer."""
    if not re.search(_KINDS, lower := lower_case(cause)):
        return set()
    spans = [found.span() for found in re.finditer(_PLACE, lower)]
    between = zip((0, *(end for _, end in spans)), (*(start for start, _ in spans), None), strict=True)
    blamed = _terms(" ".join(cause[start:end] for start, end in between)) & terms
    return {cause[start:end] for start, end in spans if blamed and not _terms(cause[start:end]) & blamed}


def _cut(value: str, text: str) -> str:
    if (pattern := as_pattern(value)) is not None:
        return regexes.replace(pattern, lambda found: "\0" if found[0] else "", text)
    words = fold(value)
    start = r"(?<![a-z0-9])" if words[0].isascii() and words[0].isalnum() else ""
    # "scaled" gives "scale" away, but "node" says nothing of "no".
    end = (
        "[a-z]*"
        if len(words) > 3
        else "(?-i:(?![a-z]))"
        if words[-1].isascii() and words[-1].isalnum()
        else ""
    )
    return re.sub(f"{start}{_loosely(words) or re.escape(words)}{end}", "\0", text, flags=re.IGNORECASE)


def _loosely(words: str) -> str:
    """A pattern for the words, however they are joined: `ScaleResourcePool` is "scale resource pool" too."""
    return r"[\s_-]*".join(re.escape(c) for c in words if not c.isspace() and c not in "_-")


def _terms(text: str) -> set[str]:
    """Stems of words and of their humps, and pairs of Chinese characters."""
    text = plain(text)
    # A list of all the words is quicker to make, and takes ten times the text's memory.
    words = set(_WORD.findall(text)) if len(text) < MB else {found[0] for found in _WORD.finditer(text)}
    terms = {term for word in words for term in _word_terms(word)}
    if not text.isascii():
        terms.update(a + b for a, b in zip(text, text[1:], strict=False) if is_cjk(a) and is_cjk(b))  # noqa: RUF007
    return terms


def _word_terms(word: str) -> set[str]:
    parts = {word, *_HUMPS.findall(word)}
    return {_stem(part) for part in parts if len(part) > 2 or (len(part) == 2 and not part.islower())}


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ations?|ions?|ing|ies|ied|e[ds]|[esy])$", "", word.lower())


@cache
def _common_terms() -> set[str]:
    return _terms(packaged_text("run/templates/common-words.txt"))


@cache
def _usual_places() -> re.Pattern[str]:
    """Data sources that every system has, such as the slow query log, whatever went wrong."""
    names = "|".join(
        name.replace("-", "[ _-]?") for name in packaged_text("run/templates/usual-places.txt").split()
    )
    return re.compile(rf"(?:(?<![a-z])(?:{names})[ _-]?|(?<![a-z])|(?![a-z])){_KINDS}", re.IGNORECASE)
