"""Many cases at once in one process, with a limit on how many talk to the agent."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar

from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.case_runner import Slot

# Beyond this many unfinished cases a slot, the judge is the bottleneck and more would only pile up.
CASES_PER_SLOT = 4

current_case: ContextVar[str] = ContextVar("current_case", default="")


class Pool:
    """Starts the cases in order. A case holds a slot only during a turn, so judging keeps no other waiting.

    The threads are daemons: Ctrl-C does not wait for an agent.
    """

    def __init__(
        self, cases: Sequence[Case], play: Callable[[Case, Slot], CaseResult], slots: int, max_failures: int
    ) -> None:
        self._play = play
        self._slots = threading.Semaphore(slots)
        self._unfinished = threading.Semaphore(slots * CASES_PER_SLOT)
        self._futures: dict[str, Future[CaseResult]] = {case.id: Future() for case in cases}
        self._failures: list[str] = []
        self._max_failures = max_failures
        self._closed = False
        threading.Thread(target=self._dispatch, args=(cases,), daemon=True).start()

    def take(self, case: Case) -> CaseResult | None:
        """Wait for a case's result, once. None if the pool has not played it and will not."""
        future = self._futures.get(case.id)
        if future is None:
            return None
        try:
            return future.result()
        except _NotStartedError:
            return None
        finally:
            del self._futures[case.id]

    def close(self) -> None:
        self._closed = True

    def _dispatch(self, cases: Sequence[Case]) -> None:
        for case, future in [(case, self._futures[case.id]) for case in cases]:
            self._unfinished.acquire()
            self._slots.acquire()
            if self._closed or 0 < self._max_failures <= len(self._failures):
                self._slots.release()
                self._unfinished.release()
                future.set_exception(_NotStartedError())
            else:
                threading.Thread(target=self._run, args=(case, future), daemon=True).start()

    def _run(self, case: Case, future: "Future[CaseResult]") -> None:
        current_case.set(case.id)
        given = [True]  # the dispatcher took the first turn's slot, so that cases start in order

        @contextmanager
        def slot() -> Iterator[None]:
            if not (given and given.pop()):
                self._slots.acquire()
            try:
                yield
            finally:
                self._slots.release()

        try:
            result = self._play(case, slot)
            if result.outcome in ("failed", "error"):
                self._failures.append(case.id)
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)
        finally:
            if given:
                self._slots.release()
            self._unfinished.release()


class _NotStartedError(Exception):
    pass
