"""What `patterns/` holds: reviews, drift assessments, and the versions that a person approved."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from pytest_replayer.base.validation import Stored, Validated
from pytest_replayer.llm.shapes import Shaped
from pytest_replayer.patterns.evidence import Evidence, Occurrence
from pytest_replayer.patterns.grouping import Proposal
from pytest_replayer.patterns.signature import Signature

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


@dataclass
class Member(Occurrence):
    """A run of an approved pattern: enough to know it again, and to count it when `results/` is gone."""

    signature: str
    checkbox: str  # the key of the miss that it is filed under


class Pattern(Validated):
    name: str
    reason: str
    since: int  # the version that first had it
    signatures: list[Signature]
    issues: list[str]
    samples: list[Evidence]
    members: list[Member]

    @classmethod
    def empty(cls, name: str, since: int) -> Self:
        return cls(name=name, reason="", since=since, signatures=[], issues=[], samples=[], members=[])


class ApprovedPatterns(Stored):
    """One version of an agent's baseline of failures. It holds every pattern, and is never rewritten."""

    agent: str
    version: int
    supersedes: int | None
    approved_by: str
    approved_at: str
    reason: str
    review: str
    packs: dict[str, str]  # the hash of each pack that this version took
    runs: list[str]  # the runs that it took from them
    patterns: list[Pattern]

    def holder(self, each: Evidence) -> str:
        """The name of the run's pattern. One that was regraded to another signature is in none."""
        return self._holders.get((each.conversation, each.case, each.signature.id), "")

    def outside(self, evidence: list[Evidence]) -> list[Evidence]:
        """The runs that no pattern holds."""
        return [each for each in evidence if not self.holder(each)]

    def names_for(self, signature: Signature, case: str, checkbox: str) -> list[str]:
        """The patterns with this signature. Where it was split, those that hold the same miss, if any do."""
        names = self._names.get((signature.id, case, checkbox)) or self._names.get((signature.id,))
        return sorted(names or ())

    def holds_same_miss(self, each: Evidence) -> bool:
        return (each.signature.id, each.case, each.failures[0].key) in self._names

    @cached_property
    def _holders(self) -> dict[tuple[str, str, str], str]:
        return {(m.conversation, m.case, m.signature): p.name for p in self.patterns for m in p.members}

    @cached_property
    def _names(self) -> dict[tuple[str, ...], set[str]]:
        names: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for pattern in self.patterns:
            for member in pattern.members:
                names[member.signature,].add(pattern.name)
                names[member.signature, member.case, member.checkbox].add(pattern.name)
        return names
