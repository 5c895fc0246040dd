import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.patterns.evidence import Evidence, Pack
from pytest_replayer.patterns.grouping import Cited, Group, Proposal, proposal_problems, verdict_for
from pytest_replayer.patterns.signature import Failure, Signature
from tests.patterns.world import group, match, material, proposal, restarts, skips_logs, split_by_case, talk
from tests.support.servers import Reply


def with_quote(made, quote, index=-1):
    made["runs"][index]["quote"] = quote
    return made


INVALID = {
    "cites a run outside the pack": lambda a, b: proposal(group("x", [a, b, a | {"run": "other/A/1"}])),
    "leaves out a run": lambda a, b: proposal(group("x", [a])),
    "uses a run twice": lambda a, b: proposal(group("x", [a, b]), group("y", [b])),
    "merges across cases without evidence": lambda a, b: proposal(with_quote(group("x", [a, b]), "")),
    "not a passage of the run's grounds": lambda a, b: proposal(
        with_quote(group("x", [a, b]), "it was lazy")
    ),
    "quotes what is not a passage": lambda a, b: proposal(with_quote(group("x", [a, b]), "the")),
    "without a `reason`": lambda a, b: proposal(group("x", [a, b], reason=" ")),
    "the same name": lambda a, b: proposal(group("x", [a]), group("X", [b])),
    "needs a name": lambda a, b: proposal(group(" ", [a, b])),
    "has no runs": lambda a, b: proposal(group("x", [a, b]), group("y", [])),
    "means `match`": lambda a, b: proposal(group("x", [a, b])) | {"verdict": "abstain"},
    "means `abstain`": lambda a, b: proposal() | {"verdict": "split"},
    "verdict: Input should be 'match', 'split' or 'abstain'": lambda a, b: (
        proposal(group("x", [a, b])) | {"verdict": "matches"}
    ),
    "verdict: Field required": lambda a, b: {},
    "not one JSON object": lambda a, b: "They look alike to me.",
}


@pytest.mark.parametrize("fault", INVALID)
def test_an_invalid_reply_is_recorded_and_stored_as_missing(world, patterns, model, approve, fault):
    world.play(skips_logs, "AB")
    model.script = lambda request: INVALID[fault](*material(request)["runs"])
    assert patterns("review").status == 2
    ((pack,),) = (review["packs"] for review in world.stored("reviews/*"))
    assert pack["proposal"] is None
    assert [(a["status"], fault in a["problems"][0]) for a in pack["attempts"]] == [("invalid", True)] * 2
    assert approve().status == 2
    assert not world.stored("v*")


def test_a_second_attempt_is_told_what_was_wrong(world, patterns, model):
    world.play(skips_logs, "AB")
    model.script = lambda request: match(request) | {"verdict": "Match" if len(model.asked) > 1 else "split"}
    (pack,) = patterns("review", "--json").json["packs"]
    assert [attempt["status"] for attempt in pack["attempts"]] == ["invalid", "accepted"]
    assert "1 group means `match`" in model.asked[1]
    assert json.loads(pack["attempts"][0]["reply"])["verdict"] == "split"


@pytest.mark.parametrize(("status", "packs"), [(500, 2), (401, 1)])
def test_an_outage_is_recorded_and_a_rejected_key_stops_the_review(world, patterns, model, status, packs):
    world.play(skips_logs, "AB")
    world.play(restarts, "A")
    model.script = lambda request: Reply({"error": "no, dummy-key-123456"}, status)
    assert patterns("review").status == 2
    (review,) = world.stored("reviews/*")
    assert [[a["status"] for a in pack["attempts"]] for pack in review["packs"]] == [["failed"]] * packs
    assert "dummy-key" not in json.dumps(review)


def test_too_much_evidence_is_refused_before_it_is_sent(world, patterns, model):
    (world.root / "pyproject.toml").write_text("[tool.replayer]\njudge_max_chars = 2000\n")
    for number in range(5):
        world.play(lambda case, number=number: talk("Load.", f"tool{number}"), "A")
    result = patterns("review")
    assert (result.status, "`judge_max_chars` is 2,000" in result.err, model.asked) == (2, True, [])


def test_repeats_are_shown_once_and_all_end_in_their_group(world, patterns, model):
    runs = world.play(skips_logs, "AAAB")
    model.script = split_by_case
    (pack,) = patterns("review", "--json").json["packs"]
    assert [run["times"] for run in material(model.asked[0])["runs"]] == [3, 1]
    assert [[cited["run"] for cited in g["runs"]] for g in pack["proposal"]["groups"]] == [runs[:3], runs[3:]]


def test_the_schema_is_one_that_providers_take(world, patterns, model, serve, monkeypatch):
    world.play(skips_logs, "A")
    monkeypatch.setenv("OPENAI_BASE_URL", (server := serve(model)).url)
    patterns("review")

    def check(node):
        assert node.keys() <= {"type", "properties", "required", "additionalProperties", "items", "enum"}
        if node["type"] == "object":
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
        below = [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]
        return 1 + sum(map(check, below))

    assert check(server.requests[0].json["response_format"]["json_schema"]["schema"]) == 11


def test_no_secret_reaches_the_model_or_a_file(world, patterns, model, approve):
    world.play(lambda case: talk("Load.", "host-9431"), "A")
    (world.root / "pyproject.toml").write_text("[tool.replayer]\nredact = ['host-\\d+']\n")
    model.script = lambda request: proposal(group("Asks host-1111", material(request)["runs"]))
    patterns("review")
    assert approve("--reason", "seen on host-2222").status == 0
    written = b"".join(data for name, data in world.files().items() if name.startswith("patterns/"))
    assert b"[REDACTED]" in written
    assert b"host-" not in written + model.asked[0].encode()


def test_without_a_model_the_way_out_is_named(world, patterns):
    world.play(skips_logs, "A")
    result = patterns("review")
    assert (result.status, "--draft" in result.err) == (2, True)


@pytest.fixture
def draft(world, patterns):
    """The draft for A and B, with the reason that a merge needs."""
    world.play(lambda case: talk("Load.", '读"指标": #1\x7f\u2028'), "AB")
    assert patterns("review", "--draft", "g.yaml").status == 0
    path = world.root / "g.yaml"
    path.write_text(path.read_text("utf-8").replace('reason: ""', "reason: 都没有读日志"), "utf-8")
    return path


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("name:", "Name:").replace("packs:", "PACKS:").replace("\n", "\n\n"),
        lambda text: text.replace('          "2026', '          - "2026'),
    ],
)
def test_a_persons_grouping_needs_no_model(draft, patterns, approve, world, saved):
    draft.write_bytes(saved(draft.read_text("utf-8")).encode())
    assert patterns("review", "--from", draft, "--by", "on-call").status == 0
    assert approve().status == 0
    ((pattern,),) = (version["patterns"] for version in world.stored("v*"))
    assert (pattern["name"], pattern["reason"]) == ("calls logs: not called (latency)", "都没有读日志")
    assert [member["case"] for member in pattern["members"]] == ["A", "B"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("/B/1", "/B/2"), "g.yaml:10: it cites a run outside the pack"),
        (lambda text: text.rstrip().rpartition("\n")[0], "g.yaml:10: it leaves out a run"),
        (lambda text: text + "      - name: y\n        runs:\n" + text.split("\n")[-2], "uses a run twice"),
        (lambda text: text.rpartition('": "the')[0] + '":', "merges across cases without evidence"),
        (lambda text: text.replace("都没有读日志", ""), "without a `reason`"),
        (lambda text: text.replace("groups:", "grups:"), "g.yaml:11: `grups` does not belong here. Did you"),
        (lambda text: text.replace('pack: "', 'pack: "x'), "g.yaml:10: there is no group"),
        (lambda text: text + text.partition("packs:")[2], "this pack is also on line 10"),
        (lambda text: text.replace("format: 1", "format: 2"), "must say `format: 1`"),
        (lambda text: text.replace("name: ", "name: [x] #"), "`name` must be text"),
        (lambda text: text + "\t- x", "not valid YAML"),
        (lambda text: "", "expected the keys format, packs"),
    ],
)
def test_a_persons_grouping_meets_the_same_checks(draft, patterns, approve, world, edit, message):
    draft.write_text(edit(draft.read_text("utf-8")), "utf-8")
    result = patterns("review", "--from", draft, "--by", "on-call")
    assert result.status == 2
    assert message in result.err
    (review,) = world.stored("reviews/*")
    attempt = review["unreadable"] or review["packs"][0]["attempts"][0]
    assert (attempt["by"], attempt["status"]) == ("on-call", "invalid")
    assert approve().status == 2


def test_a_draft_never_replaces_a_persons_work(draft, patterns):
    before = draft.read_bytes()
    assert patterns("review", "--draft", draft).status == 2
    assert draft.read_bytes() == before
    assert "`--by` is missing" in patterns("review", "--from", draft).err


def test_a_new_draft_keeps_an_approved_split(world, patterns, model, approve):
    world.play(skips_logs, "AB")
    model.script = split_by_case
    patterns("review")
    approve()
    world.play(skips_logs, "B")
    patterns("review", "--draft", "g.yaml")
    patterns("review", "--from", "g.yaml", "--by", "on-call")
    found = approve("--json").json["baseline"]["patterns"]
    assert [(p["name"], len(p["members"])) for p in found] == [("fault of A", 1), ("fault of B", 2)]


RUNS = ["r/A/1", "r/A/2", "r/B/1"]
GROUNDS = "the agent never called logs"


def evidence(run):
    return Evidence(
        run=run,
        case=run.split("/")[1],
        conversation=run,
        graded_in="r",
        rubric="",
        replayable=True,
        verdict="missed",
        signature=Signature("dev", "", "call", "calls logs", "not called"),
        failures=[Failure("k", "Read the logs", "calls: logs", GROUNDS, False)],
    )


@given(
    st.permutations(RUNS),
    st.integers(0, 3),
    st.lists(st.sampled_from([*RUNS, "r/C/1"]), max_size=1),
    st.data(),
)
def test_a_grouping_is_accepted_just_when_it_covers_its_pack_exactly(runs, kept, extra, data):
    cited = runs[:kept] + extra
    homes = [data.draw(st.sampled_from("xyz")) for _ in cited]
    groups = [
        Group(
            name=name,
            reason="why",
            runs=[
                Cited(run=run, quote=GROUNDS) for run, home in zip(cited, homes, strict=True) if home == name
            ],
        )
        for name in sorted(set(homes))
    ]
    problems = proposal_problems(
        Proposal(verdict=verdict_for(groups), reason="", groups=groups),
        Pack("p", "", list(map(evidence, RUNS))),
    )
    assert (not problems) == (sorted(cited) in (RUNS, []))


def test_a_redact_pattern_that_fits_run_ids_breaks_no_review(world, patterns, model, approve):
    (world.root / "pyproject.toml").write_text("[tool.replayer]\nredact = ['\\d{5,}']\n")
    runs = world.play(skips_logs, "AB")
    patterns("review")
    assert approve("--json").json["baseline"]["runs"] == runs
