"""How well a judge agrees with people. Accuracy alone flatters a judge that passes all, so it is not used."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_replayer.checks.verdict import Status
from pytest_replayer.gate.statistics import wilson


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(kw_only=True)
class Agreement:
    """A figure is None where the labels cannot give it, as when none says `not_met`."""

    labelled_met: int  # of the decided ones, as are all figures
    labelled_not_met: int
    undecided: int  # the judge gave `unknown` or `error`
    false_passes: int
    false_misses: int
    false_pass_rate: Estimate | None  # of those labelled `not_met`
    false_miss_rate: Estimate | None  # of those labelled `met`
    balanced_accuracy: Estimate | None
    kappa: Estimate | None


def agreement(pairs: Iterable[tuple[bool, Status]]) -> Agreement:
    """Each pair is whether the person found it met, and the judge's verdict."""
    seen = Counter(pairs)
    false_passes, false_misses = seen[False, "met"], seen[True, "not_met"]
    met, not_met = seen[True, "met"] + false_misses, seen[False, "not_met"] + false_passes
    pass_rate, miss_rate = _rate(false_passes, not_met), _rate(false_misses, met)
    return Agreement(
        labelled_met=met,
        labelled_not_met=not_met,
        undecided=seen.total() - met - not_met,
        false_passes=false_passes,
        false_misses=false_misses,
        false_pass_rate=pass_rate,
        false_miss_rate=miss_rate,
        balanced_accuracy=_balanced(pass_rate, miss_rate) if pass_rate and miss_rate else None,
        kappa=_kappa(met, not_met, false_passes, false_misses) if met and not_met else None,
    )


def _rate(events: int, total: int) -> Estimate | None:
    return Estimate(events / total, *wilson(events, total)) if total else None


def _balanced(first: Estimate, second: Estimate) -> Estimate:
    """One less the mean of two independent error rates, whose margins add as squares."""
    value = 1 - (first.value + second.value) / 2
    below = math.hypot(first.high - first.value, second.high - second.value) / 2
    above = math.hypot(first.value - first.low, second.value - second.low) / 2
    return Estimate(value, value - below, value + above)


def _kappa(met: int, not_met: int, false_passes: int, false_misses: int) -> Estimate:
    """Cohen's kappa. Its interval is the agreement's, rescaled, which stays wide for a few perfect labels."""
    total = met + not_met
    passed = met - false_misses + false_passes
    chance = (met * passed + not_met * (total - passed)) / total**2
    agreed = total - false_passes - false_misses
    value, low, high = ((share - chance) / (1 - chance) for share in (agreed / total, *wilson(agreed, total)))
    return Estimate(value, max(low, -1), high)
