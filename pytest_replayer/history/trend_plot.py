"""The plot of checkboxes met. Places are percentages, so that it stretches and its labels keep their size."""

import math
from typing import NamedTuple

from pytest_replayer.history.trend_records import RunPoint

_LABELLED_RUNS = 10


class RunDot(NamedTuple):
    point: RunPoint
    x: float
    met: float | None  # from the top
    unaided: float | None
    on_line: bool


class TrendPlot(NamedTuple):
    dots: list[RunDot]
    met: str  # the lines, as SVG points
    unaided: str
    slot: float  # the width of one run
    levels: list[tuple[int, str]]
    labels: list[tuple[RunDot, str]]  # some runs with their day or time, the latest first


def plot_of(runs: list[RunPoint]) -> TrendPlot:
    lowest = min((point.unaided for point in runs if point.unaided is not None), default=0)
    floor = next(level for level in (0.8, 0.6, 0.2, 0) if level <= lowest)  # each gives round quarters
    slot = 100 / len(runs)
    # A team may always leave some cases out. Its largest runs then stand for the suite.
    has_whole, largest = not all(point.partial for point in runs), max(point.size for point in runs)

    def height(share: float | None) -> float | None:
        return None if share is None else round(100 * (1 - share) / (1 - floor), 1)

    dots = [
        RunDot(
            point,
            round(slot * (index + 0.5), 2),
            height(point.met),
            height(point.unaided),
            on_line=not point.partial if has_whole else point.size * 2 > largest,
        )
        for index, point in enumerate(runs)
    ]
    line = [dot for dot in dots if dot.met is not None and dot.on_line]
    on_one_day = runs[0].started[:10] == runs[-1].started[:10]
    when = slice(11, 16) if on_one_day else slice(5, 10)
    return TrendPlot(
        dots,
        met=" ".join(f"{dot.x},{dot.met}" for dot in line),
        unaided=" ".join(f"{dot.x},{dot.unaided}" for dot in line),
        slot=round(slot, 3),
        levels=[(25 * n, f"{1 - (1 - floor) * n / 4:.0%}") for n in range(5)],
        labels=[(dot, dot.point.started[when]) for dot in dots[:: -math.ceil(len(runs) / _LABELLED_RUNS)]],
    )
