from importlib.util import find_spec
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cli.common import AgentOption, DryRun, JudgeOption, open_project

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 is any free port.")] = 8080,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 in a container.")] = "127.0.0.1",
    agent: AgentOption = None,
    judge: JudgeOption = None,
    dry_run: DryRun = False,
) -> None:
    """Run the Evolver: the daily loop, and corrections from GitHub's webhook."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise ReplayerError("`replayer serve` needs the `evolver` extra. Install pytest-replayer with it.")
    from pytest_replayer.evolver.service import server

    server.serve(open_project(agent=agent, judge=judge).settings, host, port, dry_run=dry_run)
