"""What only a whole command line shows to be secret, as does `kubectl get secret db -o jsonpath=…`."""

import json
import re
import shlex
from contextlib import suppress

from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.snapshots.records import Json
from pytest_replayer.transcripts.masked import bare_secret
from pytest_replayer.transcripts.model import ToolCall

_KUBERNETES_SECRET = re.compile(r"(?i)(?:.*,)?secrets?(?:[/.,].*)?")
_ITS_DATA = re.compile(r"""[.:"']data\b""")  # in a JSONPath, a template or a column


def learn_from_arguments(words: list[str]) -> None:
    """Word by word, nothing shows what `login -p …` holds."""
    learn([shlex.join(words)])


def learn_from_stdin(words: list[str], content: bytes) -> None:
    """As for `login --password-stdin`."""
    options = " ".join(word.removesuffix("-stdin") for word in words if word.startswith("-"))
    if secret := bare_secret(ToolCall("", options, result=content.decode(errors="replace"))):
        _learn([secret])


def without_asked_secrets(words: list[str], out: bytes, err: bytes, *, has_failed: bool) -> Json:
    """What replaces parts of the reply, if anything. The secrets are masked elsewhere too from now on."""
    stdout = out.decode(errors="replace")
    if any(map(_KUBERNETES_SECRET.fullmatch, words)):
        if has_failed:  # for a template that does not fit, kubectl prints the whole object
            quoted = re.findall(r'"([\w+/=]{8,})"', stdout + err.decode(errors="replace"))
            _learn(list(filter(from_base64, quoted)))
        if any(map(_ITS_DATA.search, words)):
            return _without_any_value(stdout)
    secret = bare_secret(ToolCall(words[0], " ".join(words[1:]), result=stdout, failed=has_failed))
    if not secret:
        return {}
    _learn([secret])
    return {"stdout": stdout.replace(secret, MASK)} | ({"base64": True} if from_base64(secret) else {})


def _without_any_value(stdout: str) -> Json:
    """A template may lay the values out in any way, so only a JSON object's keys are known to be harmless."""
    with suppress(ValueError, RecursionError):
        data = json.loads(stdout)
        if isinstance(data, dict) and all(map(_is_encoded, data.values())):
            _learn(list(data.values()))
            return {"stdout": json.dumps(dict.fromkeys(data, MASK))}
    words = stdout.split()
    if all(map(_is_encoded, words)) and any(map(from_base64, words)):
        _learn(words)
        return {"stdout": re.sub(r"\S+", MASK, stdout), "base64": True}
    _learn([word for word in words if from_base64(word) or len(words) == 1])
    return {"stdout": re.sub(r".+", MASK, stdout)}


def _is_encoded(value: object) -> bool:
    return (
        isinstance(value, str) and len(value) % 4 == 0 and bool(re.fullmatch(r"[A-Za-z0-9+/]*={0,2}", value))
    )


def _learn(secrets: list[str]) -> None:
    learn({"password": value} for secret in secrets for value in (secret, from_base64(secret)))
