"""`replayer blame`."""

from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.blame.answer import blame_lines
from pytest_replayer.blame.find import find_guilty_edits
from pytest_replayer.cli.options import AgentOption, CaseId, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_aside, say_json

app = typer.Typer()


@app.command()
def blame(
    case_id: CaseId,
    since: Annotated[
        str | None,
        typer.Option(metavar="REF", help="A commit at which the case passed. Default: its approved skill."),
    ] = None,
    max_runs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Stop after N agent runs. Default: five times those expected."),
    ] = None,
    agent: AgentOption = None,
    judge: JudgeOption = None,
    follow_ups: Annotated[
        int | None, typer.Option(metavar="N", help="Follow-ups that the case may get, 0 to 3.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Ignore the case's snapshot.")] = False,
    as_json: Json = False,
) -> None:
    """Find the edit of the skill that broke a case.

    Exit status 1 means that the search ended without an answer, or that no edit is guilty.
    """
    project = open_project(agent=agent, judge=judge, follow_ups=follow_ups)
    given = {"agent": agent, "judge": judge, "follow-ups": follow_ups}
    options = [f"--replayer-{name}={value}" for name, value in given.items() if value is not None]
    if live:
        options.append("--replayer-live")
    found = find_guilty_edits(
        project, case_id, since=since, max_runs=max_runs, options=options, tell=say_aside
    )
    if as_json:
        say_json(found)
    else:
        say(*blame_lines(found, project.settings.root.absolute()))
    if found.outcome == "error":
        raise ReplayerError(f"{found.case} could not be measured: {found.error}")
    raise typer.Exit(0 if found.outcome == "found" else 1)
