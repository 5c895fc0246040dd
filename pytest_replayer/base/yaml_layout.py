"""Where the values and comments of a YAML text stand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from pytest_replayer.base.rewrite import LINE_END
from pytest_replayer.base.yaml_read import LOADER, yaml_events

_COMMENT = re.compile(r"#[^\r\n]*")
_BLOCK_STYLES = ("|", ">")
_BLOCK_HEADER = re.compile(r"[|>][\d+-]*")


@dataclass(eq=False, slots=True)
class YamlNode:
    """Where a value stands in the text. It keeps no event: those of a large file slow garbage collection."""

    start: int
    end: int
    body: int  # of a block list or mapping, after any anchor or tag
    column: int  # of a block's keys or dashes
    anchor: str  # the one that the value defines
    text: str = ""  # of a scalar
    style: str = ""  # a scalar's quote, `|` or `>`
    is_block: bool = False  # a list or mapping without brackets
    children: Sequence["YamlNode"] = ()  # a list's items, or a mapping's keys and values by turns


def root_of(text: str) -> YamlNode | None:
    """The document's list or mapping, or else its `~`. None where the text has only comments."""
    events = yaml_events(text)
    documents = [_located(event, events, text) for event in events if isinstance(event, yaml.NodeEvent)]
    return max(documents, key=lambda node: len(node.children), default=None)


def comments_of(text: str) -> list[re.Match[str]]:
    """Every comment, in order. A `#` within a value is none."""
    comments = []
    found = _COMMENT.search(text)
    for token in _tokens(text):
        while found and found.start() < token.end_mark.index:
            if _is_comment(found, token):
                comments.append(found)
                found = _COMMENT.search(text, found.end())
            else:
                found = _COMMENT.search(text, token.end_mark.index)
        if not found:
            break
    return comments


def _is_comment(found: re.Match[str], token: Any) -> bool:
    """A comment stands before a token, or beside the `|` of a block, whose token holds it."""
    start = token.start_mark.index
    if getattr(token, "style", None) in _BLOCK_STYLES:
        return not LINE_END.search(found.string, start, found.start())
    return bool(found.start() < start)


def with_last_block_closed(text: str) -> str:
    """A `|` block that ends the text without a line end becomes `|-`, so that more lines leave its value."""
    for token in _tokens(text):
        is_last_block = getattr(token, "style", None) in _BLOCK_STYLES and token.end_mark.index == len(text)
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
    end = event.end_mark
    anchor = "" if isinstance(event, yaml.AliasEvent) else event.anchor or ""
    node = YamlNode(event.start_mark.index, end.index, end.index, end.column, anchor)
    if isinstance(event, yaml.ScalarEvent):
        node.text, node.style = event.value, event.style or ""
        if node.style in _BLOCK_STYLES:  # the blank lines below it are its own only after `|+`
            own = text[node.start : node.end].removesuffix("\n").removesuffix("\r")
            node.end = node.start + len(own if node.text.endswith("\n\n") else own.rstrip("\r\n"))
    elif isinstance(event, yaml.CollectionStartEvent):
        if text[node.end - 1 : node.end] == "-":  # a list that is not indented is marked after its dash
            node.column -= 1
        children = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            children.append(_located(inner, events, text))
        closing: Any = inner.end_mark
        node.children, node.is_block = children, not event.flow_style
        node.end = children[-1].end if node.is_block else closing.index
    return node
