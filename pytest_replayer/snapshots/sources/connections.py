"""Serving a listening socket for the length of one trial."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context

from pytest_replayer.snapshots.tape import Tape


class Connections:
    """A thread for each. It has the trial's context, and so knows its secrets."""

    def __init__(
        self,
        server: socket.socket,
        address: str | tuple[str, int],
        tape: Tape,
        serve: Callable[[socket.socket], None],
    ) -> None:
        """`address` is one at which we can reach the server ourselves."""
        self._server, self._address, self._tape, self._serve = server, address, tape, serve
        self._open: set[socket.socket] = set()
        self._closed = False
        self._thread = threading.Thread(target=copy_context().run, args=(self._accept,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Open connections end too: at a fixed address, the next trial must not be served by this one."""
        self._closed = True
        with suppress(OSError), socket.socket(self._server.family) as waking:
            waking.settimeout(1)
            waking.connect(self._address)  # wakes `accept`, on every system
            self._thread.join(1)
        self._server.close()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._server.accept()
            except ConnectionError:
                continue
            except OSError as error:
                if not self._closed:
                    self._tape.fail(f"it cannot take a connection: {error.strerror}.")
                    self._server.close()  # or the agent would wait for ever
                return
            if self._closed:
                connection.close()
                return
            self._open.add(connection)
            threading.Thread(target=copy_context().run, args=(self._run, connection), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        with connection:
            self._serve(connection)
        self._open.discard(connection)
