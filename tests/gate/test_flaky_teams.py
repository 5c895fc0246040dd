"""Agents as flaky as real ones, through `pytest` and `replayer baseline approve`."""

import random
from collections import Counter

import pytest

from tests.support.suites import case_records, summary, write_case

RUBRIC = "## Root cause\nA scaling.\n\n## Scoring rubric\n- [ ] Name the operation\n  - says: ScalePool\n"
APPROVE = "baseline", "approve", "--by", "on-call", "--reason", "measured"


@pytest.fixture
def run(pytester, agent):
    """`run(passes)`: the agent is right where `passes(case, trial)` says so. Both are counted from 0."""
    state = {}

    def answer(said):
        case = int(said[0])
        state["trials"][case] += 1
        return "It was ScalePool." if state["passes"](case, state["trials"][case] - 1) else "I cannot tell."

    agent(answer)

    def start(passes, *options):
        state.update(passes=passes, trials=Counter())
        return pytester.runpytest("cases", "--replayer-follow-ups=0", "-p", "no:html", *options)

    return start


def write_cases(root, count):
    for n in range(count):
        write_case(root, f"C{n:02}", RUBRIC, prompt=str(n))


def test_an_agent_that_is_dead_on_twelve_3_of_5_cases_is_red(pytester, run, replayer, mode):
    write_cases(pytester.path, 14)
    run(lambda case, trial: case >= 12 or trial < 3, "--replayer-trials=5")
    assert replayer(*APPROVE).status == 0
    ran = run(lambda case, _: case >= 12, *mode)
    ran.assert_outcomes(failed=12, passed=2)
    ran.stdout.fnmatch_lines(["*met unaided in 3 and missed in 2 of 5 trials; now met unaided in 0 of *"])


def test_an_unchanged_agent_is_approved_again_and_again(pytester, run, replayer):
    write_cases(pytester.path, 12)
    dice, rates = random.Random(1), [1, 1, 1, 0.97, 0.95, 0.9, 0.9, 0.8, 0.8, 0.6, 0.3, 0]
    for trials in (5, 5, 1, 1):
        run(lambda case, _: dice.random() < rates[case], f"--replayer-trials={trials}")
        approval = replayer(*APPROVE)
        assert approval.status == 0, approval.err
    assert {box["trials"] for box in replayer("baseline", "show", "--json").json["checkboxes"]} == {12}


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (RUBRIC.replace("Name the operation", "Say what was done"), "in the baseline met unaided in 5 of 5"),
        (RUBRIC.replace("says: ScalePool", "says: was ScalePool"), "it has no record"),
    ],
    ids=["title", "check"],
)
def test_one_miss_after_an_edit_is_not_red(pytester, run, replayer, edited, words):
    write_cases(pytester.path, 1)
    run(lambda *_: True, "--replayer-trials=5")
    replayer(*APPROVE)
    write_case(pytester.path, "C00", edited, prompt="0")
    assert run(lambda _, trial: trial > 0).ret == 0
    assert words in case_records(pytester.path)["C00"]["checks"][0]["remark"]
    assert [edit["edit"] for edit in summary(pytester.path)["gate"]["edits"]] == ["changed"]
    run(lambda *_: False).assert_outcomes(failed=1)


def test_a_regrade_under_a_new_title_still_reads_the_trials_that_cleared_a_miss(pytester, agent, replayer):
    write_cases(pytester.path, 1)
    answers = iter(["No.", "ScalePool"] * 5 + ["No.", "No."] + ["No.", "ScalePool"])
    agent(lambda _: next(answers))
    options = "cases", "--replayer-follow-ups=1", "-p", "no:html"
    pytester.runpytest(*options, "--replayer-trials=5")
    replayer(*APPROVE)
    assert pytester.runpytest(*options).ret == 0
    write_case(pytester.path, "C00", RUBRIC.replace("Name the operation", "说出操作"), prompt="0")
    assert replayer("regrade").status == 0
    assert case_records(pytester.path)["C00"]["checks"][0]["change"] == "flaky"
