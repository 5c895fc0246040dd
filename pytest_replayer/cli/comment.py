"""`replayer comment`."""

from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cli.common import DryRun, open_project, say
from pytest_replayer.github.connect import NO_TOKEN, open_repository
from pytest_replayer.github.repository import PUBLISH_SETTING
from pytest_replayer.run.pull_comment import keep_summary, summary_text

app = typer.Typer()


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
    summary = project.results.find(run).summary()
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
