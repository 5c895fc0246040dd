"""Handing out the trials of the second look and of the suite's duel, once every case has ended."""

import threading

from pytest_replayer.base.threads import WAKE_SECONDS
from pytest_replayer.gate.suite_level import SuiteEvidence
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.results.records import TrialHead


class SuiteQueue:
    """A batch is weighed only when all of it is in, so the verdict does not depend on who was quickest."""

    def __init__(self) -> None:
        self.fault = ""  # why it ended before the gate had what it wanted
        self._evidence: SuiteEvidence | None = None
        self._waiting: list[WantedTrial] = []
        self._unfinished = 0
        self._played: list[TrialHead] = []
        self._closed = False
        self._changed = threading.Condition()

    def open(self, evidence: SuiteEvidence | None) -> bool:
        """Says whether any trial is wanted."""
        with self._changed:
            self._evidence = evidence
            self._next_batch()
            return not self._closed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def take(self, most: int) -> list[WantedTrial]:
        """Waits for some trials to play. None are given once no more will be wanted."""
        with self._changed:
            while not (self._waiting or self._closed):
                self._changed.wait(WAKE_SECONDS)
            if self._closed:
                return []
            taken, self._waiting = self._waiting[:most], self._waiting[most:]
            return taken

    def add(self, trial: TrialHead) -> None:
        self._played.append(trial)

    def finish(self, taken: int, fault: str) -> None:
        with self._changed:
            self._unfinished -= taken
            if fault:
                self.fault = self.fault or fault
                self.close()
            elif not self._unfinished:
                self._next_batch()

    def _next_batch(self) -> None:
        if self._evidence:
            self._evidence.add(self._played)
            self._played, self._waiting = [], self._evidence.wanted()
            self._unfinished = len(self._waiting)
        self._closed = self._closed or not self._waiting
        self._changed.notify_all()
