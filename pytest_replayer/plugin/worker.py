"""The side of a run that puts cases to the agent: pytest's only process, or one of xdist's workers."""

from collections.abc import Callable, Generator
from functools import cache, partial
from pathlib import Path

import pytest

from pytest_replayer.agents.base import AgentAdapter
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Case
from pytest_replayer.plugin.output import CaseOutput
from pytest_replayer.plugin.team_hooks import around_trial
from pytest_replayer.reports.terminal import failure_text
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.agents import RunAgents
from pytest_replayer.run.case_runner import CaseRunner
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings

WORKER = pytest.StashKey["CaseWorker"]()  # on the config
RESULT = pytest.StashKey[CaseResult]()  # on a case's item


class CaseWorker:
    def __init__(
        self, session: pytest.Session, suite: Path, ledger: Ledger, project: Project | None = None
    ) -> None:
        """An xdist worker has no `project` yet: it needs the options that the controller will resolve."""
        self._config, self._hooks = session.config, session.gethookproxy(suite)
        self._suite, self._ledger, self._project = suite, ledger, project
        # Not properties: pytest 8 reads every attribute of a new plugin, and the run may not have begun.
        self._runner = cache(self._open_runner)
        self._agents = cache(lambda: RunAgents(self._runner().project, self._runner().setup))
        self._output = CaseOutput(self._config)
        self._config.stash[WORKER] = self
        self._config.pluginmanager.register(self)

    def _open_runner(self) -> CaseRunner:
        setup, runner = self._ledger.setup(), CaseRunner
        project = self._project or Project(load_settings(self._suite, **setup.options))
        if setup.recording:
            from pytest_replayer.run.recording import RecordingRunner

            runner = RecordingRunner
        return runner(project, self._ledger, partial(around_trial, self._hooks), self._output.secrets)

    def set_up(self, item: pytest.Function, case: Case, fill_fixtures: Callable[[], None]) -> None:
        """Runs the case, and ends the item if it was skipped or is an error."""
        try:
            item.stash[RESULT] = result = self._result(item, case, fill_fixtures)
        except ReplayerError as error:
            raise pytest.fail.Exception(f"{case.id} could not be measured: {error}", pytrace=False) from None
        item.user_properties += _junit_properties(result)
        if result.outcome == "skipped":
            pytest.skip(result.reason)
        if result.outcome == "error":
            pytest.fail(self._failure_text(result), pytrace=False)

    def _result(self, item: pytest.Function, case: Case, fill_fixtures: Callable[[], None]) -> CaseResult:
        runner = self._runner()
        if result := runner.without_running(case):
            self._ledger.finish_case(result)
            return result
        fill_fixtures()
        return self._run(case, self._agents().of_case(item.funcargs["replayer_agent"]).under_test)

    def _run(self, case: Case, agent: AgentAdapter) -> CaseResult:
        return self._runner().run(case, agent)

    def assert_result(self, item: pytest.Item) -> None:
        result = item.stash[RESULT]
        if result.outcome == "failed":
            pytest.fail(self._failure_text(result), pytrace=False)
        if result.outcome == "known":
            excuses = dict.fromkeys(check.excuse for check in result.checks if check.status != "met")
            pytest.xfail(", ".join(filter(None, excuses)))

    def _failure_text(self, result: CaseResult) -> str:
        setup = self._runner().setup
        return failure_text(result, setup.info, Path(setup.folder))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if RESULT in item.stash:
            self._amend(report, item)
        return report

    def _amend(self, report: pytest.TestReport, item: pytest.Item) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])  # the case's file, not ours


def _junit_properties(result: CaseResult) -> list[tuple[str, object]]:
    boxes = []
    for number, check in enumerate(result.checks, 1):
        when = "" if check.round is None else f" in round {check.round}"
        boxes.append((f"checkbox {number}", f"{check.status}{when}: {check.text}"))
    totals = [("outcome", result.outcome), ("trials", result.trials), ("follow_ups", result.follow_ups)]
    marks = [(name, "true") for name in ("on_snapshot", "expired") if getattr(result, name)]
    requests = [(f"not recorded {number}", request) for number, request in enumerate(result.unrecorded, 1)]
    return [*totals, *marks, *boxes, *requests]
