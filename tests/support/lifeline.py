"""Telling whether processes live, without their ids: each holds a named pipe open for as long as it does."""

import os
import select
import time


class Lifeline:
    def __init__(self, path):
        os.mkfifo(path)
        self.path, self._reader = path, os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def read(self, seconds=30):
        """What was written next, or nothing once no process holds the pipe."""
        waiting = select.poll()  # `select` takes no descriptor above 1,023
        waiting.register(self._reader, select.POLLIN)
        assert waiting.poll(seconds * 1000), "a process still holds the pipe"
        return os.read(self._reader, 1000).decode()

    def rest(self, seconds=30):
        """All that is written until the last process has ended."""
        return "".join(iter(lambda: self.read(seconds), ""))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._reader)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()
