"""Finding and ending all that a program started, also what has left its group, its session or its parent."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

if sys.platform == "linux":
    import resource

MARK_VARIABLE = "REPLAYER_PROGRAM"
SPARED = "watcher"  # the mark of a watcher, which has its own work to finish and then ends by itself
BRIEF_SECONDS = 0.7  # from SIGTERM to SIGKILL, so that all is gone within a second

_HAS_PROC = sys.platform == "linux" and Path("/proc/self/stat").exists()
_RLIMIT_LOCKS = 10  # inherited, and not enforced since Linux 2.4
_LOOK_SECONDS = 0.02
_KILL_ROUNDS = 50  # a process may fork as it is killed, or be beyond our rights


class _Process(NamedTuple):
    pid: int
    parent: int
    environment: bytes


@dataclass(frozen=True)
class ProcessTree:
    """A program and its offspring: those that bear its mark or are in its session, and their children.

    The mark is inherited in the environment. On Linux it is in a resource limit too, for a daemon that
    empties its environment or writes its title over it.
    """

    mark: int
    root: int = 0  # the program's id, once it has started

    @classmethod
    def new(cls) -> "ProcessTree":
        return cls(2**61 + int.from_bytes(os.urandom(7)))

    @property
    def environment(self) -> dict[str, str]:
        """The variables to start the program with."""
        return {MARK_VARIABLE: str(self.mark)}

    def mark_limit(self) -> None:
        """Put the mark in the started program's resource limit."""
        if sys.platform == "linux":
            with suppress(OSError, ValueError):
                resource.prlimit(self.root, _RLIMIT_LOCKS, (self.mark, resource.RLIM_INFINITY))

    def end(
        self, seconds: float = BRIEF_SECONDS, older: frozenset[int] = frozenset(), *, has_exited: bool = False
    ) -> None:
        """SIGTERM, and SIGKILL after `seconds`. The `older` ids, from before the start, need less looking at.

        What a program starts in order to tidy up is left in peace for as long as that program lives.
        """
        if sys.platform == "win32":
            _send({self.root} - {0}, signal.SIGTERM)
            return
        deadline = time.monotonic() + seconds
        asked: set[int] = set()
        living = self._living(set() if has_exited else {self.root}, older)
        try:
            while living and time.monotonic() < deadline:
                if not asked & living:
                    asked = living
                    _send(asked, signal.SIGTERM)
                time.sleep(_LOOK_SECONDS)
                living = self._living(living, older)
        finally:  # a second Ctrl-C cuts the wait short
            for _ in range(_KILL_ROUNDS):
                if not _send(living, signal.SIGKILL):
                    break
                time.sleep(_LOOK_SECONDS)
                living = self._living(living, older)

    def _living(self, known: set[int], older: frozenset[int]) -> set[int]:
        """The tree's ids. The `known` ones count though the parent that linked them to it has gone."""
        if _HAS_PROC:
            listed = [*_read_proc(pid for pid in process_ids() if pid not in older or self._has_limit(pid))]
        else:
            listed = [*_ask_ps()]
        processes = [each for each in listed if _variable(SPARED) not in each.environment]
        found = {each.pid for each in processes if each.pid in known or self._is_marked(each)}
        # Once the program and its session are gone, a stranger may get its id.
        if self.root in known or all(each.pid != self.root for each in listed):
            found |= {each.pid for each in processes if self._is_in_session(each.pid)}
        while children := {each.pid for each in processes if each.parent in found} - found:
            found |= children
        return found

    def _is_marked(self, process: _Process) -> bool:
        return _variable(self.mark) in process.environment or self._has_limit(process.pid)

    def _is_in_session(self, pid: int) -> bool:
        with suppress(OSError):
            return bool(self.root) and os.getsid(pid) == self.root
        return False

    def _has_limit(self, pid: int) -> bool:
        if sys.platform == "linux":
            with suppress(OSError):
                return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == self.mark
        return False


def process_ids() -> frozenset[int]:
    """The ids in use, where they are quick to list."""
    names = os.listdir("/proc") if _HAS_PROC else []  # noqa: PTH208
    return frozenset(int(name) for name in names if name.isdecimal())


def _variable(mark: int | str) -> bytes:
    return f"{MARK_VARIABLE}={mark}".encode()


def _read_proc(pids: Iterable[int]) -> Iterator[_Process]:
    for pid in pids:
        state, parent, environment = b"Z", b"0", b""
        with suppress(OSError, ValueError):  # it has gone, or its environment is not ours to read
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            environment = Path(f"/proc/{pid}/environ").read_bytes()
        if state != b"Z":
            yield _Process(pid, int(parent), environment)


def _ask_ps() -> Iterator[_Process]:
    """As on macOS. With `e`, the environment follows the command."""
    command = ["/bin/ps", "axeww", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "command="]
    with suppress(OSError):
        for line in subprocess.run(command, capture_output=True, check=False).stdout.splitlines():
            with suppress(ValueError):
                pid, parent, state, rest = line.split(None, 3)
                if not state.startswith(b"Z"):
                    yield _Process(int(pid), int(parent), rest)


def _send(pids: set[int], number: int) -> bool:
    """Whether the signal reached any of the processes."""
    reached = False
    for pid in sorted(pids):
        with suppress(OSError):
            os.kill(pid, number)
            reached = True
    return reached
