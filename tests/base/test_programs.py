import os
import sys

import pytest

from pytest_replayer.base import cleanup, programs
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.programs import run_program, shell_output
from tests.support.lifeline import Lifeline

PRINT_GROUP = [sys.executable, "-c", "import os; print(os.getpgrp())"]


def test_only_an_isolated_program_leaves_our_process_group():
    assert int(run_program("it", PRINT_GROUP, isolated=False)[1]) == os.getpgrp()
    assert int(run_program("it", PRINT_GROUP)[1]) != os.getpgrp()


def test_a_token_command_keeps_our_terminal(tmp_path):
    command = f"{sys.executable} -c 'import os; print(os.getsid(0))'"
    assert int(shell_output("token_command", command, tmp_path)) == os.getsid(0)


def test_a_token_command_s_helper_lives_on_and_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "socket")
    assert shell_output("token_command", "exec 3<>socket; head -n 1 <&3 & echo token", tmp_path) == "token"
    helper = os.open(tmp_path / "socket", os.O_WRONLY | os.O_NONBLOCK)  # fails if nobody reads
    os.write(helper, b"end\n")
    os.close(helper)


def test_a_token_command_that_hangs_is_ended_and_not_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "SHELL_SECONDS", 0.1)
    with pytest.raises(SettingsError, match=r"within 0\.1 s. Does it wait for a login") as raised:
        shell_output("token_command", "echo hunter2; exec sleep 60", tmp_path)
    assert "hunter2" not in str(raised.value)


def test_a_token_command_that_hangs_ends_with_its_child_and_not_with_its_daemon(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "SHELL_SECONDS", 0.2)
    os.mkfifo(tmp_path / "socket")
    with Lifeline(tmp_path / "pipe") as child, Lifeline(tmp_path / "said") as daemon:
        command = "(exec 3<>socket; head -n 1 <&3 >said &); sleep 60 >pipe; true"
        with pytest.raises(SettingsError, match="wait for a login"):
            shell_output("token_command", command, tmp_path)
        assert child.rest(0) == ""
        with os.fdopen(os.open(tmp_path / "socket", os.O_WRONLY | os.O_NONBLOCK), "w") as socket:
            socket.write("alive\n")
        assert daemon.rest() == "alive\n"


def test_only_an_isolated_program_needs_the_watcher(tmp_path, monkeypatch):
    monkeypatch.setattr(cleanup._watcher, "tell", lambda *_: pytest.fail("the watcher was told"))
    assert shell_output("token_command", "echo token", tmp_path) == "token"
