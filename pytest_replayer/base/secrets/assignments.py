"""The value after a name's `=` or `:`, in settings, JSON, YAML, headers, addresses and log lines."""

import re
from collections.abc import Iterator

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks, names
from pytest_replayer.base.secrets.code import is_code
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.base.secrets.names import Mention, Test
from pytest_replayer.base.secrets.values import (
    NAME_CLOSES,
    NEXT_FIELD,
    NEXT_PARAMETER,
    NEXT_SETTING,
    OWN_LINE,
    SCHEME,
    SPACE,
    WIDE_MARKS,
    Secret,
    Value,
    bare_end,
    quoted_value,
    value_at,
)
from pytest_replayer.base.secrets.yaml_values import below_key, items_below
from pytest_replayer.base.text import CJK

ASSIGNS = lazy_pattern(
    rf"""{NAME_CLOSES} (?:(?:\ ?[(（][^\n()（）]{{1,30}}[)）] | (?<=[Kk]ey)\ \d)(?=[:：]))?  # "Key (prod):"
    (?P<before>{SPACE}{{0,80}}) (?P<sign>(?:=>|:=|->|→)(?=[ "']) | [:=：＝])
    (?:\*\*(?=\s|$) | </(?:b|strong)> | \x1b\[0m)? (?P<after>{SPACE}{{0,200}})
    (?:(?P<list>\[)\s*(?=["'][^\n]{{1,300}}["']\s*[,\]]) | [&!][\w!-]{{1,20}}\ (?=["'|>])  # YAML's tags
    | (?<=:\ )(?:&[A-Za-z_-]{{1,40}}|!!str)\ (?=\S+(?:\r?\n|$)))?""",
    re.VERBOSE,
)
_COOKIE = rf"[\w.-]{{1,100}}=[^\s;{WIDE_MARKS}]*"
_COOKIES = lazy_pattern(rf"{_COOKIE}(?:; ?(?!(?i:path|domain|expires|max-age|samesite)=){_COOKIE})*")
_BARE_IN_JSON = lazy_pattern(r"""[\w.+-]*(?=\s*[,}\]])|(?=[\[{]\s*["'{\]}])""")
_REST_OF_LINE = lazy_pattern(r"[^\r\n]{1,200}?(?=\s+#\s|[ \t]*(?:\r|\n|$))")
_MORE_THAN_A_VALUE = lazy_pattern(rf"\s[(\[|&\\—-]|\s\s|\s[\w.-]+[:=]|[{WIDE_MARKS}]|\s[{CJK}]")
_CHINESE = lazy_pattern(f"[{CJK}]")
_NEXT_ITEM = lazy_pattern(r""".,\s*(?=["'])""")
_NEW_VALUE = lazy_pattern(r""". (?:->|=>|→) (?=["'])""")  # as a plan or a diff shows a change
_SPACED_SETTING = lazy_pattern(rf"[^\s;]++(?: [^\s;=]++){{1,5}}(?={NEXT_SETTING})")
_BAD = lazy_pattern(r"(?i)\b(?:invalid|expired|bad|missing|unexpected|unknown) $")
_FAILED_TO = lazy_pattern(
    r"(?i)\b(?:(?:failed|unable) to|cannot|could not|error)(?: (?!with|using)\w+){1,3} $"
)
_GO_TEST = lazy_pattern(r"PASS: Test")
_WORKING_FOLDER = ("PWD", "OLDPWD")


def assigned(mention: Mention, sign: re.Match[str]) -> list[Secret]:
    """The secrets after a match of ASSIGNS."""
    text, kind, at = mention.text, mention.kind, sign.end()
    if mention.name in _WORKING_FOLDER and text.startswith(("/", '"/', "'/"), at):
        return []
    if _GO_TEST.match(text, mention.start):
        return []
    if sign["sign"] == ":" and (items := items_below(text, at)):
        return [secret for item in items for secret in item.secret_if(kind.unless_english)]
    if sign["sign"] == ":" and (below := below_key(text, at, len(mention.lead))):
        if below.quoted:
            return below.secret_if(kind.assigned)
        return [] if is_code(mention, sign, below) else below.secret_if(kind.said)
    if "map[" in mention.lead and text.startswith(":[", sign.start()):  # as Go prints headers
        at += 1
    in_json = sign[0][0] in "\"'" and sign["sign"] == ":"
    quoted = quoted_value(text, at, in_json=in_json)
    start = quoted.start if quoted else at
    if kind is names.COOKIE and (cookies := _COOKIES.match(text, start)):
        return [_cookies(quoted or Value(*cookies.span(), cookies[0]))]
    if scheme := SCHEME.match(text, start):
        return _credentials(quoted.from_place(scheme.end()) if quoted else value_at(text, scheme.end()))
    if quoted:
        return [secret for item in _series(text, quoted, sign) for secret in item.secret_if(kind.assigned)]
    if in_json and (bare := _BARE_IN_JSON.match(text, at)):
        value = Value(*bare.span(), bare[0])
        return [] if is_code(mention, sign, value) else value.secret_if(kind.assigned)
    if mention.lead.endswith(";") and (setting := _SPACED_SETTING.match(text, at)):
        return Value(*setting.span(), setting[0]).secret_if(kind.assigned)
    if sign["sign"] == ":" and not sign["after"] and _only_joins(mention, at):
        return []
    word = value_at(text, at, _ends(mention, sign), marks=";" if mention.name[0] == "-" else ".,;:")
    if is_code(mention, sign, word):
        return []
    line = _rest_of_line(mention, sign)
    return (line or word).secret_if(_test(mention, sign, line or word, is_whole_line=bool(line)))


def _only_joins(mention: Mention, at: int) -> bool:
    """Whether a colon without a space is that of an ARN, a longer name or the shell's `${NAME:?message}`.

    This is asked before the value is read, or a long run of such names would be read once for each.
    """
    if mention.kind is names.SECRET_OR_ITS_NAME and mention.lead.endswith(":"):
        return True
    if mention.lead.endswith("${") and mention.text.startswith("?", at):
        return True
    return mention.kind.said is names.never and not OWN_LINE.fullmatch(mention.lead)


def _series(text: str, first: Value, sign: re.Match[str]) -> Iterator[Value]:
    """A quoted value, and the rest of its list or the value that it changes to."""
    value: Value | None = first
    while value:
        yield value
        gap = (_NEXT_ITEM if sign["list"] else _NEW_VALUE).match(text, value.end)
        value = quoted_value(text, gap.end(), in_json=True) if gap else None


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
    if sign["sign"] == ":" and not sign["after"]:  # perhaps a key of Redis, or a host and its port
        return kind.said
    return names.never if _is_reason(mention, value.text) else kind.unless_english


def _is_reason(mention: Mention, value: str) -> bool:
    """Whether it says why something failed, as in "cannot read token: EOF"."""
    lead = mention.lead[-60:]
    if mention.name == "token" and _BAD.search(lead):
        return looks.is_name(value) and not looks.ends_in_number(value)
    return bool(_FAILED_TO.search(lead)) and "-" not in value and not looks.is_scrambled(value)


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
