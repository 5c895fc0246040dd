"""Giving a person's file a new text. Its BOM and its line ends stay as their editor saved them."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import write_atomic

LINE_END = re.compile(r"(\r\n|\r|\n)")

_BOM = "\ufeff"


def rewrite(path: Path, known: str, edit: Callable[[str], str]) -> None:
    """Writes what `edit` makes of the text, whose line ends it gets as they were saved.

    `known` is the text as `read_text` gave it. A person's editor takes no lock, so any other is refused.
    """
    saved = _saved_text(path)
    typed = saved.removeprefix(_BOM)
    if typed.replace("\r\n", "\n").replace("\r", "\n") == known:
        changed = saved.removesuffix(typed) + edit(typed)
        if _saved_text(path) == saved:  # the edit of a large file takes a while
            write_atomic(path, changed)
            return
    raise InputError(path, None, "it was edited while this command ran. Run the command again.")


def rewrite_text(path: Path, known: str, text: str) -> None:
    """Makes the file that read as `known` read as `text`."""
    rewrite(path, known, lambda typed: _with_line_ends_of(typed, text))


def _saved_text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


def _with_line_ends_of(typed: str, text: str) -> str:
    parts = LINE_END.split(typed)
    old, old_ends = parts[::2], parts[1::2]
    if old[-1]:  # the last line has no end
        text = text.removesuffix("\n")
    new = text.split("\n")
    kept_ends: dict[int, str] = {}
    for start, new_start, size in SequenceMatcher(None, old[:-1], new).get_matching_blocks():
        kept_ends.update(enumerate(old_ends[start : start + size], new_start))
    lines, end = [], next(iter(old_ends), "\n")
    for number, line in enumerate(new[:-1]):
        end = kept_ends.get(number, end)  # a new line ends like the one above it
        lines.append(line + end)
    return "".join(lines) + new[-1]
