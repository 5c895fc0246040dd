"""Reading an agent's state again and again until its turn ends, through whatever outage comes between."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from pytest_replayer.agents import turns
from pytest_replayer.base import http
from pytest_replayer.base.errors import OverdueReplyError, ServiceError

T = TypeVar("T")

POLL_SHARE = 0.03
LONGEST_POLL_SECONDS = 2.0
SHORTEST_READ_SECONDS, LONGEST_READ_SECONDS = 2.0, 60.0
# A page in place of JSON, from an address that has never given JSON, is more likely a wrong path.
UNPROVEN_SECONDS = 15.0


def polls(began: float) -> Iterator[float]:
    """The seconds since `began`, on the monotonic clock, each time that it is worth looking again.

    The first look is at once. The pause doubles up to 30 ms, and from a second on it is 3% of the wait.
    """
    while True:
        yield time.monotonic() - began
        waited = time.monotonic() - began
        time.sleep(min(waited, POLL_SHARE * max(waited, 1), LONGEST_POLL_SECONDS))


class Polling:
    """The wait for one turn, which begins now."""

    def __init__(self, timeout: float, *, proven: bool = True) -> None:
        """`proven` says that the address to be read is known to be right."""
        self._timeout, self._proven = timeout, proven
        self._began, self._outages = time.monotonic(), 0.0
        self._allowed = timeout  # seconds from the beginning

    @property
    def watched(self) -> float:
        """The seconds so far without those of outages, in which the agent could give no sign."""
        return time.monotonic() - self._began - self._outages

    def allow(self, seconds: float) -> None:
        """Let the wait last at least this much longer."""
        self._allowed = max(self._allowed, time.monotonic() - self._began + seconds)

    def states(self, read: Callable[[float], T], describe: Callable[[T], str]) -> Iterator[T]:
        """What `read` gives, time after time. It makes one attempt, within the seconds that it is given.

        Raises a lasting refusal at once. At the turn's timeout, the error names the last state and fault.
        """
        last: list[T] = []
        fault: ServiceError | None = None
        failures, failed_at = 0, 0.0
        for waited in polls(self._began):
            if fault:
                self._outages += waited - failed_at
            try:
                # Half of the time left, so that a read that hangs is not the last.
                share = (self._allowed - waited) / 2
                last = [read(min(max(share, SHORTEST_READ_SECONDS), LONGEST_READ_SECONDS))]
            except (http.TransientError, OverdueReplyError, http.UnreadableReplyError) as error:
                is_unproven = isinstance(error, http.UnreadableReplyError) and not self._proven
                if is_unproven and self._outages > UNPROVEN_SECONDS:
                    raise
                fault, failures, failed_at = error, failures + 1, waited
                self._pause_after(error, failures)
            else:
                fault, failures, self._proven = None, 0, True
                yield last[0]
            if waited >= self._allowed:
                break
        detail = "".join(f" ({describe(state)})" for state in last)
        if fault is None:
            raise turns.timed_out(self._timeout, detail)
        problem = f"the agent's turn could not be read to its end within {self._timeout:g} s{detail}"
        raise OverdueReplyError(f"{problem}. The last fault: {fault}")

    def _pause_after(self, error: ServiceError, failures: int) -> None:
        seconds = min(http.FIRST_WAIT_SECONDS * failures, LONGEST_POLL_SECONDS)
        if isinstance(error, http.TransientError) and error.asked_wait:
            seconds = min(error.asked_wait, http.Endpoint.max_wait_seconds)
        http.pause(max(min(seconds, self._began + self._allowed - time.monotonic()), 0))
