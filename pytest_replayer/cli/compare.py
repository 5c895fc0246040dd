"""`replayer compare`."""

from typing import Annotated

import typer

from pytest_replayer.cli.common import Json, open_project, say, say_json

app = typer.Typer()


@app.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run's id, its folder, `previous` or `latest`.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The run to hold against it.")],
    as_json: Json = False,
) -> None:
    """Compare two stored runs, checkbox by checkbox.

    Exit status 1 if B is lower, confirmed or not; else 2 if B has errors or nothing is comparable.
    """
    from pytest_replayer.history.compare import compare as compare_runs
    from pytest_replayer.history.compare_text import comparison_lines

    results = open_project().results
    found = compare_runs(results.find(a), results.find(b))
    if as_json:
        say_json(found)
    else:
        say("\n".join(comparison_lines(found)))
    if found.worse:
        raise typer.Exit(1)
    if found.errors or not found.compared:
        raise typer.Exit(2)
