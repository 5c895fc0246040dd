"""Taking the answer out of a follow-up."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from pytest_replayer import expressions
from pytest_replayer.cases.model import Case, as_pattern, find_value
from pytest_replayer.text import fold, is_cjk, plain
from pytest_replayer.transcripts.model import Transcript

GAP = "[…]"

_WORD = re.compile(r"[^\W_\u3040-\u9fff\uf900-\ufaff]+")
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_GAPS = re.compile(r"\0(?:[\s_./:#-]*\0)*")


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
        for source in self._sources.finditer(text):
            hidden[source.start() : source.end()] = [False] * len(source[0])
        return _GAPS.sub(GAP, "".join("\0" if hide else c for c, hide in zip(text, hidden, strict=True)))


def _cut(value: str, text: str) -> str:
    if (pattern := as_pattern(value)) is not None:
        return expressions.replace(pattern, lambda found: "\0" if found[0] else "", text)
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
    terms = {term for word in set(_WORD.findall(text)) for term in _word_terms(word)}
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
    return _terms((files(__package__) / "templates/common-words.txt").read_text("utf-8"))
