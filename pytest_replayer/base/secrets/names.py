"""Which names are those of secrets, and so what their values must look like to be one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pytest_replayer.base.secrets import looks

Test = Callable[[str], bool]
QUERY_MARKS = ("?", "&", "&amp;")


@dataclass(frozen=True)
class SecretName:
    """The test that a value must pass in each place."""

    assigned: Test  # `name=VALUE`, `name: VALUE`, `--name VALUE`
    said: Test  # "the name is VALUE"
    beside: Test  # "name VALUE"
    is_sure: bool = False  # whatever a team configures under this name is a credential

    def unless_english(self, value: str) -> bool:
        """The test after `name: ` within a line, since in "wrong password: try again" a sentence goes on."""
        return self.assigned(value) and not looks.is_english(value)


class Mention(NamedTuple):
    """A secret's name in a text."""

    text: str
    name: str
    kind: SecretName
    lead: str  # what stands before it on its line
    end: int

    @property
    def start(self) -> int:
        return self.end - len(self.name)


def _is_no_count_or_file(value: str) -> bool:
    is_count = re.fullmatch(r"[\d.,]{1,5}[kKmM]?", value) or looks.is_quantity(value)
    is_file = looks.is_path(value) and "://" not in value
    return looks.may_be_assigned(value) and not (is_count or is_file)


def _is_no_resource(value: str) -> bool:
    return _is_no_count_or_file(value) and (looks.ends_in_number(value) or not looks.is_resource(value))


def _is_no_name(value: str) -> bool:
    return looks.is_scrambled(value) or (looks.ends_in_number(value) and looks.may_be_said(value))


def _is_no_word(value: str) -> bool:
    return looks.is_scrambled(value) and not (value.isalpha() and value[1:].islower() and len(value) < 16)


def never(value: str) -> bool:
    return False


PASSWORD = SecretName(looks.may_be_assigned, looks.may_be_said, _is_no_name, is_sure=True)
TOKEN = SecretName(_is_no_count_or_file, looks.is_scrambled, _is_no_word, is_sure=True)
# In Kubernetes a secret is an object, which these name.
SECRET_OR_ITS_NAME = SecretName(_is_no_resource, looks.is_scrambled, _is_no_word)
PERHAPS = SecretName(looks.is_scrambled, _is_no_word, never)
ANY_KEY = SecretName(looks.is_random, never, never)
COOKIE = SecretName(looks.is_scrambled, never, never)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")
# Words after which a name still means the secret itself.
_SAME = (
    "data|value|string|base|b|hash|plain|raw|old|new|confirm|confirmation|prod|production|staging|dev|test"
)
KEYS = (
    "api|access|secret|private|account|auth|signing|encryption|license|master|shared|subscription|client|app"
    "|application|admin|session|ssh|tls|hmac|unseal|integration"
)
# By how the name ends, with a space between its words. The first that fits decides.
_ENDINGS: list[tuple[str, SecretName | None]] = [
    (
        r"\b(?:page|next|continuation|cursor|resume|sync|idempotency|fencing|per(?: \w+)?"
        r"|[be]os|pad|stop) ?token",
        None,
    ),
    (r"\b(?:native|sha|clear) password", None),  # MySQL's ways to log in
    (r"\b(?:using|has|use|require|requires|need|needs|is|with|no|ask) password", PERHAPS),
    (
        r"pass ?(?:word|wd|phrase|code)|\w ?pwd|\w (?:pass|pw)|(?:require|store|key|ssh|db)pass|masterauth"
        r"|(?:root|bind)pw",
        PASSWORD,
    ),
    (r"密[码碼]|口令|^pwd", PASSWORD),
    (r"^secret|\b(?:tls|pull|existing|cert|ca|from|kubernetes|issuer|password) secret", SECRET_OR_ITS_NAME),
    (rf"secret|token|(?:{KEYS}) ?key|密钥|秘钥|令牌|\bbearer|psk|rediscli auth|erlang cookie", TOKEN),
    (r"cookie", COOKIE),
    (r"\b(?:auth|authorization|credentials?|creds|pass|pw|passwords|dockerconfigjson)", PERHAPS),
    (r"\b(?:(?:api|access|auth|secret) ?(?:keys|tokens)|(?:routing|service) ?key)", ANY_KEY),
]
_ABOUT = re.compile(
    r"\b(?:name|ref|file|path|dir|id|ids|arn|url|uri|endpoint|host|type|policy|method|length|count|at|ttl|env|by"
    r"|expir\w+|version|header|field|prompt|regex|pattern|algorithm|encryption|plugin|command|py|go|js|ts|java"
    r"|time\w*|age|seconds|ms|interval|prefix|suffix)$"
)


@lru_cache(maxsize=4_096)
def secret_name(name: str) -> SecretName | None:
    """None for a name that is not a secret's, such as `secretName`, `max_tokens` or `primary_key`."""
    words = re.sub(rf"(?: (?:{_SAME}))+$", "", " ".join(_WORD.findall(name)).lower())
    if name == "SECRET":  # a variable holds the secret itself
        return TOKEN
    for ending, found in _ENDINGS:
        if re.search(rf"(?:{ending})$", words):
            return found
    if _ABOUT.search(words):
        return None
    if re.search(r"\bpassword ", words):
        return PERHAPS
    is_variable = name.isupper() and "_" in name
    if is_variable and re.search(r"\b(?:token|secret|key)\b", words):
        return None if re.search(r"\b(?:public|start|end|primary|cache|partition) key", words) else ANY_KEY
    return None


def may_name_a_secret(name: str) -> bool:
    """Whether a configured header, query parameter or variable of this name could carry a credential."""
    return bool(re.search(r"(?i)key|token|secret|passw|auth|sig|cookie|credential|code$", name))
