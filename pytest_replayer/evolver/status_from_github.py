"""A person's closing, reopening or severity on GitHub comes back into the registry, and never as `fixed`.

It is noted in the issue's record first. So it reaches every copy of the registry that has not seen it: after
a kill, after a rejected pull request, and in a checkout that is behind.
"""

import datetime

from pytest_replayer.base.errors import suppress_status
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.links import Link, find_links, labels_with, with_severity
from pytest_replayer.evolver.sync_record import (
    SOLVED,
    Author,
    SyncRecord,
    run_in,
    seen_field,
    status_in,
    status_value,
    with_run,
)
from pytest_replayer.github.model import GitHubIssue
from pytest_replayer.github.repository import ACTIONS_LOGIN, Repository
from pytest_replayer.issues.registry import Registry

LONG_AGO = datetime.timedelta(days=14)  # a closing that is older at an issue's first sync is never undone


def take_decisions(registry: Registry, repository: Repository, author: Author, result: JobResult) -> None:
    """Give each entry the status that follows from what people have done to its issue."""
    unseen = []
    for link in find_links(registry, repository, result):
        with result.one_of_many(link.entry.id):
            if not link.record.fits(link.issue) or _new_severity(link, repository):
                link = _note_change(link, repository, author, result)
            if (link.has_unseen_decision or link.has_unseen_severity) and not link.entry.merged_into:
                unseen.append(link)
    if not unseen:
        return
    is_written = author == "job" or not repository.dry_run  # a job's clone is thrown away
    if is_written:
        with registry.changing() as change:
            for link in unseen:
                change.set(link.entry.id, **_fields_after(link))
    verb = "would become" if repository.dry_run else "became"
    for link in unseen:
        fields = _fields_after(link)
        acts = {"status": "closed" if link.issue.is_closed else "reopened", "severity": "relabelled"}
        for name in (name for name in acts if name in fields):
            result.done.append(
                f"#{link.issue.number} was {acts[name]}, so {link.entry.id} {verb} {fields[name]}."
            )


def _fields_after(link: Link) -> dict[str, str]:
    fields, seen, record = {}, {}, link.record
    if link.has_unseen_decision:
        seen["status"] = record.status.changes
        if status_in(record.status.value) != link.status:
            fields["status"] = status_in(record.status.value)
    if link.has_unseen_severity:
        seen["severity"] = record.severity.changes
        if record.severity.value != link.entry.severity:
            fields["severity"] = record.severity.value
    return seen_field(link.entry, seen) | fields


def _new_severity(link: Link, repository: Repository) -> str:
    """GitHub drops the labels of a token without push access, so an old label is then no person's word."""
    if (severity := link.relabelled_as) and not link.entry.merged_into:
        with suppress_status(403):  # the answer to such a token
            repository.can_write(repository.login or ACTIONS_LOGIN)
            return severity
    return ""


def _note_change(link: Link, repository: Repository, author: Author, result: JobResult) -> Link:
    """The link once its record says what a person did."""
    # The listing may be an hour old, and need not say who closed an issue.
    if (issue := repository.refresh(link.issue.number)) is None:
        return link
    link = Link.of(link.entry, issue, repository)
    before, fields = link.record, {}
    if not link.record.fits(issue):
        link.record = _record_after(link, repository, author, result)
    if severity := _new_severity(link, repository):
        link.record = link.record.replace(severity=link.record.severity.then(severity, "person"))
        fields["labels"] = labels_with(issue, severity)
    if link.record is not before:
        body = link.record.written_into(with_severity(issue.body or "", severity))
        repository.update_issue(f"note the state of #{issue.number}", issue.number, body=body, **fields)
    return link


def _record_after(link: Link, repository: Repository, author: Author, result: JobResult) -> SyncRecord:
    entry, issue, told = link.entry, link.issue, link.record.status
    record = link.record.replace(state=(issue.state_reason or "completed") if issue.is_closed else "open")
    record.stays_closed = issue.state_reason == "duplicate"
    if link.is_first and issue.is_closed:
        record = record.with_sightings(entry.found_in)
        record.stays_closed |= _was_closed_long_ago(issue)
        if link.status in SOLVED:  # the two sides agree, and nobody waits for this news
            return record.replace(status=told.then(status_value(entry), author))
    if status_in(told.value) == "merged":
        if not issue.is_closed:
            result.note(
                f"#{issue.number} was reopened. If {entry.id} is no duplicate, remove its `merged_into`."
            )
        return record
    if status_in(told.value) == "fixed" and issue.is_closed:  # another reason takes no protection away
        return record
    status = _status_after_closing(link, repository, result) if issue.is_closed else "open"
    return record.replace(status=told.then(with_run(status, run_in(told.value)), "person"))


def _status_after_closing(link: Link, repository: Repository, result: JobResult) -> str:
    """Only somebody who could edit the registry may give an issue up. Any other closing is to be checked."""
    entry, issue = link.entry, link.issue
    if issue.state_reason != "not_planned":
        return "to_verify"
    is_writer = None
    if issue.closed_by:
        with suppress_status(403):  # a token without push access may not ask about others
            is_writer = repository.can_write(issue.closed_by.login)
    if is_writer is None:  # an outsider can close only an issue of their own
        is_writer = repository.trusted_marker(issue, "issue") is not None
    if is_writer:
        return "wontfix"
    result.note(
        f"#{issue.number} was closed as not planned by somebody without write permission. "
        f"To agree, set {entry.id} to wontfix."
    )
    return "to_verify"


def _was_closed_long_ago(issue: GitHubIssue) -> bool:
    try:
        return (
            datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(issue.closed_at or "")
            > LONG_AGO
        )
    except (ValueError, TypeError):  # the server does not say when
        return True
