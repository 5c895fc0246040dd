import typer

from pytest_replayer.cli.common import Json, open_project, say, say_json, say_table

app = typer.Typer()

_COLUMNS = ("number", "route", "workspace", "environment", "ticket", "feedback")


@app.command()
def discover(as_json: Json = False) -> None:
    """List the reports on GitHub that wait for the loop, each with its route."""
    from pytest_replayer.evolver.user_reports import find_reports
    from pytest_replayer.github.connect import NO_TOKEN, open_repository

    settings = open_project().settings
    if (repository := open_repository(settings)) is None:
        typer.echo(NO_TOKEN, err=as_json)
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
