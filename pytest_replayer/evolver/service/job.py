"""The child's side of `child.py`."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json, write_atomic
from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import validate_json
from pytest_replayer.evolver.apply_correction import apply_correction
from pytest_replayer.evolver.evolve import evolve
from pytest_replayer.evolver.job_result import JobResult
from pytest_replayer.evolver.service.child import REPLY_FILE, REQUEST_FILE, JobReply, JobRequest
from pytest_replayer.evolver.service.logs import event, start_logging
from pytest_replayer.github.connect import require_repository
from pytest_replayer.settings import load_settings


def main(scratch: Path) -> None:
    request = validate_json(JobRequest, (scratch / REQUEST_FILE).read_bytes())
    threading.Thread(target=_end_with_the_server, daemon=True).start()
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
    settings = load_settings(agent=request.agent, judge=request.judge)
    repository = require_repository(settings, dry_run=request.dry_run)
    if request.job.correction:
        return apply_correction(settings, repository, request.job.correction, scratch)
    return evolve(settings, repository, scratch)


def _end_with_the_server() -> None:
    """The restarted server runs this job again, and two at once would file twice."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
