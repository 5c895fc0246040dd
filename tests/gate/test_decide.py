import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.gate.decide import Gate
from tests.gate.scripts import (
    CONTROL,
    ISSUES,
    approved,
    conclude,
    make_case,
    make_gate,
    make_info,
    make_trial,
    play,
    play_trials,
)

ONE, TWO = make_case(), make_case(2)


@pytest.mark.parametrize(
    ("case", "script", "outcome", "change", "excuse"),
    [
        (ONE, "0", "passed", "", ""),
        (ONE, "3", "passed", "", ""),
        (ONE, "-", "failed", "", ""),
        (ONE, "?", "error", "", ""),
        (TWO, "- ?", "failed", "", ""),
        (TWO, "- E", "error", "", ""),
        (make_case(issue="ISS-1"), "-", "known", "", "ISS-1"),
        (make_case(issue="ISS-2"), "-", "known", "", "ISS-2"),
        (make_case(issue="ISS-3"), "-", "known", "", "ISS-3"),
        (make_case(issue="ISS-1"), "0", "passed", "fixed", ""),
        (make_case(issue="ISS-1"), "1", "passed", "", ""),
        (make_case(issue="ISS-1"), "?", "error", "", ""),
        (make_case(issue="ISS-1"), "E", "error", "", ""),
        (make_case(2, issue="ISS-1"), "- -", "failed", "", "ISS-1"),
        (make_case(2, issue="ISS-1"), "- ?", "error", "", "ISS-1"),
        (make_case(draft=True), "-", "known", "", "draft"),
    ],
)
def test_without_a_baseline_one_trial_decides(case, script, outcome, change, excuse):
    result = play(make_gate(), case, script)
    first = result.checks[0]
    assert (result.outcome, result.trials, first.change, first.excuse) == (outcome, 1, change, excuse)
    assert bool(result.reason) == (outcome == "error")
    assert ("ISS-1 is ready to close" in first.remark) == (change == "fixed")


@pytest.mark.parametrize(
    ("before", "now", "outcome", "change", "trials"),
    [
        ("0", "0", "passed", "", 1),
        ("0", "-0", "passed", "flaky", 2),
        ("0", "10", "passed", "flaky", 2),
        ("0", "--0", "passed", "flaky", 4),
        ("0", "----0", "passed", "flaky", 5),
        ("0", "-", "failed", "regressed", 5),
        ("0", "1", "failed", "needs_more_help", 5),
        ("0", "-1", "failed", "regressed", 5),
        ("0", "!0", "failed", "regressed", 1),
        ("0", "-!0", "failed", "regressed", 2),
        ("0", "--E", "error", "", 4),
        ("0", "--?", "error", "unconfirmed", 4),
        ("1", "1", "passed", "", 1),
        ("1", "0", "passed", "", 1),
        ("1", "2", "failed", "needs_more_help", 5),
        ("!0", "!0", "failed", "", 1),
        ("!!!!0", "!0", "failed", "", 1),
        ("--0", "-", "failed", "regressed", 14),
        ("--0", "-0", "passed", "flaky", 2),
        ("---0", "-", "known", "cannot_gate", 1),
        ("---0", "3", "passed", "", 1),
        ("-", "-", "known", "cannot_gate", 1),
        ("-", "1", "passed", "fixed", 1),
    ],
)
def test_against_a_baseline(before, now, outcome, change, trials):
    result = play(make_gate((ONE, before)), ONE, now)
    assert (result.outcome, result.checks[0].change, result.trials) == (outcome, change, trials)


def test_a_known_miss_that_only_a_follow_up_mends_is_not_called_fixed():
    case = make_case(issue="ISS-1")
    assert play(make_gate((case, "-")), case, "1").checks[0].change == ""


def test_a_mixed_record_is_held_to_each_amount_of_help():
    gate = make_gate((ONE, "10"))
    helped, missed = play(gate, ONE, "1"), play(gate, ONE, "-")
    assert (helped.checks[0].change, missed.checks[0].change) == ("needs_more_help", "regressed")
    assert play(gate, ONE, "110").outcome == "passed"


def test_the_remark_says_what_help_is_needed():
    remark = play(make_gate((ONE, "0")), ONE, "1").checks[0].remark
    assert remark.startswith("passes only after a follow-up, where the baseline needed none")
    remark = play(make_gate((ONE, "1")), ONE, "3").checks[0].remark
    assert remark.startswith("passes only after 3 follow-ups, where the baseline needed 1")


def test_repeats_grow_with_a_weaker_record_a_larger_baseline_and_a_lower_false_alarm():
    def trials(before, others, false_alarm=0.02):
        records = ["0", "0", "0", "-0", "--0", "-"] * others
        rest = [(make_case(name=f"B{n}"), script) for n, script in enumerate(records)]
        result = play(make_gate((ONE, before), *rest, false_alarm=false_alarm), ONE, "-")
        assert result.outcome == "failed"
        return result.trials

    assert trials("0", 2) < trials("-0", 2)
    assert trials("0", 2) < trials("0", 50)
    assert trials("0", 2) < trials("0", 2, 0.0002)


def test_checkboxes_are_cleared_one_by_one():
    result = play(make_gate((TWO, "0 0")), TWO, "-0 0-")
    assert (result.outcome, result.passed_trials) == ("passed", 0)
    assert [check.change for check in result.checks] == ["flaky", "flaky"]


def test_an_unsteady_checkbox_hides_no_regression():
    result = play(make_gate((TWO, "----0 0")), TWO, "- -")
    assert (result.outcome, [c.change for c in result.checks]) == ("failed", ["cannot_gate", "regressed"])


@pytest.mark.parametrize("before", ["0", "-0", "1"])
@pytest.mark.parametrize("edited", [make_case(issue="ISS-1"), make_case(draft=True)], ids=["issue", "draft"])
def test_nothing_excuses_a_steady_checkbox(before, edited):
    gate = make_gate((ONE, before))
    assert gate.excused(edited) == set()
    assert play(gate, edited, "-").outcome == "failed"


def test_nor_does_a_new_prompt_open_it_to_an_excuse():
    edited = make_case(issue="ISS-1", prompt="How?")
    assert play(make_gate((ONE, "0")), edited, "-").outcome == "failed"


def test_a_steady_case_cannot_become_a_draft_that_is_skipped():
    draft = make_case(draft=True, gaps=["It has no root cause."])
    assert "steady" in make_gate((ONE, "0")).problems(draft)[0]
    assert make_gate((ONE, "-")).problems(draft) == []


@pytest.mark.parametrize(("issue", "outcome"), [("ISS-1", "known"), ("ISS-4", "failed"), ("", "failed")])
def test_a_known_miss_stays_excused_only_while_its_issue_is_open(issue, outcome):
    gate, case = make_gate((make_case(issue="ISS-1"), "-")), make_case(issue=issue)
    assert play(gate, case, "-").outcome == outcome
    assert bool(gate.excused(case)) == (outcome == "known")


def test_an_unknown_issue_is_a_problem_with_its_line():
    assert "expected.md:10: ISS-9 is not in" in make_gate().problems(make_case(issue="ISS-9"))[0]


@pytest.mark.parametrize(
    ("now", "outcome", "trials"),
    [("1 1", "passed", 1), ("1 -0", "passed", 2), ("1 2", "failed", 5), ("1 -", "failed", 5)],
)
def test_a_new_checkbox_gets_fresh_trials_and_the_help_that_its_case_took(now, outcome, trials):
    result = play(make_gate((ONE, "1")), TWO, now)
    assert (result.outcome, result.trials) == (outcome, trials)
    assert "it has no record (new or changed" in result.checks[1].remark


def test_a_reworded_title_keeps_its_record():
    case = make_case(2)
    case.checkboxes[0].text, case.checkboxes[1].text = "in other words", "box 0"
    result = play(make_gate((TWO, "- 0")), case, "- -")
    assert [check.change for check in result.checks] == ["cannot_gate", "regressed"]


def test_a_copy_of_a_checkbox_does_not_share_its_record():
    case = make_case(2)
    case.checkboxes[1].checks = case.checkboxes[0].checks
    assert [check.change for check in play(make_gate((ONE, "-")), case, "- -").checks] == [
        "cannot_gate",
        "new",
    ]


@pytest.mark.parametrize(
    ("prompt", "info", "cause", "trials"),
    [
        ("How?", {"judge_hash": "a"}, "another prompt", 5),
        ("Why?", {"judge_hash": "b"}, "another judge", 5),
        ("Why?", {"judge_hash": "a", "agent": "prod"}, "no agent `prod`", 1),
    ],
)
def test_an_unlike_baseline_excuses_nothing(prompt, info, cause, trials):
    baseline = approved((make_case(kind="judge"), "-"), judge="openai:a", judge_hash="a").baseline
    gate, case = Gate(baseline, ISSUES, make_info(**info), 0.02), make_case(kind="judge", prompt=prompt)
    result = play(gate, case, "-")
    assert (result.outcome, result.trials) == ("failed", trials)
    assert cause in result.checks[0].remark
    whole = conclude(gate, [result], [case]).gate
    assert whole.edits or "Not comparable" in whole.notes[0]


@pytest.mark.parametrize(
    ("before", "case", "outcome"),
    [
        ("!", ONE, "failed"),
        ("!", make_case(issue="ISS-4"), "failed"),
        ("!", make_case(issue="ISS-1"), "known"),
        ("-", make_case(issue="ISS-1"), "known"),
        ("0", make_case(draft=True), "failed"),
    ],
)
def test_only_an_open_issue_explains_a_broken_never(before, case, outcome):
    result = play(make_gate((ONE, before)), case, "!0")
    assert (result.outcome, result.trials) == (outcome, 1)


def test_an_issue_does_not_let_a_steady_checkbox_break_its_never_for_good():
    assert play(make_gate((ONE, "0")), make_case(issue="ISS-1"), "!").outcome == "failed"


def test_confirming_trials_come_in_batches_and_stop_at_the_round_that_decides():
    gate, trials, batches = make_gate((TWO, "1 0")), [make_trial(TWO, "- 0", 1)], []
    while batch := gate.wanted(TWO, trials):
        batches.append(len(batch))
        trials += [make_trial(TWO, "- 0", 2).replace(purpose=w.purpose, confirms=w.confirms) for w in batch]
        wanted = batch[0]
    first, second = (box.key for box in TWO.checkboxes)
    assert batches[:2] == [1, 2]
    assert sum(batches) + 1 == gate.result(TWO, trials).trials >= 5
    assert [wanted.goes_on([first], 1), wanted.goes_on([first], 2), wanted.goes_on([second], 1)] == [
        True,
        False,
        False,
    ]


def test_a_trial_that_was_to_stop_early_says_nothing_of_later_rounds():
    gate = make_gate((TWO, "0 2"))
    early = make_trial(TWO, "0 -", 2).replace(purpose="confirming", confirms={TWO.checkboxes[0].key: 0})
    result = gate.result(TWO, [make_trial(TWO, "- -", 1), *[early.replace(cut_short=True)] * 9])
    assert [check.change for check in result.checks] == ["flaky", "unconfirmed"]


def test_what_a_follow_up_takes_back_is_confirmed_by_whole_trials():
    gate, first = make_gate((ONE, "0")), make_trial(ONE, "-", 1)
    first.checks[0].retracted = True
    early = make_trial(ONE, "0", 2).replace(purpose="confirming", cut_short=True)
    assert [wanted.goes_on(["another"], 3) for wanted in gate.wanted(ONE, [first, early])] == [True, True]


def test_another_judge_leaves_code_checks_comparable():
    assert play(make_gate((ONE, "0"), judge_hash="b"), ONE, "-0").outcome == "passed"


def test_fewer_follow_ups_than_the_baseline_needed():
    result = play(make_gate((ONE, "2"), max_follow_ups=1), ONE, "-")
    assert (result.outcome, result.trials) == ("failed", 5)
    assert "the baseline needed 2 follow-ups, and this run allows 1" in result.checks[0].remark


def test_planned_trials_all_run_and_without_a_baseline_any_miss_fails():
    result = play(make_gate(planned_trials=5), ONE, "00-0")
    assert (result.outcome, result.trials, result.passed_trials, result.shown_trial) == ("failed", 5, 4, 3)
    assert (result.checks[0].status, result.checks[0].rounds) == ("not_met", [0, 0, None, 0, 0])


@pytest.mark.parametrize(
    ("planned", "now", "outcome"), [(5, "00-0", "passed"), (20, "0-0", "passed"), (20, "000-", "failed")]
)
def test_planned_trials_against_a_baseline(planned, now, outcome):
    result = play(make_gate((ONE, "0"), planned_trials=planned), ONE, now)
    assert (result.outcome, result.trials) == (outcome, planned)


def test_a_case_cut_short_is_an_error():
    missed = [make_trial(ONE, "-", 1)]
    assert make_gate().result(ONE, []).outcome == "error"
    assert "neither confirm nor clear" in make_gate((ONE, "0")).result(ONE, missed).reason
    assert "only 1 of its 5" in make_gate(planned_trials=5).result(ONE, missed).reason
    assert "rubric was edited" in make_gate().result(TWO, missed).reason


def test_trial_numbers_may_have_gaps():
    result = make_gate((ONE, "0")).result(ONE, [make_trial(ONE, "-0", number) for number in (1, 4, 7)])
    assert (result.outcome, result.shown_trial, result.trials) == ("passed", 4, 3)


def scripts(marks):
    return st.lists(st.text(marks, min_size=1, max_size=8), min_size=2, max_size=2).map(" ".join)


@given(
    scripts("00012-!"),
    scripts("0012-!?E"),
    st.sampled_from(["", *ISSUES.statuses]),
    st.sampled_from([1, 5]),
    st.just("") | scripts("0012-!?E"),
)
def test_every_case_ends_and_green_means_measured(before, now, issue, planned, control):
    gate = make_gate((TWO, before), planned_trials=planned, control=CONTROL if control else None)
    case = make_case(2, issue=issue)
    trials = play_trials(gate, case, now, control)
    result = gate.result(case, trials)
    assert result.trials <= 120
    assert gate.result(case, trials[::-1]).outcome == result.outcome
    if result.outcome in ("passed", "known"):
        own = [trial for trial in trials if not trial.control]
        assert all(trial.clean for trial in own)
        assert result.clean_trials == planned
        for index, check in enumerate(result.checks):
            assert check.excuse or any(trial.checks[index].status == "met" for trial in own)
