import typer

from pytest_replayer.cli.commands import issues
from pytest_replayer.cli.commands.evolve import say_outcome
from pytest_replayer.cli.common import DryRun, Json, open_project

app = typer.Typer()  # empty: the command below joins the `issues` group


@issues.app.command("file")
def file(dry_run: DryRun = False, as_json: Json = False) -> None:
    """File the open issues that have a plan on GitHub, and write their links back."""
    from pytest_replayer.github.connect import open_repository
    from pytest_replayer.workflows.filing import file_and_answer

    project = open_project()
    repository = open_repository(project.settings, dry_run=dry_run)
    say_outcome(file_and_answer(project, repository) if repository else None, dry_run, as_json)
