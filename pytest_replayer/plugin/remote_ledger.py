"""The run's ledger across xdist: calls travel over an execnet channel, so workers need no shared disk.

A worker sends `(call id, method, JSON arguments)` and gets `(call id, error, JSON result)`.
A call with id 0 wants no reply.
"""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, get_type_hints

from pytest_replayer.base.cleanup import start_owed_cleanups
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.validation import validate_json
from pytest_replayer.run.ledger import Ledger

_GONE = "the controlling pytest process is gone."
_NOT_WAITED_FOR = ("note", "release_judge", "release_slot", "finish_case", "stop")
_WAITING = ("acquire_judge", "take_slot", "take_suite_trials")  # these may wait for another worker


class RemoteLedger:
    """The worker's end. It has the methods of a `Ledger`, and each runs in the controller."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._ids = itertools.count(1)
        self._waiting: dict[int, SimpleQueue[tuple[str, bytes]]] = {}
        self._sending = threading.Lock()
        self._gone = False
        channel.setcallback(self._receive, endmarker=None)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        _, result_type = _types(method)
        return partial(self._call, method, result_type)

    def _call(self, method: str, result_type: Any, *arguments: object) -> Any:
        if method in _NOT_WAITED_FOR:
            return self._send(0, method, arguments)
        call = next(self._ids)
        replies = self._waiting[call] = SimpleQueue()
        if self._gone:  # execnet may still take a message, but no reply would come
            raise ReplayerError(_GONE)
        self._send(call, method, arguments)
        error, result = replies.get()
        if error:
            raise ReplayerError(error)
        return validate_json(result_type, result)

    def _send(self, call: int, method: str, arguments: object) -> None:
        message = call, method, to_json(arguments)
        try:
            with self._sending:
                self._channel.send(message)
        except OSError:
            raise ReplayerError(_GONE) from None

    def _receive(self, reply: tuple[int, str, bytes] | None) -> None:
        if reply is None:
            self._gone = True
            start_owed_cleanups()  # no answer can be stored any more, and xdist lets a worker run on
        replies = [reply] if reply else [(call, _GONE, b"") for call in list(self._waiting)]
        for call, error, result in replies:
            self._waiting.pop(call).put((error, result))


class LedgerServer:
    """The controller's end, for one worker. Runs in execnet's receiving thread, which must never wait."""

    def __init__(self, channel: Any, ledger: Callable[[], Ledger]) -> None:
        self._channel, self._ledger = channel, ledger
        self._lock = threading.Lock()
        self._judge_slots = 0  # held by this worker, and given back if it dies
        self._gone = False

    def receive(self, message: tuple[int, str, bytes] | None) -> None:
        if message is None:
            self._gone = True
            return self._count_judge_slots(0)
        if message[1] in _WAITING:
            return threading.Thread(target=self._serve, args=message, daemon=True).start()
        return self._serve(*message)

    def _serve(self, call: int, method: str, data: bytes) -> None:
        if method == "release_judge":
            self._count_judge_slots(-1)
        parameter_types, _ = _types(method)
        try:
            result = getattr(self._ledger(), method)(*validate_json(parameter_types, data))
        except ReplayerError as error:
            return self._reply(call, str(error), None)
        if method == "acquire_judge":
            self._count_judge_slots(+1)
        if method == "take_slot" and self._gone:  # granted after its case had given everything back
            self._ledger().release_slot(*validate_json(parameter_types, data))
        return self._reply(call, "", result)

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
def _types(method: str) -> tuple[Any, Any]:
    """The types of what a ledger's method takes and gives. Raises AttributeError for any other name."""
    *parameters, result = get_type_hints(getattr(Ledger, method)).values()
    return tuple[*parameters], result  # type: ignore[valid-type]
