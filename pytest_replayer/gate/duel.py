"""The duel: the control and the change run a suspect side by side, on a checkbox named beforehand.

For equal agents, a pair that only one side passes is a coin's toss. A score that gains 1 or loses 2 on such
tosses ever reaches 8 in about one duel of 47, however bad the day and however long the duel.
"""

from dataclasses import dataclass
from math import sqrt

RED_AT, GIVE_UP_AT = 8, -8
LEAST_GAP = 0.2  # between the sides' likely rates; a smaller one would take too many pairs to show
_DEVIATIONS = 1.64  # one side of 5%. It chooses the words of a green duel, and decides nothing


@dataclass
class Duel:
    pairs: int = 0
    score: int = 0
    control_met: int = 0
    change_met: int = 0
    expected: float = 0  # how many of the pairs an agent as recorded would meet
    variance: float = 0

    def add(self, control: bool, change: bool, rate: float) -> None:
        self.pairs += 1
        self.control_met += control
        self.change_met += change
        self.expected += rate
        self.variance += rate * (1 - rate)
        if control != change:
            self.score += 1 if control else -2

    @property
    def is_red(self) -> bool:
        return self.score >= RED_AT

    def pairs_left(self, most: int) -> int:
        """How many more pairs are sure to be needed for red. No batch is larger, so none is wasted."""
        if self.is_red or self.score <= GIVE_UP_AT:
            return 0
        return max(min(RED_AT - self.score, most - self.pairs), 0)

    @property
    def counts(self) -> str:
        return f"in {self.pairs} pairs the control passed {self.control_met} and the change {self.change_met}"

    @property
    def has_cleared(self) -> bool:
        """Whether the change did as recorded and as well as the control, so that the alarm was chance."""
        return self.change_met >= max(self.control_met, 1) and not self._is_below_record(self.change_met)

    def _is_below_record(self, met: int) -> bool:
        return met < self.expected - _DEVIATIONS * sqrt(self.variance)

    @property
    def why_green(self) -> str:
        if self._is_below_record(self.control_met):
            return "below its record, and so is the control"
        return "below its record, and the duel with the control was undecided"


def gap(rate: float, control: tuple[int, int], change: tuple[int, int]) -> float:
    """The control's likely rate today, less the change's. Each side has met so many of so many trials.

    Before any trial, the control is taken to be as recorded, and the change to be half as good.
    """
    return (control[0] + 2 * rate) / (control[1] + 2) - (change[0] + rate) / (change[1] + 2)
