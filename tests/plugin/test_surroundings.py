"""Other people's options, folders and locales."""

import errno
import os
import sys
from pathlib import Path

import pytest

from tests.support.suites import outcomes, run_folders, write_case

RUBRIC = "- [ ] 指出原因\n  - says: 内存\n"
EXPECTED = {"A": "passed", "B": "failed"}


@pytest.fixture
def suite(agent):
    """`suite(root)` writes a case that passes and one that fails."""
    told = agent(lambda said: "内存不足" if said[0] == "甲" else "不知道")

    def write(root):
        write_case(root, "A", RUBRIC, prompt="甲", tags=["slow-query"])
        write_case(root, "B", RUBRIC, prompt="乙")
        return told

    return write


@pytest.mark.parametrize(
    "options",
    [
        *(f"-p no:{name}" for name in ("xdist", "html", "metadata", "cacheprovider", "terminal", "capture")),
        "-W error --strict-markers --strict-config",
        "-W error --strict-markers -n2",
        "-q",
        "-s",
    ],
)
def test_options_change_no_outcome_and_lose_no_report(pytester, suite, beside, options):
    beside("unraisableexception")
    suite(pytester.path)
    assert pytester.runpytest(*options.split()).ret == pytest.ExitCode.TESTS_FAILED
    assert outcomes(pytester.path) == EXPECTED
    assert "指出原因" in (run_folders(pytester.path)[-1] / "report.html").read_text("utf-8")


@pytest.mark.parametrize("option", ["--lf", "--sw"])
def test_only_the_failed_case_is_played_again(pytester, suite, option):
    told = suite(pytester.path)
    pytester.runpytest(option).assert_outcomes(passed=1, failed=1)
    pytester.runpytest(option).assert_outcomes(failed=1)
    assert [said[0] for said in told.conversations] == ["甲", "乙", "乙"]


@pytest.mark.parametrize("start", ["project", "cases", "outside"])
def test_results_stay_in_the_project_wherever_pytest_starts(pytester, suite, monkeypatch, mode, start):
    root = pytester.mkdir("我的 项目 (1)")
    suite(root)
    here = {"project": root, "cases": root / "cases", "outside": pytester.mkdir("outside")}[start]
    monkeypatch.chdir(here)
    pytester.runpytest(os.path.relpath(root / "cases"), *mode).assert_outcomes(passed=1, failed=1)
    assert outcomes(root) == EXPECTED


def test_cases_may_be_a_link(pytester, suite, replayer, tmp_path, mode):
    suite(tmp_path)
    (pytester.path / "cases").symlink_to((tmp_path / "cases").rename(tmp_path / "shared"))
    pytester.runpytest("cases/", *mode).assert_outcomes(passed=1, failed=1)
    assert outcomes(pytester.path) == EXPECTED
    assert "2 cases" in replayer("lint").out


def test_a_read_only_checkout_needs_its_results_elsewhere(pytester, suite, monkeypatch, tmp_path):
    told = suite(pytester.path)
    mkdir = Path.mkdir

    def refuse(path, *arguments, **options):  # file modes would not stop root
        if pytester.path in path.parents and not path.name.startswith("runpytest"):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return mkdir(path, *arguments, **options)

    monkeypatch.setattr(Path, "mkdir", refuse)
    refused = pytester.runpytest("-p", "no:cacheprovider")
    assert (refused.ret, told.conversations) == (pytest.ExitCode.USAGE_ERROR, [])
    refused.stderr.fnmatch_lines(["*cannot write results/*Read-only file system*"])
    pytester.makepyprojecttoml(f"[tool.replayer]\nresults = '{tmp_path / 'results'}'")
    pytester.runpytest("-p", "no:cacheprovider").assert_outcomes(passed=1, failed=1)
    assert outcomes(tmp_path) == EXPECTED


@pytest.fixture
def in_ascii(pytester, monkeypatch):
    """Later subprocesses have an ASCII locale. Gives a function that runs `replayer` as one."""
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    return lambda *arguments: pytester.run(Path(sys.executable).with_name("replayer"), *arguments)


def test_chinese_text_survives_an_ascii_locale(pytester, suite, in_ascii, mode):
    suite(pytester.path)
    pytester.runpytest_subprocess("-v", *mode).assert_outcomes(passed=1, failed=1)
    assert outcomes(pytester.path) == EXPECTED
    assert "内存不足" in in_ascii("show", "A").stdout.str()


def test_an_ascii_locale_can_work_inside_a_chinese_folder(pytester, suite, in_ascii, monkeypatch):
    """Not with -n: xdist itself cannot start a worker there."""
    suite(root := pytester.mkdir("项目"))
    monkeypatch.chdir(root)
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1)
    assert outcomes(root) == EXPECTED


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names do not depend on the locale")
def test_a_name_that_the_locale_cannot_read_stops_the_run_before_it_starts(pytester, suite, in_ascii, mode):
    told = suite(pytester.path)
    write_case(pytester.path, "延迟-1", RUBRIC)
    result = pytester.runpytest_subprocess(*mode)
    assert result.ret in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.TESTS_FAILED)
    assert "PYTHONUTF8=1" in result.stdout.str()
    assert not told.conversations
    transcript = pytester.makefile(".json", chat='[{"role": "assistant", "content": "No idea."}]')
    ran = in_ascii("check", "延迟-1", transcript)
    assert (ran.ret, "PYTHONUTF8=1" in ran.stderr.str()) == (2, True)


def test_a_team_can_test_its_set_up_with_many_runs_in_one_process(pytester):
    """In a process of its own, where nothing was imported ahead."""
    pytester.makepyfile(r'''
        import pytest
        pytest_plugins = ["pytester"]

        @pytest.mark.parametrize("way", ["-n0", "-n1"])
        def test_runs(pytester, way):
            pytester.makeconftest("""
                import pytest
                @pytest.fixture(scope="session")
                def replayer_agent():
                    return lambda messages: "OOM at tenant-12345"
            """)
            pytester.makepyprojecttoml("[tool.replayer]\nredact = ['tenant-[0-9]+']")
            case = pytester.mkdir("cases") / "A/expected.md"
            case.parent.mkdir()
            for prompt in ("Why?", "[a: b: c", "Why?"):
                case.write_text(f"---\nprompt: {prompt}\n---\n- [ ] Cause\n  - says: /\\p{{Lu}}+M/\n")
                result = pytester.runpytest(way)
                result.assert_outcomes(**{"passed" if prompt == "Why?" else "errors": 1})
                assert prompt == "Why?" or "not valid YAML" in result.stdout.str()
            trials = [path.read_text() for path in pytester.path.glob("results/*/A/trial-1.json")]
            assert ["tenant-12345" in trial for trial in trials] == [False, False]
    ''')
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_a_run_leaves_the_process_as_it_was(pytester):
    """In a process of its own, since the plugin's import is part of it. A large suite, with a pattern."""
    for number in range(101):
        write_case(pytester.path, f"C-{number}", "- [ ] Cause\n  - says: /O+M/\n")
    pytester.makepyfile(my_agent="def answer(messages): return 'OOM'")
    script = pytester.makepyfile(
        script="""
        import gc, signal, sys
        import pytest

        def state():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            return list(sys.meta_path), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), handlers

        before = state()
        assert pytest.main(["cases", "-q", "--replayer-agent=python:my_agent:answer"]) == 0
        assert state() == before
        """
    )
    assert pytester.runpython(script).ret == 0


def test_a_later_run_in_one_process_uses_no_module_of_an_earlier_one(pytester):
    """The team's import keeps a package alive. Its stale modules would raise errors that nobody catches."""
    pytester.makepyfile(r"""
        import pytest_replayer.agents
        pytest_plugins = ["pytester"]

        def test_runs(pytester):
            pytester.makepyfile(my_agent="def answer(messages): return ' '")
            case = pytester.mkdir("cases") / "A/expected.md"
            case.parent.mkdir()
            case.write_text("---\nprompt: Why?\n---\n- [ ] Cause\n  - says: OOM\n")
            for _ in range(2):
                pytester.runpytest("--replayer-agent=python:my_agent:answer").assert_outcomes(errors=1)
            assert len(list(pytester.path.glob("results/*/A/trial-1.json"))) == 2
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
