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

_NAMES = (
    *("password", "passwd", "_pwd", "secret", "token", "密码"),
    *("apikey", "api_key", "api-key", "access_key", "secret_key", "private_key"),
)
_VALUE = r"[^\s\"'\\&,;<>()\[\]{}`]"
# After a name, only a value that is quoted, follows `=` or has a digit: "token: expired" is prose.
_ASSIGNED = r"(?:(?:\\?[\"']|\*\*)? {0,9}[:=：](?:\*\*)? {0,9}(?:\\?[\"']|`?(?=[a-z_-]{0,40}\d))|=)"
# A shape is a cue, what follows the cue, and the whole pattern, of which group 1 stays. Searching for a whole
# pattern is slow, so it runs only on text that has, in lower case, the cue and then what follows.
_SHAPES = (
    ("sk-", r"[\w-]{16}", r"()(?<![A-Za-z0-9])sk-[A-Za-z0-9_-]{16,}"),
    *((cue, "", rf"(){cue}\w{{20,}}") for cue in ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_")),
    *((cue, r"\w{16}", rf"()\b{cue.upper()}[A-Z0-9]{{16}}\b") for cue in ("akia", "asia")),
    ("aiza", "", r"()AIza[\w-]{35}"),
    ("xox", "", r"()xox[abprs]-[\w-]{10,}"),
    ("eyj", "", r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (
        "private key",
        "-",
        r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)",
    ),
    ("bearer ", "", r"(?i)(bearer )(?=[a-z]{0,40}[0-9_.~+/=-]{1,40}\w)[\w.~+/=-]{8,}"),
    ("authorization", "", r"(?i)(authorization\W{1,6}(?:basic |token (?=[a-z]{0,40}\d)))[\w+/=-]{8,}"),
    ("cookie: ", "", r"(?i)(cookie: [\w.-]{1,100}=)[^\r\n\"'\\`]{6,}"),
    # As shell commands and database clients take them.
    ("--", "(?:password|token) ", rf"(--(?:password|token) [\"']?)(?!-)(?=[\w-]{{0,40}}\d){_VALUE}{{6,}}"),
    ("mysql ", r".{0,300}-p\S", rf"(\bmysql (?:[^\n|;&]{{0,300}}? )?-p[\"']?){_VALUE}+"),
    (
        "curl ",
        r".{0,300}-u",
        rf"(\bcurl (?:[^\n|;&]{{0,300}}? )?(?:-u|--user) [\"']?[\w.@-]{{1,100}}:){_VALUE}+",
    ),
    ("identified by ", "", r"(?i)(identified by ')[^'\n]{1,200}"),
    ("@tcp", "", r"(\w:)[^\s:\"']{1,200}(?=@tcp\()"),
    ("://", r"[^\s/]{1,300}@", r"(://[^\s/:@\"']{0,100}:)[^\s/\"']{1,200}(?=@)"),
    *((f"{n}=", "", rf"(?i)([?&](?:x-[a-z]+-)?{n}=){_VALUE}{{6,}}") for n in ("key", "sig", "signature")),
    *((name, _ASSIGNED, rf"(?i)({name}{_ASSIGNED}){_VALUE}{{6,}}") for name in _NAMES),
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
        for cue, follows, shape in _SHAPES:
            if cue in lower and re.search(cue + follows, lower, re.ASCII):
                text = re.sub(shape, rf"\1{MASK}", text, flags=re.ASCII)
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
