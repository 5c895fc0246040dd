"""Masking secrets before a file, a log, a model or GitHub sees them.

What is secret holds for the whole process: a token that one part learns is masked in the output of all.
"""

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from pytest_replayer.text import compile_pattern

MASK = "[REDACTED]"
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

_NAMES = ("password", "passwd", "secret", "token", "apikey", "api_key", "api-key", "access_key")
_VALUE = r"[^\s\"'\\&,;<>()\[\]{}`]"
# Each shape runs only on text that holds one of its lower-case cues; group 1 is what stays.
_SHAPES = (
    (("sk-",), r"()(?<![A-Za-z0-9])sk-[A-Za-z0-9_-]{16,}"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"()(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{20,}",
    ),
    (("akia", "asia"), r"()(?<![A-Z0-9])A[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),
    (("aiza",), r"()AIza[A-Za-z0-9_-]{35}"),
    (("xox",), r"()xox[abprs]-[A-Za-z0-9-]{10,}"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("private key",), r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"),
    (("bearer ",), r"(?i)(bearer )(?=[a-z]{0,40}[0-9_.~+/=-]+\w)[a-z0-9_.~+/=-]{8,}"),
    (("basic ",), r"(?i)(authorization\W{1,6}basic )[a-z0-9+/=]{8,}"),
    (("://",), r"(://[^\s/:@\"']{0,100}:)[^\s/@\"']{1,200}(?=@)"),
    (("key=", "sig=", "signature="), rf"(?i)([?&](?:key|sig|[a-z-]{{0,10}}signature)=){_VALUE}{{6,}}"),
    # After a name, only a value that is quoted, follows `=` or has a digit: "token: expired" is prose.
    (
        _NAMES,
        rf"(?i)((?:{'|'.join(_NAMES)})"
        rf"(?:\\?[\"']? ?[:=：] ?\\?[\"']|=|: ?(?=[a-z_-]{{0,40}}\d))){_VALUE}{{6,}}",
    ),
)

_secrets: list[str] = []
_team_patterns: list[str] = []


def configure(patterns: Iterable[str], variables: Iterable[str]) -> None:
    """Take a team's own patterns, and remember the well-known variables and the named ones."""
    _team_patterns[:] = patterns
    for name in (*SECRET_VARIABLES, *variables):
        remember(os.environ.get(name, ""))


def remember(secret: str) -> None:
    """Mask this value from now on. Placeholders such as `ollama` or `x` would only garble prose."""
    secret = secret.strip()
    if secret not in _secrets and (len(secret) >= 8 or (len(secret) >= 5 and not secret.isalpha())):
        _secrets[:] = sorted({*_secrets, secret, quote(secret, safe="")}, key=len, reverse=True)


def remember_url(url: str) -> None:
    """Mask the credentials that a configured address carries."""
    parts = urlsplit(url)
    remember(parts.password or "")
    for name, value in parse_qsl(parts.query):
        if is_secret_name(name):
            remember(value)


def is_secret_name(name: str) -> bool:
    """Whether a header or query parameter of this name carries a credential."""
    return bool(re.search(r"(?i)key|token|secret|passw|auth|sig|cookie|credential|code$", name))


def mask(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    if len(text) >= 10:
        lower = text.lower()
        for cues, shape in _SHAPES:
            for cue in cues:
                if cue in lower:
                    text = re.sub(shape, rf"\1{MASK}", text)
                    break
    for pattern in _team_patterns:
        text = compile_pattern(pattern).sub(MASK, text)
    # Half a surrogate pair, left by a tool that cut its output, cannot be stored as UTF-8.
    return text if text.isascii() else text.encode(errors="replace").decode()


def mask_data(data: Any) -> Any:
    """Mask every string in JSON-like data, and the values of keys such as `password`."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, list):
        return [mask_data(item) for item in data]
    if isinstance(data, dict):
        return {
            mask(str(key)): MASK
            if isinstance(value, str) and str(key).lower().endswith(_NAMES)
            else mask_data(value)
            for key, value in data.items()
        }
    return data
