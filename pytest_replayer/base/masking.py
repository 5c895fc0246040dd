"""Masking secrets before a file, a log, a model or GitHub sees them.

A configured credential is secret in the whole process. What a conversation shows to be a secret is one in
that conversation alone, so that no case's result depends on which others ran before it.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_replayer.base import regexes
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.escapes import unescaped
from pytest_replayer.base.secrets.find import find_secrets
from pytest_replayer.base.secrets.known import KnownValues, worth_knowing
from pytest_replayer.base.secrets.names import ANY_KEY, may_name_a_secret, secret_name
from pytest_replayer.base.text import printable, shorten

MASK = looks.MASK
SECRET_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "EVOLVER_WEBHOOK_SECRET",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "OPENAI_API_KEY",
    "REPLAYER_AGENT_TOKEN",
)
# These are masked too, but stay in the environment of an agent, which may depend on them.
AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
HEADER_VARIABLES = ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS")
OPAQUE_CHARS = 16  # a word of this length is taken for a secret, whatever its header is called

# What people give a local server that wants no key. Masking these would only garble prose.
_NO_KEY = re.compile(
    r"(?i).{0,2}|ollama|vllm|local|empty|none|null|dummy|fake|test|unused|key|token|true|false"
)
# Some release has masked all that follows these, spaces included: a quote, a cookie's name, a key's header.
_WIDE_AFTER = re.compile(r"""(?i)(?:["'“](?:[\w.@-]+:)?|cookie: [\w.-]+=)\Z""")
_WIDE_FROM = ('"', "-----BEGIN")

_configured = KnownValues(few=math.inf)
_team_patterns: list[str] = []
_conversation: ContextVar[KnownValues | None] = ContextVar("conversation", default=None)


def configure(patterns: Iterable[str], variables: Iterable[str]) -> None:
    """Take a team's own patterns, and remember the well-known variables and the named ones."""
    _team_patterns[:] = patterns
    for name in (*SECRET_VARIABLES, *AZURE_KEYS, *variables):
        remember(os.environ.get(name, ""))
    for variable in HEADER_VARIABLES:
        for line in os.environ.get(variable, "").split("\n"):
            name, _, value = line.partition(":")
            remember_setting(name, value)
            for word in _words_of_header(value):
                if len(word) >= OPAQUE_CHARS:
                    remember(word)


def remember(secret: str) -> None:
    """Mask this configured value from now on."""
    if not _NO_KEY.fullmatch(secret := secret.strip()):
        _configured.add([secret])


def remember_setting(name: str, value: str) -> None:
    """Mask the value of a header, query parameter or variable, if it is a credential."""
    if not may_name_a_secret(name):
        return
    is_credential = (secret_name(name) or ANY_KEY).is_sure or name.lower().endswith("authorization")
    whole = value.strip().rpartition(" ")[2]  # without a scheme, such as `Bearer`
    if is_credential or len(whole) >= OPAQUE_CHARS or looks.is_scrambled(whole):  # not `us-east-1`
        remember(whole)
    for word in _words_of_header(value):
        if word != whole and not word.isalpha() and looks.is_scrambled(word):
            remember(word)


def _words_of_header(value: str) -> list[str]:
    """A value may hold a scheme, several cookies or JSON."""
    return re.split(r"[\s;,=\"']+", value)


def remember_url(url: str) -> None:
    """Mask the credentials that a configured address carries."""
    try:
        parts = urlsplit(url)
    except ValueError:  # it is refused where it is used
        return
    remember(parts.password or "")
    remember(unquote(parts.password or ""))
    for name, value in parse_qsl(parts.query):
        if may_name_a_secret(name):
            remember(value)


@contextmanager
def conversation(known: KnownValues | None = None) -> Iterator[None]:
    """Inside it, every text is also masked of the secrets that `learn` has met there."""
    token = _conversation.set(KnownValues() if known is None else known)
    try:
        yield
    finally:
        _conversation.reset(token)


def known_count() -> int:
    """How many secrets the conversation has shown so far."""
    known = _conversation.get()
    return len(known.values) if known else 0


class Masker:
    """Masks texts that belong together: a secret that one of them shows is hidden in all."""

    def __init__(
        self, parts: Iterable[Any], known: KnownValues | None = None, also: Iterable[KnownValues] = ()
    ) -> None:
        """`parts` are texts and JSON-like data. Their secrets go into `known`. Those of `also` count too."""
        self._spans: dict[str, list[tuple[int, int]]] = {}
        self._named: set[str] = set()  # strings of the data that their place makes secret
        values: set[str] = set()
        for part in parts:
            if isinstance(part, dict | list):
                as_json = json.dumps(part, ensure_ascii=False, default=str, skipkeys=True)
                for secret in find_secrets(as_json):
                    self._named.add(unescaped(as_json[secret.start : secret.end]))
                    values.update(secret.values)
            for text in _strings(part):
                if text not in self._spans:
                    found = find_secrets(text)
                    self._spans[text] = [(secret.start, secret.end) for secret in found]
                    values.update(value for secret in found for value in secret.values)
        own = KnownValues() if known is None else known
        own.add(worth_knowing(values - own.values, self._spans))
        self._known = {
            each for each in (_configured, _conversation.get(), own, *also) if each and each.values
        }

    def text(self, text: str, hide: Callable[[str], str] = lambda _: MASK) -> str:
        """One of its texts, masked. `hide` gives what stands in a secret's place."""
        spans = self._spans[text] + [span for known in self._known for span in known.spans(text)]
        if spans:
            text = _hidden(text, spans, hide)
        if not text.isascii():  # half a surrogate pair, left by a tool that cut its output, is not UTF-8
            text = text.encode(errors="replace").decode()
        for pattern in _team_patterns:
            text = regexes.replace(pattern, lambda found: hide(found[0]), text)
        return text

    def lines(self, text: str) -> list[str]:
        """The lines of one of its texts. A secret that runs over several is masked in each."""
        return self.text(text, lambda secret: "\n".join(MASK for _ in secret.split("\n"))).split("\n")

    def data(self, data: Any) -> Any:
        """One of its parts, masked."""
        if isinstance(data, list):
            return [self.data(item) for item in data]
        if isinstance(data, dict):
            return {self.text(str(key)): self.data(value) for key, value in data.items()}
        if isinstance(data, str | int) and str(data).removeprefix("-p") in self._named:
            return MASK if str(data) in self._named else f"-p{MASK}"
        return self.text(data) if isinstance(data, str) else data


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from map(str, data)
        yield from _strings(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from _strings(item)


def _hidden(text: str, spans: list[tuple[int, int]], hide: Callable[[str], str]) -> str:
    """The text with each run of spans hidden as one."""
    runs: list[list[int]] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1][1] = max(runs[-1][1], end)
        else:
            runs.append([start, end])
    kept: list[str] = []
    done = 0
    for start, end in runs:
        kept += text[done:start], hide(text[start:end])
        done = end
    return "".join(kept) + text[done:]


def learn(parts: Iterable[Any]) -> Masker:
    """A masker for parts of the conversation, whose secrets are masked in all that follows."""
    return Masker(parts, _conversation.get())


def mask(text: str) -> str:
    return Masker([text]).text(text) if text else text


def mask_data(data: Any) -> Any:
    """Mask every string in JSON-like data, and the values of keys such as `password`."""
    return Masker([data]).data(data)


def is_masked_copy(copy: str, text: str) -> bool:
    """Whether `copy` is `text` with masks in it, whichever release or conversation put them there."""
    spans = _behind_masks(copy, text)
    return spans is not None and all(_could_be_one_secret(text, start, end) for start, end in spans)


def fits_around_masks(copy: str, text: str) -> bool:
    """Whether `copy` is `text`, if a mask may stand for anything."""
    return _behind_masks(copy, text) is not None


def _could_be_one_secret(text: str, start: int, end: int) -> bool:
    """Words that were added beside a secret must not pass for a part of it."""
    hidden, before = text[start:end], text[max(0, start - 200) : start]
    if len(hidden.split()) < 2 or _WIDE_AFTER.search(before) or hidden.startswith(_WIDE_FROM):
        return True
    return mask(before + hidden).removeprefix(mask(before)) == MASK


def learn_from_copy(copy: str, text: str) -> None:
    """Know again the secrets that a stored copy of the text hides. Names that were masked are left out."""
    hidden = (text[start:end] for start, end in _behind_masks(copy, text) or ())
    learn({"password": value} for value in hidden if looks.is_scrambled(value))


def hidden_values(text: str) -> list[str]:
    """What masking hides of a text, in order and each once."""
    return list(dict.fromkeys(text[start:end] for start, end in _behind_masks(mask(text), text) or ()))


def _behind_masks(copy: str, text: str) -> list[tuple[int, int]] | None:
    """The span of `text` for which each mask stands, or None if it differs elsewhere too."""
    first, *later = copy.split(MASK)
    if not text.startswith(first):
        return None
    hidden, done = [], len(first)
    for number, kept in enumerate(later, 1):
        find = text.rfind if number == len(later) else text.find
        if (start := find(kept, done + 1)) < 0:
            return None
        hidden.append((done, start))
        done = start + len(kept)
    return hidden if done == len(text) else None


def may_hide(text: str) -> bool:
    """Whether a mask could stand for this text, or for part of it."""
    return bool(_team_patterns) or not looks.is_prose(text)


def excerpt(said: Any) -> str:
    """The start of something that another program sent, fit for a message. Its secrets are learnt."""
    text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False, default=str)
    start = text[:20_000]
    return shorten(printable(learn([start]).text(start)), 400)
