"""Beside pytest-timeout, pytest-asyncio, pytest-randomly and pytest-cov."""

import json
import threading

import pytest

from tests.support.suites import case_records, outcomes, summary, write_case

RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"


def write_cases(root, names):
    for name in names:
        write_case(root, name, RUBRIC, prompt=name)


@pytest.fixture
def hanging(pytester, agent, beside):
    """Cases A, B and C. B has a time limit, and the agent hangs the first time that it is asked."""
    beside("timeout")
    asked, released = threading.Event(), threading.Event()

    def script(said):
        if said[0] == "B" and not asked.is_set():
            asked.set()
            released.wait(60)
        return "OOM"

    write_cases(pytester.path, "ABC")
    pytester.makeconftest("""
        import pytest
        def pytest_itemcollected(item):
            if item.name == "B":
                item.add_marker(pytest.mark.timeout(1))
    """)
    yield agent(script)
    released.set()


@pytest.mark.parametrize(
    ("method", "way"),
    [("signal", "-n0"), ("signal", "-n2"), ("thread", "-n2"), ("signal", "--replayer-concurrency=2")],
)
def test_a_case_that_times_out_is_an_error_and_the_others_go_on(pytester, hanging, method, way):
    pytester.runpytest_subprocess(f"--timeout-method={method}", way).assert_outcomes(passed=2, errors=1)
    assert outcomes(pytester.path) == {"A": "passed", "B": "error", "C": "passed"}
    assert ("Timeout" if method == "signal" else "crashed") in case_records(pytester.path)["B"]["reason"]


def test_a_run_that_the_thread_method_ended_can_be_resumed(pytester, hanging):
    assert pytester.runpytest_subprocess("--timeout-method=thread").ret == 1
    pytester.runpytest("--replayer-resume", "--noconftest").assert_outcomes(passed=3)
    assert hanging.conversations.count(["A"]) == 1


@pytest.mark.parametrize("source", ["option", "variable", "file"])
def test_concurrency_refuses_a_time_limit_until_it_is_lifted(pytester, agent, beside, monkeypatch, source):
    beside("timeout")
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, "A")
    arguments = ["--replayer-concurrency=2"]
    if source == "option":
        arguments.append("--timeout=60")
    if source == "variable":
        monkeypatch.setenv("PYTEST_TIMEOUT", "60")
    if source == "file":
        pytester.makepyprojecttoml("[tool.pytest.ini_options]\ntimeout = 60")
    refused = pytester.runpytest(*arguments)
    assert (refused.ret, told.conversations) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "--timeout=0" in refused.stderr.str()
    pytester.runpytest(*arguments, "--timeout=0").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("asyncio_mode", "fixture", "way"),
    [
        ("auto", "@pytest.fixture(scope='session')\ndef", "-n0"),
        ("strict", "@pytest.fixture(scope='session')\ndef", "-n0"),
        ("auto", "@pytest.fixture\nasync def", "-n0"),
        ("auto", "@pytest.fixture(scope='session')\nasync def", "-n2"),
        ("strict", "@pytest_asyncio.fixture(scope='session')\nasync def", "--replayer-concurrency=2"),
    ],
)
def test_an_async_agent_runs_among_async_tests(pytester, beside, asyncio_mode, fixture, way):
    beside("asyncio", "unraisableexception")
    write_cases(pytester.path, "AB")
    pytester.makeconftest(
        "import asyncio, pytest, pytest_asyncio\n"
        "async def answer(messages):\n"
        "    return await asyncio.sleep(0.001, 'OOM' if messages[0]['content'] == 'A' else 'No idea.')\n"
        f"{fixture} replayer_agent():\n"
        "    yield answer\n"
    )
    theirs = "import asyncio, pytest\n@pytest.mark.asyncio\nasync def test_it(): await asyncio.sleep(0)"
    pytester.makepyfile(a_test=theirs, z_test=theirs)
    pytester.makeini(f"[pytest]\nasyncio_mode = {asyncio_mode}\nasyncio_default_fixture_loop_scope = session")
    pytester.runpytest_subprocess("-W", "error", way).assert_outcomes(passed=3, failed=1)
    assert outcomes(pytester.path) == {"A": "passed", "B": "failed"}


@pytest.mark.parametrize("way", ["-n0", "-n2", "--replayer-concurrency=2"])
def test_shuffled_cases_each_run_once(pytester, agent, beside, way):
    beside("randomly")
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, "ABCDEFGH")
    pytester.runpytest_subprocess("--randomly-seed=1", way).assert_outcomes(passed=8)
    asked = [said[0] for said in told.conversations]
    assert asked != sorted(asked) == list("ABCDEFGH")


def test_shards_with_different_seeds_share_out_the_cases(pytester, agent, beside, replayer):
    beside("randomly")
    told = agent(lambda said: "OOM")
    write_cases(pytester.path, "ABCDEFGH")
    for index, way in [(1, "-n0"), (2, "-n2")]:
        arguments = f"--randomly-seed={index}", f"--replayer-shard={index}/2", way
        pytester.runpytest_subprocess(*arguments).assert_outcomes(passed=4)
    assert sorted(said[0] for said in told.conversations) == list("ABCDEFGH")
    assert replayer("merge").status == 0
    assert len(summary(pytester.path)["cases"]) == 8


@pytest.mark.parametrize(("least", "way"), [(50, "-n0"), (50, "-n2"), (100, "-n2")])
def test_coverage_of_a_python_agent_is_measured(pytester, beside, least, way):
    beside("pytest_cov")
    write_cases(pytester.path, "AB")
    pytester.makepyfile(
        team="def answer(messages):\n    if len(messages) > 1:\n        return 'Again?'\n    return 'OOM'"
    )
    pytester.makeconftest("""
        import pytest
        @pytest.fixture(scope="session")
        def replayer_agent():
            from team import answer
            return answer
    """)
    result = pytester.runpytest_subprocess(
        "--cov=team", "--cov-report=json", f"--cov-fail-under={least}", way
    )
    result.assert_outcomes(passed=2)
    measured = json.loads((pytester.path / "coverage.json").read_text())
    assert measured["files"]["team.py"]["missing_lines"] == [3]
    assert (result.ret, summary(pytester.path)["ok"]) == ((1, False) if least == 100 else (0, True))
