"""The child's side of `child.py`."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import to_json
from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import validate_json
from pytest_replayer.evolver.correct import correct
from pytest_replayer.evolver.evolve import evolve
from pytest_replayer.evolver.service.child import Ending, Order
from pytest_replayer.evolver.service.logs import event, start_logging
from pytest_replayer.github.connect import NO_TOKEN, open_repository
from pytest_replayer.settings import load_settings


def main(scratch: Path) -> None:
    order = validate_json(Order, sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    start_logging(job=order.job.key)
    try:
        ending = _run(order, scratch)
    except ReplayerError as error:
        ending = Ending(False, str(error))
    except Exception as error:
        event("job crashed", logging.ERROR, traceback=True)
        ending = Ending(False, f"It crashed with {type(error).__name__}. See the log.")
    sys.stdout.buffer.write(to_json(Ending(ending.ok, mask(ending.text))))


def _run(order: Order, scratch: Path) -> Ending:
    settings = load_settings(agent=order.agent, judge=order.judge)
    if (repository := open_repository(settings, dry_run=order.dry_run)) is None:
        return Ending(False, NO_TOKEN)
    if order.job.correction:
        outcome = correct(settings, repository, order.job.correction, scratch)
    else:
        outcome = evolve(settings, repository, scratch)
    return Ending(not outcome.problems, "\n".join(outcome.lines()))


def _end_with_the_server() -> None:
    """The restarted server runs this job again, and two at once would file twice."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
