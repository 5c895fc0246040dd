"""What the process that starts a run tells those that play it."""

from pathlib import Path
from typing import Protocol

from pytest_replayer.agents.control.skill_version import SkillVersion
from pytest_replayer.base.validation import Validated
from pytest_replayer.results.records import RunInfo


class StartHook(Protocol):
    """The team's `pytest_replayer_start_agent`. Each start gives the agent's address if it started one."""

    def start(self, profile: str, root: Path) -> str | None: ...

    def reads(self, argument: str) -> bool:
        """Whether an implementation makes use of that argument."""

    def start_control(self, argument: str, profile: str, root: Path) -> str | None:
        """Calls only the implementations that read `argument`, which tells the control apart."""


class ControlSetup(Validated):
    agent: str  # as the setting `agent` would name it
    url: str | None = None  # from the start-up hook
    skill: SkillVersion | None = None  # for `git:REF`
    started_in: str = ""  # the top of the copy that the hook was given
    python_in: str = ""  # the top of the copy that a Python agent's `root()` gives throughout


class RunSetup(Validated):
    """What every worker of a run must agree on."""

    info: RunInfo
    folder: str
    options: dict[str, str | int]  # settings as the controller resolved them
    url: str | None = None  # from the start-up hook
    from_fixture: bool = False
    workspace: str = ""
    control: ControlSetup | None = None
    resumed: bool = False
    source_urls: dict[str, str] = {}  # of the sources that moved with the agent
    recording: str = ""  # the folder for each case's outcome, if the run takes snapshots
    probe: str = ""  # the folder in which `replayer blame` waits for the outcome
    version: ControlSetup | None = None  # the version of the skill that blame gives the agent under test

    @property
    def is_kept(self) -> bool:
        """Whether the run measures the checkout's agent, and so goes to `results/`."""
        return not (self.recording or self.probe)
