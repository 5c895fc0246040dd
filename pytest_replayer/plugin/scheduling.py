"""One case at a time to each worker, longest first. The only file that touches xdist's private API.

A worker does not start an item until it holds the next one, so xdist's own schedulers commit a case to
a worker that is still busy, for minutes. Here each case is followed by the index of a filler, which workers
skip in silence.
"""

from collections.abc import Generator
from contextlib import nullcontext
from functools import partial
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from pytest_replayer.plugin.channels import WorkerChannels


class CaseScheduling(LoadScheduling):  # type: ignore[misc]
    """Cases go first. Ordinary tests follow, in xdist's usual chunks."""

    _seconds: dict[int, float] | None = None  # by index, for the cases alone

    def _send_tests(self, node: Any, num: int) -> None:
        if self._seconds is None:
            self._seconds = seconds = self._seconds_by_index()
            self.pending.sort(key=lambda index: -seconds.get(index, -1))
        if any(index in self._seconds for index in self.node2pending[node]):
            return
        if self.pending and self.pending[0] in self._seconds:
            super()._send_tests(node, 1)
            node.send_runtest_some([len(self.collection)])
        else:
            super()._send_tests(node, max(num, 2))

    def _seconds_by_index(self) -> dict[int, float]:
        if (controller := WorkerChannels.of(self.config).controller) is None:
            return {}
        ids, expected = controller.nodes, controller.expected
        return {index: expected[ids[node]] for index, node in enumerate(self.collection) if node in ids}

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if item_index != len(self.collection):
            super().mark_test_complete(node, item_index, duration)


class _Filler(pytest.Item):
    def runtest(self) -> None:
        raise AssertionError("a filler is never run")


class Fillers:
    """The workers' half."""

    _before_filler: pytest.Item | None = None  # the last item, if a filler kept the session set up after it

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        session.items.append(_Filler.from_parent(session, name="filler"))
        try:
            result = yield
            if self._before_filler is not None:
                session.items[-1] = self._before_filler  # xdist takes a report only of the current item
                _tear_down_session(self._before_filler)
            return result
        finally:
            session.items.pop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if isinstance(item, _Filler):
            return True
        self._before_filler = item if isinstance(nextitem, _Filler) else None
        return None


def _tear_down_session(last: pytest.Item) -> None:
    """As in a serial run, its output is captured, and its fault is an error of the last item."""
    capture = last.config.pluginmanager.get_plugin("capturemanager")
    with capture.item_capture("teardown", last) if capture else nullcontext():
        tear_down = partial(last.session._setupstate.teardown_exact, None)
        call = pytest.CallInfo.from_call(tear_down, "teardown", (pytest.exit.Exception, KeyboardInterrupt))
    if call.excinfo:
        last.ihook.pytest_runtest_logreport(report=last.ihook.pytest_runtest_makereport(item=last, call=call))
