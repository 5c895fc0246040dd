"""`replayer snapshot`."""

from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count
from pytest_replayer.cli.options import AgentOption, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_aside, say_json
from pytest_replayer.run.take_snapshots import TRIALS, take_snapshots, taken_lines
from pytest_replayer.run.visibility import public_warning

app = typer.Typer()


@app.command()
def snapshot(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all whose telemetry exists.")
    ] = None,
    expiring: Annotated[
        bool, typer.Option("--expiring", help="Only those that expire within 14 days and have no snapshot.")
    ] = False,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Live trials of each case.")] = TRIALS,
    workers: Annotated[
        int, typer.Option("-n", metavar="N", min=0, show_default=False, help="Record N cases at once.")
    ] = 0,
    agent: AgentOption = None,
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Record what the agent asks its sources, so that a case outlives its telemetry.

    Exit status 1 means that a request met an outage, and was not recorded.
    """
    project = open_project(agent=agent, judge=judge)
    cases = list({case.id: case for case in map(project.suite.case, ids or [])}.values())
    cases = cases or [case for case in project.suite.cases() if not case.telemetry_expired]
    if not cases and not expiring:
        raise ReplayerError(f"{place(project.suite.folder)} has no case whose telemetry still exists.")
    if expiring:
        cases = [case for case in cases if case.expires_soon]
    outcomes = []
    if cases:
        say_aside(f"Recording {count(len(cases), 'case')}, with {count(trials, 'live trial')} each.")
        outcomes = take_snapshots(
            project,
            [case.id for case in cases],
            trials=trials,
            workers=workers,
            options={"agent": agent, "judge": judge},
            tell=lambda taken: say(*taken_lines(taken)),
        )
    written = [taken.case for taken in outcomes if taken.file]
    if warning := public_warning(project.settings) if written else "":
        say(f"warning: {warning}")
    if as_json:
        say_json(outcomes)
    elif written:
        ending = "." if warning else ", and commit it if all who can read the repository may see it."
        say(f"Next: read it with `replayer show {written[0]} --snapshot`{ending}")
    elif not cases:
        say("No case is about to expire.")
    if any(taken.error for taken in outcomes):
        raise typer.Exit(2)
    raise typer.Exit(1 if any(taken.left_out for taken in outcomes) else 0)
