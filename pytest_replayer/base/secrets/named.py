"""The value of a secret's name, in whichever layout the two stand."""

import re
import string
from collections.abc import Iterator

from pytest_replayer.base.secrets import names
from pytest_replayer.base.secrets.assignments import ASSIGNS, assigned
from pytest_replayer.base.secrets.code import in_call
from pytest_replayer.base.secrets.escapes import unescaped
from pytest_replayer.base.secrets.names import Mention, secret_name
from pytest_replayer.base.secrets.prose import in_prose
from pytest_replayer.base.secrets.tables import in_table
from pytest_replayer.base.secrets.values import NEAR_CHARS, Secret, Value, line_before, word_at

_NAME_CHARS = string.ascii_letters + string.digits + "_.-"
_NAME_END = re.compile(r"[^\x00-\x7f]{2}|(?:\\+u[0-9a-f]{4}){2}|[\w.-]{0,60}[A-Za-z0-9]", re.ASCII)
_WORD_BEFORE = re.compile(r"[A-Za-z]+ $")
_IN_QUERY = ("key", "sig", "signature")  # these name a secret only in a URL

_AFTER_OPTION = re.compile(
    r"""(?:["'],\s{0,80} | ["']?\r?\n\ *-\  | \ +\\\r?\n\ * | \ +)  # in a list, in YAML, or in a shell
    (?!--[a-z] | -[a-zA-Z]\s | [|<>&]+\s)""",
    re.VERBOSE,
)
_ELEMENT = re.compile(
    r"(?: [^<>\n]{0,100})?>\s{0,80}(?:<!\[CDATA\[)?([^\n]{1,500}?|[^\n<]++)(?:\]\]>)?\s{0,80}</[\w:.-]+>"
)
_OPENS_ELEMENT = re.compile(r"<(?:\w+:)?$")
_ESCAPED_VALUE = re.compile(
    r"%3[Dd]([\w.~%*+-]{1,2000}?)(?=%26|[^\w.~%*+-]|$)|&quot;: ?&quot;(.{1,2000}?)&quot;"
)
_SIGNS = re.compile(r"""(?i)\b(?:jwt|hmac|session|webhook|oauth2?|client_?id)["']?:""")
# A record with a name and a value, as in a container's `env`: in YAML, JSON, XML or a Go dump.
_AS_NAME_FIELD = re.compile(r"""(?i)(?:name|key|path)["']?(?: ?[:=] *|>)["']?[\w/]*$""")
_VALUE_FIELD_AFTER = re.compile(
    r"""(?:["']?(?:</\w+>)?,? | (?P<nested>["']?:\s{0,80}\{?)) \s{0,80}
    (?:["']?(?:type|description|version|sensitive)["']?:\ ?[^\n,]{1,100},?\s{0,80}){0,2}
    (?:<(?=value>) | ["']?) (?P<field>(?:parameter)?value) (?=>|["']?\ ?[:=])""",
    re.VERBOSE | re.IGNORECASE,
)
_VALUE_FIELD_BEFORE = re.compile(
    r"""(?:- |\{\s*)["']?(?P<field>value)["']?: ?[^\n]+?(?:,\s*|\s+)["']?name["']?: ?["']?$"""
)


def after_name(text: str, at: int) -> Iterator[Secret]:
    """The secrets that belong to the name around this place."""
    before, tail = line_before(text, at), _NAME_END.match(text, at)
    assert tail
    lead = before.rstrip(_NAME_CHARS) if text[at] in _NAME_CHARS else before
    name = unescaped(before[len(lead) :] + tail[0])
    if name.lower() in ("key", "keys") and (word := _WORD_BEFORE.search(lead[-20:])):  # "API key"
        name, lead = word[0] + name, lead.removesuffix(word[0])
    kind = secret_name(name)
    if kind is None and lead.endswith(names.QUERY_MARKS) and name.lower().endswith(_IN_QUERY):
        kind = names.PERHAPS
    if kind is names.SECRET_OR_ITS_NAME and _is_signing_secret(text, at, tail.end()):
        kind = names.TOKEN
    if lead.endswith(".io/") and name.endswith("-secret"):  # an annotation that names an object
        kind = names.SECRET_OR_ITS_NAME
    if kind is not None and not lead.endswith("://"):  # there it is a host, or a user whose password follows
        mention = Mention(text, name, kind, lead, tail.end())
        yield from _value_of(_value_field(mention) or mention)


def _is_signing_secret(text: str, at: int, end: int) -> bool:
    """Whether this `secret` is a setting of a program, and not an object of Kubernetes."""
    return text.startswith(" = ", end) or bool(_SIGNS.search(text, max(0, at - 80), at))


def _value_field(mention: Mention) -> Mention | None:
    """The `value` field of the record that the name is of. It stands in for the name."""
    text, start = mention.text, mention.start
    found = _VALUE_FIELD_AFTER.match(text, mention.end)
    if found and found["nested"]:
        is_inside = "{" in found["nested"] or len(line_before(text, found.start("field"))) > len(mention.lead)
        found = found if is_inside else None
    elif _AS_NAME_FIELD.search(mention.lead[-40:]):
        found = found or _VALUE_FIELD_BEFORE.search(text, max(0, start - NEAR_CHARS), start)
    else:
        return None
    if found is None:
        return None
    return mention._replace(
        name="value", lead=line_before(text, found.start("field")), end=found.end("field")
    )


def _value_of(mention: Mention) -> list[Secret]:
    """The first layout that fits decides."""
    text, name, kind, lead, end = mention
    if found := (_ELEMENT if _OPENS_ELEMENT.search(lead[-20:]) else _ESCAPED_VALUE).match(text, end):
        group = found.lastindex or 0
        return Value(*found.span(group), found[group]).secret_if(kind.assigned)
    if (arguments := in_call(mention)) is not None:
        return arguments
    if sign := ASSIGNS.match(text, end):
        return assigned(mention, sign)
    if name.startswith("-") and (option := _AFTER_OPTION.match(text, end)):
        value = word_at(text, option.end())
        return value.secret_if(kind.assigned if value.quoted else kind.unless_english)
    return in_table(mention) or in_prose(mention)
