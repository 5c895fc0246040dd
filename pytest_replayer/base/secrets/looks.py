"""What a value looks like. The less its surroundings say, the less like a word or a name it must look."""

import re
from functools import cache, lru_cache

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.text import CJK

MASK = "[REDACTED]"
MAX_NAME_CHARS = 200  # nothing longer is a word, a name or a path

# What programs print where a secret could stand, and is about the secret.
_STATES = frozenset(
    """
    null nil none undefined true false yes no on off ok empty blank unset missing required optional unknown
    n/a expired invalid valid revoked rotated changed unchanged updated wrong incorrect correct mismatch
    rejected denied refused failed error unauthorized forbidden timeout enabled disabled present absent set
    found hidden filtered sensitive masked redacted omitted encrypted configured provided
    str string bytes bool int secretstr
    """.split()  # noqa: SIM905
)
# The word lists come from encyclopedias and films, and lack these or take them for passwords.
_OF_THE_TRADE = frozenset(
    """
    api app auth aws azure backend bucket cached config configmap creds drain env etc frontend get hotspot
    http https json key kubeconfig kubernetes ldap login mnt oauth oidc opt reboot restart run sql srv ssh
    ssl tls tmp ttl url usr var yaml
    """.split()  # noqa: SIM905
)
_PLACEHOLDER = lazy_pattern(
    r"""
    \W{0,3} | \W?[*•●#.xX-]{3,}\W? | \d+\ bytes | [=<>~]=?\d+(?:\.\d+)+  # a prompt, a size or a version
    | PASSWORD | \\[nrt] | \$\d+\.\d+ | %[sv] | \$\d | %[A-Z_]+%
    | \$[A-Z]+(?:_[A-Z]+)*(?:_\d)? | (?i:\$[a-z_]*(?:pass|passw\w+|token|secret|key))
    | \$?\{\{\ ?[\w.$].*\}\} | \$?\{(?:[A-Z_]+|[a-z_.]+(?:\(\)|!r)?)\} | %\([a-z_]+\)s
    | \$\{[A-Z][A-Z0-9_]+(?::?\?[^}]*)?\} | !vault | (?:vault:|op://|ref\+[a-z]+://)[\w.-]+/[\w./#-]+
    | \((?:sensitive|known\ after)\ \w+\)
    | \$\((?:[A-Z_]+|[a-z]+\ .*)\) | <(?:[A-Za-z][a-z]+\d*(?:[\ _-].*)?|[A-Z_ ]+|[^\x00-\x7f]+)>
    | [{\[]["']?[a-z][A-Za-z]{3,}["']?:  # a mapping stands in its place
    | (?i:n?(?:var)?(?:char|binary)2?\(\d+\)?)  # a column's type
    """,
    re.VERBOSE,
)
_PART = r"(?:[a-z]+\d{0,3}|\d+[a-z]{0,2})"
_RESOURCE = lazy_pattern(
    rf"{_PART}(?:[-./:]{_PART})+(?:-[a-z0-9]{{5,10}}){{0,2}}|[a-z]+-[a-z]+-[a-z0-9]{{5}}"
)
_PATH = lazy_pattern(r"[~.]{0,2}/(?P<folder>[a-z.][a-z_.-]+)/[\w./-]+|https?://[\w./:#-]+|[A-Z]:\\[\w\\. -]+")
_FIELD_START = lazy_pattern(r"(?:[Dd]b|DB|[Uu]id|UID|[Ii]d)$|ssl|tls|db[nh]|user|host|char|max|time|vers")
_VARIABLE = lazy_pattern(r"[A-Z]{2,}(?:_[A-Z][A-Z0-9]*)+|[A-Z]{2,}-\d+")
_UNIT = r"(?i:[nuµm]?s|secs?|mins?|hrs?|[hdwyx%b]|[kmgt]i?b?|st|nd|rd|th)"
_QUANTITY = lazy_pattern(rf"v?\d{{1,5}}(?:[-.:/]\d{{1,4}})*(?:T[\d:.]+Z?|{_UNIT})?|\d+-[a-z]+")
# What goes on after a name in a sentence or a log line: a remark, an option, a field or a call.
_GOES_ON = lazy_pattern(r"\(`?([A-Za-z_]+)`?\)?|\[?--([a-z-]+)\]?|([a-z_.]+|[A-Z_]+)=[^=].*|([\w.]+)\(\)")
_STANDARD = lazy_pattern(
    r"(?i)(?:base|sha|aes|rsa|[ehr]s)-?(?:32|64|128|256|384|512|2048)(?:_[a-z]+)?|oauth2|utf-?8|x509|http/\d.{0,3}"
)
_EMAIL = lazy_pattern(r"[a-z._-]+@[a-z-]{3,}(?:\.[a-z]{2,})+")
_COMPOUNDS = lazy_pattern(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*")
_SNAKE_CASE = lazy_pattern(r"_*[a-z]{2,}(?:[._]+[a-z]{2,})+|str|dict|getenv|getpass|getattr|isinstance")
_PIECE = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_AFFIXES = lazy_pattern(r"^(?:un|mis|mal|re|pre|non|hard|auto|over|url)|(?:s|ly)$")
_FUNCTION_WORDS = frozenset(
    """
    a an the is are was were be been has have had do does did not no and or but if then so to of in on at by
    for from with as it its this that i we you they will would can cannot could should must may please see
    """.split()  # noqa: SIM905
)


@cache
def _word_lists() -> tuple[frozenset[str], frozenset[str]]:
    """The words that are more often English than a password, and the rest: usual passwords, and surnames."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as lists  # 50 ms, so only when a word is in doubt

    english = frozenset(
        (*lists["english_wikipedia"], *lists["us_tv_and_film"], *_STATES, *_FUNCTION_WORDS, *_OF_THE_TRADE)
    )
    return english, frozenset((*lists["passwords"], *lists["surnames"]))


def is_english(word: str) -> bool:
    """Whether it is one word of prose. "dragon" and "hunter" are not, being more often passwords."""
    word = word.rstrip("!?").removesuffix("'s").removesuffix("'re").removesuffix("n't")
    if not (word.isalpha() and (word.islower() or word.istitle() or word.isupper())):
        return False
    english, word = _word_lists()[0], word.lower()
    return word in english or (len(root := _AFFIXES.sub("", word)) > 3 and root in english)


def is_word(word: str) -> bool:
    """Whether it is in any of the word lists."""
    return word.isalpha() and (is_english(word) or word.lower() in _word_lists()[1])


def is_sentence(text: str) -> bool:
    """Whether it has a word that a passphrase would not."""
    words = text.lower().split()
    return not _FUNCTION_WORDS.isdisjoint(words) or (len(words) < 4 and not _STATES.isdisjoint(words))


def is_prose(text: str) -> bool:
    """Whether it is Chinese, an English word, or words that make no passphrase."""
    words = re.sub(f"[{CJK}]+", " ", text).split()
    if len(words) > 2 and not is_sentence(text):
        return False
    is_ordinary = is_word if len(words) > 1 else is_english
    return all(is_ordinary(word) or (word.isalpha() and len(word) <= 3) for word in words)


@lru_cache(maxsize=1_024)
def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret, or says that there is none."""
    if value.startswith(MASK):
        return True
    if len(value) > MAX_NAME_CHARS:
        return False
    return value.lower().strip("()[]<>!") in _STATES or bool(_PLACEHOLDER.fullmatch(value))


def is_resource(value: str) -> bool:
    """Whether it is named as Kubernetes objects, hosts and files are: `tidb-client-tls`."""
    return len(value) <= MAX_NAME_CHARS and bool(_RESOURCE.fullmatch(value) or is_path(value))


def is_name(value: str) -> bool:
    """Whether it reads as the name of something: a resource, a variable, a class or a ticket."""
    if len(value) > MAX_NAME_CHARS:
        return False
    if (is_resource(value) and ("-" in value or _share_in_words(value))) or _is_variable(value):
        return True
    if _EMAIL.fullmatch(value):
        return True
    # "Summer2026" is a password.
    return bool(re.fullmatch(r"[\w.:/'-]*[A-Za-z]", value, re.ASCII)) and _reads_as_words(value)


def is_field(name: str) -> bool:
    """Whether it could name a field: `ssl`, `User Id` or `connect_timeout`, and not what chance makes."""
    return _share_in_words(name) >= 0.5 or bool(_FIELD_START.match(name))


def is_identifier(name: str) -> bool:
    """Whether a programmer could have written it: `getenv`, `db_pass` or `os.environ`."""
    if re.search(r"\d$|\d[a-z]", name) and "64" not in name:  # as people vary a password
        return False
    return _share_in_words(name) >= 0.6 or bool(_SNAKE_CASE.fullmatch(name))


def ends_in_number(value: str) -> bool:
    """Whether it ends as `shop-2026` does, which makes more passwords than names."""
    return bool(re.search(r"[a-z][-_.]\d{3,8}$", value))


def is_quantity(value: str) -> bool:
    """Whether it is a count, a duration, a size, a date or a version."""
    return bool(_QUANTITY.fullmatch(value))


def _reads_as_words(identifier: str) -> bool:
    return len(_PIECE.findall(identifier)) > 1 and _share_in_words(identifier) >= 2 / 3


def _share_in_words(identifier: str) -> float:
    """Short words do not count, since chance makes them."""
    pieces = _PIECE.findall(identifier)
    words = [
        piece for piece in pieces if (len(piece) > 3 and is_word(piece)) or piece.lower() in _OF_THE_TRADE
    ]
    return sum(map(len, words)) / max(1, sum(map(len, pieces)))


def is_path(value: str) -> bool:
    found = _PATH.fullmatch(value)
    return found is not None and (not found["folder"] or _share_in_words(found["folder"]) > 0.5)


def may_be_assigned(value: str) -> bool:
    """Whether it is a secret after `password=`: anything is."""
    return not is_placeholder(value)


def may_be_said(value: str) -> bool:
    """Whether it is a secret after "the password is", where the sentence may just go on."""
    if is_placeholder(value) or len(value) < 4 or is_english(value):
        return False
    if len(value) > MAX_NAME_CHARS:
        return True
    if (is_quantity(value) and not value.isdigit()) or _STANDARD.fullmatch(value):
        return False
    if (goes_on := _GOES_ON.fullmatch(value)) and _share_in_words(goes_on[goes_on.lastindex or 0]) > 0.5:
        return False
    return not (_is_compound(value) or is_path(value) or _is_variable(value))


def _is_compound(value: str) -> bool:
    """`base64-encoded`, `out-of-date` or `stale/wrong`."""
    first, *rest = words = re.split("[-/]", value)
    if all(map(is_english, words)) and any(word in _FUNCTION_WORDS or word in _STATES for word in rest):
        return True
    second = value.partition("-")[2]
    return len(second) > 3 and second.isalpha() and bool(_COMPOUNDS.fullmatch(first)) and is_english(second)


def _is_variable(value: str) -> bool:
    """`DB_PASSWORD`, or a ticket such as `OPS-12`."""
    if not _VARIABLE.fullmatch(value):
        return False
    return "-" in value or any(len(word) > 2 and is_word(word) for word in value.split("_"))


def is_scrambled(value: str) -> bool:
    """Whether it is a secret after "password" alone: it is neither a word, a name nor a quantity."""
    return len(value) >= 6 and may_be_said(value) and not is_name(value)


def is_random(value: str) -> bool:
    """Whether it looks made by a machine, which is all that tells a key from an id or a word."""
    return (
        len(value) >= 12
        and not (value.isdigit() or (value.isalpha() and value.islower()))
        and is_scrambled(value)
        and (len(value) > MAX_NAME_CHARS or not ("://" in value or _share_in_words(value) > 0.6))
    )
