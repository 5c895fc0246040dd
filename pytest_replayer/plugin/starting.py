"""From pytest's options and the collected suite to a run that has started."""

import dis
import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_replayer.agents.connect import holder_of
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.paths import relative_path
from pytest_replayer.base.team_code import TeamCodeError, catching_team_errors
from pytest_replayer.base.validation import Validated
from pytest_replayer.plugin import team_hooks
from pytest_replayer.results.store import Results
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.start import RunRequest, start_run
from pytest_replayer.settings import load_settings

# Each of these settings has an option, which is None unless it is given.
_SETTINGS = ("agent", "judge", "follow_ups", "trials", "max_turns", "judge_concurrency")
_VARIABLES = ("agent", "judge")  # those that the environment can give too
# The instructions that read an argument, or keep it for an inner function.
_READING = ("LOAD_FAST", "STORE_FAST_LOAD_FAST", "MAKE_CELL")


class CollectedSuite(Validated):
    """What collection tells the process that controls the run."""

    suites: list[str]  # the `cases` folders, relative to pytest's root; a run refuses more than one
    nodes: dict[str, str]  # the selected cases' ids, by node id
    judged: list[str]  # those that cannot run without a judge
    idle: list[str] = []  # those that are broken, incomplete or expired, and so cost nothing
    marked: list[str] = []  # those with a mark that may excuse or skip them
    has_fixture: bool  # a `replayer_agent` fixture is defined
    has_controller_hooks: bool  # a hook that the controller calls is implemented
    has_trial_hook: bool


def start(config: pytest.Config, collected: CollectedSuite) -> tuple[Project, Ledger]:
    suite, *others = (Path(os.path.normpath(config.rootpath / name)) for name in collected.suites)
    if others:
        names = " and ".join(map(str, [suite, *others]))
        raise ReplayerError(f"a run has one suite, and these are {names}. Name one.")
    if config.getoption("dist", "no") == "each":
        raise ReplayerError("--dist each would run every case on every worker. Use --replayer-trials N.")
    if collected.has_controller_hooks:
        team_hooks.load_conftests(config, suite)
    given = {name: config.getoption(f"replayer_{name}") for name in _SETTINGS}
    settings = load_settings(suite, **given)
    workspace = config.getoption("replayer_workspace") or ""
    if (holder := holder_of(settings, workspace)) != settings.agent:
        given["agent"] = settings.agent = holder
    project = Project(settings)
    recording, probe = config.getoption("replayer_record"), config.getoption("replayer_probe")
    if recording or probe:  # its trials are no measurement of the checkout, and are not kept
        project.results = Results(Path(recording or probe) / "results")
    shard = config.getoption("replayer_shard")
    chosen = given | {name: given[name] or os.environ.get(f"REPLAYER_{name.upper()}") for name in _VARIABLES}
    flags = [
        f"--replayer-{name.replace('_', '-')}={chosen[name]}"
        for name in ("agent", "judge", "follow_ups", "trials")
        if chosen[name] not in (None, "")
    ]
    control = "" if recording or probe else (config.getoption("replayer_control") or "").strip()
    if control:
        flags.append(f"--replayer-control={control}")
    if live := config.getoption("replayer_live"):
        flags.append("--replayer-live")
    request = RunRequest(
        selected=sorted(collected.nodes.values()),
        judged=collected.judged,
        from_fixture=collected.has_fixture and not chosen["agent"],
        shard=f"{shard[0]}/{shard[1]}" if shard else "",
        workspace=workspace,
        control=control,
        resume=config.getoption("replayer_resume"),
        reproduce=["pytest", f"{relative_path(suite)}/", *flags],
        live=live,
        confirm_all=config.getoption("replayer_confirm_all"),
        recording=recording,
        has_trial_hook=collected.has_trial_hook,
    )
    if probe:
        from pytest_replayer.blame.probe import read_probe

        request.probe, request.skill = probe, read_probe(Path(probe)).skill
    until_exit = ExitStack()
    config.add_cleanup(until_exit.close)
    return project, start_run(project, request, _StartHook(config), until_exit)


class _StartHook:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._hook = config, config.hook.pytest_replayer_start_agent

    def start(self, profile: str, root: Path) -> str | None:
        url: str | None = self._hook(config=self._config, profile=profile, root=root)
        return url

    def reads(self, argument: str) -> bool:
        return any(_reads(each, argument) for each in self._hook.get_hookimpls())

    def start_control(self, argument: str, profile: str, root: Path) -> str | None:
        heedless = [each.plugin for each in self._hook.get_hookimpls() if not _reads(each, argument)]
        hook = self._config.pluginmanager.subset_hook_caller(self._hook.name, heedless)
        try:
            with _keeping_surroundings(), catching_team_errors():
                url: str | None = hook(config=self._config, profile=profile, root=root)
        except TeamCodeError as error:
            raise ReplayerError(f"called for the control, {self._hook.name} raised {error}") from None
        return url


@contextmanager
def _keeping_surroundings() -> Iterator[None]:
    """A variable or working folder that is set for the control would reach the agent under test too."""
    variables, modules = dict(os.environ), list(sys.path)
    try:
        with chdir("."):
            yield
    finally:
        sys.path[:] = modules
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)


def _reads(implementation: Any, argument: str) -> bool:
    """Many hooks name an argument only because the manual's example does, and start one agent regardless."""
    if argument not in implementation.argnames:
        return False
    for instruction in dis.get_instructions(inspect.unwrap(implementation.function)):
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        if argument in names and instruction.opname.startswith(_READING):
            return True
    return False
