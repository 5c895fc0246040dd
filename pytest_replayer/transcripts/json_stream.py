"""JSON, or JSON Lines, one value at a time, so that a long log is never in memory twice."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_replayer.transcripts.values import TOO_DEEP

_START = re.compile(r"[^\s\ufeff]")
_LINE_OF_JSON = re.compile(r'^\ufeff?(?:\{\s*"|\[\s*\{)', re.MULTILINE)
_DECODER = json.JSONDecoder()


class BrokenJson(ValueError):
    pass


class JsonStream:
    """With `among_logs`, lines that start no object or list of objects are passed over."""

    def __init__(self, text: str, *, among_logs: bool = False) -> None:
        self._text, self._next = text, _LINE_OF_JSON if among_logs else _START
        self._at: int | None = None
        self.characters = 0  # how much of the text was JSON

    @property
    def line(self) -> int | None:
        """Where the value in hand starts, or where the JSON broke."""
        return None if self._at is None else self._text.count("\n", 0, self._at) + 1

    def __iter__(self) -> Iterator[Any]:
        end = 0
        while found := self._next.search(self._text, end):
            start = found.start()
            if found[0].startswith("\ufeff"):
                start += 1
            self._at = start
            try:
                value, end = _DECODER.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                raise self._broken(error) from None
            except RecursionError:
                raise BrokenJson(TOO_DEEP) from None
            except ValueError:
                raise BrokenJson("a number has thousands of digits") from None
            self.characters += end - start
            if self.characters == end - start and not _START.search(self._text, end):
                # A lone document has no line worth naming, and its text can be freed.
                self._at, self._text, found = None, "", None
            yield value
        self._at = None

    def _broken(self, error: json.JSONDecodeError) -> BrokenJson:
        last = len(self._text.rstrip()) - 1
        self._at = min(error.pos, last)
        rest = self._text[error.pos : last + 1] if last - error.pos < 12 else None
        if error.msg.startswith("Unterminated") or (rest is not None and not rest.endswith(("}", "]"))):
            return BrokenJson("the JSON is cut off here. Save or export the whole conversation again")
        return BrokenJson(f"this is not valid JSON, or a line is cut off ({error.msg.removesuffix(' at')})")
