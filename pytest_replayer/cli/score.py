"""`replayer score`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.text import count, one_line
from pytest_replayer.cli.options import Json, JudgeOption, open_project
from pytest_replayer.cli.output import say, say_aside, say_json, say_table
from pytest_replayer.postmortem.score_run import ScoreResult, UnscoredTrial, score_file, score_run
from pytest_replayer.reports.wording import named
from pytest_replayer.results.scores import NAMES, Score
from pytest_replayer.run.project import Project

app = typer.Typer()


@app.command()
def score(
    source: Annotated[
        str, typer.Argument(metavar="[RUN]", help="A run's id or folder, or a stored trial's file.")
    ] = "latest",
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Only these cases.", show_default=False)
    ] = None,
    keywords: Annotated[
        list[str] | None, typer.Option("-k", metavar="WORD", help="Only cases with this in their id or tags.")
    ] = None,
    judge: JudgeOption = None,
    as_json: Json = False,
) -> None:
    """Give a stored run or trial the five scores, and draft nothing.

    Exit status 2 if scoring a trial failed, or there was none to score.
    """
    result = _scored(open_project(judge=judge), source, ids or [], keywords or [])
    if as_json:
        say_json(result)
    else:
        _print(result)
    if result.errors:
        raise ReplayerError(
            f"{count(len(result.errors), 'trial')} could not be scored. Run this again to try only those."
        )
    if not result.trials:
        raise ReplayerError(f"run {result.run} has no trial here that can be scored.")


def _scored(project: Project, source: str, ids: list[str], keywords: list[str]) -> ScoreResult:
    if Path(source).is_file() or source.lower().endswith(".json"):
        if ids or keywords:
            raise ReplayerError("a file holds one trial. Leave out the ids and -k, or name its run.")
        return score_file(project, Path(source), say_aside)
    if source.lower() in map(str.lower, project.suite.ids()):
        source, ids = "latest", [source, *ids]
    return score_run(project, project.results.find(source), ids, keywords, say_aside)


def _print(result: ScoreResult) -> None:
    scorer = f"by {result.model}" if result.model else "with no model"
    of_run = f" of run {result.run}" if result.run else ""
    say(f"Scored {count(len(result.trials), 'trial')}{of_run}, {scorer}.")
    if len({trial.case for trial in result.trials}) == 1:
        _print_reasons(result)
    elif result.trials:
        _print_table(result)
    for label, trials in (("Left out", result.left_out), ("Error in", result.errors)):
        say(*(f"{label} {names}: {reason}" for reason, names in _by_reason(trials).items()))
    say(*result.notes)
    if result.trials and not result.model:
        say("To name a model, pass --judge or set `judge` in [tool.replayer].")


def _print_reasons(result: ScoreResult) -> None:
    for trial in result.trials:
        rows = [
            (each.name, each.value or "-", f"{each.reason} “{each.quote}”" if each.quote else each.reason)
            for each in trial.scores
        ]
        rows.append(("Mean", _figure(trial.score), "" if trial.score else "It needs all five."))
        say("")
        say_table((f"{trial.case} trial {trial.trial}".strip(), "score", "why"), rows)


def _print_table(result: ScoreResult) -> None:
    rows = [
        [trial.case, trial.trial, *(each.value or "-" for each in trial.scores), _figure(trial.score)]
        for trial in result.trials
    ]
    rows.append(["mean", "", *(_figure(each.value) for each in result.means), _figure(result.score)])
    say("")
    say_table(["case", "trial", *map(str.lower, NAMES), "mean"], rows)
    say("")
    lacking = Counter(gap for trial in result.trials for gap in _gaps(trial.scores))
    for (names, reason), trials in lacking.items():
        say(f"Not scored in {count(trials, 'trial')}: {names}. {reason}")
    say(f"For a case's reasons: replayer score {result.run} ID")


def _gaps(scores: list[Score]) -> list[tuple[str, str]]:
    """The names of those that are not scored, with the reason that they share."""
    names = defaultdict(list)
    for each in scores:
        if each.value is None:
            names[each.reason].append(each.name.lower())
    return [(", ".join(found), reason) for reason, found in names.items()]


def _by_reason(trials: list[UnscoredTrial]) -> dict[str, str]:
    names = defaultdict(list)
    for each in trials:
        names[one_line(each.reason)].append(f"{each.case} trial {each.trial}" if each.trial else each.case)
    return {reason: named(found) for reason, found in names.items()}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
