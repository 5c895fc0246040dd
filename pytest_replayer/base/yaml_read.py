"""YAML as people write it, with the line of each key."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from pytest_replayer.base import yaml_lookalikes
from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import MB

MAX_YAML_BYTES = 20 * MB
MAX_YAML_DEPTH = 50
MAX_YAML_VALUES = 1_000_000  # counted with aliases expanded, and one more for each 100 characters of a text
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_TIGHT_COMMENT = re.compile(r"[ \t]+#\S.*")
_TOO_DEEP = f"the YAML is nested over {MAX_YAML_DEPTH} deep. Flatten it."


class YamlMap(dict[str, Any]):
    """A YAML mapping that knows its own line, and the line of each key."""

    line: int
    lines: dict[str, int]
    cuts: dict[str, str]  # by key, what YAML took for a comment in a text like `bug #66096`

    def line_of(self, name: str) -> int:
        """The line of our key, however it is spelled; the mapping's own if it is absent or came by `<<`."""
        return self.lines.get(key_in(self, name), self.line)


def yaml_events(text: str) -> Iterator[Any]:
    return iter(yaml.parse(text, Loader=LOADER))


def parse_yaml(text: str, path: Path, first_line: int = 1) -> Any:
    """YAML as lists, `YamlMap`s, strings and None.

    Scalars stay as typed, so that `007`, `1:1:1`, `no` and `8.50` do not become other things; a model makes
    numbers of those that should be. A repeated key is an error, since one of its values would be lost.
    """
    builder = _YamlBuilder(text, path, first_line)
    try:
        return builder.build()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        remedy = "Indent with spaces, end each key with a plain `: `, and quote a value that holds `: `."
        line = first_line + (mark.line if mark else 0)
        if "nesting depth" in problem:  # the scanner runs ahead, and may meet a limit of its own first
            raise InputError(path, line, _TOO_DEEP) from None
        if mark is None and (control := yaml.reader.Reader.NON_PRINTABLE.search(text)):
            line += text.count("\n", 0, control.start())
            remedy = f"Delete the control character U+{ord(control[0]):04X}."
        # YAML takes a lookalike for text and reads on, so it stumbles only on a later line.
        rows = text.split("\n")
        for row in range(builder.understood_rows, min(mark.line + 1, len(rows)) if mark else 0):
            if lookalike := yaml_lookalikes.in_broken_line(rows[row]):
                raise InputError(path, first_line + row, lookalike) from None
        raise InputError(path, line, f"this is not valid YAML ({problem}). {remedy}") from None


def plain_key(key: str) -> str:
    """A key as we spell it: `Found in` and `**found-in**` are `found_in`."""
    return re.sub(r"[\s-]", "_", key.strip("*_ ").lower())


def key_in(mapping: dict[str, Any], name: str) -> str:
    """Our key `name` as the mapping spells it, or as we do where the mapping lacks it."""
    return next((key for key in mapping if plain_key(key) == name), name)


def entries_under(document: Any, key: str, path: Path, start: str) -> list[Any]:
    """A registry's list: the whole document, or the value of its `key`. `start` is an entry's first line."""
    entries = document
    if isinstance(document, dict) and (key := key_in(document, key)) in document:
        entries = document[key] = document[key] or []  # put back, so that an editor can add to it
    if not isinstance(entries, list):
        raise InputError(path, 1, f"the registry must be a list of entries, each starting `- {start}`.")
    return entries


class _YamlBuilder:
    """Builds values from parser events: depth and alias growth are refused before they cost anything."""

    def __init__(self, text: str, path: Path, first_line: int) -> None:
        self.text, self.path, self.first_line = text, path, first_line
        self.events = yaml_events(text)
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.heights: dict[int, tuple[Any, int]] = {}  # by id; holding the value keeps that unique
        self.values = 0
        self.understood_rows = 0

    def build(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, 0)) is not None:
                if found is not None:
                    raise self.error(event, "a second YAML document starts here. Remove the `---` line.")
                found = value
        return found

    def value(
        self, event: Any, depth: int, find_lookalike: Callable[[str], str] = yaml_lookalikes.in_text
    ) -> Any:
        before, size = self.values, 1
        if depth > MAX_YAML_DEPTH:
            raise self.error(event, _TOO_DEEP)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, find_lookalike)
            size += len(event.value) // 100
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.append(self.value(item, depth + 1))
        elif isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(event, depth + 1)
        elif event.anchor in self.anchors:
            value, size, height = self.anchors[event.anchor]
            if depth + height > MAX_YAML_DEPTH:
                raise self.error(event, _TOO_DEEP)
        else:
            raise self.error(event, f"`*{event.anchor}` names no anchor. Quote a value that starts with `*`.")
        self.values += size
        if self.values > MAX_YAML_VALUES:
            raise self.error(
                event, f"the YAML expands to over {MAX_YAML_VALUES:,} values. Use fewer aliases."
            )
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = value, self.values - before, self.height(value)
        return value

    def scalar(self, event: Any, find_lookalike: Callable[[str], str]) -> str | None:
        text: str = event.value
        self.understood_rows = (event.end_mark if event.style else event.start_mark).line
        if event.style:
            return text
        if not text.isascii():
            if problem := find_lookalike(text):
                raise self.error(event, problem)
            text = text.strip(f" \n{yaml_lookalikes.ODD_SPACES}")
        return None if text in ("", "~", "null") else text

    def height(self, value: Any) -> int:
        if not isinstance(value, list | dict):
            return 0
        if id(value) not in self.heights:
            items = value.values() if isinstance(value, dict) else value
            self.heights[id(value)] = value, 1 + max(map(self.height, items), default=-1)
        return self.heights[id(value)][1]

    def mapping(self, start: Any, depth: int) -> YamlMap:
        found = YamlMap()
        found.line, found.lines, found.cuts = self.line(start), {}, {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, value_event = self.value(event, depth, yaml_lookalikes.in_key), next(self.events)
            is_beside = value_event.start_mark.line == event.end_mark.line
            find_lookalike = yaml_lookalikes.in_value if is_beside else yaml_lookalikes.in_text
            value = self.value(value_event, depth, find_lookalike)
            if not isinstance(key, str):
                raise self.error(event, "a key must be plain text. Quote a value that holds `{` or `[`.")
            if key in found.lines:
                raise self.error(event, f"`{key}` is also on line {found.lines[key]}. Keep one of them.")
            if key == "<<":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self.error(event, "`<<` merges mappings only.")
                    found.update({name: base[name] for name in base if name not in found})
            else:
                found[key], found.lines[key] = value, self.line(event)
                if isinstance(value, str) and _is_unquoted_beside(event, value_event):
                    comment = _TIGHT_COMMENT.match(self.text, value_event.end_mark.index)
                    found.cuts[key] = comment[0] if comment else ""
        return found

    def line(self, event: Any) -> int:
        return self.first_line + int(event.start_mark.line)

    def error(self, event: Any, problem: str) -> InputError:
        return InputError(self.path, self.line(event), problem)


def _is_unquoted_beside(key: Any, value: Any) -> bool:
    on_one_line = value.end_mark.line == key.end_mark.line
    return isinstance(value, yaml.ScalarEvent) and not value.style and on_one_line
