"""When more spending is waste, and when it is chance."""

import random

import pytest

from pytest_replayer.gate.baseline import CaseBaseline, Record, SpendingRecord
from pytest_replayer.gate.growth import usual_spending, waste
from pytest_replayer.results.records import CaseResult, CheckSummary, Spending


def wasteful(*cases, measure="calls", met_in=0):
    """Each case is its recorded figures and today's."""
    approved, results = {}, []
    for number, (recorded, now) in enumerate(cases):
        spending, boxes = SpendingRecord((), {measure: recorded}), {"k": Record("box", (0,) * 5)}
        approved[f"C{number}"] = CaseBaseline(prompt="", checkboxes=boxes, spending=spending)
        result = CaseResult(id=f"C{number}", outcome="passed", clean_trials=1)
        result.checks = [CheckSummary(key="k", text="box", status="met", rounds=[met_in])]
        results.append(
            result.replace(spending=Spending(**{measure: now}), usual_spending=usual_spending(spending))
        )
    return waste(approved, results, 2, 3)


@pytest.mark.parametrize(
    ("cases", "is_red"),
    [
        ([([1] * 5, 5)], True),
        ([([8, 9, 8, 7, 8], 40)], True),
        ([([1] * 5, 3)], False),
        ([([2, 30, 8, 3, 11], 54)], False),
        ([([10] * 5, 20)] * 50, False),
        ([([10] * 5, 21)] * 50, True),
        ([([10] * 5, 10)] * 49 + [([10] * 5, 400)], False),
        ([([10] * 5, 10)] * 49 + [([10] * 5, 2_000)], True),
        ([([0] * 5, 6)], False),
        ([([0] * 5, 6)] * 20, True),
        ([([10] * 4, 100)], False),
        ([([10] * 5, None), ([None] * 5, 100)], False),
    ],
)
def test_what_is_waste(cases, is_red):
    assert bool(wasteful(*cases)) == is_red


def test_tokens_and_cost_gate_and_seconds_do_not():
    assert "tokens for one pass over 1 case rose from 9,000 to 45,000" in wasteful(
        ([9e3] * 5, 45e3), measure="tokens"
    )
    assert "from $0.004 to $0.20" in wasteful(([0.004] * 5, 0.2), measure="cost")
    assert not wasteful(([10] * 5, 1_000), measure="seconds")


def test_the_follow_ups_of_a_chance_miss_are_not_waste():
    assert not wasteful(([4] * 5, 20), met_in=3)
    assert not wasteful(([4] * 5, 20), met_in=None)


def test_heavy_tails_are_seldom_taken_for_waste():
    dice = random.Random(1)

    def case():
        *recorded, now = (round(10 * dice.lognormvariate(0, 0.9)) for _ in range(6))
        return recorded, now

    assert sum(bool(wasteful(*(case() for _ in range(1 + n % 3)))) for n in range(3_000)) <= 4
