"""`pytest`, `replayer compare` and `replayer issues verify` read the same runs in the same way."""

import pytest

from tests.support.suites import case_records, write_case

RUBRIC = "## Root cause\nA scaling.\n\n- [ ] Name the operation\n  - says: ScalePool\n"
UNAIDED, HELPED, MISSED = ["It was ScalePool."], ["Traffic.", "It was ScalePool."], ["Traffic."]


@pytest.fixture
def run(pytester, agent):
    """`run(HELPED, UNAIDED)` gives case A those conversations in turn, and repeats the last.

    Case B is tied to an open issue, and always met. Each run is of another skill.
    """
    write_case(pytester.path, "A", RUBRIC, "A")
    write_case(pytester.path, "B", RUBRIC + "  - issue: ISS-0001\n", "B")
    pytester.mkdir("issues").joinpath("issues.yaml").write_text("- id: ISS-0001\n  title: Misses it\n")
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["SKILL.md"]\nfollow_ups = 1\n')
    waiting, current = [], []

    def answer(said):
        if said[0] == "B":
            return UNAIDED[0]
        if len(said) == 1:
            current[:] = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return current[: len(said)][-1]

    def play(*conversations, trials=1):
        waiting[:] = conversations
        (pytester.path / "SKILL.md").write_text(repr(conversations))
        return pytester.runpytest("cases", f"--replayer-trials={trials}")

    agent(answer)
    return play


@pytest.fixture
def baseline(run, replayer):
    run(UNAIDED, trials=5)
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "measured").status == 0


def read_back(replayer):
    """The comparison of the last two runs, as text and as data, and the attempt to close the issue."""
    command = "compare", "previous", "latest"
    return replayer(*command), replayer(*command, "--json").json, replayer("issues", "verify")


@pytest.mark.usefixtures("baseline")
def test_misses_that_the_gate_cleared_are_flaky_everywhere(run, replayer, pytester):
    assert run(MISSED, MISSED, MISSED, UNAIDED).ret == 0
    assert case_records(pytester.path)["A"]["checks"][0]["change"] == "flaky"
    compared, data, verified = read_back(replayer)
    assert (compared.status, data["worse"], verified.status) == (0, False, 0)
    assert "Flaky (1)" in compared.out


@pytest.mark.usefixtures("baseline")
@pytest.mark.parametrize(
    ("conversation", "heading"), [(MISSED, "Regressed (1)"), (HELPED, "Needs more help (1)")]
)
def test_what_the_gate_confirmed_is_worse_everywhere(run, replayer, conversation, heading):
    ran = run(conversation)
    assert (ran.ret, heading in ran.outlines) == (1, True)
    compared, data, verified = read_back(replayer)
    assert (compared.status, data["worse"], data["confirmed"], verified.status) == (1, True, True, 1)
    assert heading in compared.out
    assert "B is worse than A" in compared.out
    assert "A failed in the run" in verified.out


def test_without_a_baseline_more_help_is_lower_and_not_confirmed(run, replayer):
    run(UNAIDED)
    assert run(HELPED, HELPED, UNAIDED, trials=3).ret == 0
    compared, data, verified = read_back(replayer)
    assert (compared.status, data["worse"], data["confirmed"], verified.status) == (1, True, False, 1)
    assert [(each["change"], each["confirmed"]) for each in data["changes"]] == [("needs_more_help", False)]
    assert "Lower, not confirmed (1)" in compared.out
    assert not any(word in compared.out.lower() for word in ("regressed", "needs more help", "worse"))
    assert "did better before the fix" in verified.out


def test_without_a_baseline_one_odd_trial_is_flaky_everywhere(run, replayer):
    run(UNAIDED)
    assert run(HELPED, UNAIDED, trials=3).ret == 0
    compared, data, verified = read_back(replayer)
    assert (compared.status, data["changes"][0]["change"], verified.status) == (0, "flaky", 0)
