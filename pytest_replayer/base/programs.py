"""Running a program so that neither it nor anything that it starts outlives its use."""

import atexit
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.files import MB

MAX_OUTPUT_BYTES = 100 * MB

_running: set["subprocess.Popen[bytes]"] = set()


def run_program(
    service: str, command: Sequence[str], text: str, *, cwd: Path, env: Mapping[str, str], timeout: float
) -> tuple[int, str, str]:
    """Exit status, stdout and stderr, given `text` on stdin. `service` names it in messages."""
    # Files, since a pipe stays open for as long as any process that the program left behind holds it.
    with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
        try:
            given.write(text.encode(errors="replace"))
            given.seek(0)
            process = subprocess.Popen(
                command, stdin=given, stdout=out, stderr=err, cwd=cwd, env=env, start_new_session=True
            )
        except OSError as error:
            raise ServiceError(f"cannot start {service}: {error.strerror}.") from None
        _running.add(process)
        with process:
            try:
                _wait(service, process, (out, err), timeout)
            finally:
                _end(process)
        out.seek(0)
        err.seek(0)
        return process.returncode, out.read().decode(errors="replace"), err.read().decode(errors="replace")


def _wait(
    service: str, process: "subprocess.Popen[bytes]", outputs: Sequence[IO[bytes]], timeout: float
) -> None:
    deadline = time.monotonic() + timeout
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise ServiceError(f"{service} did not answer within {timeout:g} s.")
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
        if sum(os.fstat(file.fileno()).st_size for file in outputs) > MAX_OUTPUT_BYTES:
            raise ServiceError(f"{service} printed over {MAX_OUTPUT_BYTES / MB:g} MB, the limit.")


def _end(process: "subprocess.Popen[bytes]") -> None:
    _running.discard(process)
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()


@atexit.register
def _end_all() -> None:
    """Ctrl-C does not reach another process group, and a daemon thread gets no turn to clean up."""
    for process in list(_running):
        _end(process)
