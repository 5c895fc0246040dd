"""The side of a run that puts cases to the agent: pytest's only process, or one of xdist's workers."""

import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pytest

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.plugin.junit import case_properties
from pytest_replayer.plugin.output import CaseOutput
from pytest_replayer.plugin.team_hooks import around_trial
from pytest_replayer.reports.terminal import failure_text
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.agents import Agents, RunAgents
from pytest_replayer.run.case_runner import CaseRunner, Host
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.settings import load_settings

WORKER = pytest.StashKey["CaseWorker"]()  # on the config
RESULT = pytest.StashKey[CaseResult]()  # on a case's item


class CaseWorker:
    _in_threads = False

    def __init__(
        self, session: pytest.Session, suite: Path, ledger: Ledger, project: Project | None = None
    ) -> None:
        """An xdist worker has no `project` yet: it needs the options that the controller will resolve."""
        self._config, self._hooks = session.config, session.gethookproxy(suite)
        self._suite, self._ledger, self._project = suite, ledger, project
        # Not properties: pytest 8 reads every attribute of a new plugin, and the run may not have begun.
        self._runner = cache(self._open_runner)
        self._agents = cache(lambda: RunAgents(self._runner().project, self._runner().setup))
        self._for_suite: list[tuple[Case, WantedTrial]] = []  # what the item that runs again is to play
        self._output = CaseOutput(self._config)
        self._config.stash[WORKER] = self
        self._config.pluginmanager.register(self)

    def _open_runner(self) -> CaseRunner:
        setup, runner = self._ledger.setup(), CaseRunner
        project = self._project or Project(load_settings(self._suite, **setup.options))
        if setup.recording:
            from pytest_replayer.run.recording import RecordingRunner

            runner = RecordingRunner
        elif setup.probe:
            from pytest_replayer.blame.probe_runner import ProbeRunner

            runner = ProbeRunner
        host = Host(
            partial(around_trial, self._hooks),
            self._output.secrets,
            has_trial_hook=bool(self._hooks.pytest_replayer_trial.get_hookimpls()),
            in_threads=self._in_threads,
            has_peers=getattr(self._config, "workerinput", {}).get("workercount", 1) > 1,
        )
        return runner(project, self._ledger, host)

    def set_up(self, item: pytest.Function, case: Case, fill_fixtures: Callable[[], None]) -> None:
        """Runs the case, and ends the item if it was skipped or is an error."""
        if self._for_suite:
            self._play_for_suite(item, fill_fixtures)
            return
        try:
            item.stash[RESULT] = result = self._result(item, case, fill_fixtures)
        except ReplayerError as error:
            raise pytest.fail.Exception(f"{case.id} could not be measured: {error}", pytrace=False) from None
        item.user_properties += case_properties(result)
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
        return self._run(case, self._agents_of(item))

    def _agents_of(self, item: pytest.Function) -> Agents:
        return self._agents().of_case(item.funcargs["replayer_agent"])

    def _run(self, case: Case, agents: Agents) -> CaseResult:
        return self._runner().run(case, agents)

    def may_serve_suite(self) -> bool:
        try:
            return self._ledger.may_want_suite_trials()
        except ReplayerError:  # the run was refused, or its controller is gone
            return False

    def serve_suite(self, cases: Mapping[str, Case], run_again: Callable[[str], str]) -> None:
        """Plays this process's share of the suite's further trials, each within its case's fixtures."""
        with suppress(ReplayerError):  # the run was refused, or its controller is gone
            while wanted := self._ledger.take_suite_trials(sys.maxsize if self._in_threads else 1):
                for group in self._sharing_fixtures(wanted):
                    if group[0].case in cases:
                        self._for_suite = [(cases[each.case], each) for each in group]
                        fault = run_again(group[0].case)
                        self._for_suite = []
                    else:
                        fault = f"{group[0].case} is not selected. Resume the run with all of its cases."
                    self._ledger.finish_suite_trials([each.case for each in group], fault)
                    if fault:
                        return

    def _sharing_fixtures(self, wanted: list[WantedTrial]) -> list[list[WantedTrial]]:
        return [[each] for each in wanted]

    def _play_for_suite(self, item: pytest.Function, fill_fixtures: Callable[[], None]) -> None:
        fill_fixtures()
        try:
            self._play(partial(self._runner().play_for_suite, self._for_suite, self._agents_of(item)))
        except ReplayerError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def _play(self, trials: Callable[[], None]) -> None:
        trials()

    def assert_result(self, item: pytest.Item) -> None:
        if self._for_suite:
            return
        result = item.stash[RESULT]
        if result.outcome == "failed":
            pytest.fail(self._failure_text(result), pytrace=False)
        if result.outcome == "known":
            excuses = dict.fromkeys(
                "below its record" if c.excuse == "duel" else c.excuse for c in result.checks
            )
            pytest.xfail(", ".join(filter(None, excuses)))

    def _failure_text(self, result: CaseResult) -> str:
        setup = self._runner().setup
        return failure_text(result, setup.info, Path(setup.folder))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if RESULT in item.stash and not self._for_suite:
            self._amend(report, item)
        return report

    def _amend(self, report: pytest.TestReport, item: pytest.Item) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])  # the case's file, not ours
