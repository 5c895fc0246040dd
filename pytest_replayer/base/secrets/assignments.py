"""The value after a name's `=` or `:`, in settings, JSON, YAML, headers, addresses and log lines."""

import re

from pytest_replayer.base.secrets import looks, names
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.base.secrets.names import Mention, Test
from pytest_replayer.base.secrets.values import (
    NAME_CLOSES,
    NEXT_FIELD,
    NEXT_PARAMETER,
    NEXT_SETTING,
    OWN_LINE,
    SPACE,
    WIDE_MARKS,
    Secret,
    Value,
    bare_end,
    quoted_value,
    value_at,
)
from pytest_replayer.base.secrets.yaml_values import below_key
from pytest_replayer.base.text import CJK

ASSIGNS = re.compile(
    rf"""{NAME_CLOSES} (?:\ ?[(（][^\n()（）]{{1,30}}[)）](?=[:：]))?  # "Password (prod):"
    (?P<before>{SPACE}{{0,80}}) (?P<sign>(?:=>|:=|->|→)(?=[ "']) | [:=：＝])
    (?:\*\*(?=\s|$) | </(?:b|strong)> | \x1b\[0m)? (?P<after>{SPACE}{{0,200}})
    (?:\[\s*(?=["'][^\n]{{1,300}}["']\s*[,\]]) | [&!][\w!-]{{1,20}}\ (?=["'|>]))?  # a list, or YAML's tag""",
    re.VERBOSE,
)
_SCHEME = re.compile(r"(?i)(?:basic|bearer|token|negotiate|ntlm|api-?key|splunk|ssws|geniekey|oauth) +(?=\S)")
_COOKIE = rf"[\w.-]{{1,100}}=[^\s;{WIDE_MARKS}]*"
_COOKIES = re.compile(rf"{_COOKIE}(?:; ?{_COOKIE})*")
_BARE_IN_JSON = re.compile(r"""[\w.+-]*(?=\s*[,}\]])|(?=[\[{]\s*["'{\]}])""")
_REST_OF_LINE = re.compile(r"[^\r\n]{1,200}?(?=\s+#\s|[ \t]*(?:\r|\n|$))")
_MORE_THAN_A_VALUE = re.compile(rf"\s[(\[|&\\—-]|\s\s|\s[\w.-]+[:=]|[{WIDE_MARKS}]|\s[{CJK}]")
_CHINESE = re.compile(f"[{CJK}]")
_WORKING_FOLDER = ("PWD", "OLDPWD")


def assigned(mention: Mention, sign: re.Match[str]) -> list[Secret]:
    """The secrets after a match of ASSIGNS."""
    text, kind, at = mention.text, mention.kind, sign.end()
    if mention.name in _WORKING_FOLDER and text.startswith(("/", '"/', "'/"), at):
        return []
    if sign["sign"] == ":" and (below := below_key(text, at, len(mention.lead))):
        return below.secret_if(kind.assigned if below.quoted else kind.said)
    in_json = sign[0][0] in "\"'" and sign["sign"] == ":"
    quoted = quoted_value(text, at, in_json=in_json)
    start = quoted.start if quoted else at
    if kind is names.COOKIE and (cookies := _COOKIES.match(text, start)):
        return [_cookies(quoted or Value(*cookies.span(), cookies[0]))]
    if scheme := _SCHEME.match(text, start):
        return _credentials(quoted.from_place(scheme.end()) if quoted else value_at(text, scheme.end()))
    if quoted:
        return quoted.secret_if(kind.assigned)
    if in_json and (bare := _BARE_IN_JSON.match(text, at)):
        return Value(*bare.span(), bare[0]).secret_if(kind.assigned)
    line = _rest_of_line(mention, sign)
    value = line or value_at(text, at, _ends(mention, sign), marks=";" if mention.name[0] == "-" else ".,;:")
    return value.secret_if(_test(mention, sign, value, is_whole_line=bool(line)))


def _ends(mention: Mention, sign: re.Match[str]) -> str:
    """The pattern of what may follow a value with no space between."""
    if mention.lead.endswith(names.QUERY_MARKS):
        return NEXT_PARAMETER
    if mention.lead.endswith(";"):
        return NEXT_SETTING
    return NEXT_FIELD if sign["sign"] == "=" or (sign["sign"] == ":" and not sign["after"]) else ""


def _test(mention: Mention, sign: re.Match[str], value: Value, *, is_whole_line: bool) -> Test:
    kind = mention.kind
    if sign["sign"] == "=":
        if sign["after"] and not sign["before"]:  # the value may be empty, and this the next field
            return names.never if re.match(r"[\w.-]+=[^=]", value.text) else kind.said
        return kind.assigned
    if sign["sign"] in ("->", "→"):
        return kind.beside
    if is_whole_line:
        return kind.assigned
    if sign["sign"] == ":" and not sign["after"]:  # perhaps an ARN, a key of Redis, or a host and its port
        is_arn = kind is names.SECRET_OR_ITS_NAME and mention.lead.endswith(":")
        return names.never if is_arn else kind.said
    return kind.unless_english


def _rest_of_line(mention: Mention, sign: re.Match[str]) -> Value | None:
    """The value, if it is all that follows on a line of settings. Only there may it hold spaces."""
    own_line = OWN_LINE.fullmatch(mention.lead)
    found = _REST_OF_LINE.match(mention.text, sign.end()) if own_line else None
    if (
        not own_line
        or not found
        or _MORE_THAN_A_VALUE.search(rest := found[0])
        or rest.startswith(looks.MASK)
    ):
        return None
    is_variable = mention.name.isupper()
    has_next_field = bare_end(rest, 0, _ends(mention, sign)) < bare_end(rest, 0, "")
    if has_next_field and not is_variable and not sign["after"]:
        return None
    is_yaml = bool(own_line["indent"] and not own_line["lead"]) and sign["sign"] == ":"
    if len(words := rest.split()) > 1:
        is_passphrase = len(words) > 2 and all(map(looks.is_word, words))
        if looks.is_sentence(rest) or not (is_yaml or is_passphrase):
            return None
    elif _CHINESE.search(rest) and not (is_yaml or is_variable):
        return None
    return None if looks.is_placeholder(rest.rstrip(".,;")) else Value(*found.span(), rest)


def _credentials(value: Value) -> list[Secret]:
    """What follows a scheme such as `Basic`, which may encode a user and a password."""
    password = from_base64(value.text).partition(":")[2]
    return [found._replace(values=(*found.values, password)) for found in value.secret_if(looks.may_be_said)]


def _cookies(header: Value) -> Secret:
    values = [pair.partition("=")[2] for pair in header.text.split(";")]
    return Secret(header.start, header.end, (*header.secret().values, *filter(looks.is_random, values)))
