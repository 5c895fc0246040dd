import random

import pytest

from pytest_replayer.gate.duel import Duel
from tests.gate.scripts import CONTROL, make_case, make_gate, play, play_trials

ONE, TWO = make_case(), make_case(2)


@pytest.mark.parametrize(
    ("now", "control", "outcome", "change", "pairs", "words"),
    [
        ("0", "-", "passed", "", 0, ""),
        ("-0", "-", "passed", "flaky", 0, "now met unaided in 1 of 2 trials"),
        ("-", "0", "failed", "regressed", 8, "in 8 pairs the control passed 8 and the change 0"),
        ("1", "0", "failed", "needs_more_help", 8, "passes only after a follow-up"),
        ("-", "-", "known", "below_record", 6, "below its record, and so is the control"),
        ("1", "1", "known", "below_record", 6, "below its record, and so is the control"),
        ("---0", "0", "passed", "flaky", 6, "in 6 pairs the control passed 6 and the change 6"),
        ("---0-0", "0", "passed", "below_record", 13, "the duel with the control was undecided"),
        ("!", "!", "failed", "regressed", 0, "fails at once"),
    ],
)
def test_an_alarm_is_put_to_the_control(now, control, outcome, change, pairs, words):
    result = play(make_gate((ONE, "0"), control=CONTROL), ONE, now, control)
    assert (result.outcome, result.checks[0].change, result.control_trials) == (outcome, change, pairs)
    assert words in result.checks[0].remark


@pytest.mark.parametrize("control", ["E", "?", "000E"])
def test_a_control_that_cannot_be_measured_leaves_the_alarm_red(control):
    result = play(make_gate((ONE, "0"), control=CONTROL), ONE, "-", control)
    assert (result.outcome, result.checks[0].change) == ("failed", "regressed")
    assert result.reason.startswith("the control could not be measured")


def test_what_is_broken_for_both_hides_nothing_that_only_the_change_breaks():
    result = play(make_gate((TWO, "0 0"), control=CONTROL), TWO, "- -", "- 0")
    assert (result.outcome, [c.change for c in result.checks]) == ("failed", ["below_record", "regressed"])


def test_a_control_excuses_no_checkbox_without_a_record():
    result = play(make_gate((ONE, "0"), control=CONTROL), TWO, "0 -", "0 -")
    assert (result.outcome, result.control_trials) == ("failed", 0)


def test_half_a_pair_does_not_count():
    gate = make_gate((ONE, "0"), control=CONTROL)
    trials = [t for t in play_trials(gate, ONE, "-", "0") if t.control or t.pair != 8]
    assert gate.result(ONE, trials).outcome == "error"
    assert [(wanted.pair, wanted.control) for wanted in gate.wanted(ONE, trials)] == [(9, False), (9, True)]


def test_equal_agents_rarely_lose_however_long_the_duel():
    dice, lost = random.Random(1), 0
    for _ in range(2_000):
        duel = Duel()
        while duel.pairs_left(1_000):
            duel.add(dice.random() < 0.5, dice.random() < 0.5, 0.5)
        lost += duel.is_red
    assert 25 < lost < 60  # one in 47
