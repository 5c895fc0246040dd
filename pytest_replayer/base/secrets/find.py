"""One pass over a text: quick cues say where to look, and a finder then reads that place."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import names, places, tables, vendors
from pytest_replayer.base.secrets.escapes import QuoteReader
from pytest_replayer.base.secrets.named import after_name
from pytest_replayer.base.secrets.values import NEAR_CHARS, Secret
from pytest_replayer.base.secrets.yaml_values import in_secret_data

MIN_CHARS = 4  # as in `密码：1`
SHORT_CHARS = 150  # up to here, one search for all cues is quicker than one for each
MAX_DEPTH = 8  # of strings within strings, or within base64. Deeper text is read as it stands

Finder = Callable[[str, int], Iterator[Secret]]


@lru_cache(maxsize=1_024)
def _in_short_quote(text: str, depth: int) -> list[Secret]:
    """A log repeats its messages."""
    return find_secrets(text, depth)


def _secret_data(text: str, at: int) -> Iterator[Secret]:
    return in_secret_data(text, at, find_secrets)


def _prefix_cue(mark: str) -> str:
    ends = (re.escape(prefix.lower()) for prefix in vendors.PREFIXES if prefix.endswith(mark))
    return rf"{re.escape(mark)}(?=[\w-]{{16}})(?:{'|'.join(f'(?<={end})' for end in ends)})"


def _after_any(words: str) -> str:
    """The pattern that looks back from `key` for one of these words."""
    return "|".join(f"(?<={word}{gap}key)" for word in words.split("|") for gap in ("", "."))


# A cue is looked for in lower case. It starts with fixed characters, which makes the search quick.
_CUES: list[tuple[str, Finder]] = [
    (r"pass(?:w|phrase|code|(?![a-z])|(?<=[_.-]pass))", after_name),
    (r"pw(?:d|\b)", after_name),
    (r"secret(?!s(?!tr)|name|keyref|ref)", after_name),
    (r"token(?:(?!s|iz)|(?<=api.token)|(?<=auth.token)|(?<=access.token))", after_name),
    (
        rf"key(?:(?=s?(?![a-z]))(?:{_after_any(f'{names.KEYS}|routing|service')})|(?<=[\w?&;-]key)=)",
        after_name,
    ),
    (r"auth(?:orization|(?![a-z]))", after_name),
    (r"cookie(?![a-z])", after_name),
    (r"cred(?:ential|s\b)", after_name),
    (r"bearer ", after_name),
    (r"psk\b", after_name),
    (r"sig(?:nature)?=", after_name),
    (r"\\u(?:5bc6\\+u(?:7801|78bc|94a5)|53e3\\+u4ee4|4ee4\\+u724c)", after_name),
    (r"data(?:(?<!\wdata)|(?<=stringdata))\\*[\"']?:[ \t]*(?:[{\r\n]|\\[rn]|map\[)", _secret_data),
    (r"://(?=[\w.~%-]{20,200}+@|[^\s/:]{0,200}+:[^\s@]{0,500}+@)", places.in_url),
    (r"@(?:tcp\(|unix\(|[\w.-]{1,100}:\d{2,5}\b)", places.before_host),
    (r"-(?<=[\s\"']-)(?:[pawu]|-(?:proxy-)?user[= ])", places.after_option),
    (r"passw(?:ord-stdin|d(?<=chpasswd))", places.piped_in),
    *((cue, places.after_user_name) for cue in ("htpasswd -", "add_user ", "alias set ", "vault login ")),
    (r"auth (?:(?<=> auth )|(?<=stats auth ))", places.after_user_name),
    (r"--from-literal[= ]", places.in_literal),
    (r"\$ (?:echo|printenv|cat|kubectl|vault) ", places.printed),
    (r":(?:[56]432|\*):", places.in_pgpass),
    (r"insert into ", tables.in_insert),
    (r"\$(?:[156y]|2[aby]|apr1|argon2id?)\$", vendors.password_hash),
    *((cue, places.in_oracle_login) for cue in ("sqlplus ", ":thin:")),
    (r"identified\s", places.in_sql),
    *((_prefix_cue(mark), vendors.token_around) for mark in "_-."),
    *((cue, vendors.token_around) for cue in ("a(?:[ks]ia[a-z0-9]{16}|kid|iza|tatt3)", "ltai", "eyj")),
    *((cue, vendors.in_webhook) for cue in (r"hook(?:s\.slack|s?/|b2/)", r"telegram\.org")),
    (r"-----begin ", vendors.private_key),
]
_SEARCHES = [(re.compile(cue.encode()).finditer, finder) for cue, finder in _CUES]
_ANY_CUE = lazy_pattern("|".join(cue for cue, _ in _CUES), re.ASCII)
_VARIABLE = re.compile(r"KEY(?![A-Za-z])(?<=[A-Z0-9_]KEY)")  # in capitals, any key may be a secret
_CHINESE = [re.compile(name).finditer for name in ("密[码碼钥]", "秘钥", "口令", "令牌")]


def find_secrets(text: str, depth: int = 0) -> list[Secret]:
    """The secrets in a text. Their spans are in no order, and may overlap."""
    if len(text) < MIN_CHARS:
        return []
    lower = text.encode("ascii", "replace").lower()  # a byte for each character, so that places agree
    searches = _SEARCHES if len(text) > SHORT_CHARS or _ANY_CUE.search(lower.decode()) else ()
    cues = [(found.start(), finder) for search, finder in searches for found in search(lower)]
    cues += [(found.start(), after_name) for found in _VARIABLE.finditer(text)]
    if not text.isascii():
        cues += [(found.start(), after_name) for search in _CHINESE for found in search(text)]
    if not cues:
        return []
    secrets: list[Secret] = []
    quotes, done = QuoteReader(text), 0
    ahead: Secret | None = None  # what stands between a name and its value is read too, but not the value
    for at, finder in sorted(cues, key=lambda cue: cue[0]):
        if ahead and at >= ahead.start:
            done, ahead = max(done, ahead.end), None
            quotes.skip_to(done + text.startswith(("'", '"', "`"), done))
        if at < done:
            continue
        quoted = quotes.around(at) if depth < MAX_DEPTH else None
        # An option in a list of arguments is read with the program before it.
        if quoted and not (finder is places.after_option and at == quoted.start):
            find = _in_short_quote if len(quoted.written) < NEAR_CHARS else find_secrets
            if inside := find(quoted.text, depth + 1):
                place = quoted.places()
                secrets += [Secret(place(start), place(end), values) for start, end, values in inside]
            done = quoted.end
        elif found := list(finder(text, at)):
            secrets += found
            if ahead is None or found[0].end > ahead.end:
                ahead = found[0]
    return secrets
