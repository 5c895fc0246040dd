"""Which miss a run is filed under, and what its group is called."""

import pytest

from pytest_replayer.results.store import Results
from tests.patterns.world import talk
from tests.reports.records import box, case, summary_of
from tests.support.stand_ins import ScriptedAgent, call
from tests.support.suites import case_records, write_case

LOGS, CAUSE = "calls logs", "states a required fact"


def filed(patterns):
    return {group["expected"]: len(group["runs"]) for group in patterns("list", "--json").json}


def decide(world, logs, cause, outcome="failed"):
    """Finishes the latest run, with what the gate found of the first two checkboxes of case A."""
    run = Results(world.root / "results").find()
    found = zip(run.trial("A", 1).checks, (logs, cause), strict=False)
    checks = [box(check.text, check.round, key=check.key, **fields) for check, fields in found]
    run.save_summary(summary_of(case("A", *checks, outcome=outcome), run=run.id))


def misses_both(case):
    return talk("It is load.", "metrics")


@pytest.mark.parametrize(
    ("logs", "cause", "outcome", "expected"),
    [
        ({"excuse": "ISS-0001"}, {"change": "regressed"}, "failed", CAUSE),
        ({"excuse": "unsteady", "change": "cannot_gate"}, {}, "failed", CAUSE),
        ({"change": "flaky"}, {"change": "regressed"}, "failed", CAUSE),
        ({"excuse": "ISS-0001"}, {"change": "flaky"}, "known", CAUSE),
        ({"excuse": "ISS-0001"}, {"change": "below_record", "excuse": "duel"}, "known", CAUSE),
        ({"change": "regressed"}, {"change": "regressed"}, "failed", LOGS),
        ({"change": "unconfirmed"}, {"change": "regressed"}, "failed", LOGS),
        ({"excuse": "ISS-0001"}, {"excuse": "ISS-0002"}, "known", LOGS),
    ],
)
def test_a_run_is_filed_under_what_is_new_in_it(world, patterns, logs, cause, outcome, expected):
    world.play(misses_both, "A")
    decide(world, logs, cause, outcome)
    assert filed(patterns) == {expected: 1}


def test_an_approved_run_stays_in_its_pattern(world, patterns, model, approve):
    world.play(misses_both, "A")
    patterns("review")
    approve()
    before = patterns("list", "--json").json
    decide(world, {"excuse": "ISS-0001"}, {"change": "regressed"})
    assert patterns("list", "--json").json == before
    assert "No new evidence" in patterns("drift").out
    assert "also   Name the cause (missed; made the case red)" in patterns("list", before[0]["signature"]).out


def test_a_miss_of_green_runs_does_not_hide_the_one_that_made_it_red(
    pytester, serve, patterns, model, approve
):
    write_case(pytester.path, "A", "- [ ] Read the logs\n  - calls: logs\n- [ ] Name it\n  - says: disk\n")
    answers = ["It is the disk."]
    agent = ScriptedAgent(lambda said: [call("logs", {}), *answers] if len(said) > 1 else answers[0])
    arguments = "cases", f"--replayer-agent=workspace:{serve(agent).url}"
    pytester.runpytest(*arguments).assert_outcomes(passed=1)
    patterns("review")
    approve()
    answers[0] = "It is load."
    pytester.runpytest(*arguments).assert_outcomes(failed=1)

    assert filed(patterns) == {LOGS: 1, CAUSE: 1}
    rows = {line.split("  ")[-1].strip(): line.split()[1:4] for line in patterns("list").out.splitlines()}
    assert (rows["Name it: not said"], rows["calls logs: not called"]) == (["1", "1", "1"], ["1", "1", "0"])
    drifted = patterns("drift", "--by-signature")
    assert (drifted.status, "new: Name it: not said" in drifted.out) == (1, True)

    write_case(pytester.path, "B", "- [ ] Name it\n  - says: disk\n")
    pytester.runpytest(*arguments)
    patterns("review")
    approve()
    pytester.runpytest(*arguments, "-k", "A")
    assert [check["pattern"] for check in case_records(pytester.path)["A"]["checks"]] == [LOGS, CAUSE]


def test_each_group_has_a_name_of_its_own_that_says_what_was_missed(world, patterns):
    titles = {"A": "Name the lock", "B": "Name the lock", "C": "Give a fix", "D": "指出原因", "E": "Zero in"}
    for name, title in titles.items():
        write_case(world.root, name, f"- [ ] {title}\n  - says: x\n", tags=["oom" if name == "D" else "slow"])
    world.case("F", tags=["oom"])
    world.case("G", tags=["slow"])
    world.play(misses_both, "ABCDEFG")
    names = {
        "Name the lock; Give a fix; and 1 more: not said (slow)",
        "指出原因: not said (oom)",
        "calls logs: not called (oom)",
        "calls logs: not called (slow)",
    }
    groups = patterns("list", "--json").json
    assert {group["name"] for group in groups} == names
    assert groups[0]["checkboxes"] == ["Name the lock", "Give a fix", "Zero in"]
    assert CAUSE not in patterns("list").out
    patterns("review", "--draft", "grouping.yaml")
    assert all(f'name: "{name}"' in (world.root / "grouping.yaml").read_text("utf-8") for name in names)
