"""From the settings to an agent. A run imports only the kind that it uses."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_replayer.agents.base import Agent
from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError, did_you_mean
from pytest_replayer.base.tokens import read_token
from pytest_replayer.settings import Profile, Settings

if TYPE_CHECKING:
    from pytest_replayer.agents.workspace import WorkspaceAgent
    from pytest_replayer.base.http import Endpoint

TOKEN_VARIABLE = "REPLAYER_AGENT_TOKEN"
HTTP_KINDS = ("workspace", "openai", "a2a")
KINDS = (*HTTP_KINDS, "command", "claude-code")


@dataclass(frozen=True)
class Connection:
    name: str
    profile: Profile
    agent: Agent

    @property
    def kind(self) -> str:
        return self.profile.kind

    @property
    def target(self) -> str:
        """The address or the command line, masked."""
        return masking.mask(self.profile.url if self.kind in HTTP_KINDS else self.profile.command)


def resolve_profile(settings: Settings) -> tuple[str, Profile]:
    """The agent's name and profile. `KIND:TARGET` gets a profile of defaults, named after its kind."""
    spec = settings.agent.strip()
    if spec in settings.profiles:
        return spec, settings.profiles[spec]
    if profile := _pointed_at(spec, Profile()):
        return profile.kind, _with_token_variable(profile)
    known = f" The profiles are: {', '.join(settings.profiles)}." if settings.profiles else ""
    if not spec:
        raise SettingsError(
            "no agent is named. Pass --replayer-agent (--agent to `replayer`) with a profile or KIND:TARGET, "
            f"such as openai:http://localhost:8000/v1, or set `agent` in [tool.replayer].{known}"
        )
    if _is_url(spec):
        masking.remember_url(spec)
        shown = masking.mask(spec)
        raise SettingsError(
            f"say which protocol the agent speaks: workspace:{shown}, openai:{shown} or a2a:{shown}."
        )
    word = spec.partition(":")[0]
    raise SettingsError(
        f"the agent `{masking.mask(word)}` is neither a profile nor one of the kinds {', '.join(KINDS)}."
        f"{did_you_mean(word, [*settings.profiles, *KINDS]) or known}"
    )


def connect(settings: Settings, url: str | None = None) -> Connection:
    """The configured agent. Nothing is sent to it yet.

    `url` is what the start-up hook gave: an address or KIND:TARGET, in place of the profile's own.
    """
    if url and not settings.agent:
        profile = _with_token_variable(_moved(Profile(), url))
        name: str = profile.kind
    else:
        name, profile = resolve_profile(settings)
        profile = _moved(profile, url) if url else profile
    return Connection(name, profile, _agent(name, profile, settings))


def find_workspace(settings: Settings, id_or_url: str) -> tuple["WorkspaceAgent", str]:
    """The agent that holds a workspace, and the workspace's id.

    A URL may come from a stranger's comment, so it is never fetched: its origin picks a configured agent.
    """
    from pytest_replayer.agents.workspace import WorkspaceAgent

    id = id_or_url.strip()
    name, profile = _profile_serving(id, settings) if _is_url(id) else resolve_profile(settings)
    if profile.kind != "workspace":
        raise SettingsError(
            f"`{masking.mask(id)}` is taken for a workspace id, but the agent `{name}` has no workspaces: "
            f"its kind is `{profile.kind}`. Name an agent of the kind `workspace`."
        )
    agent = WorkspaceAgent(_endpoint(name, profile, settings), profile)
    return agent, _id_in(id, agent) if _is_url(id) else id


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _pointed_at(spec: str, profile: Profile) -> Profile | None:
    """The profile with the kind and target of `KIND:TARGET`, if that is what `spec` is."""
    word, _, target = spec.partition(":")
    kind: Any = word.strip().lower()
    if kind in HTTP_KINDS:
        return profile.replace(kind=kind, url=target.strip())
    return profile.replace(kind=kind, command=target.strip()) if kind in KINDS else None


def _moved(profile: Profile, url: str) -> Profile:
    if moved := _pointed_at(url, profile):
        return moved
    if not _is_url(url) or profile.kind not in HTTP_KINDS:
        raise SettingsError(
            f"pytest_replayer_start_agent returned `{masking.mask(url)}`. "
            f"It must return KIND:TARGET, or a URL for an agent of the kinds {', '.join(HTTP_KINDS)}."
        )
    return profile.replace(url=url)


def _with_token_variable(profile: Profile) -> Profile:
    wanted = profile.kind in HTTP_KINDS and os.environ.get(TOKEN_VARIABLE, "").strip()
    return profile.replace(token_env=TOKEN_VARIABLE) if wanted else profile


def _agent(name: str, profile: Profile, settings: Settings) -> Agent:
    if profile.kind == "workspace":
        from pytest_replayer.agents.workspace import WorkspaceAgent

        return WorkspaceAgent(_endpoint(name, profile, settings), profile)
    if profile.kind == "openai":
        from pytest_replayer.agents.openai import ChatAgent

        return ChatAgent(_endpoint(name, profile, settings), profile)
    if profile.kind == "a2a":
        from pytest_replayer.agents.a2a import A2aAgent

        return A2aAgent(_headers(name, profile, settings), profile)
    from pytest_replayer.agents.command import CommandAgent

    return CommandAgent(profile, settings)


def _endpoint(name: str, profile: Profile, settings: Settings) -> "Endpoint":
    from pytest_replayer.base.http import Endpoint

    return Endpoint("the agent", profile.url, _headers(name, profile, settings))


def _headers(name: str, profile: Profile, settings: Settings) -> dict[str, str]:
    """What goes with each request to the profile's address."""
    if not profile.url:
        raise SettingsError(
            f"the agent `{name}` has no address. Set `url` in its profile, or write {profile.kind}:URL."
        )
    headers = {header.lower(): value for header, value in profile.headers.items()}
    if token := read_token(
        env=profile.token_env, file=profile.token_file, command=profile.token_command, root=settings.root
    ):
        header = profile.token_header.lower()
        headers[header] = f"Bearer {token}" if header == "authorization" and " " not in token else token
    masking.remember_url(profile.url)
    return headers


def _profile_serving(url: str, settings: Settings) -> tuple[str, Profile]:
    """Of the workspace agents at the URL's origin, the one whose path fits best; on a tie the current one."""
    from pytest_replayer.base.connections import origin

    wanted, path = origin(url), f"{urlsplit(url).path}/"
    candidates = [*([resolve_profile(settings)] if settings.agent else []), *settings.profiles.items()]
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


def _id_in(url: str, agent: "WorkspaceAgent") -> str:
    """The id in an address of the API, or of a page such as /workspaces/ID or /chat?workspace=ID."""
    parts = urlsplit(url)
    read = agent.api.requests.get("read")
    before, placeholder, _ = ((read and read.path) or "").partition("{id}")
    if placeholder and before.strip("/") and (found := re.search(rf"{re.escape(before)}([^/?&#]+)", url)):
        return unquote(found[1])
    for name, value in parse_qsl(parts.query):
        if re.fullmatch(r"(?i)id|(workspace|ws|conversation|session|thread)([-_]?id)?", name):
            return value
    route = parts.fragment.partition("?")[0] if parts.fragment.startswith("/") else parts.path
    if found := re.search(r"/workspaces?/([^/]+)", route) or re.search(r"([^/]+)/?$", route):
        return unquote(found[1])
    raise SettingsError(f"{masking.mask(url)} names no workspace. Give the workspace's id.")
