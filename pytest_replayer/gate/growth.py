"""Waste: whether the agent spends far more on a trial than its record says, beyond chance."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from pytest_replayer.base.text import count
from pytest_replayer.gate.baseline import CLEAN_TRIALS, MEASURES, CaseBaseline, Measure, SpendingRecord
from pytest_replayer.results.records import CaseResult, Growth, Spending

GATED: tuple[Measure, ...] = ("calls", "tokens", "cost")  # seconds tell as much about the provider's day

# How often chance may pass for growth, for each measure: in all cases together, and in any one alone.
_CHANCE_TOGETHER, _CHANCE_ALONE = 0.0005, 0.0001
# Standard deviations of a figure's logarithm. Five equal figures do not show that a sixth will be equal,
# and a record without a call says nothing of how many there are when there are some.
_LEAST_SPREAD, _SPREAD_OF_NOTHING = 0.15, 1.0
_COUNTING_NOISE = 3  # standard deviations of a Poisson count: a few calls double easily
_MOST_DEGREES = 100  # of freedom. More change next to nothing
_NAMED_CASES = 3
_NOUNS = {"calls": "tool calls", "tokens": "tokens", "cost": "cost"}


class CaseSpending(NamedTuple):
    """One measure of one case, in its record and now."""

    case: str
    recorded: Sequence[float]
    now: float  # the mean
    trials: int

    @property
    def usual(self) -> float:
        return fmean(self.recorded)


def usual_spending(record: SpendingRecord) -> Spending:
    if not record.figures:
        return Spending()
    return Spending(*(fmean(figures) if (figures := record.of(measure)) else None for measure in MEASURES))


def suite_growth(results: Sequence[CaseResult]) -> list[Growth]:
    """Each measure's totals, over the cases that have it both times."""
    growth = []
    for measure in MEASURES:
        pairs = [(getattr(each.usual_spending, measure), getattr(each.spending, measure)) for each in results]
        if both := [pair for pair in pairs if None not in pair]:
            growth.append(Growth(measure, *(round(sum(side), 6) for side in zip(*both, strict=True))))
    return growth


def waste(
    approved: Mapping[str, CaseBaseline], results: Sequence[CaseResult], max_growth: float, follow_ups: int
) -> str:
    """The sentence that makes the run red, if there is one. `follow_ups` is the run's limit."""
    for measure in GATED:
        cases = [
            CaseSpending(result.id, approved[result.id].spending.of(measure), now, result.clean_trials)
            for result in results
            if result.id in approved
            and (now := getattr(result.spending, measure)) is not None
            and getattr(result.usual_spending, measure) is not None
            and not had_unusual_help(approved[result.id], _follow_ups_taken(result, follow_ups))
        ]
        if grown := wasteful_cases(measure, cases, max_growth):
            return _sentence(measure, _weighable(cases), grown, max_growth)
    return ""


def wasteful_cases(measure: Measure, cases: Iterable[CaseSpending], max_growth: float) -> list[CaseSpending]:
    """If together they outgrew `max_growth` beyond chance: those that did so themselves, the most first."""
    cases = _weighable(cases)
    usual, now = sum(case.usual for case in cases), sum(case.now for case in cases)
    if now <= max_growth * usual:
        return []
    if measure == "calls" and now - usual <= _COUNTING_NOISE * math.sqrt(usual):
        return []
    if not _is_beyond_chance(cases, least=1e-9 if measure == "cost" else 1):
        return []
    grown = (case for case in cases if case.now > max_growth * case.usual)
    return sorted(grown, key=lambda case: case.usual - case.now)


def had_unusual_help(approved: CaseBaseline, follow_ups: Iterable[int]) -> bool:
    """Whether each trial took more follow-ups than any in the record. Its checkboxes answer for those."""
    usual = approved.most_help
    if any(None in record.rounds and not record.known for record in approved.checkboxes.values()):
        usual = approved.max_follow_ups or usual
    return min(follow_ups, default=0) > usual


def in_words(measure: Measure, usual: float, now: float) -> str:
    """`tool calls from 4 to 20`."""
    return f"{_NOUNS[measure]} from {figure_in_words(measure, usual)} to {figure_in_words(measure, now)}"


def figure_in_words(measure: str, figure: float) -> str:
    if measure == "cost":
        return f"${figure:,.2f}" if figure >= 0.1 else f"${figure:.6f}".rstrip("0").rstrip(".")
    return f"{figure:,.1f}".removesuffix(".0") if figure < 100 else f"{figure:,.0f}"


def _weighable(cases: Iterable[CaseSpending]) -> list[CaseSpending]:
    return [case for case in cases if case.trials and len(case.recorded) >= CLEAN_TRIALS]


def _follow_ups_taken(result: CaseResult, limit: int) -> list[int]:
    """For each clean planned trial. A miss that an issue explains gets no follow-up."""
    asked = (check.rounds for check in result.checks if check.excuse not in check.issues)
    return [max(limit if n is None else n for n in rounds) for rounds in zip(*asked, strict=False)]


def _is_beyond_chance(cases: Sequence[CaseSpending], least: float) -> bool:
    """Welch's t-test on logarithms, since an agent's spending varies by factors and has a long tail."""
    rise = variance = doubt = 0.0
    for case in cases:
        usual, degrees = max(case.usual, least), len(case.recorded) - 1
        own_rise = math.log(max(case.now, least) / usual)
        own_variance = _spread(case.recorded, least) ** 2 * (1 / case.trials + 1 / len(case.recorded))
        if _t_tail(own_rise / math.sqrt(own_variance), degrees) < _CHANCE_ALONE / len(cases):
            return True
        # A case weighs as much as it usually adds to the total.
        rise += usual * own_rise
        variance += usual**2 * own_variance
        doubt += (usual**2 * own_variance) ** 2 / degrees
    return _t_tail(rise / math.sqrt(variance), variance**2 / doubt) < _CHANCE_TOGETHER


def _spread(figures: Sequence[float], least: float) -> float:
    if not any(figures):
        return _SPREAD_OF_NOTHING
    logs = [math.log(max(figure, least / 2)) for figure in figures]
    mean = fmean(logs)
    return max(math.sqrt(sum((each - mean) ** 2 for each in logs) / (len(logs) - 1)), _LEAST_SPREAD)


def _t_tail(t: float, degrees: float) -> float:
    """The chance that Student's t is above `t`. The degrees are rounded down to an even number."""
    halves = int(min(degrees, _MOST_DEGREES) / 2 + 1e-9)
    cosine_squared = 2 * halves / (2 * halves + t * t)
    term = total = 1.0
    for k in range(1, halves):
        term *= cosine_squared * (2 * k - 1) / (2 * k)
        total += term
    return (1 - total * t / math.sqrt(2 * halves + t * t)) / 2


def _sentence(
    measure: Measure, cases: Sequence[CaseSpending], grown: Sequence[CaseSpending], max_growth: float
) -> str:
    usual, now = sum(case.usual for case in cases), sum(case.now for case in cases)
    most = ", ".join(
        f"{case.case} ({figure_in_words(measure, case.usual)} to {figure_in_words(measure, case.now)})"
        for case in grown[:_NAMED_CASES]
    )
    return (
        f"The agent's {_NOUNS[measure]} for one pass over {count(len(cases), 'case')} rose from "
        f"{figure_in_words(measure, usual)} to {figure_in_words(measure, now)}, beyond chance and by more "
        f"than `max_growth` ({max_growth:g} times), most in {most}."
    )
