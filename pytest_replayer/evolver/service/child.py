"""A job in a process of its own: a time limit can end it, and its memory goes when it does."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

from pytest_replayer.base.files import to_json
from pytest_replayer.base.programs import ProgramTimeoutError, run_process
from pytest_replayer.base.text import duration
from pytest_replayer.base.validation import Validated, validate_json
from pytest_replayer.evolver.service.queue import Job

# In the scratch folder. On stdout, a team's own agent or judge could print into the reply.
REQUEST_FILE, REPLY_FILE = "request.json", "reply.json"


class JobRequest(Validated):
    job: Job
    agent: str
    judge: str
    dry_run: bool


class JobReply(Validated):
    ok: bool
    text: str


class StoppedError(Exception):
    """The server was told to stop before the job had ended."""


def run_child(request: JobRequest, scratch: Path, seconds: float, stop: threading.Event) -> JobReply:
    """How the job ended. `scratch` is ours to empty, since a child that is killed cannot."""

    def heed_stop() -> None:
        if stop.is_set() and not (scratch / REPLY_FILE).exists():
            raise StoppedError

    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(exist_ok=True)
    (scratch / REQUEST_FILE).write_bytes(to_json(request))
    command = [sys.executable, "-P", "-m", "pytest_replayer.evolver.service.job", str(scratch)]
    try:
        # The pipe stays open and empty: its end is how the child learns that the server was killed.
        status = run_process("the job", command, watch=heed_stop, timeout=seconds, stdin=subprocess.PIPE)
        if (scratch / REPLY_FILE).exists():
            return validate_json(JobReply, (scratch / REPLY_FILE).read_bytes())
        return JobReply(ok=False, text=f"Its process ended with status {status}. See the log.")
    except ProgramTimeoutError:
        return JobReply(ok=False, text=f"It was stopped at the time limit of {duration(seconds)}.")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
