import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.calibration.agreement import agreement


def table(true_passes, false_misses, false_passes, true_misses):
    met = [(True, "met")] * true_passes + [(True, "not_met")] * false_misses
    return met + [(False, "met")] * false_passes + [(False, "not_met")] * true_misses


def test_a_table_worked_by_hand():
    found = agreement([*table(20, 5, 10, 15), (True, "unknown"), (False, "error")])
    assert (found.labelled_met, found.labelled_not_met, found.undecided) == (25, 25, 2)
    figures = (found.false_pass_rate, found.false_miss_rate, found.balanced_accuracy, found.kappa)
    assert [figure.value for figure in figures] == pytest.approx([0.4, 0.2, 0.7, 0.4])
    assert (found.false_pass_rate.low, found.false_pass_rate.high) == pytest.approx((0.234, 0.593), abs=0.001)


def test_a_judge_that_passes_everything_is_no_better_than_chance():
    found = agreement(table(95, 0, 5, 0))
    assert (found.balanced_accuracy.value, found.kappa.value) == pytest.approx((0.5, 0))


def test_a_few_perfect_labels_prove_little():
    found = agreement(table(2, 0, 0, 2))
    assert found.balanced_accuracy.low < 0.6
    assert found.kappa.low < 0.1


def test_labels_of_one_kind_give_no_balanced_figure():
    found = agreement(table(4, 1, 0, 0))
    assert found.false_pass_rate is found.balanced_accuracy is found.kappa is None
    assert found.false_miss_rate.value == 0.2


@given(*[st.integers(0, 40)] * 4)
def test_an_interval_holds_its_figure(a, b, c, d):
    found = agreement(table(a, b, c, d))
    for figure, least in ((found.balanced_accuracy, 0), (found.kappa, -1)):
        if figure:
            assert least - 1e-9 <= figure.low <= figure.value + 1e-9
            assert figure.value - 1e-9 <= figure.high <= 1 + 1e-9


def test_the_stored_gpt_4o_verdicts_on_summhay(corpus):
    rows = map(json.loads, (corpus / "summhay_labels.jsonl").read_text(encoding="utf-8").splitlines())
    status = {"full": "met", "partial": "met", "none": "not_met"}
    found = agreement(
        (c["label"], status[c["judges"]["prompted_gpt-4o"]]) for r in rows for c in r["criteria"]
    )
    assert found.labelled_met + found.labelled_not_met == 1419
    assert round(found.balanced_accuracy.value, 3) == 0.767
    assert round(found.false_pass_rate.value, 2) == 0.41
