"""How the commands that grade something print their result and exit."""

from typing import NoReturn

import typer

from pytest_replayer.cli.common import say, say_json
from pytest_replayer.errors import place
from pytest_replayer.reports.terminal import check_lines, failure_text, summary_lines
from pytest_replayer.results.records import Summary
from pytest_replayer.results.store import Run


def end_with_case(run: Run, summary: Summary, as_json: bool) -> NoReturn:
    (case,) = summary.cases
    if as_json:
        say_json(case)
    elif case.outcome == "passed":
        say("\n".join([f"{case.id} passed", *(f"  {line}" for line in check_lines(case))]))
    else:
        say(failure_text(case, summary, run.folder))
    # No gate stands behind one conversation: a miss is a miss, excused or not.
    raise typer.Exit({"passed": 0, "error": 2}.get(case.outcome, 1))


def end_with_run(run: Run, summary: Summary, as_json: bool) -> NoReturn:
    if as_json:
        say_json(summary)
    else:
        say("\n".join([*summary_lines(summary), f"Results: {place(run.folder)}"]))
    raise typer.Exit(2 if summary.count("error") else 0 if summary.ok else 1)
