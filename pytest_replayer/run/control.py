"""Starting a run's control, or a version for blame. One that may be the change in disguise is refused."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from pytest_replayer.agents.command import CommandAgent
from pytest_replayer.agents.connect import ConfiguredAgent, connect, resolve_profile
from pytest_replayer.agents.control.agent import require_handed_skill
from pytest_replayer.agents.control.checkout_copy import CheckoutCopy, copy_checkout
from pytest_replayer.agents.control.skill_version import SkillVersion, skill_at
from pytest_replayer.agents.current_root import only_root
from pytest_replayer.agents.revision import profile_hash
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.masking import mask
from pytest_replayer.results.records import AgentInfo
from pytest_replayer.run.setup import ControlSetup, StartHook
from pytest_replayer.settings import HTTP_KINDS, TARGET_KEYS, Profile, Settings

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_ITSELF = "so it would duel itself"


@dataclass(frozen=True)
class StartedControl:
    info: AgentInfo
    setup: ControlSetup
    profile: Profile


class Control(Protocol):
    def start(self, under_test: ConfiguredAgent | None, url: str | None) -> StartedControl:
        """`under_test` is None for the fixture's agent, and `url` is what the hook gave for it."""


def plan_control(
    settings: Settings, spec: str, hook: StartHook, until_exit: ExitStack, *, in_workspace: bool
) -> Control:
    """Refuses what is known to be wrong before any agent has been started."""
    word, colon, ref = spec.partition(":")
    if not (colon and word.strip().lower() == "git") or spec in settings.profiles:
        return _NamedControl(settings, spec, hook)
    if in_workspace:
        raise SettingsError(
            "--replayer-workspace uses an agent that runs already, and cannot give it another skill. "
            "Drop one of the options, or name a profile as the control."
        )
    return _GitControl(settings, spec, ref.strip(), hook, until_exit)


class _NamedControl:
    def __init__(self, settings: Settings, spec: str, hook: StartHook) -> None:
        self._spec, self._hook, self._under_test = spec, hook, settings
        self._settings = settings.replace(agent=spec)
        self._written = resolve_profile(self._settings)[1]

    def start(self, under_test: ConfiguredAgent | None, url: str | None) -> StartedControl:
        if under_test and self._spec == self._under_test.agent.strip():
            raise SettingsError(f"that is the agent under test, {_ITSELF}. Name another, or git:REF.")
        # A hook that pays no heed to `profile` would start the agent under test once more.
        started = self._hook.start_control("profile", self._spec, self._settings.root.absolute())
        control = connect(self._settings, started)
        if under_test and self._is_same(control, under_test):
            raise SettingsError(
                f"it is the same as the agent under test, {_ITSELF}. Name another, or git:REF."
            )
        info = AgentInfo(
            name=mask(self._spec),
            kind=control.profile.kind,
            target=control.target,
            verified=started is not None,
            profile_hash=profile_hash(self._written),
        )
        return StartedControl(info, ControlSetup(agent=self._spec, url=started), control.profile)

    def _is_same(self, control: ConfiguredAgent, under_test: ConfiguredAgent) -> bool:
        """At one address, only two profiles that say so can ask for two agents: by a model, or a token."""
        one, other = control.profile, under_test.profile
        if _address(one) != _address(other):
            return False
        if one.kind == "python" or not {control.name, under_test.name} <= self._settings.profiles.keys():
            return True
        unimportant = {"url", "command", "timeout", "side_by_side", "revision_command", "shows_calls"}
        return one.model_dump(exclude=unimportant) == other.model_dump(exclude=unimportant)


class _GitControl:
    def __init__(
        self, settings: Settings, spec: str, ref: str, hook: StartHook, until_exit: ExitStack
    ) -> None:
        self._settings, self._spec, self._hook, self._until_exit = settings, spec, hook, until_exit
        self._skill = skill_at(settings, ref)

    def start(self, under_test: ConfiguredAgent | None, url: str | None) -> StartedControl:
        skill = self._skill
        info = AgentInfo(
            name=mask(self._spec), kind="python", revision=skill.commit, verified=True, skill_hash=skill.hash
        )
        setup = ControlSetup(agent=self._settings.agent, url=url, skill=skill)
        if under_test is None:
            return StartedControl(info, setup, Profile(kind="python"))
        is_server = under_test.profile.kind in HTTP_KINDS
        if (is_server or url) and self._hook.reads("root"):
            start = partial(self._hook.start_control, "root", self._settings.agent)
            _start_from_copy(self._settings, setup, start, self._until_exit)
        control = under_test if setup.url == url else connect(self._settings, setup.url)
        started_apart = setup.url is not None and _address(control.profile) != _address(under_test.profile)
        if (is_server or control.profile.kind in HTTP_KINDS) and not started_apart:
            raise self._server_refusal(setup.url)
        _require_handed(self._settings, control, setup)
        info.kind, info.target = control.profile.kind, control.target
        return StartedControl(info, setup, control.profile)

    def _server_refusal(self, url: str | None) -> SettingsError:
        if not self._hook.reads("root"):
            problem = "the agent is a server, and no pytest_replayer_start_agent uses the argument `root`"
        elif url:
            problem = "pytest_replayer_start_agent gave the same address for both"
        else:
            problem = "pytest_replayer_start_agent started no agent for it"
        return SettingsError(
            f"{problem}, {_ITSELF}. Have that hook take `root`, with no default, and start the agent on a "
            "free port with the skill below that folder. Or name a deployed agent as the control."
        )


def start_version(
    settings: Settings, skill: SkillVersion, hook: StartHook, until_exit: ExitStack, *, from_fixture: bool
) -> ControlSetup:
    """Starts the agent under test itself with another version of the skill, for `replayer blame`."""
    setup = ControlSetup(agent=settings.agent, skill=skill)
    if hook.reads("root"):
        _start_from_copy(settings, setup, partial(hook.start, settings.agent), until_exit)
    else:
        setup.url = hook.start(settings.agent, settings.root.absolute())
    kind = "python" if from_fixture else resolve_profile(settings, setup.url)[1].kind
    if kind == "python":
        setup.python_in = setup.started_in or str(_copy_until_exit(settings, skill, until_exit).top)
        until_exit.enter_context(only_root(Path(setup.python_in) / skill.project))
        return setup
    if kind in HTTP_KINDS and not (setup.url and setup.started_in):
        raise SettingsError(
            "the agent is a server that no pytest_replayer_start_agent starts from its argument `root`, so "
            "it cannot be given another version of the skill. Have that hook start the agent with the skill "
            "below `root`, or name an agent that runs from the checkout with --agent."
        )
    _require_handed(settings, connect(settings, setup.url), setup)
    return setup


def _start_from_copy(
    settings: Settings, setup: ControlSetup, start: Callable[[Path], str | None], until_exit: ExitStack
) -> None:
    assert setup.skill
    copy = _copy_until_exit(settings, setup.skill, until_exit)
    setup.url, setup.started_in = start(copy.root), str(copy.top)
    copy.refuse_imported()


def _copy_until_exit(settings: Settings, skill: SkillVersion, until_exit: ExitStack) -> CheckoutCopy:
    copy, folder = copy_checkout(settings, skill)
    until_exit.callback(folder.remove)
    return copy


def _require_handed(settings: Settings, agent: ConfiguredAgent, setup: ControlSetup) -> None:
    assert setup.skill
    names_the_copy = setup.started_in and setup.started_in in agent.profile.command
    if isinstance(agent.adapter, CommandAgent) and not names_the_copy:
        require_handed_skill(agent.adapter, settings, setup.skill)


def _address(profile: Profile) -> tuple[object, ...]:
    """Equal for two spellings of one address or command."""
    if profile.kind not in HTTP_KINDS:
        return profile.kind, *getattr(profile, TARGET_KEYS[profile.kind]).split()
    parts = urlsplit(profile.url)
    host = "localhost" if parts.hostname in _LOOPBACK else parts.hostname
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return host, parts.port or (443 if parts.scheme == "https" else 80), path, parts.query
