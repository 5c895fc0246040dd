"""Tool calls, tokens, cost and seconds in words."""

from collections.abc import Iterable

from pytest_replayer.base.text import duration
from pytest_replayer.gate.baseline import MEASURES, Measure
from pytest_replayer.gate.growth import figure_in_words
from pytest_replayer.results.records import Spending

NOUNS: dict[Measure, str] = {"calls": "tool calls", "tokens": "tokens", "cost": "cost", "seconds": "time"}
LEAST_SECONDS = 1  # shorter times tell more about the machine than about the agent


def figure(measure: Measure, value: float) -> str:
    """`4.2`, `$0.35` or `1 min 5 s`."""
    return duration(value) if measure == "seconds" else figure_in_words(measure, value)


def changes_in_words(changes: Iterable[tuple[Measure, float, float]]) -> str:
    """`tool calls from 4 to 20 (+400%), tokens 900 (the same)`. Empty if no figure tells anything."""
    return ", ".join(_change_in_words(*change) for change in changes if _tells(*change))


def _tells(measure: Measure, before: float | None, now: float) -> bool:
    return measure != "seconds" or max(before or 0, now) >= LEAST_SECONDS


def _change_in_words(measure: Measure, before: float, now: float) -> str:
    was, has_become = figure(measure, before), figure(measure, now)
    if was == has_become:
        return f"{NOUNS[measure]} {was} (the same)"
    share = f" ({now / before - 1:+z,.0%})" if before and _tells(measure, None, before) else ""
    return f"{NOUNS[measure]} from {was} to {has_become}{share}"


def against_usual(now: Spending, usual: Spending) -> str:
    """`tool calls 20 (usually 4), tokens 900`: the figures that the agent reports."""
    parts = []
    for measure in MEASURES:
        value, before = getattr(now, measure), getattr(usual, measure)
        if value is not None and _tells(measure, before, value):
            usually = "" if before is None else f" (usually {figure(measure, before)})"
            parts.append(f"{NOUNS[measure]} {figure(measure, value)}{usually}")
    return ", ".join(parts)
