"""The few insertions and cuts that give a YAML text other values."""

import re
import textwrap
from bisect import bisect_left
from typing import Any

from pytest_replayer.base.rewrite import LINE_END
from pytest_replayer.base.yaml_layout import YamlNode, comments_of, root_of
from pytest_replayer.base.yaml_write import to_yaml

_LIST_UNDER_KEY = re.compile(r"(?m)^( *(?:- +)?)\w+:[ \t\r]*\n( *)- ")
_BLANK_LINES = re.compile(r"(?:[ \t\r]*\n)+")
_DOCUMENT_END = re.compile(r"(?m)^\.\.\.(?!\S)")


def as_read(value: Any) -> Any:
    """A copy, as `parse_yaml` would give it back: every scalar is text."""
    if isinstance(value, dict):
        return {key: as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_read, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


class Splices:
    """The splices that make a text, whose last line has an end, read as `new` where it read as `old`.

    A `|` block may take in a comment or a blank line below it. Splices that are not `roomy` leave it neither.
    """

    def __init__(self, typed: str, old: Any, new: Any, *, roomy: bool) -> None:
        self._typed, self._roomy = typed, roomy
        self._text = text = re.sub(r"\r(?!\n)", "\n", typed)  # as long as `typed`, with a `\n` for each line
        self.comments = comments_of(text)
        self._splices: list[tuple[int, int, str]] = []  # start, end, and what stands there afterwards
        self._anchored: YamlNode | None = None  # a changed value that an alias repeats
        nested = _LIST_UNDER_KEY.search(text)
        self._list_indent = max(len(nested[2]) - len(nested[1]), 0) if nested else 2
        root = root_of(text)
        if root and old:
            self._root = root
            self._change(root, old, new, None)
        else:
            self._fill(root, new)

    def applied(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self._typed[position:start], text.replace("\n", self._line_end_near(start))]
            position = end
        return "".join(parts) + self._typed[position:]

    def why_wrong(self) -> tuple[int, str]:
        """How many lines lie above the cause of a result that reads wrongly, and that cause."""
        if self._anchored:
            position, alias = self._anchored.start, f"`*{self._anchored.anchor}`"
            problem = f"a change would reach other entries through {alias}. Write its values out there."
        else:
            position = max(self._splices[0][0] - 1, 0) if self._splices else 0
            problem = "a change here would not read back as meant. Write this entry as `key: value` lines."
        return self._text.count("\n", 0, position), problem

    def _line_end_near(self, position: int) -> str:
        """The end of the line above, or else of the first line."""
        found = LINE_END.search(self._typed, max(self._line_start(position) - 2, 0))
        return found[0] if found else "\n"

    def _fill(self, placeholder: YamlNode | None, new: Any) -> None:
        """The first values of a document, which may hold `[]` or `~` until now."""
        if placeholder:
            self._cut(placeholder.start, placeholder.end)
        closing = _DOCUMENT_END.search(self._text)
        self._insert(closing.start() if closing else len(self._text), self._lines(new, 0))

    def _change(self, node: YamlNode, old: Any, new: Any, key: YamlNode | None) -> None:
        """`key` is that of the value, where it stands in a block mapping."""
        if old == as_read(new):
            return
        if node.anchor and f"*{node.anchor}" in self._text:
            self._anchored = node
        is_mapping = bool(node.children) and isinstance(old, dict)
        is_list = bool(node.children) and isinstance(old, list)
        if is_mapping and isinstance(new, dict) and (old.keys() & new.keys() or (node.is_block and new)):
            self._change_mapping(node, old, new)
        elif is_mapping and isinstance(new, list) and new[:1] == [old]:
            self._make_first_item(node, new[1:])
        elif is_list and isinstance(new, list) and len(old) <= len(new):
            for item, was, value in zip(node.children, old, new, strict=False):
                self._change(item, was, value, None)
            self._append(node, new[len(old) :])
        else:
            self._replace(node, new, key)

    def _change_mapping(self, node: YamlNode, old: dict[str, Any], new: dict[str, Any]) -> None:
        """A new key is written after the one that it follows in `new`."""
        keys, values = node.children[::2], node.children[1::2]
        places = {key.text: index for index, key in enumerate(keys)}
        added: dict[int, dict[str, Any]] = {}  # by the index of the key that they follow
        index = -1
        for name, value in new.items():
            if name in places:
                index = places[name]
                self._change(values[index], old[name], value, keys[index] if node.is_block else None)
                continue
            if name in old:  # it came by `<<`, which a key of its own overrides
                index = max(index, places.get("<<", index))
            if name not in old or old[name] != as_read(value):
                added.setdefault(index, {})[name] = value
        for index, more in added.items():
            if index < 0:
                self._prepend(node, more)
            else:
                self._add_after(values[index], node, more)
        self._remove_keys(node, {index for name, index in places.items() if name in old and name not in new})

    def _remove_keys(self, mapping: YamlNode, indexes: set[int]) -> None:
        keys, values = mapping.children[::2], mapping.children[1::2]
        is_first = True  # of those that are left
        for index in range(len(keys)):
            if index not in indexes:
                is_first = False
            elif mapping.is_block:
                self._remove(keys[index], values[index])
            elif is_first:  # it takes the comma after it along, and any other the comma before it
                self._cut(keys[index].start, keys[index + 1].start)
            else:
                self._cut(values[index - 1].end, values[index].end)

    def _prepend(self, mapping: YamlNode, added: dict[str, Any]) -> None:
        first = mapping.children[0].start
        if not mapping.is_block:
            self._insert(first, f"{_inline(added)[1:-1]}, ")
        elif self._text[self._line_start(first) : first].strip():  # a dash shares the line
            self._insert(first, self._lines(added, mapping.column).lstrip() + " " * mapping.column)
        else:
            self._insert(self._line_start(first), self._lines(added, mapping.column))

    def _append(self, sequence: YamlNode, items: list[Any]) -> None:
        if not items:
            return
        if sequence.is_block and sequence in (self._root, *self._root.children):
            # A registry's new entries come below any closing comment, each after a blank line.
            gap = "\n" if self._roomy else ""
            entries = "".join(gap + self._lines([entry], sequence.column) for entry in items)
            self._insert(self._below(sequence, comments_from=0), entries)
        else:
            self._add_after(sequence.children[-1], sequence, items)

    def _add_after(self, value: YamlNode, parent: YamlNode, added: Any) -> None:
        """More items for a list, or more keys for a mapping."""
        if parent.is_block:
            self._insert(
                self._below(value, comments_from=parent.column + 1), self._lines(added, parent.column)
            )
        else:
            self._insert(value.end, f", {_inline(added)[1:-1]}")

    def _make_first_item(self, mapping: YamlNode, others: list[Any]) -> None:
        """A lone mapping becomes a list."""
        if not mapping.is_block:
            self._insert(mapping.start, "[")
            self._insert(mapping.end, "".join(f", {_inline(item)}" for item in others) + "]")
            return
        first = mapping.body
        self._insert(first, "- ")
        for line in re.finditer(r"\n(?= )", self._text[first : mapping.end]):
            self._insert(first + line.end(), "  ")
        if others:
            self._insert(self._below(mapping, mapping.column), self._lines(others, mapping.column))

    def _replace(self, node: YamlNode, new: Any, key: YamlNode | None) -> None:
        """The value keeps its anchor, and its quotes or brackets where they suit the new one."""
        start, below = node.start, ""
        if node.style in ("'", '"') and isinstance(new, str):
            beside = f" {_inline(new, quote=node.style)}"
        elif key is None or (node.children and not node.is_block):
            beside = f" {_inline(new)}"
        else:
            # Written under a key, a value has a part beside that key and a part below it.
            lines = self._lines({"key": new}, key.start - self._line_start(key.start))
            beside, _, below = lines.partition(":")[2].partition("\n")
            if node.is_block:
                start = self._text.index(":", key.end) + 1
        if node.anchor:
            beside = f" &{node.anchor}{beside}"
        self._move_comments(start, node.end, above=(key or node).start)
        if self._text[start - 1 : start] in (" ", "\t", "[", "\n", "") and beside:
            beside = beside[1:]
        elif not beside:
            start -= self._blanks_before(start)
        self._splices.append((start, node.end, beside))
        self._insert(self._next_line(node.end), below)

    def _blanks_before(self, position: int) -> int:
        """How much would trail a line, or be an empty line, without what starts here."""
        line_start = self._line_start(position)
        if lead := self._text[line_start:position].rstrip():
            return position - line_start - len(lead)
        return position - line_start + (2 if self._text.endswith("\r\n", 0, line_start) else 1)

    def _remove(self, key: YamlNode, value: YamlNode) -> None:
        """Its lines go whole, unless a dash or a comment shares them."""
        start, end = self._line_start(key.start), self._next_line(value.end)
        if self._text[start : key.start].strip():
            start, end = key.start, value.end
        elif rest := self._text[value.end : end].strip():
            start, end = key.start, self._text.index(rest, value.end)
        elif not self._roomy and (blank := _BLANK_LINES.match(self._text, end)):
            end = blank.end()
        self._cut(start, end)

    def _cut(self, start: int, end: int) -> None:
        self._move_comments(start, end, above=start)
        self._splices.append((start, end, ""))

    def _move_comments(self, start: int, end: int, above: int) -> None:
        """Copies the comments from `start` to `end` to lines of their own, above that position's line."""
        first, last = (bisect_left(self.comments, at, key=re.Match.start) for at in (start, end))
        line_start = self._line_start(above)
        line = self._text[line_start : self._next_line(above)] if first < last else ""
        indent = line.removesuffix(line.lstrip(" "))
        for comment in self.comments[first:last]:
            self._insert(line_start, f"{indent}{comment[0]}\n")

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _insert(self, position: int, text: str) -> None:
        self._splices.append((position, position, text))

    def _next_line(self, position: int) -> int:
        return self._text.index("\n", position) + 1

    def _below(self, node: YamlNode, comments_from: int) -> int:
        """The start of the line after the node, and after the comments that are indented that far."""
        end = self._next_line(node.end)
        comment = re.compile(rf"(?:[ \t\r]*\n)* {{{comments_from},}}#.*\n")
        while found := comment.match(self._text, end):
            end = found.end()
        return end

    def _lines(self, data: Any, column: int) -> str:
        lines = to_yaml(data, literals=self._roomy, list_indent=self._list_indent)
        return textwrap.indent(lines, " " * column)


def _inline(value: Any, quote: str = "") -> str:
    return to_yaml([value], flow=True, quote=quote).strip()[1:-1]
