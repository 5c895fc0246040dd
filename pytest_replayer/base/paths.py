"""Paths and command lines, where Windows reads them differently."""

import os
import shlex
from pathlib import Path


def relative_path(path: Path, start: Path | str = ".") -> str:
    """The way from `start` to `path`, with `/`. No way leads to another drive, so that path stays whole."""
    try:
        found = os.path.relpath(path, start)
    except ValueError:
        found = str(path)
    return found.replace(os.sep, "/")


def split_command(line: str) -> list[str]:
    """A command line's words. A backslash escapes, unless it separates folders. Raises ValueError."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.sep == "\\":
        words.escape = ""
    return list(words)


def has_folder(word: str) -> bool:
    """Whether a word of a command line is written as a path, and not as a bare name."""
    return "/" in word or os.sep in word
