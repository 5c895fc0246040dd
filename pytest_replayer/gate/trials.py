"""The trials that the gate asks for, and what each one shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_replayer.results.records import CheckResult, Purpose, TrialHead

MOST_RETRIES = 2


@dataclass(frozen=True)
class WantedTrial:
    """Its fields are those of the trial that it becomes."""

    case: str
    purpose: Purpose = "planned"
    confirms: dict[str, int] = field(default_factory=dict)
    pair: int = 0
    control: bool = False
    to_the_end: bool = False  # it gets every follow-up that is due, though they decide nothing of `confirms`

    def as_pair(self, number: int) -> list["WantedTrial"]:
        return [replace(self, pair=number, control=control) for control in (False, True)]

    def goes_on(self, open_keys: Sequence[str], next_round: int) -> bool:
        """Whether the trial gets its next follow-up, with these checkboxes open."""
        if self.purpose == "planned" or self.to_the_end:
            return True
        return any(self.confirms.get(key, 0) >= next_round for key in open_keys)


def has_met(trial: TrialHead, check: CheckResult, follow_ups: int) -> bool | None:
    """Whether the checkbox was met with at most that much help. None if the trial does not tell.

    A trial that was to stop before that round does not count, even where it was met: only its passes would.
    """
    if trial.error or check.status not in ("met", "not_met"):
        return None
    if trial.confirms and trial.confirms.get(check.key, 0) < follow_ups:
        return None
    return check.status == "met" and (check.round or 0) <= follow_ups


def is_for_suite(trial: TrialHead) -> bool:
    return trial.purpose in ("second_look", "suite_duel")


def next_batch(done: int, most: int) -> int:
    """Batches of 1, 2, 4…: a chance miss costs one trial, and a real one few waits."""
    return min(done + 1, most)
