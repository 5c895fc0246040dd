"""The commands that work on GitHub: `replayer comment`, `discover`, `evolve` and `serve`."""

import math
import time
from importlib.util import find_spec
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.cli.options import AgentOption, DryRun, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_json, say_table
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.user_reports import find_reports
from pytest_replayer.github.connect import NO_TOKEN, open_repository
from pytest_replayer.github.repository import PUBLISH_SETTING
from pytest_replayer.results.masked import masked_summary
from pytest_replayer.run.pull_comment import keep_summary, summary_text

app = typer.Typer()

_COLUMNS = ("number", "route", "workspace", "environment", "ticket", "feedback")


@app.command()
def comment(
    pr: Annotated[
        int | None, typer.Option("--pr", metavar="N", min=1, help="The pull request's number.")
    ] = None,
    run: Annotated[str, typer.Option("--run", metavar="RUN", help="The run to sum up.")] = "latest",
    report_url: Annotated[
        str, typer.Option(metavar="URL", help="Where the report is. In GitHub Actions: the workflow run.")
    ] = "",
    dry_run: DryRun = False,
) -> None:
    """Keep one comment with a run's summary on a pull request."""
    project = open_project()
    summary = masked_summary(project.results.find(run))
    repository = open_repository(project.settings)
    quotes = repository.takes_conversations if repository else project.settings.github.publish_conversations
    text = summary_text(summary, report_url, quotes=quotes)
    if dry_run:
        say(text)
    elif pr is None:
        raise ReplayerError(
            "give the pull request's number with --pr N, or print the comment with --dry-run."
        )
    elif repository is None:
        say(NO_TOKEN)
    else:
        url = keep_summary(repository, pr, text)
        say(f"The summary of run {summary.run} is {'now' if repository.writes else 'already'} at {url}")
        if not quotes:
            say(f"Quotes are held back: {repository.why_no_conversations}. {PUBLISH_SETTING} allows them.")


@app.command()
def discover(as_json: Json = False) -> None:
    """List the reports on GitHub that wait for the loop, each with its route."""
    settings = open_project().settings
    if (repository := open_repository(settings)) is None:
        say(NO_TOKEN)
    reports = find_reports(repository, settings) if repository else []
    if as_json:
        keys = (*_COLUMNS, "title", "url", "workspace_url")
        say_json([{key: getattr(report, key) for key in keys} for report in reports])
    elif reports:
        rows = ([getattr(report, key) or "-" for key in _COLUMNS] for report in reports)
        say_table([column.capitalize() for column in _COLUMNS], rows)
    elif repository:
        labels = ", ".join(settings.github.report_labels) or "none"
        say(f"No report is waiting in {repository.name}. The labels of a report: {labels}.")


@app.command()
def evolve(
    agent: AgentOption = None,
    judge: JudgeOption = None,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Run no case to verify a fix.")] = False,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", min=0, help="After so long, ask the agent nothing more.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Run the loop once: learn from reports on GitHub, verify fixes, and check pattern drift."""
    from pytest_replayer.evolver.evolve import evolve as run_loop  # at the top, `serve` would hold it too

    settings = open_project(agent=agent, judge=judge).settings
    repository = open_repository(settings, dry_run=dry_run)
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
    result = run_loop(settings, repository, deadline=deadline, verify=not no_verify) if repository else None
    say_job_result(result, dry_run, as_json)


def say_job_result(result: JobResult | None, dry_run: bool, as_json: bool) -> None:
    """Print it and exit. None stands for a job that was skipped for want of a token."""
    result = result or JobResult(dry_run, notes=[NO_TOKEN])
    if as_json:
        say_json(mask_data(result.as_json()))
    else:
        say(mask("\n".join(result.lines())))
    raise typer.Exit(2 if result.problems else 0)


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
