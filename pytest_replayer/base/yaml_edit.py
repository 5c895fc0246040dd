"""Changing a YAML file that people edit too. Only the characters that must change are touched."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import locked, read_text, remove_leftovers, write_atomic
from pytest_replayer.base.rewrite import BOM, LINE_END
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
        text = _text_of(path)
        before = parse_yaml(text, path)
        data = as_read(before) or empty()
        yield data
        if as_read(data) != (before or as_read(empty())):
            if _text_of(path) != text:  # a person's editor takes no lock
                raise InputError(path, None, "it was edited while this command ran. Run the command again.")
            rewrite_yaml(path, data)


def rewrite_yaml(path: Path, data: Any) -> None:
    """Makes the file read as `data`. The caller has read it with `read_text`, and holds a lock."""
    saved = path.read_bytes().decode() if path.exists() else ""
    bom = BOM if saved.startswith(BOM) else ""
    write_atomic(path, bom + edited_yaml(saved.removeprefix(BOM), data, path))


def edited_yaml(text: str, data: Any, path: Path, first_line: int = 1) -> str:
    """`text`, made to read as `data`. Raises InputError if it would not, or if a comment would be lost.

    The comments within a value that is replaced or removed move above it.
    """
    before, wanted, comments = parse_yaml(text, path, first_line), as_read(data), _comments(text)
    starts, missing_end = [text], ""
    if text and not text.endswith(("\r", "\n")):  # the last line has an end only during the edit
        missing_end = next(reversed(LINE_END.findall(text)), "\n")
        starts.append(with_last_block_closed(text))
    # A `|` block may take in a comment or a blank line below it. A try that is not roomy writes neither.
    for start, roomy in product(dict.fromkeys(starts), (True, False)):
        splices = Splices(start + missing_end, before, data, roomy=roomy)
        changed = splices.applied()
        if missing_end:
            changed = changed.removesuffix("\n").removesuffix("\r")
        with suppress(InputError):
            if parse_yaml(changed, path) == wanted and _comments(changed) == comments:
                return changed
    row, problem = splices.why_wrong()
    raise InputError(path, first_line + row, f"the file is left as it is, since {problem}")


def _text_of(path: Path) -> str:
    return read_text(path, MAX_YAML_BYTES) if path.exists() else ""


def _comments(text: str) -> Counter[str]:
    return Counter(comment[0] for comment in comments_of(LINE_END.sub("\n", text) + "\n"))
