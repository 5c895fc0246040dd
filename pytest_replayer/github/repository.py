"""One repository. GitHub has no idempotency key, so all that we create carries a marker and is looked for."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pytest_replayer.base import http
from pytest_replayer.base.errors import ServiceError, SettingsError, suppress_status
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import Validated
from pytest_replayer.github.client import Client
from pytest_replayer.github.model import Comment, GitHubIssue, Marker, Post, Pull, RepositoryInfo, User
from pytest_replayer.settings import GitHub

P = TypeVar("P", bound=Post)

PUBLISH_SETTING = "`publish_conversations = true` in [tool.replayer.github]"
ACTIONS_LOGIN = "github-actions[bot]"
MAX_BODY_CHARS = 65_536
MAX_TITLE_CHARS = 256
ROOM_CHARS = 60_000  # what a caller may fill; the rest is for the marker and for masks
CREATE_ATTEMPTS = 3
SETTLE_SECONDS = 5.0  # a create that timed out at GitHub's gateway may still be under way behind it

_ABSENT = (404, 405, 501)  # how a server refuses a part of the API that it lacks


class _Permission(Validated):
    permission: str


class _Viewer(Validated):
    data: dict[str, User]


class Repository:
    def __init__(self, api: Client, name: str, settings: GitHub, *, dry_run: bool) -> None:
        self.api, self.name, self.dry_run = api, name, dry_run
        self.writes: list[str] = []  # what was done, or in a dry run would be: "comment on #7"
        self._settings = settings
        self._path = f"/repos/{name}"
        self._writers: dict[str, bool | None] = {}

    @cached_property
    def info(self) -> RepositoryInfo:
        with self._must_exist():
            return self.api.get(self._path, RepositoryInfo)

    @property
    def takes_conversations(self) -> bool:
        """Whether text from a conversation may go here. It is public until GitHub says otherwise."""
        return not self.why_no_conversations

    @cached_property
    def why_no_conversations(self) -> str:
        try:
            if self._settings.publish_conversations or self.info.private:
                return ""
        except ServiceError as error:
            return f"GitHub did not say whether {self.name} is private ({str(error).rstrip('.')})"
        return f"{self.name} is public"

    @cached_property
    def login(self) -> str:
        """Whom the token speaks for; nothing if the server has no way to say."""
        with suppress_status(403, *_ABSENT):
            with suppress_status(403):  # the answer to an app's token, a workflow's among them
                return self.api.get("/user", User).login
            login = self.api.query("{ viewer { login } }", _Viewer).data["viewer"].login
            return f"{login.removesuffix('[bot]')}[bot]"
        return ""

    def is_named(self, name: str) -> bool:
        """Whether this is its name in the settings, or the one that it has been given since."""
        return name.casefold() == self.name.casefold() or name.casefold() == self.info.full_name.casefold()

    def number_in(self, url: str) -> int | None:
        """The number of the issue at that address, if it is one of this repository."""
        found = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+)/issues/(\d{1,9})/?(?:[?#]\S*)?", url)
        return int(found[2]) if found and self.is_named(found[1]) else None

    def can_write(self, login: str) -> bool | None:
        """Whether a user has write permission; None if GitHub does not know.

        `author_association` would miss private members and flatter readers.
        """
        if login not in self._writers:
            path = f"{self._path}/collaborators/{quote(login, safe='')}/permission"
            writer = None
            with suppress_status(*_ABSENT):
                writer = self.api.get(path, _Permission).permission in ("admin", "write")
            self._writers[login] = writer
        return self._writers[login]

    def trusted_marker(self, post: Post, kind: str) -> Marker | None:
        """A post's marker of that kind, if we, this repository's workflows or a writer put it there."""
        marker = post.claimed_marker
        return marker if marker and marker.kind == kind and self._is_trusted(post) else None

    def _is_trusted(self, post: Post) -> bool:
        if post.user is None:
            return not self.login
        if (author := post.user.login) == ACTIONS_LOGIN or author == self.login:
            return True
        writer = None
        with suppress_status(403):  # a token without push access may not ask about others
            writer = self.can_write(author)
        if writer or self.login:
            return bool(writer)
        # Any post may be ours now, and to take ours for a stranger's would post it twice.
        if post.user.type == "Bot" or author == self._settings.bot_name:
            return True
        if writer is None and post.is_from_outside:
            raise SettingsError(
                f"the server has no /user, so nothing shows whether {post.html_url} is ours. If the token is "
                f'{author}\'s, set `bot_name = "{author}"` in [tool.replayer.github]; else delete that post.'
            )
        return writer is None

    def issue(self, number: int) -> GitHubIssue:
        return self.api.get(f"{self._path}/issues/{number}", GitHubIssue)

    def open_issues(self, labels: Sequence[str]) -> list[GitHubIssue]:
        """The open issues with all the labels, oldest first."""
        listed = self._list_issues(state="open", **({"labels": ",".join(labels)} if labels else {}))
        found = {issue.number: issue for issue in listed if issue.pull_request is None}
        return [found[number] for number in sorted(found)]

    @cached_property
    def listed(self) -> dict[int, GitHubIssue]:
        """Every issue by its number, as listed once in this job and as this job has left it since."""
        return {issue.number: issue for issue in self._all_issues()}

    @cached_property
    def filed(self) -> dict[str, GitHubIssue]:
        """Our issues, open or closed, by registry id. Search lags and labels get dropped: we list."""
        return self._ours(self.listed.values())

    def refresh(self, number: int) -> GitHubIssue | None:
        """A listed issue as it is now. None if it has been deleted, or moved to another repository."""
        earlier = self.listed.pop(number)
        with suppress_status(404, 410):
            issue = self.issue(number)
            if issue.html_url == earlier.html_url:
                self.listed[number] = issue
        return self.listed.get(number)

    def create_issue(self, marker: Marker, title: str, text: str, labels: Sequence[str]) -> GitHubIssue:
        body = {"title": _title(title), "body": _body(marker, text), "labels": list(labels)}
        what = f"create the issue {body['title']}"
        made = self._create(
            what, "issues", body, GitHubIssue, lambda: self._ours(self._all_issues()).get(marker.key)
        )
        if not self.dry_run and "listed" in vars(self):  # a later listing has it anyway
            self.listed[made.number] = made
        return made

    def update_issue(self, what: str, number: int, **fields: Any) -> None:
        """Change a listed issue's body, state and labels in one write, which a kill cannot part."""
        self._change(what, "PATCH", f"issues/{number}", fields)
        self.listed[number] = self.listed[number].replace(**fields)

    def comments(self, number: int) -> Iterator[Comment]:
        return self.api.pages(f"{self._path}/issues/{number}/comments", Comment)

    def find_comment(self, number: int, marker: Marker) -> Comment | None:
        """The first comment of that kind and key, whatever its stamp."""
        for comment in self.comments(number):
            if (found := self.trusted_marker(comment, marker.kind)) and found.key == marker.key:
                return comment
        return None

    def keep_comment(self, number: int, marker: Marker, text: str) -> Comment:
        """Leave exactly one comment of that kind and key, saying this."""
        body = {"body": _body(marker, text)}
        if (comment := self.find_comment(number, marker)) is None:
            what, path = f"comment on #{number}", f"issues/{number}/comments"
            return self._create(what, path, body, Comment, lambda: self.find_comment(number, marker))
        if (comment.body or "").replace("\r\n", "\n").strip() != body["body"]:
            self._change(f"update the comment on #{number}", "PATCH", f"issues/comments/{comment.id}", body)
        return comment

    def add_label(self, number: int, label: str) -> None:
        self._change(f"label #{number} {label}", "POST", f"issues/{number}/labels", {"labels": [label]})

    def pulls(self, branch: str) -> list[Pull]:
        """Every pull request that a branch of this repository has had. A fork's of the same name is none."""
        owner = (self.info.full_name or self.name).partition("/")[0]
        query = urlencode({"state": "all", "head": f"{owner}:{branch}"})
        return list(self.api.pages(f"{self._path}/pulls?{query}", Pull))

    def keep_pull(self, branch: str, title: str, text: str) -> Pull:
        """Leave exactly one open pull request for the branch. People's edits stay until there is news."""

        def find() -> Pull | None:
            return next((pull for pull in self.pulls(branch) if pull.state == "open"), None)

        marker = Marker("pull", stamp=digest(title, text))
        body = {"title": _title(title), "body": _body(marker, text)}
        if (pull := find()) is None:
            body |= {"head": branch, "base": self.info.default_branch}
            return self._create(f"open a pull request from {branch}", "pulls", body, Pull, find)
        if pull.claimed_marker not in (marker, None):
            self._change(f"update pull request #{pull.number}", "PATCH", f"pulls/{pull.number}", body)
        return pull

    def _all_issues(self) -> Iterator[GitHubIssue]:
        return (issue for issue in self._list_issues(state="all") if issue.pull_request is None)

    def _ours(self, issues: Iterable[GitHubIssue]) -> dict[str, GitHubIssue]:
        """Where one id was filed twice, the older counts."""
        newest_first = sorted(issues, key=lambda issue: -issue.number)
        return {
            marker.key: issue for issue in newest_first if (marker := self.trusted_marker(issue, "issue"))
        }

    def _list_issues(self, **filters: str) -> Iterator[GitHubIssue]:
        # Newest first: an issue opened meanwhile repeats an item on the next page, and hides none.
        query = urlencode({**filters, "sort": "created", "direction": "desc"})
        with self._must_exist():
            yield from self.api.pages(f"{self._path}/issues?{query}", GitHubIssue)

    @contextmanager
    def _must_exist(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if error.status != 404:
                raise
            problem = f"GitHub has no repository {self.name} that this token can see. Check both."
            raise ServiceError(problem, status=404) from None

    def _create(self, what: str, path: str, body: Any, kind: type[P], find: Callable[[], P | None]) -> P:
        """The new post. After a create whose answer was lost, `find` looks for it before the next."""
        made = kind() if self.dry_run else None
        attempt = 0
        while made is None:
            attempt += 1
            try:
                made = self.api.create(f"{self._path}/{path}", body, kind, find)
            except ServiceError as error:
                if not error.maybe_arrived:
                    raise
                http.pause(SETTLE_SECONDS * attempt)
                made = find()
                if made is None and attempt == CREATE_ATTEMPTS:
                    raise
        self.writes.append(what)
        return made

    def _change(self, what: str, method: str, path: str, body: Any) -> None:
        if not self.dry_run:
            self.api.change(method, f"{self._path}/{path}", body)
        self.writes.append(what)


def _title(title: str) -> str:
    return shorten(mask(title), MAX_TITLE_CHARS)


def _body(marker: Marker, text: str) -> str:
    body, cut = f"{marker}\n{mask(text).strip()}", "\n\n(cut at GitHub's limit)"
    return body if len(body) <= MAX_BODY_CHARS else body[: MAX_BODY_CHARS - len(cut)] + cut
