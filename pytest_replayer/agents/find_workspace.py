"""From a workspace's id or URL to the configured agent that holds it."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_replayer.agents.connect import request_headers
from pytest_replayer.agents.profiles import is_url, resolve_profile
from pytest_replayer.agents.workspace import WorkspaceAgent
from pytest_replayer.base import masking
from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.settings import Profile, Request, Settings


def find_workspace(settings: Settings, id_or_url: str) -> tuple[WorkspaceAgent, str]:
    """The agent that holds a workspace, and the workspace's id.

    A URL may come from a stranger's comment, so it is never fetched: its origin picks a configured agent.
    """
    id = id_or_url.strip()
    name, profile = _profile_serving(id, settings) if is_url(id) else resolve_profile(settings)
    if profile.kind != "workspace":
        raise SettingsError(
            f"`{masking.mask(id)}` is taken for a workspace id, but the agent `{name}` has no workspaces: "
            f"its kind is `{profile.kind}`. Name an agent of the kind `workspace`."
        )
    agent = WorkspaceAgent(request_headers(name, profile, settings), profile, settings)
    return agent, _id_in(id, agent) if is_url(id) else id


def _profile_serving(url: str, settings: Settings) -> tuple[str, Profile]:
    """Of the workspace agents at the URL's origin, the one whose path fits best; on a tie the current one."""
    wanted, path = origin(url), f"{urlsplit(url).path}/"
    candidates = list(settings.profiles.items())
    if settings.agent:
        candidates.insert(0, resolve_profile(settings))
    serving = [(n, p) for n, p in candidates if p.kind == "workspace" and p.url and origin(p.url) == wanted]
    if not serving:
        raise SettingsError(
            f"no workspace agent is configured at {wanted}, so nothing is fetched from there. "
            "Add a profile with that `url`, or give the workspace's id."
        )

    def fit(candidate: tuple[str, Profile]) -> int:
        base = f"{urlsplit(candidate[1].url).path.rstrip('/')}/"
        return len(base) if path.startswith(base) else 0

    return max(serving, key=fit)


def _id_in(url: str, agent: WorkspaceAgent) -> str:
    """The id in an address of the API, or of a page such as /workspaces/ID or /chat?workspace=ID."""
    parts = urlsplit(url)
    read_path = agent.api.requests.get("read", Request()).path or ""
    before, placeholder, _ = read_path.partition("{id}")
    if placeholder and before.strip("/") and (found := re.search(rf"{re.escape(before)}([^/?&#]+)", url)):
        return unquote(found[1])
    for name, value in parse_qsl(parts.query):
        if re.fullmatch(r"(?i)id|(workspace|ws|conversation|session|thread)([-_]?id)?", name):
            return value
    route = parts.fragment.partition("?")[0] if parts.fragment.startswith("/") else parts.path
    if found := re.search(r"/workspaces?/([^/]+)", route) or re.search(r"([^/]+)/?$", route):
        return unquote(found[1])
    raise SettingsError(f"{masking.mask(url)} names no workspace. Give the workspace's id.")
