"""The side of a run that plays cases: pytest's only process, or one of xdist's workers."""

import os
from collections.abc import Callable, Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

from pytest_replayer.agents.adapter import AgentAdapter
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.plugin.manifest import Manifest
from pytest_replayer.plugin.memory import long_lived
from pytest_replayer.reports.terminal import failure_text
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.case_runner import CaseRunner
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.start import needs_judge
from pytest_replayer.settings import load_settings

if TYPE_CHECKING:
    from pytest_replayer.plugin.collect import CaseItem
    from pytest_replayer.plugin.concurrency import Concurrent

NAME = "replayer-player"


class Player:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suite: Path | None = None
        self._refusal = ""
        self._has_fixture = False
        self._ledger: Ledger | None = None
        self._project: Project | None = None
        self._concurrent: Concurrent | None = None

    @staticmethod
    def of(config: pytest.Config) -> "Player":
        if not config.pluginmanager.has_plugin(NAME):
            config.pluginmanager.register(Player(config), NAME)
        return cast(Player, config.pluginmanager.get_plugin(NAME))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        cases = _cases_in(items)
        wanted = self._config.option.keyword.strip()
        # As a substring, TCOC-5140 would also select TCOC-51401.
        exact = [item for item in cases if item.name == wanted]
        if exact := exact or [item for item in cases if item.name.lower() == wanted.lower()]:
            self._keep(items, exact)
            self._config.option.keyword = ""
        yield
        cases = _cases_in(items)
        suites = sorted({item.path.parent.parent for item in cases})
        if len(suites) > 1:
            self._refusal = f"a run has one suite, and these are {' and '.join(map(str, suites))}. Name one."
        self._suite = suites[0] if suites else None
        self._has_fixture = bool(cases) and "_replayer_agent_from_settings" not in cases[0].fixturenames
        if shard := self._config.getoption("replayer_shard"):
            # By name alone: machines that know different durations must still agree.
            others = set(cases) - set(sorted(cases, key=lambda item: item.name)[shard[0] - 1 :: shard[1]])
            self._keep(items, [item for item in items if item not in others])

    def _keep(self, items: list[pytest.Item], kept: list[Any]) -> None:
        chosen = set(kept)
        self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = kept

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        config = self._config
        dry = config.option.collectonly or config.getoption("setuponly", False)
        stops = session.testsfailed and not config.option.continue_on_collection_errors
        if self._suite is None or dry:
            return (yield)
        cases = _cases_in(session.items)
        manifest = self._manifest(self._suite, cases)
        if hasattr(config, "workerinput"):
            from pytest_replayer.plugin.link import RemoteLedger
            from pytest_replayer.plugin.scheduling import Fillers

            # Ahead of xdist's own news of the collection, on which the controller starts the run.
            self._ledger = RemoteLedger(config.workerinput["replayer"], manifest)
            config.pluginmanager.register(Fillers())
            return (yield)
        yield
        if (
            stops
            or config.getoption("showfixtures", False)
            or config.getoption("show_fixtures_per_test", False)
        ):
            return None
        from pytest_replayer.plugin.controller import Controller

        if config.getoption("replayer_concurrency"):
            from pytest_replayer.plugin.concurrency import Concurrent

            self._concurrent = Concurrent(config, cases)
        controller = Controller(session, manifest, slots=config.getoption("replayer_concurrency") or 1)
        self._ledger, self._project = controller.ledger, controller.project
        if self._concurrent:
            self._concurrent.order(session.items, controller.expected)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        # pytest's last scans look for what ordinary tests left behind, so with those they must stay.
        only_cases = len(_cases_in(session.items)) == len(session.items)
        with long_lived(len(session.items) * only_cases):
            return (yield)

    def _manifest(self, suite: Path, cases: list["CaseItem"]) -> Manifest:
        root = self._config.rootpath
        folders = [
            folder for folder in (*reversed(suite.parents), suite) if root in (folder, *folder.parents)
        ]
        return Manifest(
            suite=os.path.relpath(suite, root),
            nodes={item.nodeid: item.name for item in cases},
            judged=[item.name for item in cases if needs_judge(item.case)],
            has_fixture=self._has_fixture,
            conftests=[os.path.relpath(p, root) for f in folders if (p := f / "conftest.py").is_file()],
            refusal=self._refusal,
        )

    @cached_property
    def _runner(self) -> CaseRunner:
        assert self._ledger is not None
        project = self._project or Project(load_settings(self._suite, **self._ledger.plan().options))
        return CaseRunner(project, self._ledger)

    @cached_property
    def _configured_agent(self) -> AgentAdapter:
        from pytest_replayer.agents.connect import connect

        project, plan = self._runner.project, self._runner.plan
        if plan.workspace:
            from pytest_replayer.run.reuse import ReusingAgent

            return ReusingAgent(project, plan.workspace)
        return connect(project.settings, plan.url).adapter

    def _agent(self, item: "CaseItem") -> AgentAdapter:
        if not self._runner.plan.from_fixture:
            return self._configured_agent
        from pytest_replayer.agents.python import from_fixture

        return from_fixture(item.funcargs["replayer_agent"])

    def set_up(self, item: "CaseItem", fill_fixtures: Callable[[], None]) -> None:
        try:
            item.result = result = self._play(item, fill_fixtures)
        except ReplayerError as error:
            raise pytest.fail.Exception(
                f"{item.name} could not be measured: {error}", pytrace=False
            ) from None
        item.user_properties += _properties(result)
        if result.outcome == "skipped":
            pytest.skip(result.reason)
        if result.outcome == "error":
            pytest.fail(self._text(result), pytrace=False)

    def _play(self, item: "CaseItem", fill_fixtures: Callable[[], None]) -> CaseResult:
        runner = self._runner
        if result := runner.gate.without_running(item.case):
            runner.ledger.finish_case(result)
            return result
        fill_fixtures()
        agent = self._agent(item)
        result = self._concurrent.result(item, runner, agent) if self._concurrent else None
        return result or runner.run(item.case, agent)

    def assert_result(self, item: "CaseItem") -> None:
        assert item.result is not None
        if item.result.outcome == "failed":
            pytest.fail(self._text(item.result), pytrace=False)
        if item.result.outcome == "known":
            excuses = dict.fromkeys(check.excuse for check in item.result.checks if check.status != "met")
            pytest.xfail(", ".join(filter(None, excuses)))

    def _text(self, result: CaseResult) -> str:
        plan = self._runner.plan
        return failure_text(result, plan.info, Path(plan.folder))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if getattr(item, "result", None) and report.skipped and isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])  # the case's file, not ours
        return report


def _cases_in(items: list[pytest.Item]) -> list["CaseItem"]:
    from pytest_replayer.plugin.collect import CaseItem

    return [item for item in items if isinstance(item, CaseItem)]


def _properties(result: CaseResult) -> list[tuple[str, object]]:
    """For JUnit XML."""
    boxes = [
        (
            f"checkbox {number}",
            f"{check.status}{'' if check.round is None else f' in round {check.round}'}: {check.text}",
        )
        for number, check in enumerate(result.checks, 1)
    ]
    return [("outcome", result.outcome), ("trials", result.trials), ("follow_ups", result.follow_ups), *boxes]
