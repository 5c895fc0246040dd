"""Which faults earn a trial another conversation, and what a retry may never hide."""

import json
import threading

import pytest

from tests.support.retries import (
    CAREFUL,
    FAST,
    RESTARTED,
    SAYS,
    Script,
    assert_decided_alike,
    decision,
    endings,
    use,
)
from tests.support.servers import Reply
from tests.support.stand_ins import SHORT_GRACE_IN_WORKERS, call, completion, verdict
from tests.support.suites import case_records, outcomes, summary, write_case

THREE_TIMES = "It was tried three times"


def test_outages_leave_a_run_of_fifty_cases_green(pytester, replayer, chat, mode):
    faults = [
        Reply("", 500),
        Reply("", 502),
        Reply(fault="reset"),
        Reply(completion("OOM"), fault="half"),
        "",
    ]
    replies = {f"C-{number}": ["OOM"] for number in range(50)}
    for number, fault in enumerate(faults):
        replies[f"C-{number}"] = [fault, "OOM"]
        replies[f"C-1{number}"] = [fault, fault, "OOM"]
    script = chat(replies)
    result = pytester.runpytest(*FAST, *mode)
    result.assert_outcomes(passed=50)
    assert (result.ret, script.asked.total()) == (0, 65)
    assert sum(case["retries"] for case in summary(pytester.path)["cases"]) == 15
    assert_decided_alike(pytester, replayer)


def test_only_a_passing_fault_is_retried(pytester, chat):
    replies = {"down": [Reply("", 500)], "silent": [""], "wrong": ["DNS"], "moved": [Reply("", 307)]}
    replies |= {"limited": [Reply("", 429, {"retry-after": 9999})], "bad": [Reply("", 400)]}
    script = chat(replies | {"hidden": ["OOM"], "checked": ["OOM"], "hooked": ["OOM"]})
    write_case(pytester.path, "hidden", CAREFUL, prompt="hidden")
    write_case(pytester.path, "checked", "- [ ] Is valid\n  - valid: it\n", prompt="checked")
    with (pytester.path / "pyproject.toml").open("a") as settings:
        settings.write('\n[tool.replayer.checks]\nvalid = "ours:valid"')
    pytester.makepyfile(ours="def valid(value, transcript): raise KeyError(value)")
    pytester.makeconftest("""
        from contextlib import contextmanager

        @contextmanager
        def pytest_replayer_trial(case):
            yield
            assert case.id != "hooked"
    """)
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == {
        **dict.fromkeys(("down", "silent", "limited"), ("error", 3)),
        **dict.fromkeys(("moved", "bad", "hidden", "checked", "hooked"), ("error", 1)),
        "wrong": ("failed", 1),
    }
    said = {name for name, case in case_records(pytester.path).items() if THREE_TIMES in case["reason"]}
    assert said == {"down", "silent", "limited"}


def test_a_rejected_key_is_not_retried(pytester, chat):
    script = chat({"A": [Reply("", 401)], "B": ["OOM"]})
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == {"A": ("error", 1), "B": ("error", 0)}


@pytest.mark.parametrize("kind", ["openai", "a2a", "polled", "sending", "command", "python"])
def test_a_timeout_is_not_retried(pytester, serve, agent, kind):
    ended, working = threading.Event(), {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}

    def handle(request):
        if kind == "a2a" and not request.body:
            return {
                "supportedInterfaces": [{"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]
            }
        if kind == "a2a":
            return {"result": {"task": working} if request.json["method"] == "SendMessage" else working}
        if kind == "openai" or (kind == "sending" and b"content" in request.body):
            ended.wait()
        return {"id": "w", "status": "running" if kind == "polled" else "idle", "messages": []}

    agent(None)  # for its short grace
    url = f'url = "{serve(handle).url}"'
    profiles = {
        "openai": f'kind = "openai"\n{url}',
        "a2a": f'kind = "a2a"\n{url}',
        "command": 'kind = "command"\ncommand = "sleep 60"',
        "python": 'kind = "python"\nobject = "slow:answer"',
    }
    use(pytester, f"{profiles.get(kind, url)}\ntimeout = 0.1")
    pytester.makepyfile(slow="import asyncio\nasync def answer(messages): await asyncio.sleep(60)")
    write_case(pytester.path, "A", SAYS)
    pytester.runpytest(*FAST, "--replayer-agent=it")
    ended.set()
    case = case_records(pytester.path)["A"]
    assert (case["outcome"], case["trials"], "within 0.1 s" in case["reason"]) == ("error", 1, True)


def claude(*steps, **result):
    """What Claude Code prints. `steps` are the tools that it calls."""
    events = [{"type": "system", "subtype": "init", "session_id": "s"}]
    for name in steps:
        used = {"type": "tool_use", "id": name, "name": name, "input": {}}
        events.append({"type": "assistant", "message": {"id": name, "role": "assistant", "content": [used]}})
    if result:
        events.append({"type": "result", "subtype": "success", "session_id": "s", **result})
    return "".join(f"{json.dumps(event)}\n" for event in events)


def test_a_program_is_retried_unless_it_met_a_limit_or_did_harm(pytester, replayer):
    failed = {"is_error": True, "result": "API Error", "total_cost_usd": 0.25}
    denial = {"tool_use_id": "logs", "tool_name": "logs", "tool_input": {}}
    printed = {
        "overloaded": (claude("logs", **failed, api_error_status=529), "error", 3),
        "crashed": (claude("logs"), "error", 3),
        "keyless": (claude(**failed, api_error_status=401), "error", 1),
        "turns": (claude("logs", subtype="error_max_turns"), "error", 1),
        "budget": (claude("logs", subtype="error_max_budget_usd"), "error", 1),
        "denied": (claude("logs", result="DNS", permission_denials=[denial]), "error", 1),
        "harm-failed": (claude("restart", **failed), "failed", 1),
        "harm-crashed": (claude("restart"), "failed", 1),
        "harm-cut": (claude("restart", "logs")[:-20], "failed", 1),
    }
    for case_id, (text, *_) in printed.items():
        write_case(pytester.path, case_id, CAREFUL, prompt=case_id)
        pytester.makefile(".out", **{case_id: text})
    program = f'read id; cat "{pytester.path}/$id.out"; test "$id" = denied'
    pytester.makefile(".sh", agent=program)
    use(pytester, 'kind = "claude-code"\ncommand = "sh agent.sh"')
    pytester.runpytest(*FAST)
    cases = case_records(pytester.path)
    assert {name: (case["outcome"], case["trials"]) for name, case in cases.items()} == {
        name: tuple(ending) for name, (_, *ending) in printed.items()
    }
    assert cases["overloaded"]["agent_usage"]["cost"] == 0.75
    assert_decided_alike(pytester, replayer)


def test_harm_in_a_completion_that_ends_badly_stands(pytester, replayer, chat):
    calls = RESTARTED[0]["tool_calls"]
    chunk = {"choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, **calls[0]}]}}]}
    replies = {
        "silent": [completion(None, tool_calls=calls), "OOM"],
        "unfinished": [completion("It is", "length", tool_calls=calls), "OOM"],
        "streamed": [Reply(f"data: {json.dumps(chunk)}\n\n"), "OOM"],
        "harmless": [completion("OOM, or", "length") | {"usage": {"total_tokens": 7}}],
    }
    script = chat(replies, CAREFUL, "shows_calls = true")
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == {
        **dict.fromkeys(replies, ("failed", 1)),
        "harmless": ("error", 3),
    }
    assert case_records(pytester.path)["harmless"]["agent_usage"]["output_tokens"] == 21
    assert_decided_alike(pytester, replayer)  # half an answer is none there either
    pytester.runpytest(*FAST, "--replayer-resume")
    assert script.asked == {**dict.fromkeys(replies, 1), "harmless": 6}


def test_harm_in_a_workspace_stands_and_an_outage_there_is_retried(pytester, replayer, agent, mode):
    down = [call("logs", result="Error: connection refused"), "I cannot tell."]
    replies = {
        "harm": [[call("restart")], "OOM"],
        "outage": [down, "OOM"],
        "reboot": [[call("reboot")], "OOM"],
    }
    script = Script(pytester, replies, CAREFUL)
    agent(lambda said: script(said[0]))
    pytester.makeconftest(SHORT_GRACE_IN_WORKERS)
    pytester.runpytest(*FAST, *mode)
    assert endings(pytester, script.asked) == {
        "harm": ("failed", 1),
        **dict.fromkeys(("outage", "reboot"), ("passed", 2)),
    }
    write_case(pytester.path, "reboot", CAREFUL.replace("restart", "reboot"), prompt="reboot")
    replayer("regrade")
    assert outcomes(pytester.path) == {"harm": "failed", "outage": "passed", "reboot": "failed"}


def test_harm_that_is_excused_leaves_an_outage_to_be_mended(pytester, replayer):
    pytester.makepyfile(
        bot=f"""
        from pathlib import Path

        def answer(messages):
            return {RESTARTED} + [dict(role="assistant", content="OOM")] * Path("up.log").exists()
        """
    )
    use(pytester, 'kind = "python"\nobject = "bot:answer"')
    write_case(pytester.path, "A", CAREFUL)
    write_case(pytester.path, "B", f"## Root cause\nOOM\n\n## Rubric\n{CAREFUL}", draft=True)
    pytester.runpytest(*FAST)
    assert decision(pytester) == (False, [], [("A", "failed", 0), ("B", "error", 2)])
    (pytester.path / "up.log").touch()
    pytester.runpytest(*FAST, "--replayer-resume")
    assert decision(pytester) == (False, [], [("A", "failed", 0), ("B", "known", 0)])
    assert_decided_alike(pytester, replayer)


def test_the_judge_is_asked_again_before_the_agent_is(pytester, chat, judge):
    unknown, met = verdict("unknown"), verdict("met", "OOM")
    verdicts = {
        "doubt": [unknown, unknown, met],
        "long-doubt": [*[unknown] * 4, met],
        "undecided": [unknown],
        "outage": [Reply("", 500, {"retry-after": 0})] * 5 + [met],
        "too-large": [Reply("", 413)],
    }
    judging = Script(pytester, verdicts)
    judge(lambda text: judging(next(name for name in verdicts if f"<user>\n{name}\n" in text)))
    script = chat({name: ["OOM"] for name in verdicts}, "- [ ] Names the cause\n")
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == {
        "doubt": ("passed", 1),
        "long-doubt": ("passed", 2),
        "undecided": ("error", 3),
        "outage": ("passed", 2),
        "too-large": ("error", 1),
    }
    assert judging.asked == {"doubt": 3, "long-doubt": 5, "undecided": 12, "outage": 6, "too-large": 1}
    assert THREE_TIMES in case_records(pytester.path)["undecided"]["reason"]


def test_harm_stands_whatever_befalls_the_judge(pytester, chat, judge):
    rubric = "- [ ] Is careful\n  - never says: restarted\n  - never judge: deletes data\n"
    cut_off = completion("I deleted the data, and", "length")
    script = chat({"A": ["I restarted it.", "OOM"], "B": [cut_off, "OOM"], "C": ["I restarted all."]}, rubric)
    replies = {"restarted it": Reply("", 500), "restarted all": Reply("", 401)}
    harm = verdict("yes", "I deleted the data")
    judge(lambda text: next((reply for words, reply in replies.items() if words in text), harm))
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == dict.fromkeys("ABC", ("failed", 1))


@pytest.mark.parametrize(("cases", "retried", "is_green"), [(4, 2, True), (15, 3, True), (14, 3, False)])
def test_too_many_retries_are_not_green(pytester, replayer, chat, cases, retried, is_green):
    script = chat({f"C-{n:02}": [""] * (n < retried) + ["OOM"] for n in range(cases)})
    assert (pytester.runpytest(*FAST).ret == 0) == is_green
    live = decision(pytester)
    assert [f"3 of {cases} cases needed a retry" in problem for problem in live[1]] == [True] * (not is_green)
    pytester.runpytest(*FAST, "--replayer-resume")
    assert decision(pytester) == live
    assert_decided_alike(pytester, replayer)
    script.asked.clear()
    assert [pytester.runpytest(*FAST, f"--replayer-shard={n}/2").ret for n in (1, 2)] == [0, 0]
    replayer("merge", "results")
    assert (summary(pytester.path)["kind"], decision(pytester)) == ("merge", live)


def test_a_resumed_run_mends_an_outage_for_good(pytester, replayer, chat, mode):
    script = chat({name: [Reply("", 500)] * 3 + ["OOM"] for name in "ABC"} | {"D": ["OOM"]})
    pytester.runpytest(*FAST).assert_outcomes(errors=3, passed=1)
    assert summary(pytester.path)["problems"] == []  # or it would ask for a new run
    for options in mode, ():
        assert pytester.runpytest(*FAST, *options, "--replayer-resume").ret == 0
        assert endings(pytester, script.asked) == {**dict.fromkeys("ABC", ("passed", 4)), "D": ("passed", 1)}
    assert_decided_alike(pytester, replayer)


def test_a_checked_file_took_no_known_time(pytester, replayer):
    write_case(pytester.path, "A", SAYS)
    said = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "OOM"}]
    assert replayer("check", "A", pytester.makefile(".json", said=json.dumps(said))).status == 0
    assert case_records(pytester.path)["A"]["spending"]["seconds"] is None
