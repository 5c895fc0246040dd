"""Calling a user's function, sync or async, with a time limit.

Python cannot stop a function, so it runs in a daemon thread that is left behind when it is overdue. Threads
are reused, because some objects, such as an SQLite connection, work only in the thread that made them.
"""

import contextvars
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from pytest_replayer.base.team_code import OverdueError
from pytest_replayer.base.threads import wait_for

Job = Callable[[], None]

_idle: list[SimpleQueue[Job | None]] = []  # the jobs of each thread that has none


def run_within(seconds: float, function: Callable[..., Any], *arguments: Any, alone: bool = False) -> Any:
    """The function's result or its exception, or OverdueError.

    `alone` says that no other call is under way. The event loop's thread then runs sync code too, so that
    a sync `start` and an async `send` can share what is bound to a thread.
    """
    from pytest_replayer.base import event_loop  # a run without a team's code need not import asyncio

    context, deadline = contextvars.copy_context(), time.monotonic() + seconds
    outcome: Future[Any] = Future()

    def job() -> None:
        try:
            outcome.set_result(context.run(function, *arguments))
        except BaseException as error:
            outcome.set_exception(error)

    with event_loop.shared().pausing_for(job) if alone else _in_a_thread(job):
        if not wait_for(outcome, seconds):
            raise OverdueError
    if inspect.isawaitable(result := outcome.result()):
        return event_loop.await_within(deadline - time.monotonic(), result, context)
    return result


@contextmanager
def _in_a_thread(job: Job) -> Iterator[None]:
    """Run the job while the block waits for it. If the block gives up, the thread ends with the job."""
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=(jobs,), name="replayer-team-code", daemon=True).start()
    jobs.put(job)
    try:
        yield
    except BaseException:
        jobs.put(None)
        raise
    _idle.append(jobs)


def _work(jobs: SimpleQueue[Job | None]) -> None:
    while job := jobs.get():
        job()
