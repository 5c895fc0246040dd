"""The patterns that a person approved for one agent: its baseline of failures, one file a version."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pytest_replayer.base.validation import Stored, Validated
from pytest_replayer.patterns.evidence import Evidence
from pytest_replayer.patterns.signature import Signature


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

    @classmethod
    def empty(cls, name: str, since: int) -> Self:
        return cls(name=name, reason="", since=since, signatures=[], issues=[], samples=[], members=[])


class ApprovedPatterns(Stored):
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
