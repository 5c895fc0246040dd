"""The run's ledger across xdist: calls travel over an execnet channel, so workers need no shared disk.

A worker sends `(call id, method, JSON arguments)` and gets `(call id, error, JSON result)`.
A call with id 0 wants no reply.
"""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, get_type_hints

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.validation import validate_json
from pytest_replayer.plugin.collected import CollectedSuite
from pytest_replayer.results.records import CaseResult, Trial, TrialHead
from pytest_replayer.run.ledger import Ledger, RunSetup

_GONE = "the controlling pytest process is gone."


class RemoteLedger:
    """The worker's end."""

    def __init__(self, channel: Any, collected: CollectedSuite) -> None:
        self._channel = channel
        self._ids = itertools.count(1)
        self._waiting: dict[int, SimpleQueue[tuple[str, bytes]]] = {}
        self._sending = threading.Lock()
        channel.setcallback(self._receive, endmarker=None)
        self._send(0, "collected", collected)

    def setup(self) -> RunSetup:
        return validate_json(RunSetup, self._ask("setup"))

    def earlier_trials(self, case: str) -> list[TrialHead]:
        return validate_json(list[TrialHead], self._ask("earlier_trials", case))

    def begin_turn(self, case: str, doing: str) -> None:
        self._ask("begin_turn", case, doing)

    def note(self, case: str, doing: str) -> None:
        self._send(0, "note", case, doing)

    def acquire_judge(self) -> None:
        self._ask("acquire_judge")

    def release_judge(self) -> None:
        self._send(0, "release_judge")

    def save_trial(self, trial: Trial) -> None:
        self._ask("save_trial", trial)

    def finish_case(self, result: CaseResult) -> None:
        self._send(0, "finish_case", result)

    def stop(self, reason: str) -> None:
        self._send(0, "stop", reason)

    def _ask(self, method: str, *arguments: object) -> bytes:
        call = next(self._ids)
        replies = self._waiting[call] = SimpleQueue()
        self._send(call, method, *arguments)
        error, result = replies.get()
        if error:
            raise ReplayerError(error)
        return result

    def _send(self, call: int, method: str, *arguments: object) -> None:
        message = call, method, to_json(arguments)
        try:
            with self._sending:
                self._channel.send(message)
        except OSError:
            raise ReplayerError(_GONE) from None

    def _receive(self, reply: tuple[int, str, bytes] | None) -> None:
        replies = [reply] if reply else [(call, _GONE, b"") for call in list(self._waiting)]
        for call, error, result in replies:
            self._waiting.pop(call).put((error, result))


class LedgerServer:
    """The controller's end, for one worker. Runs in execnet's receiving thread, which must never wait."""

    def __init__(
        self, channel: Any, ledger: Callable[[], Ledger], collected: Callable[[CollectedSuite], None]
    ) -> None:
        self._channel, self._ledger, self._collected = channel, ledger, collected
        self._lock = threading.Lock()
        self._judge_slots = 0  # held by this worker, and given back if it dies
        self._gone = False

    def receive(self, message: tuple[int, str, bytes] | None) -> None:
        if message is None:
            self._gone = True
            return self._count_judge_slots(0)
        call, method, data = message
        if method == "collected":
            return self._collected(validate_json(tuple[CollectedSuite], data)[0])
        if method == "acquire_judge":
            return threading.Thread(target=self._acquire, args=(call,), daemon=True).start()
        if method == "release_judge":
            self._count_judge_slots(-1)
        try:
            result = getattr(self._ledger(), method)(*validate_json(_parameters(method), data))
        except ReplayerError as error:
            return self._reply(call, str(error), None)
        return self._reply(call, "", result)

    def _acquire(self, call: int) -> None:
        self._ledger().acquire_judge()
        self._count_judge_slots(+1)
        self._reply(call, "", None)

    def _count_judge_slots(self, change: int) -> None:
        with self._lock:
            self._judge_slots += change
            while self._gone and self._judge_slots:
                self._judge_slots -= 1
                self._ledger().release_judge()

    def _reply(self, call: int, error: str, result: object) -> None:
        if call:
            with self._lock, suppress(OSError):
                self._channel.send((call, error, to_json(result)))


@cache
def _parameters(method: str) -> Any:
    *parameters, _ = get_type_hints(getattr(Ledger, method)).values()
    return tuple[*parameters]  # type: ignore[valid-type]
