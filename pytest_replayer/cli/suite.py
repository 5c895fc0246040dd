"""`replayer init`, `lint` and `doctor`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import place
from pytest_replayer.base.text import count
from pytest_replayer.cli.options import AgentOption, Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_json
from pytest_replayer.scaffold.init import scaffold
from pytest_replayer.scaffold.lint import lint_suite

app = typer.Typer()


@app.command()
def init(
    example: Annotated[bool, typer.Option("--example", help="Copy the example suite and its agent.")] = False,
    github: Annotated[bool, typer.Option("--github", help="Add the GitHub Actions workflows.")] = False,
    enterprise_server: Annotated[
        bool, typer.Option("--enterprise-server", help="Like --github, for GitHub Enterprise Server.")
    ] = False,
    skill: Annotated[bool, typer.Option("--skill", help="Add the skill for a coding agent.")] = False,
) -> None:
    """Start a suite in this folder. No existing file is replaced."""
    github = github or enterprise_server
    is_server = enterprise_server or os.environ.get("GITHUB_API_URL", "").rstrip("/").endswith("/api/v3")
    written = scaffold(Path.cwd(), example=example, github=github, skill=skill, enterprise_server=is_server)
    names = [place(path) for path in written]
    if example:  # it has many files, so its folders stand for them
        names = [re.sub(r"/.*", "/", name) for name in names]
    for name in dict.fromkeys(names):
        say(f"wrote {name}")
    if not written:
        say("Everything is in place already.")
    elif example:
        say("Next: pytest cases/ -n 8")
    elif not (github or skill):
        say("Next: name your agent in pyproject.toml, then run `replayer doctor` and `pytest cases/`.")


@app.command()
def lint(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 for warnings and incomplete drafts too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find faults in cases without running them."""
    cases, findings = lint_suite(open_project(), ids or [])
    errors = sum(finding.level == "error" for finding in findings)
    if as_json:
        say_json(findings)
    else:
        boxes = count(sum(len(case.checkboxes) for case in cases), "checkbox", "checkboxes")
        for finding in findings:
            say(f"{finding.level}: {finding.message}")
        found = f"{count(errors, 'error')}, {len(findings) - errors} to look at" if findings else "no faults"
        say(f"{count(len(cases), 'case')}, {boxes}: {found}")
    raise typer.Exit(1 if errors or (strict and findings) else 0)


@app.command()
def doctor(agent: AgentOption = None, judge: JudgeOption = None, as_json: Json = False) -> None:
    """Check the settings, and reach the sources, the agent, the judge and GitHub.

    The agent is sent one short message, and the judge a few easy questions.
    """
    from pytest_replayer.scaffold.doctor import examine  # spares `lint` the HTTP client

    parts = []
    for part in examine(open_project(agent=agent, judge=judge)):
        parts.append(part)
        if not as_json:
            name = f"{part.part}:" if " " in part.part else part.part  # a source's is wider than its column
            say(f"{part.state:8}{name:9} {part.detail}")
    if as_json:
        say_json(parts)
    raise typer.Exit(1 if any(part.state == "problem" for part in parts) else 0)
