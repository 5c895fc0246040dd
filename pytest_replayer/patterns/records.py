"""What a review and a drift check leave in `patterns/`."""

from typing import Literal

from pytest_replayer.base.validation import Stored, Validated
from pytest_replayer.llm.shapes import Shaped
from pytest_replayer.patterns.grouping import Proposal

DriftStatus = Literal["stable", "drift", "abstain"]


class Attempt(Validated):
    at: str
    by: str  # a model, or a person
    status: Literal["accepted", "invalid", "failed"]  # `failed`: there was no reply to check
    problems: list[str] = []
    reply: str = ""  # the start of an invalid one
    tokens: int = 0


class ReviewedPack(Validated):
    id: str
    title: str
    hash: str
    signatures: list[str]
    runs: list[str]
    attempts: list[Attempt]
    proposal: Proposal | None  # None unless an attempt was accepted


class Review(Stored):
    id: str
    agent: str
    baseline: int  # the version that stood then; 0 for none
    assessment: str = ""  # for an expansion, the one whose signals it takes up
    unreadable: Attempt | None = None  # a person's file that could not be read at all
    packs: list[ReviewedPack] = []


class Assigned(Shaped, extra="forbid"):
    pattern: str
    runs: list[str]


class Signal(Shaped, extra="forbid"):
    """Runs that no approved pattern explains."""

    hypothesis: str
    runs: list[str]


class DriftFinding(Shaped, extra="forbid"):
    """Where each run outside the baseline belongs."""

    status: DriftStatus
    reason: str
    assigned: list[Assigned]
    signals: list[Signal]
    undecided: list[str]

    @property
    def run_lists(self) -> list[list[str]]:
        return [*(each.runs for each in self.assigned), *(each.runs for each in self.signals), self.undecided]

    @property
    def fitting_status(self) -> DriftStatus:
        if self.signals:
            return "drift"
        return "abstain" if self.undecided else "stable"


class Assessment(Stored):
    """One drift check. Without a finding it is only a record of attempts, and covers nothing."""

    id: str
    agent: str
    baseline: int
    snapshot: str  # the hash of all evidence outside that baseline
    attempts: list[Attempt]
    finding: DriftFinding | None
    evidence: list[str]  # the hash of each run in the snapshot
