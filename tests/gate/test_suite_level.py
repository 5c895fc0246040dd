from pydantic_core import to_json

from pytest_replayer.base.validation import validate_json
from pytest_replayer.results.records import CaseResult
from tests.gate.scripts import Listed, make_case, make_gate, play

CASES = [make_case(name=f"C{n:02}") for n in range(30)]


def slipped(before, now, cases=CASES):
    """`before` and `now` are the scripts of the first cases; the rest are always met."""
    gate = make_gate(*zip(cases, before + ["0"] * 30, strict=False))
    results = [play(gate, case, script) for case, script in zip(cases, now + ["0"] * 30, strict=False)]
    assert {result.outcome for result in results} == {"passed"}
    stored = validate_json(list[CaseResult], to_json(results[::-1]))
    whole = gate.conclude(results, Listed(cases))
    assert gate.conclude(stored, Listed(cases)) == whole
    return whole.slipped


def test_many_small_slips_are_red():
    assert "5 cases began worse" in slipped([], ["-0"] * 5)
    assert "C00, C01, C02, C03, C04." in slipped([], ["10"] * 5)


def test_a_few_slips_are_not():
    assert not slipped([], ["---0"] * 2)


def test_nor_are_as_many_as_the_baseline_had():
    assert not slipped(["0"] * 4 + ["-0", "0-0", "00-0"] * 5, ["-0"] * 4)


def test_slips_that_repeat_weigh_more():
    before = ["0"] * 4 + ["-0"] * 8
    assert not slipped(before, ["-0"] * 4)
    assert slipped(before, ["---0"] * 4)


def test_the_checkboxes_of_one_case_count_once():
    cases = [make_case(6)]
    assert not slipped(["0 " * 6], ["-0 " * 6], cases)


def test_no_baseline_no_conclusion():
    assert make_gate().conclude([], Listed([])) is None
