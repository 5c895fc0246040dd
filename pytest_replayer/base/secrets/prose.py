"""The value that a sentence gives a secret's name, in English, Chinese or SQL."""

import re

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks, names
from pytest_replayer.base.secrets.names import Mention
from pytest_replayer.base.secrets.values import NAME_CLOSES, OWN_LINE, SPACE, Secret, Value, value_at
from pytest_replayer.base.text import CJK

_ASIDE = r"(?: ?[(（][^\n()（）]{1,30}[)）])?"
_WHICH = r"(?:(?: that)? (?:I|we|you|they|it)(?: \w{1,20}){1,2}?| \w{2,20}ed| given| sent| here)?"
_WHOSE = rf"""{_ASIDE}{_WHICH}(?: (?:for|of|on|in|to|by)(?: [\w@.'"`%/-]{{1,60}}){{1,4}}?{_ASIDE})?"""
_BECOMES = r"(?:(?: (?:has|have|been|was|is|got|now|just)){0,3} (?:set|reset|changed|updated|rotated))"
_NOW = r"(?: (?:now|still|currently|actually|just))?"
_IS = rf" (?:is|was|are|were|(?:should|must|will) (?:be|have been)|remains){_NOW}"
_GENERATED = r" (?:is |was )?generated for \S{1,100}(?=: )"
_IS_IN_CHINESE = "[已经被就还也都应该现在目前给我改修更设置定重换变写填配的了]{0,6}[是为成]了?|如下"
_SAYS = lazy_pattern(
    rf"(?i){NAME_CLOSES}(?:{_GENERATED}|{_WHOSE}(?:{_BECOMES} (?:to|from|as)|{_IS}|(?=:)| =))"
    rf"(?::? +|:? ?(?=[\"'`])|:\s{{1,3}})|{NAME_CLOSES}{_ASIDE} ?(?:{_IS_IN_CHINESE})[:：]?\s{{0,3}}"
)
_CHANGES = lazy_pattern(r"(?i)\b(?:(?:re)?set|chang|updat|rotat|switch|revert|put)\w* (?:\S+ ){0,4}[`*\"']*$")
_TO = lazy_pattern(rf"{NAME_CLOSES}{_WHOSE}(?: back)? to:? ")
_FROM = lazy_pattern(r" from (?=\S+ to )")
_AND_THEN = lazy_pattern(r"[\"'`]? (?:to|or) ")  # "changed from OLD to NEW"
_LEADS_TO = r" (?:-|contains|equals|holds|decodes to) | ?使?用 ?| \((?=[^\s()]{1,200}\)[.,;]?(?:\s|$))"
_BESIDE = lazy_pattern(rf"{NAME_CLOSES}(?:(?P<verb>{_LEADS_TO})|{SPACE}{{1,80}}|(?<=[{CJK}]))")
_USER_AND = lazy_pattern(r"[A-Za-z][\w.@-]{1,40}(?: / |[/:])(?=\S)")
_LOGS_IN = lazy_pattern(r"\b(?:with|using|login \S+) $")
_WORD = lazy_pattern(r"(?<![\w!@#$%^&*.:=-])[\w!@#%^&*]{8,40}+(?![$:=-]|\.\w)", re.ASCII)
# Rules for passwords ask for both cases, a digit and a symbol. Java prints an object as `Config@1a2b3c4d`.
_BY_THE_RULES = lazy_pattern(
    r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!@#^&*])(?!\*|\w+@(?=.*[a-f])[0-9a-f]{7,8}$)"
)
_SENTENCE_CHARS = 80
_SAID_FIRST = lazy_pattern(r"(?<!\S)(\S+) (?:is|as) (?:the|my|our|its|your) (?:\w+ ){0,2}$")


def in_prose(mention: Mention) -> list[Secret]:
    return _after_verb(mention) or _beside(mention) or _said_first(mention) or _nearby(mention)


def _after_verb(mention: Mention) -> list[Secret]:
    """As in "the password for root is VALUE"."""
    text, kind = mention.text, mention.kind
    says = _SAYS.match(text, mention.end) or _FROM.match(text, mention.end)
    if not says and _CHANGES.search(mention.lead[-80:]):
        says = _TO.match(text, mention.end)
    if not says:
        return []
    user = _USER_AND.match(text, says.end()) if mention.name.lower().startswith("cred") else None
    value = value_at(text, (user or says).end())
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
    if value.quoted and kind is names.PASSWORD and text[gap.end()] in "'\"" and not gap["verb"]:
        return value.secret_if(kind.assigned)
    is_whole_line = OWN_LINE.fullmatch(mention.lead) and text[value.end : value.end + 1] in "\r\n"
    is_login = kind is names.PASSWORD and _LOGS_IN.search(mention.lead[-60:])
    return value.secret_if(kind.said if is_whole_line or is_login else kind.beside)


def _said_first(mention: Mention) -> list[Secret]:
    """As in "VALUE is the root password"."""
    if not (first := _SAID_FIRST.search(mention.lead)):
        return []
    line_start = mention.start - len(mention.lead)
    return value_at(mention.text, line_start + first.start()).secret_if(mention.kind.beside)


def _nearby(mention: Mention) -> list[Secret]:
    """Whatever a line says about a password, a word in it that is made like one is one."""
    if mention.name.lower() not in ("password", "密码"):
        return []
    text, start = mention.text, mention.start - len(mention.lead[-_SENTENCE_CHARS:])
    end = mention.end + len(text[mention.end : mention.end + _SENTENCE_CHARS].partition("\n")[0])
    return [
        Value(*word.span(), word[0]).secret()
        for word in _WORD.finditer(text, start, end + 41)
        if word.start() < end and _BY_THE_RULES.match(word[0])
    ]
