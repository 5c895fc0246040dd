"""What a case asks of the agent."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pytest_replayer.base.errors import did_you_mean, place
from pytest_replayer.base.files import digest
from pytest_replayer.base.regexes import BadPatternError, search
from pytest_replayer.base.text import find_words, passage, plain

Kind = Literal["says", "concludes", "calls", "judge"]


@dataclass(frozen=True)
class Check:
    """One line below a checkbox."""

    kind: Kind
    value: str  # as written: text, `/pattern/`, or for `calls` the tool with its clauses
    never: bool = False
    line: int = 0
    # The parts of a `calls` value:
    tool: str = ""
    arguments: dict[str, Any] | str | None = None
    before: str = ""

    def __str__(self) -> str:
        return f"{'never ' * self.never}{self.kind}: {self.value}"


@dataclass
class Checkbox:
    text: str
    line: int
    checks: list[Check]  # never empty: a plain checkbox has a `judge` check with its own text
    # The first follow-up sends the first; each later one adds the next.
    hints: list[str] = field(default_factory=list)
    withhold: list[str] = field(default_factory=list)
    issues: list[str] = field(default_factory=list)

    @cached_property
    def key(self) -> str:
        """Its identity in results and baselines. Spacing, hints and issues are not part of it."""
        return digest(*("".join(part.split()) for part in (self.text, *sorted(map(str, self.checks)))))

    @property
    def sought(self) -> list[tuple[int, str]]:
        """Each text or pattern that code looks for, with its line."""
        values = [
            (c.line, c.arguments if c.kind == "calls" else c.value) for c in self.checks if c.kind != "judge"
        ]
        return [(n, v) for n, v in values if isinstance(v, str)] + [(self.line, v) for v in self.withhold]

    @property
    def judged(self) -> bool:
        return any(check.kind == "judge" for check in self.checks)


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
            if (pattern := as_pattern(value)) and (fault := _fault(pattern))
        ]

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

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < today()


def as_pattern(value: str) -> str | None:
    """The regular expression in a value written `/…/`."""
    return value[1:-1] if len(value) > 2 and value[0] == value[-1] == "/" else None


def _fault(pattern: str) -> str:
    try:
        if search(pattern, "") and not pattern.startswith(("^", "\\A")):
            raise BadPatternError(pattern, "it matches every text")
    except BadPatternError as error:
        return str(error)
    return ""


def find_value(value: str, text: str) -> str | None:
    """The passage of `text` in which a check's value is found."""
    if (pattern := as_pattern(value)) is None:
        return find_words(value, text)
    span = search(pattern, text) or search(pattern, text := plain(text))
    return (passage(text, *span) or "…") if span else None


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()
