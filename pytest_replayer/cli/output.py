"""How commands print: text, tables and JSON."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import TextIO

import typer
from rich.cells import cell_len, set_cell_size

from pytest_replayer.base.files import to_json
from pytest_replayer.base.text import one_line, printable

_json_out: TextIO | None = None  # standard output, once `--json` has taken it


def keep_stdout_for_json(context: typer.Context, as_json: bool) -> bool:
    """Whatever else is printed, as by a team's own Python or a program that it starts, goes to stderr."""
    global _json_out
    _json_out = None
    if as_json:
        _json_out = sys.stdout
        if sys.stdout is sys.__stdout__:  # for good, since a thread or an exit handler may print last
            _json_out = os.fdopen(os.dup(1), "w", encoding="utf-8")
            os.dup2(2, 1)
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def say_aside(text: str) -> None:
    """Progress goes to stderr, with or without `--json`."""
    typer.echo(printable(text), err=True)


def say_json(data: object) -> None:
    typer.echo(to_json(data, indent=2).decode(), file=_json_out)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that stay whole in a pipe; put long text last."""
    table = [[one_line(printable(str(cell))) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        say("  ".join(map(set_cell_size, row, widths)).rstrip())
