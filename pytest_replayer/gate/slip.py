"""The suite-level test: have many cases slipped a little, though none enough to fail alone?

If nothing changed, a case's first new trial is just one more of its approved ones. So where a checkbox did
worse in one trial than in all the others, that trial is the new one by a chance of one in six (after five
approved trials), whatever the checkbox's true rate. A case scores a point when it is the new one, and one
more for each repeat that falls short again. The run is red when chance hardly ever gives as many points.

A case counts once, since the checkboxes of one conversation tend to fail together.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import inf

from pytest_replayer.gate.bars import REPEATS
from pytest_replayer.gate.baseline import Entry, Rounds, within
from pytest_replayer.gate.statistics import chance_of_sum
from pytest_replayer.gate.terms import Standard
from pytest_replayer.results.records import CaseResult

FEWEST_CASES = 3  # fewer are for confirmation to decide
_NAMED = 10


def suite_slip(standard: Standard, results: Sequence[CaseResult], false_alarm: float) -> str:
    """Why the run is red, or nothing. It reads only `results`, so merged shards decide as one run would."""
    repeats = max(REPEATS, standard.info.planned_trials - 1)
    points: dict[str, int] = {}
    odd_ones: list[tuple[int, int]] = []  # per case: trials that were the worst for some checkbox; all trials
    measured = [r for r in results if r.outcome in ("passed", "known") and r.id in standard.entries]
    for result in measured:
        worst: set[int] = set()
        for before, now in _compared(standard, standard.entries[result.id], result):
            index = _worst_alone((now[0], *before))
            if index == 0 and result.id not in points:
                again = now[: 1 + repeats]
                points[result.id] = len(again) - within(again, max(n or 0 for n in before))
            if index is not None:
                worst.add(index)
                trials = len(before) + 1
        if worst:
            odd_ones.append((len(worst), trials))
    if len(points) < FEWEST_CASES:
        return ""
    dice = (_die(standard, worst, trials, repeats) for worst, trials in odd_ones)
    chance = chance_of_sum(dice, sum(points.values()))
    # A part of the suite gets its part of the budget.
    share = sum(result.id in standard.entries for result in results) / len(standard.entries)
    if chance > false_alarm * share:
        return ""
    names = ", ".join(sorted(points)[:_NAMED]) + ", …" * (len(points) > _NAMED)
    odds = f"about 1 run in {1 / chance:,.0f}" if chance > 1e-6 else "less than 1 run in a million"
    return (
        f"{len(points)} cases began worse than in any trial of the baseline, and chance slips that far in "
        f"{odds}: {names}."
    )


def _compared(standard: Standard, entry: Entry, result: CaseResult) -> Iterator[tuple[Rounds, Rounds]]:
    """The approved and the new rounds of each checkbox that was measured in the same way both times."""
    for check in result.checks:
        record = entry.checkboxes.get(check.key)
        if record is None or check.change == "new" or not check.rounds:
            continue
        fewer_follow_ups = any(n and n > standard.info.max_follow_ups for n in record.rounds)
        if not fewer_follow_ups and check.excuse in ("", "unsteady"):
            yield record.rounds, tuple(check.rounds)


@lru_cache(maxsize=1024)
def _worst_alone(rounds: Rounds) -> int | None:
    """The index of the one trial that is worse than all the others, if there is one."""
    costs = [inf if n is None else n for n in rounds]
    return costs.index(max(costs)) if costs.count(max(costs)) == 1 else None


def _die(standard: Standard, worst: int, trials: int, repeats: int) -> list[float]:
    """The chance of each number of points, if nothing changed."""
    first, forecast = worst / trials, standard.bars.forecast
    again = (forecast.chance((trials - 1, trials), repeats - n, repeats) for n in range(repeats + 1))
    return [1 - first, *(first * chance for chance in again)]
