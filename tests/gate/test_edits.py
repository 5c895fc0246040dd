import datetime

import pytest

from pytest_replayer.checks.says import Says
from pytest_replayer.gate.edits import find_edits
from pytest_replayer.gate.outcomes import excuse_failure
from pytest_replayer.results.records import CaseResult
from tests.gate.scripts import Listed, conclude, make_case, make_gate, play


def reworded(text="box 0", value="word0"):
    case = make_case()
    case.checkboxes[0].text, case.checkboxes[0].checks = text, [Says(value)]
    return case


@pytest.mark.parametrize("selected", [True, False])
@pytest.mark.parametrize(
    ("before", "case", "edit", "detail"),
    [
        ("0", make_case(name="B"), "removed", "with its case"),
        ("0", reworded("something else", "other"), "removed", ""),
        ("0", reworded("the box 0"), "changed", 'it is now "the box 0", with its record'),
        ("0", reworded(value="other"), "changed", "its checks differ"),
        ("0", make_case(prompt="How?"), "changed", "another prompt"),
        ("0", make_case(issue="ISS-1"), "excused", "ISS-1, but it is steady and still gates"),
        ("----0", make_case(issue="ISS-1"), "excused", "now tied to ISS-1"),
        ("----0", make_case(draft=True), "excused", "now a draft"),
        ("0", make_case(draft=True, gaps=["No root cause."]), "excused", "cannot run"),
        ("0", make_case(expires=datetime.date(2020, 1, 1)), "excused", "expired on 2020-01-01"),
    ],
)
def test_edits_to_approved_checkboxes_are_listed(before, case, edit, detail, selected):
    gate = make_gate((make_case(), before))
    result = CaseResult(id="A", outcome="skipped") if case.expired else play(gate, case, "0")
    (found,) = conclude(gate, [result] * selected, [case]).gate.edits
    assert (found.case, found.text, found.edit) == ("A", "box 0", edit)
    assert detail in found.detail


def test_spacing_and_approved_issues_are_no_edits():
    known = make_case(name="B", issue="ISS-1")
    gate = make_gate((make_case(), "0"), (known, "-"))
    whole = conclude(gate, [], [reworded("box   0"), known]).gate
    assert (whole.edits, whole.checkboxes, whole.cannot_gate) == ([], 2, 1)


def test_a_case_that_ran_as_approved_is_not_read_again():
    gate, suite = make_gate((make_case(), "0")), Listed([make_case()])
    suite.load = pytest.fail
    assert find_edits(gate._approved, [play(gate, make_case(), "0")], suite, {}) == []


def test_an_xfail_mark_hides_no_edit():
    gate, case = make_gate((make_case(), "0")), make_case(prompt="How?")
    excuse_failure(result := play(gate, case, "1"), "xfail")
    assert [edit.edit for edit in conclude(gate, [result], [case]).gate.edits] == ["changed"]
