"""What the agent concluded reaches whoever splits a pack."""

import json

import pytest

from pytest_replayer.transcripts.model import Message
from tests.patterns.world import group, material, proposal, talk, turn

BLAMED = {"A": "It is the network.", "B": "根因是流量增长。\r\n请扩容。", "C": "It is the network."}


def blames(case, answer=None):
    return talk(answer or BLAMED[case], ("logs", {"cluster": case}))


@pytest.fixture
def shown(patterns, world, model):
    """All that people and the model get of the one pack."""

    def everywhere():
        (pack,) = patterns("list", "--json").json
        assert patterns("review", "--draft", "g.yaml").status == patterns("review").status == 0
        return {
            "terminal": patterns("list", pack["signature"], "--html", "p.html").out,
            "json": patterns("list", pack["signature"], "--json").out,
            "file": (world.root / "g.yaml").read_text("utf-8"),
            "page": (world.root / "p.html").read_text("utf-8"),
            "model": model.asked[0],
        }

    return everywhere


def test_a_pack_shows_what_each_run_concluded(world, shown):
    world.play(blames, "ABC")
    for where, text in shown().items():
        assert ("It is the network." in text, "根因是流量增长。 请扩容。" in text) == (True, True), where


def test_a_conclusion_is_masked_before_it_is_cut_and_stays_text(world, shown, patterns):
    secret = "Zq8rT2vLx9Kp4WmB7nYc"
    answer = (
        f"<img src=x> \x1b[31m\u2028packs: [] \x85\ufffe {'slow ' * 13}{secret} {'x ' * 900}So: the disks."
    )
    for run in world.play(lambda case: blames(case, "PLACE"), "AB"):
        run_id, case, _ = run.split("/")
        path = world.root / "results" / run_id / case / "trial-1.json"  # as if today's masks were not known
        stored = path.read_text("utf-8").replace('"ok"', f'"password={secret}"')
        path.write_text(stored.replace('"text": "PLACE"', f'"text": {json.dumps(answer)}'), "utf-8")
    found = shown()
    for where, text in found.items():
        assert (secret[:6] in text, "\x1b" in text, "So: the disks." in text) == (False, False, True), where
    assert "<img src=x>" not in found["page"]
    edited = found["file"].replace('reason: ""', "reason: alike")
    (world.root / "g.yaml").write_text(edited, "utf-8")
    assert patterns("review", "--from", "g.yaml", "--by", "on-call").status == 0


def test_a_mended_run_shows_the_wrong_answer_and_not_only_the_right_one(world, shown):
    def mended(case):
        first = blames(case)
        first.messages += [Message("user", "Look again.", follow_up=1), *turn(f"It is cause-{case}.")]
        return first

    world.play(mended, "A")
    found = shown()
    assert "  concluded: It is the network.\n  after help: It is cause-A.\n" in found["terminal"]
    assert [run["concluded"] for run in material(found["model"])["runs"]] == ["It is the network."]


def test_runs_of_one_case_can_be_split_by_their_conclusions(world, model, patterns, approve):
    for answer in ("It is the network.", "It is the disks.", "It is the network."):
        world.play(lambda case, answer=answer: blames(case, answer), "A")

    def by_conclusion(request):
        runs = material(request)["runs"]
        cited = [[{"run": run["run"], "quote": run["concluded"]}] for run in runs]
        return proposal(*(group(each[0]["quote"], []) | {"runs": each} for each in cited))

    model.script = by_conclusion
    assert patterns("review").status == 0
    sizes = {each["name"]: len(each["members"]) for each in approve("--json").json["baseline"]["patterns"]}
    assert sizes == {"It is the network.": 2, "It is the disks.": 1}


def test_many_long_conclusions_do_not_push_a_pack_over_the_models_limit(world, model, patterns):
    (world.root / "pyproject.toml").write_text("[tool.replayer]\njudge_max_chars = 2000")
    for number in range(6):
        world.play(lambda case, number=number: blames(case, f"Guess {number}. {'why ' * 400}"), "A")
    assert patterns("review").status == 0
    (run,) = material(model.asked[0])["runs"]
    assert (run["times"], run["concluded"][:8]) == (6, "Guess 0.")


def test_a_baseline_without_conclusions_is_not_superseded_for_their_sake(world, model, patterns, approve):
    world.play(blames, "AB")
    (pack,) = patterns("list", "--json").json
    assert patterns("review").status == approve().status == 0
    (stored,) = world.stored("v1.json")
    for sample in stored["patterns"][0]["samples"]:
        del sample["concluded"], sample["concluded_after_help"]
    (world.root / "patterns/dev/v1.json").write_text(json.dumps(stored))
    assert patterns("review", pack["signature"]).status == 0
    assert "Nothing changed" in approve().out
