"""Changing a YAML file that people edit too. Only the characters that must change are touched."""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import locked, read_text, remove_leftovers, write_atomic
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, parse_yaml, yaml_events
from pytest_replayer.base.yaml_write import to_yaml

_BOM = "\ufeff"
_NO_VALUES = re.compile(r"(?m)(?:^|(?<=^---)) *(?:~|null|\.\.\.|[\[{] *[\]}]?|[\]}])")
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_BEFORE_TEXT = re.compile(r"(?:(?:[!&]\S*|#.*)\s+)*(?:[|>].*)?")  # tags, anchors, comments, a block's header
_LIST_UNDER_KEY = re.compile(r"(?m)^( *(?:- +)?)\w+:[ \t\r]*\n( *)- ")


@contextmanager
def editing(path: Path, empty: Callable[[], Any] = list) -> Iterator[Any]:
    """The file as `parse_yaml` reads it, to be changed in place; `empty()` where it has no values yet.

    The file is written when the block ends without an error, and only if something changed. Comments stay:
    those within a value that is replaced or removed move above it. A list that loses an item is replaced.
    """
    with locked(path.parent):
        remove_leftovers(path.parent, path.name)
        before, typed = None, ""
        if path.exists():
            before, typed = parse_yaml(read_text(path, MAX_YAML_BYTES), path), path.read_bytes().decode()
        data = _as_read(before) or empty()
        yield data
        if data != (before or empty()):
            bom = _BOM if typed.startswith(_BOM) else ""
            write_atomic(path.resolve(), bom + _rewritten(typed.removeprefix(_BOM), path, before, data))


def _rewritten(text: str, path: Path, before: Any, data: Any) -> str:
    """`text`, which reads as `before`, made to read as `data`. Raises InputError if it would not."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = re.sub(r"\r(?!\n)", "\n", text)
    if text and not text.endswith("\n"):
        text = _last_line_ended(text, newline)
    if not before:
        text = _NO_VALUES.sub("", text)
    # A `|` block may take in a comment or a blank line below it. The second try writes neither of those.
    for roomy in (True, False):
        edit = _TextEdit(text, newline, before, data, roomy=roomy)
        with suppress(InputError):
            if parse_yaml(changed := edit.result(), path) == _as_read(data):
                return changed
    raise edit.refusal(path)


def _as_read(value: Any) -> Any:
    """A copy, as `parse_yaml` would give it back: every scalar is text."""
    if isinstance(value, dict):
        return {key: _as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_read, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def _last_line_ended(text: str, newline: str) -> str:
    """The text with a final line end. A `|` block that ends there becomes `|-`, so that its value stays."""
    for event in yaml_events(text):
        if _is_text_block(event) and event.end_mark.index == len(text) and not event.value.endswith("\n"):
            start = event.start_mark.index
            text = text[:start] + re.sub(r"([|>]\d?)[+-]?", r"\1-", text[start:], count=1)
    return text + newline


def _is_text_block(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and event.style in ("|", ">")


@dataclass(eq=False)
class _YamlNode:
    """Where a value stands in the text."""

    event: Any  # its first
    start: int
    end: int
    column: int  # of a block's keys or dashes
    children: list["_YamlNode"]  # a list's items, or a mapping's keys and values by turns

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style


def _located(event: Any, events: Iterator[Any], text: str) -> _YamlNode:
    """The node that starts with `event`."""
    node = _YamlNode(event, event.start_mark.index, event.end_mark.index, event.end_mark.column, [])
    if isinstance(event, yaml.CollectionStartEvent):
        if text[node.end - 1 : node.end] == "-":  # a list that is not indented is marked after its dash
            node.column -= 1
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            node.children.append(_located(inner, events, text))
        closing: Any = inner.end_mark
        node.end = node.children[-1].end if node.is_block else closing.index
    elif _is_text_block(event):  # the blank lines below it are its own only after `|+`
        own = text[node.start : node.end].removesuffix("\n").removesuffix("\r")
        node.end = node.start + len(own if event.value.endswith("\n\n") else own.rstrip("\r\n"))
    return node


class _TextEdit:
    """The splices that make a text read as `new` where it read as `old`."""

    def __init__(self, text: str, newline: str, old: Any, new: Any, *, roomy: bool) -> None:
        self._text, self._newline, self._roomy = text, newline, roomy
        self._splices: list[tuple[int, int, str]] = []  # start, end, and what stands there afterwards
        self._anchored: _YamlNode | None = None  # a changed value that an alias repeats
        nested = _LIST_UNDER_KEY.search(text)
        self._list_indent = max(len(nested[2]) - len(nested[1]), 0) if nested else 2
        if old:
            events = yaml_events(text)
            first = next(event for event in events if isinstance(event, yaml.CollectionStartEvent))
            self._root = _located(first, events, text)
            self._change(self._root, old, new, None)
        else:
            self._insert(len(text), self._lines(new, 0))

    def result(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self._text[position:start], text.replace("\n", self._newline)]
            position = end
        return "".join(parts) + self._text[position:]

    def refusal(self, path: Path) -> InputError:
        """Why the result would not read as it should."""
        if self._anchored:
            position, alias = self._anchored.start, f"`*{self._anchored.event.anchor}`"
            problem = f"a change would reach other entries through {alias}. Write its values out there."
        else:
            position = self._splices[0][0] - 1
            problem = "a change here would not read back as meant. Write this entry as `key: value` lines."
        return InputError(path, self._text.count("\n", 0, position) + 1, problem)

    def _change(self, node: _YamlNode, old: Any, new: Any, key: _YamlNode | None) -> None:
        """`key` is that of the value, where it stands in a block mapping."""
        if old == new:
            return
        anchor = node.event.anchor
        if anchor and not isinstance(node.event, yaml.AliasEvent) and f"*{anchor}" in self._text:
            self._anchored = node
        is_mapping = bool(node.children) and isinstance(old, dict)
        is_list = bool(node.children) and isinstance(old, list)
        if is_mapping and isinstance(new, dict) and (node.is_block or old.keys() <= new.keys()):
            self._change_mapping(node, old, new)
        elif is_mapping and isinstance(new, list) and new[:1] == [old]:
            self._make_first_item(node, new[1:])
        elif is_list and isinstance(new, list) and len(old) <= len(new):
            for item, was, value in zip(node.children, old, new, strict=False):
                self._change(item, was, value, None)
            self._append(node, new[len(old) :])
        else:
            self._replace(node, new, key)

    def _change_mapping(self, node: _YamlNode, old: dict[str, Any], new: dict[str, Any]) -> None:
        added = {name: value for name, value in new.items() if name not in old or old[name] != value}
        for key, value in zip(node.children[::2], node.children[1::2], strict=True):
            name = getattr(key.event, "value", None)
            if name in added:
                self._change(value, old[name], added.pop(name), key if node.is_block else None)
            elif name in old and name not in new:
                self._remove(key, value)
        self._append(node, added)  # also those that came by `<<`, which a key of its own overrides

    def _append(self, node: _YamlNode, added: Any) -> None:
        """More items for a list, or more keys for a mapping."""
        if not added:
            return
        if not node.is_block:
            self._insert(node.children[-1].end, f", {_inline(added)[1:-1]}")
        elif isinstance(added, list) and node in (self._root, *self._root.children):
            # A registry's new entries come below any closing comment, each after a blank line.
            gap = "\n" if self._roomy else ""
            entries = "".join(gap + self._lines([entry], node.column) for entry in added)
            self._insert(self._below(node, comments_from=0), entries)
        else:
            self._insert(self._below(node, comments_from=node.column + 1), self._lines(added, node.column))

    def _make_first_item(self, mapping: _YamlNode, others: list[Any]) -> None:
        """A lone mapping becomes a list."""
        if not mapping.is_block:
            self._insert(mapping.start, "[")
            self._insert(mapping.end, "".join(f", {_inline(item)}" for item in others) + "]")
            return
        first = mapping.event.end_mark.index  # after any anchor or tag
        self._insert(first, "- ")
        for line in re.finditer(r"\n(?= )", self._text[first : mapping.end]):
            self._insert(first + line.end(), "  ")
        if others:
            self._insert(self._below(mapping, mapping.column), self._lines(others, mapping.column))

    def _replace(self, node: _YamlNode, new: Any, key: _YamlNode | None) -> None:
        start, below = node.start, ""
        if key is None:
            beside = f" {_inline(new)}"
        else:
            # Written under a key, a value has a part beside that key and a part below it.
            lines = self._lines({"key": new}, key.event.start_mark.column)
            beside, _, below = lines.partition(":")[2].partition("\n")
            if node.is_block:
                start = self._text.index(":", key.end) + 1
        self._move_above(key or node, self._comments_in(node, start))
        if not beside:
            start = len(self._text[:start].rstrip())
        elif self._text[start - 1 : start] == " ":
            start -= 1  # `beside` brings its own space
        self._splices.append((start, node.end, beside))
        self._insert(self._next_line(node.end), below)

    def _remove(self, key: _YamlNode, value: _YamlNode) -> None:
        """Its lines go whole, unless a dash or a comment shares them."""
        self._move_above(key, self._comments_in(value, key.end))
        start, end = self._text.rfind("\n", 0, key.start) + 1, self._next_line(value.end)
        if self._text[start : key.start].strip() or self._text[value.end : end].strip():
            start, end = key.start, value.end
        self._splices.append((start, end, ""))

    def _comments_in(self, node: _YamlNode, start: int) -> list[str]:
        """The comments from `start` to the node's end. A `#` within a text is none."""
        comments, end = [], node.end
        if isinstance(node.event, yaml.ScalarEvent):
            head = _BEFORE_TEXT.match(self._text, node.start, node.end)
            end = head.end() if head else node.start
        for child in node.children:
            comments += self._comments_in(child, start)
            start = child.end
        return comments + _COMMENT.findall(self._text, start, end)

    def _move_above(self, node: _YamlNode, comments: list[str]) -> None:
        if comments:
            start = self._text.rfind("\n", 0, node.start) + 1
            lead = self._text[start : node.start]
            indent = lead.removesuffix(lead.lstrip())
            self._insert(start, "".join(f"{indent}{comment}\n" for comment in comments))

    def _insert(self, position: int, text: str) -> None:
        self._splices.append((position, position, text))

    def _next_line(self, position: int) -> int:
        return self._text.index("\n", position) + 1

    def _below(self, node: _YamlNode, comments_from: int) -> int:
        """The start of the line after the node, and after the comments that are indented that far."""
        end = self._next_line(node.end)
        comment = re.compile(rf"(?:[ \t\r]*\n)* {{{comments_from},}}#.*\n")
        while found := comment.match(self._text, end):
            end = found.end()
        return end

    def _lines(self, data: Any, column: int) -> str:
        lines = to_yaml(data, literals=self._roomy, list_indent=self._list_indent)
        return textwrap.indent(lines, " " * column)


def _inline(value: Any) -> str:
    return to_yaml([value], flow=True).strip()[1:-1]
