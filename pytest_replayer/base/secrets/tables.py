"""Secrets in tables: a column under a secret's name, or the cell beside one."""

from collections.abc import Iterator

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.secrets import looks
from pytest_replayer.base.secrets.names import PASSWORD, Mention, secret_name
from pytest_replayer.base.secrets.values import NEAR_CHARS, Secret, Value, line_before, quoted_value

_CELL_END = lazy_pattern(r"[`*\"]{0,2} *(?:([|│,\t])|\r?\n)")
_HEADING = lazy_pattern(r"[ *`\"]*(?:[^\W\d][\w .()-]{0,60})?[ *`\"\r]*")
_LIST = lazy_pattern(r",(?: |$)")
_RULE = lazy_pattern(r"[-+=|:│─┼├┤ ]*[-=─]{2}[-+=|:│─┼├┤ \r]*")
_ROW = lazy_pattern(r"[^\n]*")
_NEXT_CELL = lazy_pattern(
    r"[`*]{0,2} *[|│] +(\S[^\n]{0,300}?) +[|│]|[`*]{0,2} +[|│] +(\S+)(?=\r?\n|$)"
    r'|"\r?\n *\d*[02468]\) ("[^\n]+")'  # Redis numbers each name and each value
)
_ALIGNED_HEADER = lazy_pattern(r"[A-Z][A-Z_-]{0,40}(?: {1,80}[A-Z][A-Z_()-]{0,40}){2,20} *\r?(?=\n)")
_ALIGNED_CELL = lazy_pattern(r"(?<!\S)\S+")
_INSERT = lazy_pattern(r"(?i)insert into [^\s(]{1,200} ?\(([^()]{1,2000})\)\s*values\s*")
_SQL_CELL = lazy_pattern(
    r"""[(,]\s*(?:'((?>(?:[^'\\\n]|\\.|'')*))'|"([^"\n]*+)"|[\w.$%?:+-]++(?:\([^()\n]*+\))?)\s*"""
)
_NEXT_ROW = lazy_pattern(r"\)\s*,\s*(?=\()")


def in_insert(text: str, at: int) -> Iterator[Secret]:
    """The strings that an `INSERT` gives to a column with a secret's name."""
    if not (insert := _INSERT.match(text, at)):
        return
    kinds = [secret_name(column.strip()) for column in insert[1].split(",")]
    row = insert if any(kinds) else None
    while row:
        at = row.end()
        for kind in kinds:
            if not (cell := _SQL_CELL.match(text, at)):
                return
            if kind and (group := cell.lastindex):
                yield from Value(*cell.span(group), cell[group], quoted=True).secret_if(kind.assigned)
            at = cell.end()
        row = _NEXT_ROW.match(text, at)


def in_table(mention: Mention) -> list[Secret]:
    """The secrets that belong to a name which ends its cell there."""
    text, _, kind, lead, end = mention
    values = _aligned_column(mention)
    if not values and (cell_end := _CELL_END.match(text, end)):
        before = line_before(text, end)
        separator = cell_end[1] or next((mark for mark in "|│\t," if mark in before), "")
        values = _column(text, end, before, separator) if separator else []
        if not values and (beside := _NEXT_CELL.match(text, end)):
            values = [_cell(text, *beside.span(beside.lastindex or 0))]
    is_phrase = lead.endswith(" ") and lead[-2:-1].isalpha()  # "wrong password"
    test = kind.assigned if kind is PASSWORD and not is_phrase else kind.said
    # A table may describe settings.
    values = [value for value in values if not (" " in value.text and looks.is_sentence(value.text))]
    return [secret for value in values for secret in value.secret_if(test)]


def _aligned_column(mention: Mention) -> list[Value]:
    """The words below a heading in capitals, as `kubectl` and its like print them."""
    text, column = mention.text, len(mention.lead)
    header = _ALIGNED_HEADER.match(text, mention.start - column) if mention.name.isupper() else None
    if not header or not (column == 0 or mention.lead.endswith("  ")):
        return []
    cells, at = [], header.end()
    while at < len(text) and (row := _ROW.match(text, at + 1)) and "  " in row[0]:
        cell = _ALIGNED_CELL.match(text, row.start() + column, row.end())
        if cell is None or _ALIGNED_HEADER.match(text, row.start()):
            break
        cells.append(Value(*cell.span(), cell[0]))
        at = row.end()
    return cells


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
