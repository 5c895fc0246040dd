"""A user's report of a bad diagnosis, read from a GitHub issue. All of its text is untrusted."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal
from urllib.parse import urlsplit

from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.masking import Masker
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.base.text import one_line, plain, printable
from pytest_replayer.github.model import GitHubIssue, Marker
from pytest_replayer.github.repository import Repository
from pytest_replayer.settings import Settings

Route = Literal["title", "postmortem", "both"]

_FLAGS = re.ASCII | re.IGNORECASE
_ID = r"[a-z0-9][\w-]{0,127}+(?![\w/-]|[.:]\S)"
_FILED_TITLE = re.compile(r"\s*\[ISS-\d+\]")
_TAGS = re.compile(r"\s*(?:[\[【][^\[\]【】]*[\]】]\s*)*")
_URL = re.compile(r"https?://[!#-&*-;=?-Z_a-z~]{1,2000}", _FLAGS)
_WORKSPACE_IN_URL = re.compile(
    r"(?:/workspaces?/|[?&](?:workspace|ws)(?:[-_]?id)?=|[/=](?=(?:[a-z]+-)?ws-))([a-z0-9][\w-]{0,127})(?![^/?&#])",
    _FLAGS,
)
_WORKSPACE = re.compile(rf"(?<![\w/.-])(?=(?:[a-z]{{1,20}}-)?ws-\w)({_ID})", _FLAGS)
_TICKET = re.compile(
    r"(?<![\w-])(?!(?:ISS|GH|CVE|SHA|ISO|RFC|HTTP|ERROR|WS)-)[A-Z][A-Z0-9]{1,15}-\d{3,12}\b", re.ASCII
)
_TOPICS = tomllib.loads(packaged_text("evolver/routes.toml"))
_CLAUSE_END = re.compile(r"[,;、。+&]|\. | - |\b(?:and|but|also|plus)\b|而且|并且|但是|同时|另外", re.ASCII)
_FIELDS = {
    "workspace": r"workspace(?:[ _-]?(?:id|url|link))?|工作区(?: ?ID|链接)?",
    "environment": r"environment|env|环境",
    "ticket": r"ticket(?:[ _-]?id)?|工单号?",
}


class Stamp(StrEnum):
    """How far our comment says that a report is. A branch may be thrown away, and the comment stays."""

    PENDING = "pending"
    FEEDBACK_RECORDED = "feedback"
    DONE = "done"


@dataclass(kw_only=True)
class UserReport:
    number: int
    url: str
    title: str
    feedback: str
    workspace: str  # its id
    workspace_url: str  # only ever used to pick a configured profile
    environment: str  # that profile's name; else what the report calls it
    ticket: str
    route: Route
    triaged: bool  # it has the label
    body: str
    stamp: str  # of our comment on it, if there is one
    secrets: KnownValues  # what it, its conversation and its corrections have shown so far


def find_reports(repository: Repository, settings: Settings) -> list[UserReport]:
    """The open reports that the loop has not finished, oldest first."""
    reports = (
        read_report(repository, issue, settings)
        for issue in repository.open_issues(settings.github.report_labels)
        if not issue.has_label(settings.github.triaged_label)
    )
    return [report for report in reports if report and report.stamp != Stamp.DONE]


def is_report(repository: Repository, issue: GitHubIssue, settings: Settings) -> bool:
    """Our own issues are told by marker or title, since GitHub drops labels."""
    if issue.pull_request is not None or not all(map(issue.has_label, settings.github.report_labels)):
        return False
    return not (_FILED_TITLE.match(issue.title) or repository.trusted_marker(issue, "issue"))


def read_report(repository: Repository, issue: GitHubIssue, settings: Settings) -> UserReport | None:
    """The report that an issue is, if any."""
    if not is_report(repository, issue, settings):
        return None
    comment = repository.find_comment(issue.number, Marker("report")) if issue.comments else None
    marker = comment.claimed_marker if comment else None
    return parse_report(issue, settings, marker.stamp if marker else "")


def parse_report(issue: GitHubIssue, settings: Settings, stamp: str = "") -> UserReport:
    """From a title such as `[Product] ws-1: feedback`, and a body with a link or `Workspace: ID` lines."""
    secrets = KnownValues()
    masker = Masker([issue.title, issue.body or ""], secrets)
    title, body = one_line(printable(masker.text(issue.title))), printable(masker.text(issue.body or ""))
    head, feedback = _split_title(title)
    text, narrow_title = unicodedata.normalize("NFKC", body), unicodedata.normalize("NFKC", title)
    url, workspace = _find_workspace(text, narrow_title, settings)
    ticket = _TICKET.search(f"{head}\n{_form_field('ticket', text).upper()}\n{narrow_title}")
    return UserReport(
        number=issue.number,
        url=issue.html_url,
        title=title,
        feedback=feedback,
        workspace=workspace,
        workspace_url=url,
        environment=_find_environment(url, text, settings),
        ticket=ticket[0] if ticket else "",
        route=route(feedback) if workspace else "title",
        triaged=issue.has_label(settings.github.triaged_label),
        body=body,
        stamp=stamp,
        secrets=secrets,
    )


def route(feedback: str) -> Route:
    """Whether a report needs its conversation read. A broken button does not.

    `title` only when every clause is plainly about the interface: a skipped postmortem is a lost case.
    """
    clauses = [clause for clause in _CLAUSE_END.split(one_line(plain(feedback)).lower()) if clause.strip()]
    interface = [_is_about("interface", clause) for clause in clauses]
    if not any(_is_about("diagnosis", clause) for clause in clauses):
        return "title" if clauses and all(interface) else "both"
    return "both" if any(interface) else "postmortem"


def _is_about(topic: str, clause: str) -> bool:
    # ASCII word ends, so that `UI` is found in "打开UI很卡".
    return bool(re.search("|".join(_TOPICS[topic]), clause, re.ASCII))


def _split_title(title: str) -> tuple[str, str]:
    """The tags and ids that lead a title, and the feedback. Words before a colon are feedback too."""
    rest = _TAGS.sub("", title, count=1)
    lead, *after = re.split(r"[:：](?!//)", rest, maxsplit=1)
    lead = unicodedata.normalize("NFKC", lead)
    only_ids = all(re.search(r"\d", word) or _WORKSPACE.match(word) for word in re.findall(r"[\w-]+", lead))
    names_one = _WORKSPACE.search(lead) or _TICKET.search(lead) or re.search(r"[A-Za-z]-?\d", lead)
    if after and after[0].strip() and lead.isascii() and only_ids and names_one:
        rest = after[0].strip()
    return unicodedata.normalize("NFKC", title.removesuffix(rest)), rest or title


def _form_field(name: str, text: str) -> str:
    """The value in `Name: value`, a list item, a table row, or under an issue form's `### Name`."""
    bare = re.sub(r"[*`]", "", text)
    label = f"(?:{_FIELDS[name]})"
    found = re.search(
        rf"^[ \t>|+•-]*+{label}[ \t]*+[:|=][ \t]*+(\S.*)|^#++[ \t]*+{label}[ \t]*+\n\s*+([^\s#].*)",
        bare,
        re.MULTILINE | re.IGNORECASE,
    )
    value = (found[1] or found[2]).strip(" |") if found else ""
    return "" if value.lower() in ("_no response_", "n/a", "none", "unknown") else value


def _find_workspace(body: str, title: str, settings: Settings) -> tuple[str, str]:
    """The workspace's address, if the report gives one, and its id, of letters, digits, - and _ only."""
    field = _form_field("workspace", body)
    links = _links(f"{field}\n{body}\n{title}")
    matches = ((url, _WORKSPACE_IN_URL.search(url)) for url in links)
    found = [(url, match[1]) for url, match in matches if match and _origin_if_valid(url)]
    if not found and _URL.search(field) and _origin_if_valid(links[0]):
        last = re.search(rf"[/=]({_ID})/?$", links[0].partition("://")[2], _FLAGS)
        found = [(links[0], last[1])] if last else []
    named = _WORKSPACE.search(field) or _id_in(field) or _WORKSPACE.search(title)
    if found:
        # A report may also link to a similar incident, or to another tool that has workspaces.
        return min(
            found, key=lambda link: (not named or link[1] != named[0], not _profile_at(link[0], settings))
        )
    named = named or _WORKSPACE.search(body)
    return "", named[0] if named else ""


def _find_environment(workspace_url: str, body: str, settings: Settings) -> str:
    if workspace_url:
        return _profile_at(workspace_url, settings) or urlsplit(workspace_url).hostname or ""
    if stated := re.match(r"[\w.-]{1,64}", _form_field("environment", body)):
        return stated[0]
    return next(filter(None, (_profile_at(link, settings) for link in _links(body))), "")


def _links(text: str) -> list[str]:
    return [url.rstrip(".,;:!?*") for url in _URL.findall(text)]


def _id_in(field: str) -> re.Match[str] | None:
    """The first word of a name, as in `Workspace: Latency spike`, is no id."""
    word = re.match(_ID, field, _FLAGS)
    return None if word and word[0].isalpha() and re.match(r"\s*\w", field[word.end() :]) else word


def _origin_if_valid(url: str) -> str:
    try:
        return origin(url)
    except SettingsError:
        return ""


def _profile_at(url: str, settings: Settings) -> str:
    wanted = _origin_if_valid(url)
    return next(
        (name for name, p in settings.profiles.items() if wanted and _origin_if_valid(p.url) == wanted), ""
    )
