"""`replayer history`."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.text import count
from pytest_replayer.cli.common import Json, open_project, say, say_json, say_table

app = typer.Typer()


@app.command()
def history(
    case_id: Annotated[str, typer.Argument(metavar="[ID]", help="Only this case.", show_default=False)] = "",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with a plot.")] = None,
    as_json: Json = False,
) -> None:
    """Show stored runs over time, each case's trend and the flakiest checkboxes."""
    from pytest_replayer.base.files import write_atomic
    from pytest_replayer.history.trends import read_history
    from pytest_replayer.history.trends_report import render_history, tables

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
