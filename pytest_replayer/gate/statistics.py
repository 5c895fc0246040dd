"""Rates from few trials."""

from collections.abc import Mapping
from functools import cache, lru_cache
from math import comb, exp, lgamma, sqrt
from operator import mul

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


def chance_of_as_many(earlier: int, earlier_trials: int, later: int, later_trials: int) -> float:
    """Fisher's exact test: how often, at one rate, so many of all the successes fall to the later trials."""
    successes = earlier + later
    shares = range(later, min(successes, later_trials) + 1)
    ways = sum(comb(later_trials, n) * comb(earlier_trials, successes - n) for n in shares)
    return ways / comb(earlier_trials + later_trials, successes)


def log_chance(a: float, b: float, successes: int, trials: int) -> float:
    """The log of the chance of one given sequence of trials, when their rate is drawn from Beta(a, b)."""
    after = lgamma(a + successes) + lgamma(b + trials - successes) - lgamma(a + b + trials)
    return after - (lgamma(a) + lgamma(b) - lgamma(a + b))


@lru_cache(maxsize=4096)
def _log_chances(successes: int, trials: int) -> tuple[float, ...]:
    return tuple(log_chance(a, b, successes, trials) for a, b in _SHAPES)


@lru_cache(maxsize=8192)
def _chances_after(record: tuple[int, int], successes: int, trials: int) -> tuple[float, ...]:
    """For each shape, the chance of one given sequence of new trials."""
    both = _log_chances(record[0] + successes, record[1] + trials)
    return tuple(exp(after - before) for after, before in zip(both, _log_chances(*record), strict=True))


class Forecast:
    """What an unchanged agent will do on a checkbox, given its record and the records of all others.

    Five of five means less in a suite where most records are mixed than in one where none is. So the
    spread of rates is learnt from the whole baseline, and the doubt about that spread is kept: each
    candidate distribution has a say, as far as it explains the records.
    """

    def __init__(self, records: Mapping[tuple[int, int], float]) -> None:
        """`records` has the weight of each (successes, trials)."""
        by_shape = zip(*(_log_chances(*record) for record in records), strict=True)
        fits = [sum(map(mul, records.values(), logs)) for logs in by_shape]
        best = max(fits)
        likely = [exp(fit - best) for fit in fits]
        total = sum(likely)
        self._weights = [weight / total for weight in likely]
        self._sequence, self.odds = cache(self._chance_of_sequence), cache(self._odds)

    def chance(self, record: tuple[int, int], successes: int, trials: int) -> float:
        """The chance of `successes` or fewer in `trials` new trials."""
        return sum(comb(trials, n) * self._sequence(record, n, trials) for n in range(successes + 1))

    def _odds(self, record: tuple[int, int], successes: int, trials: int, kept: float) -> float:
        """How much better the new trials fit an agent that keeps only this share of its successes."""
        misses = trials - successes
        worse = sum(
            comb(misses, lost) * (1 - kept) ** lost * self._sequence(record, successes + lost, trials)
            for lost in range(misses + 1)
        )
        return kept**successes * worse / self._sequence(record, successes, trials)

    def _chance_of_sequence(self, record: tuple[int, int], successes: int, trials: int) -> float:
        return float(sum(map(mul, self._weights, _chances_after(record, successes, trials))))
