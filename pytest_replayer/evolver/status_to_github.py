"""The registry's statuses, severities and sightings reach the filed issues, and a fix reaches its reporters.

Comments come first, each under a marker. The issue's state, labels and record then change in one write, so
whatever a kill leaves undone is still due at the next run.
"""

import re
from dataclasses import dataclass
from typing import Any

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.evolver.filing import language_of_report, report_numbers
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.links import Link, find_links, labels_with, with_severity
from pytest_replayer.evolver.progress import load_progress
from pytest_replayer.evolver.sync_record import (
    REOPENED_KEY,
    SOLVED,
    Author,
    SyncRecord,
    changes_seen,
    fixed_with,
    mark_of,
    seen_field,
    status_in,
    status_value,
)
from pytest_replayer.evolver.texts import render
from pytest_replayer.evolver.user_reports import is_report
from pytest_replayer.github.model import Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.run.project import Project

MAX_SIGHTINGS = 10  # in one comment

_REASONS = {"fixed": "completed", "wontfix": "not_planned", "merged": "duplicate"}


@dataclass
class _News:
    """What an entry has that its issue has not."""

    record: SyncRecord  # once it is told
    event: str = ""  # fixed, wontfix, merged or reopened
    broken_in: str = ""  # the run that reopened it
    sightings: tuple[FoundIn, ...] = ()
    has_new_severity: bool = False


def tell_changes(
    project: Project, repository: Repository, author: Author, result: JobResult, *, is_current: bool
) -> set[str]:
    """Bring each filed issue up to date, unless this copy of the registry is the one that is behind.

    `is_current` says that it follows from every earlier job's, or from what people made of that.
    Gives the ids of the entries that are behind.
    """
    teller = _Teller(project, repository, author, result, is_current)
    for link in find_links(project.issues, repository, result):
        with result.one_of_many(link.entry.id):
            teller.tell(link)
    if author == "files" and not repository.dry_run:
        _mark_as_seen(project, find_links(project.issues, repository, result))
    return teller.behind


def _mark_as_seen(project: Project, links: list[Link]) -> None:
    """These files made the changes, so a later step back in them is meant, and no sign of being behind."""
    fields = {}
    for link in links:
        entry, record, seen = link.entry, link.record, changes_seen(link.entry)
        aspects = {
            "status": (record.status, status_value(entry)),
            "severity": (record.severity, entry.severity),
        }
        if made := {
            name: told.changes
            for name, (told, value) in aspects.items()
            if told.by == "files" and told.value == value and seen[name] < told.changes
        }:
            fields[entry.id] = seen_field(entry, made)
    if fields:
        with project.issues.changing() as change:
            for issue_id, field in fields.items():
                change.set(issue_id, **field)


class _Teller:
    def __init__(
        self, project: Project, repository: Repository, author: Author, result: JobResult, is_current: bool
    ) -> None:
        self._project, self._repository, self._result = project, repository, result
        self._author, self._is_current = author, is_current
        self.behind: set[str] = set()

    def tell(self, link: Link) -> None:
        news = self._news(link)
        if news and not self._repository.dry_run:  # a person may have closed or edited it since the listing
            issue = self._repository.refresh(link.issue.number)
            link = Link.of(link.entry, issue, self._repository) if issue else link
            news = self._news(link) if issue else None
        if news is None:
            return
        if news.event or news.sightings:
            self._comment(link, news)
        if news.event == "fixed" and not fixed_with(link.entry):  # else they have heard of each fix
            self._tell_reporters(link)
        self._update(link, news)

    def _news(self, link: Link) -> _News | None:
        if not link.record.fits(link.issue) or (link.has_unseen_decision and not link.entry.merged_into):
            return None  # a person's word is taken first
        news = _News(link.record.replace())
        self._add_status(link, news)
        self._add_severity(link, news)
        if link.status not in SOLVED and status_in(news.record.status.value) not in SOLVED:
            news.sightings = tuple(filter(link.record.is_untold, link.entry.found_in))
            news.record = news.record.with_sightings([*news.sightings], news.broken_in)
        return news if news.record.model_dump() != link.record.model_dump() else None

    def _add_status(self, link: Link, news: _News) -> None:
        entry, told, value = link.entry, link.record.status, status_value(link.entry)
        is_same = link.status == status_in(told.value)
        if is_same and told.by == "person":
            return  # it stays the person's, so that no rejected branch can undo it
        if not told.gives_way_to(value, changes_seen(entry)["status"], self._is_current):
            if not is_same:
                self._note_behind(link, entry.status, status_in(told.value))
            return
        news.record.status = told.then(value, self._author)
        if link.status in SOLVED and (link.status == "fixed" or not is_same):
            news.event = link.status
        elif link.status == "open" and link.issue.is_closed:
            news.event, news.record.stays_closed = "reopened", False
            run = str(entry.extra.get(REOPENED_KEY, ""))
            news.broken_in = run if mark_of(run) not in link.record.sightings else ""

    def _add_severity(self, link: Link, news: _News) -> None:
        told, severity = link.record.severity, link.entry.severity
        if severity == told.value or link.entry.merged_into or link.has_unseen_severity:
            return
        if told.gives_way_to(severity, changes_seen(link.entry)["severity"], self._is_current):
            news.record.severity, news.has_new_severity = told.then(severity, self._author), True
        else:
            self._note_behind(link, severity or "without a severity", told.value or "without one")

    def _note_behind(self, link: Link, ours: str, theirs: str) -> None:
        self.behind.add(link.entry.id)
        remedy = "Merge" if self._author == "job" else "Pull"
        self._result.note(
            f"{link.entry.id} is {ours} here, and #{link.issue.number} has since become {theirs}, so it is "
            f"left alone. {remedy} that change, or undo it on GitHub."
        )

    def _comment(self, link: Link, news: _News) -> None:
        entry, repository = link.entry, self._repository
        kept = self._kept(entry)
        text = render(
            "news",
            self._project.settings.language_for(entry.title),
            issue=entry,
            event=news.event,
            broken_in=news.broken_in,
            fixed_with=fixed_with(entry),
            kept=kept,
            kept_number=self._number_of(kept),
            sightings=[
                (place, repository.number_in(place.report)) for place in news.sightings[-MAX_SIGHTINGS:]
            ],
            unlisted=max(len(news.sightings) - MAX_SIGHTINGS, 0),
            quotes=bool(news.sightings) and repository.takes_conversations,
        )
        key = f"{link.record.status.changes}.{len(link.record.sightings)}"
        repository.keep_comment(link.issue.number, Marker("news", key), text)

    def _tell_reporters(self, link: Link) -> None:
        entry, settings = link.entry, self._project.settings
        for number in self._reports(entry):
            report = self._repository.listed.get(number)
            if report is None or number == link.issue.number:
                continue
            language = language_of_report(settings, load_progress(settings.issues_dir, number), report.title)
            text = render("fixed", language, issue=entry, number=link.issue.number)
            try:
                self._repository.keep_comment(number, Marker("fixed", entry.id), text)
            except ServiceError as error:
                if error.status not in (403, 404, 410):
                    raise
                self._result.note(f"#{number} is locked or gone, and was not told of the fix of {entry.id}.")

    def _reports(self, entry: Issue) -> list[int]:
        """A postmortem that a person ran knows no report, but its case may be named after one."""
        cases = (re.fullmatch(r"GH-(\d{1,9})", place.case) for place in entry.found_in if not place.report)
        named = (self._repository.listed.get(int(case[1])) for case in cases if case)
        settings = self._project.settings
        reports = {issue.number for issue in named if issue and is_report(self._repository, issue, settings)}
        return sorted(reports.union(report_numbers(entry, self._repository)))

    def _update(self, link: Link, news: _News) -> None:
        issue, fields, deeds = link.issue, dict[str, Any](), []
        if news.event == "reopened":
            fields |= {"state": "open", "state_reason": "reopened"}
            news.record.state = "open"
            deeds.append("reopen")
        elif news.event and not issue.is_closed:  # GitHub takes a reason only with a change of state
            fields |= {"state": "closed", "state_reason": _REASONS[news.event]}
            news.record.state = _REASONS[news.event]
            deeds.append("close")
            if news.event == "merged" and (
                kept := self._repository.listed.get(self._number_of(self._kept(link.entry)))
            ):
                fields["duplicate_issue_id"] = kept.id
        if news.has_new_severity:
            fields["labels"] = labels_with(issue, link.entry.severity)
            deeds.append("relabel")
        what = f"{' and '.join(deeds) or 'note the state of'} #{issue.number}"
        self._write(what, link, news.record, fields)
        if not self._repository.dry_run:
            self._result.done += _lines(link, news)

    def _write(self, what: str, link: Link, record: SyncRecord, fields: dict[str, Any]) -> None:
        try:
            body = record.written_into(with_severity(link.issue.body or "", record.severity.value))
            self._repository.update_issue(what, link.issue.number, body=body, **fields)
        except ServiceError as error:
            if error.status != 422 or fields.get("state_reason") != "duplicate":
                raise
            fields.pop("duplicate_issue_id", None)  # an older Enterprise Server knows no duplicates
            fields["state_reason"] = record.state = "not_planned"
            self._write(what, link, record, fields)

    def _kept(self, entry: Issue) -> Issue:
        return self._project.issues.get(entry.id) if entry.merged_into else entry

    def _number_of(self, entry: Issue) -> int:
        return self._repository.number_in(entry.github_issue) or 0


def _lines(link: Link, news: _News) -> list[str]:
    entry, where = link.entry, f"#{link.issue.number}"
    lines = []
    if news.event == "reopened":
        lines.append(f"{where} is reopened, since {entry.id} is open again.")
    elif news.event:
        lines.append(f"{where} is closed, since {entry.id} is {news.event}.")
    elif news.sightings:
        lines.append(f"{where} is told that {entry.id} was seen again.")
    if news.has_new_severity:
        lines.append(f"{where} is labelled for {entry.id}'s severity, {entry.severity or 'none'}.")
    return lines
