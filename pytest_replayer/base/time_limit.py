"""Calling a user's function, sync or async, with a time limit.

Python cannot stop a function, so it runs in a daemon thread that is left behind when it is overdue. Threads
are reused, each with one event loop, because an async client works only on the loop that first used it.
"""

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio


class OverdueError(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._task: asyncio.Future[Any] | None = None
        threading.Thread(target=self._work, name="replayer-team-code", daemon=True).start()

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        result = function(*arguments)
        return self._finish(result) if inspect.isawaitable(result) else result

    def abandon(self) -> None:
        self.jobs.put(None)
        if self._task:
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def _finish(self, awaitable: Awaitable[Any]) -> Any:
        import asyncio

        loop = self._task.get_loop() if self._task else asyncio.new_event_loop()
        self._task = asyncio.ensure_future(awaitable, loop=loop)
        try:
            return loop.run_until_complete(self._task)
        except asyncio.CancelledError as error:  # not an Exception, so it would end the whole run
            raise RuntimeError("its task was cancelled").with_traceback(error.__traceback__) from None

    def _work(self) -> None:
        while item := self.jobs.get():
            job, outcome = item
            try:
                outcome.set_result(job())
            except BaseException as error:
                outcome.set_exception(error)


_idle: dict[str, list[_Worker]] = {"agent": [], "judge": []}


def run_within(seconds: float, function: Callable[..., Any], *arguments: Any, whose: str = "agent") -> Any:
    """The function's result or its exception, or OverdueError. A judge never takes an agent's thread."""
    try:
        worker = _idle[whose].pop()
    except IndexError:
        worker = _Worker()
    context = contextvars.copy_context()
    outcome: Future[Any] = Future()
    worker.jobs.put((lambda: context.run(worker.call, function, arguments), outcome))
    try:
        if not wait([outcome], seconds).done:
            raise OverdueError
    except BaseException:  # that, or an interrupt
        worker.abandon()
        raise
    _idle[whose].append(worker)
    return outcome.result()
