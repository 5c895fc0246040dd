import subprocess
import sys
from pathlib import Path

import pytest

from pytest_replayer.base import process_tree, programs
from pytest_replayer.base.programs import run_process
from tests.support.lifeline import Lifeline

CHILD = "import os, sys, time; exec(sys.argv[1]); os.write(3, b'up'); time.sleep(60)"
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the second mark")


class EnoughError(Exception):
    pass


@pytest.fixture
def lifeline(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "BRIEF_SECONDS", 0.1)
    with Lifeline(tmp_path / "pipe") as lifeline:
        yield lifeline


def run_until_up(lifeline, script, escape, *, ends_itself=False):
    """Run a shell script, in which `child` is a process that first does `escape`."""
    child = f'child() {{ "$@" {sys.executable} -Sc "{CHILD}" "{escape}"; }}'
    said = []

    def watch():
        said.append(said or lifeline.read())
        if not ends_itself:
            raise EnoughError
        (lifeline.path.parent / "seen").touch()

    ending = "until test -e seen; do sleep 0.01; done" if ends_itself else "sleep 60"
    command = ["sh", "-c", f"exec 3> pipe; {child}; {script}\n{ending}"]
    if ends_itself:
        assert run_process("it", command, watch=watch, cwd=lifeline.path.parent) == 0
    else:
        with pytest.raises(EnoughError):
            run_process("it", command, watch=watch, cwd=lifeline.path.parent)
    assert said[0] == "up"


@pytest.mark.parametrize("ends_itself", [False, True])
@pytest.mark.parametrize(
    ("script", "escape"),
    [
        ("(child nohup &)", "os.setsid()"),
        ("(child env -i &)", "os.setpgrp()"),
        pytest.param("sleep 0.1; (child env -i &)", "os.setsid(); os.chdir('/')", marks=ON_LINUX),
    ],
)
def test_a_child_that_has_left_ends_with_its_program(lifeline, script, escape, ends_itself):
    run_until_up(lifeline, script, escape, ends_itself=ends_itself)
    assert lifeline.rest(0) == ""


def test_what_ignores_sigterm_is_killed(lifeline):
    run_until_up(lifeline, "trap '' TERM; (child &)", "os.setsid()")
    assert lifeline.rest(0) == ""


@pytest.mark.skipif(not Path("/bin/ps").exists(), reason="there is no ps")
@pytest.mark.parametrize("script", ["(child &)", "child env -i &"])
def test_without_proc_the_children_are_found_by_ps(lifeline, monkeypatch, script):
    monkeypatch.setattr(process_tree, "_HAS_PROC", False)
    monkeypatch.setattr(process_tree.ProcessTree, "_has_limit", lambda *_: False)
    run_until_up(lifeline, script, "os.setsid()")
    assert lifeline.rest(0) == ""


def test_a_process_that_another_started_meanwhile_is_left_alone(tmp_path):
    others = []

    def start_another():
        others.append(subprocess.Popen(["sleep", "60"], cwd=tmp_path, start_new_session=True))
        raise EnoughError

    with pytest.raises(EnoughError):
        run_process("it", ["sleep", "60"], watch=start_another, cwd=tmp_path)
    with others[0] as other:
        assert other.poll() is None
        other.kill()


def test_a_stranger_with_the_id_of_a_program_that_has_exited_is_left_alone():
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        process_tree.ProcessTree(process_tree.ProcessTree.new().mark, stranger.pid).end(has_exited=True)
        assert stranger.poll() is None
        stranger.kill()
