"""The value that a sentence gives a secret's name, in English, Chinese or SQL."""

import re

from pytest_replayer.base.secrets import looks, names
from pytest_replayer.base.secrets.names import Mention
from pytest_replayer.base.secrets.values import NAME_CLOSES, OWN_LINE, SPACE, Secret, value_at
from pytest_replayer.base.text import CJK

_WHOSE = r"""(?: (?:for|of|on|in|to)(?: [\w@.'"`%/-]{1,60}){1,4}?)?"""
_BECOMES = r"(?:(?: (?:has|have|been|was|is|got|now|just)){0,3} (?:set|reset|changed|updated|rotated))"
_IS = r" (?:is|was|are|were|(?:should|must|will) be|remains)(?: (?:now|still|currently|actually|just))?"
_IS_IN_CHINESE = "[已经被就还也都应该现在目前给我改修更设置定重换变的了]{0,6}[是为成]了?|如下"
_SAYS = re.compile(
    rf"(?i){NAME_CLOSES}{_WHOSE}(?:{_BECOMES} (?:to|from|as)| to|{_IS}|(?=:)| =)"
    rf"(?::? +|:? ?(?=[\"'`])|:\s{{1,3}})|{NAME_CLOSES} ?(?:{_IS_IN_CHINESE})[:：]?\s{{0,3}}"
)
_FROM = re.compile(r" from (?=\S+ to )")
_AND_THEN = re.compile(r"[\"'`]? (?:to|or) ")  # "changed from OLD to NEW"
_BESIDE = re.compile(rf"{NAME_CLOSES}(?:{SPACE}{{1,80}}|\((?=')|(?<=[{CJK}]))")
_SAID_FIRST = re.compile(r"(?<!\S)(\S+) (?:is|as) (?:the|my|our|its|your) (?:\w+ ){0,2}$")


def in_prose(mention: Mention) -> list[Secret]:
    return _after_verb(mention) or _beside(mention) or _said_first(mention)


def _after_verb(mention: Mention) -> list[Secret]:
    """As in "the password for root is VALUE"."""
    text, kind = mention.text, mention.kind
    if not (says := _SAYS.match(text, mention.end) or _FROM.match(text, mention.end)):
        return []
    value = value_at(text, says.end())
    is_sure = value.quoted and kind is names.PASSWORD and not looks.is_name(value.text)
    found = value.secret_if(kind.assigned if is_sure else kind.said)
    if found and (then := _AND_THEN.match(text, value.end)):
        found += value_at(text, then.end()).secret_if(kind.beside)
    return found


def _beside(mention: Mention) -> list[Secret]:
    """As in "with password VALUE", SQL's `PASSWORD 'VALUE'`, and a line that is only `requirepass VALUE`."""
    text, kind = mention.text, mention.kind
    if not (gap := _BESIDE.match(text, mention.end)):
        return []
    value = value_at(text, gap.end())
    if value.quoted and kind is names.PASSWORD and text[gap.end()] in "'\"":
        return value.secret_if(kind.assigned)
    is_whole_line = OWN_LINE.fullmatch(mention.lead) and text[value.end : value.end + 1] in "\r\n"
    return value.secret_if(kind.said if is_whole_line else kind.beside)


def _said_first(mention: Mention) -> list[Secret]:
    """As in "VALUE is the root password"."""
    if not (first := _SAID_FIRST.search(mention.lead)):
        return []
    line_start = mention.start - len(mention.lead)
    return value_at(mention.text, line_start + first.start()).secret_if(mention.kind.beside)
