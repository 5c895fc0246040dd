"""Handing out the trials of the second look and of the suite's duel, once every case has ended."""

import threading

from pytest_replayer.base.threads import WAKE_SECONDS
from pytest_replayer.gate.suite_level import SuiteEvidence
from pytest_replayer.gate.trials import WantedTrial
from pytest_replayer.results.records import TrialHead


class SuiteQueue:
    """A batch is weighed only when all of it is in, so the verdict does not depend on who was quickest."""

    def __init__(self) -> None:
        self.is_open = self.is_closed = False
        self._why_closed = ""
        self._is_satisfied = True
        self._evidence: SuiteEvidence | None = None
        self._waiting: list[WantedTrial] = []
        self._unfinished = 0
        self._played: list[TrialHead] = []
        self._changed = threading.Condition()

    @property
    def fault(self) -> str:
        """Why it was closed before the gate had what it wanted, if that is not plain from the run."""
        return "" if self._is_satisfied else self._why_closed

    def open(self, evidence: SuiteEvidence | None) -> bool:
        """Says whether any trial is wanted."""
        with self._changed:
            self._evidence, self.is_open = evidence, True
            self._next_batch()
            return not self.is_closed

    def close(self, why: str = "") -> None:
        with self._changed:
            if not self.is_closed:
                self.is_closed, self._why_closed = True, why
            self._changed.notify_all()

    def take(self, most: int) -> list[WantedTrial]:
        """Waits a moment for some trials to play."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.is_closed, WAKE_SECONDS)
            if self.is_closed:
                return []
            taken, self._waiting = self._waiting[:most], self._waiting[most:]
            return taken

    def add(self, trial: TrialHead) -> None:
        self._played.append(trial)

    def finish(self, taken: int, fault: str) -> None:
        with self._changed:
            self._unfinished -= taken
            if fault:
                self.close(fault)
            elif not self._unfinished:
                self._next_batch()

    def _next_batch(self) -> None:
        if self._evidence:
            self._evidence.add(self._played)
            self._played, self._waiting = [], self._evidence.wanted()
            self._unfinished = len(self._waiting)
        self._is_satisfied = not self._waiting
        self.is_closed = self.is_closed or self._is_satisfied
        self._changed.notify_all()
