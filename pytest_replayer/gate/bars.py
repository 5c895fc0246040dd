"""What a baseline can hold an agent to, and how many trials it takes to show that the agent fell short."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from pytest_replayer.gate.baseline import Entry, Rounds, within
from pytest_replayer.gate.statistics import Forecast

# How `false_alarm` is spent. The rest is a margin for agents that the forecast describes badly.
CHECKBOX_SHARE = 0.25
SUITE_SHARE = 0.5

FEWEST_TRIALS = 5  # to confirm anything
MOST_TRIALS = 30  # a mixed record that would need more cannot gate
LEAST_SHARE = 0.7  # nor can one below this: unchanged runs would keep paying for its fresh trials
REPEATS = 2  # fresh trials after a first one below a spotless record; the suite-level test needs them
_ENDLESS = 1_000

Finding = Literal["held", "cleared", "pending", "confirmed"]


class Bar(NamedTuple):
    """Met with at most `level` follow-ups in `met` of `trials` approved trials."""

    level: int
    met: int
    trials: int

    @property
    def spotless(self) -> bool:
        return self.met == self.trials


@lru_cache(maxsize=1024)
def levels(rounds: Rounds) -> tuple[Bar, ...]:
    """A bar for each amount of help that was ever enough, least help first."""
    return tuple(Bar(n, within(rounds, n), len(rounds)) for n in sorted({n for n in rounds if n is not None}))


class Bars:
    """The bars of one agent's whole baseline, whichever cases a run selects.

    Nothing is worked out while runs agree with spotless records.
    """

    def __init__(self, entries: Iterable[Entry], false_alarm: float) -> None:
        self._entries, self._budget = list(entries), false_alarm * CHECKBOX_SHARE
        self._forecasts: dict[int, Forecast] = {}
        self._needed: dict[Bar, int] = {}
        self._gating: dict[Rounds, list[Bar]] = {}

    def of(self, rounds: Rounds) -> list[Bar]:
        """Those that can fail a run alone. A checkbox that has any is steady."""
        if rounds not in self._gating:
            self._gating[rounds] = [
                bar
                for bar in levels(rounds)
                if bar.spotless or (_promising(bar) and self.needed(bar) <= MOST_TRIALS)
            ]
        return self._gating[rounds]

    def needed(self, bar: Bar) -> int:
        """How many trials in a row must fall short."""
        if bar not in self._needed:
            last, allowed = _ENDLESS if bar.spotless else MOST_TRIALS + 1, self._allowed(bar)
            enough = (n for n in range(FEWEST_TRIALS, last) if self._chance(bar, 0, n) <= allowed)
            self._needed[bar] = next(enough, last)
        return self._needed[bar]

    def weigh(self, bar: Bar, rounds: Rounds, planned: int) -> Finding:
        met = within(rounds, bar.level)
        if met == len(rounds):
            return "held"
        needed = self.needed(bar)
        if not met:
            return "confirmed" if len(rounds) >= needed else "pending"
        # Many planned trials can show a drop that is not to zero. They are looked at once, when all are in.
        if len(rounds) >= planned > needed:
            fewer = range(within(rounds[:planned], bar.level) + 1)
            if sum(self._chance(bar, n, planned) for n in fewer) <= self._allowed(bar):
                return "confirmed"
        if bar.spotless and len(rounds) <= REPEATS and not within(rounds[:1], bar.level):
            return "pending"
        return "cleared"

    def forecast(self, level: int) -> Forecast:
        """Learnt from the checkboxes for which less help was not always enough: they are a shakier lot."""
        if level not in self._forecasts:
            weights: dict[tuple[int, int], float] = defaultdict(float)
            for entry in self._entries:
                records = [box.rounds for box in entry.checkboxes.values()]
                records = [rounds for rounds in records if within(rounds, level - 1) < len(rounds)]
                # Checkboxes of one conversation tend to fail together, so a case is one observation.
                for rounds in records:
                    weights[within(rounds, level), len(rounds)] += 1 / len(records)
            self._forecasts[level] = Forecast(weights)
        return self._forecasts[level]

    def _chance(self, bar: Bar, met: int, trials: int) -> float:
        return self.forecast(bar.level).chance((bar.met, bar.trials), met, trials)

    def _allowed(self, bar: Bar) -> float:
        """Its part of the budget: the more often it misses by chance, the larger."""
        return self._budget * self._chance(bar, 0, 1) / self._expected_misses

    @cached_property
    def _expected_misses(self) -> float:
        boxes = Counter(box.rounds for entry in self._entries for box in entry.checkboxes.values())
        return sum(
            times * self._chance(bar, 0, 1)
            for rounds, times in boxes.items()
            for bar in levels(rounds)
            if _promising(bar)
        )


def _promising(bar: Bar) -> bool:
    return bar.met >= LEAST_SHARE * bar.trials
