"""The agents of a run, as a process that plays its trials reaches them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_replayer.agents.base import FIXTURE_AGENT, AgentAdapter
from pytest_replayer.agents.connect import connect, find_workspace, resolve_profile
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.run.project import Project
from pytest_replayer.run.setup import RunSetup
from pytest_replayer.settings import Profile

if TYPE_CHECKING:
    from pytest_replayer.agents.control.agent import SkillSwap


@dataclass(frozen=True)
class Agents:
    """Those of one case. Safe to use from many threads."""

    under_test: AgentAdapter
    profile: Profile
    control: AgentAdapter | None = None
    control_profile: Profile | None = None


class RunAgents:
    def __init__(self, project: Project, setup: RunSetup) -> None:
        self._settings, self._setup = project.settings, setup
        self._swap: SkillSwap | None = None
        if (swapped := setup.version or setup.control) and swapped.skill:
            from pytest_replayer.agents.control import agent

            self._swap = agent.SkillSwap(self._settings, swapped.skill, swapped.started_in, swapped.python_in)

    def of_case(self, fixture: object) -> Agents:
        """`fixture` is what the case's `replayer_agent` gave."""
        agents = self._of_fixture(fixture) if self._setup.from_fixture else self._configured
        if self._swap and self._setup.version:
            return Agents(self._swap.of(agents.under_test), agents.profile)
        if (setup := self._setup.control) is None:
            return agents
        control = agents if setup.skill and self._setup.from_fixture else self._control
        if self._swap:
            return Agents(
                agents.under_test, agents.profile, self._swap.of(control.under_test), control.profile
            )
        if self._setup.from_fixture and getattr(control.under_test, "agent", None) is fixture:
            raise SettingsError(
                "the control is the object that the `replayer_agent` fixture gives, so it would duel itself. "
                "Name another with --replayer-control, or git:REF."
            )
        return Agents(agents.under_test, agents.profile, control.under_test, control.profile)

    def _of_fixture(self, fixture: object) -> Agents:
        from pytest_replayer.agents.python import from_fixture

        profile = self._settings.profiles.get(FIXTURE_AGENT, Profile()).replace(kind="python")
        return Agents(from_fixture(fixture, self._settings), profile)

    @cached_property
    def _configured(self) -> Agents:
        settings, setup = self._settings, self._setup
        if setup.workspace:
            agent, workspace = find_workspace(settings, setup.workspace)
            agent.reuse = workspace
            return Agents(agent, resolve_profile(settings)[1])
        configured = connect(settings, setup.url)
        return Agents(configured.adapter, configured.profile)

    @cached_property
    def _control(self) -> Agents:
        """The control as it is configured, which for `git:REF` is without its skill yet."""
        assert self._setup.control
        configured = connect(self._settings.replace(agent=self._setup.control.agent), self._setup.control.url)
        return Agents(configured.adapter, configured.profile)
