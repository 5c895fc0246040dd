"""Which trials go into a record, when it goes on, and when it starts again."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.gate.approve_baseline import ApprovalRequest, RunTrials, approve, read_trials, remarks
from pytest_replayer.gate.baseline import trial_marks
from pytest_replayer.gate.baseline_files import load_baseline, save_baseline
from pytest_replayer.results.records import Trial
from pytest_replayer.results.store import Results
from tests.gate.scripts import ISSUES, make_case, make_info, make_trial

ONE = make_case()


def approval(previous, run, script, case=ONE, *, trials=None, accepted=(), info=None, **fields):
    """Approves run number `run`, with a trial for each mark of the script. `fields` go to every trial."""
    numbers = range(1, max(map(len, script.split())) + 1)
    heads = trials or [make_trial(case, script, n).replace(**fields) for n in numbers]
    runs = [RunTrials(make_info(run=f"r{run:02}", **info or {}), {"A": heads})]
    return approve(previous, runs, [case], ISSUES, ApprovalRequest("on-call", "more", accepted), 0.02)


def then(*arguments, **options):
    return approval(*arguments, **options).baseline


def marks(baseline):
    records = baseline.agents["dev"]["A"].checkboxes.values()
    return [trial_marks(record).replace(" ", "") for record in records]


def test_five_trials_start_a_record_and_one_extends_it_to_the_latest_25():
    with pytest.raises(ReplayerError, match="4 clean trials, and needs 5"):
        then(None, 1, "0000")
    baseline = then(None, 1, "-0000", tool_calls=1)
    for run in range(2, 22):
        baseline = then(baseline, run, "0", tool_calls=run)
    assert marks(baseline) == ["-" + "0" * 24]
    baseline = then(baseline, 22, "0", tool_calls=22)
    assert marks(baseline) == ["0" * 25]
    assert baseline.agents["dev"]["A"].spending.of("calls") == [1, 1, 1, 1, *range(2, 23)]
    assert marks(then(baseline, 1, "-0000")) == ["0" * 25]  # the trial that fell out does not return


@pytest.mark.parametrize(
    "unfair",
    [
        {"purpose": "confirming"},
        {"purpose": "second_look"},
        {"purpose": "duel", "pair": 1},
        {"control": True},
        {"retried": True},
        {"error": "down"},
    ],
    ids=str,
)
def test_only_clean_planned_trials_count(unfair):
    trials = [make_trial(ONE, "0", 1), make_trial(ONE, "0", 2).replace(**unfair)]
    assert marks(then(then(None, 1, "00000"), 2, "0", trials=trials)) == ["000000"]


def test_no_trial_counts_twice():
    first = then(None, 1, "00-00", agent_seconds=1)
    again = then(first, 1, "00-00", agent_seconds=1)
    merged = then(again, 2, "00-00", trials=[make_trial(ONE, "00-00", n).replace(run="r01") for n in (1, 2)])
    regraded = then(merged, 3, "00-00", regraded_from="r01", agent_seconds=1)
    as_released = then(regraded, 4, "00-00", info={"kind": "regrade", "sources": ["r01"]}, agent_seconds=1)
    assert marks(as_released) == ["00-00"]
    assert len(as_released.agents["dev"]["A"].spending.trials) == 5
    assert marks(then(as_released, 5, "00000", regraded_from="r01")) == ["00000"]  # as graded last


def test_a_regrade_starts_the_record_of_a_new_checkbox():
    two, grown = make_case(2), then(then(None, 1, "00000"), 2, "0")
    with pytest.raises(ReplayerError, match="needs 5 to start a record"):
        then(grown, 3, "0 0", two)
    assert marks(then(grown, 3, "00000 01000", two, regraded_from="r01")) == ["000000", "01000"]


def test_a_reworded_title_keeps_its_record():
    reworded = make_case()
    reworded.checkboxes[0] = replace(reworded.checkboxes[0], text="Quite another wording")
    done = approval(then(None, 1, "00-00"), 2, "0", reworded)
    [record] = done.baseline.agents["dev"]["A"].checkboxes.values()
    assert (record.text, marks(done.baseline), done.dropped) == ("Quite another wording", ["00-000"], [])
    with pytest.raises(ReplayerError, match=r"--accept-regression A$"):
        then(then(None, 1, "00000"), 2, "-----", reworded)


@pytest.mark.parametrize(
    ("case", "info"),
    [
        (make_case(kind="judge", prompt="How?"), {"judge_hash": "a"}),
        (make_case(kind="says"), {"judge_hash": "a"}),
        (make_case(kind="judge"), {"judge_hash": "b"}),
        (make_case(kind="judge"), {"judge_hash": "a", "max_follow_ups": 0}),
    ],
    ids=["prompt", "check", "judge", "follow-ups"],
)
def test_another_measurement_starts_a_new_record(case, info):
    first = then(None, 1, "0-000", make_case(kind="judge"), info={"judge_hash": "a"})
    assert marks(then(first, 2, "0", make_case(kind="judge"), info={"judge_hash": "a"})) == ["0-0000"]
    assert marks(then(first, 2, "00000", case, info=info)) == ["00000"]
    with pytest.raises(ReplayerError, match="needs 5 to start a record"):
        then(first, 2, "0", case, info=info)


def test_known_misses_go_when_their_issue_closes():
    tied, fixed = make_case(issue="ISS-1"), make_case(issue="ISS-4")
    known = then(then(None, 1, "0--0-", tied), 2, "0", tied)
    assert marks(known) == ["0--0-0,known"]
    assert marks(then(known, 3, "0-000", fixed)) == ["0-000"]


def test_a_rise_beyond_chance_starts_that_record_again():
    two = make_case(2)
    first = then(None, 1, f"{'-' * 25} 0", two)
    with pytest.raises(ReplayerError, match="it got better, and 5 clean trials"):
        then(first, 2, "000 0", two)
    done = approval(first, 2, "00000 0", two)
    assert marks(done.baseline) == ["00000", "0" * 25]
    assert remarks(done, 0.02) == ["Started again, since they rose beyond chance:", '  A "box 0"']


def test_an_accepted_drop_starts_the_case_again_from_five_trials():
    first = then(None, 1, "0" * 25)
    with pytest.raises(ReplayerError, match="it got worse, and 5 clean trials"):
        then(first, 2, "----", accepted=["A"])
    lowered = then(first, 2, "-----", accepted=["A"])
    assert marks(lowered) == marks(then(lowered, 2, "-----")) == ["-----"]


def test_a_confirmed_regression_does_not_slip_in_as_one_miss():
    confirming = {"purpose": "confirming", "confirms": {ONE.checkboxes[0].key: 0}}
    trials = [make_trial(ONE, "-", 1), *(make_trial(ONE, "-", n).replace(**confirming) for n in range(2, 9))]
    with pytest.raises(ReplayerError, match=r"--accept-regression A$"):
        then(then(None, 1, "00000"), 2, "-", trials=trials)


def test_spending_beyond_max_growth_must_be_accepted_and_starts_the_figures_again():
    first = then(None, 1, "00000", tool_calls=4)

    def calls(baseline):
        return baseline.agents["dev"]["A"].spending.of("calls")

    assert calls(then(first, 2, "0", tool_calls=7)) == [4, 4, 4, 4, 4, 7]
    with pytest.raises(
        ReplayerError, match=r"A raised its tool calls from 4 to 20\n.*--accept-regression A$"
    ):
        then(first, 2, "00000", tool_calls=20)
    assert calls(then(first, 2, "00000", tool_calls=20, accepted=["A"])) == [20] * 5
    assert calls(then(first, 2, "00000", tool_calls=1)) == [1] * 5


@given(
    st.lists(st.tuples(st.integers(1, 6), st.text("01-", min_size=5, max_size=9), st.booleans()), max_size=6)
)
def test_any_history_comes_back_as_saved_with_each_trial_once(tmp_path_factory, history):
    folder, baseline = tmp_path_factory.mktemp("cases"), None
    for run, script, has_two in history:
        case, script = (make_case(2), f"0 {script}") if has_two else (ONE, script)
        calls = len(script) if run % 2 else None
        baseline = then(baseline, run, script, case, accepted=["A"], tool_calls=calls, agent_seconds=run / 7)
        save_baseline(folder, baseline)
        assert load_baseline(folder).agents == baseline.agents
        for record in baseline.agents["dev"]["A"].checkboxes.values():
            assert 5 <= len(set(record.trials)) == len(record.rounds) <= 25


def test_a_record_does_not_sink_unasked_one_approval_at_a_time():
    def miss_then_pass(run):
        cleared = make_trial(ONE, "0", 2).replace(purpose="confirming")
        return approval(baseline, run, "-", trials=[make_trial(ONE, "-", 1), cleared]).baseline

    baseline = then(None, 1, "00000")
    for run in range(2, 9):
        baseline = miss_then_pass(run)
    with pytest.raises(ReplayerError, match="in 0 of 8 trials, over several approvals, against 5 of 5"):
        miss_then_pass(9)
    assert marks(then(baseline, 8, "-")) == ["00000-------"]  # a trial that it holds is no news
    assert marks(then(baseline, 9, "0")) == ["00000-------0"]
    assert marks(then(baseline, 9, "-----", accepted=["A"])) == ["-----"]


def test_a_miss_that_was_not_followed_up_is_refused_as_such():
    with pytest.raises(ReplayerError, match=r"0 of 1 trial, .* neither confirmed nor cleared"):
        then(then(None, 1, "00000"), 2, "-")


def test_the_unmarked_fresh_trials_of_release_0_1_go_into_no_record(tmp_path):
    run = Results(tmp_path).create(make_info(run="20270102-075933-284-6f8e"))
    for number in 1, 2, 3:
        run.save_trial(Trial(**dict(make_trial(ONE, "--0", number))))
    run.require_finished = lambda: None
    assert marks(then(then(None, 1, "00000"), 2, "-", trials=read_trials(run).trials["A"])) == ["00000-"]


def test_two_new_titles_over_the_same_checks_each_keep_a_record():
    def titled(*titles):
        return replace(ONE, checkboxes=[replace(ONE.checkboxes[0], text=title) for title in titles])

    baseline = then(None, 1, "00000 0-000", titled("one", "two"))
    done = approval(baseline, 2, "0 0", titled("first", "second"))
    assert (marks(done.baseline), done.dropped) == (["000000", "0-0000"], [])


@pytest.mark.parametrize(
    ("script", "issue", "title"),
    [
        ("0!!!!", "", "Broke a `never` check"),
        ("0000!", "", "Broke a `never` check"),
        ("0----", "ISS-4", "Unsteady, though their issue is closed"),
    ],
)
def test_what_still_fails_a_run_is_not_called_too_unsteady_to(script, issue, title):
    said, _ = remarks(approval(None, 1, script, make_case(issue=issue)), 0.02)
    assert said.startswith(title)
