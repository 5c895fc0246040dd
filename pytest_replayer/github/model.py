"""The few fields of GitHub's objects that we read, and the marker by which we know our own again."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from pytest_replayer.base.validation import Validated

_MARKER = re.compile(r"<!-- replayer (\w+) (\S+) (\S+) -->")


@dataclass(frozen=True)
class Marker:
    """The first line of all that we post. Only there does it count, so a quotation of it is nothing."""

    kind: str  # issue, news, fixed, revision, report, reply, summary, pull or checks
    key: str = "-"  # which one of its kind
    stamp: str = "-"  # what it said when it was written

    def __str__(self) -> str:
        return f"<!-- replayer {self.kind} {self.key} {self.stamp} -->"


class User(Validated):
    login: str
    type: str = "User"


class Post(Validated):
    """Anything with an author and a text."""

    html_url: str = ""
    user: User | None = None  # None once the account is deleted
    author_association: str = ""
    body: str | None = None

    @property
    def is_from_outside(self) -> bool:
        """Only a sign: a private member of the organisation may look so too."""
        return self.author_association not in ("OWNER", "MEMBER", "COLLABORATOR", "")

    @property
    def claimed_marker(self) -> Marker | None:
        """Anybody can type one: `Repository.trusted_marker` also asks who did."""
        found = _MARKER.match(self.body or "")
        return Marker(*found.groups()) if found else None


class Comment(Post):
    id: int = 0


class GitHubLabel(Validated):
    name: str = ""


class GitHubIssue(Post):
    id: int = 0
    number: int = 0
    title: str = ""
    state: str = "open"
    state_reason: str | None = None  # completed, not_planned, duplicate or reopened
    closed_at: str | None = None
    closed_by: User | None = None  # a listing may leave it out
    labels: list[GitHubLabel | str] = []
    comments: int = 0
    pull_request: dict[str, Any] | None = None

    @property
    def is_closed(self) -> bool:
        return self.state == "closed"

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]

    def has_label(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.label_names)


class PullHead(Validated):
    sha: str = ""  # once it is closed, the last commit that it held


def _head_if_given(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A plain server may give back only the branch's name."""
    return validate(value) if isinstance(value, dict) else PullHead()


class Pull(Post):
    number: int = 0
    state: str = "open"
    merged_at: str | None = None
    head: Annotated[PullHead, WrapValidator(_head_if_given)] = PullHead()


class RepositoryInfo(Validated):
    full_name: str = ""
    private: bool = False  # not said means public
    default_branch: str = ""
    clone_url: str = ""
