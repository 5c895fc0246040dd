"""The run's limit on turns at once, shared by first trials, follow-ups and confirming trials."""

import bisect
import threading
from collections import Counter
from concurrent.futures import Future

from pytest_replayer.base.threads import wait_for


class Slots:
    """The case that began first is served first, so that verdicts come early, and not all at the end."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._ranks: dict[str, int] = {}
        self._held: Counter[str] = Counter()
        self._reserved: set[str] = set()
        self._waiting: list[tuple[str, Future[None]]] = []
        self._lock = threading.Lock()

    def reserve(self, case: str) -> None:
        """Takes the slot of the case's first turn, so that cases start in order and only when they can."""
        self.take(case)
        self._reserved.add(case)

    def take(self, case: str) -> None:
        granted: Future[None] = Future()
        with self._lock:
            if case in self._reserved:
                self._reserved.remove(case)
                return
            self._ranks.setdefault(case, len(self._ranks))
            bisect.insort(self._waiting, (case, granted), key=lambda waiting: self._ranks[waiting[0]])
            self._grant()
        wait_for(granted)

    def release(self, case: str) -> None:
        with self._lock:
            if self._held[case]:
                self._held[case] -= 1
                self._free += 1
                self._grant()

    def release_all(self, case: str) -> None:
        """A case that timed out or crashed gives nothing back by itself."""
        with self._lock:
            self._reserved.discard(case)
            self._free += self._held.pop(case, 0)
            for waiting in [waiting for waiting in self._waiting if waiting[0] == case]:
                self._waiting.remove(waiting)
                waiting[1].set_result(None)
            self._grant()

    def _grant(self) -> None:
        while self._free and self._waiting:
            case, granted = self._waiting.pop(0)
            self._free -= 1
            self._held[case] += 1
            granted.set_result(None)
