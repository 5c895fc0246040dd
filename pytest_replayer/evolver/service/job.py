"""A job in a process of its own: a time limit can end it, and its memory goes when it does."""

import logging
import math
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json, write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.programs import ProgramTimeoutError, run_process
from pytest_replayer.base.text import duration
from pytest_replayer.base.validation import Validated, validate_json
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.service.logs import event, start_logging
from pytest_replayer.evolver.service.queue import Job
from pytest_replayer.github.connect import require_repository
from pytest_replayer.settings import load_settings

# In the scratch folder. On stdout, a team's own agent or judge could print into the reply.
REQUEST_FILE, REPLY_FILE = "request.json", "reply.json"
_SHARE_FOR_TRIALS = 0.8  # of a job's time limit. The rest is for pushing what snapshots and verification gave


class JobRequest(Validated):
    job: Job
    agent: str
    judge: str
    dry_run: bool
    seconds: float | None = None  # its time limit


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
    (scratch / REQUEST_FILE).write_bytes(to_json(request.replace(seconds=seconds)))
    command = [sys.executable, "-P", "-m", __name__, str(scratch)]
    try:
        status = run_process("the job", command, watch=heed_stop, timeout=seconds, stdin=subprocess.DEVNULL)
        if (scratch / REPLY_FILE).exists():
            return validate_json(JobReply, (scratch / REPLY_FILE).read_bytes())
        return JobReply(ok=False, text=f"Its process ended with status {status}. See the log.")
    except ProgramTimeoutError:
        return JobReply(ok=False, text=f"It was stopped at the time limit of {duration(seconds)}.")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _child_main(scratch: Path) -> None:
    request = validate_json(JobRequest, (scratch / REQUEST_FILE).read_bytes())
    start_logging(job=request.job.key)
    try:
        result = _run(request, scratch)
        ok, text = not result.problems, "\n".join(result.lines())
    except ReplayerError as error:
        ok, text = False, str(error)
    except Exception as error:
        event("job crashed", logging.ERROR, traceback=True)
        ok, text = False, f"It crashed with {type(error).__name__}. See the log."
    write_atomic(scratch / REPLY_FILE, to_json(JobReply(ok=ok, text=mask(text))))


def _run(request: JobRequest, scratch: Path) -> JobResult:
    # Imported here, so that the server does not hold the whole loop in memory.
    from pytest_replayer.evolver.bot.answer import answer_mention
    from pytest_replayer.evolver.evolve import evolve

    deadline = time.monotonic() + _SHARE_FOR_TRIALS * (request.seconds or math.inf)
    settings = load_settings(agent=request.agent, judge=request.judge)
    repository = require_repository(settings, dry_run=request.dry_run)
    if request.job.mention:
        return answer_mention(settings, repository, request.job.mention, scratch, deadline)
    return evolve(settings, repository, scratch, deadline)


if __name__ == "__main__":
    _child_main(Path(sys.argv[1]))
