"""Where a value starts and ends: at its quotes, or else where the text around it takes over."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.base.secrets.escapes import unescaped
from pytest_replayer.base.text import CJK

NEAR_CHARS = 300  # how far a name, a command or an open bracket may stand from its value

WIDE_MARKS = "\u2014\u2018\u2019\u201c\u201d\u2026\u3000-\u303f\uff01-\uff65"
SPACE = r"[ \t\u00a0\u3000]"
# Colours, emphasis and quotes that close after a name.
NAME_CLOSES = r"(?:\x1b\[[\d;]{0,12}m|\*\*|</(?:b|strong|code)>|[\"'`\]”」]){0,4}"
SCHEME = lazy_pattern(
    r"(?i)(?:basic|bearer|token|negotiate|ntlm|api-?key|splunk|ssws|geniekey|oauth) +(?=\S)"
)
# All that may stand before a name on a line of settings.
OWN_LINE = lazy_pattern(r"(?P<indent>[ \t]*+)(?P<lead>(?:[-+*>#] ?|\d++[:→\t] *+|export |ENV |set ){0,4})")
# What may follow a value with no space between. A value may hold these too, so `field` must read as words.
_FIELD = r"[A-Za-z][\w.-]{0,40}(?: [A-Z][A-Za-z]{1,20}){0,3}"
_MARKUP = r"</[a-z]\w{0,20}>|<br ?/?>|&amp;"
NEXT_FIELD = rf"(?:[;&|]|(?P<comma>,))(?P<field>{_FIELD})(?:=|(?(comma):(?!//)|=))|{_MARKUP}"
NEXT_SETTING = rf";(?P<field>{_FIELD})="
NEXT_PARAMETER = rf"&(?:[a-z_.]{{1,40}}|(?P<field>{_FIELD}))=|{_MARKUP}"
_TRAILING = rf"[,;.:)\]}}>*`'\"/]*(?:[\s\x1b{WIDE_MARKS}{CJK}]|$)"
_AFTER_QUOTE = (
    rf"(?={_TRAILING}|[)\]}}]*[,;&]\s?[\"'{{\[]|[)\]}}]*[,;&] ?[A-Za-z][a-z_]{{2,30}}[=:]|/?><|\)\.\w)"
)
# A quote inside a value is escaped, doubled, or not at the end of a word. The shell writes it as '\''.
_QUOTED = lazy_pattern(
    rf"""[bfruN]?(?:"((?>(?:[^"\n\\]++|\\.)*))"{_AFTER_QUOTE}|"((?:[^\n\\]|\\.){{1,100}}?)"{_AFTER_QUOTE}"""
    rf"""|'((?>(?:'\\''|'"'"'|''|[^\n']){{0,8000}}))'{_AFTER_QUOTE}"""
    rf"""|'([^\n]{{0,100}}?[^\\\n])'{_AFTER_QUOTE})"""
    rf"""|(?:`([^\n]{{1,300}}?)`|\*\*(\S{{1,300}}?)\*\*){_AFTER_QUOTE}"""
    r"|[“‘「『]([^\n”’」』]{1,300})[”’」』]"
)
_JSON_STRING = lazy_pattern(
    r"""(?:"((?>(?:[^"\\\n]++|\\.)*))"|'((?>(?:[^'\\\n]++|\\.)*))')(?=\s*(?:[,}\]]|$))"""
)
_WITH_SPACES = lazy_pattern(
    r"\$?\{\{ [^\n]{1,200}?\}\}|\$\([a-z]+ [^\n]{1,200}?\)|<[a-z]+ [^\n>]{1,200}>|\d+ bytes\b"
    r"|\((?:sensitive|known after) \w+\)"
)
_CLOSER = lazy_pattern(rf"""[^\s{CJK}]{{0,2000}}?[)\]}}>"'`*]""")
_NEXT_BRACKET = r"[)\]}],?[(\[{]"
_WORD_GOES_ON = lazy_pattern(r"[)\]}]*[,;&][\"'{\[]\S")  # to a shell, a quote does not end a word
_QUOTE_IN_QUOTES = lazy_pattern(r"""'\\''|'"'"'|''""")


class Secret(NamedTuple):
    """A span to hide, and the values to look for in the rest of the conversation."""

    start: int
    end: int
    values: tuple[str, ...]


class Value(NamedTuple):
    start: int
    end: int
    text: str
    quoted: bool = False

    def from_place(self, start: int) -> "Value":
        return self._replace(start=start, text=self.text[start - self.start :])

    def secret_if(self, test: Callable[[str], bool]) -> list[Secret]:
        return [self.secret()] if self.text and test(self.text) else []

    def secret(self) -> Secret:
        return Secret(self.start, self.end, _meanings(self.text, self.quoted))


def _meanings(written: str, quoted: bool) -> tuple[str, ...]:
    """What a value may stand for, once the escapes that its place may have are undone."""
    meanings = {written}
    if not written.isalnum() and quoted:
        meanings |= {unescaped(written), _QUOTE_IN_QUOTES.sub("'", written)}
    elif not written.isalnum():
        meanings |= {written.rstrip(".,;:"), written.replace("\\", ""), unquote(written)}
    if len(written) % 4 == 0 and len(decoded := from_base64(written)) > 3 and decoded.isascii():
        meanings.add(decoded)
    return tuple(meanings)


def line_before(text: str, at: int) -> str:
    """What stands on the line before that place, as far as it is near."""
    return text[max(0, at - NEAR_CHARS) : at].rpartition("\n")[2]


def quoted_value(text: str, at: int, *, in_json: bool = False) -> Value | None:
    found = (_JSON_STRING.match(text, at) if in_json else None) or _QUOTED.match(text, at)
    if not found or not found.lastindex:
        return None
    return Value(*found.span(found.lastindex), found[found.lastindex], quoted=True)


def value_at(text: str, at: int, ends: str = "", marks: str = ".,;:") -> Value:
    """The value that starts there. A bare one also stops at `ends`, and leaves out one last of `marks`."""
    if found := quoted_value(text, at):
        return found
    if whole := _WITH_SPACES.match(text, at):
        return Value(at, whole.end(), whole[0])
    if text.startswith(looks.MASK, at):
        return Value(at, at, looks.MASK)
    return _bare_value(text, at, ends, marks)


def _bare_value(text: str, at: int, ends: str, marks: str) -> Value:
    open_marks = _open_marks(line_before(text, at)) if _CLOSER.match(text, at) else []
    if not set(")]}").isdisjoint(open_marks):
        ends = "|".join(filter(None, (ends, _NEXT_BRACKET)))
    bare = text[at : bare_end(text, at, ends)]
    closed = inner = bare[:-1] if bare.endswith(tuple(".,;:")) else bare
    while inner and inner[-1] in open_marks:
        open_marks.remove(inner[-1])
        inner = inner[:-1]
    if inner != closed or bare.endswith(tuple(marks)):
        bare = inner
    return Value(at, at + len(bare), bare)


def bare_end(text: str, at: int, ends: str) -> int:
    """Where a value without quotes stops: at a space, at Chinese, or at the pattern `ends`."""
    while stop := _stops(ends).search(text, at):
        if not (field := stop.groupdict().get("field")) or looks.is_field(field):
            return stop.start()
        at = stop.start() + 1
    return len(text)


@cache
def _stops(ends: str) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, (rf"[\s\x00-\x1f{WIDE_MARKS}{CJK}]", ends))))


def word_at(text: str, at: int) -> Value:
    """The argument of a command that starts there. In "--token option." the full stop is the sentence's."""
    value = value_at(text, at, marks=";")
    if value.quoted and _WORD_GOES_ON.match(text, value.end + 1):
        is_listed = text[max(0, at - 80) : at].rstrip().endswith(",")
        return value if is_listed else _bare_value(text, at, "", ";")
    return (
        value_at(text, at)
        if value.text.endswith(tuple(".,:")) and looks.is_english(value.text[:-1])
        else value
    )


def _open_marks(before: str) -> list[str]:
    """The brackets and quotes that the text before a value has yet to close."""
    marks = [quote for quote in "\"'`" if before.count(quote) % 2]
    for opener, closer in ("()", "[]", "{}", "<>"):
        marks += [closer] * (before.count(opener) - before.count(closer))
    return [*marks, "*", "*"] if before.count("**") % 2 else marks
