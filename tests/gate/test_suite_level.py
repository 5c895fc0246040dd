from pytest_replayer.gate.outcomes import excuse_failure
from pytest_replayer.gate.suite_level import FIRST_LOOK, SECOND_LOOK
from tests.gate.scripts import CONTROL, conclude, make_case, make_gate, play_suite

CASES = [make_case(name=f"C{n:02}") for n in range(30)]
HALF = "-0" * 40


def padded(scripts):
    return (scripts + ["0"] * 30)[:30]


def run(now, before=(), control=None, cases=CASES, second_look=True, **info):
    """`before`, `now` and `control` are the scripts of the first cases; the rest are always met."""
    info["control"] = CONTROL if control is not None else None
    gate = make_gate(*zip(cases, padded(list(before)), strict=False), **info)
    scripted = list(zip(cases, padded(now), strict=False))
    summary, trials = play_suite(gate, scripted, control is not None and padded(control), second_look)
    assert {case.outcome for case in summary.cases} <= {"passed", "known"}
    # Stored trials decide alike in any order.
    assert conclude(gate, summary.cases[::-1], cases, trials[::-1]).gate == summary.gate
    return summary


def test_many_small_slips_are_red_in_one_sentence_with_its_counts():
    summary = run(["-0"] * 5)
    assert not summary.ok
    assert summary.gate.slipped.startswith(
        "5 of 30 cases passed 5 of 10 trials, against 25 of 25 in the baseline (C00, C01, C02, C03, C04), so "
    )
    assert run(["10"] * 5).gate.slipped


def test_an_unchanged_suite_buys_nothing():
    summary = run([])
    assert (summary.ok, summary.gate.suite_trials.trials) == (True, 0)
    assert summary.gate.odds < 1


def test_a_second_look_tells_chance_misses_from_lasting_ones():
    cleared, confirmed = run(["-0"] * 2), run([HALF] * 2)
    assert (cleared.ok, confirmed.ok) == (True, False)
    assert 0 < cleared.gate.suite_trials.trials < 20
    assert 0 < confirmed.gate.suite_trials.trials <= SECOND_LOOK
    assert [case.trials for case in confirmed.cases[:3]] == [2, 2, 1]


def test_as_many_slips_as_the_baseline_had_are_green():
    assert run(["-0"] * 4, ["-0", "0-0", "00-0"] * 5).ok


def test_unsteady_checkboxes_count_too():
    before, cases = ["---00"] * 30, CASES
    summary = run(["-"] * 30, before, cases=cases)
    assert {case.outcome for case in summary.cases} == {"known"}
    assert summary.gate.slipped


def test_the_checkboxes_of_one_case_count_once():
    cases = [make_case(6, name=case.id) for case in CASES]
    gate = make_gate(*((case, "0 " * 6) for case in cases))
    summary, _ = play_suite(gate, [(case, "0 " * 6 if n else "-0 " * 6) for n, case in enumerate(cases)])
    assert (summary.ok, summary.gate.odds) == (True, run(["-0"]).gate.odds)


def test_fewer_than_three_cases_are_left_to_their_streaks():
    summary = run(["---0"] * 2, cases=CASES[:2])
    assert (summary.ok, summary.gate.odds) == (True, None)


def test_a_never_check_broken_in_the_second_look_is_red():
    summary = run(["-0!0", "-0"])
    assert summary.problems == ['C00 broke a `never` check in trial 3: "box 0"']
    assert summary.gate.suite_trials.trials == FIRST_LOOK


def test_a_broken_case_that_is_marked_xfail_does_not_count_against_the_suite():
    cases = CASES[:6]
    gate = make_gate(*((case, "0") for case in cases))
    summary, trials = play_suite(gate, list(zip(cases, padded(["-"]), strict=False)))
    excuse_failure(summary.cases[0], "marked xfail")
    assert conclude(gate, summary.cases, cases, trials).ok


def test_the_duel_tells_a_worse_change_from_a_bad_day():
    worse, bad_day = run([HALF] * 10, control=[]), run([HALF] * 10, control=[HALF] * 10)
    assert not worse.ok
    assert "pairs the control passed" in worse.gate.slipped
    assert (bad_day.ok, bad_day.gate.slipped) == (True, "")
    assert "below its record, and so is the control" in bad_day.gate.notice


def test_an_alarm_without_its_duel_stays_red():
    summary = run([HALF] * 10, control=[HALF] * 10, second_look=False, kind="merge")
    assert summary.gate.slipped.endswith("The alarm stands, since only a whole run can duel.")


def test_merged_shards_say_that_they_lack_a_second_look():
    summary = run([HALF] * 2, second_look=False, kind="merge")
    assert summary.ok
    assert summary.gate.notes[0].endswith("only a whole run can take a second look.")


def test_no_baseline_no_conclusion():
    assert conclude(make_gate(), [], []).gate is None


def test_odds_below_even_are_no_alarm_however_large_false_alarm_is():
    cases = [make_case(name=name) for name in "ABC"]
    gate = make_gate(*((case, "0----") for case in cases), false_alarm=0.5)
    summary, _ = play_suite(gate, list(zip(cases, "--0", strict=True)), second_look=False)
    assert 0.8 < summary.gate.odds < 1
    assert summary.ok
