from typing import Annotated

import typer

from pytest_replayer.cli.common import By, open_project, say

app = typer.Typer()


@app.command()
def approve(case_id: Annotated[str, typer.Argument(metavar="ID", help="A draft case.")], by: By) -> None:
    """End a draft: from now on a miss that no open issue explains fails the run."""
    from pytest_replayer.workflows.approve import approve as approve_case

    project = open_project()
    case, was_draft = approve_case(project, case_id, by)
    say(f"{case.id} is approved by {by}." if was_draft else f"{case.id} is not a draft. Nothing changed.")
    if was_draft and not project.settings.judge and case.judged:
        say("warning: it needs a judge, and none is set. A run without one now stops.")
