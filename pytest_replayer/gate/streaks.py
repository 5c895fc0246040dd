"""One level of one checkbox over a case's trials: its streak, its alarm, and the duel that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_replayer.gate.duel import LEAST_GAP, Duel, gap
from pytest_replayer.gate.levels import SHORTEST_STREAK, FixLevel, Level, RecordedLevel
from pytest_replayer.gate.trials import has_met
from pytest_replayer.results.records import CheckResult, RunInfo, TrialHead

MOST_PAIRS = 40
# Of five planned trials or more. A fix that holds four times in five falls below it in under 2% of runs.
LEAST_SHARE_OF_A_FIX = 1 / 3

Seen = Sequence[tuple[TrialHead, CheckResult]]  # one checkbox in each trial
State = Literal[
    "held",  # no trial fell short
    "cleared",  # some did, and not all
    "pending",  # all did, and they are too few for an alarm
    "duelling",
    "survived",  # it raised an alarm, and the duel ended without red
    "confirmed",
]


@dataclass
class Streak:
    level: Level
    met: int
    trials: int
    state: State = "held"
    duel: Duel | None = None
    wanted: int = 0  # the most trials, or pairs, that are sure to be needed for red


def weigh(level: Level, seen: Seen, info: RunInfo) -> Streak:
    assert level.streak is not None
    shown = [(trial, has_met(trial, check, level.follow_ups)) for trial, check in seen]
    results = [met for trial, met in shown if met is not None and not trial.pair]
    streak = Streak(level, sum(results), len(results))
    if streak.met == streak.trials:
        return streak
    if not streak.met and streak.trials < level.streak:
        streak.state, streak.wanted = "pending", level.streak - streak.trials
    elif streak.met and not _planned_trials_fell(level, shown, info.planned_trials):
        streak.state = "cleared"
    elif info.control and isinstance(level, RecordedLevel):
        _duel(streak, level, seen)
    else:
        streak.state = "confirmed"
    return streak


def _planned_trials_fell(level: Level, shown: list[tuple[TrialHead, bool | None]], planned: int) -> bool:
    """Many planned trials can show a drop that is not to zero. They are looked at once, when all are in."""
    results = [met for trial, met in shown if met is not None and trial.purpose == "planned"]
    if len(results) < planned:
        return False
    if isinstance(level, FixLevel):
        return planned >= SHORTEST_STREAK and sum(results) < LEAST_SHARE_OF_A_FIX * len(results)
    if not isinstance(level, RecordedLevel) or planned <= (level.streak or 0):
        return False
    return level.chance(sum(results), len(results)) <= level.allowed


def _duel(streak: Streak, level: RecordedLevel, seen: Seen) -> None:
    sides: dict[int, dict[bool, bool]] = {}
    for trial, check in seen:
        met = has_met(trial, check, level.follow_ups)
        if trial.pair and check.key in trial.confirms and met is not None:
            sides.setdefault(trial.pair, {})[trial.control] = met
    streak.duel = duel = Duel()
    for met_by in sides.values():
        if len(met_by) == 2:
            duel.add(met_by[True], met_by[False], level.rate)
    # The trials that raised the alarm may have been bad luck, so they count only until the change passes.
    change = (duel.change_met, duel.pairs) if duel.change_met else (streak.met, streak.trials + duel.pairs)
    if not duel.pairs or gap(level.rate, (duel.control_met, duel.pairs), change) > LEAST_GAP:
        streak.wanted = duel.pairs_left(MOST_PAIRS)
    if duel.is_red:
        streak.state = "confirmed"
    else:
        streak.state = "duelling" if streak.wanted else "survived"
