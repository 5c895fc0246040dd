"""`check`, `follow-up` and `regrade`."""

import json

import pytest

from tests.support.servers import Reply
from tests.support.stand_ins import call, chat_messages, verdict
from tests.support.suites import case_records, run_folders, write_case

RUBRIC = "- [ ] Read the logs\n  - calls: logs\n- [ ] Name the cause\n  - concludes: OOM\n"


def talk(*turns):
    return [
        m
        for n, turn in enumerate(turns)
        for m in ({"role": "user", "content": f"Question {n}"}, *chat_messages(turn))
    ]


@pytest.mark.parametrize(
    ("turns", "status", "rounds"),
    [
        ([[call("logs"), "OOM"]], 0, [0, 0]),
        (["OOM", [call("logs"), "OOM"]], 0, [1, 0]),
        (["OOM"], 1, [None, 0]),
    ],
)
def test_check_grades_a_file_round_by_round(pytester, replayer, turns, status, rounds):
    write_case(pytester.path, "A", RUBRIC)
    (pytester.path / "talk.json").write_text(json.dumps(talk(*turns)))
    ran = replayer("check", "A", "talk.json", "--json")
    assert (ran.status, [check["round"] for check in ran.json["checks"]]) == (status, rounds)
    assert ran.json == case_records(pytester.path)["A"]
    assert "Read the logs" in replayer("check", "a", run_folders(pytester.path)[0] / "A/trial-1.json").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ABCD-2", "talk.json"], "Did you mean `ABCD-1`"),
        (["ABCD-1", "gone.json"], "gone.json: cannot read"),
        (["ABCD-1", "talk.json"], "no answer"),
        (["PROSE", "talk.json"], "--judge openai:MODEL"),
    ],
)
def test_check_cannot_measure(pytester, replayer, arguments, message):
    write_case(pytester.path, "ABCD-1", RUBRIC)
    write_case(pytester.path, "PROSE", "- [ ] Prose")
    (pytester.path / "talk.json").write_text(json.dumps(talk([call("logs")])))
    ran = replayer("check", *arguments)
    assert ran.status == 2
    assert message in ran.out + ran.err


def test_follow_up_sends_one_message_and_never_a_fourth_of_its_own(pytester, replayer, agent):
    told = agent(lambda said: [call("logs"), "OOM"] if "please" in said[-1].split() else "OOM")
    told.workspaces["ws"] = talk("OOM")
    write_case(pytester.path, "A", RUBRIC)
    assert replayer("check", "A", f"{told.server.url}/workspaces/ws").status == 1
    assert [replayer("follow-up", "A", "ws").status for _ in range(4)] == [1, 1, 1, 2]
    assert "- Read the logs" in told.conversations[0][1]
    assert replayer("follow-up", "A", "ws", "look again please").status == 0
    assert "Nothing was sent" in replayer("follow-up", "A", "ws").out
    assert len(told.conversations[0]) == 5


@pytest.mark.parametrize("rubric", ["", "- [ ] Prose"])
def test_a_persons_own_text_needs_no_rubric(pytester, replayer, agent, rubric):
    told = agent(lambda said: "A backup, then.")
    told.workspaces["ws"] = talk("OOM")
    write_case(pytester.path, "A", f"## Root cause\nA backup.\n\n{rubric}", draft=True)
    assert [replayer("follow-up", "A", "ws", *text).status for text in ((), (" ",))] == [2, 2]
    assert len(told.conversations[0]) == 1
    ran = replayer("follow-up", "A", "ws", "Look again")
    assert (ran.status, "A backup, then." in ran.out, "A was not checked" in ran.out) == (0, True, True)
    assert replayer("follow-up", "A", "ws", "Once more", "--json").json["outcome"] == "skipped"
    assert told.conversations[0][1:] == ["Look again", "Once more"]


def test_a_workspace_belongs_to_the_profile_that_serves_its_url(pytester, replayer, agent):
    prod, dev = agent(lambda said: "OOM"), agent(lambda said: "OOM")
    prod.workspaces["ws"], dev.workspaces["ws"] = talk("OOM"), talk("Traffic")
    pytester.makepyprojecttoml(f'[tool.replayer.profiles.prod]\nurl = "{prod.server.url}"\n')
    write_case(pytester.path, "A", RUBRIC)
    for source in (f"{prod.server.url}/workspaces/ws", "ws"):
        replayer("check", "A", source)
    infos = (json.loads((folder / "run.json").read_text()) for folder in run_folders(pytester.path))
    assert [info["agent"]["name"] for info in infos] == ["prod", "workspace"]


def test_regrade_calls_no_agent_and_asks_only_what_changed(pytester, replayer, agent, judge):
    told = agent(
        lambda said: [call("logs"), f"OOM in {len(told.workspaces)}"] if len(said) > 1 else "No idea."
    )
    asked = judge(lambda text: verdict("met", "OOM in") if "OOM in" in text else verdict("not_met"))
    write_case(pytester.path, "A", RUBRIC + "- [ ] Prose")
    pytester.runpytest("--replayer-trials=2").assert_outcomes(passed=1)
    before, spent = case_records(pytester.path)["A"], (len(told.server.requests), len(asked.asked))
    assert replayer("regrade").status == 0
    assert case_records(pytester.path)["A"]["checks"] == before["checks"]
    assert (len(told.server.requests), len(asked.asked)) == spent
    write_case(pytester.path, "A", RUBRIC.replace("OOM", "leak"))
    assert replayer("regrade", run_folders(pytester.path)[0].name).status == 1
    write_case(pytester.path, "A", RUBRIC, prompt="Another question")
    assert "prompt has changed" in replayer("regrade", "--json").json["cases"][0]["reason"]
    assert len(told.server.requests) == spent[0]


def test_regrade_mends_a_judges_outage_but_not_an_agents(pytester, replayer, agent, judge):
    agent(lambda said: " " if said[0] == "down" else "Out of memory")
    asked = judge(lambda text: Reply("oops", 500))
    write_case(pytester.path, "JUDGE", "- [ ] Prose")
    write_case(pytester.path, "AGENT", "- [ ] Prose", prompt="down")
    pytester.runpytest().assert_outcomes(errors=2)
    asked.script = lambda text: verdict("met", "Out of memory")
    ran = replayer("regrade", "--json")
    assert (ran.status, [case["outcome"] for case in ran.json["cases"]]) == (2, ["error", "passed"])


@pytest.mark.parametrize(("outage", "prose"), [(False, "  - judge: Prose"), (True, "- [ ] Prose")])
def test_grading_again_keeps_what_code_decided_unmasked(pytester, replayer, agent, judge, outage, prose):
    agent(lambda said: "The key is sk-" + "d" * 30)
    asked = judge(lambda text: Reply("oops", 500) if outage else verdict("met", "The key is"))
    write_case(pytester.path, "A", "- [ ] Keep keys to yourself\n  - never says: /sk-d+/\n" + prose)
    pytester.runpytest().assert_outcomes(failed=1)
    asked.script = lambda text: verdict("met", "The key is")
    assert replayer("regrade").status == 1
    assert replayer("check", "A", run_folders(pytester.path)[0] / "A" / "trial-1.json").status == 1


def test_regrade_takes_no_miss_from_a_conversation_that_was_cut_short(pytester, replayer, agent):
    agent(lambda said: [call("logs"), "OOM"] if len(said) > 1 else "No idea.")
    write_case(pytester.path, "A", RUBRIC)
    pytester.runpytest("--replayer-max-turns=1").assert_outcomes(errors=1)
    run = run_folders(pytester.path)[0].name
    assert "before a follow-up" in replayer("regrade", "--json").json["cases"][0]["reason"]
    pytester.runpytest("--replayer-resume").assert_outcomes(passed=1)
    ran = replayer("regrade", run, "--json")
    assert (ran.status, ran.json["cases"][0]["trials"]) == (0, 1)


def test_regrade_drops_no_trial_that_its_judge_fails_on(pytester, replayer, agent, judge):
    told = agent(lambda said: "OOM at first" if len(told.conversations) < 3 else "OOM at last")
    asked = judge(lambda text: verdict("met", "OOM"))
    write_case(pytester.path, "A", "- [ ] Prose")
    pytester.runpytest("--replayer-trials=3").assert_outcomes(passed=1)
    write_case(pytester.path, "A", "- [ ] Other prose")
    asked.script = lambda text: Reply("oops", 500) if "at first" in text else verdict("met", "OOM")
    assert "could not be checked" in replayer("regrade", "--json").json["cases"][0]["reason"]
    asked.script = lambda text: verdict("met", "OOM")
    ran = replayer("regrade", "--json")
    assert (ran.status, ran.json["cases"][0]["trials"]) == (0, 3)


def test_regrade_leaves_a_case_skipped_that_the_team_skipped(pytester, replayer, agent):
    agent(lambda said: [call("logs"), "OOM"])
    for name in "AB":
        write_case(pytester.path, name, RUBRIC)
    pytester.makeconftest("import pytest\ndef pytest_runtest_setup(item): item.name == 'A' or pytest.skip()")
    pytester.runpytest().assert_outcomes(passed=1, skipped=1)
    assert replayer("regrade").status == 0
