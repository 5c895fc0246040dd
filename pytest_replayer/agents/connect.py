"""Which agent the settings, the start-up hook or a workspace's URL name, and connecting to it.

A run imports only the kind that it uses.
"""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pytest_replayer.agents.base import TOKEN_VARIABLE, AgentAdapter
from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError, did_you_mean
from pytest_replayer.settings import HTTP_KINDS, TARGET_KEYS, Profile, Settings

if TYPE_CHECKING:
    from pytest_replayer.agents.workspace import WorkspaceAgent


@dataclass(frozen=True)
class ConfiguredAgent:
    name: str
    profile: Profile
    adapter: AgentAdapter

    @property
    def target(self) -> str:
        """The address, the command line or the Python object's name, masked."""
        return masking.mask(getattr(self.profile, TARGET_KEYS[self.profile.kind]))


def connect(settings: Settings, started: str | None = None) -> ConfiguredAgent:
    """The agent that the settings name, or that the start-up hook `started`. Nothing is sent to it yet."""
    name, profile = resolve_profile(settings, started)
    return ConfiguredAgent(name, profile, _adapter(name, profile, settings))


def find_workspace(settings: Settings, id_or_url: str) -> tuple["WorkspaceAgent", str]:
    """The agent that holds a workspace, and the workspace's id.

    A URL may come from a stranger's comment, so it is never fetched: its origin picks a configured agent.
    """
    from pytest_replayer.agents.workspace import WorkspaceAgent

    id = id_or_url.strip()
    name, profile = _profiles_serving(id, settings)[0] if _is_url(id) else resolve_profile(settings)
    if profile.kind != "workspace":
        raise SettingsError(
            f"`{masking.mask(id)}` is taken for a workspace id, but the agent `{name}` has no workspaces: "
            f"its kind is `{profile.kind}`. Name an agent of the kind `workspace`."
        )
    agent = WorkspaceAgent(_headers(name, profile, settings), profile, settings)
    return agent, agent.id_in(id) if _is_url(id) else id


def holder_of(settings: Settings, id_or_url: str) -> str:
    """The value of the setting `agent` under which a workspace's results belong. A URL overrules it."""
    if not _is_url(given := id_or_url.strip()):
        return settings.agent
    serving = _profiles_serving(given, settings)
    if settings.agent and resolve_profile(settings) in serving:
        return settings.agent
    if len(serving) > 1:
        raise SettingsError(
            f"the profiles {' and '.join(name for name, _ in serving)} have this workspace's address. "
            "Name the one that it belongs to with --replayer-agent (--agent to `replayer`)."
        )
    return serving[0][0]


def resolve_profile(settings: Settings, started: str | None = None) -> tuple[str, Profile]:
    """The agent's name and profile. `KIND:TARGET` gets a profile of defaults, named after its kind.

    `started` is what the start-up hook gave: an address or KIND:TARGET, in place of the profile's own.
    """
    if started and not settings.agent:
        return _named_after_its_kind(_moved(Profile(), started))
    name, profile = _named(settings)
    return name, _moved(profile, started) if started else profile


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _named(settings: Settings) -> tuple[str, Profile]:
    spec = settings.agent.strip()
    if spec in settings.profiles:
        return spec, settings.profiles[spec]
    if profile := _pointed_at(spec, Profile()):
        return _named_after_its_kind(profile)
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
    word, kinds = spec.partition(":")[0], ", ".join(TARGET_KEYS)
    raise settings.error_at(
        spec,
        f"the agent `{masking.mask(word)}` is neither a profile nor one of the kinds {kinds}."
        f"{did_you_mean(word, [*settings.profiles, *TARGET_KEYS]) or known}",
    )


def _named_after_its_kind(profile: Profile) -> tuple[str, Profile]:
    if profile.kind in HTTP_KINDS and os.environ.get(TOKEN_VARIABLE, "").strip():
        profile = profile.replace(token_env=TOKEN_VARIABLE)
    return profile.kind, profile


def _pointed_at(spec: str, profile: Profile) -> Profile | None:
    """The profile with the kind and target of `KIND:TARGET`, if that is what `spec` is."""
    word, _, target = spec.partition(":")
    kind = word.strip().lower()
    return profile.replace(kind=kind, **{TARGET_KEYS[kind]: target.strip()}) if kind in TARGET_KEYS else None


def _moved(profile: Profile, url: str) -> Profile:
    if moved := _pointed_at(url, profile):
        return moved
    if not _is_url(url) or profile.kind not in HTTP_KINDS:
        raise SettingsError(
            f"pytest_replayer_start_agent returned `{masking.mask(url)}`. "
            f"It must return KIND:TARGET, or a URL for an agent of the kinds {', '.join(HTTP_KINDS)}."
        )
    return profile.replace(url=url)


def _profiles_serving(url: str, settings: Settings) -> list[tuple[str, Profile]]:
    """Of the workspace agents at the URL's origin, those whose path fits best, the current one first."""
    from pytest_replayer.base.connections import origin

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

    best = max(map(fit, serving))
    return [candidate for candidate in serving if fit(candidate) == best]


def _adapter(name: str, profile: Profile, settings: Settings) -> AgentAdapter:
    if profile.kind == "workspace":
        from pytest_replayer.agents.workspace import WorkspaceAgent

        return WorkspaceAgent(_headers(name, profile, settings), profile, settings)
    if profile.kind == "openai":
        from pytest_replayer.agents.openai import ChatAgent

        return ChatAgent(_headers(name, profile, settings), profile, settings)
    if profile.kind == "a2a":
        from pytest_replayer.agents.a2a import A2aAgent

        return A2aAgent(_headers(name, profile, settings), profile, settings)
    if profile.kind == "python":
        from pytest_replayer.agents.python import from_profile

        return from_profile(name, profile, settings)
    from pytest_replayer.agents.command import CommandAgent

    return CommandAgent(profile.token(settings.root), profile, settings)


def _headers(name: str, profile: Profile, settings: Settings) -> dict[str, str]:
    """What goes with each request to the profile's address."""
    if not profile.url:
        raise SettingsError(
            f"the agent `{name}` has no address. Set `url` in its profile, or write {profile.kind}:URL."
        )
    masking.remember_url(profile.url)
    return profile.headers_with_token(settings.root)
