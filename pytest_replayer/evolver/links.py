"""Which entry of the registry speaks for which issue on GitHub."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from pytest_replayer.base.markdown import code
from pytest_replayer.evolver.filing import issue_marker, reports_of, severity_label
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.sync_record import (
    SOLVED,
    History,
    SyncRecord,
    changes_seen,
    read_sync_record,
    status_in,
    status_value,
)
from pytest_replayer.github.model import GitHubIssue
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.model import CHOICES, Issue
from pytest_replayer.issues.registry import Registry

_SEVERITY_LINE = re.compile(rf"(?m)^(- \*\*[^*\n]+\*\* )({'|'.join(CHOICES['severity'])})(?=\s*$)")


@dataclass
class Link:
    entry: Issue
    issue: GitHubIssue
    record: SyncRecord
    is_first: bool  # GitHub has no record yet, and this one is made from what the issue shows

    @classmethod
    def of(cls, entry: Issue, issue: GitHubIssue, repository: Repository) -> Self:
        stored = read_sync_record(issue)
        return cls(entry, issue, stored or _first_record(entry, issue, repository), is_first=stored is None)

    @property
    def status(self) -> str:
        """The entry's, in the record's words."""
        return status_in(status_value(self.entry))

    @property
    def has_unseen_decision(self) -> bool:
        """Whether a person's closing or reopening has yet to reach the entry. A newer solution beats it."""
        told = self.record.status
        if told.by != "person" or changes_seen(self.entry)["status"] >= told.changes:
            return False
        return not (self.status in SOLVED and told.is_new(status_value(self.entry)))

    @property
    def relabelled_as(self) -> str:
        """The severity that a person has given it by a label since its record was written, if any."""
        labelled = {each for each in CHOICES["severity"] if self.issue.has_label(severity_label(each))}
        others = labelled - {self.record.severity.value}  # the old label is often left on
        return others.pop() if len(others) == 1 else ""

    @property
    def has_unseen_severity(self) -> bool:
        """Whether a person's label has yet to reach the entry. A severity that is newer still beats it."""
        told = self.record.severity
        is_unseen = told.by == "person" and changes_seen(self.entry)["severity"] < told.changes
        return is_unseen and not told.is_new(self.entry.severity)


def with_severity(body: str, severity: str) -> str:
    """An issue's text, with that in its line for the severity."""
    head, rule, plan = body.partition("\n---")
    return _SEVERITY_LINE.sub(rf"\g<1>{severity}", head, count=1) + rule + plan if severity else body


def labels_with(issue: GitHubIssue, severity: str) -> list[str]:
    """Its labels, with no other severity's."""
    known = set(map(severity_label, CHOICES["severity"]))
    others = [name for name in issue.label_names if name.upper() not in known]
    return [*others, severity_label(severity)] if severity else others


def find_links(registry: Registry, repository: Repository, result: JobResult) -> list[Link]:
    """One link for each filed issue, from the listing alone. What cannot be kept in step is a note."""
    by_number = defaultdict(list)
    for entry in registry.entries().values():
        if number := _number_of(entry, repository):
            by_number[number].append(entry)
    links = []
    for number, entries in by_number.items():
        # A merge hands the duplicate's link to a keeper that has none, and the issue is then the keeper's.
        entry, *others = [entry for entry in entries if not entry.merged_into] or entries[:1]
        if others:
            names = " and ".join(each.id for each in (entry, *others))
            result.note(f"{names} both link to #{number}, so its status is left alone. Merge them.")
        elif issue := repository.listed.get(number):
            links.append(Link.of(entry, issue, repository))
        elif status_in(status_value(entry)) not in SOLVED:
            result.note(
                f"{entry.id} links to #{number}, which was deleted or transferred, or is no issue. "
                "Put its new address in `github_issue`, or remove that line to have it filed anew."
            )
    return links


def _number_of(entry: Issue, repository: Repository) -> int | None:
    if short := re.fullmatch(r"#?(\d{1,9})", entry.github_issue, re.ASCII):
        return int(short[1])
    if entry.github_issue:
        return repository.number_in(entry.github_issue)
    # The link may be on a branch that is not merged yet, or never will be.
    filed = repository.filed.get(entry.id)
    return filed.number if filed and filed.claimed_marker == issue_marker(entry) else None


def _first_record(entry: Issue, issue: GitHubIssue, repository: Repository) -> SyncRecord:
    """For an issue that an earlier release filed, or that a person linked."""
    head = (issue.body or "").partition("\n---")[0]
    severity = found[2] if (found := _SEVERITY_LINE.search(head)) else entry.severity
    record = SyncRecord(status=History(value="open"), severity=History(value=severity))
    if issue.state_reason == "reopened" and status_in(status_value(entry)) in SOLVED:
        # Nothing tells which came last, and to close it again might overrule a person.
        record = record.replace(status=record.status.then(status_value(entry), "job"), state="completed")
    reports = {issue.number, *reports_of(head)}
    told = [
        place
        for place in entry.found_in
        if not (place.case or place.report)
        or (place.case and code(place.case) in head)
        or repository.number_in(place.report) in reports
    ]
    return record.with_sightings(told)
