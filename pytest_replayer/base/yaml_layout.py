"""Where the values and comments of a YAML text stand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from pytest_replayer.base.yaml_read import LOADER, yaml_events

_COMMENT = re.compile(r"#[^\r\n]*")
_BLOCK_HEADER = re.compile(r"[|>][\d+-]*")


@dataclass(eq=False)
class YamlNode:
    """Where a value stands in the text."""

    event: Any  # its first
    start: int
    end: int
    column: int  # of a block's keys or dashes
    children: list["YamlNode"]  # a list's items, or a mapping's keys and values by turns

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style

    @property
    def anchor(self) -> str:
        """The anchor that the value defines."""
        return "" if isinstance(self.event, yaml.AliasEvent) else self.event.anchor or ""


def root_of(text: str) -> YamlNode | None:
    """The document's list or mapping, or else its `~`. None where the text has only comments."""
    events = yaml_events(text)
    documents = [_located(event, events, text) for event in events if isinstance(event, yaml.NodeEvent)]
    return max(documents, key=lambda node: len(node.children), default=None)


def comments_of(text: str) -> list[re.Match[str]]:
    """Every comment, in order. A `#` within a value is none."""
    comments: list[re.Match[str]] = []
    position = 0
    for token in _tokens(text) if "#" in text else ():
        comments += _COMMENT.finditer(text, position, token.start_mark.index)
        position = max(position, token.end_mark.index)
        if getattr(token, "style", None) in ("|", ">"):  # a block's token holds the comment beside its `|`
            start = token.start_mark.index
            comments += _COMMENT.finditer(text, start, text.find("\n", start))
    return comments


def with_last_block_closed(text: str) -> str:
    """A `|` block that ends the text without a line end becomes `|-`, so that more lines leave its value."""
    for token in _tokens(text):
        is_last_block = getattr(token, "style", None) in ("|", ">") and token.end_mark.index == len(text)
        if is_last_block and not token.value.endswith("\n"):
            start = token.start_mark.index
            rest = _BLOCK_HEADER.sub(
                lambda header: re.sub("[+-]", "", header[0]) + "-", text[start:], count=1
            )
            return text[:start] + rest
    return text


def _tokens(text: str) -> Iterator[Any]:
    return iter(yaml.scan(text, Loader=LOADER))


def _located(event: Any, events: Iterator[Any], text: str) -> YamlNode:
    """The node that starts with `event`."""
    node = YamlNode(event, event.start_mark.index, event.end_mark.index, event.end_mark.column, [])
    if isinstance(event, yaml.CollectionStartEvent):
        if text[node.end - 1 : node.end] == "-":  # a list that is not indented is marked after its dash
            node.column -= 1
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            node.children.append(_located(inner, events, text))
        closing: Any = inner.end_mark
        node.end = node.children[-1].end if node.is_block else closing.index
    elif getattr(event, "style", None) in ("|", ">"):  # the blank lines below it are its own only after `|+`
        own = text[node.start : node.end].removesuffix("\n").removesuffix("\r")
        node.end = node.start + len(own if event.value.endswith("\n\n") else own.rstrip("\r\n"))
    return node
