"""`replayer show`, `compare` and `history`: reading stored runs."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.text import count
from pytest_replayer.cli.options import CaseId, Json, RunOfCase, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.history.compare import compare_runs, comparison_lines
from pytest_replayer.history.show import find_case, stored_text
from pytest_replayer.history.trends import read_history
from pytest_replayer.history.trends_report import render_history, tables

app = typer.Typer()


@app.command()
def show(
    case_id: CaseId,
    run: RunOfCase = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="A trial. Default: the one that explains the outcome.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool output and thinking.")] = False,
    as_json: Json = False,
) -> None:
    """Print a stored case: its rubric, the evidence and the conversation."""
    found = find_case(open_project().results, case_id, run, trial)
    if as_json:
        say_json(found)
    else:
        say(stored_text(found, full=full))


@app.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run's id, its folder, `previous` or `latest`.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The run to hold against it.")],
    as_json: Json = False,
) -> None:
    """Compare two stored runs, checkbox by checkbox.

    Exit status 1 if B is lower, confirmed or not; else 2 if B has errors or nothing is comparable.
    """
    results = open_project().results
    found = compare_runs(results.find(a), results.find(b))
    if as_json:
        say_json(found)
    else:
        say(*comparison_lines(found))
    if found.worse:
        raise typer.Exit(1)
    if found.errors or not found.compared:
        raise typer.Exit(2)


@app.command()
def history(
    case_id: Annotated[str, typer.Argument(metavar="[ID]", help="Only this case.", show_default=False)] = "",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with a plot.")] = None,
    as_json: Json = False,
) -> None:
    """Show stored runs over time, each case's trend and the flakiest checkboxes."""
    found = read_history(open_project().results, case_id)
    if html:
        write_atomic(html.absolute(), render_history(found))
    if as_json:
        say_json(found)
        return
    for agent in found.agents:
        say(f"Agent {agent.agent or 'unnamed'}: {count(len(agent.runs), 'run')}\n")
        for table in tables(agent):
            say(table.title)
            say_table(table.header, table.rows)
            say(f"{table.legend}\n" if table.legend else "")
    if not found.agents:
        say("No run has finished yet. Run `pytest cases/` first.")
    for run, why in found.left_out.items():
        say(f"Left out {run}: {why}")
    if html:
        say(f"Wrote {html}")
