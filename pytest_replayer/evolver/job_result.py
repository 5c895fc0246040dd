"""What a job that writes to GitHub has to tell."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pytest_replayer.base.errors import AuthError, ReplayerError
from pytest_replayer.base.text import count, one_line
from pytest_replayer.github.client import RateLimitError
from pytest_replayer.github.repository import PUBLISH_SETTING, Repository
from pytest_replayer.reports.wording import named

FixOutcome = Literal["fixed", "reopened", "not_fixed", "waiting", "tried_before", "not_run"]


@dataclass
class JobProblem:
    reason: str
    subject: str = ""  # such as an issue's id; nothing if it ended the whole job

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}" if self.subject else self.reason


@dataclass
class FixCheck:
    """What the daily job made of an unsolved issue."""

    issue: str
    outcome: FixOutcome
    text: str
    run: str = ""


@dataclass
class DriftCheck:
    status: Literal["stable", "drift", "abstain", "not_run"]
    text: str
    is_news: bool = False
    # What no approved pattern explains: how many runs, and the hypothesis if it may be shown.
    new_failures: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class JobResult:
    dry_run: bool
    done: list[str] = field(default_factory=list)
    filed: dict[str, str] = field(default_factory=dict)  # issue id: address
    pull_request: str = ""
    writes: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)
    held_back_because: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[JobProblem] = field(default_factory=list)
    # Only the daily job has these two.
    verification: list[FixCheck] | None = None
    drift: DriftCheck | None = None

    def as_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return fields | {"problems": [str(problem) for problem in self.problems]}

    def lines(self) -> list[str]:
        # First, since a chat's message is cut short.
        told = self._verification_lines()
        if self.drift and self.drift.is_news:
            told.append(self.drift.text)
            for runs, hypothesis in self.drift.new_failures:
                told.append(f"  {count(runs, 'run')}, new" + (f": {hypothesis}" if hypothesis else ""))
        told += self.done
        if self.dry_run:
            told += [f"Would {write}" for write in self.writes]
        else:
            told += [f"{issue} is filed at {url}" for issue, url in self.filed.items()]
            if self.pull_request and self.writes:
                told.append(f"The pull request is {self.pull_request}")
        if self.held_back:
            told.append(
                f"Held back: {', '.join(self.held_back)}. {self.held_back_because}, and what comes from a "
                f"conversation may quote it. To publish it all the same, set {PUBLISH_SETTING}."
            )
        told += self.notes
        told += [f"Failed: {one_line(str(problem))}" for problem in self.problems]
        return [*told, *self._standing()] if told else ["Nothing to do."]

    def _verification_lines(self) -> list[str]:
        """Issues of which the same is said share a line. Why one was not run is among the notes."""
        issues = defaultdict(list)
        for check in self.verification or ():
            if check.outcome not in ("tried_before", "not_run"):
                issues[check.text].append(check.issue)
        return [f"{', '.join(ids)}: {text}" for text, ids in issues.items()]

    def _standing(self) -> list[str]:
        """What is as it was yesterday, and so no reason to speak on a quiet day."""
        lines = []
        if tried := [check.issue for check in self.verification or () if check.outcome == "tried_before"]:
            lines.append(f"Not tried again until the skill or their cases change: {named(tried)}.")
        if self.drift and not self.drift.is_news:
            lines.append(self.drift.text)
        return lines

    def note(self, text: str) -> None:
        """A job looks at its issues more than once, and says each thing once."""
        if text not in self.notes:
            self.notes.append(text)

    def hold_back(self, what: str, repository: Repository) -> None:
        if what not in self.held_back:
            self.held_back.append(what)
        self.held_back_because = repository.why_no_conversations

    @contextmanager
    def whole_job(self) -> Iterator[None]:
        """An error ends the job, and what was done before it is still told."""
        try:
            yield
        except ReplayerError as error:
            self.problems.append(JobProblem(str(error)))

    @contextmanager
    def one_of_many(self, subject: str) -> Iterator[None]:
        """One bad item does not stop the rest. What would refuse them all does."""
        try:
            yield
        except (RateLimitError, AuthError):
            raise
        except ReplayerError as error:
            self.problems.append(JobProblem(str(error), subject))
