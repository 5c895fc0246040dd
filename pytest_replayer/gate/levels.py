"""What a record promises at each amount of help, and how long a streak of misses it takes to doubt that."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_replayer.gate.baseline import CaseBaseline, Rounds, within
from pytest_replayer.gate.statistics import Forecast

# The part of `false_alarm` that streaks may spend. A duel clears nearly all false alarms, so with a control
# there may be more of them, and streaks are shorter.
STREAK_SHARE, STREAK_SHARE_WITH_CONTROL = 0.25, 5
SHORTEST_STREAK, SHORTEST_STREAK_WITH_CONTROL = 5, 3
LONGEST_STREAK = 30  # a mixed record that would need more is not steady
LEAST_RATE = 0.5  # nor is one below this: unchanged runs would keep paying for its fresh trials
MOST_WEIGHED = 200  # trials of one checkbox; the chances of longer sequences are too small for a float


@dataclass(frozen=True)
class Level:
    """A checkbox is to be met with at most `follow_ups` follow-ups."""

    follow_ups: int
    streak: int | None  # so many misses in a row raise an alarm. None if the level is not steady


@dataclass(frozen=True)
class FixLevel(Level):
    """What a verified fix is held to until it has a steady record of unaided trials."""


@dataclass(frozen=True)
class RecordedLevel(Level):
    record: tuple[int, int]  # in how many approved trials that was so, and of how many
    forecast: Forecast
    rate: float  # the chance that an unchanged agent does so in its next trial
    allowed: float  # how often chance alone may raise its alarm

    def chance(self, met: int, trials: int) -> float:
        """How often an unchanged agent does no better than this."""
        if trials > MOST_WEIGHED:
            met, trials = -(-met * MOST_WEIGHED // trials), MOST_WEIGHED
        return self.forecast.chance(self.record, met, trials)

    def odds(self, met: int, trials: int, kept: float) -> float:
        return self.forecast.odds(self.record, met, trials, kept)


class Levels:
    """Fitted to one agent's whole baseline, whichever cases a run selects."""

    def __init__(self, cases: Iterable[CaseBaseline], false_alarm: float, *, has_control: bool) -> None:
        self._cases = list(cases)
        self._budget = false_alarm * (STREAK_SHARE_WITH_CONTROL if has_control else STREAK_SHARE)
        self._shortest = SHORTEST_STREAK_WITH_CONTROL if has_control else SHORTEST_STREAK
        # Thousands of checkboxes share a few levels.
        self.of, self._level, self._forecast = cache(self._of), cache(self._new_level), cache(self._fit)

    def _of(self, rounds: Rounds) -> list[RecordedLevel]:
        """A level for each amount of help that was ever enough, least help first."""
        return [self._level(n, (within(rounds, n), len(rounds))) for n in _enough(rounds)]

    def steady(self, rounds: Rounds) -> list[RecordedLevel]:
        """The levels of a record that can fail a run alone. A checkbox that has any is steady."""
        return [level for level in self.of(rounds) if level.streak]

    def _new_level(self, follow_ups: int, record: tuple[int, int]) -> RecordedLevel:
        forecast = self._forecast(follow_ups)
        miss = forecast.chance(record, 0, 1)
        # The more often a level is missed by chance, the larger its part of the budget.
        allowed = self._budget * miss / max(self._expected_misses, miss)
        is_spotless, streak = record[0] == record[1], None
        if is_spotless or 1 - miss >= LEAST_RATE:
            lengths = range(self._shortest, (MOST_WEIGHED if is_spotless else LONGEST_STREAK) + 1)
            streaks = (n for n in lengths if forecast.chance(record, 0, n) <= allowed)
            streak = next(streaks, MOST_WEIGHED if is_spotless else None)
        return RecordedLevel(follow_ups, streak, record, forecast, 1 - miss, allowed)

    def _fit(self, follow_ups: int) -> Forecast:
        """The forecast for this much help, from the checkboxes for which less was not always enough."""
        weights: dict[tuple[int, int], float] = defaultdict(float)
        for case in self._cases:
            records = [record.rounds for record in case.checkboxes.values()]
            records = [rounds for rounds in records if within(rounds, follow_ups - 1) < len(rounds)]
            # Checkboxes of one conversation tend to fail together, so a case is one observation.
            for rounds in records:
                weights[within(rounds, follow_ups), len(rounds)] += 1 / len(records)
        return Forecast(weights)

    @cached_property
    def _expected_misses(self) -> float:
        """How many streaks an unchanged run begins."""
        records = Counter(record.rounds for case in self._cases for record in case.checkboxes.values())
        misses = (
            (times, self._forecast(n).chance((within(rounds, n), len(rounds)), 0, 1))
            for rounds, times in records.items()
            for n in _enough(rounds)
        )
        return sum(times * miss for times, miss in misses if 1 - miss >= LEAST_RATE)


def _enough(rounds: Rounds) -> list[int]:
    return sorted({n for n in rounds if n is not None})
