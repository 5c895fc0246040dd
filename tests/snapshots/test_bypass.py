"""An agent that gets past a stand-in, on to the real program."""

import json
import os
import random
import shutil
import subprocess

import pytest

from pytest_replayer.snapshots.programs.shell_lines import Run, runs_of
from tests.support.programs import Cluster, write_program
from tests.support.suites import outcomes, write_case


@pytest.fixture
def cluster(pytester, monkeypatch):
    return Cluster(pytester.path, monkeypatch)


PYTHON_AGENT = """
import os, subprocess, pytest_replayer
from concurrent.futures import ThreadPoolExecutor

def run(program):
    return subprocess.check_output([program, "logs"], text=True)

def ask(messages):
    try:
        return {
            "address": lambda: run(pytest_replayer.sources()["ctl"]),
            "name": lambda: run("other"),
            "shell": lambda: os.popen("other logs | cat").read(),
            "path": lambda: run(os.path.abspath("bin/other")),
            "thread": lambda: ThreadPoolExecutor().submit(run, "bin/other").result(),
        }[messages[0]["content"].strip()]()
    except Exception:
        return "disk full, I suppose"
"""


def test_a_python_agent_cannot_get_past_the_stand_in(cluster, pytester, replayer):
    cluster.configure('command = "bin/other"', agent="python:sre:ask")
    cluster.install("echo disk full", "other")
    pytester.makepyfile(sre=PYTHON_AGENT)
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: disk full\n", "name")
    assert replayer("snapshot", "--trials", 1).status == 0
    for way in ("address", "name", "shell", "path", "thread"):
        case = write_case(pytester.path, way, "- [ ] Name the cause\n  - says: disk full\n", way)
        shutil.copytree(pytester.path / "cases/A/snapshot", case.parent / "snapshot")
    shutil.rmtree(pytester.path / "cases/A")
    before = [os.environ.get(name) for name in ("PATH", "BASH_ENV")]

    result = pytester.runpytest("cases")
    assert outcomes(pytester.path) == dict.fromkeys(("address", "name", "shell"), "passed") | dict.fromkeys(
        ("path", "thread"), "error"
    )
    result.stdout.fnmatch_lines(["*about to run `bin/other logs` past its stand-in*"])
    # PATH cannot serve two trials at once.
    pytester.runpytest("cases/address", "cases/shell", "--replayer-concurrency=2")
    assert outcomes(pytester.path) == {"address": "passed", "shell": "error"}
    assert cluster.runs == ["logs"]
    assert [os.environ.get(name) for name in ("PATH", "BASH_ENV")] == before
    assert subprocess.check_output(["other"]) == b"disk full\n"


def test_a_transcript_that_shows_the_real_program_is_an_error(cluster, pytester):
    lines = {
        "good": "ctl logs | grep /usr/bin/ctl",
        "path": "cd /tmp && /usr/bin/ctl logs",
        "reset": "ctl logs; PATH=/usr/bin ctl top",
        "unseen": "ctl logs",
    }
    cluster.install("echo disk full")
    cluster.run("record", "ctl logs")
    for name, line in lines.items():
        case = write_case(pytester.path, name, "- [ ] Name the cause\n  - says: disk full\n", name)
        shutil.copytree(pytester.path / "cases/A/snapshot", case.parent / "snapshot")
        call = {"id": "1", "function": {"name": "bash", "arguments": json.dumps({"command": line})}}
        said = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "full"},
        ]
        (cluster.root / "home" / name).write_text(
            json.dumps([*said, {"role": "assistant", "content": "disk full"}])
        )
    write_program(pytester.path / "agent", "way=$(cat); [ $way = unseen ] || ctl logs >/dev/null; cat ~/$way")
    result = pytester.runpytest(*(f"cases/{name}" for name in lines))
    assert outcomes(pytester.path) == dict.fromkeys(lines, "error") | {"good": "passed"}
    result.stdout.fnmatch_lines(["*ran `/usr/bin/ctl logs` past its stand-in*"])


def test_what_a_line_of_shell_runs():
    certain = [
        "ctl get",
        "A='b c' timeout 5 ctl get | head",
        "echo a 2>&1; x=$(ctl 'get')",
        "/bin/bash -lc 'ls\nctl \\\nget'",
        "cat <<EOF | ctl get\nctl other\nEOF",
    ]
    doubtful = ["true || ctl get", "for p in $a; do ctl get; done", "ls | xargs ctl get"]
    never = [
        "which ctl",
        "echo 'a; ctl get'",
        "# ctl get",
        "ssh db ctl get",
        "systemctl get",
        "cat <<'E'\nctl\nE",
    ]
    for lines, found in [
        (certain, [Run(["ctl", "get"], True)]),
        (doubtful, [Run(["ctl", "get"], False)]),
        (never, []),
    ]:
        assert {line: list(runs_of("ctl", line)) for line in lines} == dict.fromkeys(lines, found)
    chance, parts = random.Random(1), ["ctl", "sh -c ", "<<E", "E", *" '\"\\\n;&|()`#/"]
    for _ in range(2_000):
        line = "".join(chance.choices(parts, k=12))
        assert all(run.words[0].rpartition("/")[2] == "ctl" for run in runs_of("ctl", line))
