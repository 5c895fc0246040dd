"""Which run is resumed, and what may happen to it meanwhile."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.suites import outcomes, run_folders, summary, write_case

AGENT = """
from pathlib import Path

def answer(messages):
    case = messages[0]["content"]
    with open("asked.log", "a") as log:
        log.write(case)
    return " " if case in Path("down.log").read_text() else "OOM"
"""
RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"
FAST = ("--assert=plain", "-p", "no:html", "-p", "no:cacheprovider")


@pytest.fixture
def run(pytester):
    """`run(*options, down="BC")` runs the cases A, B and C, and gives those that the agent was asked."""
    profiles = (f'profiles.{name} = {{kind = "python", object = "bot:answer"}}' for name in ("dev", "other"))
    pytester.makepyprojecttoml("\n".join(['[tool.replayer]\nagent = "dev"', *profiles]))
    pytester.makepyfile(bot=AGENT)
    for name in "ABC":
        write_case(pytester.path, name, RUBRIC, prompt=name)

    def asked(*options, down=""):
        Path("down.log").write_text(down)
        Path("asked.log").write_text("")
        asked.result = pytester.runpytest(*FAST, *options)
        return "".join(sorted(Path("asked.log").read_text()))

    return asked


@pytest.mark.parametrize(
    ("earlier", "selection", "meant", "asked"),
    [
        ([("", "BC"), ("-kB", "")], "", 0, "BC"),
        ([("", "BC"), ("-kB", "B"), ("-kC", "")], "", 0, "BC"),
        ([("", "BC"), ("-kB", "B")], "-kB", 1, "B"),
        ([("", "BC"), ("-kB", "B")], "-kC", 0, "C"),
        ([("", "BC"), ("", "")], "", 1, ""),
        ([("", ""), ("-kB", "")], "", 0, ""),
        ([("", ""), ("--deselect=cases/C", "B")], "", 1, "BC"),
        ([("--deselect=cases/C", "B"), ("-kC", "")], "", 0, "BC"),
        ([("", "C"), ("--replayer-agent=other", "")], "", 0, "C"),
        ([("--replayer-follow-ups=0", ""), ("-kA", "")], "", 1, "BC"),
    ],
    ids=str,
)
def test_resume_continues_the_run_that_is_meant_and_names_it(pytester, run, earlier, selection, meant, asked):
    for option, down in earlier:
        run(option or "cases", down=down)
    assert run("--replayer-resume", selection or "cases") == asked
    run.result.stdout.fnmatch_lines([f"*resuming {run_folders(pytester.path)[meant].name}, a run of *"])


def test_a_run_in_between_hides_no_edit_of_the_agent(pytester, run):
    subprocess.run(["git", "init", "-q"], check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    subprocess.run(["git", *identity, "commit", "-qm", "Start", "--allow-empty"], check=True)
    Path("prompt.txt").write_text("one")
    run(down="BC")
    Path("prompt.txt").write_text("two")
    run("-kB")
    assert run("--replayer-resume") == ""
    run.result.stderr.fnmatch_lines([f"*{run_folders(pytester.path)[0].name}: prompt.txt changed*"])


@pytest.mark.parametrize("way", [[], ["-n1"]], ids=str)
def test_a_run_that_is_still_going_is_left_to_itself(pytester, agent, replayer, way):
    asked, released = threading.Event(), threading.Event()

    def script(said):
        if not asked.is_set():
            asked.set()
            released.wait(60)
        return "OOM"

    told = agent(script)
    write_case(pytester.path, "A", RUBRIC)
    options = [*FAST, "--replayer-shard=1/1"]
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", *options, *way], stdout=subprocess.DEVNULL
    ) as live:
        try:
            assert asked.wait(60)
            pytester.makeconftest("def pytest_replayer_start_agent(): raise OSError('the port is in use')")
            refusals = [pytester.runpytest(*options, "--replayer-resume").stderr.str()]
            for command in ("regrade", "merge", "baseline approve --by on-call --reason first"):
                refusals.append(replayer(*command.split()).err)
        finally:
            released.set()
    (folder,) = run_folders(pytester.path)
    assert [text for text in refusals if f"run {folder.name} is still going" not in text] == []
    assert (live.returncode, len(told.conversations), summary(pytester.path)["ok"]) == (0, 1, True)


@pytest.mark.parametrize("fault", ["ENOLCK", "ENOSYS"])
def test_a_disk_without_locks_stops_no_run_and_keeps_no_marker_of_one(pytester, run, monkeypatch, fault):
    def flock(*_):
        raise OSError(getattr(errno, fault), "no locks")

    monkeypatch.setattr("fcntl.flock", flock)
    pytester.makeconftest(
        "import pathlib\ndef pytest_replayer_case_finished():\n"
        "    assert not list(pathlib.Path().glob('results/*/.lock'))"
    )
    assert (run(down="B"), run("--replayer-resume"), run.result.ret) == ("ABBBC", "B", 0)


def killed_at(step, job):
    """Runs the job in a child that is killed just before its nth file appears. False if it got to the end."""
    if (child := os.fork()) == 0:
        signal.alarm(60)
        steps, real = itertools.count(), Path.replace
        Path.replace = lambda *paths: signal.raise_signal(9) if next(steps) == step else real(*paths)
        try:
            job()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_write_costs_no_stored_trial_and_leaves_no_lock(pytester, run, agent):
    told = agent(lambda said: "OOM")  # a server, since the threads that serve a Python agent outlive no fork
    for step in itertools.count():
        shutil.rmtree("results", ignore_errors=True)
        if not killed_at(step, run):
            break
        stored = [path.parent.name for path in pytester.path.glob("results/*/*/trial-1.json")]
        before = len(told.conversations)
        run("--replayer-resume")
        asked = [said[0] for said in told.conversations[before:]]
        if not any(pytester.path.glob("results/*/run.json")):
            run.result.stderr.fnmatch_lines(["*has no run to resume*"])
            continue
        assert Counter([*stored, *asked]) == Counter("ABC")
        assert outcomes(pytester.path) == dict.fromkeys("ABC", "passed")
        assert list(pytester.path.glob("results/**/*.tmp")) == []
    assert step > 6
