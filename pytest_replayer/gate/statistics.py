"""Rates from few trials."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import comb, exp, lgamma, sqrt

_Z = 1.959964  # 95%

# Beta distributions, evenly spaced on a log scale: from "each rate is near 0 or 1" to "all are alike".
_SHAPES = [(0.1 * 1.6**i, 0.05 * 1.6**j) for i in range(12) for j in range(14)]


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate. It stays honest for few trials, and at 0% and 100%."""
    if not trials:
        return 0.0, 1.0
    middle = successes + _Z**2 / 2
    reach = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low, high = ((middle + side * reach) / (trials + _Z**2) for side in (-1, 1))
    return low if successes else 0.0, high if successes < trials else 1.0


def pass_hat_k(successes: int, trials: int, k: int) -> float:
    """An unbiased estimate of the chance that `k` trials in a row all pass. Needs `k` trials at least."""
    return comb(successes, k) / comb(trials, k)


def log_chance(a: float, b: float, successes: int, trials: int) -> float:
    """The log of the chance of one given sequence of trials, when their rate is drawn from Beta(a, b)."""
    after = lgamma(a + successes) + lgamma(b + trials - successes) - lgamma(a + b + trials)
    return after - (lgamma(a) + lgamma(b) - lgamma(a + b))


class Forecast:
    """What an unchanged agent will do on a checkbox, given its record and the records of all others.

    Five of five means less in a suite where most records are mixed than in one where none is. So the
    spread of rates is learnt from the whole baseline, and the doubt about that spread is kept: each
    candidate distribution has a say, as far as it explains the records.
    """

    def __init__(self, records: Mapping[tuple[int, int], float]) -> None:
        """`records` has the weight of each (successes, trials)."""
        fits = [sum(w * log_chance(a, b, *record) for record, w in records.items()) for a, b in _SHAPES]
        best = max(fits)
        likely = {shape: exp(fit - best) for shape, fit in zip(_SHAPES, fits, strict=True) if fit > best - 15}
        total = sum(likely.values())
        self._shapes = [(a, b, weight / total) for (a, b), weight in likely.items()]
        self.chance = cache(self._chance)

    def _chance(self, record: tuple[int, int], successes: int, trials: int) -> float:
        """The chance of exactly `successes` in `trials` new trials."""
        met, missed = record[0], record[1] - record[0]
        orders = lgamma(trials + 1) - lgamma(successes + 1) - lgamma(trials - successes + 1)
        return sum(
            weight * exp(orders + log_chance(a + met, b + missed, successes, trials))
            for a, b, weight in self._shapes
        )


def chance_of_sum(scores: Iterable[Sequence[float]], least: int) -> float:
    """The chance that independent scores add up to `least` or more. Each lists its chance of 0, 1, 2…"""
    below = [1.0] + [0.0] * (least - 1)
    for chances in scores:
        before, below = below, [0.0] * least
        for score, chance in enumerate(chances[:least]):
            below[score:] = [now + chance * then for now, then in zip(below[score:], before, strict=False)]
    return max(1 - sum(below), 0.0) if least else 1.0
