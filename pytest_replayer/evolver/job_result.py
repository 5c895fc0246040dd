"""What a job that writes to GitHub has to tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from pytest_replayer.base.errors import AuthError, ReplayerError
from pytest_replayer.base.text import one_line
from pytest_replayer.github.client import RateLimitError
from pytest_replayer.github.repository import PUBLISH_SETTING, Repository


@dataclass
class JobProblem:
    reason: str
    subject: str = ""  # such as an issue's id; nothing if it ended the whole job

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}" if self.subject else self.reason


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

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"problems": [str(problem) for problem in self.problems]}

    def lines(self) -> list[str]:
        told = list(self.done)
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
        return told or ["Nothing to do."]

    def hold_back(self, what: str, repository: Repository) -> None:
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
