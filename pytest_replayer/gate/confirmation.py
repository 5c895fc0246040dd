"""Which checkboxes are steady, and how many trials it takes to confirm that one got worse."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from pytest_replayer.gate.baseline import CaseBaseline, Rounds, within
from pytest_replayer.gate.statistics import Forecast

# How `false_alarm` is spent. The rest is a margin for agents that the forecast describes badly.
CHECKBOX_SHARE = 0.25
SUITE_SHARE = 0.5

FEWEST_TRIALS = 5  # to confirm anything
MOST_TRIALS = 30  # a mixed record that would need more cannot gate
LEAST_SHARE = 0.7  # nor can one below this: unchanged runs would keep paying for its fresh trials
REPEATS = 2  # fresh trials after a first one below a spotless record; the suite-level test needs them
_ENDLESS = 1_000


class HelpLevel(NamedTuple):
    """A checkbox was met with at most `follow_ups` follow-ups in `met` of `trials` approved trials."""

    follow_ups: int
    met: int
    trials: int

    @property
    def spotless(self) -> bool:
        return self.met == self.trials

    @property
    def usual(self) -> bool:
        return self.met >= LEAST_SHARE * self.trials


@lru_cache(maxsize=1024)
def help_levels(rounds: Rounds) -> tuple[HelpLevel, ...]:
    """A level for each amount of help that was ever enough, least help first."""
    enough = sorted({n for n in rounds if n is not None})
    return tuple(HelpLevel(n, within(rounds, n), len(rounds)) for n in enough)


class Confirmation:
    """Fitted to one agent's whole baseline, whichever cases a run selects, and only once a trial needs it."""

    def __init__(self, cases: Iterable[CaseBaseline], false_alarm: float) -> None:
        self._cases, self._budget = list(cases), false_alarm * CHECKBOX_SHARE
        # Thousands of checkboxes share a few levels, and a forecast takes milliseconds to fit.
        self.trials_needed, self.forecast = cache(self._trials_needed), cache(self._forecast)

    def steady_levels(self, rounds: Rounds) -> list[HelpLevel]:
        """The levels of a record that can fail a run alone. A checkbox that has any is steady."""
        return [
            level
            for level in help_levels(rounds)
            if level.spotless or (level.usual and self.trials_needed(level) <= MOST_TRIALS)
        ]

    def _trials_needed(self, level: HelpLevel) -> int:
        """How many trials in a row must fall short of the level."""
        last, allowed = _ENDLESS if level.spotless else MOST_TRIALS + 1, self._allowed(level)
        return next((n for n in range(FEWEST_TRIALS, last) if self._chance(level, 0, n) <= allowed), last)

    def weigh(
        self, level: HelpLevel, rounds: Rounds, planned: int
    ) -> Literal["held", "cleared", "pending", "confirmed"]:
        """Whether this run's trials kept the level, or else what became of the suspicion."""
        met = within(rounds, level.follow_ups)
        if met == len(rounds):
            return "held"
        needed = self.trials_needed(level)
        if not met:
            return "confirmed" if len(rounds) >= needed else "pending"
        # Many planned trials can show a drop that is not to zero. They are looked at once, when all are in.
        if len(rounds) >= planned > needed:
            fewer = range(within(rounds[:planned], level.follow_ups) + 1)
            if sum(self._chance(level, n, planned) for n in fewer) <= self._allowed(level):
                return "confirmed"
        if level.spotless and len(rounds) <= REPEATS and not within(rounds[:1], level.follow_ups):
            return "pending"
        return "cleared"

    def _forecast(self, follow_ups: int) -> Forecast:
        """The forecast for this much help, from the checkboxes for which less was not always enough."""
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for case in self._cases:
            records = [record.rounds for record in case.checkboxes.values()]
            records = [rounds for rounds in records if within(rounds, follow_ups - 1) < len(rounds)]
            # Checkboxes of one conversation tend to fail together, so a case is one observation.
            for rounds in records:
                weights[within(rounds, follow_ups), len(rounds)] += 1 / len(records)
        return Forecast(weights)

    def _chance(self, level: HelpLevel, met: int, trials: int) -> float:
        return self.forecast(level.follow_ups).chance((level.met, level.trials), met, trials)

    def _allowed(self, level: HelpLevel) -> float:
        """The level's part of the budget: the more often it is missed by chance, the larger."""
        return self._budget * self._chance(level, 0, 1) / self._expected_misses

    @cached_property
    def _expected_misses(self) -> float:
        records = Counter(record.rounds for case in self._cases for record in case.checkboxes.values())
        return sum(
            times * self._chance(level, 0, 1)
            for rounds, times in records.items()
            for level in help_levels(rounds)
            if level.usual
        )
