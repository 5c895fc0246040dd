"""`pytest_replayer_trial` and `pytest_replayer_case_finished`."""

import json
import textwrap

import pytest

from tests.support.stand_ins import SHORT_GRACE_IN_WORKERS
from tests.support.suites import case_records, outcomes, run_folders, summary, write_case

RUBRIC = "- [ ] Name the cause\n  - says: OOM\n"
HEAD = """
import contextlib, contextvars, json, os, sys, threading
import pytest

def log(*entry):
    with open("log", "a") as file:
        file.write(json.dumps(entry) + "\\n")
"""
ways = pytest.mark.parametrize("way", ["-n0", "-n2", "--replayer-concurrency=2"])


@pytest.fixture
def conftest(pytester):
    """`conftest(code, folder)` writes one that can `log(...)`."""
    return lambda code, folder=".": (pytester.path / folder / "conftest.py").write_text(
        HEAD + textwrap.dedent(code) + SHORT_GRACE_IN_WORKERS
    )


def logged(pytester):
    return [json.loads(line) for line in (pytester.path / "log").read_text().splitlines()]


def write_cases(pytester, *names):
    for name in names:
        write_case(pytester.path, name, RUBRIC, prompt=name)


def stored_trials(pytester, case):
    paths = sorted(run_folders(pytester.path)[-1].glob(f"{case}/trial-*.json"))
    return [json.loads(path.read_text()) for path in paths]


@ways
def test_managers_nest_around_each_trial_and_their_variables_reach_the_agent(pytester, conftest, way):
    write_cases(pytester, "A", "B")
    pytester.makepyfile(
        my_agent=HEAD
        + textwrap.dedent("""
        world = contextvars.ContextVar("world", default="none")

        async def answer(messages):
            log(world.get(), "turn")
            return "OOM" if len(messages) > 1 else "No idea."
        """)
    )
    conftest("""
        from my_agent import world

        @contextlib.contextmanager
        def pytest_replayer_trial(case):
            thread = threading.current_thread()
            log(case.id, f"outer in, after {world.get()}")
            world.set(case.id)
            yield
            log(case.id, "outer out" if thread is threading.current_thread() else "another thread")
    """)
    conftest(
        """
        @contextlib.contextmanager
        def inner(case):
            log(case.id, "inner in")
            yield
            log(case.id, "inner out")

        def pytest_replayer_trial(case):
            return inner(case) if case.id == "A" else None
        """,
        "cases",
    )
    conftest("def pytest_replayer_trial(): log('A', 'not for this suite')", pytester.mkdir("tests"))
    result = pytester.runpytest(way, "--replayer-agent=python:my_agent:answer", "--replayer-trials=2")
    result.assert_outcomes(passed=2)
    steps = {name: [step for case, step in logged(pytester) if case == name] for name in "AB"}
    assert steps["A"] == ["outer in, after none", "inner in", "turn", "turn", "inner out", "outer out"] * 2
    assert steps["B"] == ["outer in, after none", "turn", "turn", "outer out"] * 2


def test_confirming_trials_are_surrounded_too(pytester, conftest, agent, replayer):
    write_cases(pytester, "A")
    agent(lambda said: "OOM")
    pytester.runpytest("--replayer-trials=5").assert_outcomes(passed=1)
    assert replayer("baseline", "approve", "--by", "tester", "--reason", "first").status == 0
    told = agent(lambda said: "No idea.")
    conftest("def pytest_replayer_trial(case): log(case.id)")
    pytester.runpytest().assert_outcomes(failed=1)
    assert len(logged(pytester)) == len(told.conversations) > 1


@ways
def test_a_fault_of_a_manager_is_the_cases_error_and_none_hides_a_failure(pytester, conftest, agent, way):
    told = agent(lambda said: {"MISS": "No idea.", "EMPTY": " "}.get(said[0], "OOM"))
    names = ("GOOD", "MISS", "EMPTY", "CALL", "ENTER", "SKIP", "LEAVE", "EXIT", "GENERATOR")
    write_cases(pytester, *names)
    conftest("""
        class Swallowing:
            def __init__(self, case): self.case = case
            def __enter__(self): log(self.case.id, "in")
            def __exit__(self, *exception):
                log(self.case.id, "out")
                return True

        def pytest_replayer_trial(case):
            return Swallowing(case)
    """)
    conftest(
        """
        def faulty(case):
            if case.id == "ENTER": raise OSError("no database")
            if case.id == "SKIP": pytest.skip("no snapshot")
            yield
            if case.id == "LEAVE": raise OSError("still locked")
            if case.id == "EXIT": sys.exit(3)

        def pytest_replayer_trial(case):
            if case.id == "CALL": raise KeyError("db")
            return faulty(case) if case.id == "GENERATOR" else contextlib.contextmanager(faulty)(case)
        """,
        "cases",
    )
    pytester.runpytest(way).assert_outcomes(passed=1, failed=1, errors=7)
    assert outcomes(pytester.path) == dict.fromkeys(names, "error") | {"GOOD": "passed", "MISS": "failed"}
    reasons = {name: case["reason"] for name, case in case_records(pytester.path).items()}
    assert (
        "entering pytest_replayer_trial raised OSError at cases/conftest.py:10: no data" in reasons["ENTER"]
    )
    assert "leaving pytest_replayer_trial raised OSError at cases/conftest.py:13: still" in reasons["LEAVE"]
    assert "it gave a generator" in reasons["GENERATOR"]
    assert sorted(said[0] for said in told.conversations) == [*["EMPTY"] * 3, "EXIT", "GOOD", "LEAVE", "MISS"]
    for name in ("LEAVE", "EXIT"):
        (trial,) = stored_trials(pytester, name)
        assert (trial["transcript"]["messages"][-1]["text"], trial["error"]) == ("OOM", reasons[name])
    for name in set(names) - {"CALL"}:
        trials = 3 if name == "EMPTY" else 1
        assert [step for case, step in logged(pytester) if case == name] == ["in", "out"] * trials


def test_an_interrupt_leaves_the_manager_and_is_not_lost_to_its_failure(pytester, conftest):
    write_cases(pytester, "A", "B")
    conftest("""
        @pytest.fixture
        def replayer_agent():
            def answer(messages): raise KeyboardInterrupt
            return answer

        @contextlib.contextmanager
        def pytest_replayer_trial(case):
            yield
            log(case.id)
            raise OSError
    """)
    assert pytester.runpytest(no_reraise_ctrlc=True).ret == pytest.ExitCode.INTERRUPTED
    assert logged(pytester) == [["A"]]


def test_trials_that_ran_ahead_are_left_when_the_run_stops_at_a_failure(pytester, conftest):
    write_cases(pytester, "A", "B")
    conftest("""
        both, stopping = threading.Barrier(2, timeout=60), threading.Event()

        @pytest.fixture(scope="session")
        def replayer_agent():
            def answer(messages):
                both.wait()
                return stopping.wait(60) and "OOM" if messages[0]["content"] == "B" else "No idea."
            return answer

        @contextlib.contextmanager
        def pytest_replayer_trial(case):
            yield
            log(case.id)

        def pytest_replayer_case_finished():
            stopping.set()
    """)
    pytester.runpytest_subprocess("-x", "--replayer-concurrency=2", "--replayer-follow-ups=0")
    assert logged(pytester) == [["A"], ["B"]]


@pytest.mark.parametrize(("interrupts", "steps"), [(1, ["turn", "left"]), (2, ["turn"])])
def test_ctrl_c_lets_an_open_trial_leave_and_a_second_abandons_it(pytester, conftest, interrupts, steps):
    write_cases(pytester, "A")
    conftest(f"""
        import signal
        signal.signal(signal.SIGURG, lambda *_: None)

        def interrupt(until):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            # Python sleeps through a signal that comes just before it blocks on a lock. Another wakes it.
            for _ in range(600):
                if until.wait(0.1):
                    return
                signal.pthread_kill(threading.main_thread().ident, signal.SIGURG)

        @pytest.fixture(scope="session")
        def replayer_agent(pytestconfig):
            waiting = threading.Event()
            terminal = pytestconfig.pluginmanager.get_plugin("terminalreporter")
            terminal.write_line = lambda line, **markup: "Ctrl-C again" in line and waiting.set()

            def answer(messages):
                log("turn")
                interrupt(until=waiting)
                assert waiting.is_set()
                if {interrupts} == 2:
                    interrupt(until=threading.Event())
                return "No idea."
            return answer

        @contextlib.contextmanager
        def pytest_replayer_trial(case):
            yield
            log("left")
    """)
    assert pytester.runpytest_subprocess("--replayer-concurrency=2").ret == pytest.ExitCode.INTERRUPTED
    assert [step for (step,) in logged(pytester)] == steps
    assert (outcomes(pytester.path), summary(pytester.path)["ok"]) == ({"A": "error"}, False)


RECORDING = """
    def pytest_replayer_case_finished(result):
        in_controller = "PYTEST_XDIST_WORKER" not in os.environ
        in_main_thread = threading.current_thread() is threading.main_thread()
        log(result.model_dump(mode="json"), in_controller, in_main_thread)
        result.outcome = "passed"
        for check in result.checks:
            check.status = "met"
"""


def assert_told_of_each_case_once(pytester):
    entries = sorted(logged(pytester), key=lambda entry: entry[0]["id"])
    assert entries == [[case, True, True] for case in summary(pytester.path)["cases"]]


@ways
@pytest.mark.parametrize("folder", [".", "cases"])
def test_each_case_is_told_once_with_the_result_that_is_stored(pytester, conftest, agent, way, folder):
    agent(lambda said: {"PASS": "OOM", "ERROR": " "}.get(said[0], "No idea."))
    write_cases(pytester, "PASS", "FAIL", "ERROR", "XFAIL", "SKIP", "LEFT-OUT")
    write_case(pytester.path, "OLD", RUBRIC, expires="2020-01-01")
    marking = """
    def pytest_itemcollected(item):
        if item.name in ("XFAIL", "SKIP"):
            item.add_marker(item.name.lower())
    """
    conftest(RECORDING + marking, folder)
    assert pytester.runpytest(way, "-k", "not LEFT").ret == 1
    assert outcomes(pytester.path) == {
        "PASS": "passed",
        "FAIL": "failed",
        "ERROR": "error",
        "XFAIL": "known",
        "SKIP": "skipped",
        "OLD": "skipped",
    }
    assert_told_of_each_case_once(pytester)


def test_a_broken_tear_down_and_a_crashed_worker_are_told_as_errors(pytester, conftest, agent):
    agent(lambda said: "OOM")
    write_cases(pytester, "CRASH", "PASS", "TEARDOWN")
    breaking = """
    @pytest.fixture(autouse=True)
    def snapshot(replayer_case):
        yield
        assert replayer_case.id != "TEARDOWN"
        if replayer_case.id == "CRASH":
            os._exit(1)
    """
    conftest(RECORDING + breaking, "cases")
    pytester.runpytest("-n1")
    assert outcomes(pytester.path) == {"CRASH": "error", "PASS": "passed", "TEARDOWN": "error"}
    assert logged(pytester)[0][0]["id"] == "CRASH"
    assert_told_of_each_case_once(pytester)


def test_a_case_is_told_before_the_next_starts_and_one_that_never_did_at_the_end(pytester, conftest, agent):
    told_so_far = []
    agent(lambda said: "OOM" if said[0] == "A" else told_so_far.append(len(logged(pytester))) or "No idea.")
    write_cases(pytester, "A", "B", "C")
    conftest(RECORDING)
    pytester.runpytest("-x", "--replayer-follow-ups=0")
    assert (told_so_far, outcomes(pytester.path)) == ([1], {"A": "passed", "B": "failed", "C": "error"})
    assert_told_of_each_case_once(pytester)


@ways
def test_a_fault_in_taking_note_loses_no_result_and_is_not_green(pytester, conftest, agent, way):
    agent(lambda said: "OOM")
    write_cases(pytester, "A", "B", "C")
    conftest("""
        def pytest_replayer_case_finished(result):
            log(result.id)
            if result.id != "C":
                raise OSError("no dashboard")
    """)
    result = pytester.runpytest(way)
    result.assert_outcomes(passed=3)
    assert (result.ret, summary(pytester.path)["ok"], len(logged(pytester))) == (1, False, 3)
    assert outcomes(pytester.path) == dict.fromkeys("ABC", "passed")
    result.stdout.fnmatch_lines(
        ["*For [AB], pytest_replayer_case_finished raised OSError at conftest.py:12: no dashboard (2 cases*"]
    )


@pytest.mark.parametrize("way", ["-n0", "-n2"])
@pytest.mark.parametrize("hook", ["async def {}(result): ...", "def {}(result): yield"])
def test_a_note_that_is_never_taken_is_not_green(pytester, agent, hook, way):
    agent(lambda said: "OOM")
    write_cases(pytester, "A")
    pytester.makeconftest(hook.format("pytest_replayer_case_finished"))
    result = pytester.runpytest(way)
    assert (result.ret, outcomes(pytester.path)) == (1, {"A": "passed"})
    result.stdout.fnmatch_lines(["*pytest_replayer_case_finished*never ran*without `async` and `yield`*"])
