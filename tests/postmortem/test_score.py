"""`replayer score`, and the evidence score of a postmortem. The scripted model tests plumbing only."""

import json
import shutil
import threading

import pytest

from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from tests.support.scored_runs import CAUSE, ScoredSuite, marks, reads
from tests.support.servers import Reply
from tests.support.stand_ins import call
from tests.support.suites import PROMPT

SOURCES = ["metrics", "logs", "slow_queries", "topsql", "events", "traces", "audit", "billing"]


@pytest.fixture
def team(pytester):
    pytester.makepyprojecttoml(
        f"[tool.replayer]\ndata_sources = {json.dumps(SOURCES)}\njudge_concurrency = 2"
    )
    return ScoredSuite(pytester.path, "AB")


def values(result):
    return {trial["case"]: [score["value"] for score in trial["scores"]] for trial in result["trials"]}


def test_a_run_gets_its_five_scores_and_nothing_is_drafted(team, replayer, judge, files):
    run = team.play({"A": reads("logs", "metrics"), "B": reads("metrics", "billing", "audit")})
    model, before = judge(marks(3)), files()
    trials = {path: path.read_bytes() for path in run.folder.glob("*/*")}
    result = replayer("score", "--json").json
    assert values(result) == {"A": [3, 5, 3, 3, 5], "B": [3, 1, 3, 3, 5]}
    assert (result["model"], result["score"], result["means"][1]["value"]) == ("openai:scripted", 3.4, 3)
    assert (files(), {path: path.read_bytes() for path in run.folder.glob("*/*")}) == (before, trials)
    assert all(f"True root cause: {CAUSE}" in asked and "findings" not in asked for asked in model.asked)
    assert ["mean", "3.0", "3.0", "3.0", "3.0", "5.0", "3.4"] in map(
        str.split, replayer("score").out.splitlines()
    )


def test_a_second_call_asks_only_about_what_has_changed(team, replayer, judge):
    run = team.play({"A": reads("logs"), "B": reads("logs")})
    model = judge(marks(3))
    first, stored = replayer("score").out, (run.folder / "scores.json").stat().st_mtime_ns
    assert (replayer("score").out, len(model.asked)) == (first, 2)
    assert (run.folder / "scores.json").stat().st_mtime_ns == stored
    team.case("B", cause="The disks were full.")
    replayer("score")
    assert ["The disks were full." in asked for asked in model.asked] == [False, False, True]
    replayer("score", "--judge", "openai:other")
    replayer("score")
    assert len(model.asked) == 5


def test_with_no_model_it_says_which_are_not_scored_and_why(team, replayer):
    team.case("B", cause="", rubric="- [ ] Name it\n  - says: load", draft=True)
    team.play({"A": reads("logs"), "B": reads("logs")})
    ran = replayer("score")
    assert ran.status == 0
    assert (
        "Not scored in 1 trial: root cause, causal chain, actionability. No model is configured." in ran.out
    )
    assert "root cause. No person has given the true root cause." in ran.out
    assert "evidence. Nothing shows which data sources matter" in ran.out
    assert replayer("score", "--json").json["score"] is None


def test_the_model_scores_evidence_only_where_no_calls_check_names_a_source(team, replayer, judge):
    team.case("B", rubric="- [ ] Leave it alone\n  - never calls: restart")
    team.play({"A": reads("logs", "metrics"), "B": reads("logs")})
    judge(marks(2))
    assert [scores[1] for scores in values(replayer("score", "--json").json).values()] == [5, 2]


def test_a_suggested_cause_is_not_yet_a_persons(team, replayer, chat, judge):
    source = chat(PROMPT, "It is load.", "No. The root cause is a backup.", [call("logs"), "A backup."])
    assert replayer("postmortem", source, "--case", "T-1", "--json").json["is_suggested"]
    team.play({"T-1": reads("logs")})
    model = judge(marks(3))
    assert values(replayer("score", "--json").json)["T-1"][0] is None
    assert "True root cause: not given" in model.asked[0]


def test_help_earns_no_score_and_reasons_follow_the_conversations_language(team, replayer, judge):
    helped = Transcript([Message("user", "集群为什么变慢了？"), *reads("metrics").messages[1:]])
    for number in (1, 2):
        later = Message("assistant", "It is a backup.", calls=[ToolCall("logs", {}, "rows")])
        helped.messages += [Message("user", "再看看。", follow_up=number), later]
    team.play({"A": helped})
    model = judge(marks(5, quote="It is a backup"))
    (trial,) = replayer("score", "a", "--json").json["trials"]
    assert [score["value"] for score in trial["scores"]] == [None, 1, None, None, 4]
    assert trial["scores"][4] == {
        "name": "Efficiency",
        "value": 4,
        "reason": "人工介入 0 次，自动追问 2 次。",
        "quote": "",
    }
    assert ("It is a backup." in model.asked[0], "in Chinese" in model.asked[0]) == (False, True)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"error": "503"}, "ended in an error: 503"),
        ({"cut_short": True}, "was cut short"),
        ({"retried": True}, "another took its place"),
        ({"control": True}, "is the control's"),
    ],
)
def test_what_is_not_the_agents_work_is_not_scored(team, replayer, judge, fields, why):
    run, model = team.play({"A": reads("logs")}, **fields), judge(marks(3))
    ran = replayer("score", "--json")
    assert (ran.status, ran.json["trials"], [each["case"] for each in ran.json["left_out"]]) == (2, [], ["A"])
    ran = replayer("score", next(run.folder.glob("A/*.json")))
    assert (ran.status, why in ran.err, model.asked) == (2, True, [])


def test_a_trial_that_weighed_a_miss_is_scored_only_by_its_file(team, replayer):
    run = team.play({"A": reads("logs")}, purpose="confirming")
    assert "Left out A trial 1: it was run to confirm a miss" in replayer("score").out
    assert values(replayer("score", run.trial_path("A", 1), "--json").json) == {"A": [None, 1, None, None, 5]}


@pytest.mark.parametrize("failure", [Reply("down", 500), "no JSON", {"root_cause": {"score": 9}}])
def test_a_models_failure_is_an_error_and_no_score(team, replayer, judge, failure):
    team.play({"A": reads("logs"), "B": reads("topsql")})
    model = judge(lambda text: failure if "topsql" in text else marks(3)(text))
    ran = replayer("score", "--json")
    assert (ran.status, [*values(ran.json)], [each["case"] for each in ran.json["errors"]]) == (
        2,
        ["A"],
        ["B"],
    )
    model.script, model.asked = marks(3), []
    assert (replayer("score").status, len(model.asked)) == (0, 1)


def test_trials_are_scored_side_by_side_within_the_limit(team, replayer, judge):
    for case in "CD":
        team.case(case)
    team.play(dict.fromkeys("ABCD", reads("logs")))
    pair, inside, seen = threading.Barrier(2, timeout=30), [], []

    def in_pairs(text):
        inside.append(text)
        pair.wait()
        seen.append(len(inside))
        pair.wait()
        inside.pop()
        return marks(3)(text)

    judge(in_pairs)
    assert (replayer("score").status, seen) == (0, [2] * 4)


def test_cases_are_chosen_by_id_tag_or_file(team, replayer, pytester):
    team.case("B", tags=["Disk-Full"])
    run = team.play({"A": reads("logs"), "B": reads("logs")})
    assert [*values(replayer("score", run.id[:17], "b", "--json").json)] == ["B"]
    assert [*values(replayer("score", "-k", "disk", "--json").json)] == ["B"]
    assert "Not read: metrics." in replayer("score", run.trial_path("A", 1)).out
    assert "are not stored" in replayer("score", shutil.copy(run.trial_path("A", 1), "copy.json")).out
    (pytester.path / "chat.json").write_text(json.dumps([{"role": "assistant", "content": "Hello"}]))
    for arguments, said in [
        (["latest", "AA"], "Did you mean `A`?"),
        (["-k", "A or B"], "one word"),
        (["chat.json"], "no stored trial"),
        (["gone.json"], "gone.json"),
    ]:
        ran = replayer("score", *arguments)
        assert (ran.status, said in ran.err) == (2, True), ran.err


def test_a_damaged_trial_costs_only_its_own_scores(team, replayer):
    run = team.play({"A": reads("logs"), "B": reads("logs")})
    run.trial_path("A", 1).write_text("{")
    ran = replayer("score", "--json")
    assert (ran.status, [*values(ran.json)], "damaged" in ran.json["errors"][0]["reason"]) == (2, ["B"], True)


def test_a_secret_reaches_neither_the_model_nor_the_scores(team, replayer, judge):
    secret = "Zq8rT2vLx9Kp4WmB7nYc"
    team.case("A", cause=f"The login with password={secret} was refused.")
    run = team.play({"A": reads("logs", answer=f"It is load. They sent {secret}.")})
    model = judge(marks(3, reason=f"It names {secret}."))
    ran = replayer("score", "A")
    assert (ran.status, secret in ran.out + model.asked[0] + (run.folder / "scores.json").read_text()) == (
        0,
        False,
    )


@pytest.mark.parametrize(
    ("first", "after_help", "value", "reason"),
    [
        (
            ["metrics", "topsql"],
            ["logs"],
            3,
            "Read 2 of the 3 data sources that matter, unaided. Not read: logs.",
        ),
        (["metrics", "logs"], ["logs"], 5, "Read the 2 data sources that matter, unaided: logs, metrics."),
        (SOURCES[2:], ["logs"], 3, "Read 6 of the 7 data sources that matter, unaided. Not read: logs."),
        (["metrics"], [], None, "Nothing shows which data sources matter, and no model is configured."),
    ],
)
def test_a_postmortems_evidence_goes_by_the_sources_that_matter(
    team, replayer, chat, first, after_help, value, reason
):
    def turn(sources, answer):
        return [*(call(source, result='{"rows": [1]}') for source in sources), answer]

    helped = ["No, that is wrong.", turn(after_help, "A backup.")] if after_help else []
    source = chat(PROMPT, turn(first, "Traffic has grown."), *helped)
    evidence = replayer("postmortem", source, "--case", "T-1", "--json").json["scores"][1]
    assert (evidence["value"], evidence["reason"]) == (value, reason)
