"""Rates from few trials."""

from math import comb, sqrt

_Z = 1.959964  # 95%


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
