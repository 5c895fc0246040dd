"""The unsolved issues that the daily job may verify, each with the cases that can show its fix."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pytest_replayer.cases.model import Case
from pytest_replayer.evolver.links import Link
from pytest_replayer.gate.comparing import rounds_of
from pytest_replayer.issues.model import UNSOLVED, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.results.records import Summary


@dataclass
class Candidate:
    issue: Issue
    last_fix: str  # the run that closed it before, if it has been reopened
    stays_closed: bool  # no run may undo its closing on GitHub
    cases: dict[str, Case] = field(default_factory=dict)
    keys: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # of its checkboxes, by case

    @property
    def approved(self) -> list[Case]:
        return [case for case in self.cases.values() if not case.draft]

    def met_in(self, run: Summary) -> dict[str, bool]:
        """Whether the run met its checkboxes unaided, for each of its cases that no fault left undecided."""
        met = {}
        for result in run.cases:
            if result.id in self.cases and result.outcome not in ("error", "skipped"):
                rounds = {check.key: rounds_of(check) for check in result.checks}
                if all(rounds.get(key) for key in self.keys[result.id]):
                    met[result.id] = all(set(rounds[key]) == {0} for key in self.keys[result.id])
        return met


def find_candidates(registry: Registry, cases: Iterable[Case], links: Iterable[Link]) -> list[Candidate]:
    """Every unsolved issue, even if no case names it."""
    found = {
        issue.id: Candidate(issue, issue.verified_in, False)
        for issue in registry.issues()
        if issue.status in UNSOLVED
    }
    for link in links:
        if candidate := found.get(link.entry.id):
            candidate.last_fix = max(candidate.last_fix, link.record.last_fix)
            candidate.stays_closed = link.record.stays_closed
    kept = {entry.id: registry.get(entry.id).id for entry in registry.entries().values() if entry.merged_into}
    for case in cases:
        for box in case.checkboxes:
            for name in box.issues:
                if candidate := found.get(kept.get(name, name)):
                    candidate.cases[case.id] = case
                    candidate.keys[case.id].add(box.key)
    return list(found.values())
