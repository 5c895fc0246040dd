"""The stand-in's stdin and output, and its connection to the trial."""

import marshal
import os
import select
import stat
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHUNK = 65_536


class Connection:
    """Plain values, each after its length. Raises OSError or EOFError once the other side has gone."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def send(self, value: "Any") -> None:
        packed = marshal.dumps(value)
        write_all(self.descriptor, len(packed).to_bytes(4) + packed)

    def receive(self) -> "Any":
        return marshal.loads(self._read(int.from_bytes(self._read(4))))

    def ask(self, *question: object) -> "Any":
        self.send(question)
        return self.receive()

    def _read(self, size: int) -> bytearray:
        received = bytearray()
        while len(received) < size:
            if not (chunk := os.read(self.descriptor, min(size - len(received), CHUNK))):
                raise EOFError
            received += chunk
        return received


class Input:
    """A descriptor to read from. What is not taken stays there, as for the rest of a shell's loop."""

    def __init__(self, descriptor: int = 0) -> None:
        self.descriptor, self.mode = descriptor, os.fstat(descriptor).st_mode
        # A terminal and /dev/null are devices, and are no part of a request.
        self.can_have_data = stat.S_ISREG(self.mode) or stat.S_ISFIFO(self.mode) or stat.S_ISSOCK(self.mode)
        self.taken = bytearray()

    def is_ready(self, seconds: float) -> bool:
        """Whether data or the end came within that time."""
        return bool(select.select([self.descriptor], [], [], max(seconds, 0))[0])

    def state(self, seconds: float) -> str:
        """`data`, `empty`, or `idle` for one that is open and has stayed silent for that time."""
        if not self.can_have_data:
            return "empty"
        if not self.is_ready(seconds):
            return "idle"
        return "data" if waiting_bytes(self.descriptor) > 0 else "empty"

    def take(self, size: int, seconds: float) -> bytes:
        """Its first `size` bytes, or those before its end, or those that came in time."""
        deadline = time.monotonic() + seconds
        while self.can_have_data and len(self.taken) < size and self.is_ready(deadline - time.monotonic()):
            if not (chunk := os.read(self.descriptor, min(size - len(self.taken), CHUNK))):
                break
            self.taken += chunk
        return bytes(self.taken)


def waiting_bytes(descriptor: int) -> int:
    import fcntl
    import sys
    import termios

    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder, signed=True)


def write_all(descriptor: int, content: bytes) -> None:
    left = memoryview(content)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:  # Node.js hands down pipes that do not block
            select.select([], [descriptor], [])


def show(descriptor: int, content: bytes) -> None:
    """Print for the agent, which may have stopped reading, as `| head` does."""
    try:  # noqa: SIM105
        write_all(descriptor, content)
    except OSError:
        pass
