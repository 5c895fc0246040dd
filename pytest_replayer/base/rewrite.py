"""Giving a person's file a new text. Its BOM and its line ends stay as their editor saved them."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from pytest_replayer.base.files import write_atomic

BOM = "\ufeff"
LINE_END = re.compile(r"(\r\n|\r|\n)")


def rewrite_text(path: Path, text: str) -> None:
    """Makes the file read as `text`, which has `\\n` line ends. The caller has read it with `read_text`."""
    saved = path.read_bytes().decode() if path.exists() else ""
    parts = LINE_END.split(saved.removeprefix(BOM))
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
    write_atomic(path, (BOM if saved.startswith(BOM) else "") + "".join(lines) + new[-1])
