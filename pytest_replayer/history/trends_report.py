"""History as text for the terminal, and the words that its page shares."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_replayer.base.text import count
from pytest_replayer.gate.baseline import MEASURES, Measure
from pytest_replayer.history.banner import extent, outcomes_of, percent, verdict
from pytest_replayer.history.trend_records import (
    AgentHistory,
    CaseTrend,
    CheckTrend,
    RunPoint,
    ScoreChange,
    ScorePoint,
    passes,
)
from pytest_replayer.reports.spending import NOUNS, figure
from pytest_replayer.reports.wording import named, short_revision
from pytest_replayer.results.scores import NAMES

OUTCOME_MARKS = {"passed": ".", "failed": "F", "error": "E", "known": "x", "skipped": "s"}  # pytest's own
LEGEND = ". passed   F failed   E error   x known misses   s skipped   _ not in that run"
CHECK_LEGEND = ". met unaided   1-9 met after that follow-up   F missed   ~ trials differ   _ not measured"
SPENT = "What the agent spent is for one planned trial of each measured case."
FLIP = (
    "A flip is a change between unaided, helped and missed while the agent stayed the same: "
    "the files in skill_paths, or else the whole checkout."
)
SCORES = (
    "Means from 1 to 5. In brackets is the change since the latest run with the same model and cases. "
    "* Some cases lack this score, and count in no change."
)
SCORE_UNITS = [*map(str.lower, NAMES), "mean"]

ROWS = 15
RUNS = 20  # in their table and among the marks alike, so that each mark's run can be looked up
_RULER_STEP = 5


class HistoryTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    legend: str = ""


def banner_lines(agent: AgentHistory) -> list[str]:
    banner = agent.banner
    red = f": {named(banner.red_cases)}" if banner.red_cases and not agent.checkboxes else ""
    heading = f"Agent {agent.agent or 'unnamed'}: {count(len(agent.runs), 'run')}"
    return [heading, f"{banner.headline}{red}.", *banner.lines]


def tables(agent: AgentHistory) -> list[HistoryTable]:
    """The agent's tables that have any rows."""
    runs = agent.runs[-RUNS:]
    measures, ruler = measures_of(runs), _ruler(runs)
    marked = f"with a mark for each run from #{runs[0].number} to #{runs[-1].number}"
    found = [
        HistoryTable(
            part_title("Runs", "newest", RUNS, len(agent.runs)),
            ["#", "run", "revision", "verdict", *units(measures), "cases"],
            [_run_row(point, measures) for point in runs],
            SPENT if measures else "",
        ),
        HistoryTable(
            part_title("Scores", "newest", RUNS, len(agent.scores)),
            ["#", "model", "cases", *SCORE_UNITS, "compared with"],
            [_score_row(point) for point in agent.scores[-RUNS:]],
            SCORES,
        ),
        HistoryTable(
            f"{part_title('Cases', 'worst', ROWS, len(agent.cases))}, {marked}",
            ["case", "passed", ruler],
            [_case_row(case, runs) for case in agent.cases[:ROWS]],
            LEGEND,
        ),
        HistoryTable(
            f"Checkboxes, {marked}",
            ["met", "unaided", ruler, "checkbox"],
            [
                [*_rates(check), "".join(check_mark(check, point) for point in runs), check.text]
                for check in agent.checkboxes
            ],
            CHECK_LEGEND,
        ),
        HistoryTable(
            part_title("Flakiest checkboxes", "worst", ROWS, len(agent.flakiest)),
            ["case", "flips", "met", "unaided", "checkbox"],
            [[check.case, str(check.flips), *_rates(check), check.text] for check in agent.flakiest[:ROWS]],
            FLIP,
        ),
    ]
    return [table for table in found if table.rows]


def part_title(title: str, order: str, rows: int, total: int) -> str:
    return f"{title}: the {rows:,} {order} of {total:,}" if total > rows else title


def measures_of(runs: Sequence[RunPoint]) -> list[Measure]:
    return [each for each in MEASURES if any(getattr(run.spending, each) is not None for run in runs)]


def units(measures: Sequence[Measure]) -> list[str]:
    """What each of a run's `figures` is."""
    return ["met", "unaided", *(NOUNS[each] for each in measures)]


def short_verdict(point: RunPoint) -> str:
    return f"{verdict(point)} (partial)" if point.partial else verdict(point)


def figures(point: RunPoint, measures: Sequence[Measure]) -> list[str]:
    """The shares met and met unaided, and what was spent."""
    shares = ("-" if share is None else percent(share) for share in (point.met, point.unaided))
    spent = ("-" if (n := getattr(point.spending, each)) is None else figure(each, n) for each in measures)
    return [*shares, *spent]


def about_cases(point: RunPoint) -> str:
    parts = [f"only {extent(point)}"] if point.partial else []
    parts.append(outcomes_of(point))
    if point.live:
        parts.append("snapshots ignored")
    elif point.on_snapshot:
        parts.append(f"{point.on_snapshot:,} on a snapshot")
    return "; ".join(filter(None, parts))


def check_mark(check: CheckTrend, point: RunPoint) -> str:
    marks = {"F" if n is None else str(min(n, 9) or ".") for n in check.rounds.get(point.run, ())}
    return "~" if len(marks) > 1 else "".join(marks) or "_"


def score_figures(point: ScorePoint) -> list[str]:
    """A figure for each of `SCORE_UNITS`."""
    mean = "-" if point.mean is None else f"{point.mean:.1f}"
    return [*(score_figure(score, point) for score in point.scores), mean]


def score_figure(score: ScoreChange, point: ScorePoint) -> str:
    if score.value is None:
        return "-"
    text = f"{score.value:.1f}*" if score.cases < point.cases else f"{score.value:.1f}"
    return text if score.change is None else f"{text} ({score.change:+z.1f})"


def not_compared(point: ScorePoint) -> str:
    return f"none: {point.unlike}" if point.unlike else "-"


def _score_row(point: ScorePoint) -> list[str]:
    compared = f"#{point.compared_with}" if point.compared_with else not_compared(point)
    return [str(point.number), point.model or "none", f"{point.cases:,}", *score_figures(point), compared]


def _ruler(runs: list[RunPoint]) -> str:
    """Every fifth run's number, starting above its mark."""
    return "".join(str(point.number).ljust(_RULER_STEP, "-") for point in runs[::_RULER_STEP]).rstrip("-")


def _run_row(point: RunPoint, measures: Sequence[Measure]) -> list[str]:
    revision = short_revision(point.revision) or "-"
    head = [str(point.number), point.run, revision, short_verdict(point)]
    return [*head, *figures(point, measures), about_cases(point)]


def _case_row(case: CaseTrend, runs: list[RunPoint]) -> list[str]:
    marks = "".join(OUTCOME_MARKS.get(case.outcomes.get(point.run, ""), "_") for point in runs)
    return [f"{case.id} (removed)" if case.removed else case.id, "{}/{}".format(*passes(case)), marks]


def _rates(check: CheckTrend) -> list[str]:
    return [f"{check.met}/{check.trials}", f"{check.unaided}/{check.trials}"]
