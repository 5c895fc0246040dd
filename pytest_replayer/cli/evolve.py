from typing import TYPE_CHECKING

import typer

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.cli.common import AgentOption, DryRun, Json, JudgeOption, open_project, say, say_json

if TYPE_CHECKING:
    from pytest_replayer.evolver.job_result import JobResult

app = typer.Typer()


@app.command()
def evolve(
    agent: AgentOption = None, judge: JudgeOption = None, dry_run: DryRun = False, as_json: Json = False
) -> None:
    """Run the loop once: reports on GitHub become cases, issues and a pull request."""
    from pytest_replayer.evolver import evolve
    from pytest_replayer.github.connect import open_repository

    settings = open_project(agent=agent, judge=judge).settings
    repository = open_repository(settings, dry_run=dry_run)
    say_job_result(evolve.evolve(settings, repository) if repository else None, dry_run, as_json)


def say_job_result(result: "JobResult | None", dry_run: bool, as_json: bool) -> None:
    """Print it and exit. None stands for a job that was skipped for want of a token."""
    from pytest_replayer.evolver.job_result import JobResult
    from pytest_replayer.github.connect import NO_TOKEN

    result = result or JobResult(dry_run, notes=[NO_TOKEN])
    if as_json:
        say_json(mask_data(result.as_json()))
    else:
        say(mask("\n".join(result.lines())))
    raise typer.Exit(2 if result.problems else 0)
