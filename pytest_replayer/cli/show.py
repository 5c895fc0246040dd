"""`replayer show`."""

from typing import Annotated

import typer

from pytest_replayer.cli.common import Json, open_project, say, say_json

app = typer.Typer()


@app.command()
def show(
    case_id: Annotated[str, typer.Argument(metavar="ID", help="The case.")],
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="A run. Default: the latest that has the case.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="A trial. Default: the one that explains the outcome.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool output and thinking.")] = False,
    as_json: Json = False,
) -> None:
    """Print a stored case: its rubric, the evidence and the conversation."""
    from pytest_replayer.history.show import find_case, stored_text

    found = find_case(open_project().results, case_id, run, trial)
    if as_json:
        say_json(found)
    else:
        say(stored_text(found, full=full))
