"""What a case asks of the agent."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import did_you_mean, place
from pytest_replayer.base.files import digest
from pytest_replayer.cases.layout import recording_files
from pytest_replayer.checks.registry import StoredCheck
from pytest_replayer.checks.values import pattern_fault

WARN_DAYS_BEFORE_EXPIRY = 14


@dataclass
class Checkbox:
    text: str
    line: int
    checks: list[StoredCheck]  # never empty: a plain checkbox has a `judge` check with its own text
    # The first follow-up sends the first; each later one adds the next.
    hints: list[str] = field(default_factory=list)
    withhold: list[str] = field(default_factory=list)
    issues: list[str] = field(default_factory=list)
    # Each line that is read as part of `text` and could be meant as a check, with what would be its key.
    lookalikes: list[tuple[int, str]] = field(default_factory=list)

    @cached_property
    def key(self) -> str:
        """Its identity in results and baselines. Spacing, hints and issues are not part of it."""
        return self.key_with(self.text)

    def key_with(self, text: str) -> str:
        """The key that it would have under another title."""
        return digest(*("".join(part.split()) for part in (text, *sorted(map(str, self.checks)))))

    @property
    def sought(self) -> list[tuple[int, str]]:
        """Each text or pattern that code looks for, with its line."""
        in_checks = [(check.line, value) for check in self.checks for value in check.sought]
        return in_checks + [(self.line, value) for value in self.withhold]

    @property
    def judged(self) -> bool:
        return any(check.by_judge for check in self.checks)


@dataclass
class Case:
    id: str
    path: Path  # its expected.md
    prompt: str = ""
    checkboxes: list[Checkbox] = field(default_factory=list)
    root_cause: str = ""
    evidence_chain: str = ""
    tags: list[str] = field(default_factory=list)
    draft: bool = False
    expires: datetime.date | None = None
    # Every other key of the front matter and the registry entry.
    extra: dict[str, Any] = field(default_factory=dict)
    # Each names a file and a line; a case that has any cannot run.
    problems: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what a draft still lacks

    @cached_property
    def rubric_hash(self) -> str:
        return digest(" ".join(self.prompt.split()), sorted(box.key for box in self.checkboxes))

    @cached_property
    def pattern_problems(self) -> list[str]:
        """The patterns that do not compile, or that could never miss."""
        return [
            f"{place(self.path, line)}: {fault} Mend it, or drop the slashes."
            for box in self.checkboxes
            for line, value in box.sought
            if (fault := pattern_fault(value))
        ]

    @property
    def checks(self) -> list[StoredCheck]:
        return [check for box in self.checkboxes for check in box.checks]

    @property
    def forbidden_tools(self) -> list[str]:
        return list(dict.fromkeys(check.tool for check in self.checks if check.never and check.tool))

    @property
    def judged(self) -> bool:
        return any(box.judged for box in self.checkboxes)

    def is_stuck_draft(self, *, has_judge: bool) -> bool:
        """A draft that is incomplete, or lacks the judge that it needs."""
        return self.draft and bool(self.gaps or (self.judged and not has_judge))

    def unknown_issues(self, known: Collection[str]) -> list[str]:
        """A message for each `issue:` line that names no issue of the registry."""
        return [
            f"{place(self.path, box.line)}: {issue} is not in issues/issues.yaml. "
            f"Add it there, or remove the line.{did_you_mean(issue, known)}"
            for box in self.checkboxes
            for issue in box.issues
            if issue not in known
        ]

    @cached_property
    def has_snapshot(self) -> bool:
        return bool(recording_files(self.path.parent))

    @property
    def telemetry_expired(self) -> bool:
        return self.expires is not None and self.expires < today()

    @property
    def expired(self) -> bool:
        """Whether it can no longer run. A case that has a snapshot never expires."""
        return self.telemetry_expired and not self.has_snapshot

    @property
    def expires_soon(self) -> bool:
        """Whether the time to take its snapshot is running out."""
        if self.expires is None or self.has_snapshot:
            return False
        return 0 <= (self.expires - today()).days <= WARN_DAYS_BEFORE_EXPIRY


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()
