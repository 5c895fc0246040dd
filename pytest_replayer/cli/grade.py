"""`replayer check`, `follow-up`, `regrade` and `merge`: each grades something and stores it as a run."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.masking import mask
from pytest_replayer.cli.options import AgentOption, CaseId, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_json
from pytest_replayer.gate.outcomes import check_exit_status, exit_status
from pytest_replayer.history.merge import merge as merge_shards
from pytest_replayer.history.regrade import regrade as regrade_run
from pytest_replayer.patterns.annotate import name_patterns
from pytest_replayer.reports.terminal import check_lines, failure_text, summary_lines
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Run
from pytest_replayer.run import check as checking
from pytest_replayer.run.finish import write_reports
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import read_source

app = typer.Typer()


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
    project = open_project(agent=agent, judge=judge)
    case = checking.checkable_case(project, case_id)
    run, summary = checking.check(project, case, read_source(project, source), source, agent)
    _end_with_case(project, run, summary, as_json)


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
    project = open_project(agent=agent, judge=judge)
    if text is not None and not text.strip():
        raise ReplayerError("TEXT is empty. Write the follow-up, or leave TEXT out to have one written.")
    skipped = checking.uncheckable_draft(project, case_id) if text else None
    case = project.suite.case(case_id) if skipped else checking.checkable_case(project, case_id)
    sent, source = checking.follow_up(project, case, workspace, text or "")
    if not as_json:
        say(f"Sent:\n{mask(sent)}\n" if sent else "Nothing was sent: no checkbox is open to a follow-up.\n")
    if skipped is None:
        _end_with_case(project, *checking.check(project, case, source, workspace, agent), as_json)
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
    project = open_project(judge=judge)
    old = project.results.find(run)
    old.require_ended()
    if not project.settings.judge and (earlier := old.info().judge):
        project = open_project(judge=earlier)
    _end_with_run(project, *regrade_run(project, old), as_json)


@app.command()
def merge(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(help="Where the shards' runs are, at any depth. By default, results/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Join the shards of a CI matrix into one run, with one report and one decision."""
    project = open_project()
    _end_with_run(project, *merge_shards(project, folders or [project.results.folder]), as_json)


def _end_with_case(project: Project, run: Run, summary: Summary, as_json: bool) -> NoReturn:
    _finish(project, run, summary)
    (case,) = summary.cases
    if as_json:
        say_json(case)
    elif case.outcome == "passed":
        say(f"{case.id} passed", *(f"  {line}" for line in check_lines(case)))
    else:
        say(failure_text(case, summary, run.folder))
    raise typer.Exit(check_exit_status(case))


def _end_with_run(project: Project, run: Run, summary: Summary, as_json: bool) -> NoReturn:
    _finish(project, run, summary)
    if as_json:
        say_json(summary)
    else:
        say(*summary_lines(summary), f"Results: {place(run.folder)}")
    raise typer.Exit(exit_status(summary))


def _finish(project: Project, run: Run, summary: Summary) -> None:
    name_patterns(project.settings, run, summary)
    write_reports(project, run, summary)
