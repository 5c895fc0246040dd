"""The agents of a run, as a process that plays its trials reaches them."""

from dataclasses import dataclass
from functools import cached_property

from pytest_replayer.agents.base import FIXTURE_AGENT, AgentAdapter
from pytest_replayer.agents.connect import connect, find_workspace, resolve_profile
from pytest_replayer.run.project import Project
from pytest_replayer.run.setup import RunSetup
from pytest_replayer.settings import Profile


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

    def of_case(self, fixture: object) -> Agents:
        """`fixture` is what the case's `replayer_agent` gave."""
        if not self._setup.from_fixture:
            return self._configured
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
