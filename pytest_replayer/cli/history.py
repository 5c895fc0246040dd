"""`replayer show`, `compare` and `history`: reading stored runs."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import write_atomic
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.cli.options import Json, RunOfCase, open_project
from pytest_replayer.cli.output import say, say_aside, say_json, say_table
from pytest_replayer.history.compare import compare_runs, comparison_lines
from pytest_replayer.history.show import NotStoredError, find_case, stored_text
from pytest_replayer.history.trends import read_history
from pytest_replayer.history.trends_page import render_history
from pytest_replayer.history.trends_report import banner_lines, tables
from pytest_replayer.snapshots.listing import list_snapshot, listing_text
from pytest_replayer.snapshots.store import Snapshot

app = typer.Typer()


@app.command()
def show(
    case_id: Annotated[str, typer.Argument(metavar="ID", help="The case, or the file of a recording.")],
    run: RunOfCase = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="A trial. Default: the one that explains the outcome.")
    ] = None,
    control: Annotated[bool, typer.Option("--control", help="A trial of the control, from a duel.")] = False,
    snapshot: Annotated[bool, typer.Option("--snapshot", help="List the case's snapshot instead.")] = False,
    full: Annotated[
        bool,
        typer.Option("--full", help="Do not shorten tool output and thinking. Print a snapshot's replies."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Print a stored case: its rubric, the evidence and the conversation. Or list its snapshot."""
    is_file, names_a_run = case_id.endswith(".json.gz"), run is not None or trial is not None or control
    if names_a_run and (snapshot or is_file):
        raise ReplayerError("a snapshot belongs to no run. Leave out --run, --trial and --control.")
    if is_file:  # it needs no project, since git gives us a copy in a folder of its own
        return _show_snapshot(Snapshot(Path(), only=Path(case_id)), "", full, as_json)
    project = open_project()
    if not snapshot:
        try:
            found = find_case(project.results, case_id, run, trial, control=control)
            return say_json(found) if as_json else say(stored_text(found, full=full))
        except NotStoredError:
            # A program that asks for a run's JSON must not get another shape.
            if names_a_run or as_json or not recording_files(project.settings.cases_dir / case_id):
                raise
            say_aside(f"No run has {case_id}, so this is its snapshot.")
    case = project.suite.case(case_id)
    if not case.has_snapshot:
        raise ReplayerError(f"{case.id} has no snapshot. Take one with `replayer snapshot {case.id}`.")
    return _show_snapshot(Snapshot(case.path.parent), case.id, full, as_json)


def _show_snapshot(snapshot: Snapshot, case_id: str, full: bool, as_json: bool) -> None:
    listing = list_snapshot(snapshot, case_id, full=full)
    if as_json:
        say_json(listing)
    else:
        say(listing_text(listing, full=full))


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
    project = open_project()
    found = read_history(project.results, case_id, project.suite.ids())
    if html:
        write_atomic(html.absolute(), render_history(found, project.results, html.absolute()))
    if as_json:
        say_json(found)
        return
    for agent in found.agents:
        say(*banner_lines(agent), "")
        for table in tables(agent):
            say(table.title)
            say_table(table.header, table.rows)
            say(f"{table.legend}\n" if table.legend else "")
    if not found.agents:
        say("No run has finished yet. Run `pytest cases/` first.")
    for run, why in found.left_out.items():
        say(f"Left out {run}: {why}")
    for run, why in found.scores_left_out.items():
        say(f"Left out the scores of {run}: {why}")
    if html:
        say(f"Wrote {html}")
