import pytest

from pytest_replayer.results.records import AgentInfo, GateResult
from pytest_replayer.transcripts.model import Message, Transcript
from tests.reports.records import box, broken, case, store, summary_of


@pytest.fixture
def compare(pytester, replayer):
    """Stores two runs and compares them. `fields` are those of the second."""

    def run(before, after, *options, transcript=None, **fields):
        store(pytester.path, summary_of(*before, number=1))
        store(pytester.path, summary_of(*after, number=2, **fields), transcript)
        return replayer("compare", "previous", "latest", *options)

    return run


def one(*rounds, **fields):
    return [case("A", box("Name the cause", rounds[0], rounds=list(rounds), **fields))]


@pytest.mark.parametrize(
    ("a", "b", "change", "status"),
    [
        ([0], [0], None, 0),
        ([0], [None], "regressed", 1),
        ([0], [2], "needs_more_help", 1),
        ([None], [1], "fixed", 0),
        ([2], [0], "needs_less_help", 0),
        ([0], [None, 0], "flaky", 0),
        ([0] * 5, [None, 0, None, None, 0], "regressed", 1),
    ],
)
def test_each_change_and_its_exit_status(compare, a, b, change, status):
    ran = compare(one(*a), one(*b), "--json")
    assert [each["change"] for each in ran.json["changes"]] == ([change] if change else [])
    assert (ran.status, ran.json["worse"]) == (status, bool(status))


def test_the_text_names_the_checkbox(compare):
    out = compare(one(0), one(1, change="needs_more_help")).out
    assert "Needs more help (1)\n  A  Name the cause - A: met unaided; B: met after follow-up 1" in out
    assert "B is worse than A" in out


def test_a_drop_that_the_gate_confirmed_counts_though_most_trials_passed(compare):
    ran = compare(one(0), one(*[0, 0, None] * 10, change="regressed"))
    assert (ran.status, "Regressed (1)" in ran.out) == (1, True)


def test_a_regression_that_both_runs_have_is_no_difference(compare):
    regressed = one(*[None] * 5, change="regressed")
    ran = compare(regressed, regressed, "--json")
    assert (ran.status, ran.json["changes"]) == (0, [])


def test_a_cleared_checkbox_can_still_be_lower_than_a_run_that_beat_the_baseline(compare):
    ran = compare(one(0), one(None, 1, 1, change="flaky"))
    assert (ran.status, "Lower, not confirmed (1)" in ran.out) == (1, True)


@pytest.mark.parametrize(("version", "status"), [(1, 1), (2, 0)])
def test_the_suite_level_test_counts_under_the_same_baseline(pytester, replayer, version, status):
    slipped = GateResult(baseline_version=version, slipped="5 cases began worse.")
    store(pytester.path, summary_of(*one(0), number=1, gate=GateResult(baseline_version=1)))
    store(pytester.path, summary_of(*one(None, 0, 0, change="flaky"), number=2, gate=slipped, ok=False))
    ran = replayer("compare", "previous", "latest")
    assert (ran.status, "In B, 5 cases began worse." in ran.out) == (status, True)


def test_an_error_is_neither_a_miss_nor_a_pass(compare):
    steady = case("B", box("Fine"))
    ran = compare([*one(0), steady], [broken("A", "503", box("Name the cause", None)), steady], "--json")
    assert (ran.status, ran.json["changes"], ran.json["errors"][0]["case"]) == (2, [], "A")


def test_an_error_in_the_first_run_makes_no_fix(compare):
    found = compare([broken("A", "503", box("Name the cause", None))], one(0), "--json").json
    assert (found["changes"], found["not_comparable"][0]["why"]) == ([], "an error in A")


def test_other_agents_are_not_comparable(compare):
    ran = compare(one(0), one(None), agent=AgentInfo(name="prod"))
    assert ran.status == 2
    assert "A ran the agent `dev` and B ran `prod`" in ran.out
    assert "not comparable" in ran.out


def test_another_judge_leaves_code_checks_comparable(compare):
    before, after = ([case("A", box("Prose", r, judged=True), box("Code", r))] for r in (0, None))
    found = compare(before, after, "--json", judge="openai:other").json
    assert [each["text"] for each in found["changes"]] == ["Code"]
    assert [each["text"] for each in found["not_comparable"]] == ["Prose"]


def test_an_edited_checkbox_leaves_the_others_comparable(compare):
    before, after = case("A", box("X"), box("Y")), case("A", box("X", None, key="new"), box("Y"))
    ran = compare([before], [after])
    assert ran.status == 0
    assert "Not comparable (1)\n  A  X - the rubric changed: its checks differ" in ran.out


@pytest.mark.parametrize("added", [[], [box("Y")]])
def test_another_prompt_is_not_comparable(compare, added):
    after = case("A", box("X", None), *added, rubric_hash="other")
    ran = compare(
        [case("A", box("X"))], [after], transcript=Transcript([Message("user", "Another question")])
    )
    assert (ran.status, "its prompt changed" in ran.out) == (2, True)


def test_fewer_allowed_follow_ups_are_no_regression(compare):
    ran = compare(one(2), one(None), max_follow_ups=0)
    assert (ran.status, "counts as missed in both" in ran.out) == (0, True)
