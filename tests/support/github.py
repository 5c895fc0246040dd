"""A stand-in GitHub for one repository, with its paging, its limits and its dropped labels.

Every reply is built from GitHub's published schema and every request is checked against it.
"""

import datetime
import hashlib
import hmac
import itertools
import json
import re
import subprocess
import threading
import time
import traceback
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.github_schemas import build, check_request
from tests.support.servers import Reply

NAME = "acme/agent"
TOKEN = "stand-in-token-7f3a9c"
REPORT_LABELS = ("diagnosis", "auto-created")
MAX_BODY, MAX_TITLE = 65_536, 256
ID_BASE = 5_000  # an issue's id is not its number

_ROUTES = []


def route(method, pattern, request_schema=None):
    def register(handler):
        _ROUTES.append((method, re.compile(pattern.replace("~", f"/repos/{NAME}")), request_schema, handler))
        return handler

    return register


def refusal(status, message, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(build("BasicError", message=message), status, headers)


def secondary_limit(**headers):
    return refusal(403, "You have exceeded a secondary rate limit.", **headers)


def user(login):
    return build("SimpleUser", login=login, type="Bot" if login.endswith("[bot]") else "User")


class GitHub:
    def __init__(self):
        self.url = ""
        self.login = "evolver-bot"  # a name that ends in [bot] is an app
        self.private = True
        self.push_access = True
        self.permissions = {"maintainer": "write", "owner": "admin", "reader": "read"}
        self.knows_duplicates = True  # an older Enterprise Server has no such reason for a closing
        self.remote = None  # a bare git repository
        self.clone_url = ""
        self.items = {}  # issues and pull requests, by number
        self.comments = []
        self.writes = []  # (time, method, path) of those that took effect
        self.violations = []
        self._faults = []
        self._comment_ids = itertools.count(9001)
        self._lock = threading.RLock()

    # What a test sets up

    def add_issue(self, title, body="", labels=(), author="reporter", **more):
        number = len(self.items) + 1
        item = {"title": title, "body": body, "labels": list(labels), "author": author, "state": "open"}
        self.items[number] = {"number": number, **item, **more}
        return number

    def add_report(self, title, body=""):
        return self.add_issue(title, body, REPORT_LABELS)

    def add_comment(self, number, body, author="maintainer"):
        self.comments.append(
            {"id": next(self._comment_ids), "number": number, "body": body, "author": author}
        )
        return self.comments[-1]

    def close(self, number, reason="completed", by="maintainer", at=None):
        """Somebody closes an issue. A merged pull request that says "Fixes #N" does so as completed."""
        at = at or datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self.items[number].update(state="closed", state_reason=reason, closed_by=by, closed_at=at)

    def reopen(self, number):
        self.items[number].update(state="open", state_reason="reopened", closed_at=None)

    def remove(self, number, how="deleted"):
        """An issue is deleted, or else `transferred` to another repository."""
        self.items[number]["gone"] = how

    def fail(self, method, path_end, reply, *, after=False, times=1):
        """Answer such requests with `reply`, or what it returns; with `after`, once they took effect."""
        self._faults += [(method, path_end, reply, after)] * times

    def recover(self):
        self._faults.clear()

    def comment_event(self, comment, action="created", repository=NAME):
        """The body of the webhook for a comment."""
        author = {"login": comment["author"], "id": 1}
        author["type"] = user(comment["author"])["type"]
        payload = build(
            "WebhookIssueCommentCreated",
            issue={"number": comment["number"], "title": self.items[comment["number"]]["title"]},
            comment={
                "id": comment["id"],
                "body": comment["body"],
                "user": author,
                "author_association": "MEMBER" if comment["author"] in self.permissions else "NONE",
            },
            repository={"full_name": repository},
            sender=user(comment["author"]),
        )
        return json.dumps(payload | {"action": action}).encode()

    # What a test looks at

    @property
    def filed(self):
        return [item for item in self.items.values() if item["title"].startswith("[ISS-")]

    @property
    def pulls(self):
        return [item for item in self.items.values() if "head" in item]

    def said_on(self, number):
        return [c["body"] for c in self.comments if c["number"] == number and c["author"] == self.login]

    # The API

    def __call__(self, request):
        try:
            return self._answer(request)
        except Exception:
            self.violations.append(traceback.format_exc())
            return refusal(400, "The stand-in was misused.")

    def _answer(self, request):
        parts = urlsplit(request.path)
        assert TOKEN not in request.path
        assert request.headers.get("user-agent")
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return refusal(401, "Bad credentials")
        with self._lock:
            fault = next(
                (f for f in self._faults if f[0] == request.method and parts.path.endswith(f[1])), None
            )
            if fault:
                self._faults.remove(fault)
            reply = self._route(request, parts) if not fault or fault[3] else None
        if fault:
            return (fault[2]() if callable(fault[2]) else fault[2]) or reply
        return reply

    def _route(self, request, parts):
        for method, pattern, schema, handler in _ROUTES:
            if method == request.method and (found := pattern.fullmatch(parts.path)):
                given = dict(parse_qsl(parts.query)) if method == "GET" else request.json
                if schema:
                    check_request(schema, given)
                if len(given.get("body") or "") > MAX_BODY or len(given.get("title", "")) > MAX_TITLE:
                    return refusal(422, "Validation Failed: too long")
                arguments = [int(part) if part.isdecimal() else unquote(part) for part in found.groups()]
                if re.search(r"/(issues|pulls)/\d", parts.path) and arguments[0] not in self.items:
                    return refusal(404, "Not Found")
                if re.search(rf"{NAME}/issues/\d", parts.path) and (
                    gone := self.items[arguments[0]].get("gone")
                ):
                    return self._gone(self.items[arguments[0]], gone)
                reply = handler(self, given, *arguments)
                if isinstance(reply, tuple):
                    return self._page(parts.path, given, *reply)
                if schema and not (isinstance(reply, Reply) and reply.status >= 400):
                    self.writes.append((time.monotonic(), method, parts.path))
                return reply
        return refusal(404, "Not Found")

    def _gone(self, item, how):
        if how == "deleted":
            return refusal(410, "This issue was deleted")
        return refusal(
            301, "Moved Permanently", location=f"{self.url}/repos/acme/other/issues/{item['number']}"
        )

    def _page(self, path, query, items, show):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        links = {"prev": page - 1} if page > 1 else {}
        if page * size < len(items):
            links |= {"next": page + 1, "last": -(-len(items) // size)}
        link = ", ".join(
            f'<{self.url}{path}?{urlencode(query | {"page": n})}>; rel="{r}"' for r, n in links.items()
        )
        return Reply([show(item) for item in items[(page - 1) * size : page * size]], headers={"link": link})

    @route("GET", "/user")
    def _me(self, query):
        if self.login.endswith("[bot]"):
            return refusal(403, "Resource not accessible by integration")
        return build("PublicUser", login=self.login, type="User")

    @route("POST", "/graphql")
    def _viewer(self, body):
        assert body == {"query": "{ viewer { login } }"}
        return {"data": {"viewer": {"login": self.login}}}

    @route("GET", "~")
    def _repository(self, query):
        clone_url = self.clone_url or str(self.remote)
        return build(
            "FullRepository", full_name=NAME, private=self.private, default_branch="main", clone_url=clone_url
        )

    @route("GET", "~/collaborators/([^/]+)/permission")
    def _permission(self, query, login):
        if not self.push_access:
            return refusal(403, "Must have push access to view collaborator permission.")
        level = self.permissions.get(login, "read" if not self.private else "none")
        return build("RepositoryCollaboratorPermission", permission=level, role_name=level)

    @route("GET", "~/issues")
    def _issues(self, query):
        labels, state = (
            set(filter(None, query.get("labels", "").lower().split(","))),
            query.get("state", "open"),
        )
        items = [
            item
            for item in self.items.values()
            if state in ("all", item["state"]) and labels <= set(map(str.lower, item["labels"]))
            if "gone" not in item
        ]
        return items if query.get("direction") == "asc" else items[::-1], self._show_issue

    @route("GET", r"~/issues/(\d+)")
    def _issue(self, query, number):
        item = self.items[number]
        # Only here: the listing has long left it out.
        return self._show_issue(item, closed_by=user(item["closed_by"]) if "closed_by" in item else None)

    @route("GET", r"/repos/acme/other/issues/(\d+)")
    def _transferred_issue(self, query, number):
        return self._show_issue(self.items[number]) | {"html_url": f"{self.url}/acme/other/issues/{number}"}

    @route("PATCH", r"~/issues/(\d+)", "ReposOwnerRepoIssuesIssueNumberPatchBody")
    def _edit_issue(self, body, number):
        item = self.items[number]
        if not (self.push_access or item["author"] == self.login):
            return refusal(403, "Must have push access to edit this issue.")
        if body.get("state_reason") == "duplicate" and not self.knows_duplicates:
            return refusal(422, "Validation Failed")
        if (
            body.get("state", item["state"]) != item["state"]
        ):  # the reason is ignored unless the state changes
            if body["state"] == "open":
                self.reopen(number)
            else:
                self.close(number, body.get("state_reason") or "completed", self.login)
                item["duplicate_of"] = body.get("duplicate_issue_id", ID_BASE) - ID_BASE
        item.update({key: body[key] for key in ("title", "body") if key in body})
        if "labels" in body and self.push_access:
            item["labels"] = body["labels"]
        return self._show_issue(item)

    @route("POST", "~/issues", "ReposOwnerRepoIssuesPostBody")
    def _create_issue(self, body):
        labels = body.get("labels", []) if self.push_access else []
        number = self.add_issue(body["title"], body.get("body"), labels, self.login)
        return Reply(self._show_issue(self.items[number]), 201)

    @route("POST", r"~/issues/(\d+)/labels", "ReposOwnerRepoIssuesIssueNumberLabelsPostBodyOneof0")
    def _label(self, body, number):
        if not self.push_access:
            return refusal(403, "Must have admin rights to Repository.")
        self.items[number]["labels"] += body["labels"]
        return [build("Label", name=name) for name in self.items[number]["labels"]]

    @route("GET", r"~/issues/(\d+)/comments")
    def _comments(self, query, number):
        return [comment for comment in self.comments if comment["number"] == number], self._show_comment

    @route("POST", r"~/issues/(\d+)/comments", "ReposOwnerRepoIssuesIssueNumberCommentsPostBody")
    def _create_comment(self, body, number):
        if self.items[number].get("locked"):
            return refusal(403, "Unable to create comment because issue is locked.")
        return Reply(self._show_comment(self.add_comment(number, body["body"], self.login)), 201)

    @route("PATCH", r"~/issues/comments/(\d+)", "ReposOwnerRepoIssuesCommentsCommentIdPatchBody")
    def _edit_comment(self, body, id):
        comment = next(comment for comment in self.comments if comment["id"] == id)
        comment.update(body)
        return self._show_comment(comment)

    @route("GET", "~/pulls")
    def _pulls(self, query):
        state, head = query.get("state", "open"), query.get("head", "")
        pulls = [
            pull
            for pull in self.pulls[::-1]
            # GitHub ignores a `head` that has no owner.
            if state in ("all", pull["state"]) and (":" not in head or head == pull["head"])
        ]
        return pulls, lambda pull: self._show_pull(pull, "PullRequestSimple")

    @route("POST", "~/pulls", "ReposOwnerRepoPullsPostBody")
    def _create_pull(self, body):
        head = f"{NAME.partition('/')[0]}:{body['head']}"
        span = ["git", "rev-list", f"{body['base']}..{body['head']}"]
        if not subprocess.run(span, cwd=self.remote, capture_output=True).stdout:
            return refusal(422, "Validation Failed: no commits between the branches")
        if any(pull["head"] == head and pull["state"] == "open" for pull in self.pulls):
            return refusal(422, "Validation Failed: a pull request already exists")
        number = self.add_issue(body["title"], body["body"], (), self.login, head=head, base=body["base"])
        return Reply(self._show_pull(self.items[number], "PullRequest"), 201)

    @route("PATCH", r"~/pulls/(\d+)", "ReposOwnerRepoPullsPullNumberPatchBody")
    def _edit_pull(self, body, number):
        self.items[number].update(body)
        return self._show_pull(self.items[number], "PullRequest")

    def _common(self, item):
        link = f"{self.url}/{NAME}/{'pull' if 'head' in item else 'issues'}/{item['number']}"
        fields = {key: item[key] for key in ("number", "title", "body", "state")}
        return fields | {"user": user(item["author"]), "html_url": link}

    def _show_issue(self, item, **more):
        more |= {"pull_request": build("IssuePropPullRequest")} if "head" in item else {}
        more |= {
            "id": ID_BASE + item["number"],
            **{key: item.get(key) for key in ("state_reason", "closed_at")},
        }
        comments = sum(comment["number"] == item["number"] for comment in self.comments)
        labels = [{"name": name} for name in item["labels"]]
        return build("Issue", **self._common(item), labels=labels, comments=comments, **more)

    def _show_pull(self, item, schema):
        head = {"label": item["head"], "ref": item["head"].partition(":")[2], "sha": item.get("sha", "")}
        merged_at = "2026-04-22T10:00:00Z" if "sha" in item else None  # `Team.merge` notes the commit
        return build(schema, **self._common(item), head=head, base={"ref": item["base"]}, merged_at=merged_at)

    def _show_comment(self, comment):
        link = f"{self.url}/{NAME}/issues/{comment['number']}#issuecomment-{comment['id']}"
        return build(
            "IssueComment",
            id=comment["id"],
            body=comment["body"],
            user=user(comment["author"]),
            html_url=link,
        )


def signed(body, secret, delivery, event="issue_comment"):
    """The headers of a webhook."""
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {
        "content-type": "application/json",
        "x-github-event": event,
        "x-github-delivery": delivery,
        "x-hub-signature-256": f"sha256={signature}",
    }
