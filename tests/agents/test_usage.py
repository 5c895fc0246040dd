"""Each turn of each kind of agent counts its own tokens and cost, and no earlier turn's."""

import json
import sys

import pytest

from pytest_replayer import Message, Transcript, Usage
from pytest_replayer.agents.python import from_fixture
from tests.support.servers import Reply

SAID = {"role": "assistant", "content": "The disk is full."}


def used(turns=1):
    return {"prompt_tokens": 100 * turns, "completion_tokens": 20 * turns, "cost": 0.1 * turns}


def expect_equal_turns(agent, cost=0.1):
    conversation = agent.start("Replay")
    turns = [conversation.send(text).usage for text in ("Why?", "Look again.", "And again.")]
    conversation.close()
    assert [(usage.tokens, usage.cost) for usage in turns] == [(120, cost)] * 3


def stream(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


COMPLETION = {"choices": [{"message": SAID, "finish_reason": "stop"}]}
DELTA = {"choices": [{"delta": SAID, "finish_reason": "stop"}]}
TOKENS = used() | {"cost": None}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(COMPLETION | {"usage": used()}),
        Reply(COMPLETION | {"usage": TOKENS}, headers={"x-litellm-response-cost": "1e-01"}),
        Reply(stream(DELTA | {"usage": {"prompt_tokens": 100}}, {"choices": [], "usage": used()})),
        Reply(stream(DELTA | {"x_groq": {"usage": TOKENS}}, {"choices": [], "cost": "0.1"})),
    ],
)
def test_chat_completions(agent_at, serve, reply):
    expect_equal_turns(agent_at(serve(lambda request: reply).url, 'kind = "openai"'))


NO_READ = "api.read = false\n"


@pytest.mark.parametrize(
    ("profile", "on_message", "figures"),
    [
        ("", {"usage": used()}, lambda turns: {}),
        ("", {}, lambda turns: {"usage": used(turns)}),
        ("", {"usage": used()}, lambda turns: {"usage": used(turns)}),
        ("api.usage_is_total = false", {}, lambda turns: {"usage": used()}),
        (NO_READ, {"usage": used()}, lambda turns: {}),
        (NO_READ, {}, lambda turns: {"metadata": {"costs": used()}}),
        (NO_READ + 'api.answer = "messages[-1].content"', {}, lambda turns: {"usage": used()}),
        (NO_READ + "api.usage_is_total = true", {}, lambda turns: {"usage": used(turns)}),
        (
            'api.usage = "{tokens: bill.units, cost: bill.usd}"',
            {},
            lambda turns: {"bill": {"units": 120 * turns, "usd": 0.1 * turns}},
        ),
    ],
)
def test_workspaces(agent_at, serve, profile, on_message, figures):
    messages = []

    def workspace(request):
        if request.method == "POST" and "content" in request.json:
            messages.extend([{"role": "user", "content": request.json["content"]}, SAID | on_message])
        return {"id": "w", "status": "idle", "messages": messages} | figures(len(messages) // 2)

    agent = agent_at(serve(workspace).url, profile)
    expect_equal_turns(agent)
    if "read" in agent.api.requests:
        assert not agent.read("w").gaps


def test_a2a(agent_at, serve):
    def step(id):
        counts = {"promptTokenCount": 50, "candidatesTokenCount": 10}
        return {"role": "agent", "messageId": id, "parts": [], "metadata": {"adk_usage_metadata": counts}}

    def a2a(request):
        if request.method == "GET":
            return {"protocolVersion": "0.3.0", "url": server.url}
        task = {"kind": "task", "id": "t", "contextId": "c", "status": {"state": "completed"}}
        task["artifacts"] = [{"parts": [{"kind": "text", "text": "The disk is full."}]}]
        task["history"] = [step("earlier"), {"role": "user"}, step("1"), step("2"), step("2")]
        return {
            "jsonrpc": "2.0",
            "id": request.json["id"],
            "result": task | {"metadata": step("2")["metadata"]},
        }

    server = serve(a2a)
    expect_equal_turns(agent_at(server.url, 'kind = "a2a"'), cost=0)


@pytest.mark.parametrize(("thread", "turns"), [("'same'", "n"), ("str(n)", "1")])
def test_codex_whether_resumed_or_not(agent_at, tmp_path, thread, turns):
    (tmp_path / "agent.py").write_text(f"""
import json, os
os.mkdir(f"turn-{{len(os.listdir())}}")
n = len(os.listdir())
print(json.dumps({{"type": "thread.started", "thread_id": {thread}}}))
print(json.dumps({{"type": "item.completed", "item": {{"type": "agent_message", "text": "Disk."}}}}))
print(json.dumps({{"type": "turn.completed", "usage": {{"input_tokens": 120 * {turns}}}}}))
""")
    command = json.dumps(f'"{sys.executable}" -S agent.py')
    expect_equal_turns(agent_at("", f'kind = "command"\ncommand = {command}'), cost=0)


@pytest.mark.parametrize(("version", "are_totals"), [("2.1.99", False), ("2.1.277", True), ("2.2.0", True)])
def test_claude_code_whether_it_carries_totals_on_or_not(settings_from, version, are_totals):
    def answer(messages):
        turns = len(messages) // 2 + 1 if are_totals else 1
        spent = {"model": {"inputTokens": 120 * turns, "costUSD": 0.1 * turns}}
        return [
            {"type": "system", "subtype": "init", "session_id": "s", "claude_code_version": version},
            {
                "type": "result",
                "subtype": "success",
                "session_id": "s",
                "result": "Disk.",
                "modelUsage": spent,
            },
        ]

    expect_equal_turns(from_fixture(answer, settings_from()))


class Keeping:
    """An agent that keeps its conversation, and gives what `reply` makes of all that it was asked."""

    def __init__(self, reply):
        self.reply, self.asked = reply, []

    def start(self, title):
        return self

    def send(self, text):
        self.asked.append(text)
        return self.reply(self.asked)


def whole_transcript(asked):
    messages = [m for text in asked for m in (Message("user", text), Message("assistant", "Disk."))]
    return Transcript(messages, usage=Usage(1, 120 * len(asked), cost=0.1 * len(asked)))


def whole_list(asked):
    return [m for text in asked for m in ({"role": "user", "content": text}, SAID | {"usage": used()})]


@pytest.mark.parametrize(
    "agent",
    [
        Keeping(whole_transcript),
        Keeping(lambda asked: whole_transcript(asked[-1:])),
        Keeping(whole_list),
        Keeping(lambda asked: whole_list(asked[-2:])),
        lambda messages: [*messages, SAID | {"usage": used()}],
        lambda messages: {"messages": [*messages, SAID], "usage": used()},
        lambda messages: Transcript([Message("assistant", "Disk.")], usage=Usage(1, 100, 20, 0, 0.1)),
    ],
)
def test_python(settings_from, agent):
    expect_equal_turns(from_fixture(agent, settings_from()))
