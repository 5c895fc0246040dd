"""Text inside a string of JSON, Python or a log line, which must be unescaped before it can be read."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|x[0-9a-f]{2}|[nrt\\/"'])""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}

_OPENS = r"(?:(?<![A-Za-z0-9\\])|(?<=\Wb)|(?<=^b))"
_IN_DOUBLE, _IN_SINGLE = (rf"[^{quote}\\\n]*+(?>(?:\\.[^{quote}\\\n]*+)*)" for quote in "\"'")
_CLOSED = rf"""{_OPENS}(?:"{_IN_DOUBLE}"|'{_IN_SINGLE}'|`[^`\n]++`)(?![A-Za-z0-9])"""
# A string that was cut short is known by its escapes. One escaped quote may just be part of a password.
_ESCAPES_FOLLOW = r'(?=[^"\n]*(?:\\n|\\"[^"\n]*\\[n"]))'
_STRING = re.compile(rf"""{_CLOSED}|{_OPENS}(?P<cut>"{_ESCAPES_FOLLOW}{_IN_DOUBLE}\\?(?=\n|\Z))""")
_PASSED = re.compile(rf"""(?>(?:[^"'`]++|{_CLOSED}){{0,1000}})""")
# A string that only names something is read with what follows it: `"password": …`, `"--token", …`.
_NAME = re.compile(r"""(["'`])(?:[\w./-]{1,200}\1|(?:[\w ./()-]|\\u[0-9a-f]{4}){1,80}\1(?=\s*[:=]))""")


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


class QuotedText(NamedTuple):
    """What stands between a pair of quotes."""

    start: int
    end: int
    written: str
    has_escapes: bool  # a shell's single quotes and Markdown's backticks have none

    @property
    def text(self) -> str:
        return unescaped(self.written) if self.has_escapes else self.written

    def places(self) -> Callable[[int], int]:
        """The function from a place in `text` to that place in the text around the quotes."""
        escapes: list[int] = []
        shifts = [0]
        for escape in _ESCAPE.finditer(self.written) if self.has_escapes else ():
            escapes.append(escape.start() - shifts[-1])
            shifts.append(shifts[-1] + len(escape[0]) - 1)
        return lambda at: self.start + at + shifts[bisect_left(escapes, at)]


class QuoteReader:
    """Goes through a text once, from the start of each line that it is asked about."""

    def __init__(self, text: str) -> None:
        self._text, self._read = text, 0

    def skip_to(self, at: int) -> None:
        self._read = max(self._read, at)

    def around(self, at: int) -> QuotedText | None:
        """The quoted text that holds this place, unless it is only a name. Places must come in order."""
        text = self._text
        self.skip_to(text.rfind("\n", self._read, at) + 1)
        while self._read < at:
            passed = _PASSED.match(text, self._read, at)
            assert passed
            start = self._read = passed.end()
            if start == at or text[start] not in "\"'`":
                continue
            string = _STRING.match(text, start)
            self._read = string.end() if string else start + 1
            if string and string.end() > at:
                return self._quoted(string)
        return None

    def _quoted(self, string: re.Match[str]) -> QuotedText | None:
        text, (start, end) = self._text, string.span()
        if _NAME.match(text, start):
            return None
        is_python = text[start] == "'" and text[max(0, start - 2) : start].strip().endswith((*"[{(,:=b",))
        end -= 0 if string["cut"] else 1
        return QuotedText(start + 1, end, text[start + 1 : end], text[start] == '"' or is_python)
