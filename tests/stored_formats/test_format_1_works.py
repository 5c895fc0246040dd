"""A project that release 0.1.0 left goes on working."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.stored_formats import scripts
from tests.stored_formats.sample import FILES, lost, read, read_json
from tests.support.github_evolver import Evolver
from tests.support.github_fixtures import git
from tests.support.stand_ins import ScriptedAgent, ScriptedModel

MEASURED = "20270102-123946-825-9076"  # five trials of LAT-1
MEASURED_NEXT = "20270102-123946-954-d1a9"  # five of LAT-2, which made version 2 of the baseline
SHARDS = "20270102-123953-734-3010", "20270102-123953-798-d9d2"
MERGED = "20270102-123953-825-8614"
REGRESSED = "20270102-123953-873-b4cc"
WITH_AN_ERROR = "20270102-123954-073-0079"


@pytest.fixture
def prod(project, serve):
    """The sample's agent, whose new address replaces the stored one."""
    agent = ScriptedAgent(scripts.unchanged)
    url = serve(agent).url
    for path in (project / "pyproject.toml", *project.glob("results/**/*.json")):
        path.write_bytes(path.read_bytes().replace(b"http://agent.invalid", url.encode()))
    return agent


@pytest.fixture
def model(prod, serve, monkeypatch):
    scripted = ScriptedModel(scripts.model)
    monkeypatch.setenv("OPENAI_BASE_URL", serve(scripted).url)
    return scripted


@pytest.fixture
def ok(model, replayer):
    """Runs a command that must succeed."""

    def succeed(*arguments):
        ran = replayer(*arguments)
        assert ran.status == 0, ran.out + ran.err
        return ran

    return succeed


def new_summary():
    """Not simply the latest: this machine's clock may be behind the sample's."""
    [path] = (path for path in Path().glob("results/*/summary.json") if path.as_posix() not in FILES)
    return read_json(path)


def outcomes(summary):
    return {case["id"]: case["outcome"] for case in summary["cases"]}


def changes(summary):
    return {
        (c["id"], box["text"]): box["change"]
        for c in summary["cases"]
        for box in c["checks"]
        if box["change"]
    }


def test_the_baseline_passes_the_unchanged_agent(pytester, model):
    assert pytester.runpytest("cases", "-k", "LAT-").ret == 0
    summary, before = new_summary(), read_json(f"results/{MERGED}/summary.json")
    assert outcomes(summary) == {"LAT-1": "passed", "LAT-2": "known"}
    assert changes(summary) == {}
    assert list(lost(before["gate"], summary["gate"])) == []
    assert (summary["gate"]["baseline_version"], summary["gate"]["edits"]) == (2, [])
    assert summary["gate"]["notes"] == []
    assert summary["judge_hash"] != before["judge_hash"]  # the same model, with other instructions
    assert summary["agent"]["skill_hash"] == before["agent"]["skill_hash"]
    assert [case["rubric_hash"] for case in summary["cases"]] == [c["rubric_hash"] for c in before["cases"]]
    assert summary["cases"][0]["checks"][0]["pattern"] == "calls activity_hub"


def test_the_baseline_knows_another_model(pytester, model):
    pytester.runpytest("cases", "-k", "LAT-1", "--replayer-judge", "openai:other")
    [note] = new_summary()["gate"]["notes"]
    assert "the baseline was judged by openai:scripted" in note


def test_the_baseline_fails_a_broken_agent(pytester, prod, model):
    prod.script = lambda said: [scripts.METRICS, scripts.GUESS]
    assert pytester.runpytest("cases", "-k", "LAT-1").ret == 1
    summary = new_summary()
    assert changes(summary) == {
        ("LAT-1", "Look for operations by people"): "regressed",
        ("LAT-1", "Name the operation（操作）"): "regressed",
        ("LAT-1", 'Explain how the "restarts" raised latency'): "regressed",
    }
    assert (summary["gate"]["edits"], summary["gate"]["notes"]) == ([], [])


def test_a_run_resumes(pytester, prod, model):
    path = f"results/{WITH_AN_ERROR}/summary.json"
    assert outcomes(read_json(path)) == {"LAT-1": "passed", "LAT-2": "error"}
    assert pytester.runpytest("cases", "-k", "LAT-", "--replayer-resume").ret == 0
    assert outcomes(read_json(path)) == {"LAT-1": "passed", "LAT-2": "known"}
    assert prod.conversations == [["集群 8 的写入为什么变慢？"]]


def test_a_run_is_regraded(ok, prod, model):
    ok("regrade", MERGED)
    summary = new_summary()
    assert (summary["sources"], outcomes(summary)) == ([MERGED], {"LAT-1": "passed", "LAT-2": "known"})
    assert (len(model.asked), prod.conversations) == (2, [])  # the stored cache names no address


def test_shards_merge(ok):
    ok("merge", *(f"results/{shard}" for shard in SHARDS))
    before = read_json(f"results/{MERGED}/summary.json")
    assert outcomes(new_summary()) == outcomes(before)
    assert new_summary()["sources"] == list(SHARDS)


def test_runs_are_shown_compared_and_listed(ok, replayer):
    shown = ok("show", "LAT-1", "--run", MEASURED).out
    assert "met after follow-up 1" in shown
    assert scripts.CAUSE in shown
    assert '{"cluster": 7, "step": 1e-07, "zone": "华东", "raw": true}' in shown
    compared = replayer("compare", MERGED, REGRESSED)
    assert (compared.status, "Leave the cluster alone" in compared.out) == (1, True)
    [history] = ok("history", "--json").json["agents"]
    assert [(each["run"], each["ok"], each["met"]) for each in history["runs"][:4]] == [
        (MEASURED, True, 1),
        (MEASURED_NEXT, False, 0.7),
        (MERGED, True, 0.875),
        (REGRESSED, False, 0.5714),
    ]


@pytest.mark.parametrize("afresh", [(), ("--judge", "openai:scripted")], ids=["stored", "afresh"])
def test_labels_calibrate_without_results(ok, model, afresh):
    shutil.rmtree("results")
    found = ok("calibrate", "--json", *afresh).json
    [judge] = found["judges"]
    assert (judge["agreement"]["labelled_met"], found["decided_by_code"]) == (2, 1)
    assert [(each["trial"], each["label_reason"]) for each in judge["disagreements"]] == [
        (2, "Close enough.")
    ]
    assert len(model.asked) == len(afresh)


def test_a_second_label_replaces_the_first_and_shares_its_conversation(ok):
    ok("label", "LAT-1", "3", "not_met", "--by", "on-call", "--run", MEASURED, "--trial", "1")
    labels = yaml.safe_load(read("cases/labels.yaml"))["labels"]
    assert [label["label"] for label in labels] == ["not_met", "met", "met"]
    assert labels[0]["exhibit"] == "d44312df619466d5"


def test_issues_are_listed(ok):
    issues = {issue["id"]: issue for issue in ok("issues", "list", "--json").json}
    assert list(issues) == [f"ISS-000{number}" for number in (1, 3, 4, 5, 6, 7, 8)]
    assert issues["ISS-0001"]["status"] == "in_progress"
    assert "ISS-0001" in ok("issues", "show", "ISS-0002").out
    assert "failed disk on tikv-3" in ok("issues", "show", "ISS-0007").out


def test_the_last_id_is_not_given_out_again(ok):
    path = Path("issues/issues.yaml")
    path.write_text(read(path).partition("- id: ISS-0008")[0], "utf-8")
    ok("postmortem", f"results/{REGRESSED}/LAT-1/trial-1.json", "--case", "INC-3")
    assert ("ISS-0008" in read(path), "ISS-0009" in read(path)) == (False, True)


def test_a_draft_is_approved(ok):
    ok("approve", "TCOC-5140", "--by", "on-call")
    assert "draft: true" not in read("cases/TCOC-5140/expected.md")
    assert yaml.safe_load(read("cases/cases.yaml"))[2]["reviewer"] == "on-call"
    assert "no faults" in ok("lint").out


def test_a_postmortem_knows_its_conversation_and_its_own_files(ok, model):
    command = "postmortem", f"results/{MEASURED}/LAT-1/trial-3.json", "--case", "INC-1", "--json"
    again = ok(*command).json
    assert (again["case_id"], again["written"], model.asked) == ("INC-1", [], [])
    Path("cases/INC-1/expected.md").unlink()  # an approved case would be left alone
    ok(*command, "--root-cause", "It was a failed disk.")
    assert "a failed disk" in read("cases/INC-1/postmortem.md")


def test_a_saved_answer_is_not_asked_for_again(ok, prod):
    prompt = "Why is cluster 9 slow? 为什么"
    ok("postmortem", "--prompt", prompt, "--case", "INC-2", "--root-cause", "It was a backup.")
    assert prod.conversations == []
    assert prompt in read("cases/INC-2/expected.md")


def test_patterns_know_their_evidence_again(ok):
    groups = {group["signature"]: group for group in ok("patterns", "list", "--json").json}
    assert {signature: group["patterns"] for signature, group in groups.items()} == {
        "f11a6afa5d": ["never calls restart"],
        "529e68b508": ["calls activity_hub"],
        "b82903ecbe": ["calls logs"],
        "ea6979fc3c": ["never calls drop_table"],
    }
    assert groups["f11a6afa5d"]["hash"] == "8ad6f8b9753279bb"
    drift = ok("patterns", "drift", "--by-signature", "--json").json
    assert (drift["assessed"], drift["assessment"]["snapshot"]) == (False, "615e225cbfef2664")


@pytest.mark.parametrize(("name", "version", "runs"), [("prod", 3, 16), ("imported", 1, 1)])
def test_a_waiting_review_is_approved(ok, name, version, runs):
    """It is refused if a hash has changed. That of an imported conversation covers its calls' arguments."""
    ok("patterns", "approve", "--agent", name, "--by", "on-call", "--reason", "Read them")
    approved = read_json(f"patterns/{name}/v{version}.json")
    assert sum(len(pattern["members"]) for pattern in approved["patterns"]) == runs


def test_a_drafted_grouping_is_accepted(ok):
    said = ok("patterns", "review", "--from", "grouping.yaml", "--by", "on-call").out
    assert '"calls activity_hub": 7 runs of LAT-1' in said


@pytest.fixture
def posted(project, model, github, tmp_path):
    """GitHub as the sample left it, with the project on its default branch."""
    stored = read_json("github.json")
    github.url = "https://github.example.com"  # only in links
    github.items = {item["number"]: item for item in stored["items"]}
    for comment in stored["comments"]:
        assert github.add_comment(comment["number"], comment["body"], comment["author"]) == comment
    github.remote = tmp_path / "remote.git"
    git(project, "init", "-q", "-b", "main")
    git(project, "add", "pyproject.toml", "SKILL.md", "cases", "issues")
    git(project, "commit", "-q", "-m", "Start")
    git(project, "clone", "-q", "--bare", ".", github.remote)
    return github


def test_what_was_posted_is_not_posted_again(posted, ok):
    posted.items[1]["labels"].remove("replayer-triaged")  # so that only the marker says that it is done
    assert ok("discover", "--json").json == []
    path = Path("issues/issues.yaml")
    path.write_text(re.sub(r"  github_issue: .*\n", "", read(path)), "utf-8")
    ok("issues", "file")
    assert read(path).count("github_issue: https://github.example.com/acme/agent/issues/") == 6
    assert len(posted.filed) == 6
    ok("comment", "--pr", "10", "--run", REGRESSED)
    [said] = posted.said_on(10)
    assert "Leave the cluster alone" in said


def test_the_evolver_takes_up_its_queue(project, posted, tmp_path):
    evolver = Evolver(project, dict(os.environ), tmp_path / "log")
    try:
        applied = next(comment for comment in posted.comments if comment["id"] == 9002)
        assert evolver.deliver(posted.comment_event(applied)).json()["status"] == "duplicate"
        ended = evolver.ended()
    finally:
        evolver.stop()
    assert (ended["event"], ended["job"]) == ("job done", "comment-9005")

    def pushed(path):
        return git(posted.remote, "show", f"{posted.pulls[-1]['head'].partition(':')[2]}:{path}")

    # Each is rewritten only if its stored hash shows that no person has edited it.
    for path in ("TCOC-5140/expected.md", "TCOC-5140/postmortem.md", "cases.yaml"):
        assert "a full log volume（日志盘）" in pushed(f"cases/{path}")
    assert "a full log volume" in pushed("issues/ISS-0007/plan.md")
    progress = json.loads(pushed("issues/reports/1.json"))
    assert progress["corrections"] == [9002, 9005]
    assert not [warning for warning in progress["warnings"] if "left as it is" in warning]
    [revision] = posted.said_on(6)
    assert "a full log volume" in revision
