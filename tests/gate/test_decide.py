import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.gate.decide import Gate
from tests.gate.scripts import STATUSES, Listed, approved, make_case, make_gate, make_info, make_trial, play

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
        (make_case(issue="ISS-4"), "-", "failed", "", ""),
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
        ("0", "-0", "passed", "flaky", 3),
        ("0", "10", "passed", "flaky", 3),
        ("0", "----0", "passed", "flaky", 5),
        ("0", "-", "failed", "regressed", 5),
        ("0", "1", "failed", "needs_more_help", 5),
        ("0", "-1", "failed", "needs_more_help", 5),
        ("0", "!0", "failed", "regressed", 1),
        ("0", "-!0", "failed", "regressed", 2),
        ("0", "--E", "error", "", 3),
        ("0", "--?", "error", "", 3),
        ("1", "1", "passed", "", 1),
        ("1", "0", "passed", "", 1),
        ("1", "2", "failed", "needs_more_help", 5),
        ("!0", "!0", "passed", "flaky", 2),
        ("--0", "-", "known", "cannot_gate", 1),
        ("--0", "3", "passed", "", 1),
        ("-", "-", "known", "cannot_gate", 1),
        ("-", "1", "passed", "fixed", 1),
    ],
)
def test_against_a_baseline(before, now, outcome, change, trials):
    result = play(make_gate((ONE, before)), ONE, now)
    assert (result.outcome, result.checks[0].change, result.trials) == (outcome, change, trials)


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
    result = play(make_gate((TWO, "--0 0")), TWO, "- -")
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


@pytest.mark.parametrize(("now", "outcome"), [("1 1", "passed"), ("1 2", "failed"), ("1 -0", "failed")])
def test_a_new_checkbox_is_strict(now, outcome):
    result = play(make_gate((ONE, "1")), TWO, now)
    assert (result.outcome, result.trials) == (outcome, 1)
    assert "new or changed" in result.checks[1].remark


@pytest.mark.parametrize(
    ("prompt", "info", "cause"),
    [
        ("How?", {"judge_hash": "a"}, "another prompt"),
        ("Why?", {"judge_hash": "b"}, "another judge"),
        ("Why?", {"judge_hash": "a", "agent": "prod"}, "no agent `prod`"),
    ],
)
def test_an_unlike_baseline_excuses_nothing(prompt, info, cause):
    baseline = approved((make_case(kind="judge"), "-"), judge="openai:a", judge_hash="a").baseline
    gate, case = Gate(baseline, STATUSES, make_info(**info), 0.02), make_case(kind="judge", prompt=prompt)
    result = play(gate, case, "-")
    assert (result.outcome, result.trials) == ("failed", 1)
    assert cause in result.checks[0].remark
    whole = gate.conclude([result], Listed([case]))
    assert whole.edits or "Not comparable" in whole.notes[0]


def test_another_judge_leaves_code_checks_comparable():
    assert play(make_gate((ONE, "0"), judge_hash="b"), ONE, "-0").outcome == "passed"


def test_fewer_follow_ups_than_the_baseline_needed():
    result = play(make_gate((ONE, "2"), max_follow_ups=1), ONE, "-")
    assert (result.outcome, result.trials) == ("failed", 1)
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


@given(scripts("00012-!"), scripts("0012-!?E"), st.sampled_from(["", *STATUSES]), st.sampled_from([1, 5]))
def test_every_case_ends_and_green_means_measured(before, now, issue, planned):
    result = play(make_gate((TWO, before), planned_trials=planned), make_case(2, issue=issue), now)
    assert result.trials <= 40
    if result.outcome in ("passed", "known"):
        assert result.clean_trials == result.trials >= planned
        assert all(check.excuse or set(check.rounds) != {None} for check in result.checks)
