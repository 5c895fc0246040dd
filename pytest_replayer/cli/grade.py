"""`check`, `follow-up`, `regrade` and `merge`."""

from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cli.common import AgentOption, Json, JudgeOption, open_project, say, say_json

app = typer.Typer()

CaseId = Annotated[str, typer.Argument(metavar="ID")]


@app.command()
def check(
    case_id: CaseId,
    source: Annotated[
        str, typer.Argument(help="A transcript file, a stored trial, or a workspace's id or URL.")
    ],
    agent: AgentOption = None,
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Grade an existing conversation against a case."""
    from pytest_replayer.cli.runs import end_with_case
    from pytest_replayer.run import check as work
    from pytest_replayer.run.sources import read_source

    project = open_project(agent=agent, judge=judge)
    case = work.checkable_case(project, case_id)
    end_with_case(project, *work.check(project, case, read_source(project, source), source, agent), as_json)


@app.command("follow-up")
def follow_up(
    case_id: CaseId,
    workspace: Annotated[str, typer.Argument(help="A workspace's id or URL.")],
    text: Annotated[
        str | None, typer.Argument(help="By default, one that points at the open checkboxes.")
    ] = None,
    agent: AgentOption = None,
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Send one follow-up to a workspace, then check it."""
    from pytest_replayer.base.masking import mask
    from pytest_replayer.cli.runs import end_with_case
    from pytest_replayer.run import check as work

    project = open_project(agent=agent, judge=judge)
    if text is not None and not text.strip():
        raise ReplayerError("TEXT is empty. Write the follow-up, or leave TEXT out to have one written.")
    skipped = work.uncheckable_draft(project, case_id) if text else None
    case = project.suite.case(case_id) if skipped else work.checkable_case(project, case_id)
    sent, source = work.follow_up(project, case, workspace, text or "")
    if not as_json:
        say(f"Sent:\n{mask(sent)}\n" if sent else "Nothing was sent: no checkbox is open to a follow-up.\n")
    if skipped is None:
        end_with_case(project, *work.check(project, case, source, workspace, agent), as_json)
    elif as_json:
        say_json(skipped)
    else:
        say(f"Answer:\n{source.transcript.answer}\n\n{case.id} was not checked: it is {skipped.reason}")


@app.command()
def regrade(
    run: Annotated[str, typer.Argument(help="A run's id or folder.")] = "latest",
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Grade a stored run again with today's rubrics and judge. The agent is not called."""
    from pytest_replayer.cli.runs import end_with_run
    from pytest_replayer.history import regrade as work

    project = open_project(judge=judge)
    old = project.results.find(run)
    if not project.settings.judge and (earlier := old.info().judge):
        project = open_project(judge=earlier)
    end_with_run(project, *work.regrade(project, old), as_json)


@app.command()
def merge(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(help="Where the shards' runs are, at any depth. By default, results/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Join the shards of a CI matrix into one run, with one report and one decision."""
    from pytest_replayer.cli.runs import end_with_run
    from pytest_replayer.history import merge as work

    project = open_project()
    end_with_run(project, *work.merge(project, folders or [project.results.folder]), as_json)
