"""The event loop that a team's coroutines share, since an async client or lock works on one loop only.

Code that hangs on the loop's thread cannot be stopped. A new loop then takes over, or every later case
would run out of time too.
"""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from queue import SimpleQueue
from traceback import walk_stack
from typing import Any

from pytest_replayer.base.team_code import OverdueError, innermost_place
from pytest_replayer.base.threads import wait_for

BLOCKED_SECONDS = 1.0  # a loop that takes no turn for this long is blocked
# For `asyncio.to_thread`, in which frameworks run sync tools. asyncio's own limit is the cores plus four.
MAX_THREADS = 1024


class _Loop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        self.is_blocked = False
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="replayer-event-loop", daemon=True)
        self._thread.start()

    @contextmanager
    def pausing_for(self, job: Callable[[], None]) -> Iterator[None]:
        """Run a sync job while the block waits for it. The loop stands still, so the job may run its own."""
        self._jobs.put(job)
        self.loop.call_soon_threadsafe(self.loop.stop)
        try:
            yield
        except BaseException:
            self._mark_blocked()
            raise

    def find_block(self) -> str:
        """Where the loop is blocked, if it is."""
        turned = threading.Event()
        self.loop.call_soon_threadsafe(turned.set)
        if turned.wait(BLOCKED_SECONDS):
            return ""
        self._mark_blocked()
        stack = walk_stack(sys._current_frames()[self._thread.ident or 0])
        return innermost_place(reversed(list(stack)))

    def _mark_blocked(self) -> None:
        """The mark lasts until the loop turns again."""
        self.is_blocked = True
        self.loop.call_soon_threadsafe(setattr, self, "is_blocked", False)

    def _run(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # asyncio lets these out of a task, and stops
                self.loop.run_forever()
            while not self._jobs.empty():
                self._jobs.get()()


class _Call:
    """One awaitable on one loop. Until it has begun, cancelling its `outcome` takes it back untouched."""

    def __init__(self, awaitable: Awaitable[Any], context: Context, loop: asyncio.AbstractEventLoop) -> None:
        self.outcome: Future[Any] = Future()
        self.begun = threading.Event()
        self._loop = loop
        self._task: asyncio.Task[Any] | None = None
        loop.call_soon_threadsafe(lambda: loop.create_task(self._run(awaitable), context=context.copy()))

    def cancel(self) -> None:
        self.outcome.cancel()
        self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())

    async def _run(self, awaitable: Awaitable[Any]) -> None:
        if not self.outcome.set_running_or_notify_cancel():
            return
        self._task = asyncio.current_task()
        self.begun.set()
        try:
            self.outcome.set_result(await awaitable)
        except asyncio.CancelledError as error:  # not an Exception, so it would end the whole run
            cancelled = RuntimeError("its task was cancelled")
            self.outcome.set_exception(cancelled.with_traceback(error.__traceback__))
        except BaseException as error:
            self.outcome.set_exception(error)


_shared: _Loop | None = None
_choosing = threading.Lock()


def shared() -> _Loop:
    global _shared
    with _choosing:
        if _shared is None or _shared.is_blocked:
            _shared = _Loop()
        return _shared


def await_within(seconds: float, awaitable: Awaitable[Any], context: Context) -> Any:
    """The awaitable's result or its exception, or OverdueError. The seconds count from its first step."""
    host = shared()
    call = _Call(awaitable, context, host.loop)
    try:
        while not call.begun.wait(seconds):
            if host.find_block() and call.outcome.cancel():
                return await_within(seconds, awaitable, context)
        finished = wait_for(call.outcome, seconds)
    except KeyboardInterrupt:
        call.cancel()
        raise
    if finished:
        return call.outcome.result()
    call.cancel()
    raise OverdueError(blocked_at=host.find_block())
