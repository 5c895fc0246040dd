"""What a case's confirming trials and its duel cost, and how they share the run's slots."""

import threading
from collections import Counter
from itertools import cycle

import pytest

from tests.support.approved import BAD, GOOD, WAYS
from tests.support.servers import Reply
from tests.support.sources import SourcedSuite
from tests.support.suites import case_records, everything_in, outcomes, run_folders, summary

SIDE_BY_SIDE = pytest.mark.parametrize("way", ["-n2", "--replayer-concurrency=2"])


def unconfirmed(root):
    return [name for name, case in case_records(root).items() if "not confirmed" in case.get("reason", "")]


@WAYS
def test_a_broken_case_costs_its_streak_and_a_broken_suite_three(pytester, approved_suite, way):
    suite = approved_suite(12, follow_ups=3)
    suite.agent.becomes(lambda case, n: BAD if case == "C03" else GOOD)
    assert pytester.runpytest(*way).ret == 1
    assert Counter(outcomes(pytester.path).values()) == {"passed": 11, "failed": 1}
    confirming = suite.trials("confirming")
    assert [(trial["case"], trial["cut_short"]) for trial in confirming] == [("C03", True)] * 4
    assert sorted(trial["number"] for trial in confirming) == [2, 3, 4, 5]
    assert suite.agent.turns == 12 + 3 + 4

    suite.agent.becomes(lambda case, n: BAD)
    assert pytester.runpytest(*way).ret == 1
    assert set(outcomes(pytester.path).values()) == {"failed"}
    slots = int(way[0][-1]) if way else 1
    assert 12 - 2 - 2 * slots <= len(unconfirmed(pytester.path)) <= 12 - 3
    assert suite.agent.most_open <= slots
    assert suite.agent.turns < 12 * (4 + 4)
    if not way:
        assert suite.agent.turns == 12 * 4 + 3 * 4
        assert pytester.runpytest("--replayer-confirm-all", "--replayer-resume").ret == 1
        assert (unconfirmed(pytester.path), suite.agent.turns) == ([], 12 * (4 + 4))


@SIDE_BY_SIDE
def test_confirming_begins_beside_the_follow_ups(pytester, approved_suite, way):
    suite, both = approved_suite(1, follow_ups=1), threading.Barrier(2)

    def answer(*_):
        if suite.agent.turns in (2, 3):
            both.wait(20)
        return BAD

    suite.agent.becomes(answer, follow_up=answer)
    pytester.runpytest(way)
    assert (outcomes(pytester.path), both.broken) == ({"C00": "failed"}, False)
    assert (suite.agent.turns, suite.agent.most_open) == (6, 2)


def test_a_teams_own_code_confirms_in_series_under_n_unless_it_may_do_otherwise(pytester, approved_suite):
    approved_suite(1, follow_ups=1).agent.becomes(lambda case, n: BAD)
    pytester.makeconftest(
        """
        import threading

        def pytest_replayer_trial(case):
            with open("threads", "a") as file:
                print(threading.current_thread() is threading.main_thread(), file=file)
        """
    )
    log, settings = pytester.path / "threads", pytester.path / "pyproject.toml"
    assert (pytester.runpytest("-n2").ret, log.read_text().split()) == (1, ["True"] * 5)
    log.unlink()
    settings.write_text(settings.read_text() + "\nside_by_side = true\n")
    assert (pytester.runpytest("-n2").ret, "False" in log.read_text()) == (1, True)


def test_a_first_trial_that_breaks_off_is_retried_beside_its_confirming_trials(pytester, approved_suite):
    suite = approved_suite(1, follow_ups=1)
    outage = [Reply("not JSON")]
    suite.agent.becomes(lambda case, n: BAD, follow_up=lambda: outage.pop() if outage else BAD)
    assert pytester.runpytest("--replayer-concurrency=4").ret == 1
    planned, confirming = suite.trials("planned"), suite.trials("confirming")
    assert [trial.get("retried", False) for trial in planned] == [True, False]
    assert sorted(trial["number"] for trial in planned + confirming) == [1, 2, 3, 4, 5, 6]
    assert outcomes(pytester.path) == {"C00": "failed"}


@WAYS
def test_a_duel_that_runs_out_of_turns_is_resumed_without_a_mismatched_pair(pytester, approved_suite, way):
    suite = approved_suite(1)
    suite.agent.becomes(lambda case, n: BAD)
    options = ["--replayer-control=old", *way]
    pytester.runpytest(*options, "--replayer-max-turns=8")  # the streak, two pairs and half a pair
    assert suite.agent.turns + suite.control.turns == 8
    assert "it has spent its 8 turns" in summary(pytester.path)["problems"][0]
    result = pytester.runpytest(*options, "--replayer-resume")
    assert (result.ret, "in 8 pairs the control passed 8 and the change 0" in result.stdout.str()) == (
        1,
        True,
    )
    sides = Counter((t["pair"], t.get("control", False)) for t in suite.trials("duel") if not t.get("error"))
    assert set(sides.values()) == {1}
    assert sum((pair, not control) in sides for pair, control in sides) == 2 * 8
    assert suite.agent.turns + suite.control.turns <= 3 + 2 * 8 + 3


def test_a_streak_is_resumed_though_its_first_trial_was_lost(pytester, approved_suite):
    suite = approved_suite(1, follow_ups=3)
    suite.agent.becomes(lambda case, n: BAD)
    pytester.runpytest("--replayer-concurrency=4")
    # As a kill leaves it: the confirming trials are stored before the first has had its follow-ups.
    for name in ("summary.json", "C00/trial-1.json"):
        (run_folders(pytester.path)[-1] / name).unlink()
    suite.agent.becomes(lambda case, n: BAD)
    assert pytester.runpytest("--replayer-concurrency=4", "--replayer-resume").ret == 1
    assert (outcomes(pytester.path), suite.agent.turns) == ({"C00": "failed"}, 4)


def test_a_secret_that_one_trial_shows_is_hidden_in_those_beside_it(pytester, approved_suite):
    suite, secret = approved_suite(1, follow_ups=1), "Zq8vR2mXk41p"
    suite.agent.becomes(lambda case, n: f"password={secret}" if n == 4 else f"I saw {secret} there.")
    result = pytester.runpytest("--replayer-concurrency=4")
    assert suite.agent.conversations == {"C00": 5}
    assert secret not in everything_in(run_folders(pytester.path)[-1]) + result.stdout.str()


def test_a_trial_that_outlives_its_timed_out_case_is_not_stored(pytester, approved_suite, beside):
    suite, timed_out = approved_suite(1, follow_ups=1), pytester.path / "timed-out"
    beside("timeout")
    pytester.makeconftest(
        """
        import pathlib, signal, threading
        from contextlib import contextmanager

        in_thread, timed_out = [], threading.Event()

        @contextmanager
        def pytest_replayer_trial(case):
            if threading.current_thread() is not threading.main_thread():
                in_thread.append(threading.current_thread())
                signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
                timed_out.wait(20)
            yield

        def pytest_runtest_teardown():
            timed_out.set()
            for thread in in_thread:
                thread.join(20)
                pathlib.Path("timed-out").touch()
        """
    )
    settings = pytester.path / "pyproject.toml"
    settings.write_text(settings.read_text() + "\nside_by_side = true\n")
    suite.agent.becomes(lambda case, n: BAD)
    pytester.runpytest("-n2", "--timeout=600")
    assert (outcomes(pytester.path), timed_out.exists()) == ({"C00": "error"}, True)
    assert suite.trials("confirming") == []


def test_trials_side_by_side_each_replay_the_snapshot_from_its_start(pytester, replayer, serve, monkeypatch):
    sourced, readings, both = SourcedSuite(pytester.path, serve, monkeypatch), [], threading.Barrier(2)
    replies = cycle(["half full", "disk full"])
    sourced.case()
    sourced.configure(top="follow_ups = 0")
    sourced.answer = lambda request: Reply(next(replies))
    sourced.ask = lambda client, said: f"{client.get('/disk').text}, {client.get('/disk').text}"
    assert replayer("snapshot", "--trials", "1").status == 0
    sourced.remove_source()
    pytester.runpytest("--replayer-trials=5")
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0

    def ask(client, said):
        first = client.get("/disk").text
        if len(readings) == 2:  # the first trial and a batch of one are over
            both.wait(20)
        readings.append((first, client.get("/disk").text))
        return BAD

    sourced.ask = ask
    assert (pytester.runpytest("--replayer-concurrency=4").ret, both.broken) == (1, False)
    assert (readings, sourced.source.requests) == ([("half full", "disk full")] * 5, [])


@pytest.mark.parametrize("way", [(), ("-n2",)], ids=str)
def test_a_resumed_run_remembers_its_red_cases_and_says_what_is_left(pytester, approved_suite, way):
    suite = approved_suite(5)
    suite.agent.becomes(lambda case, n: Reply("", 400) if case == "C00" else BAD)
    pytester.runpytest()
    suite.agent.becomes(lambda case, n: BAD)
    result = pytester.runpytest("--replayer-resume", *way)
    assert (unconfirmed(pytester.path), suite.agent.conversations) == (["C00", "C04"], {"C00": 1})
    result.stdout.fnmatch_lines(["*resuming *; expected to take *1 agent run*"])


def test_on_resuming_no_case_that_is_marked_xfail_counts_as_red(pytester, approved_suite):
    suite = approved_suite(4)
    pytester.makeconftest(
        "def pytest_itemcollected(item):\n    if 'C00' not in item.name: item.add_marker('xfail')"
    )
    suite.agent.becomes(lambda case, n: Reply("", 400) if case == "C00" else BAD)
    pytester.runpytest()
    suite.agent.becomes(lambda case, n: BAD if n == 1 else GOOD)
    pytester.runpytest("--replayer-resume")
    assert outcomes(pytester.path)["C00"] == "passed"
