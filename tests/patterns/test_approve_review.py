import json
import shutil
import subprocess
import sys

import pytest

from pytest_replayer.patterns.annotate import name_patterns
from pytest_replayer.results.store import Results
from pytest_replayer.settings import load_settings
from tests.patterns.world import group, match, material, proposal, restarts, skips_logs, split_by_case, talk
from tests.reports.browser import Page

pytestmark = pytest.mark.usefixtures("model")


def members(version):
    return {p["name"]: "".join(sorted(m["case"] for m in p["members"])) for p in version["patterns"]}


def test_a_version_records_where_it_came_from(world, patterns, approve):
    runs = world.play(skips_logs, "AB")
    (listed,) = patterns("list", "--json").json
    review = patterns("review", "--json").json
    assert not world.stored("v*")
    assert approve().status == 0
    (version,) = world.stored("v*")
    assert version.pop("approved_at").endswith("+00:00")
    assert version | {"patterns": members(version)} == {
        "format": 1,
        "agent": "dev",
        "version": 1,
        "supersedes": None,
        "approved_by": "on-call",
        "reason": "read them",
        "review": review["id"],
        "packs": {listed["signature"]: listed["hash"]},
        "runs": runs,
        "patterns": {"calls logs": "AB"},
    }


@pytest.mark.parametrize("option", ["--by", "--reason"])
def test_an_approval_needs_a_name_and_a_reason(world, patterns, approve, option):
    world.play(skips_logs, "AB")
    patterns("review")
    assert approve(option, " ").status == 2
    assert not world.stored("v*")


def test_repeating_an_approval_changes_nothing(world, patterns, approve):
    world.play(skips_logs, "AB")
    (signature,) = (each["signature"] for each in patterns("list", "--json").json)
    patterns("review")
    approve()
    patterns("review", signature)
    before = world.files()
    assert "Nothing changed" in approve().out
    world.play(skips_logs, "C")
    again = approve(world.stored("reviews/*")[0]["id"], "--by", "another")
    assert (again.status, "on-call approved this as v1" in again.out) == (0, True)
    assert before.items() <= world.files().items()
    assert len(world.stored("v*")) == 1


CHANGES = {
    "a new run": lambda world, replayer: world.play(skips_logs, "C"),
    "a run is gone": lambda world, replayer: shutil.rmtree(world.root / "results"),
    "a label": lambda world, replayer: replayer("label", "A", "2", "met", "--by", "on-call", "--run", "2026"),
    "a case expired": lambda world, replayer: world.case("A", expires="2020-01-01"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_approval_is_refused(world, patterns, approve, replayer, change):
    world.play(skips_logs, "AB")
    patterns("review")
    CHANGES[change](world, replayer)
    before = world.files()
    result = approve("--agent", "dev")
    assert (result.status, "has changed since" in result.err) == (2, True)
    assert world.files() == before


def test_other_evidence_and_a_regrade_leave_a_review_fresh(world, patterns, approve, replayer):
    world.play(skips_logs, "AB")
    patterns("review")
    replayer("regrade")
    world.play(restarts, "C")
    assert approve().status == 0


def test_an_edited_review_is_checked_again(world, patterns, approve):
    world.play(skips_logs, "AB")
    review = patterns("review", "--json").json
    del review["packs"][0]["runs"][1], review["packs"][0]["proposal"]["groups"][0]["runs"][1]
    (world.root / f"patterns/dev/reviews/{review['id']}.json").write_text(json.dumps(review))
    assert "leaves out a run" in approve().err


def test_what_a_review_did_not_settle_is_named_and_stays_outside(world, patterns, approve, model):
    world.play(skips_logs, "AB")
    world.play(restarts, "C")
    model.script = lambda request: match(request) if len(material(request)["runs"]) > 1 else proposal()
    assert patterns("review").status == 0
    assert "the review abstained" in approve().out
    assert members(world.stored("v*")[0]) == {"calls logs": "AB"}


def test_groups_of_one_name_become_one_pattern(world, patterns, approve, model):
    world.play(skips_logs, "A")
    world.play(restarts, "B")
    model.script = lambda request: proposal(group("Acts before it reads", material(request)["runs"]))
    patterns("review")
    (pattern,) = approve("--json").json["baseline"]["patterns"]
    assert (len(pattern["members"]), len(pattern["signatures"])) == (2, 2)


def test_a_later_split_supersedes_and_leaves_the_old_version(world, patterns, approve, model):
    world.play(skips_logs, "AB")
    signature = patterns("review", "--json").json["packs"][0]["id"]
    approve()
    model.script = split_by_case
    patterns("review", signature)
    assert "v2 for dev, superseding v1" in approve().out
    assert list(map(members, world.stored("v*"))) == [
        {"calls logs": "AB"},
        {"fault of A": "A", "fault of B": "B"},
    ]


def at_once(world, reviews):
    command = [
        sys.executable,
        "-c",
        "from pytest_replayer.cli.main import main; main()",
        "patterns",
        "approve",
    ]
    started = [
        subprocess.Popen(
            [*command, review, "--by", "on-call", "--reason", "r"], cwd=world.root, stdout=subprocess.DEVNULL
        )
        for review in reviews
    ]
    return sorted(process.wait(60) for process in started)


def test_approvals_at_once_are_serialised_and_none_is_lost(world, patterns):
    world.play(skips_logs, "AB")
    world.play(restarts, "C")
    reviews = [
        patterns("review", g["signature"], "--json").json["id"] for g in patterns("list", "--json").json
    ]
    assert at_once(world, reviews * 2) == [0, 0, 0, 0]
    first, second = world.stored("v*")
    assert sorted([first["review"], second["review"]]) == reviews
    assert (second["supersedes"], members(second)) == (1, {"calls logs": "AB", "never calls restart": "C"})


def test_of_two_rival_approvals_one_is_refused(world, patterns, model):
    world.play(skips_logs, "AB")
    one = patterns("review", "--json").json["id"]
    model.script = split_by_case
    assert at_once(world, [one, patterns("review", "--json").json["id"]]) == [0, 2]
    assert (len(world.stored("v*")), len(world.stored("reviews/*"))) == (1, 2)


def test_the_baseline_is_meaningful_without_results(world, patterns, approve):
    world.play(skips_logs, "AB")
    patterns("review")
    approve()
    shutil.rmtree(world.root / "results")
    assert '"calls logs": 2 runs in 2 cases, since v1' in patterns("list", "--html", "p.html").out
    assert "the agent never called logs" in Page((world.root / "p.html").read_text()).text
    world.play(skips_logs, "AC")
    patterns("review")
    approve()
    assert members(world.stored("v*")[1]) == {"calls logs": "AABC"}


def test_an_agents_name_cannot_lead_out_of_the_folder(world, patterns, approve):
    world.play(skips_logs, "A", agent="../x")
    patterns("review")
    assert approve().status == 0
    assert len(list(world.root.glob("patterns/*/v1.json"))) == 1


def test_a_bom_and_crlf_change_nothing(world, patterns, approve):
    def resave():
        for path in world.root.glob("patterns/**/*.json"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_text("utf-8-sig").replace("\n", "\r\n").encode())

    world.play(skips_logs, "AB")
    patterns("review")
    resave()
    assert approve().status == 0
    before = patterns("list").out
    resave()
    assert patterns("list").out == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "v1.json: the file is damaged"),
        (
            lambda text: text.replace(' "version"', '<<<<<<< HEAD\n "version"'),
            "v1.json:4: the file is damaged",
        ),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade pytest-replayer"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "its content is that of v3.json"),
        (lambda text: text.replace('"members"', '"memebers"'), "patterns.0.members: Field required"),
        (
            lambda text: json.dumps((v := json.loads(text)) | {"patterns": v["patterns"] * 2}),
            "a pattern twice",
        ),
        (
            lambda text: json.dumps(
                (v := json.loads(text)) | {"patterns": [v["patterns"][0] | {"members": []}]}
            ),
            "damaged",
        ),
    ],
)
def test_a_damaged_version_is_a_clear_error(world, patterns, approve, damage, message):
    world.play(skips_logs, "AB")
    patterns("review")
    approve()
    path = world.root / "patterns/dev/v1.json"
    path.write_text(damage(path.read_text()))
    for result in (patterns("list"), patterns("drift"), patterns("review"), approve()):
        assert result.status == 2
        assert message in result.err


def test_a_runs_misses_get_the_names_of_their_patterns(world, patterns, approve, model, replayer):
    def named():
        replayer("regrade", max(world.root.glob("results/2026*")).name)
        run = Results(world.root / "results").find()
        name_patterns(load_settings(), run, summary := run.summary())
        return {case.id: [check.pattern for check in case.checks] for case in summary.cases}

    world.play(skips_logs, "AB")
    world.play(lambda case: talk("No idea.", ("logs", {"cluster": case})), "A")
    model.script = lambda request: (split_by_case if "never called" in request else match)(request)
    patterns("review")
    approve()
    assert named() == {"A": ["", "states a required fact", ""]}
    world.play(skips_logs, "AC")
    assert named() == {"A": ["fault of A", "", ""], "C": ["fault of A or fault of B", "", ""]}
    world.play(skips_logs, "A", agent="example")
    assert named() == {"A": ["", "", ""]}
