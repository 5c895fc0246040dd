"""However a run ends, its agents' programs, tasks and folders end with it."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.lifeline import Lifeline, eventually
from tests.support.suites import write_case

PYTEST = [sys.executable, "-m", "pytest"]
REPLAYER = [sys.executable, "-c", "from pytest_replayer.cli.main import main; main()"]
# It takes a moment to stop what it runs remotely, and has a child that has left its session and its parent.
PROGRAM = """\
#!/bin/sh
exec 3> '{pipe}'
trap 'trap "" TERM; sleep 0.05 && test -d "$PWD" && echo tidied >&3; exit' TERM
('{python}' -Sc 'import os, time; os.setsid(); os.write(3, b"%d" % '$PPID'); time.sleep(60)' &)
sleep 60 & wait
"""


@pytest.fixture
def scratch(pytester, monkeypatch):
    (folder := pytester.path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: OOM\n")
    return folder


@pytest.fixture
def program(pytester, monkeypatch):
    """The lifeline of a program called `claude`, which first writes the id of the process that ran it."""
    path = pytester.mkdir("bin") / "claude"
    monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)
    with Lifeline(pytester.path / "pipe") as lifeline:
        path.write_text(PROGRAM.format(pipe=lifeline.path, python=sys.executable))
        path.chmod(0o755)
        yield lifeline


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            yield run
        finally:
            run.kill()


@pytest.mark.parametrize(
    ("way", "send", "blow", "status"),
    [
        ([], os.kill, signal.SIGTERM, -signal.SIGTERM),
        (["-n1"], os.kill, signal.SIGHUP, -signal.SIGHUP),
        (["--replayer-concurrency=2"], os.killpg, signal.SIGINT, pytest.ExitCode.INTERRUPTED),
    ],
    ids=["term", "hang-up", "interrupt"],
)
def test_a_signal_ends_the_agent_politely_with_its_children_and_folder(
    scratch, program, way, send, blow, status
):
    with running(*PYTEST, "--replayer-agent=command:claude", *way) as run:
        program.read()
        assert list(scratch.glob("agent-*"))
        send(run.pid, blow)
        assert run.wait(30) == status
    assert program.rest() == "tidied\n"
    assert eventually(lambda: not list(scratch.glob("agent-*")))


def test_a_dead_worker_s_agent_ends(scratch, program):
    with running(*PYTEST, "--replayer-agent=command:claude", "-n1", "--max-worker-restart=0") as run:
        os.kill(int(program.read()), signal.SIGKILL)
        assert program.rest() == "tidied\n"
        assert run.wait(30) == pytest.ExitCode.TESTS_FAILED
    assert eventually(lambda: not list(scratch.glob("agent-*")))


def test_the_judge_of_a_killed_command_ends(pytester, scratch, program):
    write_case(pytester.path, "B", "- [ ] Name the cause\n")
    pytester.makepyprojecttoml('[tool.replayer]\njudge = "claude-code"')
    answer = pytester.makefile(".json", answer='[{"role": "assistant", "content": "It ran out of memory."}]')
    with running(*REPLAYER, "check", "B", answer) as run:
        program.read()
        assert list(scratch.iterdir())
        os.killpg(run.pid, signal.SIGKILL)
    assert program.rest() == "tidied\n"
    assert eventually(lambda: not list(scratch.iterdir()))


def test_a_signal_cancels_an_a2a_task(pytester, scratch, serve):
    def asked(method):
        return [request for request in server.requests if request.body and request.json["method"] == method]

    task = {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}
    card = {"supportedInterfaces": [{"url": "/", "protocolBinding": "JSONRPC"}]}
    server = serve(lambda request: {"result": {"task": task, **task}} if request.body else card)
    profile = f'kind = "a2a"\nurl = "{server.url}"\ntoken_command = "echo dummy-4711"'
    pytester.makepyprojecttoml(f'[tool.replayer]\nagent = "dev"\n[tool.replayer.profiles.dev]\n{profile}')
    with running(*PYTEST) as run:
        assert eventually(lambda: asked("GetTask"))
        os.killpg(run.pid, signal.SIGTERM)
    (cancel,) = eventually(lambda: asked("CancelTask"))
    assert (cancel.json["params"], cancel.headers["authorization"]) == ({"id": "t"}, "Bearer dummy-4711")
