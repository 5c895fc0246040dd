"""What a process does after its last test, with the session's fixtures still set up: the suite's trials.

pytest tears the session down with an item that has no successor, so the last is a filler that does nothing.
"""

from collections.abc import Callable, Generator
from contextlib import nullcontext
from functools import partial

import pytest
from _pytest.runner import runtestprotocol

from pytest_replayer.plugin.collect import CaseItem
from pytest_replayer.plugin.worker import CaseWorker


class _Filler(pytest.Item):
    def runtest(self) -> None:
        raise AssertionError("a filler is never run")


class AfterCases:
    def __init__(self, worker: CaseWorker, after_last_test: Callable[[], None] = lambda: None) -> None:
        self._worker, self._after_last_test = worker, after_last_test
        # The last item, if a filler kept the session set up after it.
        self._before_filler: pytest.Item | None = None
        self._filler: _Filler | None = None
        self._unreported: list[pytest.TestReport] | None = None  # of an item that runs again

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._filler = filler = _Filler.from_parent(session, name="filler")
        session.items.append(filler)
        try:
            result = yield
            self._after_last_test()
            if not (session.shouldfail or session.shouldstop):
                items = {item.name: item for item in session.items if isinstance(item, CaseItem)}
                cases = {name: item.case for name, item in items.items()}
                self._worker.serve_suite(cases, lambda name: self._run_again(items[name], filler))
            if self._before_filler is not None:
                session.items[-1] = self._before_filler  # xdist takes a report only of the current item
                _tear_down_session(self._before_filler)
            return result
        finally:
            session.items.pop()

    def _run_again(self, item: pytest.Item, filler: _Filler) -> str:
        """Sets the item up and tears it down as before, and reports nothing. Gives what went wrong."""
        reports: list[pytest.TestReport] = []
        self._unreported = reports
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=filler)
        finally:
            self._unreported = None
        stop = item.session.shouldfail or item.session.shouldstop or ""
        return next(filter(None, map(_fault, reports)), str(stop))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if isinstance(item, _Filler):
            return True
        if self._unreported is not None:
            self._unreported += runtestprotocol(item, log=False, nextitem=nextitem)
            return True
        if nextitem is None and self._worker.may_serve_suite():  # xdist's own schedulers send no filler
            self._before_filler = item
            return self._run_before_filler(item)
        self._before_filler = item if isinstance(nextitem, _Filler) else None
        return None

    def _run_before_filler(self, item: pytest.Item) -> bool:
        """Lets the other plugins run the item. Their wrappers are already around this call."""
        hooks = item.config.hook.pytest_runtest_protocol.get_hookimpls()
        done = [self, *(hook.plugin for hook in hooks if hook.wrapper or hook.hookwrapper)]
        protocol = item.config.pluginmanager.subset_hook_caller("pytest_runtest_protocol", done)
        protocol(item=item, nextitem=self._filler)
        return True


def _fault(report: pytest.TestReport) -> str:
    if report.passed or report.when == "call":  # a case converses in its setup
        return ""
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message).removeprefix("Failed: ") if crash else report.longreprtext


def _tear_down_session(last: pytest.Item) -> None:
    """As in a serial run, its output is captured, and its fault is an error of the last item."""
    capture = last.config.pluginmanager.get_plugin("capturemanager")
    with capture.item_capture("teardown", last) if capture else nullcontext():
        tear_down = partial(last.session._setupstate.teardown_exact, None)
        call = pytest.CallInfo.from_call(tear_down, "teardown", (pytest.exit.Exception, KeyboardInterrupt))
    if call.excinfo:
        last.ihook.pytest_runtest_logreport(report=last.ihook.pytest_runtest_makereport(item=last, call=call))
