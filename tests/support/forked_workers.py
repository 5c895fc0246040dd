"""xdist workers that are forked from an interpreter which has done their imports. That is most of their time.

Only runs inside the test's own process get them. A `pytest` in a process of its own starts ordinary workers.
"""

import atexit
import multiprocessing
import os
import sys
import threading
from contextlib import contextmanager

# Whatever pytester sees imported during a run, it forgets.
from multiprocessing import forkserver, popen_forkserver, reduction, spawn  # noqa: F401
from unittest import mock

from execnet import gateway_base, gateway_io

# No pytest plugin: pytest warns of one that it finds imported.
IMPORTED = [
    "pytest",
    "execnet",
    "filelock",
    "pytest_replayer.run.case_runner",
    "pytest_replayer.reports.terminal",
]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "COV")


@contextmanager
def forking_workers():
    ordinary, variables = gateway_io.create_io, _start_up_variables()

    def create_io(spec, execmodel):
        if spec.popen and not spec.python and _start_up_variables() == variables:
            return ForkedWorker(execmodel)
        return ordinary(spec, execmodel)

    forkserver.set_forkserver_preload([*IMPORTED, __name__])
    forkserver.ensure_running()
    with mock.patch.object(gateway_io, "create_io", create_io):
        yield


def _start_up_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}


class ForkedWorker(gateway_base.Popen2IO):
    def __init__(self, execmodel):
        context = multiprocessing.get_context("forkserver")
        stdin, to_worker = context.Pipe(duplex=False)
        from_worker, stdout = context.Pipe(duplex=False)
        stderr = type(stdout)(os.dup(2), readable=False)
        self._process = context.Process(target=_work, args=([stdin, stdout, stderr], dict(os.environ)))
        with stdin, stdout, stderr, to_worker, from_worker:
            self._process.start()
            writing, reading = os.dup(to_worker.fileno()), os.dup(from_worker.fileno())
        super().__init__(os.fdopen(writing, "wb"), os.fdopen(reading, "rb"), execmodel)

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def kill(self):
        self._process.kill()


def _work(streams, environment):
    """What `python -c` would do with execnet's first line, up to the interpreter's exit."""
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["-c"]
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    try:
        exec(gateway_io.popen_bootstrapline, {"__name__": "__main__"})
    finally:
        threading._shutdown()
        atexit._run_exitfuncs()
