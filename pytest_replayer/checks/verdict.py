"""The decision on one check."""

from dataclasses import dataclass, field
from typing import Literal

from pytest_replayer.transcripts.model import Usage

Status = Literal["met", "not_met", "unknown", "error"]
WORST_FIRST: tuple[Status, ...] = ("error", "not_met", "unknown", "met")


@dataclass
class Verdict:
    status: Status
    evidence: str = ""  # the agent's own words, or its call
    reason: str = ""
    hint: str = ""  # on a miss: which data to look at
    final: bool = False  # no follow-up can mend this miss
    instead: str = ""  # from code, on a miss: what the agent did, in words that many runs can share
    note: str = ""  # for example, that the judge saw shortened tool output
    usage: Usage = field(default_factory=Usage)
    wrong_arguments: int = 0  # on a miss of `calls:`: how many differ in the nearest call
    uncited: bool = False  # on `unknown`: the judge decided, and cited nothing of the agent's
    behind_mask: bool = False  # on `unknown`: it turns on text that a stored trial has lost to a mask
    # From the judge, on `unknown` and `error`: whether it may decide if asked again, and in a fresh trial.
    worth_asking_again: bool = field(default=False, compare=False)
    may_pass: bool = field(default=False, compare=False)


def worst_first(verdict: Verdict) -> tuple[int, bool]:
    """The key by which `min` finds the verdict that decides a checkbox."""
    return WORST_FIRST.index(verdict.status), not verdict.final
