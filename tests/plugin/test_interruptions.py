"""Kills, hangs, a bad network and a full disk."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from pytest_replayer.agents import workspace
from pytest_replayer.plugin import progress
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedAgent, ScriptedModel, verdict
from tests.support.suites import case_records, outcomes, run_folders, summary, write_case

RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"


@pytest.mark.parametrize("way", [[], ["-n1"], ["--replayer-concurrency=1"]], ids=str)
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_resume_repeats_no_finished_conversation(pytester, agent, way, blow):
    hanging, released = threading.Event(), threading.Event()

    def script(said):
        if said[0] == "C" and not hanging.is_set():
            hanging.set()
            released.wait(60)
        return "OOM"

    told = agent(script)
    for name in "ABC":
        write_case(pytester.path, name, RUBRIC, prompt=name)
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *way]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as run:
        assert hanging.wait(60)
        for _ in range(1_000):
            if len(list(pytester.path.glob("results/*/*/trial-1.json"))) == 2:
                break
            time.sleep(0.01)
        os.killpg(run.pid, blow)
        assert run.wait(30) != 0
    released.set()
    if blow == signal.SIGINT:
        assert outcomes(pytester.path) == {"A": "passed", "B": "passed", "C": "error"}
        assert summary(pytester.path)["problems"] == ["The run was interrupted."]
    pytester.runpytest("--replayer-resume").assert_outcomes(passed=3)
    assert Counter(said[0] for said in told.conversations) == {"A": 1, "B": 1, "C": 2}
    assert len(run_folders(pytester.path)) == 1
    assert summary(pytester.path)["ok"]


@pytest.mark.parametrize(
    ("keyword", "way"), [("", "-n0"), ("async ", "-n0"), ("", "--replayer-concurrency=2")]
)
def test_ctrl_c_ends_a_run_whichever_thread_it_reaches(pytester, keyword, way):
    write_case(pytester.path, "A", RUBRIC)
    pytester.makeconftest(f"""
        import signal, threading, time, pytest

        @pytest.fixture(scope="session")
        def replayer_agent():
            {keyword}def answer(messages):
                time.sleep(0.2)  # until the main thread waits
                signal.pthread_kill(threading.get_ident(), signal.SIGINT)
                time.sleep(600)
            return answer
    """)
    assert pytester.runpytest_subprocess(way, timeout=60).ret == pytest.ExitCode.INTERRUPTED


def test_resume_repeats_errors_but_not_failures_and_refuses_another_skill(pytester, agent):
    down = [True]
    told = agent(lambda said: "No idea." if said[0] == "FAIL" else " " if down else "OOM")
    for name in ("FAIL", "DOWN"):
        write_case(pytester.path, name, RUBRIC, prompt=name)
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["SKILL.md"]')
    (skill := pytester.path / "SKILL.md").write_text("one")
    pytester.runpytest("--replayer-resume").stderr.fnmatch_lines(["*has no run to resume*"])
    pytester.runpytest().assert_outcomes(failed=1, errors=1)
    down.clear()
    skill.write_text("two")
    pytester.runpytest("--replayer-resume").stderr.fnmatch_lines(["*the skill has changed*"])
    skill.write_text("one")
    assert pytester.runpytest("--replayer-resume", "-k", "DOWN").ret == 1
    assert outcomes(pytester.path) == {"DOWN": "passed", "FAIL": "failed"}
    assert Counter(said[0] for said in told.conversations) == {"DOWN": 4, "FAIL": 1}


def test_resume_refuses_another_address_and_another_limit_on_follow_ups(pytester, agent):
    first = agent(lambda said: " ")
    write_case(pytester.path, "A", RUBRIC)
    pytester.runpytest("--replayer-follow-ups=0").assert_outcomes(errors=1)
    pytester.runpytest("--replayer-resume").stderr.fnmatch_lines(["*the limit on follow-ups has changed*"])
    assert agent(lambda said: "OOM").server.url != first.server.url
    refused = pytester.runpytest("--replayer-resume", "--replayer-follow-ups=0")
    refused.stderr.fnmatch_lines(["*the agent's address has changed*"])


def test_a_resumed_run_is_unfinished_until_it_ends(pytester, agent):
    reports = []
    agent(lambda said: reports.append({path.name for path in pytester.path.glob("results/*/*.*")}) or "OOM")
    for name in "AB":
        write_case(pytester.path, name, RUBRIC)
    pytester.runpytest("-k", "A").assert_outcomes(passed=1)
    pytester.runpytest("--replayer-resume").assert_outcomes(passed=2)
    assert "summary.json" not in reports[1]


def test_a_turn_that_never_ends_is_an_error_and_the_run_goes_on(pytester, serve):
    scripted = ScriptedAgent(lambda said: "OOM")
    server = serve(
        lambda r: (
            {"status": "running", "messages": []} if r.method == "GET" and "ws-1" in r.path else scripted(r)
        )
    )
    pytester.makepyprojecttoml(f'[tool.replayer.profiles.dev]\nurl = "{server.url}"\ntimeout = 1')
    for name in "AB":
        write_case(pytester.path, name, RUBRIC)
    pytester.runpytest("--replayer-agent=dev")
    assert outcomes(pytester.path) == {"A": "error", "B": "passed"}


class Signs:
    """Stands where each sign of life passes on its way out."""

    def __init__(self):
        self.lines, self.changed = [], threading.Condition()

    def __call__(self, line):
        with self.changed:
            self.lines.append(line)
            self.changed.notify_all()
        return line

    def wait_for(self, text):
        """Until one with this text has been written, which a second one proves."""
        with self.changed:
            return self.changed.wait_for(lambda: sum(text in line for line in self.lines) > 1, 60)


@pytest.fixture
def signs(monkeypatch):
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.01)
    monkeypatch.setattr(progress, "LONGEST_SECONDS", 0.01)
    monkeypatch.setattr(progress, "printable", Signs())
    return progress.printable


def test_a_long_case_shows_signs_of_life(pytester, agent, signs, mode):
    agent(lambda said: "No idea." if len(said) == 1 else signs.wait_for("follow-up 1") and "OOM")
    write_case(pytester.path, "SLOW-1", RUBRIC)
    pytester.runpytest(*mode).stdout.fnmatch_lines(["*0 of 1 done · SLOW-1 follow-up 1 (*"])


def test_a_sign_of_life_starts_its_own_line(pytester, agent, signs):
    """One falls between A's end and pytest's report of it. B's line is then just as wide as A's was."""
    agent(lambda said: signs.wait_for("1 of 2 done · B") and "OOM" if said[0] == "B" else "OOM")
    for name in "AB":
        write_case(pytester.path, name, RUBRIC, prompt=name)

    class SlowToReport:
        def pytest_runtest_call(self, item):
            if item.name == "A":
                signs.wait_for("1 of 2 done")

    lines = pytester.runpytest(plugins=[SlowToReport()]).outlines
    assert next(line for line in lines if "1 of 2 done · B" in line).startswith("[")


def flaky(handler, seed):
    """A tenth of the requests fail: before the server has acted on them, or after."""
    dice, lock = random.Random(seed), threading.Lock()

    def handle(request):
        with lock:
            fault = dice.choice(["reset", "429", "500", "half"]) if dice.random() < 0.1 else ""
            acted = fault in ("", "half") or (fault != "429" and dice.random() < 0.5)
        reply = handler(request) if acted else None
        if fault in ("429", "500"):
            return Reply("trouble", int(fault), {"retry-after": "0"} if fault == "429" else {})
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        reply.fault = fault
        return reply

    return handle


def test_a_bad_network_gives_no_wrong_verdict_and_sends_nothing_twice(pytester, serve, monkeypatch):
    monkeypatch.setattr(workspace, "GRACE_SECONDS", 0.3)
    told = ScriptedAgent(
        lambda said: f"{said[0]} was {'caused by memory' if int(said[0][1:]) % 2 else 'a riddle'}."
    )
    asked = ScriptedModel(
        lambda text: verdict("met", "caused by memory") if "caused by memory" in text else verdict("not_met")
    )
    monkeypatch.setenv("OPENAI_BASE_URL", serve(flaky(asked, 1)).url)
    for number in range(500):
        write_case(pytester.path, f"C{number}", "- [ ] Find the cause", prompt=f"C{number}")
    server = serve(flaky(told, 2))
    options = ["--replayer-judge=openai:x", "--replayer-concurrency=16", "--replayer-follow-ups=1"]
    pytester.runpytest(f"--replayer-agent=workspace:{server.url}", "--tb=no", *options)
    found = outcomes(pytester.path)
    assert len(found) == 500
    assert [
        case
        for case, outcome in found.items()
        if outcome not in ("error", "passed" if int(case[1:]) % 2 else "failed")
    ] == []
    assert Counter(found.values())["error"] < 5
    assert all(len(said) == len(set(said)) for said in told.conversations)
    prompts = Counter(said[0] for said in told.conversations if said)
    assert [
        name for name, case in case_records(pytester.path).items() if prompts[name] > 1 + case["retries"]
    ] == []
    print("outcomes:", Counter(found.values()))


def test_a_full_disk_is_an_error_that_leaves_earlier_results_whole(pytester, agent, monkeypatch, mode):
    told = agent(lambda said: "OOM")
    for number in range(8):
        write_case(pytester.path, f"C-{number}", RUBRIC)
    write, saved = Path.write_bytes, []

    def fill_up(path, data):
        if len(saved) == 2:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        if "trial" in path.name:
            saved.append(path)
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    result = pytester.runpytest(*mode)
    result.assert_outcomes(passed=2, errors=6)
    result.stdout.fnmatch_lines(["The results are incomplete: *No space left on device*"])
    assert len(told.conversations) <= 4
    files = [path for path in pytester.path.glob("results/*/*/*") if path.is_file()]
    assert [json.loads(path.read_text())["checks"][0]["status"] for path in files] == ["met", "met"]
