"""Rewriting a YAML file that people edit too: one writer at a time, and their comments and layout kept."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from pytest_replayer.errors import InputError, ReplayerError, place
from pytest_replayer.files import MAX_YAML_BYTES, parse_yaml, read_text, write_atomic

_BOM = "\ufeff"
# Words that one YAML reader or another takes for something other than text.
_NOT_TEXT = re.compile(r"(?i)[yn]|yes|no|on|off|true|false|null")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes and threads waiting. It may be nested, and a kill releases it."""
    private = folder.resolve() / ".replayer_cache"
    with ExitStack() as stack:
        try:
            private.mkdir(parents=True, exist_ok=True)
            if not (ignore := private / ".gitignore").exists():
                write_atomic(ignore, "*\n")
            stack.enter_context(FileLock(private / "edit.lock", is_singleton=True))
        except OSError as error:
            raise ReplayerError(f"cannot write in {place(folder)}: {error.strerror}.") from None
        yield


@contextmanager
def editing(path: Path, empty: Callable[[], Any] = list) -> Iterator[Any]:
    """The file's lists and mappings, to be changed in place; `empty()` where there are none yet.

    The file is written when the block ends without an error, and only if something changed.
    """
    with locked(path.parent):
        remove_leftovers(path.parent, path.name)
        text = read_text(path, MAX_YAML_BYTES) if path.exists() else ""
        layout = _Layout(text, path)
        data = layout.load() if layout.has_values else styled(empty())
        before, ends = repr(data), [(entry, _last_value(entry)) for entry in _entries(data)]
        yield data
        if repr(data) == before:
            return
        _place_comments(_entries(data), ends)
        changed = layout.dump(data)
        parse_yaml(changed, path)  # never leave a file that we could not read again
        raw = path.read_bytes() if text else b""
        changed = changed.replace("\n", "\r\n") if b"\r\n" in raw else changed
        write_atomic(path.resolve(), _BOM * raw.startswith(_BOM.encode()) + changed)


def remove_leftovers(folder: Path, names: str = "*") -> None:
    """The half-written copies that a killed writer left. Only for files that are written under a lock."""
    for leftover in folder.glob(f".{names}.*.tmp"):
        leftover.unlink(missing_ok=True)


def styled(value: Any) -> Any:
    """Plain data in the form in which every YAML reader gives its texts back unchanged."""
    if isinstance(value, dict):
        return CommentedMap((key, styled(item)) for key, item in value.items())
    if isinstance(value, list):
        return CommentedSeq(map(styled, value))
    if not isinstance(value, str):
        return value
    lines = value.removesuffix("\n").split("\n")
    if all(line.isprintable() and line == line.rstrip() for line in lines):
        if len(lines) > 1 and lines[0][:1].strip() and lines[-1]:
            return LiteralScalarString(value)
        if value[:1].isalpha() and not _NOT_TEXT.fullmatch(value) and not re.search(r": |:$| #|\n", value):
            return value
    return DoubleQuotedScalarString(value)


def to_yaml(data: Any) -> str:
    return _Layout("", Path()).dump(styled(data))


class _Layout:
    """How a file is indented. ruamel gives all lists one offset, so a list at the margin is shifted."""

    def __init__(self, text: str, path: Path) -> None:
        self.text, self.path = text, path
        self.has_values = parse_yaml(text, path) is not None
        nested = re.search(r"(?m)^( *(?:- +)?)\w+:[ \t]*\n( *)- ", text)
        self.offset = max(len(nested[2]) - len(nested[1]), 0) if nested else 2
        # ruamel drops what stands before `---`, and all of a file that has only comments.
        start = re.match(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*\n", text)
        self.head = start[0] if start else ""
        if not self.has_values:
            self.head = re.sub(r"(?m)^(?:~|null|\.\.\.)\s*$", "", text).rstrip() + "\n" * bool(text.strip())
        self.yaml = YAML()
        self.yaml.preserve_quotes, self.yaml.width = True, 1_000_000
        self.yaml.indent(mapping=2, sequence=self.offset + 2, offset=self.offset)

    def load(self) -> Any:
        body = self.text[len(self.head) :]
        if re.match(r"(?:[ \t]*(?:#.*)?\n)*-\s", body):
            body = re.sub(r"(?m)^(?=.)(?!\.\.\.|---)", " " * self.offset, body)
        try:
            return self.yaml.load(body)
        except (YAMLError, ValueError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
            line = mark and mark.line + 1 + self.head.count("\n")
            raise InputError(
                self.path, line, f"cannot rewrite the file ({problem}). Quote that value."
            ) from None

    def dump(self, data: Any) -> str:
        out = io.StringIO()
        self.yaml.dump(data, out)
        text = out.getvalue()
        if isinstance(data, list):
            text = re.sub(rf"(?m)^ {{{self.offset}}}", "", text)
        return self.head + text


def entries_under(data: Any, key: str) -> Any:
    """A registry's list: the whole file, or the value of its one `key`."""
    if isinstance(data, list):
        return data
    name = next((name for name in data if str(name).lower() == key), key)
    if data.get(name) is None:
        data[name] = CommentedSeq()
    return data[name]


def _entries(data: Any) -> Any:
    lists = data.values() if isinstance(data, dict) else [data]
    return next((value for value in lists if isinstance(value, CommentedSeq)), [])


def _last_value(node: Any) -> tuple[Any, Any] | None:
    """The container and key of an entry's last line, on which ruamel hangs the comments that follow it."""
    found = None
    while isinstance(node, CommentedMap | CommentedSeq) and node and not node.fa.flow_style():
        own = [key for key, _ in node.non_merged_items()] if isinstance(node, dict) else [len(node) - 1]
        if not own:
            break
        found, node = (node, own[-1]), node[own[-1]]
    return found


def _place_comments(entries: Any, ends: list[tuple[Any, tuple[Any, Any] | None]]) -> None:
    """What stood between two entries stays between them, and a new entry gets a blank line above it."""
    for entry, old in ends:
        new = _last_value(entry)
        if old and new and (old[0] is not new[0] or old[1] != new[1]) and (token := _comment(*old)):
            cut = 0 if _is_block(*old) else token.value.find("\n") + 1
            token.value, following = token.value[:cut], " " * token.column * (not cut) + token.value[cut:]
            if not token.value.strip():
                old[0].ca.items[old[1]][2 * isinstance(old[0], dict)] = None
            _add_after(*new, following)
    if len(entries) > len(ends):
        entries.fa.set_block_style()
        for entry in list(entries)[max(len(ends) - 1, 0) : -1]:
            if (last := _last_value(entry)) and not _comment(*last):
                _add_after(*last, "\n")


def _is_block(container: Any, key: Any) -> bool:
    value = container[key] if not isinstance(container, dict) or key in container else None
    return getattr(value, "style", "") in ("|", ">")


def _comment(container: Any, key: Any) -> Any:
    return container.ca.items.get(key, [None] * 4)[2 * isinstance(container, dict)]


def _add_after(container: Any, key: Any, lines: str) -> None:
    if lines:
        token = CommentToken("\n" * (not _is_block(container, key)) + lines, CommentMark(0))
        container.ca.items.setdefault(key, [None] * 4)[2 * isinstance(container, dict)] = token
