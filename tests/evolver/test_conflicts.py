import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.evolver.conflicts import resolved
from pytest_replayer.github.git import Conflict

BASE = "- id: ISS-0001\n  title: Skips the logs\n  status: open\n  found_in:\n    - case: A\n"


def merged(ours, theirs, base=BASE, path="issues/issues.yaml"):
    return resolved(Conflict(path, base, ours, theirs))


def test_where_both_change_one_value_the_default_branchs_stands():
    theirs = BASE.replace("open", "wontfix  # agreed")
    assert merged(BASE.replace("open", "fixed") + "    - case: B\n", theirs) == theirs + "    - case: B\n"


def test_the_default_branchs_bom_line_ends_and_outer_key_stay():
    def saved(text):
        return "\ufeff" + ("Issues:\n" + text).replace("\n", "\r\n")

    ours, theirs = BASE.replace("open", "fixed"), BASE + "    - case: C\n"
    assert merged(saved(ours), saved(theirs), saved(BASE)) == saved(ours + "    - case: C\n")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (BASE + "- {id: ISS-0002, title: One}\n", BASE + "- {id: ISS-0002, title: Another}\n"),
        (BASE + "# a reviewer's doubt\n", BASE + "    - case: C\n"),
        ("[]\n", BASE + "    - case: C\n"),
        (BASE + "    - case: B\n", "[]\n"),
        (BASE + "    - case: B\n", ""),
        (BASE + "    - case: B\n", "<<<<<<< HEAD\n- id: [\n"),
        (BASE.replace("Skips", "Never reads"), BASE.replace("logs", "audit log")),
        ("owner: storage\nissues:\n" + BASE, BASE + "    - case: C\n"),
        (BASE.replace("Skips", "\ufffd"), BASE + "    - case: C\n"),
        (BASE + "- title: No id\n", BASE + "    - case: C\n"),
    ],
)
def test_what_no_rule_decides_is_left_to_a_person(ours, theirs):
    assert merged(ours, theirs) is None


def test_a_row_that_one_side_removed_or_reworded_does_not_come_back():
    assert merged(BASE.replace("case: A", "case: A2"), BASE + "    - case: C\n") == (
        BASE.replace("case: A", "case: C") + "    - case: A2\n"
    )


def test_a_plan_in_the_entry_keeps_both_sightings_once():
    def entry(plan):
        return f"{BASE}  fix_plan: {plan}\n"

    assert merged(entry("Do it. B"), entry("Do it. C"), entry("Do it.")) == entry("Do it. C B")
    assert merged(entry("Do it. B"), entry("Do it. B C"), entry("Do it.")) == entry("Do it. B C")


def test_a_plan_keeps_both_sightings_and_other_files_are_a_persons():
    sides = "Plan\nOurs\n", "Plan, edited\nTheirs\n", "Plan\n"
    assert merged(*sides, path="issues/ISS-0001/plan.md") == "Plan, edited\nTheirs\nOurs\n"
    assert merged("Reworded\n", *sides[1:], path="issues/ISS-0001/plan.md") is None
    assert merged(*sides, path="cases/A/expected.md") is None


ADDITIONS = st.lists(st.tuples(st.integers(1, 4), st.sampled_from("BCDE")), max_size=6, unique=True)


@given(ADDITIONS, ADDITIONS)
def test_no_entry_or_sighting_of_either_side_is_lost_or_doubled(ours, theirs):
    def registry(additions):
        cases = {1: ["A"]}
        for number, case in additions:
            cases.setdefault(number, []).append(case)
        entries = [
            {"id": f"ISS-{n}", "title": "T", "found_in": [{"case": c} for c in cases[n]]} for n in cases
        ]
        return yaml.safe_dump(entries, sort_keys=False)

    entries = yaml.safe_load(merged(registry(ours), registry(theirs), registry([])))
    sightings = [(int(entry["id"][4:]), row["case"]) for entry in entries for row in entry["found_in"]]
    assert sorted(sightings) == sorted({(1, "A"), *ours, *theirs})
