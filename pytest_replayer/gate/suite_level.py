"""The suite-level test: have many cases slipped a little, though none enough to fail alone?

If nothing changed, a case's first new trial is just one more of its approved ones. So where a checkbox did
worse in one trial than in all the others, that trial is the new one by a chance of one in six (after five
approved trials), whatever the checkbox's true rate. A case scores a point when it is the new one, and one
more for each repeat that falls short again. The run is red when chance hardly ever gives as many points.

A case counts once, since the checkboxes of one conversation tend to fail together.
"""

from collections.abc import Iterator, Sequence
from math import inf

from pytest_replayer.gate.baseline import Rounds, within
from pytest_replayer.gate.confirmation import REPEATS, SUITE_SHARE
from pytest_replayer.gate.outcomes import GREEN
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.statistics import chance_of_sum
from pytest_replayer.results.records import CaseResult

FEWEST_CASES = 3  # fewer are for confirmation to decide
_NAMED = 10


def suite_level_failure(approved: AgentBaseline, results: Sequence[CaseResult]) -> str:
    """Why the run is red, or nothing. It reads only `results`, so merged shards decide as one run would."""
    repeats = max(REPEATS, approved.info.planned_trials - 1)
    points: dict[str, int] = {}
    odd_ones: list[tuple[int, int, int]] = []  # per case, as `_chances_of_points` takes them
    measured = [r for r in results if r.outcome in GREEN and r.id in approved.cases]
    for result in measured:
        worst: set[int] = set()
        most_help = 0
        for before, now in _compared(approved, result):
            if found := _worst_alone((now[0], *before)):
                index, follow_ups = found
                worst.add(index)
                most_help, trials = max(most_help, follow_ups), len(before) + 1
                if index == 0:
                    again = now[: 1 + repeats]
                    points.setdefault(result.id, len(again) - within(again, follow_ups))
        if worst:
            odd_ones.append((len(worst), trials, most_help))
    if len(points) < FEWEST_CASES:
        return ""
    scores = (_chances_of_points(approved, *odd, repeats) for odd in odd_ones)
    chance = chance_of_sum(scores, sum(points.values()))
    # A part of the suite gets its part of the budget.
    share = sum(result.id in approved.cases for result in results) / len(approved.cases)
    if chance > approved.false_alarm * SUITE_SHARE * share:
        return ""
    names = ", ".join(sorted(points)[:_NAMED]) + (", …" if len(points) > _NAMED else "")
    odds = f"about 1 run in {1 / chance:,.0f}" if chance > 1e-6 else "less than 1 run in a million"
    return (
        f"{len(points)} cases began worse than in any trial of the baseline, and chance slips that far in "
        f"{odds}: {names}."
    )


def _compared(approved: AgentBaseline, result: CaseResult) -> Iterator[tuple[Rounds, Rounds]]:
    """The approved and the new rounds of each checkbox that was measured in the same way both times."""
    for check in result.checks:
        record = approved.cases[result.id].checkboxes.get(check.key)
        if record is None or check.change == "new" or not check.rounds:
            continue
        fewer_follow_ups = any(n and n > approved.info.max_follow_ups for n in record.rounds)
        # The miss of an unsteady checkbox makes no error, even where a request was not recorded.
        counts = not check.excuse or (check.excuse == "unsteady" and not result.unrecorded)
        if not fewer_follow_ups and counts:
            yield record.rounds, tuple(check.rounds)


def _worst_alone(rounds: Rounds) -> tuple[int, int] | None:
    """The index of the one trial that is worse than all the others, and the most help that those needed."""
    *_, second, worst = sorted(rounds, key=lambda n: inf if n is None else n)
    return None if second is None or second == worst else (rounds.index(worst), second)


def _chances_of_points(
    approved: AgentBaseline, worst: int, trials: int, follow_ups: int, repeats: int
) -> list[float]:
    """The chance of each number of points for a case in which `worst` of `trials` stand out."""
    first, forecast = worst / trials, approved.confirmation.forecast(follow_ups)
    again = (forecast.chance((trials - 1, trials), repeats - n, repeats) for n in range(repeats + 1))
    return [1 - first, *(first * chance for chance in again)]
