"""Which cases run, and what a team's conftest.py can do."""

import json

import pytest

from tests.support.suites import outcomes, run_folders, summary, write_case

RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"


@pytest.fixture
def told(pytester, agent):
    write_case(pytester.path, "TCOC-5140", RUBRIC, tags=["latency-spike", "skip"])
    write_case(pytester.path, "TCOC-51401", RUBRIC, tags=["panic", "two words"])
    (pytester.path / "cases/TCOC-5140/test_repro.py").write_text("raise SystemExit")
    return agent(lambda said: "OOM")


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        (["-k", "TCOC-5140"], ["TCOC-5140"]),
        (["-k", "tcoc-5140", "-n", "2"], ["TCOC-5140"]),
        (["-k", "TCOC-514"], ["TCOC-5140", "TCOC-51401"]),
        (["-k", "panic"], ["TCOC-51401"]),
        (["-m", "latency-spike", "--strict-markers"], ["TCOC-5140"]),
        (["-m", "two-words"], ["TCOC-51401"]),
        (["cases/TCOC-5140"], ["TCOC-5140"]),
        (["cases/TCOC-5140/expected.md"], ["TCOC-5140"]),
        (["cases/TCOC-5140/expected.md::TCOC-5140", "-n", "2"], ["TCOC-5140"]),
        (["--ignore", "cases/TCOC-5140"], ["TCOC-51401"]),
        (["--deselect", "cases/TCOC-5140/"], ["TCOC-51401"]),
    ],
    ids=" ".join,
)
def test_selection(pytester, told, arguments, ids):
    assert pytester.runpytest(*arguments).ret == 0
    assert outcomes(pytester.path) == dict.fromkeys(ids, "passed")
    assert len(told.conversations) == len(ids)


@pytest.mark.parametrize("option", ["--collect-only", "--setup-only", "--setup-plan", "--fixtures"])
def test_a_dry_run_calls_and_writes_nothing(pytester, told, mode, option):
    pytester.makeconftest("def pytest_replayer_start_agent(): raise SystemExit(9)")
    assert pytester.runpytest(option, *mode).ret == 0
    assert not told.server.requests
    assert not run_folders(pytester.path)


def test_last_failed_runs_the_failed_case(pytester, told):
    write_case(pytester.path, "BAD", "- [ ] Other\n  - says: leak")
    pytester.runpytest()
    pytester.runpytest("--lf")
    assert outcomes(pytester.path) == {"BAD": "failed"}


def test_ordinary_tests_run_beside_cases(pytester, told, mode):
    pytester.makepyfile(
        test_plain="""
        import pytest
        @pytest.mark.parametrize("n", range(9))
        def test_it(n, replayer_case):
            assert replayer_case is None
        """
    )
    pytester.runpytest(*mode).assert_outcomes(passed=11)


def test_a_teams_fixture_can_prepare_skip_or_break_a_case(pytester, told, mode):
    write_case(pytester.path, "BROKEN", RUBRIC, snapshot="gone")
    pytester.makeconftest("""
        import pytest
        @pytest.fixture
        def replayer_case(replayer_case):
            if "panic" in replayer_case.tags:
                pytest.skip("no snapshot")
            assert replayer_case.extra.get("snapshot") != "gone"
    """)
    pytester.runpytest(*mode).assert_outcomes(passed=1, skipped=1, errors=1)
    assert outcomes(pytester.path) == {"TCOC-5140": "passed", "TCOC-51401": "skipped", "BROKEN": "error"}
    assert len(told.conversations) == 1


@pytest.mark.parametrize("folder", [".", "cases"])
def test_a_fixture_supplies_the_agent_unless_an_option_names_one(pytester, told, monkeypatch, mode, folder):
    (pytester.path / folder / "conftest.py").write_text(
        "import pytest\n@pytest.fixture\ndef replayer_agent(): return lambda messages: 'no idea'"
    )
    pytester.runpytest(*mode).assert_outcomes(passed=2)
    monkeypatch.delenv("REPLAYER_AGENT")
    pytester.runpytest(*mode).assert_outcomes(failed=2)
    assert summary(pytester.path)["agent"]["name"] == "fixture"


@pytest.mark.parametrize("folder", [".", "cases"])
def test_the_hook_starts_the_agent_once(pytester, told, monkeypatch, mode, folder):
    monkeypatch.delenv("REPLAYER_AGENT")
    (pytester.path / folder / "conftest.py").write_text(
        "def pytest_replayer_start_agent(config):\n"
        "    with open('log', 'a') as log: log.write('start ')\n"
        "    config.add_cleanup(lambda: config.rootpath.joinpath('stopped').touch())\n"
        f"    return 'workspace:{told.server.url}'"
    )
    pytester.runpytest(*mode).assert_outcomes(passed=2)
    assert (pytester.path / "log").read_text() == "start "
    assert (pytester.path / "stopped").exists()


def test_a_suite_deep_in_a_repository_keeps_its_results_beside_it(pytester, agent, mode):
    agent(lambda said: "OOM")
    write_case(pytester.path / "tools/replayer", "A", RUBRIC)
    pytester.runpytest(*mode).assert_outcomes(passed=1)
    assert outcomes(pytester.path / "tools/replayer") == {"A": "passed"}
    write_case(pytester.path, "B", RUBRIC)
    pytester.runpytest(*mode).stderr.fnmatch_lines(["*a run has one suite*"])


def test_a_case_can_run_in_an_existing_workspace(pytester, told, replayer):
    told.workspaces["old"] = [
        {"role": "user", "content": "Why?"},
        {"role": "assistant", "content": "A leak."},
    ]
    assert pytester.runpytest("--replayer-workspace=old").ret == pytest.ExitCode.USAGE_ERROR
    assert len(told.workspaces["old"]) == 2
    pytester.runpytest("-k", "TCOC-5140", "--replayer-workspace=old").assert_outcomes(passed=1)
    assert {name: talk[-1]["content"] for name, talk in told.workspaces.items()} == {"old": "OOM"}
    saved = run_folders(pytester.path)[-1] / "TCOC-5140/workspace-before.json"
    assert json.loads(saved.read_text())["transcript"]["messages"][1]["text"] == "A leak."
    assert replayer("check", "TCOC-5140", saved).status == 1


def test_merely_installed_the_plugin_does_nothing(pytester):
    pytester.makepyfile("""
        import sys
        def test_it():
            heavy = {"httpcore", "pydantic_core", "yaml", "regex", "markdown_it", "typer", "tenacity"}
            heavy |= {"httpx"}
            assert not heavy & sys.modules.keys()
    """)
    pytester.mkdir("cases").joinpath("golden").mkdir()
    pytester.makeconftest("""
        import sys
        def refuse(event, arguments):
            assert event not in ("socket.connect", "socket.bind")
        sys.addaudithook(refuse)
    """)
    before = set(pytester.path.iterdir())
    pytester.runpytest_subprocess("-p", "no:cacheprovider", "-p", "no:hypothesispytest").assert_outcomes(
        passed=1
    )
    assert {path.name for path in set(pytester.path.iterdir()) - before} <= {
        "__pycache__",
        "stdout",
        "stderr",
        "runpytest-0",
        "runpytest-current",
    }
