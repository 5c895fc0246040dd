"""What `patterns/` holds. Keys are only ever added, with a default, so that committed files keep opening."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pytest_replayer.base.validation import Stored, Validated
from pytest_replayer.llm.shapes import Shaped
from pytest_replayer.patterns.evidence import Evidence
from pytest_replayer.patterns.signature import Signature

Verdict = Literal["match", "split", "abstain"]
Status = Literal["stable", "drift", "abstain"]


class Cited(Shaped, extra="forbid"):
    run: str
    quote: str  # from the run's grounds; one run of each case in a group needs one


class Group(Shaped, extra="forbid"):
    name: str
    reason: str
    runs: list[Cited]


class Proposal(Shaped, extra="forbid"):
    """How a pack divides into problems."""

    verdict: Verdict
    reason: str
    groups: list[Group]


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


@dataclass
class Member:
    """A run of an approved pattern: enough to know it again, and to count it when `results/` is gone."""

    run: str
    case: str
    conversation: str
    signature: str
    checkbox: str  # the key of its first deviation

    @property
    def identity(self) -> tuple[str, str]:
        return self.conversation, self.case


class Pattern(Validated):
    name: str
    reason: str
    since: int  # the version that first had it
    signatures: list[Signature]
    issues: list[str]
    samples: list[Evidence]
    members: list[Member]


class Baseline(Stored):
    """One approved version. It holds every pattern, and is never rewritten."""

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


class Assigned(Shaped, extra="forbid"):
    pattern: str
    runs: list[str]


class Signal(Shaped, extra="forbid"):
    """Runs that no approved pattern explains."""

    hypothesis: str
    runs: list[str]


class Finding(Shaped, extra="forbid"):
    status: Status
    reason: str
    assigned: list[Assigned]
    signals: list[Signal]
    undecided: list[str]


class Assessment(Stored):
    """One drift check. Without a finding it is only a record of attempts, and covers nothing."""

    id: str
    agent: str
    baseline: int
    snapshot: str  # the hash of all evidence outside that baseline
    attempts: list[Attempt]
    finding: Finding | None
    evidence: list[str]  # the hash of each run in the snapshot
