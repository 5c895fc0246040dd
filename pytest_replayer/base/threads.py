"""Running blocking jobs side by side."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any

# Python handles Ctrl-C in the main thread. If it went to another, or came just as a wait began, only a
# timeout wakes the main one.
WAKE_SECONDS = 0.1


def wait_for(future: Future[Any], seconds: float = math.inf) -> bool:
    """Whether the future ended in time. Ctrl-C always ends the wait."""
    deadline = time.monotonic() + seconds
    while not future.done() and (left := deadline - time.monotonic()) > 0:
        wait([future], min(left, WAKE_SECONDS))
    return future.done()


def in_background(job: Callable[[], None], future: Future[None] | None = None) -> Future[None]:
    """Starts the job in a daemon thread that knows the caller's conversation.

    Ctrl-C can come after the job began and before this returns. A caller who must wait even then passes
    the future, and can cancel it if the job has not begun.
    """
    ended = future or Future()

    def run() -> None:
        if not ended.set_running_or_notify_cancel():
            return
        try:
            job()
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return ended


def together(jobs: Sequence[Callable[[], None]], limit: int = 64) -> None:
    """Run the jobs, `limit` at a time. After a failure none is started, and the failure is raised.

    Each thread knows the caller's conversation, and so its secrets.
    The threads are daemons: a pool's would hold up Ctrl-C until every request had been answered.
    """
    waiting = deque(jobs)
    failures: list[BaseException] = []

    def work() -> None:
        while not failures:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                job()
            except BaseException as error:
                failures.append(error)

    contexts = (copy_context() for _ in range(min(len(jobs), limit)))
    threads = [threading.Thread(target=context.run, args=(work,), daemon=True) for context in contexts]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(WAKE_SECONDS)
    finally:
        waiting.clear()
    if failures:
        raise failures[0]
