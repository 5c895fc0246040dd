"""`--replayer-concurrency`: a pool converses ahead, and pytest reports each case in its usual way.

What runs ahead cannot wait for anything that pytest does one test at a time. That is refused, not ignored.
"""

from __future__ import annotations

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_replayer.agents.adapter import AgentAdapter
    from pytest_replayer.plugin.collect import CaseItem
    from pytest_replayer.results.records import CaseResult
    from pytest_replayer.run.case_runner import CaseRunner
    from pytest_replayer.run.pool import Pool

_DECIDING_MARKS = ("skip", "skipif", "xfail", "timeout", "usefixtures")
_OURS = ("replayer_case", "replayer_agent")


def refuse_options(config: pytest.Config) -> None:
    clashes = {
        "-n and --tx": config.getoption("numprocesses", None) or config.getoption("tx", None),
        "--pdb and --trace": config.getoption("usepdb", False) or config.getoption("trace", False),
        "--stepwise": config.getoption("stepwise", False) or config.getoption("stepwise_skip", False),
    }
    for name, given in clashes.items():
        if given:
            raise pytest.UsageError(
                f"--replayer-concurrency cannot be combined with {name}. Drop one of them."
            )
    if config.pluginmanager.has_plugin("timeout"):
        limits = (config.getoption("timeout"), os.environ.get("PYTEST_TIMEOUT"), config.getini("timeout"))
        if float(next((limit for limit in limits if limit not in (None, "")), 0)):
            raise pytest.UsageError(
                "--replayer-concurrency cannot honour pytest-timeout, which times one test at a time. "
                "Pass --timeout=0, and set `timeout` in the agent's profile."
            )


class Concurrent:
    def __init__(self, config: pytest.Config, items: list[CaseItem]) -> None:
        for hook in config.hook.pytest_runtest_setup.get_hookimpls():
            if hook.plugin_name.endswith("conftest.py") and items and _applies(hook.plugin_name, items[0]):
                raise pytest.UsageError(
                    f"--replayer-concurrency cannot wait for pytest_runtest_setup in {hook.plugin_name}. "
                    "Use `-n N` instead."
                )
        self._config = config
        # pytest must look at these marks before the case starts, so such a case waits for its turn.
        self._ahead = [
            item for item in items if not any(m.name in _DECIDING_MARKS for m in item.iter_markers())
        ]
        self._pool: Pool | None = None
        self._logs = _CaseLogs()
        config.pluginmanager.register(self)

    def order(self, items: list[pytest.Item], expected: Mapping[str, float]) -> None:
        """Cases come first, so that no other test runs, and captures output, while the pool does."""
        from pytest_replayer.plugin.options import longest_first

        if longest_first(self._config):
            self._ahead.sort(key=lambda item: -expected[item.name])
        ahead = set(self._ahead)
        items[:] = [*self._ahead, *(item for item in items if item not in ahead)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> None:
        each_case = fixturedef.scope not in ("session", "package")
        teams_own = fixturedef.func.__module__.rpartition(".")[2] == "conftest" or fixturedef.argname in _OURS
        ours = fixturedef.func.__module__.startswith("pytest_replayer.")
        if self._pool is None and self._ahead and each_case and teams_own and not ours:
            pytest.exit(
                f"--replayer-concurrency cannot set up `{fixturedef.argname}` for each case. "
                "Give that fixture the session's scope, or use `-n N` instead.",
                pytest.ExitCode.USAGE_ERROR,
            )

    def result(self, item: CaseItem, runner: CaseRunner, agent: AgentAdapter) -> CaseResult | None:
        """The pool starts with the first case, once the session's fixtures are set up."""
        if self._pool is None:
            from pytest_replayer.run.pool import Pool

            self._logs.install()
            cases = [ahead.case for ahead in self._ahead if not runner.gate.without_running(ahead.case)]
            slots, max_failures = (
                self._config.getoption("replayer_concurrency"),
                self._config.option.maxfail or 0,
            )
            self._pool = Pool(cases, lambda case, slot: runner.run(case, agent, slot), slots, max_failures)
        result = self._pool.take(item.case)
        self._logs.hand_over(item.name)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if result := getattr(item, "result", None):
            if report.when == "setup":
                report.duration = result.seconds  # not how long pytest happened to wait for it
            # Standard output belongs to the process, so nobody can tell which case printed it.
            report.sections = [
                (f"{title} (from any running case)" if "std" in title else title, text)
                for title, text in report.sections
            ]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._pool is not None:
                self._pool.close()
                self._logs.remove()


def _applies(conftest: str, item: pytest.Item) -> bool:
    return any(str(folder / "conftest.py") == conftest for folder in item.path.parents)


class _CaseLogs(logging.Handler):
    """Holds each case's log records until pytest is capturing for that case."""

    def __init__(self) -> None:
        super().__init__()
        self._records: dict[str, list[logging.LogRecord]] = defaultdict(list)
        self._pytests: list[logging.Handler] = []

    def install(self) -> None:
        root = logging.getLogger()
        self._pytests = [
            handler for handler in root.handlers if type(handler).__name__ == "LogCaptureHandler"
        ]
        for handler in self._pytests:
            handler.addFilter(_in_main_thread)
        root.addHandler(self)

    def remove(self) -> None:
        logging.getLogger().removeHandler(self)
        for handler in self._pytests:
            handler.removeFilter(_in_main_thread)

    def emit(self, record: logging.LogRecord) -> None:
        from pytest_replayer.run.pool import current_case

        if case := current_case.get():
            self._records[case].append(record)

    def hand_over(self, case: str) -> None:
        for record in self._records.pop(case, ()):
            for handler in self._pytests:
                if record.levelno >= handler.level:
                    handler.handle(record)


def _in_main_thread(record: logging.LogRecord) -> bool:
    return threading.current_thread() is threading.main_thread()
