"""Values that are known to be secrets, and the places at which a text has them."""

import re
import string
from collections.abc import Iterable, Iterator

from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.encodings import forms_of
from pytest_replayer.base.secrets.names import secret_name

LONG_CHARS = 8  # a shorter value counts only where it is not part of a longer word
FEW_FORMS = 48  # up to here, looking for each is quicker than an index
WINDOW_CHARS = 8_192

_ALNUM = string.ascii_letters + string.digits
_SPACED = bytes(code if chr(code) in _ALNUM else 32 for code in range(256))
# These end in a letter or digit, and yet are no part of the word that follows.
_GLUE = ("\\n", "\\r", "\\t", "%20", "%3A", "%3D", "[0m", " -p")

_NAME_FOLLOWS = re.compile(
    r"(?i)(?:\b(?:user(?:name)?|name|host|database|db|image)[^\w\n]{1,4}"
    r"|\b(?:import|def|class) |\s-[uhd] ?|://)\Z"
)
_NAME_GOES_ON = re.compile(r"://|[-.][a-z0-9]|[a-z(]| ?=[^=]")


class KnownValues:
    """Finding them takes time in step with the text, however many they are.

    Beyond `few` forms an index of words does it, which misses a value that is glued to other letters.
    """

    def __init__(self, few: float = FEW_FORMS) -> None:
        self._few = few
        self.values: set[str] = set()
        self._forms: set[str] = set()
        self._by_word: dict[bytes, list[str]] = {}  # each form under its rarest word
        self._longest = 0

    def add(self, values: Iterable[str]) -> None:
        """Other threads may be looking meanwhile."""
        for value in set(values) - self.values:
            for form in forms_of(value) - self._forms:
                word = min(_words(form), key=self._commonness, default=b"")
                self._by_word.setdefault(word, []).append(form)
                self._forms.add(form)
                self._longest = max(self._longest, len(form))
            self.values.add(value)

    def _commonness(self, word: bytes) -> tuple[int, int]:
        return len(self._by_word.get(word, ())) // 8 + max(0, LONG_CHARS - len(word)), -len(word)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._forms) <= self._few:
            for form in tuple(self._forms):
                if form in text:
                    yield from _spans_of(form, text, 0, len(text))
            return
        for start in range(0, len(text), WINDOW_CHARS):
            end = start + WINDOW_CHARS
            for word in self._by_word.keys() & [b"", *_words(text[start : end + self._longest])]:
                for form in self._by_word[word]:
                    yield from _spans_of(form, text, start, end + len(form))


def worth_knowing(values: Iterable[str], texts: Iterable[str]) -> set[str]:
    """The values to hide wherever they stand. An ordinary word is hidden only where it is a secret's value.

    So is one by which the texts also call a user, a host or a variable, as in `postgres:postgres@db`.
    """
    distinct = set(filter(_is_distinct, values))
    names = KnownValues()
    names.add(value for value in distinct if (value.isalpha() and value.islower()) or looks.is_name(value))
    for text in texts if names.values else ():
        for start, end in names.spans(text):
            if _NAME_FOLLOWS.search(text, max(0, start - 15), start) or _NAME_GOES_ON.match(text, end):
                distinct.discard(text[start:end])
    return distinct


def _is_distinct(value: str) -> bool:
    if value.isalpha() and value.isascii():
        return len(value) >= 6 and looks.may_be_said(value) and not _is_secrets_name(value)
    return len(value) >= (6 if value.isdigit() else 4) and looks.may_be_said(value)


def _is_secrets_name(word: str) -> bool:
    return looks.is_word(word) and secret_name(word) is not None


def _words(text: str) -> list[bytes]:
    encoded = text.encode("ascii", "replace")
    for glue in _GLUE:
        if glue.strip()[0] in text:  # far quicker to look for than the whole
            encoded = encoded.replace(glue.encode(), b" ")
    return encoded.translate(_SPACED).split()


def _spans_of(form: str, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (start := text.find(form, start, end)) >= 0:
        after = start + len(form)
        if len(form) >= LONG_CHARS or _stands_alone(text, start, after):
            yield start, after
        start = after


def _stands_alone(text: str, start: int, end: int) -> bool:
    starts_word = start == 0 or text[start - 1] not in _ALNUM or text.endswith(_GLUE, 0, start)
    return starts_word and (end == len(text) or text[end] not in _ALNUM)
