"""Cleanups that happen however this process ends, even by SIGKILL, and need no signal handler.

Each is told to a watcher process, which starts on first need and does those that are left when we are gone.
"""

import atexit
import itertools
import marshal
import os
import pickle
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pytest_replayer.base.process_tree import MARK_VARIABLE, SPARED

EXIT_SECONDS = 10  # how long our exit waits for outstanding cleanups, which go on after it

_HERE = Path(__file__).absolute()


class Cleanup:
    """A call that is owed until it is `run` or dismissed. Owed calls run together, and then the `last` ones.

    The call must pickle, as a `partial` of a module's function does. It travels by a pipe, so it may hold a
    token. It must be harmless to repeat.
    """

    def __init__(self, call: Callable[[], object], *, last: bool = False) -> None:
        self._key, self._last = next(_keys), last
        self.replace(call)

    def replace(self, call: Callable[[], object]) -> None:
        self._call = call
        _watcher.tell(self._key, (self._last, pickle.dumps(call)))

    def run(self) -> None:
        """Make the call now. If that is interrupted or fails, it is still owed."""
        self._call()
        self.dismiss()

    def dismiss(self) -> None:
        _watcher.tell(self._key, None)


class TemporaryFolder:
    """A new private folder, which is removed after the programs that may write in it have ended."""

    def __init__(self, prefix: str, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
        self.remove = Cleanup(partial(_remove_folder, self.path), last=True).run

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # a program may leave read-only folders, as Go's module cache is
        _make_writable(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _make_writable(path: Path) -> None:
    with suppress(OSError, RecursionError):
        # Only Windows minds a read-only file. Elsewhere it may be a hard link to one that is not ours.
        if not path.is_symlink() and (path.is_dir() or sys.platform == "win32"):
            path.chmod(stat.S_IRWXU)
            for inner in path.iterdir():
                _make_writable(inner)


class _Watcher:
    """Our end of the pipe to `watcher.py`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._owed: dict[int, tuple[bool, bytes]] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._leaving: list[subprocess.Popen[bytes]] = []

    def tell(self, key: int, cleanup: tuple[bool, bytes] | None) -> None:
        with self._lock:
            if cleanup:
                self._owed[key] = cleanup
            elif not self._owed.pop(key, None):
                return
            # Without a watcher, as when no process can be started, the work in hand still goes on.
            with suppress(OSError):
                if self._process and self._process.poll() is None:
                    self._write(key, cleanup)
                elif self._owed:
                    self._start()

    def hand_over(self) -> None:
        """Have all that is owed done now, as if we had ended."""
        with self._lock:
            if self._process:
                if not self._owed:
                    self._process.kill()  # quicker than its own exit
                self._leaving.append(self._process)
            self._owed.clear()
            self._close_pipe()

    def at_exit(self) -> None:
        # Never released. A daemon thread would store its agent's end as a fault, and begin the next trial.
        self._lock.acquire()
        self.hand_over()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            for process in self._leaving:
                process.wait(EXIT_SECONDS)

    def disown(self) -> None:
        """In a forked child, which owes nothing and must not keep its parent's pipe open."""
        self._lock, self._owed, self._leaving = threading.RLock(), {}, []
        if self._process:
            self._process.returncode = 0  # it is not this process's child, to be waited for
        self._close_pipe()

    def _start(self) -> None:
        self._close_pipe()
        paths = [*(str(Path(path).absolute()) for path in sys.path), str(_HERE.parents[2])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-S", str(_HERE.with_name("watcher.py")), *paths],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=_HERE.anchor,
            env=os.environ | {MARK_VARIABLE: SPARED},
            start_new_session=True,
        )
        for key, cleanup in list(self._owed.items()):
            self._write(key, cleanup)

    def _write(self, key: int, cleanup: tuple[bool, bytes] | None) -> None:
        if self._process and self._process.stdin:
            marshal.dump((key, cleanup), self._process.stdin)

    def _close_pipe(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None


_keys = itertools.count()
_watcher = _Watcher()
start_owed_cleanups = _watcher.hand_over
atexit.register(_watcher.at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watcher.disown)
