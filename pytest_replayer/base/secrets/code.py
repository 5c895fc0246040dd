"""Source code, in which a secret is a quoted literal and a bare word is a variable."""

import re

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks, names
from pytest_replayer.base.secrets.names import Mention, secret_name
from pytest_replayer.base.secrets.values import SCHEME, Secret, Value, quoted_value

_DECLARES = lazy_pattern(
    r"\s*(?:\d+[:→\t]\s*)?(?:(?:export |private )?(?:const|let|var|val) |(?:async )?def \w+\()"
)
_OWN = ("self.", "this.", "process.env.")
_IN_CALL = lazy_pattern(r"\w[({][^)}]*$|^\s+[\"']?$")
_ARGUMENT_ENDS = lazy_pattern(r"[,)}]| (?:or|if|\|\|?) ")
_EXPRESSION = lazy_pattern(r"(?P<name>[A-Za-z_][\w.]*)(?P<call>[(\[](?:[A-Za-z_\"'*(\[{)].*)?(?<![)\]]\w))?")
_EXPORTED = lazy_pattern(r"[a-z]+(?:\.[A-Z]\w+)+")  # `cfg.DB.Password`
_HOLDS_ONE = lazy_pattern(r"(?i)(?:key|token|secret|auth|cred[a-z]*|cookie)(?:$|\.)|password\.")
_SETTER = lazy_pattern(r"(?i)(?:^|\.)(?:(?:set|with)\w+|(?:old_)?password)$")
_AFTER_NAME = lazy_pattern(r"[\"'], ?(?=b?[\"'])")
_AFTER_USER = lazy_pattern(r"""(?: ?= ?)?\((?:"[^"\n]{0,100}"|'[^'\n]{0,100}'|[\w.]{1,100}), ?""")


def is_code(mention: Mention, sign: re.Match[str], value: Value) -> bool:
    """Whether a value without quotes is a variable, a type or a call that stands for the secret."""
    found = _EXPRESSION.fullmatch(value.text) or _EXPRESSION.fullmatch(value.text.rstrip(",;)}"))
    if not found or len(found[0]) > looks.MAX_NAME_CHARS:
        return False
    name, lead = found["name"], mention.lead
    if (
        sign["sign"] == ":="
        or _DECLARES.match(lead)
        or name.startswith(_OWN)
        or mention.name.startswith(_OWN)
    ):
        return looks.is_identifier(name)
    is_spaced = bool(sign["before"] and sign["after"])
    is_argument = _IN_CALL.search(lead) and _ARGUMENT_ENDS.match(mention.text, value.start + len(found[0]))
    if name.rpartition(".")[2] == mention.name.rpartition(".")[2]:  # `api_key=api_key`
        return bool(is_spaced or is_argument)
    if not looks.is_identifier(name):
        return False
    is_compound = not (name.isalpha() and name[1:].islower())
    # People make passwords of words, and settings and dumps of objects look like code. No token is so made.
    if mention.kind is not names.PASSWORD:
        is_statement = is_spaced and (lead[:1].isspace() or "." in name) and _HOLDS_ONE.search(name)
        return bool(found["call"] or (is_compound and (is_argument or is_statement)))
    if found["call"]:
        return is_compound or name == "Optional" or (is_spaced and name.islower())
    is_attribute = "." in name and name[0].islower() and not name.replace(".", "").isalpha()
    names_it = any(map(secret_name, name.split(".")))
    return bool(is_spaced or is_argument) and names_it and (is_attribute or bool(_EXPORTED.fullmatch(name)))


def in_call(mention: Mention) -> list[Secret] | None:
    """As in `setPassword("VALUE")`, `getenv("DB_PASSWORD", "VALUE")` and `auth=("user", "VALUE")`.

    None if the name stands in no call.
    """
    text, name, kind, lead, end = mention
    if _SETTER.search(name) and text.startswith("(", end):
        at, test = end + 1, kind.assigned if kind is names.PASSWORD else kind.beside
    elif lead.endswith(('("', "('", "(b'")) and (comma := _AFTER_NAME.match(text, end)):
        at, test = comma.end(), kind.beside if kind.is_sure else kind.said
    elif name.lower().endswith("auth") and (user := _AFTER_USER.match(text, end)):
        at, test = user.end(), looks.may_be_assigned
    else:
        return None
    value = quoted_value(text, at)
    if value and (scheme := SCHEME.match(text, value.start, value.end)):
        value = value.from_place(scheme.end())
    return value.secret_if(test) if value else []
