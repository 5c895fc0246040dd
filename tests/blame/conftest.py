import contextlib
import io

import pytest

from pytest_replayer.run import inner_pytest


@pytest.fixture
def inline(pytester, monkeypatch):
    """Blame's pytests run in this process, which takes a tenth of the time. Some tests start real ones."""

    def run_inline(service, command, stdout, **_):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            ran = pytester.runpytest_inprocess(*command[3:])
        stdout.write(f"{ran.stdout}\n{ran.stderr}".encode())

    monkeypatch.setattr(inner_pytest, "run_process", run_inline)
