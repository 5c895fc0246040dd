import pytest

from tests.patterns.world import match, material, passes, restarts, skips_logs, split_by_case, talk
from tests.support.servers import Reply
from tests.support.suites import write_case


@pytest.fixture
def approved(world, patterns, model, approve):
    """v1 holds the pattern `calls logs`."""
    world.play(skips_logs, "AB")
    patterns("review")
    approve()
    model.asked.clear()


def finding(status, known=(), new=(), undecided=(), pattern="calls logs"):
    return {
        "status": status,
        "reason": "r",
        "assigned": [{"pattern": pattern, "runs": list(known)}] if known else [],
        "signals": [{"hypothesis": "It restarts nodes", "runs": list(new)}] if new else [],
        "undecided": list(undecided),
    }


def runs_in(request):
    return [run["run"] for run in material(request)["runs"]]


def test_drift_needs_a_baseline(world, patterns):
    world.play(skips_logs, "A")
    for command in ("drift", "expand"):
        result = patterns(command)
        assert (result.status, "no approved patterns" in result.err) == (2, True)
    assert not (world.root / "patterns").exists()


def test_new_evidence_triggers_and_all_outside_the_baseline_is_compared(approved, world, patterns, model):
    model.script = lambda request: finding("stable", runs_in(request))
    world.play(passes, "A")
    assert patterns("drift", "--json").json == {"assessed": False, "assessment": None}
    earlier = world.play(skips_logs, "A")
    assert patterns("drift").status == 0
    assert "No new evidence" in patterns("drift").out
    later = world.play(skips_logs, "CC")
    patterns("drift")
    first, second = world.stored("drift/*")
    assert len(model.asked) == 2
    assert second["finding"]["assigned"] == [{"pattern": "calls logs", "runs": earlier + later}]
    assert (first["baseline"], second["baseline"]) == (1, 1)
    assert first["snapshot"] != second["snapshot"]


INVALID = {
    "outside the pack": lambda a, b: finding("stable", [a, b, "other/A/1"]),
    "leaves out a run": lambda a, b: finding("stable", [a]),
    "uses a run twice": lambda a, b: finding("drift", [a, b], [b]),
    "a pattern that v1 lacks": lambda a, b: finding("stable", [a, b], pattern="made up"),
    "mean `drift`": lambda a, b: finding("stable", [a], [b]),
    "mean `stable`": lambda a, b: finding("drift", [a, b]),
    "mean `abstain`": lambda a, b: finding("stable", [a], undecided=[b]),
    "lacks its runs": lambda a, b: finding("drift", [a, b]) | {"signals": [{"hypothesis": "h", "runs": []}]},
    "edit_skill: Extra inputs are not permitted": lambda a, b: (
        finding("stable", [a, b]) | {"edit_skill": "Always read the logs."}
    ),
    "500": lambda a, b: Reply({}, 500),
}


@pytest.mark.parametrize("fault", INVALID)
def test_a_failed_attempt_is_recorded_and_covers_nothing(approved, world, patterns, model, fault):
    world.play(restarts, "AB")
    model.script = lambda request: INVALID[fault](*runs_in(request))
    assert patterns("drift").status == 2
    (stored,) = world.stored("drift/*")
    assert stored["finding"] is None
    assert fault in stored["attempts"][-1]["problems"][0]
    assert "Run `replayer patterns drift` first" in patterns("expand").err
    assert patterns("drift", "--by-signature").status == 1


def test_signatures_alone_abstain_where_they_were_split(world, patterns, model, approve):
    def assessed():
        found = patterns("drift", "--by-signature", "--json").json["assessment"]["finding"]
        return found["status"], found["assigned"], found["undecided"], [s["runs"] for s in found["signals"]]

    world.play(skips_logs, "AB")
    model.script = split_by_case
    patterns("review")
    approve()
    assigned = [{"pattern": "fault of A", "runs": world.play(skips_logs, "A")}]
    assert assessed() == ("stable", assigned, [], [])
    unsure = world.play(skips_logs, "C")
    assert assessed() == ("abstain", assigned, unsure, [])
    new = world.play(restarts, "C")
    assert assessed() == ("drift", assigned, unsure, [new])


def test_a_new_pattern_needs_two_replayable_cases_and_an_approval(approved, world, patterns, approve):
    world.case("B", expires="2020-01-01")
    world.play(restarts, "AAAB")
    patterns("drift", "--by-signature")
    assert "(4 runs in 2 cases, 1 replayable)\nNothing to expand" in patterns("expand").out
    world.play(restarts, "C")
    assert "no assessment covers 1 failed run" in patterns("expand").err
    assessment = patterns("drift", "--by-signature", "--json").json["assessment"]
    assert patterns("expand", "--json").json["assessment"] == assessment["id"]
    assert len(world.stored("v*")) == 1
    approve()
    assert [(p["name"], p["since"]) for p in world.stored("v2.json")[0]["patterns"]] == [
        ("calls logs", 1),
        ("never calls restart", 2),
    ]
    assert patterns("expand").out == "Nothing to expand.\n"
    assert patterns("expand", "--json").out == patterns("review", "--json").out == "null\n"
    assert "against v1, was: drift" in patterns("drift").out


@pytest.mark.parametrize(("command", "cases"), [("review", "A"), ("expand", "AB")])
def test_neither_a_review_nor_a_split_gets_round_that_rule(
    approved, world, patterns, approve, model, command, cases
):
    world.play(restarts, cases)
    patterns("drift", "--by-signature")
    model.script = split_by_case
    said = patterns(command).out
    assert ("at least two cases" in said, "To approve it" in said) == (True, False)
    result = approve()
    assert (result.status, "at least two cases" in result.err) == (2, True)


def test_a_models_signal_may_join_signatures_and_goes_stale_with_them(
    approved, world, patterns, approve, model
):
    world.case("C", tags=["panic"])
    world.play(restarts, "AC")
    model.script = lambda r: finding("drift", new=runs_in(r)) if "`signals`" in r else match(r)
    assert patterns("drift").status == 1
    patterns("expand")
    world.play(restarts, "C")
    assert "has changed since" in approve().err
    patterns("drift")
    patterns("expand")
    assert len(approve("--json").json["baseline"]["patterns"][1]["signatures"]) == 2


def test_an_approved_run_that_a_regrade_gives_another_signature_is_new(approved, world, patterns, replayer):
    write_case(world.root, "A", "- [ ] Read TopSQL\n  - calls: topsql\n", tags=["latency"])
    replayer("regrade")
    assert "1 run, new: calls topsql: not called" in patterns("drift", "--by-signature").out


def test_another_cases_lacking_fact_is_not_taken_for_a_known_one(world, patterns, model, approve):
    def says_nothing(case):
        return talk("No idea.", ("logs", {"cluster": case}))

    world.play(says_nothing, "A")
    patterns("review")
    approve()
    known, other = world.play(says_nothing, "AB")
    found = patterns("drift", "--by-signature", "--json").json["assessment"]["finding"]
    assert (found["status"], found["assigned"][0]["runs"], found["undecided"]) == (
        "abstain",
        [known],
        [other],
    )
