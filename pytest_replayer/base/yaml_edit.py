"""Changing a YAML file that people edit too. Only the characters that must change are touched."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import locked, read_if_present, remove_leftovers
from pytest_replayer.base.rewrite import LINE_END, rewrite
from pytest_replayer.base.yaml_layout import comments_of, with_last_block_closed
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, parse_yaml
from pytest_replayer.base.yaml_splices import Splices, as_read


@contextmanager
def editing(path: Path, empty: Callable[[], Any] = list) -> Iterator[Any]:
    """The file as `parse_yaml` reads it, to be changed in place; `empty()` where it has no values yet.

    The file is written when the block ends without an error, and only if something changed.
    """
    with locked(path.parent):
        remove_leftovers(path.parent, path.name)
        text = read_if_present(path, MAX_YAML_BYTES)
        before = parse_yaml(text, path)
        data = as_read(before) or empty()
        yield data
        if as_read(data) != (before or as_read(empty())):
            rewrite(path, text, lambda typed: edited_yaml(typed, before, data, path))


def edited_yaml(text: str, before: Any, data: Any, path: Path, first_line: int = 1) -> str:
    """`text`, which reads as `before`, made to read as `data`.

    Raises InputError if it would not, or if a comment would be lost. The comments within a value that is
    replaced or removed move above it.
    """
    wanted = as_read(data)
    for splices, changed in _tries(text, before, data):
        with suppress(InputError):
            if parse_yaml(changed, path) == wanted and _words(comments_of(changed)) == _words(
                splices.comments
            ):
                return changed
    row, problem = splices.why_wrong()
    raise InputError(path, first_line + row, f"the file is left as it is, since {problem}")


def _tries(text: str, before: Any, data: Any) -> Iterator[tuple[Splices, str]]:
    """The ways to write a change, best first. They differ in what a `|` block above it would take in."""
    if not text or text.endswith(("\r", "\n")):
        for roomy in (True, False):
            splices = Splices(text, before, data, roomy=roomy)
            yield splices, splices.applied()
        return
    end = next(reversed(LINE_END.findall(text)), "\n")  # the last line gets one for the edit
    for start in dict.fromkeys([text, with_last_block_closed(text)]):
        for splices, changed in _tries(start + end, before, data):
            yield splices, changed.removesuffix("\n").removesuffix("\r")
    yield from _tries(start + end, before, data)  # it is part of the value of a block that is now the last


def _words(comments: list[re.Match[str]]) -> list[str]:
    return sorted(comment[0] for comment in comments)
