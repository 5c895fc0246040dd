"""Which series a PromQL expression reads, and at which times."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher, Selector
from pytest_replayer.snapshots.sources.prometheus.times import duration, milliseconds

MAX_OPERATORS = 300  # the parser recurses, and a few thousand levels would end our process

_TEXT = re.compile(r"""(?s)"(?>(?:[^"\\]|\\.)*)"?|'(?>(?:[^'\\]|\\.)*)'?|`[^`]*+`?|#[^\n\r]*+""")
_OPERATOR = re.compile(r"(?i)[-+*/%^(\[<>]|==|!=|(?<![a-z_])(?:and|or|unless|atan2)")
_BYTE_ESCAPE = re.compile(r"\\(?:x[89a-fA-F]|[23])")  # a byte to Prometheus, and a character to the parser
_SIGNS: dict[str, Any] = {"Equal": "=", "NotEqual": "!=", "Re": "=~", "NotRe": "!~"}
_SUBQUERY = re.compile(rf"{_TEXT.pattern}|\[\s*+(?P<range>[\w.]++)\s*+:")


class Read(NamedTuple):
    """The samples of a selector from `start` to `end`, both included."""

    selector: Selector
    start: int
    end: int


@contextmanager
def _times_in_range() -> Iterator[None]:
    """The parser panics at a time that it cannot hold. That is no `Exception`, and has no class to import."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, OverflowError) or type(error).__name__ == "PanicException":
            raise ValueError("a time or duration is out of range") from None
        raise


@_times_in_range()
def reads(query: str, start: int, end: int, lookback: int) -> list[Read]:
    """All that a query may read when it is evaluated from `start` to `end`. Raises ValueError."""
    return list(_Query(start, end, lookback).reads(_parse(query), start, end))


@_times_in_range()
def read_selector(text: str) -> Selector:
    """Raises ValueError if the text is anything but one plain selector."""
    node = _parse(text)
    if not isinstance(node, _parser().VectorSelector) or node.offset or node.at:
        raise ValueError("it is more than a selector")
    return _selector(node)


def with_longer_subqueries(query: str, more: int) -> str:
    """The query with that many milliseconds added to the range of each subquery."""

    def changed(found: re.Match[str]) -> str:
        if not (length := found["range"]):
            return found[0]
        with suppress(ValueError):
            return f"[{duration(length if length[-1].isalpha() else f'{length}s') + more}ms:"
        return found[0]

    return _SUBQUERY.sub(changed, query)


@dataclass
class _Query:
    start: int
    end: int
    lookback: int

    def reads(self, node: Any, start: int, end: int) -> Iterator[Read]:
        match type(node).__name__:
            case "VectorSelector":
                start, end = self._moved(node, start, end)
                yield Read(_selector(node), start - self.lookback, end)
            case "MatrixSelector":
                start, end = self._moved(node.vector_selector, start, end)
                yield Read(_selector(node.vector_selector), start - milliseconds(node.range), end)
            case "SubqueryExpr":
                start, end = self._moved(node, start, end)
                yield from self.reads(node.expr, start - milliseconds(node.range), end)
            case _:
                for child in _children(node):
                    yield from self.reads(child, start, end)

    def _moved(self, node: Any, start: int, end: int) -> tuple[int, int]:
        """The times of evaluation, after the node's `@` and `offset`."""
        if node.at:
            named = {"AtModifierType.Start": self.start, "AtModifierType.End": self.end}
            start = end = milliseconds(node.at.at) if node.at.at else named[str(node.at.type)]
        offset = milliseconds(node.offset) if node.offset else 0
        return start - offset, end - offset


def _children(node: Any) -> list[Any]:
    match type(node).__name__:
        case "NumberLiteral" | "StringLiteral":
            return []
        case "ParenExpr" | "UnaryExpr":
            return [node.expr]
        case "BinaryExpr":
            return [node.lhs, node.rhs]
        case "AggregateExpr":
            return [node.expr, node.param] if node.param else [node.expr]
        case "Call" if node.func.name != "info":  # which reads series that the query does not name
            return list(node.args)
    raise ValueError("what it reads cannot be told")


def _selector(node: Any) -> Selector:
    if node.matchers.or_matchers:
        raise ValueError("`or` within braces is not PromQL")
    matchers = [Matcher("__name__", "=", node.name)] if node.name else []
    for each in node.matchers.matchers:
        matchers.append(Matcher(each.name, _SIGNS[str(each.op).removeprefix("MatchOp.")], each.value))
    return tuple(sorted(set(matchers)))


def _parse(query: str) -> Any:
    bare = _TEXT.sub(" ", query)
    if len(_OPERATOR.findall(bare)) > MAX_OPERATORS:
        raise ValueError(f"it has over {MAX_OPERATORS} operators and brackets")
    return _parser().parse(_TEXT.sub(_plain_text, query))


def _plain_text(found: re.Match[str]) -> str:
    """The parser reads escapes between backticks, where Prometheus has none."""
    text = found[0]
    if re.fullmatch(r"`[^`]*`", text):
        return json.dumps(text[1:-1], ensure_ascii=False)
    if text.startswith("#"):
        return " "
    if _BYTE_ESCAPE.search(text.replace("\\\\", "")):
        raise ValueError("it spells a label in bytes")
    return text


@cache
def _parser() -> Any:
    """The package is an extra, which a live run does not need."""
    import promql_parser as parser

    kind = parser.ValueType
    arguments = [kind.Matrix, kind.Scalar, kind.Scalar]
    parser.register_extra_functions([parser.Function("holt_winters", arguments, kind.Vector)])  # until 3.0
    return parser
