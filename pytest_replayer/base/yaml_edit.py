"""Rewriting a YAML file that people edit too: one writer at a time, and their comments and layout kept."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import digest, read_text, write_atomic
from pytest_replayer.base.locks import locked, remove_leftovers
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, parse_yaml

_BOM = "\ufeff"
# Words that one YAML reader or another takes for something other than text.
_NOT_TEXT = re.compile(r"(?i)[yn]|yes|no|on|off|true|false|null")
_USED_ANCHOR = re.compile(r"(?s)[:-] +&([\w-]+)\s.*\*\1\b")

# One edit reads back what the next starts from. Nothing may change the values that this gives.
_parsed = lru_cache(maxsize=2)(parse_yaml)


@contextmanager
def editing(path: Path, empty: Callable[[], Any] = list) -> Iterator[Any]:
    """The file as `parse_yaml` reads it, to be changed in place; `empty()` where it has no values yet.

    The file is written when the block ends without an error, and only if something changed.
    """
    with locked(path.parent):
        remove_leftovers(path.parent, path.name)
        text = read_text(path, MAX_YAML_BYTES) if path.exists() else ""
        before = _parsed(text, path)
        data = empty() if before is None else _as_read(before)
        yield data
        if data == (empty() if before is None else before):
            return
        if before is None:
            changed = _Layout(text, path, has_values=False).dump(styled(data))
        else:
            changed = _rewrite_in_part(text, path, before, data) or _rewrite_whole(text, path, before, data)
        raw = path.read_bytes() if text else b""
        changed = changed.replace("\n", "\r\n") if b"\r\n" in raw else changed
        write_atomic(path.resolve(), _BOM * raw.startswith(_BOM.encode()) + changed)


def _rewrite_in_part(text: str, path: Path, before: Any, data: Any) -> str | None:
    """ruamel takes thirty times as long as our reader, so it is not shown the list items that stay.

    None if the file would not read as `data`, as where an alias leads to such an item.
    """
    kept = _Kept(text)
    old, new = kept.hide(before, data)
    try:
        changed = kept.restore(_rewrite(_Layout(kept.short_text(), path, like=text), old, new))
        return changed if _parsed(changed, path) == _as_read(data) else None
    except InputError:
        return None


def _rewrite_whole(text: str, path: Path, before: Any, data: Any) -> str:
    changed = _rewrite(_Layout(text, path), before, data)
    # Reading it also keeps us from leaving a file that we could not read again.
    if parse_yaml(changed, path) != _as_read(data) and (anchor := _USED_ANCHOR.search(text)):
        problem = f"a change would reach other entries through `*{anchor[1]}`. Write its values out there."
        raise InputError(path, text.count("\n", 0, anchor.start()) + 1, problem)
    return changed


class _Kept:
    """Runs of list items that do not change. One short item stands in for each run."""

    def __init__(self, text: str) -> None:
        self._lines = io.StringIO(text).readlines()
        self._runs: dict[int, int] = {}  # from the index of a run's first line to that of the next item's
        self._word = f"kept{digest(text)}-"

    def hide(self, old: Any, new: Any) -> tuple[Any, Any]:
        """Both values, with the stand-ins. A list's last item stays, since its end is not known."""
        if isinstance(old, dict) and isinstance(new, dict):
            pairs = {key: self.hide(old[key], new[key]) for key in old.keys() & new.keys()}
            return old | {k: p[0] for k, p in pairs.items()}, new | {k: p[1] for k, p in pairs.items()}
        if not (isinstance(old, list) and isinstance(new, list) and len(old) <= len(new)):
            return old, new
        starts = [*map(self._start, old), None]
        items: list[tuple[Any, Any]] = []
        run = None
        for was, value, start, end in zip(old, new, starts, starts[1:], strict=False):
            if start is None or end is None or was != value:
                items.append(self.hide(was, value))
                run = None
                continue
            if run is None:
                run = start
                items.append((f"{self._word}{run}",) * 2)
            self._runs[run] = end
        return [was for was, _ in items], [value for _, value in items] + new[len(old) :]

    def short_text(self) -> str:
        lines = list(self._lines)
        for start, end in sorted(self._runs.items(), reverse=True):
            lines[start:end] = [f"{lines[start].partition('-')[0]}- {self._word}{start}\n"]
        return "".join(lines)

    def restore(self, text: str) -> str:
        return re.sub(
            rf"(?m)^ *- {self._word}(\d+)\n",
            lambda found: "".join(self._lines[int(found[1]) : self._runs[int(found[1])]]),
            text,
        )

    def _start(self, item: Any) -> int | None:
        """The index of its line, if it starts there with a dash."""
        if not isinstance(item, YamlMap) or item.line > len(self._lines):  # YAML has more line ends than we
            return None
        return item.line - 1 if re.match(r" *- ", self._lines[item.line - 1]) else None


def _rewrite(layout: "_Layout", before: Any, data: Any) -> str:
    tree = layout.load()
    ends = [(entry, _last_value(entry)) for entry in _entries(tree)]
    tree = _changed(tree, before, data)
    _place_comments(_entries(tree), ends)
    return layout.dump(tree)


def _changed(node: Any, old: Any, new: Any) -> Any:
    """ruamel's `node`, which reads as `old`, made to read as `new`. What is the same stays as typed."""
    if old == new:
        return node
    if all(isinstance(value, dict) for value in (node, old, new)):
        keys = {str(key): key for key in node}
        for name in old.keys() - new.keys():
            del node[keys[name]]
        for name, value in new.items():
            if name not in old or old[name] != value:
                key = keys.get(name, name)
                node[key] = _changed(node[key], old[name], value) if name in old else styled(value)
        return node
    if all(isinstance(value, list) for value in (node, old, new)) and len(old) <= len(new):
        for index, (was, value) in enumerate(zip(old, new, strict=False)):
            if was != value:
                node[index] = _changed(node[index], was, value)
        if not old:
            node.fa.set_block_style()
        node.extend(map(styled, new[len(old) :]))
        return node
    return styled(new)


def _as_read(value: Any) -> Any:
    """A copy, as `parse_yaml` would give it back: every scalar is text."""
    if isinstance(value, dict):
        return {key: _as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_read, value))
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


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

    def __init__(self, text: str, path: Path, *, has_values: bool = True, like: str = "") -> None:
        """`like` is the whole file, where `text` is a part of it."""
        self.text, self.path = text, path
        nested = re.search(r"(?m)^( *(?:- +)?)\w+:[ \t]*\n( *)- ", like or text)
        self.offset = max(len(nested[2]) - len(nested[1]), 0) if nested else 2
        # ruamel drops what stands before `---`, and all of a file that has only comments.
        start = re.match(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*\n", text)
        self.head = start[0] if start else ""
        if not has_values:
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


def _entries(data: Any) -> Any:
    lists = data.values() if isinstance(data, dict) else [data]
    return next((value for value in lists if isinstance(value, list)), [])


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
