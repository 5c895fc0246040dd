"""Many cases at once in one process, with a limit on how many talk to the agent."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar

from pytest_replayer.cases.model import Case
from pytest_replayer.gate.outcomes import RED
from pytest_replayer.results.records import CaseResult
from pytest_replayer.run.case_runner import Slot

# Beyond this many unfinished cases a slot, the judge is the bottleneck and more would only pile up.
CASES_PER_SLOT = 4

current_case: ContextVar[str] = ContextVar("current_case", default="")


class Pool:
    """Starts the cases in order. A case holds a slot only during a turn, so judging keeps no other waiting.

    The threads are daemons: Ctrl-C need not wait for an agent.
    """

    def __init__(
        self, cases: Sequence[Case], run: Callable[[Case, Slot], CaseResult], slots: int, max_failures: int
    ) -> None:
        self._run_case = run
        self._slots = threading.Semaphore(slots)
        self._unfinished = threading.Semaphore(slots * CASES_PER_SLOT)
        self._futures: dict[str, Future[CaseResult | None]] = {case.id: Future() for case in cases}
        self._failures: list[str] = []
        self._max_failures = max_failures
        self._closed = False
        threading.Thread(target=self._dispatch, args=(cases,), daemon=True).start()

    def take(self, case: Case) -> CaseResult | None:
        """Wait for a case's result. None if the pool has not run it and will not."""
        future = self._futures.get(case.id)
        return future.result() if future else None

    def close(self) -> None:
        """No further case starts."""
        self._closed = True

    def wait(self) -> None:
        futures.wait(self._futures.values())

    def _dispatch(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self._unfinished.acquire()
            self._slots.acquire()
            if self._closed or 0 < self._max_failures <= len(self._failures):
                self._slots.release()
                self._unfinished.release()
                self._futures[case.id].set_result(None)
            else:
                threading.Thread(target=self._run, args=(case,), daemon=True).start()

    def _run(self, case: Case) -> None:
        current_case.set(case.id)
        future = self._futures[case.id]
        has_first_slot = True  # the dispatcher took it, so that cases start in order

        @contextmanager
        def slot() -> Iterator[None]:
            nonlocal has_first_slot
            if not has_first_slot:
                self._slots.acquire()
            has_first_slot = False
            try:
                yield
            finally:
                self._slots.release()

        try:
            result = self._run_case(case, slot)
            if result.outcome in RED:
                self._failures.append(case.id)
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)
        finally:
            if has_first_slot:
                self._slots.release()
            self._unfinished.release()
