"""Duels against `git:REF`, from pytest's command line to its verdict."""

import subprocess
import sys
import time

import pytest

from tests.support.repositories import commit_all, state_of, write_files
from tests.support.suites import copy_example, outcomes, run_folders, summary, write_case

OUTPUTS = ("results", ".replayer_cache", ".pytest_cache", "__pycache__")
CASE = "O11Y-2328599"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where later runs make their copies."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


def test_the_example_tells_a_lost_rule_from_broken_telemetry(pytester, temporary, mode):
    copy_example(pytester.path)
    commit_all(pytester.path)
    skill = pytester.path / "demo/SKILL.md"
    rules = skill.read_text().splitlines(True)

    def run():
        before = state_of(pytester.path, but=(*OUTPUTS, "stdout", "stderr"))
        result = pytester.run(sys.executable, "-mpytest", *mode, "-k", CASE, "--replayer-control=git:HEAD")
        assert state_of(pytester.path, but=(*OUTPUTS, "stdout", "stderr")) == before
        assert list(temporary.glob("replayer-*")) == []
        assert list(run_folders(pytester.path)[-1].glob(f"{CASE}/control-*.json"))
        return result

    skill.write_text("".join(rule for rule in rules if "**Missing index**" not in rule))
    assert (run().ret, outcomes(pytester.path)) == (1, {CASE: "failed"})
    assert summary(pytester.path)["control"]["name"] == "git:HEAD"
    skill.write_text("".join(rules))
    for file in pytester.path.glob("demo/telemetry/*.json"):
        file.write_text('{"alert_at": "2026-04-19T09:12:00+00:00"}')
    result = run()
    assert result.ret == 0
    assert "below its record, and so is the control" in result.stdout.str()


AGENT = """
import pytest, pytest_replayer

@pytest.fixture(scope="session")
def replayer_agent():
    return lambda messages: {answer}
"""


@pytest.fixture
def approved(pytester, replayer):
    """A Python agent that has lost its skill since it was approved and committed."""
    write_case(pytester.path, "A", "- [ ] Names the cause\n  - says: OOM")
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["SKILL.md"]\nfollow_ups = 0')
    pytester.makeconftest(AGENT.format(answer='(pytest_replayer.root() / "SKILL.md").read_text()'))
    commit_all(pytester.path, {"SKILL.md": "OOM"})
    pytester.runpytest("--replayer-trials=5")
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    write_files(pytester.path, {"SKILL.md": "No idea."})


def test_a_python_agent_never_duels_itself(pytester, approved):
    result = pytester.runpytest("--replayer-control=git:HEAD", "--replayer-concurrency=4")
    assert (result.ret, "the control passed 8 and the change 0" in result.stdout.str()) == (1, True)
    pytester.makeconftest(AGENT.format(answer='open("SKILL.md").read()'))
    result = pytester.runpytest("--replayer-control=git:HEAD")
    assert (result.ret, outcomes(pytester.path)) == (1, {"A": "failed"})
    assert "did not call `pytest_replayer.root()`" in result.stdout.str()
    pytester.makeconftest(AGENT.format(answer='(pytest_replayer.root() / "SKILL.md").read_text()'))
    result = pytester.runpytest("--replayer-control=git:HEAD", "--replayer-resume")
    assert (result.ret, "the control passed 8 and the change 0" in result.stdout.str()) == (1, True)


def test_the_trial_hook_is_told_which_server_it_wraps(pytester, approved, agent, monkeypatch):
    dev, prod = agent(lambda said: "No idea.").server, agent(lambda said: "No idea.").server
    monkeypatch.delenv("REPLAYER_AGENT")
    with (pytester.path / "pyproject.toml").open("a") as settings:
        settings.write(f'\nprofiles.fixture = {{url = "{dev.url}"}}\nprofiles.prod = {{url = "{prod.url}"}}')
    pytester.makeconftest("def pytest_replayer_trial(control, url): print('TOLD', control, url)")
    result = pytester.runpytest("-s", "--replayer-agent=fixture", "--replayer-control=prod")
    told = {line.partition("TOLD ")[2] for line in result.outlines if "TOLD" in line}
    assert told == {f"False {dev.url}", f"True {prod.url}"}


def test_a_control_that_never_answered_may_be_replaced(pytester, approved):
    pytester.makepyfile(controls="down = lambda messages: 1 / 0\nsame = lambda messages: 'No idea.'")
    assert pytester.runpytest("--replayer-control=python:controls:down").ret == 1
    assert pytester.runpytest("--replayer-control=python:controls:same", "--replayer-resume").ret == 0
    assert summary(pytester.path)["control"]["name"] == "python:controls:same"
    refused = pytester.runpytest("--replayer-control=git:HEAD", "--replayer-resume")
    assert "the control (python:controls:same) has changed" in refused.stderr.str()


def test_a_kill_in_a_duel_leaves_no_copy_and_no_change(pytester, approved, temporary):
    killing = '"No idea." if (pytest_replayer.root() / ".git").exists() else kill()'
    kill = """
import os, signal

def kill():
    (pytest_replayer.root() / "SKILL.md").write_text("written by the control")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    pytester.makeconftest(AGENT.format(answer=killing) + kill)
    before = state_of(pytester.path, but=OUTPUTS)
    command = [sys.executable, "-mpytest", "--replayer-control=git:HEAD"]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -9
    deadline = time.monotonic() + 30
    while list(temporary.glob("replayer-*")) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert list(temporary.glob("replayer-*")) == []
    assert state_of(pytester.path, but=OUTPUTS) == before
