"""From a profile to an agent. A run imports only the kind that it uses."""

from dataclasses import dataclass

from pytest_replayer.agents.base import AgentAdapter
from pytest_replayer.agents.profiles import resolve_profile
from pytest_replayer.base import masking
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.tokens import read_token
from pytest_replayer.settings import TARGET_KEYS, Profile, Settings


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


def _adapter(name: str, profile: Profile, settings: Settings) -> AgentAdapter:
    if profile.kind == "workspace":
        from pytest_replayer.agents.workspace import WorkspaceAgent

        return WorkspaceAgent(request_headers(name, profile, settings), profile, settings)
    if profile.kind == "openai":
        from pytest_replayer.agents.openai import ChatAgent

        return ChatAgent(request_headers(name, profile, settings), profile)
    if profile.kind == "a2a":
        from pytest_replayer.agents.a2a import A2aAgent

        return A2aAgent(request_headers(name, profile, settings), profile)
    if profile.kind == "python":
        from pytest_replayer.agents.python import from_profile

        return from_profile(name, profile, settings)
    from pytest_replayer.agents.command import CommandAgent

    return CommandAgent(profile, settings)


def request_headers(name: str, profile: Profile, settings: Settings) -> dict[str, str]:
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
