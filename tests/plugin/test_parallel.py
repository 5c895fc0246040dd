"""Workers, shards and one process with many conversations."""

import json
import socket
import subprocess
import sys
import threading
from collections import Counter
from xml.etree import ElementTree

import pytest
from execnet.script import socketserver

from tests.support.stand_ins import verdict
from tests.support.suites import case_records, outcomes, run_folders, summary, write_case

RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"
PATIENCE = 20  # seconds after which a test that waits for something that never comes fails
ways = pytest.mark.parametrize("way", ["-n2", "--replayer-concurrency=2"])


def write_cases(root, count, rubric=RUBRIC):
    for number in range(count):
        write_case(root, f"C-{number:02}", rubric, prompt=f"case {number}")


class Gauge:
    """Counts how many callers are inside at once, holding each for a moment so that they can meet."""

    def __init__(self):
        self.inside, self.most, self.lock = 0, 0, threading.Lock()

    def __call__(self, result):
        with self.lock:
            self.inside += 1
            self.most = max(self.most, self.inside)
        threading.Event().wait(0.03)
        with self.lock:
            self.inside -= 1
        return result


@ways
def test_the_longest_case_starts_first_and_nothing_queues_behind_it(pytester, agent, way):
    longest_started, others_done = threading.Event(), threading.Event()
    started, waited = [], []

    def script(said):
        started.append(said[0])
        if len(started) == 10:
            others_done.set()
        if said[0] == "case 7":
            longest_started.set()
        waited.append((others_done if said[0] == "case 7" else longest_started).wait(PATIENCE))
        return "OOM"

    agent(script)
    write_cases(pytester.path, 10)
    durations = {f"C-{number:02}": 600 if number == 7 else 1 for number in range(10)}
    pytester.mkdir(".replayer_cache").joinpath("durations.json").write_text(
        json.dumps({"format": 1, "agents": {"workspace": durations}})
    )
    result = pytester.runpytest(way)
    result.assert_outcomes(passed=10)
    assert waited == [True] * 10
    assert "case 7" in started[:2]
    result.stdout.fnmatch_lines(["replayer: 10 cases on workspace; * about 10 agent runs and 10 min 0 s"])


@pytest.mark.parametrize("option", ["--replayer-order=collected", "--dist=worksteal", "--dist=loadfile"])
def test_xdists_own_schedulers_work_too(pytester, agent, option):
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, 5)
    result = pytester.runpytest("-n2", "-v", option)
    result.assert_outcomes(passed=5)
    assert "CaseScheduling" not in result.stdout.str()
    assert len(told.conversations) == 5


def test_a_session_fixture_that_fails_to_tear_down_is_an_error(pytester, mode):
    write_cases(pytester.path, 1)
    pytester.makeconftest("""
        import pytest
        @pytest.fixture(scope="session")
        def replayer_agent():
            yield lambda messages: "OOM"
            print("deleting")
            raise RuntimeError("the cluster is still up")
    """)
    result = pytester.runpytest(*mode, "--junitxml=junit.xml")
    result.assert_outcomes(passed=1, errors=1)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*ERROR at teardown of*", "*the cluster is still up", "deleting"])
    assert "the cluster is still up" in ElementTree.parse("junit.xml").find(".//error").get("message")


def test_a_killed_worker_loses_no_case(pytester, agent):
    agent(lambda said: "OOM")
    write_cases(pytester.path, 30)
    pytester.makeconftest("""
        import os, pytest
        @pytest.fixture
        def replayer_case(replayer_case):
            if replayer_case.id == "C-11":
                os.kill(os.getpid(), 9)
    """)
    pytester.runpytest("-n4", "--junitxml=j.xml").assert_outcomes(passed=29, errors=1)
    (folder,) = run_folders(pytester.path)
    assert Counter(outcomes(pytester.path).values()) == {"passed": 29, "error": 1}
    assert "crashed" in case_records(pytester.path)["C-11"]["reason"]
    assert "C-11::setup" in (folder / "report.html").read_text()
    assert ElementTree.parse(pytester.path / "j.xml").find("testsuite").get("tests") == "30"


@ways
def test_the_limit_on_judge_requests_holds_for_the_whole_run(pytester, agent, judge, way):
    agent(lambda said: f"Out of memory in {said[0]}")
    gauge = Gauge()
    judge(lambda text: gauge(verdict("met", "Out of memory")))
    write_cases(pytester.path, 4, "".join(f"- [ ] Point {number}\n" for number in range(6)))
    pytester.runpytest(way, "--replayer-judge-concurrency=3").assert_outcomes(passed=4)
    assert gauge.most == 3


@ways
def test_the_cap_on_turns_holds_for_the_whole_run(pytester, agent, way):
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, 6)
    pytester.runpytest(way, "--replayer-max-turns=4").assert_outcomes(passed=4, errors=2)
    pytester.runpytest(way, "--replayer-resume").assert_outcomes(passed=6)
    assert sorted(said[0] for said in told.conversations) == [f"case {number}" for number in range(6)]
    assert len(run_folders(pytester.path)) == 1


def essence(root):
    """A summary without what depends on the clock."""
    found = summary(root)
    for case in found["cases"]:
        case["seconds"] = case["spending"]["seconds"] = 0
    return found["ok"], found["agent"], found["gate"], found["cases"]


def mixed_suite(pytester, agent):
    agent(lambda said: "OOM" if len(said) > int(said[0][-1]) else "No idea.")
    write_cases(pytester.path, 5)
    pytester.runpytest("cases").assert_outcomes(passed=4, failed=1)
    return essence(pytester.path)


def test_socket_workers_with_their_own_folders_give_the_same_summary(pytester, agent, tmp_path):
    local = mixed_suite(pytester, agent)
    servers, arguments = [], []
    try:
        for name in "ab":
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            write_cases(tmp_path / name, 5)
            command = [sys.executable, "-u", socketserver.__file__, address]
            servers.append(subprocess.Popen(command, cwd=tmp_path / name, stdout=subprocess.PIPE, text=True))
            next(line for line in servers[-1].stdout if "Accept" in line)
            arguments.append(f"--tx=socket={address}//chdir={tmp_path / name}")
        pytester.runpytest_subprocess("--dist=load", *arguments).assert_outcomes(passed=4, failed=1)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert essence(pytester.path) == local
    assert len(list(run_folders(pytester.path)[-1].glob("*/trial-1.json"))) == 5
    assert not list(tmp_path.glob("*/results"))


@pytest.mark.parametrize("total", [2, 7])
def test_merged_shards_give_the_same_summary(pytester, agent, replayer, total):
    local = mixed_suite(pytester, agent)
    for index in range(1, total + 1):
        assert index == 1 or f"{index}/{total}" in replayer("merge").err
        assert pytester.runpytest(f"--replayer-shard={index}/{total}").ret in (0, 1)
    assert replayer("merge").status == 1
    assert essence(pytester.path) == local
    assert len(list(run_folders(pytester.path)[-1].glob("*/trial-1.json"))) == 5


def test_shards_of_different_skills_do_not_merge(pytester, agent, replayer):
    agent(lambda said: "OOM")
    write_cases(pytester.path, 2)
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["SKILL.md"]')
    for index in "12":
        (pytester.path / "SKILL.md").write_text(index)
        pytester.runpytest(f"--replayer-shard={index}/2")
    assert "differ in the skill" in replayer("merge").err


def test_shards_that_leave_a_case_out_or_are_stale_do_not_merge(pytester, agent, replayer):
    agent(lambda said: "OOM")
    write_cases(pytester.path, 4)
    pytester.runpytest("--replayer-shard=1/2", "-k", "C-00 or C-01")
    pytester.runpytest("--replayer-shard=2/2")
    assert "selected different cases" in replayer("merge").err
    write_cases(pytester.path, 4, RUBRIC.replace("cause", "culprit"))
    pytester.runpytest("--replayer-shard=1/2")
    assert "C-01 has changed since its shard ran" in replayer("merge").err


def test_every_case_on_every_worker_is_refused(pytester, agent):
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, 1)
    assert pytester.runpytest("--dist=each", "--tx=2*popen").ret == pytest.ExitCode.USAGE_ERROR
    assert not told.conversations


def test_concurrency_fills_its_slots_and_no_more(pytester, agent):
    gauge, together = Gauge(), threading.Barrier(5, timeout=PATIENCE)
    agent(
        lambda said: (
            (together.wait(), gauge("OOM" if len(said) > 1 else "No idea."))[1]
            if int(said[0][5:]) < 5 and len(said) == 1
            else gauge("OOM")
        )
    )
    write_cases(pytester.path, 15)
    pytester.runpytest("--replayer-concurrency=5").assert_outcomes(passed=15)
    assert gauge.most == 5


def test_judging_does_not_hold_the_agents_slot(pytester, agent, judge):
    second_asked, waited = threading.Event(), []
    agent(lambda said: (said[0] == "case 1" and second_asked.set()) or f"Out of memory in {said[0]}")
    judge(lambda text: waited.append(second_asked.wait(PATIENCE)) or verdict("met", "Out of memory"))
    write_cases(pytester.path, 2, "- [ ] Prose")
    pytester.runpytest("--replayer-concurrency=1").assert_outcomes(passed=2)
    assert waited == [True, True]


def test_concurrency_obeys_skips_and_x(pytester, agent):
    told = agent(lambda said: "No idea.")
    write_cases(pytester.path, 60)
    write_case(pytester.path, "A-OLD", RUBRIC, prompt="skipped", expires="2020-01-01")
    write_case(pytester.path, "A-MARKED", RUBRIC, prompt="skipped")
    pytester.makeconftest(
        "def pytest_itemcollected(item):\n    if 'MARKED' in item.name: item.add_marker('skip')"
    )
    assert pytester.runpytest("--replayer-concurrency=2", "-x").parseoutcomes()["failed"] == 1
    assert len(told.conversations) <= 10
    pytester.runpytest("--replayer-concurrency=2", "-k", "A- or C-01").assert_outcomes(skipped=2, failed=1)
    assert "skipped" not in [said[0] for said in told.conversations]


def test_concurrency_gives_each_case_its_own_logs_and_duration(pytester):
    write_cases(pytester.path, 4)
    pytester.makeconftest("""
        import logging, threading, time, pytest
        @pytest.fixture(scope="session")
        def replayer_agent():
            together = threading.Barrier(4, timeout=20)
            def agent(messages):
                together.wait()
                logging.warning("inside %s", messages[0]["content"])
                time.sleep(0.02)
                return "OOM"
            return agent
    """)
    reports = pytester.inline_run("--replayer-concurrency=4").getreports("pytest_runtest_logreport")
    cases = case_records(pytester.path)
    setups = [report for report in reports if report.when == "setup"]
    assert [[line[-6:] for line in report.caplog.splitlines()] for report in setups] == [
        [f"case {n}"] for n in range(4)
    ]
    assert [report.duration for report in setups] == [case["seconds"] for case in cases.values()]


@pytest.mark.parametrize(
    ("arguments", "conftest", "message"),
    [
        (["-n2"], "", "cannot be combined with -n"),
        (["--pdb"], "", "cannot be combined with --pdb"),
        ([], "def pytest_runtest_setup(item): pass", "cannot wait for pytest_runtest_setup"),
        (
            [],
            "import pytest\n@pytest.fixture(autouse=True)\ndef snapshot(): pass",
            "cannot set up `snapshot`",
        ),
    ],
)
def test_concurrency_refuses_what_it_cannot_honour(pytester, agent, arguments, conftest, message):
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, 2)
    pytester.makeconftest(conftest)
    result = pytester.runpytest("--replayer-concurrency=2", *arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stdout.str() + result.stderr.str()
    assert not told.server.requests


def test_the_workers_of_a_refused_run_end_by_themselves(pytester):
    """execnet interrupts a worker that is still waiting after five seconds."""
    write_cases(pytester.path, 1)
    pytester.makeconftest("""
        import os
        def pytest_sessionfinish(session, exitstatus):
            if "PYTEST_XDIST_WORKER" in os.environ:
                (session.path / "ending").write_text(str(int(exitstatus)))
    """)
    assert pytester.runpytest("-n1").ret == pytest.ExitCode.USAGE_ERROR
    assert (pytester.path / "ending").read_text() == "0"
