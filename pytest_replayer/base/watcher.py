"""The watcher: a process that does another's outstanding cleanups once that one has ended, however it did.

It is run as a script, and imports next to nothing until it has work. `cleanup.py` writes to its stdin.
"""

import marshal
import signal
import sys

PATIENCE_SECONDS = 20  # for the cleanups that run together


def _outstanding() -> list[tuple[bool, bytes]]:
    """Whether each cleanup goes last, and its pickled call. Returns when the pipe has no writer left."""
    cleanups = {}
    try:
        while True:
            key, cleanup = marshal.load(sys.stdin.buffer)
            cleanups[key] = cleanup
            if cleanup is None:
                del cleanups[key]
    except EOFError:
        return list(cleanups.values())


def _run_together(calls: list[bytes]) -> None:
    import pickle
    import threading
    import time

    def run(call: bytes) -> None:
        with importing:  # threads that import one package at once may see it half loaded
            function = pickle.loads(call)
        function()

    importing, deadline = threading.Lock(), time.monotonic() + PATIENCE_SECONDS
    threads = [threading.Thread(target=run, args=(call,), daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(deadline - time.monotonic())


def _main() -> None:
    # A service manager signals every process of a job at once, which is just when this one is needed.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    sys.path[:] = sys.argv[1:]
    cleanups = _outstanding()
    _run_together([call for last, call in cleanups if not last])
    _run_together([call for last, call in cleanups if last])


if __name__ == "__main__":
    _main()
