"""History as tables for the terminal, and as a page with a trend plot."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_replayer.base.text import count
from pytest_replayer.gate.baseline import MEASURES, Measure
from pytest_replayer.history.trends import AgentHistory, CaseTrend, CheckTrend, History, RunPoint, passes
from pytest_replayer.reports.html import page, render
from pytest_replayer.reports.overview import outcome_list
from pytest_replayer.reports.spending import NOUNS, figure
from pytest_replayer.reports.wording import short_revision
from pytest_replayer.results.records import OUTCOMES

OUTCOME_MARKS = {"passed": ".", "failed": "F", "error": "E", "known": "x", "skipped": "s"}  # pytest's own
LEGEND = ". passed   F failed   E error   x known misses   s skipped   _ not in that run"
CHECK_LEGEND = ". met unaided   1-9 met after that follow-up   F missed   ~ trials differ   _ not measured"

TERMINAL_ROWS, TERMINAL_RUNS = 15, 40
PAGE_ROWS, PAGE_RUNS = 200, 50

_WIDTH, _HEIGHT = 1000, 200  # of the plot's data area


class HistoryTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    legend: str = ""
    marks: int = 0  # the column that holds one mark for each run, if any


def tables(agent: AgentHistory, rows: int = TERMINAL_ROWS, runs: int = TERMINAL_RUNS) -> list[HistoryTable]:
    """The agent's tables that have any rows."""
    recent = [point.run for point in agent.runs[-runs:]]
    trend = f"last {count(len(recent), 'run')}, oldest first"
    shown = agent.runs[-rows:]
    measures = [each for each in MEASURES if any(getattr(run.spending, each) is not None for run in shown)]
    found = [
        HistoryTable(
            _title("Runs", "newest", rows, len(agent.runs)),
            ["run", "revision", "verdict", "met", "unaided", *(NOUNS[each] for each in measures), "cases"],
            [_run_row(point, measures) for point in shown],
            "What the agent spent is for one planned trial of each measured case." if measures else "",
        ),
        HistoryTable(
            _title("Cases", "least often passed", rows, len(agent.cases)),
            ["case", "passed", trend],
            [_case_row(case, recent) for case in agent.cases[:rows]],
            LEGEND,
            marks=2,
        ),
        HistoryTable(
            "Checkboxes",
            ["met", "unaided", trend, "checkbox"],
            [[*_rates(check), _check_marks(check, recent), check.text] for check in agent.checkboxes],
            CHECK_LEGEND,
            marks=2,
        ),
        HistoryTable(
            _title("Flakiest checkboxes", "worst", rows, len(agent.flakiest)),
            ["case", "flips", "met", "unaided", "checkbox"],
            [[check.case, str(check.flips), *_rates(check), check.text] for check in agent.flakiest[:rows]],
            "A flip is a change between unaided, helped and missed while the skill stayed the same.",
        ),
    ]
    return [table for table in found if table.rows]


def _title(title: str, order: str, rows: int, total: int) -> str:
    return f"{title}: the {rows} {order} of {total:,}" if total > rows else title


def _run_row(point: RunPoint, measures: Sequence[Measure] = ()) -> list[str]:
    shares = ("-" if share is None else percent(share) for share in (point.met, point.unaided))
    outcomes = outcome_list({name: point.outcomes[name] for name in OUTCOMES if name in point.outcomes})
    if point.live:
        outcomes += "; snapshots ignored"
    elif point.on_snapshot:
        outcomes += f"; {point.on_snapshot:,} on a snapshot"
    revision, verdict = short_revision(point.revision) or "-", "green" if point.ok else "red"
    if point.ok and point.notice:
        verdict += ", with a notice"
    spent = ("-" if (n := getattr(point.spending, each)) is None else figure(each, n) for each in measures)
    return [point.run, revision, verdict, *shares, *spent, outcomes]


def percent(share: float) -> str:
    """The share in percent, and never 100% while something was missed."""
    return f"{min(share, 0.99):.0%}" if share < 1 else "100%"


def _case_row(case: CaseTrend, runs: list[str]) -> list[str]:
    marks = "".join(OUTCOME_MARKS.get(case.outcomes.get(run, ""), "_") for run in runs)
    return [case.id, "{}/{}".format(*passes(case)), marks]


def _rates(check: CheckTrend) -> list[str]:
    return [f"{check.met}/{check.trials}", f"{check.unaided}/{check.trials}"]


def _check_marks(check: CheckTrend, runs: list[str]) -> str:
    marks = ({"F" if r is None else str(min(r, 9) or ".") for r in check.rounds.get(run, ())} for run in runs)
    return "".join("~" if len(found) > 1 else "".join(found) or "_" for found in marks)


class _RunDot(NamedTuple):
    x: float
    met: float | None
    unaided: float | None
    tone: str
    partial: bool
    title: str


class _TrendPlot(NamedTuple):
    dots: list[_RunDot]
    met: str  # the lines, as SVG points
    unaided: str
    slot: float  # the width of one run
    levels: list[tuple[float, str]]
    dates: list[tuple[float, str]]


def render_history(history: History) -> str:
    title = f"History of {history.case}" if history.case else "Replayer history"
    agents = [(agent, _plot(agent.runs), tables(agent, PAGE_ROWS, PAGE_RUNS)) for agent in history.agents]
    return page(title, render("history.html", title=title, history=history, agents=agents, percent=percent))


def _plot(runs: list[RunPoint]) -> _TrendPlot:
    lowest = min((point.unaided for point in runs if point.unaided is not None), default=0)
    floor = next(level for level in (0.8, 0.6, 0.2, 0) if level <= lowest)  # each gives round quarters
    slot = _WIDTH / len(runs)
    sizes = [sum(point.outcomes.values()) for point in runs]
    usual = sorted(sizes)[len(sizes) * 3 // 4]

    def height(share: float | None) -> float | None:
        return None if share is None else round(_HEIGHT * (1 - share) / (1 - floor), 1)

    dots = [
        _RunDot(
            round(slot * (index + 0.5), 1),
            height(point.met),
            height(point.unaided),
            _tone(point),
            partial=size * 2 < usual,  # a run under `-k` says little about the suite
            title="{}: {} met, {} unaided; {}".format(point.run, *_run_row(point)[3:]),
        )
        for index, (point, size) in enumerate(zip(runs, sizes, strict=True))
    ]
    on_line = [dot for dot in dots if dot.met is not None and not dot.partial]
    step = math.ceil(len(runs) / 7)
    return _TrendPlot(
        dots,
        met=" ".join(f"{dot.x},{dot.met}" for dot in on_line),
        unaided=" ".join(f"{dot.x},{dot.unaided}" for dot in on_line),
        slot=round(slot, 2),
        levels=[(_HEIGHT * n / 4, f"{1 - (1 - floor) * n / 4:.0%}") for n in range(5)],
        dates=[(dots[i].x, runs[i].started[5:16].replace("T", " ")) for i in range(0, len(runs), step)],
    )


def _tone(point: RunPoint) -> str:
    if point.ok:
        return "passed"
    return "error" if "error" in point.outcomes and "failed" not in point.outcomes else "failed"
