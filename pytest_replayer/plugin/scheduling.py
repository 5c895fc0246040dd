"""One case at a time to each worker, longest first. The only file that touches xdist's private API.

A worker does not start an item until it holds the next one, so xdist's own schedulers commit a case to
a worker that is still busy, for minutes. Here each case is followed by the index of a filler, which workers
skip in silence (see `after_cases.py`).
"""

from typing import Any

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
