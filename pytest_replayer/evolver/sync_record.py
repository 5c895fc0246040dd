"""What GitHub was last told of an issue, kept in a hidden line of that issue.

The registry has many copies: the default branch, the Evolver's branch, and checkouts that may be behind.
GitHub has one, so the record lives there. It comes with the listing, and changes in one write with the state.
"""

import re
from typing import Literal, Self

from pydantic import ValidationError

from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import Validated, validate_json
from pytest_replayer.github.model import GitHubIssue
from pytest_replayer.github.repository import MAX_BODY_CHARS
from pytest_replayer.issues.model import FoundIn, Issue

# Who made a change: the Evolver, `replayer issues file` from somebody's files, or a person on GitHub.
Author = Literal["job", "files", "person"]

SEEN_KEY = "github_seen"  # of an entry: the last change of each aspect that it is known to have seen
REOPENED_KEY = "reopened_in"  # of an entry: the run that showed it unfixed after a person had closed it
FIXED_WITH_KEY = "fixed_with"  # of a report's feedback: the findings whose fixes closed it
SOLVED = ("fixed", "wontfix", "merged")

# Only below the marker, or first where there is none: a plan that quotes such a line is nothing.
_HEAD = re.compile(r"(<!-- replayer \w+ \S+ \S+ -->\r?\n)?(?:<!-- replayer-sync (.*?) -->(?:\r?\n|$))?")


class History(Validated):
    """The values that an issue's status or severity has had on GitHub."""

    value: str
    changes: int = 0
    by: Author = "job"  # of the last change
    earlier: list[str] = []

    def then(self, value: str, by: Author) -> Self:
        earlier = list(dict.fromkeys([*self.earlier, self.value]))
        return self.replace(value=value, changes=self.changes + 1, by=by, earlier=earlier)

    def is_new(self, value: str) -> bool:
        """Whether no copy of the registry can hold that value merely by being behind."""
        return value not in (self.value, *self.earlier) and run_in(value) >= run_in(self.value)

    def gives_way_to(self, value: str, seen: int, has_seen_jobs: bool) -> bool:
        """Whether a copy that has seen so many changes holds a later value, and not an older one."""
        has_seen_all = seen >= self.changes or (has_seen_jobs and self.by == "job")
        return value != self.value and (has_seen_all or self.is_new(value))


class SyncRecord(Validated):
    status: History  # of `status_value`
    severity: History
    state: str = "open"  # as last seen on GitHub: open, or why it was closed
    sightings: list[str] = []  # the marks of those that were told
    stays_closed: bool = False  # a person's closing that no run may undo

    @property
    def last_fix(self) -> str:
        """The latest run that closed it, even if the registry has lost that."""
        return max(map(run_in, [self.status.value, *self.status.earlier]))

    def fits(self, issue: GitHubIssue) -> bool:
        """Whether the issue is as it was last seen. Some servers give no reason for a closing."""
        if not issue.is_closed:
            return self.state == "open"
        return self.state != "open" and issue.state_reason in (None, self.state)

    def is_untold(self, place: FoundIn) -> bool:
        marks = marks_of(place)
        return bool(marks) and marks.isdisjoint(self.sightings)

    def with_sightings(self, places: list[FoundIn], *runs: str) -> Self:
        marks = {mark for place in places for mark in marks_of(place)}
        return self.replace(sightings=sorted({*self.sightings, *marks, *map(mark_of, filter(None, runs))}))

    def written_into(self, body: str) -> str:
        head = _HEAD.match(body)
        assert head  # all of it is optional
        line = f"<!-- replayer-sync {self.model_dump_json(exclude_defaults=True)} -->\n"
        return f"{head[1] or ''}{line}{body[head.end() :]}"[:MAX_BODY_CHARS]


def read_sync_record(issue: GitHubIssue) -> SyncRecord | None:
    """None for an issue that has never had one, or whose line was damaged in an edit."""
    head = _HEAD.match(issue.body or "")
    try:
        return validate_json(SyncRecord, head[2]) if head and head[2] else None
    except ValidationError:
        return None


def record_at_filing(issue: Issue) -> SyncRecord:
    record = SyncRecord(status=History(value=status_value(issue)), severity=History(value=issue.severity))
    return record.with_sightings(issue.found_in)


def status_value(issue: Issue) -> str:
    """Its status for GitHub. The run of its last fix tells a reopened issue from an older copy."""
    status = "open" if issue.status == "in_progress" else issue.status
    return with_run("merged" if issue.merged_into else status, issue.verified_in)


def with_run(status: str, run: str) -> str:
    plain_run = re.sub(r"[^\w.-]", "", run)[:60]  # a person may have typed anything, and `-->` ends the line
    return f"{status}@{plain_run}" if plain_run else status


def status_in(value: str) -> str:
    return value.partition("@")[0]


def run_in(value: str) -> str:
    return value.partition("@")[2]


def fixed_with(issue: Issue) -> str:
    """Nothing once a case of its own has shown a fix."""
    return "" if issue.verified_by else str(issue.extra.get(FIXED_WITH_KEY, ""))


def mark_of(name: str) -> str:
    return digest(name)[:6]


def marks_of(place: FoundIn) -> set[str]:
    """A sighting may learn its report or its case later, and is the same one still."""
    return {mark_of(name) for name in (place.report, place.case or place.ws) if name}


def changes_seen(issue: Issue) -> dict[str, int]:
    pairs = re.findall(r"(status|severity) (\d{1,9})", str(issue.extra.get(SEEN_KEY, "")))
    return {"status": 0, "severity": 0} | {aspect: int(number) for aspect, number in pairs}


def seen_field(issue: Issue, seen: dict[str, int]) -> dict[str, str]:
    """The entry's key once it has seen these changes too."""
    counts = changes_seen(issue) | seen
    return {SEEN_KEY: ", ".join(f"{aspect} {number}" for aspect, number in counts.items() if number)}
