"""The options that commands share, and the project that they open."""

from typing import Annotated

import typer

from pytest_replayer.cli.output import keep_stdout_for_json
from pytest_replayer.llm import JUDGE_KINDS
from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings

Json = Annotated[bool, typer.Option("--json", help="Print JSON.", callback=keep_stdout_for_json)]
AgentOption = Annotated[str | None, typer.Option("--agent", help="A profile's name, or KIND:TARGET.")]
JudgeOption = Annotated[str | None, typer.Option("--judge", help=f"{JUDGE_KINDS}.")]
By = Annotated[str, typer.Option("--by", metavar="NAME", help="The person who takes this decision.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why.")]
CaseId = Annotated[str, typer.Argument(metavar="ID", help="The case.")]
RunOfCase = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help="A run. Default: the latest that has the case.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be written, and write nothing.")]


def open_project(**options: object) -> Project:
    """The suite around the working folder. `options` override the settings of the same name."""
    return Project(load_settings(None, **options))
