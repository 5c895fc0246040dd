"""Running the real program for a recording, as the stand-in's child, and noting what it reads and prints."""

import ctypes
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from pytest_replayer.base.process_tree import ProcessTree
from pytest_replayer.snapshots.programs.streams import CHUNK, Connection, Input, show, waiting_bytes

TIMED_OUT = 124  # as `timeout` has it
_LOOK_SECONDS = 0.02
_LINGER_SECONDS = 0.5  # for output after the program's end, since a daemon of its own may hold the pipes
_PASSED_ON = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_PR_SET_PDEATHSIG = 1
_LINUX = ctypes.CDLL(None) if sys.platform == "linux" else None


@dataclass
class Outcome:
    status: int = 0  # negative for a signal
    pieces: list[tuple[int, bytes]] = field(default_factory=list)  # of stdout (1) and stderr (2), in order
    stdin: bytes = b""  # as much as it read
    stdin_ended: bool = True  # if not, the program left before there was nothing more to read
    problem: str = ""  # why it cannot be recorded


class RealProgram:
    def __init__(
        self,
        words: list[str],
        stdin: Input,
        trial: Connection,
        *,
        seconds: float,
        max_input: int,
        max_output: int,
        names_stdin: bool,
    ) -> None:
        self._words, self._stdin, self._trial = words, stdin, trial
        self._seconds, self._max_input, self._max_output = seconds, max_input, max_output
        # Only Linux can look into a pipe. Elsewhere, taking from one might rob a loop of its input.
        can_look = _LINUX is not None or not stat.S_ISFIFO(stdin.mode)
        self._is_relayed = stdin.can_have_data and (can_look or names_stdin or bool(stdin.taken))
        self._outcome, self._printed = Outcome(), 0
        self._has_exited = threading.Event()

    def run(self) -> dict[str, Any]:
        """The fields of its Outcome. Raises OSError if it cannot be started."""
        reading, writing = os.pipe()
        before = self._unread()
        process = subprocess.Popen(
            self._words,
            stdin=reading if self._is_relayed else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            close_fds=False,
            preexec_fn=_end_with_parent,
        )
        self._pass_on_signals(process)
        threads = [threading.Thread(target=self._print, args=(process,), daemon=True)]
        if self._is_relayed:
            threads.append(threading.Thread(target=self._relay, args=(reading, writing), daemon=True))
        for thread in threads:
            thread.start()
        self._outcome.status = self._wait(process)
        self._has_exited.set()
        for thread in threads:
            thread.join(_LINGER_SECONDS if self._outcome.problem else None)
        if self._outcome.status < 0:
            self._note(f"it was killed by signal {-self._outcome.status}")
        if before != self._unread():
            self._note("it may have read from a pipe, which only Linux can watch. Give it a file")
        return asdict(self._outcome)

    def _note(self, problem: str) -> None:
        self._outcome.problem = self._outcome.problem or problem

    def _unread(self) -> tuple[str, int] | None:
        if self._is_relayed or not self._stdin.can_have_data:
            return None
        return self._stdin.state(_LOOK_SECONDS), waiting_bytes(0)

    def _pass_on_signals(self, process: subprocess.Popen[bytes]) -> None:
        def pass_on(number: int, _: object) -> None:
            self._note(f"it was stopped by signal {number}")  # it may well exit with 0, halfway through
            process.send_signal(number)

        for number in _PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, pass_on)

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        deadline, why = time.monotonic() + self._seconds, ""
        while not why:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_LOOK_SECONDS)
            if time.monotonic() > deadline:
                why = f"it did not end within {self._seconds:g} s, the source's `timeout`"
            elif self._printed > self._max_output:
                why = self._outcome.problem
            elif select.select([self._trial.descriptor], [], [], 0)[0]:
                why = "the trial has ended"
        self._note(why)
        ProcessTree(ProcessTree.new().mark, process.pid).end()
        show(2, f"{os.path.basename(self._words[0])} was stopped: {why}.\n".encode())
        return TIMED_OUT

    def _print(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        assert process.stderr
        pipes = {process.stdout.fileno(): 1, process.stderr.fileno(): 2}
        quiet_seconds = 0.0
        while pipes and quiet_seconds < _LINGER_SECONDS and self._printed <= self._max_output:
            started, has_exited = time.monotonic(), self._has_exited.is_set()
            ready = select.select(list(pipes), [], [], _LOOK_SECONDS)[0]
            quiet_seconds += time.monotonic() - started if has_exited else 0
            for pipe in ready:
                if chunk := os.read(pipe, CHUNK):
                    self._printed += len(chunk)
                    self._outcome.pieces.append((pipes[pipe], chunk))
                    show(pipes[pipe], chunk)
                else:
                    del pipes[pipe]
        if self._printed > self._max_output:
            self._note(f"it printed over {self._max_output / 1e6:g} MB, the limit")
            self._outcome.pieces = []

    def _relay(self, reading: int, writing: int) -> None:
        """Offer the program a copy of what is waiting, and take from the agent only what it reads of that."""
        stdin, read = self._stdin, bytearray()
        os.set_blocking(writing, False)
        self._outcome.stdin_ended = False
        while not self._has_exited.is_set():
            if not (stdin.taken or stdin.is_ready(_LOOK_SECONDS)):
                continue
            if not (offer := bytes(stdin.taken[:CHUNK]) or _look_at(stdin)):
                self._outcome.stdin_ended = True
                break
            size, pause = os.write(writing, offer), 0.0002
            while waiting_bytes(reading) and not self._has_exited.wait(pause):
                pause = min(2 * pause, _LOOK_SECONDS)
            size -= waiting_bytes(reading)
            stdin.take(size, 0)
            del stdin.taken[:size]
            if len(read) <= self._max_input:
                read += offer[:size]
        os.close(writing)
        if read and not stdin.taken and stdin.state(0) == "empty":
            self._outcome.stdin_ended = True  # whether it ended just before or just after the program did
        if not read and stdin.state(0) == "empty":
            self._outcome.stdin_ended = not stdin.taken
        self._outcome.stdin = bytes(read)


def _look_at(stdin: Input) -> bytes:
    """What is waiting there, which stays there if the system allows it. Nothing at its end."""
    with suppress(OSError):  # such as one that is open only for writing
        if stat.S_ISREG(stdin.mode):
            return os.pread(0, CHUNK, os.lseek(0, 0, os.SEEK_CUR))
        if stat.S_ISSOCK(stdin.mode):
            with socket.socket(fileno=os.dup(0)) as copy:
                return copy.recv(CHUNK, socket.MSG_PEEK)
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as copied, open(writing, "wb"):
            if _LINUX and (size := _LINUX.tee(0, writing, ctypes.c_size_t(CHUNK), 0)) > 0:
                return copied.read(size)
        return stdin.take(CHUNK, 0)
    return b""


def _end_with_parent() -> None:
    """An agent that kills the stand-in means to kill the program, and SIGKILL cannot be passed on."""
    if _LINUX:
        _LINUX.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
