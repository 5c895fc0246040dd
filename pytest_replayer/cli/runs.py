"""How the commands that grade something store their reports, print their result and exit."""

from typing import NoReturn

import typer

from pytest_replayer.base.errors import place
from pytest_replayer.cli.common import say, say_json
from pytest_replayer.gate.outcomes import check_exit_status, exit_status
from pytest_replayer.patterns.annotate import name_patterns
from pytest_replayer.reports.terminal import check_lines, failure_text, summary_lines
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Run
from pytest_replayer.run.finish import write_reports
from pytest_replayer.run.project import Project


def end_with_case(project: Project, run: Run, summary: Summary, as_json: bool) -> NoReturn:
    _finish(project, run, summary)
    (case,) = summary.cases
    if as_json:
        say_json(case)
    elif case.outcome == "passed":
        say("\n".join([f"{case.id} passed", *(f"  {line}" for line in check_lines(case))]))
    else:
        say(failure_text(case, summary, run.folder))
    raise typer.Exit(check_exit_status(case))


def end_with_run(project: Project, run: Run, summary: Summary, as_json: bool) -> NoReturn:
    _finish(project, run, summary)
    if as_json:
        say_json(summary)
    else:
        say("\n".join([*summary_lines(summary), f"Results: {place(run.folder)}"]))
    raise typer.Exit(exit_status(summary))


def _finish(project: Project, run: Run, summary: Summary) -> None:
    name_patterns(project.settings, run, summary)
    write_reports(project, run, summary)
