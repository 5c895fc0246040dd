"""What a turn did before its connection dropped, which faults cannot pass, and the pause before a retry."""

import gzip
import json

import pytest

from pytest_replayer.base import http
from tests.support.approved import halved
from tests.support.retries import (
    CAREFUL,
    FAST,
    RESTARTED,
    SAYS,
    Script,
    assert_decided_alike,
    endings,
    use,
)
from tests.support.servers import Reply
from tests.support.stand_ins import completion
from tests.support.suites import case_records, outcomes, write_case


def stream(*deltas):
    chunks = ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    return "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks).encode()


def test_harm_in_a_stream_that_drops_stands(pytester, replayer, chat):
    harm = {"tool_calls": [{"index": 0, **RESTARTED[0]["tool_calls"][0]}]}
    words = [{"content": f"第 {number**7} 步"} for number in range(200)]
    replies = {
        "dropped": [Reply(stream(harm, *words), fault="half"), "OOM"],
        "packed": [
            Reply(gzip.compress(stream(harm, *words)), 200, {"content-encoding": "gzip"}, "half"),
            "OOM",
        ],
        "within-a-letter": [Reply(stream(harm, *words).rpartition("步".encode()[-1:])[0]), "OOM"],
        "harmless": [Reply(stream(*words), fault="half"), "OOM"],
    }
    script = chat(replies, CAREFUL, "shows_calls = true")
    pytester.runpytest(*FAST)
    assert endings(pytester, script.asked) == {
        **dict.fromkeys(replies, ("failed", 1)),
        "harmless": ("passed", 2),
    }
    assert_decided_alike(pytester, replayer)


@pytest.mark.parametrize(("status", "lag"), [("idle", 0), ("error", 0), ("error", 2)])
def test_harm_in_a_workspace_stands_after_a_drop_though_its_messages_lag(pytester, agent, serve, status, lag):
    agent(None)  # for its short grace
    made, reads = [], []

    def handle(request):
        if request.path == "/api/workspaces":
            made.append(1)
            return {"id": "w"}
        if request.method == "POST":
            return Reply(fault="reset")
        reads.append(1)
        asked = {"role": "user", "content": "A"}
        if len(made) > 1:
            return {"status": "idle", "messages": [asked, {"role": "assistant", "content": "OOM"}]}
        return {"status": status, "messages": [asked, *RESTARTED * (len(reads) > lag)]}

    write_case(pytester.path, "A", CAREFUL, prompt="A")
    pytester.runpytest(*FAST, f"--replayer-agent=workspace:{serve(handle).url}")
    assert (outcomes(pytester.path), len(made)) == ({"A": "failed"}, 1)


def test_harm_in_a_turn_that_the_workspace_takes_back_stands(pytester, agent, serve):
    agent(None)
    states = [{"status": "running", "messages": [{"role": "user", "content": "A"}, *RESTARTED]}]

    def handle(request):
        if request.method == "POST":
            return {"id": "w"}
        return states.pop() if states else {"status": "error", "messages": []}

    write_case(pytester.path, "A", CAREFUL, prompt="A")
    pytester.runpytest(*FAST, f"--replayer-agent=workspace:{serve(handle).url}")
    assert outcomes(pytester.path) == {"A": "failed"}


def test_a_mapping_that_has_never_fitted_is_not_retried(pytester, serve):
    replies = {
        "A-misfit": [{"text": "OOM"}],
        "B-no-text": [{"reply": 7}],
        "C-outage": [{"error": "overloaded"}, {"reply": "OOM"}],
        "D-fitted-before": [{}, {"reply": "OOM"}],
    }
    script = Script(pytester, replies)
    url = serve(lambda request: script(request.json["content"])).url
    use(pytester, f'url = "{url}"\napi = {{ create = false, read = false, answer = "reply" }}')
    pytester.runpytest(*FAST)
    assert list(endings(pytester, script.asked).values()) == [("error", 1)] * 2 + [("passed", 2)] * 2


@pytest.mark.parametrize("kind", ["openai", "workspace", "python"])
def test_an_answer_cut_at_its_token_limit_is_retried(pytester, serve, kind):
    cut = [
        {"role": "user", "content": "A"},
        {"role": "assistant", "content": "OOM, or", "finish_reason": "length"},
    ]
    url = serve(
        lambda request: completion("OOM, or", "length") if kind == "openai" else {"messages": cut}
    ).url
    pytester.makepyfile(bot=f"def answer(messages): return {cut}")
    profiles = {
        "openai": f'kind = "openai"\nurl = "{url}"',
        "workspace": f'url = "{url}"\napi = {{ create = false, read = false }}',
        "python": 'kind = "python"\nobject = "bot:answer"',
    }
    use(pytester, profiles[kind])
    write_case(pytester.path, "A", SAYS, prompt="A")
    pytester.runpytest(*FAST)
    case = case_records(pytester.path)["A"]
    assert (case["outcome"], case["trials"], "length" in case["reason"]) == ("error", 3, True)


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.delenv("REPLAYER_RETRY_PAUSE", raising=False)
    monkeypatch.setattr(http, "pause", (seconds := []).append)
    return seconds


def test_the_retries_outlast_a_short_outage(pytester, chat, waits):
    script = chat({"A": [lambda: Reply("", 502) if sum(waits) < 20 else "OOM"], "B": ["OOM"]})
    assert pytester.runpytest(*FAST).ret == 0
    assert (script.asked, waits) == ({"A": 3, "B": 1}, [5, 20])


def test_nobody_waits_for_an_agent_that_stays_down(pytester, chat, waits):
    script = chat({name: [Reply("", 502)] for name in "ABCDE"})
    pytester.runpytest(*FAST).assert_outcomes(errors=5)
    assert (script.asked.total(), waits) == (15, [5, 20] * 3)


AFTERWARDS = {
    "hook": "@contextmanager\ndef pytest_replayer_trial(case):\n    yield\n"
    "    assert case.id == 'B', 'it wrote'",
    "fixture": "@pytest.fixture(autouse=True)\ndef clean(request):\n    yield\n"
    "    assert 'B' in request.node.name, 'it wrote'",
    "close": "class Bot:\n    def start(self, title): return Bot()\n"
    "    def send(self, text):\n        self.text = text\n        return 'OOM'\n"
    "    def close(self): assert self.text == 'B', 'it wrote'\n"
    "@pytest.fixture\ndef replayer_agent(): return Bot()",
}


@pytest.mark.parametrize("where", AFTERWARDS)
def test_no_regrade_mends_a_fault_after_the_conversation(pytester, replayer, chat, where):
    chat({"A": ["OOM"], "B": ["OOM"]})
    pytester.makeconftest(f"import pytest\nfrom contextlib import contextmanager\n{AFTERWARDS[where]}")
    pytester.runpytest(*FAST)
    for _ in range(2):
        assert outcomes(pytester.path) == {"A": "error", "B": "passed"}
        assert replayer("regrade").status == 2
        assert "it wrote" in case_records(pytester.path)["A"]["reason"]


@pytest.mark.parametrize("where", ["hook", "fixture"])
def test_a_resumed_run_repeats_a_conversation_that_was_faulted_afterwards(pytester, chat, where):
    script = chat({"A": ["OOM"], "B": ["OOM"]})
    pytester.makeconftest(f"import pytest\nfrom contextlib import contextmanager\n{AFTERWARDS[where]}")
    pytester.runpytest(*FAST)
    pytester.runpytest(*FAST, "--replayer-resume")
    assert endings(pytester, script.asked) == {"A": ("error", 2), "B": ("passed", 1)}


def test_a_regrade_says_that_a_second_look_is_unfinished(pytester, replayer, approved_suite):
    suite = approved_suite(20)
    suite.agent.becomes(halved(suite.cases[:10], 2))
    assert pytester.runpytest("--replayer-max-turns=23").ret == 1
    assert "only a whole run can take a second look" in replayer("regrade").out
