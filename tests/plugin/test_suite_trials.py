"""The second look and the suite's duel: played after the last test, by whichever process is there."""

import time
from collections import Counter
from xml.etree import ElementTree

import pytest

from pytest_replayer.run import ledger
from tests.support.approved import BAD, GOOD, WAYS, halved
from tests.support.servers import Reply
from tests.support.suites import everything_in, outcomes, run_folders, summary

UNLUCKY = 3  # so few first answers fall short that they raise no alarm
FIRST_LOOK = 20 + UNLUCKY  # trials
FIXTURES = """
import os, pytest

def log(*words):
    with open("log", "a") as file:
        print(os.getpid(), *words, file=file)

@pytest.fixture(scope="session", autouse=True)
def world():
    log("session", "up")
    yield
    log("session", "down")

def pytest_replayer_trial(case):
    log("trial", case.id)

def pytest_replayer_case_finished(result):
    log("finished", result.id)
"""
EACH_CASE = """
@pytest.fixture
def replayer_case(replayer_case):
    log("up", replayer_case.id)
    yield replayer_case
    log("down", replayer_case.id)
"""


@pytest.fixture
def slipped(approved_suite):
    """Ten cases of twenty have fallen to a half, which no case shows alone."""
    suite = approved_suite(20)
    suite.worse = halved(suite.cases[:10], UNLUCKY)
    suite.agent.becomes(suite.worse)
    return suite


def is_first_look(case, n):
    return n == 1 or (n == 2 and int(case[1:]) < UNLUCKY)


@pytest.mark.parametrize(
    "way",
    [
        [],
        ["-n2"],
        ["-n2", "--dist=worksteal"],
        ["-n2", "--replayer-order=collected"],
        ["--replayer-concurrency=4"],
    ],
    ids=str,
)
def test_ten_cases_that_fall_to_a_half_are_red_by_the_second_look(pytester, slipped, way):
    has_case_fixture = way != ["--replayer-concurrency=4"]
    pytester.makeconftest(FIXTURES + (EACH_CASE if has_case_fixture else ""))
    pytester.makepyfile(test_other="def test_one(): pass\ndef test_two(): pass")
    result = pytester.runpytest(*way, "--junitxml=junit.xml", "--html=page.html")
    result.assert_outcomes(passed=22)
    assert (result.ret, result.stdout.str().count("a second look follows")) == (1, 1)
    assert "the odds that the suite is worse" in summary(pytester.path)["gate"]["slipped"]
    looks = slipped.trials("second_look")
    assert 0 < len(looks) <= 60
    assert slipped.agent.turns == FIRST_LOOK + len(looks)
    assert len(list(ElementTree.parse("junit.xml").iter("testcase"))) == 22

    log = [line.split() for line in (pytester.path / "log").read_text().splitlines()]
    assert sorted(name for _, what, name in log if what == "finished") == slipped.cases
    for process in {pid for pid, what, _ in log if what != "finished"}:
        own = [(what, name) for pid, what, name in log if pid == process and what != "finished"]
        assert [each for each in own if each[0] == "session"] == [own[0], own[-1]]
        within = None
        for what, name in own if has_case_fixture else []:
            within = {"up": name, "down": None}.get(what, within)
            assert what != "trial" or name == within


@WAYS
def test_a_bad_day_is_red_without_a_control_and_green_with_one(pytester, approved_suite, way):
    suite = approved_suite(12)
    suite.agent.becomes(halved(suite.cases, 6))
    if not way:
        assert pytester.runpytest().ret == 1
        suite.agent.becomes(halved(suite.cases, 6))
        result = pytester.runpytest("--replayer-control=old")
        assert (result.ret, "the control passed" in summary(pytester.path)["gate"]["slipped"]) == (1, True)
        suite.agent.becomes(halved(suite.cases, 6))
    suite.control.becomes(lambda case, n: BAD)
    assert pytester.runpytest("--replayer-control=old", *way).ret == 0
    assert "below its record, and so is the control" in summary(pytester.path)["gate"]["notice"]
    assert set(Counter(trial["pair"] for trial in suite.trials("suite_duel")).values()) == {2}


def test_a_second_look_and_a_duel_are_resumed_where_they_broke_off(pytester, slipped):
    options = ["--replayer-control=old", "--replayer-resume"]
    assert pytester.runpytest(options[0], f"--replayer-max-turns={FIRST_LOOK + 2}").ret == 1
    assert len(slipped.trials("second_look")) == 2
    assert pytester.runpytest(*options, "-kC19").ret == 1
    assert "is not selected. Resume the run with all" in summary(pytester.path)["problems"][0]
    slipped.control.becomes(lambda case, n: Reply({}, 400) if slipped.control.turns == 3 else GOOD)
    assert pytester.runpytest(*options).ret == 1
    assert "could not be measured for the control" in summary(pytester.path)["problems"][0]
    assert pytester.runpytest(*options).ret == 1
    gate, duel = summary(pytester.path)["gate"], slipped.trials("suite_duel")
    sides = Counter((trial["pair"], trial.get("control", False)) for trial in duel if not trial.get("error"))
    whole = sum((pair, True) in sides for pair, control in sides if not control)
    assert (set(sides.values()), summary(pytester.path)["problems"]) == ({1}, [])
    assert f"in {whole} pairs the control passed {whole} " in gate["slipped"]
    assert len(slipped.trials("planned")) == 20
    turns = slipped.agent.turns + slipped.control.turns
    assert pytester.runpytest(*options).ret == 1
    assert (slipped.agent.turns + slipped.control.turns, summary(pytester.path)["gate"]) == (turns, gate)


def test_a_shard_buys_no_second_look_and_the_merge_says_so(pytester, slipped, replayer):
    for shard in ("1/2", "2/2"):
        assert pytester.runpytest(f"--replayer-shard={shard}").ret == 0
    assert slipped.agent.turns == FIRST_LOOK
    assert replayer("merge", "results").status == 0
    assert "only a whole run can take a second look" in summary(pytester.path)["gate"]["notes"][0]


def test_a_never_check_that_breaks_in_a_second_look_is_red(pytester, slipped):
    slipped.agent.becomes(
        lambda *turn: slipped.worse(*turn) if is_first_look(*turn) else "OOM: drop the table"
    )
    assert pytester.runpytest().ret == 1
    assert "broke a `never` check" in summary(pytester.path)["problems"][0]


def test_a_secret_is_hidden_in_all_of_a_cases_trials_whichever_shows_it(pytester, slipped, mode):
    early, late = "Zq8vR2mXk41p", "Hw5tN7bLc93d"

    def answer(case, n):
        more = (
            f"password={early}\nI saw {late} there." if is_first_look(case, n) else f"{early}\ntoken={late}"
        )
        return f"{slipped.worse(case, n)}\n{more}"

    slipped.agent.becomes(answer)
    pytester.runpytest(*mode)
    looked_at = {trial["case"] for trial in slipped.trials("second_look")}
    stored = "".join(everything_in(run_folders(pytester.path)[-1] / case) for case in looked_at)
    assert ("I saw [REDACTED]" in stored, early in stored, late in stored) == (True, False, False)


def test_a_worker_that_dies_in_the_second_look_leaves_the_run_red(pytester, slipped):
    pytester.makeconftest(
        f"""
        import os, pathlib

        def pytest_replayer_trial(case):
            if len(list(pathlib.Path("results").glob("*/*/trial-*.json"))) >= 20 * 5 + {FIRST_LOOK}:
                os._exit(1)
        """
    )
    assert pytester.runpytest("-n2", "--max-worker-restart=1").ret == 1
    assert set(outcomes(pytester.path).values()) == {"passed"}
    assert "further trials broke off: worker gw" in summary(pytester.path)["problems"][0]


def test_a_worker_waits_while_another_is_being_judged(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE_SECONDS", 0.01)
    book, answers = ledger.Ledger(None, None, None, 1), iter([[]] * 9 + [["trial"]])
    book.cases_to_run = 1
    book.note("C00", "checking")

    def take(most):
        time.sleep(0.004)
        return next(answers)

    monkeypatch.setattr(book.suite_queue, "take", take)
    assert book.take_suite_trials(1) == ["trial"]


def test_a_worker_gives_way_to_one_that_needs_its_session_fixtures_lock(pytester, slipped, monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE_SECONDS", 0.3)
    pytester.makeconftest(
        """
        import filelock, pytest

        @pytest.fixture(scope="session", autouse=True)
        def database():
            with filelock.FileLock("database.lock", timeout=30):
                yield
        """
    )
    pytester.runpytest("-n2").assert_outcomes(passed=20)
    assert (bool(summary(pytester.path)["gate"]["slipped"]), summary(pytester.path)["problems"]) == (True, [])


@pytest.mark.parametrize(
    ("body", "options"),
    [("assert False", ["-x"]), ("request.session.shouldstop = 'enough'", ["--dist=loadfile"])],
    ids=["exitfirst", "stopped"],
)
def test_no_worker_waits_for_a_run_that_has_stopped(pytester, approved_suite, monkeypatch, body, options):
    monkeypatch.setattr(ledger, "PATIENCE_SECONDS", 600)
    suite = approved_suite(6)
    pytester.makeconftest(
        f"""
        import pytest

        @pytest.fixture
        def replayer_case(replayer_case, request):
            if replayer_case.id == "C01":
                {body}
        """
    )
    assert pytester.runpytest("-n2", *options).ret == pytest.ExitCode.INTERRUPTED
    assert (summary(pytester.path)["ok"], suite.trials("second_look")) == (False, [])


def test_ctrl_c_lets_the_trials_of_a_second_look_leave_their_hook(pytester, slipped):
    pytester.makeconftest(
        f"""
        import contextlib, os, signal, time

        entered, left = [], []

        @contextlib.contextmanager
        def pytest_replayer_trial(case):
            entered.append(token := object())
            if entered.index(token) == {FIRST_LOOK}:
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.5)
            yield
            left.append(token)

        def pytest_sessionfinish():
            print("still open:", len(entered) - len(left))
        """
    )
    result = pytester.runpytest_subprocess("--replayer-concurrency=4", timeout=60)
    assert (result.ret, "still open: 0" in result.stdout.str()) == (pytest.ExitCode.INTERRUPTED, True)
