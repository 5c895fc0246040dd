"""The registered issues that a finding may repeat, from the surest to the faintest likeness."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import islice

from pytest_replayer.base.text import shorten
from pytest_replayer.issues import faults
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import CLOSED_AS_FIXED, UNSOLVED, Fault, FoundIn, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.similar import Match, same_place, wording

NEAREST = 8
SHORTLIST = 12
RECENT = 20  # sightings with another symptom, which may be the same in other words
CASES_READ = 8  # for one finding

CauseOf = Callable[[str], str]  # from a case's id to its true root cause, or to ""
_Sighting = tuple[Issue, Fault, str]  # with its case

_wording = lru_cache(maxsize=16_384)(wording)  # each finding is compared with every title


def has_title(issue: Issue, title: str) -> bool:
    return _wording(title) in _wordings(issue)


def _wordings(issue: Issue) -> set[str]:
    return set(map(_wording, issue.titles))


def _sightings_by_kind(issue: Issue) -> dict[tuple[str, str], list[_Sighting]]:
    """A merged issue has none: they are the kept one's."""
    sightings = defaultdict(list)
    for fault, case in [] if issue.merged_into else issue.faults:
        sightings[faults.kind_of(fault)].append((issue, fault, case))
    return sightings


class RelatedIssues:
    def __init__(self, registry: Registry, finding: Finding) -> None:
        self._registry, self._finding, self._fault = registry, finding, Fault.of(finding)
        self._namesakes = self._titled(finding.title)

    def with_this_sighting(self, source: FoundIn) -> Issue | None:
        """The issue that the finding went to before, though a revised postmortem may word its sign anew."""
        for issue in (*self._namesakes, *self._signless):
            if any(map(source.same_source, issue.found_in)):
                return issue
        if self._finding.data_source:
            for issue in self._akin:
                if any(self._is_akin(Fault.of(row)) for row in filter(source.same_source, issue.found_in)):
                    return issue
        return None

    def surely_same(self, cause_of: CauseOf) -> Issue | None:
        """One that is still being worked on takes the sighting before one that would have to reopen."""
        same = self._with_same_fault(cause_of) or list(filter(self._title_is_enough, self._namesakes))
        return next((issue for issue in same if issue.status in UNSOLVED), same[0] if same else None)

    def nearest(self) -> list[Match]:
        """Those whose titles are most like the finding's, unless their fields show another kind of fault."""
        finding, entries = self._finding, self._registry.entries()
        matches = self._registry.index().nearest(finding.title, NEAREST, finding.affects)
        return [match for match in matches if not self._is_other_kind(entries[match.id])]

    def shortlist(self) -> list[Issue]:
        """The issues among which a model may choose. It gets none that it could join only by a title."""
        entries, signless = self._registry.entries(), {issue.id for issue in self._signless}
        # A title in another language is not near, so the latest issues about the same source get a place too.
        ids = dict.fromkeys([*(match.id for match in self.nearest()), *(i.id for i in reversed(self._akin))])
        issues = [entries[id_] for id_ in ids if id_ not in signless]
        if self._finding.title_only:
            issues = [issue for issue in issues if issue.status not in CLOSED_AS_FIXED]
        return issues[:SHORTLIST]

    def has_support(self, issue: Issue, cause_of: CauseOf) -> bool:
        """Whether more than a model's word ties the finding to the issue."""
        cause = self._finding.incident_cause
        seen = issue.faults or [(Fault(), source.case) for source in issue.found_in]
        return any(
            faults.supports(self._fault, fault, (cause, cause_of(case) if cause and case else ""))
            for fault, case in seen[-CASES_READ:]
        )

    def resembled(self) -> Issue | None:
        """The issue with which a person should compare a new one, since only words connect the two."""
        closed = (issue for issue in self._namesakes if issue.status in CLOSED_AS_FIXED)
        same_sign = (issue for issue, fault, _ in self._with_same_sign if fault.sign)
        return next(iter([*closed, *same_sign, *self._signless]), None)

    @cached_property
    def _sightings(self) -> list[_Sighting]:
        """Those in which the agent did the same thing wrong, on this occasion or another."""
        kind = faults.kind_of(self._fault)
        by_kind = self._registry.derived(_sightings_by_kind) if self._finding.fault else []
        return [sighting for _, sightings in by_kind for sighting in sightings.get(kind, ())]

    @cached_property
    def _with_same_sign(self) -> list[_Sighting]:
        sign = self._finding.sign
        return [
            each
            for each in self._sightings
            if sign == each[1].sign or faults.same_symptom(sign, each[1].sign)
        ]

    @cached_property
    def _akin(self) -> list[Issue]:
        return list({issue.id: issue for issue, _, _ in self._sightings}.values())

    @cached_property
    def _signless(self) -> list[Issue]:
        """Those that the first release filed for this kind of fault, under one title for every incident."""
        kind, _, checkbox = self._finding.fault.partition(": ")
        titles = {
            "skipped": f"Agent does not check {self._finding.data_source} unprompted",
            "missed": f"Agent fails to: {shorten(checkbox, 120)}",
        }
        titled = self._titled(titles[kind]) if kind in titles else []
        # A person may since have given it a sign, or merged it into an issue that says more.
        return [
            issue for issue in titled if not issue.faults and _wording(issue.title) == _wording(titles[kind])
        ]

    def _titled(self, title: str) -> list[Issue]:
        wanted = _wording(title)
        named = (entry for entry, wordings in self._registry.derived(_wordings) if wanted in wordings)
        return [self._registry.get(entry.id) if entry.merged_into else entry for entry in named]

    def _is_akin(self, fault: Fault) -> bool:
        return faults.may_be_same(self._fault, fault)

    def _is_other_kind(self, issue: Issue) -> bool:
        seen = [fault for fault, _ in issue.faults]
        return bool(self._finding.fault and seen) and not any(map(self._is_akin, seen))

    def _with_same_fault(self, cause_of: CauseOf) -> list[Issue]:
        found, cause = self._fault, self._finding.incident_cause
        same: dict[str, Issue] = {}
        # Reading a case is slow, so only a few are read, of those where an equal cause would settle it.
        possible = (
            (issue, fault, case)
            for issue, fault, case in (*self._with_same_sign, *self._sightings[-RECENT:])
            if issue.id not in same and faults.is_same(found, fault, (cause, cause))
        )
        for issue, fault, case in islice(possible, CASES_READ):
            earlier_cause = cause_of(case) if cause and case and fault.blamed else ""
            if faults.is_same(found, fault, (cause, earlier_cause)):
                same[issue.id] = issue
        return list(same.values())

    def _title_is_enough(self, issue: Issue) -> bool:
        finding = self._finding
        if issue.status in CLOSED_AS_FIXED:
            return False
        if finding.fault and (
            issue.faults or not finding.sign
        ):  # their fields differ, or the title says little
            return False
        return not finding.affects or not issue.affects or same_place(finding.affects, issue.affects)
