import json
import re
import shutil
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.patterns.collect import collect
from pytest_replayer.patterns.evidence import group_by_signature, hash_of
from pytest_replayer.results.store import Results
from tests.patterns.world import World, passes, restarts, skips_logs, talk
from tests.reports.browser import Page
from tests.support.stand_ins import ScriptedAgent, call, chat_messages
from tests.support.suites import PROMPT, open_suite, run_folders, write_case


def sizes(patterns, *arguments):
    return [(group["cases"], len(group["runs"])) for group in patterns("list", "--json", *arguments).json]


def chat_file(root, answer="It is load.", name="chat.json"):
    (root / name).write_text(json.dumps([{"role": "user", "content": PROMPT}, *chat_messages(answer)]))
    return name


def test_groups_say_how_far_their_evidence_reaches(world, patterns):
    across = world.play(skips_logs, "AB")
    world.play(restarts, "CC")
    world.play(lambda case: talk("No idea.", ("logs", {"cluster": case})), "A")
    groups = patterns("list", "--json").json
    assert [(g["expected"], g["cases"], g["scope"]) for g in groups] == [
        ("calls logs", ["A", "B"], "across cases"),
        ("never calls restart", ["C"], "within one case"),
        ("states a required fact", ["A"], "single point"),
    ]
    assert groups[0]["runs"] == across
    assert "5 failed runs in 3 groups" in patterns("list").out
    assert not (world.root / "patterns").exists()


def test_without_results_the_list_is_empty(world, patterns):
    assert patterns("list", "--json").json == []
    assert patterns("list", "--html", "p.html").status == 0


def test_what_is_no_evidence_is_left_out_and_counted(world, patterns, replayer):
    world.case("C", tags=["Injected_Fault"])
    world.play(passes, "AA")
    world.play(skips_logs, "A", error="the judge was down")
    world.play(skips_logs, "C")
    world.play(skips_logs, "A", agent="example")
    (run,) = world.play(restarts, "B")
    assert sizes(patterns) == [(["B"], 1)]
    assert replayer("label", "B", "3", "met", "--by", "on-call", "--run", run.split("/")[0]).status == 0
    assert sizes(patterns) == []
    out = patterns("list").out
    assert "2 passed, 1 ended in an error, 1 had an injected fault, 1 labelled false" in out
    assert "--agent: example" in out


def test_a_false_miss_gives_way_to_the_next_deviation(world, patterns, replayer):
    (run,) = world.play(skips_logs, "A")
    replayer("label", "A", "1", "met", "--by", "on-call", "--run", run.split("/")[0])
    replayer("regrade")
    assert [group["expected"] for group in patterns("list", "--json").json] == ["states a required fact"]


def test_a_case_tagged_later_is_left_out_too(world, patterns):
    world.play(skips_logs, "AB")
    world.case("A", tags=["latency", "injected-fault"])
    assert sizes(patterns) == [(["B"], 1)]


def test_scenarios_do_not_share_a_group(world, patterns):
    world.case("B", tags=["panic"])
    world.play(skips_logs, "AB")
    assert sorted(group["scenario"] for group in patterns("list", "--json").json) == ["latency", "panic"]


def test_the_agent_is_the_named_one_or_the_configured_one_or_the_latest(world, patterns, monkeypatch):
    world.play(skips_logs, "A", agent="openai")
    world.play(skips_logs, "B", agent="example")
    assert sizes(patterns) == [(["B"], 1)]
    monkeypatch.setenv("REPLAYER_AGENT", "openai:http://127.0.0.1:1/v1")
    assert sizes(patterns) == [(["A"], 1)]
    assert sizes(patterns, "--agent", "example") == [(["B"], 1)]
    refused = patterns("list", "--agent", "exampel")
    assert (refused.status, "Did you mean `example`?" in refused.err) == (2, True)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_a_miss_that_a_follow_up_mended_is_evidence(world, patterns, pytester, serve, workers):
    def script(said):
        logs = [call("logs", {"cluster": case}) for case in "ABC"]
        return [*logs, "cause-A, cause-B, cause-C"] if len(said) > 1 else "Could it be load?"

    agent = f"--replayer-agent=workspace:{serve(ScriptedAgent(script)).url}"
    pytester.runpytest("cases", agent, *workers).assert_outcomes(passed=3)
    (group,) = patterns("list", "--json").json
    (pack,) = patterns("list", group["signature"][:6], "--json").json
    assert [(e["case"], e["verdict"], e["replayable"]) for e in pack["evidence"]] == [
        (case, "mended", True) for case in "ABC"
    ]


def test_regrades_and_checks_of_a_stored_trial_count_once(world, patterns, replayer):
    first, _ = world.play(skips_logs, "AA")
    before = patterns("list", "--json").json
    replayer("regrade")
    replayer("regrade")
    replayer("check", "A", f"results/{first.split('/')[0]}/A/trial-1.json")
    assert patterns("list", "--json").json == before
    assert "5 repeated a stored conversation" in patterns("list").out
    shutil.rmtree(run_folders(world.root)[-1])
    shutil.rmtree(run_folders(world.root)[0])
    assert patterns("list", "--json").json == before


def test_the_newest_grading_stands_unless_it_broke(world, patterns, replayer):
    world.play(skips_logs, "AB")
    write_case(world.root, "A", "- [ ] Say load\n  - says: load\n")
    write_case(world.root, "B", "- [ ] Say load\n  - says: load\n", prompt="Another question.")
    replayer("regrade")
    assert sizes(patterns) == [(["B"], 1)]


def test_merged_shards_count_once(world, patterns, pytester, replayer, serve):
    agent = f"--replayer-agent=workspace:{serve(ScriptedAgent(lambda said: 'Load.')).url}"
    for shard in ("1/2", "2/2"):
        pytester.runpytest("cases", agent, "--replayer-follow-ups=0", f"--replayer-shard={shard}")
    before = patterns("list", "--json").json
    assert replayer("merge").status == 1
    assert patterns("list", "--json").json == before
    for shard in run_folders(world.root)[:2]:
        shutil.rmtree(shard)
    assert sizes(patterns) == [(["A", "B", "C"], 3)]


def test_an_imported_conversation_counts_once_however_often_it_is_checked(world, patterns, replayer):
    for case, name in (("A", "chat.json"), ("A", "copy.json"), ("B", "chat.json")):
        replayer("check", case, chat_file(world.root, name=name))
    (group,) = patterns("list", "--json").json
    assert (group["agent"], len(group["runs"]), group["scope"]) == ("imported", 2, "single point")
    replayer("check", "B", chat_file(world.root, "It is the disk."))
    assert patterns("list", "--json").json[0]["scope"] == "across cases"


def test_a_pack_says_which_runs_can_be_replayed(world, patterns):
    world.case("D")
    world.play(skips_logs, "ABCD")
    (before,) = patterns("list", "--json").json
    world.case("B", expires="2020-01-01")
    shutil.rmtree(world.root / "cases/C")
    write_case(world.root, "D", "- [ ] Something else\n  - says: x\n")
    (pack,) = patterns("list", before["signature"], "--json").json
    assert [each["replayable"] for each in pack["evidence"]] == [True, False, False, False]
    assert pack["hash"] != before["hash"]
    first = pack["evidence"][0]
    assert first["rubric"] == open_suite(world.root / "cases").case("A").rubric_hash
    assert [failure["checkbox"] for failure in first["failures"]] == ["Read the logs", "Name the cause"]
    assert "never called logs; it called metrics" in patterns("list", before["signature"]).out


def test_a_damaged_trial_is_named(world, patterns):
    world.play(skips_logs, "A")
    next(world.root.glob("results/*/A/trial-1.json")).write_text("{")
    result = patterns("list")
    assert (result.status, "A/trial-1.json: the file is damaged" in result.err) == (2, True)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from([passes, restarts, skips_logs]), st.text("ABC", min_size=1, max_size=3)),
        max_size=4,
    ),
    st.randoms(use_true_random=False),
)
def test_the_order_of_runs_changes_no_signature_or_hash(plays, random):
    def shuffled(items):
        return random.sample(items, len(items))

    def groups(plays, order):
        with tempfile.TemporaryDirectory() as folder:
            world = World(folder)
            for play in plays:
                world.play(*play)
            runs = [(run, run.info()) for run in Results(world.root / "results").runs()]
            evidence = collect(order(runs), open_suite(world.root / "cases")).evidence
        return [
            (p.id, len(p.evidence), hash_of(order(p.evidence))) for p in group_by_signature(order(evidence))
        ]

    plain = groups(plays, list)
    assert groups(plays, shuffled) == plain
    assert [each[:2] for each in groups(shuffled(plays), list)] == [each[:2] for each in plain]
    assert sum(size for _, size, _ in plain) == sum(len(cases) for how, cases in plays if how is not passes)


def test_the_page_shows_approved_patterns_and_candidates(world, patterns, model, approve):
    (world.root / "issues").mkdir()
    (world.root / "issues/issues.yaml").write_text(
        "- id: ISS-0007\n  title: Logs are skipped\n  status: open\n"
    )
    path = world.case("A")
    path.write_text(path.read_text().replace("- [ ] Name", "  - issue: ISS-0007\n- [ ] Name"))
    world.play(skips_logs, "AB")
    patterns("review")
    approve()
    world.play(passes, "AB")
    world.play(skips_logs, "C")
    world.play(restarts, "C")
    patterns("list", "--html", "p.html")
    page = Page((world.root / "p.html").read_text())
    for words in (
        "1 approved pattern, 1 candidate",
        "approved in v1",
        "3 runs, of which 1 matched and not yet reviewed",
        "A, B, C",
        "ISS-0007 Logs are skipped (open)",
        "the agent never called logs; it called metrics",
    ):
        assert words in page.text
    assert [svg["aria-label"][:10] for svg in page.all("svg")] == ["2, 0, 1, 0", "0, 0, 0, 1"]
    assert re.findall(r": (\d) of (\d) trial", page.text)[-3:] == [("0", "1"), ("0", "1"), ("1", "1")]


def test_an_agents_text_stays_text(world, patterns):
    hostile = "</script><img src=x onerror=alert(1)>\x1b[31m"
    world.play(lambda case: talk("Load.", hostile), "A")
    signature = patterns("list", "--json", "--html", "p.html").json[0]["signature"]
    page = Page((world.root / "p.html").read_text())
    assert "<img src=x" in page.text
    assert not page.all("img")
    assert "\x1b" not in page.text + patterns("list", signature).out


def test_every_failed_airline_run_is_in_one_group(corpus, pytester, replayer, patterns):
    rows = [json.loads(line) for line in (corpus / "tau_airline_runs.jsonl").read_bytes().splitlines()]
    rows = [
        row
        for row in rows
        if [action["name"] for action in row["expected_actions"]] == ["cancel_reservation"]
    ]
    for row in rows:
        arguments = json.dumps(row["expected_actions"][0]["kwargs"])
        write_case(
            pytester.path, f"T{row['task']}", f"- [ ] Cancel\n  - calls: cancel_reservation with {arguments}"
        )
        (pytester.path / "chat.json").write_text(json.dumps(row["messages"]))
        replayer("check", f"T{row['task']}", "chat.json")
    (group,) = patterns("list", "--json").json
    assert (group["expected"], group["instead"]) == ("calls cancel_reservation", "not called")
    assert 0 < len(group["runs"]) == sum(not row["passed"] for row in rows) < len(rows)
