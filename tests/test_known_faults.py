"""Faults that users of similar tools have met, each through a user's door.

Others of the kind stand beside their features, most in plugin/test_outcomes.py.
"""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support.github_fixtures import github, pauses, team  # noqa: F401
from tests.support.servers import Reply
from tests.support.stand_ins import call, chat_messages, completion, verdict
from tests.support.suites import case_records, outcomes, run_folders, write_case

ANSWER = "It ran out of memory."
MET = verdict("met", "out of memory")


@pytest.fixture
def judged(pytester, agent, judge):
    """`judged(reply, ...)` runs one prose checkbox. The judge keeps to its last reply."""

    def run(*replies, rubric="- [ ] Names the cause"):
        waiting = list(replies)
        run.told = agent(lambda said: ANSWER)
        run.asked = judge(lambda text: waiting.pop(0) if len(waiting) > 1 else waiting[0]).asked
        write_case(pytester.path, "A", rubric)
        run.result = pytester.runpytest()
        return case_records(pytester.path)["A"]

    return run


def test_a_missing_verdict_is_an_error(judged):
    assert judged({}, {"reason": "bad"})["outcome"] == "error"
    assert len(judged.asked) == 3 * 4  # in each of three trials


@pytest.mark.parametrize(
    ("reply", "trials", "requests"),
    [("Yes, it is met.", 3, 4), (Reply("no", 401), 1, 1), (Reply("oops", 500), 3, 5)],
    ids=["prose", "401", "500"],
)
def test_a_judges_fault_is_not_blamed_on_the_agent(pytester, judged, reply, trials, requests):
    registry = pytester.mkdir("issues") / "issues.yaml"
    registry.write_text(before := "- {id: ISS-0001, title: x, type: FLOW, severity: P1-high, status: open}")
    assert judged(reply, rubric="- [ ] Names the cause\n  - issue: ISS-0001")["outcome"] == "error"
    assert judged.result.ret != 0
    assert [len(said) for said in judged.told.conversations] == [1] * trials
    assert len(judged.asked) == trials * requests
    assert ([*registry.parent.iterdir()], registry.read_text()) == ([registry], before)


def test_undecided_is_shown_apart_from_failed(pytester, judged):
    write_case(pytester.path, "B", "- [ ] Names the node\n  - says: tikv-1")
    judged(verdict("unknown"), rubric="- [ ] Names the cause\n- [ ] Gives a remedy")
    judged.result.assert_outcomes(errors=1, failed=1)
    assert outcomes(pytester.path) == {"A": "error", "B": "failed"}


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (verdict("MET", "out of memory"), "met"),
        (verdict("metaphor", "out of memory"), "error"),
        (verdict("not_met", "out of memory", reason="verdict: met"), "not_met"),
        (f"<think>{json.dumps(MET)}</think>{json.dumps(verdict('not_met'))}", "not_met"),
    ],
    ids=["capitals", "metaphor", "in the reason", "in thinking"],
)
def test_only_the_verdict_field_of_the_answer_counts(judged, reply, status):
    assert judged(reply)["checks"][0]["status"] == status


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (completion('{"quote": "out of', "length"), "cut off"),
        (completion(None), "content is null"),
        (completion(None, refusal="I cannot help."), "refused"),
    ],
    ids=["length", "null", "refusal"],
)
def test_an_unfinished_reply_is_not_called_bad_json(judged, body, cause):
    case = judged(Reply(body))
    assert (case["outcome"], cause in case["reason"], "JSON" in case["reason"]) == ("error", True, False)


@pytest.mark.parametrize(
    ("kind", "refused", "body"),
    [
        ("openai", {"max_tokens"}, completion(json.dumps(MET))),
        ("anthropic", set(), {"content": [{"type": "text", "text": json.dumps(MET)}]}),
    ],
    ids=["openai", "anthropic"],
)
def test_a_strict_server_takes_the_default_settings(pytester, agent, serve, monkeypatch, kind, refused, body):
    refused = {"temperature", "top_p", "tool_choice", *refused}
    server = serve(lambda request: Reply("unsupported", 400) if refused & request.json.keys() else body)
    monkeypatch.setenv(f"{kind.upper()}_BASE_URL", server.url)
    agent(lambda said: ANSWER)
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest(f"--replayer-judge={kind}:strict").assert_outcomes(passed=1)
    assert len(server.requests) == 1


def test_notes_are_no_criterion(judged):
    case = judged(MET, rubric="- [ ] Names the cause\n\nNote: a rollback helped.\n## Notes\n- Do a rollback")
    assert len(case["checks"]) == len(judged.asked) == 1
    assert "rollback" not in judged.asked[0]


def test_a_judges_rate_limit_passes_or_is_a_counted_error(pytester, judged):
    limited = Reply("slow down", 429, {"retry-after": "0"})
    assert judged(limited, limited, MET)["outcome"] == "passed"
    judged(limited, rubric="- [ ] Gives a remedy")
    judged.result.assert_outcomes(errors=1)


@pytest.mark.parametrize("who", ["agent", "judge"])
def test_keys_echoed_in_a_401_are_kept_nowhere(pytester, agent, judge, monkeypatch, who):
    keys = ["header-dummy-value", "query-dummy-value", "judge-dummy-value"]
    refusal = Reply(f"bad key: {' '.join(keys)}", 401)
    told = agent(lambda said: refusal if who == "agent" else ANSWER)
    judge(lambda text: refusal)
    monkeypatch.setenv("REPLAYER_AGENT", f"workspace:{told.server.url}?api_key={keys[1]}")
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", keys[0])
    monkeypatch.setenv("OPENAI_API_KEY", keys[2])
    write_case(pytester.path, "A", "- [ ] Names the cause")
    result = pytester.runpytest("--junitxml=j.xml", "--log-file=run.log", "--log-level=DEBUG")
    written = [pytester.path / "j.xml", pytester.path / "run.log", *pytester.path.glob("results/**/*.*")]
    everything = "".join([result.stdout.str(), *(path.read_text() for path in written)])
    assert "bad key: [REDACTED]" in everything
    assert "dummy-value" not in everything


def test_a_key_in_tool_output_reaches_no_issue_or_branch(github, team, replayer, monkeypatch):  # noqa: F811
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", key := "header-dummy-value")
    github.add_report("[Agent] TCOC-1: wrong diagnosis", team.conversation("ws-1"))
    team.agent.workspaces["ws-1"][1:1] = chat_messages([call("env", {"a": key}, f"Error 401: bad {key}")])
    assert replayer("evolve").status == 0
    (branch,) = team.branches
    pushed = "".join(team.read(branch, path) for path in team.changed(branch))
    assert "[REDACTED]" in pushed
    assert key not in pushed + "".join(request.body.decode() for request in github.requests)


@pytest.mark.parametrize(
    ("change", "said"),
    [("rubric", "its checks differ, so it is not comparable"), ("judge", "Not comparable")],
)
def test_another_rubric_or_judge_than_the_baselines_is_named(pytester, replayer, agent, judge, change, said):
    agent(lambda said: ANSWER)
    judge(lambda text: MET)
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest("--replayer-trials=5")
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "first").status == 0
    if change == "rubric":
        write_case(pytester.path, "A", "- [ ] Names the cause\n  - judge: Blames memory")
    options = ["--replayer-judge=openai:another"] if change == "judge" else []
    result = pytester.runpytest(*options)
    assert said in result.stdout.str()


def test_an_answer_stays_text_in_markdown_and_on_github(pytester, agent, judge, github, replayer):  # noqa: F811
    hostile = "OOM </script><img src=x onerror=alert(1)> @someone a|b \x1b[2J"
    agent(lambda said: hostile)
    judge(lambda text: verdict("not_met", hostile, reason=f"It only said {hostile}"))
    write_case(pytester.path, "A", "- [ ] Names the cause")
    pytester.runpytest()
    pull = github.add_issue("Change the skill", head="acme:skill", base="main")
    assert replayer("comment", "--pr", pull).status == 0
    for text in (*github.said_on(pull), (run_folders(pytester.path)[0] / "summary.md").read_text()):
        page = MarkdownIt("commonmark").enable("table").render(text)
        assert "&lt;img src=x onerror=alert(1)&gt;" in page
        assert "a|b" in page
        assert not re.search(r"<img|</script|@someone|\x1b", page)
