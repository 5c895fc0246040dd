"""Where in a chain of versions the case begins to fail, as far as noisy trials tell.

Neither rate is known: how often a sound version passes, and how often a broken one still does. Each pair of
rates has a say, as far as it explains the record and the trials.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import exp, log
from operator import add, mul

from pytest_replayer.blame.edits import Choice

Tally = tuple[int, int]  # trials that passed, and trials that missed

# A sound version's rate, with the width of the rates that it stands for.
_SOUND_RATES = {0.3: 0.2, 0.5: 0.2, 0.65: 0.12, 0.75: 0.1, 0.85: 0.1, 0.93: 0.06, 0.985: 0.03}
# The share of that rate which a broken version keeps, with its likelihood.
_KEPT = {0.005: 0.7, 0.25: 0.17, 0.5: 0.13}
# The same where the first version fails already: a bad day at a model's provider seldom breaks every trial.
_KEPT_ON_A_BAD_DAY = {0.005: 0.35, 0.25: 0.2, 0.5: 0.45}
_RATES = [(rate, rate * kept) for rate in _SOUND_RATES for kept in _KEPT]
# Before any trial: that the first version fails already, and that not even the last does.
OLD_FAILS, NONE_FAILS = 0.15, 0.08
# That a version outside the chain fails, if it has the step at which the chain does, and if it lacks it.
_WITH_THE_STEP, _WITHOUT_THE_STEP = 0.85, 0.1


class Belief:
    """Each version of `chain` has the edits of the one before, and more: those are its step.

    `chances[n]` is the chance that version n is the first to fail. The last entry is that none does.
    """

    def __init__(self, chain: Sequence[Choice], tallies: Mapping[Choice, Tally], record: Tally) -> None:
        self._chain = chain
        # A version with further edits may fail for a reason of its own.
        self._tallies = {version: tally for version, tally in tallies.items() if not version & ~chain[-1]}
        self._record = record
        # A place's outlook is whether it is the first, and how likely each tried version is to fail if the
        # chain begins to fail there. Most places share theirs with others, and it is weighed once.
        is_first = [True] + [False] * len(chain)
        self._outlooks = list(zip(is_first, *map(self._outlook, self._tallies), strict=True))
        self._fits = {outlook: self._fit(outlook) for outlook in set(self._outlooks)}
        best = max(max(fits) for fits in self._fits.values())
        self._fits = {outlook: [exp(fit - best) for fit in fits] for outlook, fits in self._fits.items()}
        totals = {outlook: sum(fits) for outlook, fits in self._fits.items()}
        each_edit = (1 - OLD_FAILS - NONE_FAILS) / max((chain[-1] ^ chain[0]).bit_count(), 1)
        steps = (each_edit * self.step(place).bit_count() for place in range(1, len(chain)))
        weights = list(map(mul, [OLD_FAILS, *steps, NONE_FAILS], map(totals.__getitem__, self._outlooks)))
        total = sum(weights)
        self.chances = [weight / total for weight in weights]
        self.first_fails, self.none_fails = self.chances[0], self.chances[-1]
        self.likeliest = max(range(len(weights)), key=weights.__getitem__)

    def step(self, place: int) -> Choice:
        return self._chain[place] ^ self._chain[place - 1]

    def tally(self, version: Choice) -> Tally:
        return self._tallies.get(version, (0, 0))

    def fails(self, version: Choice) -> float:
        """The chance that this version is broken."""
        by_outlook: dict[tuple[tuple[float, ...], float], float] = defaultdict(float)
        for outlook, before, chance in zip(self._outlooks, self._outlook(version), self.chances, strict=True):
            by_outlook[outlook, before] += chance
        tally, total = self.tally(version), 0.0
        for (outlook, before), chance in by_outlook.items():
            if chance:
                fits = self._fits[outlook]
                total += chance * sum(map(mul, fits, _broken_shares(before, tally))) / sum(fits)
        return total

    def _outlook(self, version: Choice) -> list[float]:
        """For each place at which the chain may begin to fail, how likely this version then is to fail."""
        chain, lacking = self._chain, ~version
        # It fails if it holds a version that does, and passes if it is part of one that does.
        held = bisect_left(chain, True, key=lambda each: bool(each & lacking))
        part_of = bisect_left(chain, True, key=lambda each: version & each == version)
        outlook = [1.0] * held
        for place in range(held, min(part_of + 1, len(chain))):
            has_the_step = place > 0 and not (chain[0] | self.step(place)) & lacking
            outlook.append(_WITH_THE_STEP if has_the_step else _WITHOUT_THE_STEP)
        return outlook + [0.0] * (len(chain) + 1 - len(outlook))

    def _fit(self, outlook: tuple[float, ...]) -> list[float]:
        """For each pair of rates, the log of the chance of the record and of all trials."""
        is_first, *failing = outlook
        fits = _prior(self._record, bool(is_first))
        for fails, tally in zip(failing, self._tallies.values(), strict=True):
            fits = list(map(add, fits, _log_chances(fails, tally)))
        return fits


@lru_cache
def _prior(record: Tally, first_fails: bool) -> list[float]:
    # One pass more than it has: a case that somebody wants back is likelier to have passed than not.
    passed, missed = record[0] + 1, record[1]
    return [
        log(width * likelihood) + passed * log(rate) + missed * log(1 - rate)
        for rate, width in _SOUND_RATES.items()
        for likelihood in (_KEPT_ON_A_BAD_DAY if first_fails else _KEPT).values()
    ]


@lru_cache(maxsize=4096)
def _log_chances(fails: float, tally: Tally) -> list[float]:
    """For each pair of rates, the log of the chance of these trials, of a version that `fails` so likely."""
    logs = []
    for sound, broken in _RATES:
        parts = [log(w) + _log_chance(rate, tally) for w, rate in ((1 - fails, sound), (fails, broken)) if w]
        logs.append(max(parts) + log(sum(exp(part - max(parts)) for part in parts)))
    return logs


@lru_cache(maxsize=4096)
def _broken_shares(fails: float, tally: Tally) -> list[float]:
    """For each pair of rates, the chance that such a version is broken, once its trials are known."""
    either = _log_chances(fails, tally)
    broken = _log_chances(1.0, tally)
    return [fails * exp(part - whole) if fails else 0.0 for part, whole in zip(broken, either, strict=True)]


def _log_chance(rate: float, tally: Tally) -> float:
    return tally[0] * log(rate) + tally[1] * log(1 - rate)
