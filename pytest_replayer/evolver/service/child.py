"""A job in a process of its own: a time limit can end it, and its memory goes when it does."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pytest_replayer.base.files import to_json
from pytest_replayer.base.text import duration
from pytest_replayer.base.validation import validate_json
from pytest_replayer.evolver.service.queue import Job


@dataclass
class Order:
    """What the server tells the child, as one line on its standard input."""

    job: Job
    agent: str
    judge: str
    dry_run: bool


@dataclass
class Ending:
    """What the child answers, on its standard output."""

    ok: bool
    text: str


def run_child(order: Order, scratch: Path, seconds: float, stop: threading.Event) -> Ending | None:
    """None if `stop` was set first. `scratch` is ours to empty, since a child that is killed cannot."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, "-P", "-m", "pytest_replayer.evolver.service.job", str(scratch)]
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, start_new_session=True)
        assert child.stdin
        try:
            with suppress(BrokenPipeError):
                # The pipe stays open: its end is how the child learns that the server was killed.
                child.stdin.write(to_json(order) + b"\n")
                child.stdin.flush()
            deadline = time.monotonic() + seconds
            while child.poll() is None:
                if stop.wait(0.05):
                    return None
                if time.monotonic() > deadline:
                    return Ending(False, f"It was stopped at the time limit of {duration(seconds)}.")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)  # the group, so that no `git push` outlives it
            child.communicate()
            shutil.rmtree(scratch, ignore_errors=True)
        output.seek(0)
        try:
            return validate_json(Ending, output.read())
        except ValidationError:
            return Ending(False, f"Its process ended with status {child.returncode}. See the log.")
