"""A small plot for each of the five scores. A line joins two runs only where they may be compared."""

from typing import NamedTuple

from pytest_replayer.history.trend_records import ScoreChange, ScorePoint
from pytest_replayer.results.scores import NAMES


class ScoreDot(NamedTuple):
    point: ScorePoint
    score: ScoreChange
    x: float  # percentages, from the left and the top
    y: float
    line_from: tuple[float, float] | None


def score_plots(points: list[ScorePoint]) -> dict[str, list[ScoreDot]]:
    """The dots of each score that any of the runs has."""
    numbers = sorted({point.number for point in points})
    across = {number: round(100 * (index + 0.5) / len(numbers), 2) for index, number in enumerate(numbers)}
    plots: dict[str, list[ScoreDot]] = {name: [] for name in NAMES}
    for point in points:
        for score in point.scores:
            if score.value is None:
                continue
            line_from = None
            if score.change is not None and point.compared_with in across:
                line_from = across[point.compared_with], _height(score.value - score.change)
            dot = ScoreDot(point, score, across[point.number], _height(score.value), line_from)
            plots[score.name].append(dot)
    return {name: dots for name, dots in plots.items() if dots}


def _height(value: float) -> float:
    return round(25 * (5 - min(max(value, 1), 5)), 1)
