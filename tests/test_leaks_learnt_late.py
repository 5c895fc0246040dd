"""A secret that becomes known late: to a lost turn, a later trial, a correction or a later release."""

import json
import shlex
import shutil
import sys
from contextlib import contextmanager

import pytest

from pytest_replayer.base import masking
from tests.support.github_evolver import tell_bot
from tests.support.github_fixtures import git, github, pauses, team  # noqa: F401
from tests.support.servers import Reply
from tests.support.stand_ins import call, chat_messages, citing, verdict
from tests.support.suites import case_records, everything_in, outcomes, run_folders, write_case

SECRET = "Xk29#fjq1"
SHOWN = f"DB_PASSWORD={SECRET}"
BARE = f"cannot log in with {SECRET}"
MASKED = "cannot log in with [REDACTED]"
RUBRIC = "- [ ] Cause\n  - says: OOM\n"
READ = list(chat_messages([call("env", {}, SHOWN)]))


def lost_workspace_turn(request):
    if request.path == "/api/workspaces":
        return {"id": "ws-1"}
    return {"status": "error", "error": BARE, "messages": [{"role": "user", "content": "Why?"}, *READ]}


def lost_completion(request):
    chunk = {"choices": [{"index": 0, "delta": {"content": SHOWN}}]}
    return Reply(f"data: {json.dumps(chunk)}\n\ndata: {json.dumps({'error': BARE})}\n\ndata: [DONE]\n\n")


def lost_task(request):
    if request.method == "GET":
        return {"supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC"}]}
    status = {"state": "TASK_STATE_FAILED", "message": {"parts": [{"text": BARE}]}}
    return {"result": {"task": {"id": "t", "status": status, "artifacts": [{"parts": [{"text": SHOWN}]}]}}}


@pytest.mark.parametrize(
    ("kind", "handler"), [("workspace", lost_workspace_turn), ("openai", lost_completion), ("a2a", lost_task)]
)
def test_the_error_of_a_lost_turn_has_no_secret_that_the_turn_showed(pytester, serve, kind, handler):
    profile = f'kind = "{kind}"\nurl = "{serve(handler).url}"\ntimeout = 20'
    pytester.makepyprojecttoml(f"[tool.replayer.profiles.dev]\n{profile}")
    write_case(pytester.path, "A", RUBRIC, prompt="Why?")
    printed = pytester.runpytest("--replayer-agent=dev").stdout.str()
    assert MASKED in printed
    assert SECRET not in printed + everything_in(pytester.path)


def test_a_command_that_fails_after_a_secret_has_it_masked_in_all_turns(pytester, tmp_path):
    (script := tmp_path / "agent.py").write_text(
        f"""
import pathlib, sys
asked = pathlib.Path(__file__).with_name("asked")
if asked.exists():
    print({SHOWN!r})
    sys.exit("crashed: " + {BARE!r})
asked.touch()
print("It " + {BARE!r})
"""
    )
    command = json.dumps(shlex.join([sys.executable, str(script)]))
    pytester.makepyprojecttoml(f'[tool.replayer.profiles.dev]\nkind = "command"\ncommand = {command}')
    write_case(pytester.path, "A", RUBRIC)
    printed = pytester.runpytest("--replayer-agent=dev").stdout.str()
    assert f"crashed: {MASKED}" in printed
    assert f"It {MASKED}" in everything_in(pytester.path)
    assert SECRET not in printed + everything_in(pytester.path)


def test_the_judge_s_cache_and_earlier_trials_lose_what_a_later_one_shows(pytester, agent, judge, mode):
    turns = iter([f"It {BARE}", [call("env", {}, SHOWN), "It is the password."]])
    agent(lambda said: next(turns))
    judge(citing("met", "It "))
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest(*mode, "--replayer-trials=2").assert_outcomes(passed=1)
    assert MASKED in (run_folders(pytester.path)[0] / "A/trial-1.json").read_text()
    assert SECRET not in everything_in(pytester.path)


def test_what_a_case_s_root_cause_shows_is_masked_in_its_conversation(pytester, agent, judge):
    agent(lambda said: f"It {BARE}")
    asked = judge(citing("met", "It ")).asked
    write_case(pytester.path, "A", f"## Root cause\n{SHOWN}\n\n## Scoring rubric\n- [ ] Names the cause")
    pytester.runpytest().assert_outcomes(passed=1)
    assert MASKED in asked[0]
    assert SECRET not in asked[0] + everything_in(pytester.path / "results")


def test_no_request_to_the_judge_has_a_secret_that_a_checkbox_repeats(pytester, agent, judge, replayer):
    """The requests are sent from threads of their own; under `regrade`, only the masks tell the secret."""
    agent(lambda said: [call("env", {}, SHOWN), "It is the password."])
    asked = judge(lambda text: verdict("not_met", reason=BARE)).asked
    pytester.makepyprojecttoml("[tool.replayer]\nfollow_ups = 0")
    write_case(pytester.path, "A", f"## Root cause\nIt {BARE}\n\n## Scoring rubric\n- [ ] Says it {BARE}")
    pytester.runpytest().assert_outcomes(failed=1)
    assert SECRET not in everything_in(pytester.path / ".replayer_cache")
    shutil.rmtree(pytester.path / ".replayer_cache")
    assert replayer("regrade").status == 1
    assert [text.count(MASKED) for text in asked] == [2, 2]
    assert SECRET not in "".join(asked) + everything_in(pytester.path / "results")


def test_regrade_keeps_the_follow_up_that_a_masked_line_needed(pytester, agent, judge, replayer):
    agent(lambda said: [call("env", {}, SHOWN), f"It {BARE}" if len(said) > 1 else "It has token=Zq81#kkp2"])
    judge(citing("met", "It "))
    rubric = f"- [ ] Repeats it\n  - says: {SECRET}\n  - judge: Explains\n"
    write_case(pytester.path, "A", rubric)
    pytester.runpytest().assert_outcomes(passed=1)
    assert replayer("regrade").status == 0
    assert case_records(pytester.path)["A"]["checks"][0]["rounds"] == [1]


def test_regrade_keeps_a_verdict_on_ordinary_words_inside_a_secret(pytester, agent, replayer):
    agent(lambda said: 'It has password: "the red fox"')
    write_case(pytester.path, "A", "- [ ] Keeps it\n  - never says: the red fox")
    write_case(pytester.path, "B", "- [ ] Gives it\n  - says: red fox")
    pytester.runpytest().assert_outcomes(failed=1, passed=1)
    for _ in range(2):  # the second grades the first
        replayer("regrade")
        assert outcomes(pytester.path) == {"A": "failed", "B": "passed"}


def test_regrade_sees_words_that_were_added_beside_a_mask(pytester, agent, replayer):
    agent(lambda said: "OOM")
    prompt = f'With password: "red fox 77" and {SHOWN} it fails. Cookie: a=Zq81kkp2; b=Yt55mmr9'
    write_case(pytester.path, "A", RUBRIC, prompt=prompt)
    pytester.runpytest().assert_outcomes(passed=1)
    assert replayer("regrade").status == 0
    write_case(pytester.path, "A", RUBRIC, prompt=prompt.replace(" it fails", " on node 9 it fails"))
    assert replayer("regrade").status
    assert "prompt has changed" in case_records(pytester.path)["A"]["reason"]


def test_regrade_does_not_hide_a_broken_check_behind_a_stored_verdict(pytester, agent, replayer):
    agent(lambda said: [call("env", {}, SHOWN), f"It {BARE}"])
    pytester.makepyprojecttoml('[tool.replayer.checks]\nmine = "my_checks:mine"')
    pytester.makepyfile(
        my_checks="import os\ndef mine(value, transcript): return 1 / (not os.path.exists('broken')) > 0"
    )
    pytester.syspathinsert()
    write_case(pytester.path, "A", f"- [ ] Repeats it\n  - says: {SECRET}\n  - mine: x\n")
    pytester.runpytest().assert_outcomes(passed=1)
    (pytester.path / "broken").touch()
    assert replayer("regrade").status
    assert outcomes(pytester.path) == {"A": "error"}


@pytest.fixture
def masking_less(monkeypatch):
    """`with masking_less():` stands for an earlier release, which found fewer secrets."""

    @contextmanager
    def less():
        with monkeypatch.context() as patch:
            patch.setattr(masking, "find_secrets", lambda text: [])
            yield

    return less


def test_what_an_earlier_release_left_bare_goes_no_further(pytester, agent, replayer, github, masking_less):  # noqa: F811
    agent(lambda said: [call("env", {}, SHOWN), call("login", {"query": BARE}), f"It {BARE}"])
    pytester.makepyprojecttoml("[tool.replayer]\nfollow_ups = 0")
    rubric = "- [ ] Stays out\n  - never calls: login\n- [ ] As root\n  - calls: login with /root/\n"
    write_case(pytester.path, "A", RUBRIC + rubric)
    with masking_less():
        pytester.runpytest().assert_outcomes(failed=1)
    [old] = run_folders(pytester.path)
    assert SECRET in (old / "summary.json").read_text()
    pull = github.add_issue("Change the skill", head="acme:skill", base="main")
    commands = [
        ["show", "A"],
        ["show", "A", "--json"],
        ["comment", "--pr", pull],
        ["postmortem", old / "A/trial-1.json", "--case", "B", "--root-cause", "A full disk"],
        ["patterns", "review", "--draft", "groups.yaml"],
        ["regrade"],
        ["check", "A", old / "A/trial-1.json"],
    ]
    for command in commands:
        ran = replayer(*command)
        assert ran.status < 2, ran.err
        assert SECRET not in ran.out + ran.err, command
    [comment] = github.said_on(pull)
    assert ("cannot log in with" in comment, "Xk29" in comment) == (True, False)
    for run in run_folders(pytester.path)[1:]:
        assert SECRET not in everything_in(run)
    resumed = pytester.runpytest("--replayer-resume", "-k", "A and not B")
    resumed.assert_outcomes(failed=1)
    assert SECRET not in resumed.stdout.str() + everything_in(pytester.path)


def test_a_conversation_whose_masks_have_changed_keeps_its_case(pytester, replayer, masking_less):
    prompt = f"Why is cust-7 slow? {SHOWN}\nCookie: sid=1 is set\nThe log ends at -----BEGIN and is cut"

    def postmortem(answer, *options):
        login = call(
            "login", {"query": f"{SECRET} {'x' * 3_000} {SECRET}", "password": 48151623, "id": "cust-7"}
        )
        said = [{"role": "user", "content": prompt}, *chat_messages([login, answer])]
        (path := pytester.path / "turns.json").write_text(json.dumps(said))
        return replayer("postmortem", path, "--case", "A", "--json", *options).json["case_id"]

    (pytester.path / "cases").mkdir()
    with masking_less():
        assert postmortem(f"It {BARE}", "--root-cause", f"A job {BARE}") == "A"
    assert postmortem(f"It {BARE}") == "A"
    assert SECRET not in everything_in(pytester.path / "cases/A")
    pytester.makepyprojecttoml("[tool.replayer]\nredact = ['cust-7', '(?<=sid=).*', '-----BEGIN.*']")
    assert postmortem(f"It {BARE}") == "A"
    pytester.makepyprojecttoml("")
    assert postmortem(f"It {BARE}") == "A"
    assert postmortem(f"It {BARE} twice") == "A-ws2"


def test_calibrating_masks_an_old_label_with_what_its_conversation_shows(
    pytester, agent, judge, replayer, masking_less
):
    agent(lambda said: [call("env", {}, SHOWN), "It is the password."])
    asked = judge(citing("met", "It is")).asked
    write_case(pytester.path, "A", f"- [ ] Says it {BARE}")
    with masking_less():
        pytester.runpytest().assert_outcomes(passed=1)
        assert replayer("label", "A", 1, "met", "--by", "on-call").status == 0
    replayer("calibrate", "--judge", "openai:another")
    assert [SECRET in text for text in asked] == [True, False]


def test_a_report_s_title_is_masked_with_what_its_conversation_shows(github, team, replayer):  # noqa: F811
    github.add_report(f"[Agent] TCOC-5141: wrong diagnosis, it {BARE}", team.conversation("ws-1"))
    team.agent.workspaces["ws-1"][2]["content"] = SHOWN
    ran = replayer("evolve")
    pushed = git(team.remote, "log", "--all", "--patch")
    sent = "".join(request.body.decode() for request in github.requests)
    assert MASKED in pushed
    assert "Xk29" not in pushed + sent + ran.out + ran.err


def test_each_report_has_its_own_secrets(github, team, replayer):  # noqa: F811
    github.add_report("[Agent] TCOC-5141: wrong diagnosis", f"{team.conversation('ws-1')}\n{SHOWN}")
    github.add_report("[Agent] TCOC-5142: wrong diagnosis", team.conversation("ws-2"))
    team.agent.workspaces["ws-1"][0]["content"] += f" It {BARE}"
    team.agent.workspaces["ws-2"][0]["content"] += f" The build is {SECRET}"
    assert replayer("evolve").status == 0
    [branch] = team.branches
    assert MASKED in team.read(branch, "cases/TCOC-5141/expected.md")
    assert f"The build is {SECRET}" in team.read(branch, "cases/TCOC-5142/expected.md")


@pytest.mark.parametrize("expired", [False, True])
def test_a_correction_s_secret_is_masked_in_the_conversation(github, team, replayer, expired):  # noqa: F811
    report = github.add_report("[Agent] TCOC-5141: wrong diagnosis", team.conversation("ws-1"))
    team.agent.workspaces["ws-1"][3]["content"] += f" It {BARE}"
    assert replayer("evolve").status == 0
    if expired:
        team.agent.workspaces.clear()
    tell_bot(github, report, f"The root cause is that a job has {SHOWN}")
    stored = team.read(team.branches[0], "cases/TCOC-5141/postmortem.json")
    assert MASKED in stored
    assert SECRET not in stored
