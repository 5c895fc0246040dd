"""Secrets in tables: a column under a secret's name, or the cell beside one."""

import re
from collections.abc import Iterator

from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.names import SecretName
from pytest_replayer.base.secrets.values import NEAR_CHARS, Secret, Value, line_before, quoted_value

_CELL_END = re.compile(r"[`*\"]{0,2} *(?:([|│,\t])|\r?\n)")
_HEADING = re.compile(r"[ *`\"]*(?:[^\W\d][\w .()-]{0,60})?[ *`\"\r]*")
_LIST = re.compile(r",(?: |$)")
_RULE = re.compile(r"[-+=|:│─┼├┤ ]*[-=─]{2}[-+=|:│─┼├┤ \r]*")
_ROW = re.compile(r"[^\n]*")
_NEXT_CELL = re.compile(r"[`*]{0,2} *[|│] +(\S[^\n]{0,300}?) +[|│]|[`*]{0,2} +[|│] +(\S+)(?=\r?\n|$)")


def in_table(text: str, end: int, kind: SecretName) -> Iterator[Secret]:
    """The secrets that belong to a name which ends its cell there."""
    if not (cell_end := _CELL_END.match(text, end)):
        return
    before = line_before(text, end)
    separator = cell_end[1] or next((mark for mark in "|│\t," if mark in before), "")
    values = _column(text, end, before, separator) if separator else []
    if not values and (beside := _NEXT_CELL.match(text, end)):
        values = [_cell(text, *beside.span(beside.lastindex or 0))]
    for value in values:
        if not (" " in value.text and looks.is_sentence(value.text)):  # a table may describe settings
            yield from value.secret_if(kind.assigned)


def _column(text: str, end: int, before: str, separator: str) -> list[Value]:
    """The cells below a heading; nothing if its line is not the first of a table."""
    start = end - len(before)
    header, has_rows, _ = text[start : end + NEAR_CHARS].partition("\n")
    above = [
        line
        for line in text[max(0, start - 2 * NEAR_CHARS) : start].splitlines()
        if not _RULE.fullmatch(line)
    ]
    headings = header.split(separator)
    is_first = not above or above[-1].count(separator) != len(headings) - 1
    if not (is_first and has_rows) or not all(map(_HEADING.fullmatch, headings)) or _LIST.search(header):
        return []
    left = before.count(separator)
    right = len(headings) - left - 1
    cells, at = [], start + len(header)
    while at < len(text) and (row := _ROW.match(text, at + 1)):
        at = row.end()
        if _RULE.fullmatch(row[0]):
            continue
        if row[0].count(separator) < left + right:
            break
        # A password may hold the separator, so the other cells are counted off from both ends.
        rest = row[0].split(separator, left)[-1]
        cell_start = at - len(rest)
        cells.append(_cell(text, cell_start, cell_start + len(rest.rsplit(separator, right)[0])))
    return cells


def _cell(text: str, start: int, end: int) -> Value:
    cell = text[start:end]
    start, cell = end - len(cell.lstrip()), cell.strip()
    quoted = quoted_value(cell, 0)
    if quoted and len(cell) - quoted.end <= 2:
        return quoted._replace(start=start + quoted.start, end=start + quoted.end)
    return Value(start, start + len(cell), cell)
