"""History as a page. Time runs one way on all of it, and every mark leads to its run."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from pytest_replayer.base.paths import relative_path
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.history import banner, trends_report
from pytest_replayer.history.score_plot import score_plots
from pytest_replayer.history.trend_plot import plot_of
from pytest_replayer.history.trend_records import (
    AgentHistory,
    CaseTrend,
    CheckTrend,
    History,
    RunPoint,
    passes,
)
from pytest_replayer.reports.html import page, render
from pytest_replayer.results.store import REPORT, Results

ROWS = 1_000
RUNS = 200
MARKED_RUNS = 30
RED_NAMED = 12


class _Mark(NamedTuple):
    tone: str
    sign: str  # it alone tells the state, for readers who see no colour
    meaning: str


_OUTCOME_MARKS = {
    "passed": _Mark("met", "✓", "passed"),
    "failed": _Mark("missed", "✕", "failed"),
    "error": _Mark("undecided", "?", "error"),
    "known": _Mark("excused", "–", "known misses"),
    "skipped": _Mark("is-skipped", "s", "skipped"),
    "": _Mark("absent", "·", "not in that run"),
}
_CHECK_MARKS = {
    ".": _Mark("met", "✓", "met unaided"),
    "1": _Mark("helped", "1", "met after that follow-up"),
    "F": _Mark("missed", "✕", "missed"),
    "~": _Mark("excused", "~", "trials differ"),
    "_": _Mark("absent", "·", "not measured"),
}


class _AgentView:
    """One agent's part of the page."""

    def __init__(self, index: int, agent: AgentHistory, results: Results, path: Path) -> None:
        self.agent, self.plot = agent, plot_of(agent.runs)
        self.runs, self.marked = agent.runs[-RUNS:], agent.runs[-MARKED_RUNS:]
        self.scores = agent.scores[-RUNS:]
        self.score_plots = score_plots(self.scores)
        self.measures = trends_report.measures_of(self.runs)
        self.units = trends_report.units(self.measures)
        self.cases = {case.id: case for case in agent.cases}
        self.case_anchors = {case.id: f"a{index}-case-{n}" for n, case in enumerate(agent.cases[:ROWS], 1)}
        self.run_anchors = {point.run: f"a{index}-run-{point.number}" for point in self.runs}
        reports = {point.run: results.folder / point.run / REPORT for point in self.runs}
        self.reports = {
            run: quote(relative_path(report, path.parent))
            for run, report in reports.items()
            if report.is_file()
        }
        self._boxes: dict[tuple[str, _Mark], str] = {}

    def case_marks(self, case: CaseTrend) -> Markup:
        return self._marks([_OUTCOME_MARKS[case.outcomes.get(point.run, "")] for point in self.marked])

    def check_marks(self, check: CheckTrend) -> Markup:
        signs = (trends_report.check_mark(check, point) for point in self.marked)
        return self._marks(
            [_CHECK_MARKS.get(sign) or _CHECK_MARKS["1"]._replace(sign=sign) for sign in signs]
        )

    def _marks(self, marks: list[_Mark]) -> Markup:
        return Markup("".join(map(self._box, self.marked, marks)))

    def _box(self, point: RunPoint, mark: _Mark) -> str:
        """Thousands of marks are a few kinds in a few runs, so each is rendered once."""
        if (point.run, mark) not in self._boxes:
            anchor = self.run_anchors[point.run]
            self._boxes[point.run, mark] = render("history_mark.html", point=point, mark=mark, anchor=anchor)
        return self._boxes[point.run, mark]

    def red_since(self, case: CaseTrend) -> RunPoint | None:
        """The first run of those in which the case has been red without a break."""
        since = None
        for point in reversed(self.agent.runs):
            if (outcome := case.outcomes.get(point.run)) in RED:
                since = point
            elif outcome:
                break
        return since


def render_history(history: History, results: Results, path: Path) -> str:
    """The page that is to be stored at `path`, from where its links lead to the runs' reports."""
    title = f"History of {history.case}" if history.case else "Replayer history"
    body = render(
        "history.html",
        title=title,
        history=history,
        views=[_AgentView(index, agent, results, path) for index, agent in enumerate(history.agents, 1)],
        banner=banner,
        words=trends_report,
        passes=passes,
        outcome_marks=_OUTCOME_MARKS,
        check_marks=_CHECK_MARKS,
        limits={"rows": ROWS, "runs": RUNS, "red": RED_NAMED},
    )
    return page(title, body)
