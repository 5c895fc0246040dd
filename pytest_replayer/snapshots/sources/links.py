"""The addresses that a client follows. A redirect or a next page must not lead it past us, to production."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import SplitResult, urljoin, urlsplit

from pytest_replayer.snapshots.sources.listener import HttpReply

SOURCE = "{source}"  # stands for the source's `url` in a snapshot, since that may change

_IN_LINK_HEADER = re.compile(r"(?<=<)[^<>]*(?=>)")
# Any other address in a body, and a bare path, is evidence, which the agent may cite.
_PAGE_IN_JSON = re.compile(
    rb'((?:[nN]ext|[pP]rev(?:ious)?)(?![a-z])\w{0,20}"\s*:\s*(?:\{\s*"href"\s*:\s*)?)'
    rb'("(?:http|\{source\})(?>(?:[^"\\]|\\.)*)")'
)


def relinked(reply: HttpReply, change: Callable[[str], str]) -> HttpReply:
    """The reply, with each such address gone through `change`."""

    def header(name: str, value: str) -> str:
        if name == "link":
            return _IN_LINK_HEADER.sub(lambda found: change(found[0]), value)
        return change(value) if name in ("location", "content-location") else value

    def page(found: re.Match[bytes]) -> bytes:
        with suppress(ValueError):
            if (new := change(link := json.loads(found[2]))) != link:
                return found[1] + json.dumps(new).encode()
        return found[0]

    headers = [(name, header(name, value)) for name, value in reply.headers]
    return HttpReply(reply.status, _PAGE_IN_JSON.sub(page, reply.body), headers)


def from_source(url: str, link: str) -> str:
    """A link that lies below `url`, as the agent must see it. Any other stays as it is."""
    if not link.startswith(("/", "http:", "https:")) or (rest := _below(url, link)) is None:
        return link
    is_whole = link.startswith(("//", "http"))
    return SOURCE + rest if is_whole else "/" + rest.removeprefix("/")


def leads_away(url: str, target: str, location: str) -> bool:
    """Whether a redirect of the request for `target` ends outside `url`."""
    return _below(url.partition("?")[0].rstrip("/"), location, target) is None


def _below(url: str, link: str, target: str = "") -> str | None:
    """What follows `url` in the link. A server behind a proxy may name the wrong scheme."""
    try:
        source, linked = urlsplit(url), urlsplit(urljoin(url + target, link))
        path = source.path.rstrip("/")
        if _server(linked) != _server(source) or not f"{linked.path}/".startswith(f"{path}/"):
            return None
    except ValueError:
        return None
    return linked._replace(scheme="", netloc="", path=linked.path.removeprefix(path)).geturl()


def _server(parts: SplitResult) -> tuple[str | None, int | None]:
    return parts.hostname, None if parts.port in (80, 443) else parts.port
