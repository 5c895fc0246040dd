"""`--replayer-concurrency`: a pool converses ahead, and pytest reports each case in its usual way.

What runs ahead cannot wait for anything that pytest does one test at a time. That is refused, not ignored.
"""

import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import pytest

from pytest_replayer.base.threads import in_background, wait_for
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.plugin.collect import CaseItem
from pytest_replayer.plugin.controller import Controller
from pytest_replayer.plugin.options import longest_first
from pytest_replayer.plugin.worker import RESULT, CaseWorker
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.agents import Agents
from pytest_replayer.run.slots import Slots

# pytest must look at these marks before a case starts, so such a case waits for its turn.
_DECIDING_MARKS = ("skip", "skipif", "xfail", "timeout", "usefixtures")
_OUR_FIXTURES = ("replayer_case", "replayer_agent")
# Beyond this many unfinished cases a slot, the judge is the bottleneck and more would only pile up.
CASES_PER_SLOT = 4

_current_case: ContextVar[str] = ContextVar("current_case", default="")


def refuse_setup_hooks(config: pytest.Config, suite: Path) -> None:
    conftests = {str(folder / "conftest.py") for folder in (suite, *suite.parents)}
    for hook in config.hook.pytest_runtest_setup.get_hookimpls():
        if hook.plugin_name in conftests:
            raise pytest.UsageError(
                f"--replayer-concurrency cannot wait for pytest_runtest_setup in {hook.plugin_name}. "
                "Use the hook pytest_replayer_trial, or `-n N` instead."
            )


class ConcurrentWorker(CaseWorker):
    _in_threads = True

    def __init__(self, session: pytest.Session, suite: Path, controller: Controller) -> None:
        super().__init__(session, suite, controller.ledger, controller.project)
        self._pool: Pool | None = None
        self._playing: Future[None] | None = None  # the suite's trials
        self._logs, self._progress = _CaseLogs(), controller.progress
        self._ahead = [
            item
            for item in session.items
            if isinstance(item, CaseItem) and not any(map(item.get_closest_marker, _DECIDING_MARKS))
        ]
        if longest_first(self._config):
            self._ahead.sort(key=lambda item: -controller.expected[item.name])
        # The pool's cases come first, so that no other test runs, and captures output, while they do.
        ahead = set(self._ahead)
        session.items[:] = [*self._ahead, *(item for item in session.items if item not in ahead)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        module = fixturedef.func.__module__
        each_case = fixturedef.scope not in ("session", "package")
        teams_own = module.rpartition(".")[2] == "conftest" or fixturedef.argname in _OUR_FIXTURES
        ours = module.startswith("pytest_replayer.")
        if self._pool is None and self._ahead and each_case and teams_own and not ours:
            pytest.exit(
                f"--replayer-concurrency cannot set up `{fixturedef.argname}` for each case. Give that "
                "fixture the session's scope, move it to the hook pytest_replayer_trial, or use `-n N`.",
                pytest.ExitCode.USAGE_ERROR,
            )

    def _run(self, case: Case, agents: Agents) -> CaseResult:
        """The pool starts with the first case, once the session's fixtures are set up."""
        if self._pool is None:
            self._logs.install()
            runner, option = self._runner(), self._config.option
            self._pool = Pool(
                [item.case for item in self._ahead if not runner.without_running(item.case)],
                lambda case: runner.run(case, agents),
                self._ledger.slots,
                most_unfinished=option.replayer_concurrency * CASES_PER_SLOT,
                max_failures=option.maxfail or 0,
            )
        result = self._pool.take(case)
        self._logs.hand_over(case.id)
        return result or super()._run(case, agents)

    def _sharing_fixtures(self, wanted: list[WantedTrial]) -> list[list[WantedTrial]]:
        ahead = {item.name for item in self._ahead}
        pooled = [each for each in wanted if each.case in ahead]
        others = super()._sharing_fixtures([each for each in wanted if each.case not in ahead])
        return [pooled, *others] if pooled else others

    def _play(self, trials: Callable[[], None]) -> None:
        """Off the main thread, as the pool's cases are, so that Ctrl-C lets them leave the trial hook."""
        self._playing = Future()
        wait_for(in_background(trials, self._playing))
        self._playing.result()

    def _amend(self, report: pytest.TestReport, item: pytest.Item) -> None:
        super()._amend(report, item)
        if report.when == "setup":
            report.duration = item.stash[RESULT].seconds  # not how long pytest happened to wait for it
        # Standard output belongs to the process, so nobody can tell which case printed it.
        report.sections = [
            (f"{title} (from any running case)" if "std" in title else title, text)
            for title, text in report.sections
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._pool is not None:
                self._pool.closed = True
                if self._config.hook.pytest_replayer_trial.get_hookimpls():
                    self._let_open_trials_leave(self._pool)
                self._logs.remove()

    def _let_open_trials_leave(self, pool: "Pool") -> None:
        """Only a trial's own thread can leave what it entered, and nothing can interrupt its turn."""
        if isinstance(sys.exception(), KeyboardInterrupt):
            self._ledger.stop("it was interrupted.")
            self._progress.lines(["replayer: open trials end with their turn. Ctrl-C again abandons them."])
        for future in pool.futures.values():
            wait_for(future)
        if self._playing and not self._playing.cancel():
            wait_for(self._playing)


class Pool:
    """Starts the cases in order. A case holds a slot only during a turn, so judging keeps no other waiting.

    The threads are daemons: Ctrl-C need not wait for an agent.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        run: Callable[[Case], CaseResult],
        slots: Slots,
        most_unfinished: int,
        max_failures: int,
    ) -> None:
        self._run_case, self._slots = run, slots
        self._unfinished = threading.Semaphore(most_unfinished)
        self.futures: dict[str, Future[CaseResult | None]] = {case.id: Future() for case in cases}
        self._failures: list[str] = []
        self._max_failures = max_failures
        self.closed = False  # no further case starts
        threading.Thread(target=self._dispatch, args=(cases,), daemon=True).start()

    def take(self, case: Case) -> CaseResult | None:
        """Wait for a case's result. None if the pool has not run it and will not."""
        future = self.futures.get(case.id)
        return future.result() if future and wait_for(future) else None

    def _dispatch(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self._unfinished.acquire()
            self._slots.reserve(case.id)
            if self.closed or 0 < self._max_failures <= len(self._failures):
                self._slots.release_all(case.id)
                self._unfinished.release()
                self.futures[case.id].set_result(None)
            else:
                threading.Thread(target=self._run, args=(case,), daemon=True).start()

    def _run(self, case: Case) -> None:
        _current_case.set(case.id)
        future = self.futures[case.id]
        try:
            result = self._run_case(case)
            if result.outcome in RED:
                self._failures.append(case.id)
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)
        finally:
            self._slots.release_all(case.id)
            self._unfinished.release()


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
        if case := _current_case.get():
            self._records[case].append(record)

    def hand_over(self, case: str) -> None:
        for record in self._records.pop(case, ()):
            for handler in self._pytests:
                if record.levelno >= handler.level:
                    handler.handle(record)


def _in_main_thread(record: logging.LogRecord) -> bool:
    return threading.current_thread() is threading.main_thread()
