"""The suite's odds: have many cases slipped a little, though none enough to fail alone?

Each result makes "worse" more or less likely against "as recorded". For an agent that is as recorded, such
odds rarely grow large, however long one looks and whichever cases one picks. So odds in doubt may buy more
trials of the likeliest suspects. A case counts once, since its checkboxes tend to fail together.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import exp, log
from typing import TypeVar

from pytest_replayer.base.text import count
from pytest_replayer.gate.duel import Duel, gap
from pytest_replayer.gate.levels import RecordedLevel
from pytest_replayer.gate.requirements import Requirement
from pytest_replayer.gate.trials import WantedTrial, has_met, is_for_suite
from pytest_replayer.results.records import TrialHead

# The ways of being worse: what share of the cases (None: one case) keeps what share of its rate.
STORIES = ((None, 0.5), (0.05, 0.5), (0.2, 0.5), (1, 0.7))
ALARM_ODDS_TIMES_FALSE_ALARM = 0.4  # 20 to 1 by default
FEWEST_CASES = 3  # fewer are for their streaks to decide
MOST_TRIALS = 30  # of one case
SECOND_LOOK = 60  # trials
FIRST_LOOK, LATER_LOOKS = 4, 8  # trials side by side. Most doubts are gone after the first few
MOST_PAIRS, DUEL_BATCH = 100, 4
_LARGEST_LOG = 200
_NAMED = 10

T = TypeVar("T")


@dataclass(eq=False)
class _Tally:
    """One level of one checkbox in this run."""

    case: str
    key: str
    level: RecordedLevel
    met: int = 0
    trials: int = 0
    control_met: int = 0
    control_trials: int = 0

    def odds(self, kept: float) -> float:
        return self.level.odds(self.met, self.trials, kept)

    def count(self, trial: TrialHead) -> bool | None:
        check = next((check for check in trial.checks if check.key == self.key), None)
        met = has_met(trial, check, self.level.follow_ups) if check else None
        # The miss of an unsteady checkbox makes no error, even where a request was not recorded.
        if met is None or (trial.unrecorded and not self.level.streak):
            return None
        if trial.control:
            self.control_met, self.control_trials = self.control_met + met, self.control_trials + 1
        elif self.trials < MOST_TRIALS:
            self.met, self.trials = self.met + met, self.trials + 1
        return met


class SuiteEvidence:
    """It follows from the trials alone, so a resumed run and merged shards decide as one run would."""

    def __init__(
        self, requirements: Mapping[str, Sequence[Requirement]], false_alarm: float, *, has_control: bool
    ) -> None:
        """`requirements` has the green cases that raised no alarm of their own."""
        tallies = {
            case: [_Tally(case, each.box.key, level) for each in of_case for level in each.weighed]
            for case, of_case in requirements.items()
        }
        self._tallies = {case: of_case for case, of_case in tallies.items() if of_case}
        self._alarm_odds, self._has_control = ALARM_ODDS_TIMES_FALSE_ALARM / false_alarm, has_control
        self._trials: Counter[str] = Counter()
        self._case_odds: dict[str, list[float]] = {}  # for each story
        self._blame: dict[str, float] = {}
        self._looked = self._last_pair = 0
        self._sides: dict[int, dict[bool, bool]] = {}
        self.odds, self.duel = 1.0, Duel()
        self.suspects: list[str] = []  # most to blame first
        self._counts = ""
        self._requirements, self._is_red_anyway = requirements, False

    @property
    def can_decide(self) -> bool:
        return len(self._tallies) >= FEWEST_CASES

    @property
    def alarm(self) -> bool:
        return self.odds > 1 and self.odds >= self._alarm_odds  # a large `false_alarm` asks for less

    def add(self, trials: Iterable[TrialHead]) -> None:
        counted = [trial for trial in trials if trial.case in self._tallies and not trial.retried]
        if not self.can_decide:
            return
        self._is_red_anyway |= any(broken_never(self._requirements[trial.case], trial) for trial in counted)
        # The duel is a test of its own, and leaves the alarm as it was.
        if before_duel := [trial for trial in counted if not trial.pair]:
            self._looked += sum(trial.purpose == "second_look" for trial in before_duel)
            self.odds = self._weigh(before_duel)
            self._describe()
        if in_duel := [trial for trial in counted if trial.pair]:
            self._weigh(in_duel)

    def _weigh(self, trials: Sequence[TrialHead]) -> float:
        for trial in trials:
            self._count(trial)
        for case in sorted({trial.case for trial in trials}):  # ties fall alike in every process
            tallies = self._tallies[case]
            weight = sum(tally.level.rate for tally in tallies)
            self._case_odds[case] = [
                sum(tally.level.rate * tally.odds(kept) for tally in tallies) / weight for _, kept in STORIES
            ]
        total, blame = 0.0, dict.fromkeys(self._case_odds, 0.0)
        for index, (share, kept) in enumerate(STORIES):
            odds, parts = _story([each[index] for each in self._case_odds.values()], share, kept)
            total += odds
            for case, part in zip(self._case_odds, parts, strict=True):
                blame[case] += part
        self._blame = {case: part / total for case, part in blame.items()}
        return total / len(STORIES)

    def _count(self, trial: TrialHead) -> None:
        self._trials[trial.case] += not trial.control
        self._last_pair = max(self._last_pair, trial.pair)
        for tally in self._tallies[trial.case]:
            met = tally.count(trial)
            if trial.pair and met is not None and trial.confirms == {tally.key: tally.level.follow_ups}:
                sides = self._sides.setdefault(trial.pair, {})
                sides[trial.control] = met
                if len(sides) == 2:
                    self.duel.add(sides[True], sides[False], tally.level.rate)

    def wanted(self) -> list[WantedTrial]:
        """The trials that may now run side by side."""
        return [] if self._is_red_anyway else self._next_trials()

    @property
    def is_unfinished(self) -> bool:
        return bool(self._next_trials())

    def _next_trials(self) -> list[WantedTrial]:
        if not self.alarm:
            return self._second_look() if self.odds > 1 else []
        return self._pairs() if self._has_control else []

    def _second_look(self) -> list[WantedTrial]:
        # A miss says most where the record is best, and each further trial of a case says less.
        # The power is the one that caught the most in simulation.
        worth = {
            case: blame * max(tally.level.rate for tally in self._tallies[case]) ** 4 / self._trials[case]
            for case, blame in self._blame.items()
            if self._trials[case] < MOST_TRIALS
        }
        batch = LATER_LOOKS if self._looked else FIRST_LOOK
        cases = _share_out(worth, min(batch, SECOND_LOOK - self._looked))
        return [WantedTrial(case, "second_look", self._suspected_rounds(case)) for case in cases]

    def _suspected_rounds(self, case: str) -> dict[str, int]:
        """For each checkbox, its lowest level, or the highest that it has missed."""
        rounds: dict[str, int] = {}
        for tally in self._tallies[case]:
            if tally.key not in rounds or tally.met < tally.trials:
                rounds[tally.key] = tally.level.follow_ups
        return rounds

    def _pairs(self) -> list[WantedTrial]:
        if not (pairs := min(DUEL_BATCH, self.duel.pairs_left(MOST_PAIRS), MOST_PAIRS - self._last_pair)):
            return []
        worth: dict[_Tally, float] = {}
        for case, blame in self._blame.items():
            parts = {tally: tally.level.rate * tally.odds(0.5) for tally in self._tallies[case]}
            total = sum(parts.values())
            for tally, part in parts.items():
                ahead = gap(
                    tally.level.rate, (tally.control_met, tally.control_trials), (tally.met, tally.trials)
                )
                worth[tally] = blame * part / total * max(ahead, 0.001)
        return [
            side
            for number, tally in enumerate(_share_out(worth, pairs), self._last_pair + 1)
            for side in WantedTrial(tally.case, "suite_duel", {tally.key: tally.level.follow_ups}).as_pair(
                number
            )
        ]

    def _describe(self) -> None:
        if self.odds <= 1:
            return
        short = {case: max(of_case, key=lambda t: t.odds(0.5)) for case, of_case in self._tallies.items()}
        short = {case: tally for case, tally in short.items() if tally.odds(0.5) > 1}
        self.suspects = sorted(short, key=lambda case: (-short[case].odds(0.5), case))
        met, trials = sum(t.met for t in short.values()), sum(t.trials for t in short.values())
        recorded, approved = (sum(t.level.record[side] for t in short.values()) for side in (0, 1))
        names = ", ".join(self.suspects[:_NAMED]) + (", …" if len(short) > _NAMED else "")
        self._counts = (
            f"{len(short)} of {count(len(self._tallies), 'case')} passed {met} of {count(trials, 'trial')}, "
            f"against {recorded} of {approved} in the baseline ({names})"
        )

    @property
    def sentence(self) -> str:
        odds = f"{self.odds:,.0f} to 1" if self.odds < 1e6 else "over a million to 1"
        duel = f"; then, {self.duel.counts}" if self.duel.pairs else ""
        return f"{self._counts}, so the odds that the suite is worse than recorded are {odds}{duel}"


def broken_never(requirements: Sequence[Requirement], trial: TrialHead) -> str:
    """The run's problem, if one of the suite's own trials broke a `never` check. No case's result has it."""
    if not is_for_suite(trial) or trial.control:
        return ""
    held = {each.box.key for each in requirements if not each.may_break_never}
    broken = next((check for check in trial.checks if check.forbidden and check.key in held), None)
    return f'{trial.case} broke a `never` check in trial {trial.number}: "{broken.text}"' if broken else ""


def _story(case_odds: Sequence[float], share: float | None, kept: float) -> tuple[float, list[float]]:
    """The suite's odds if that is how it got worse, and each case's part of the blame."""
    if share is None:
        parts = [odds / len(case_odds) for odds in case_odds]
        return sum(parts), parts
    factors = [1 - share + share * odds for odds in case_odds]
    total = exp(min(sum(map(log, factors)), _LARGEST_LOG))
    scale = total * share * 2 * (1 - kept)
    return total, [scale * odds / factor for odds, factor in zip(case_odds, factors, strict=True)]


def _share_out(worth: Mapping[T, float], seats: int) -> list[T]:
    """The worthiest, some perhaps several times. It is no draw, so that a run can be explained."""
    best = heapq.nlargest(seats, worth, key=worth.__getitem__)
    offers = [(worth[each] / times, each) for each in best for times in range(1, seats + 1)]
    return [each for _, each in heapq.nlargest(seats, offers, key=lambda offer: offer[0])]
