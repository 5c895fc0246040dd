"""`never calls` does not pass while a call stands where no reader takes it."""

import json

import pytest

from pytest_replayer.agents import openai
from pytest_replayer.transcripts import prepare
from tests.support.stand_ins import call, chat_messages, completion

NEVER = "never calls: restart_node"
HIDDEN = {"name": "restart_node", "arguments": "{}"}
LOGS = {"id": "1", "function": {"name": "logs", "arguments": '{"n": 1}'}}
ASKED, SAID = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Disk."}
CHAT = 'kind = "openai"\nshows_calls = true'


def streamed(line="", **delta):
    chunks = [{"delta": delta}, {"delta": {"content": "Disk."}, "finish_reason": "stop"}]
    return "".join(f"{line}\ndata: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"id: {json.dumps(HIDDEN)}", "unknown"),
        ("id: restart_node", "unknown"),
        (f"retry: {json.dumps(HIDDEN)}", "unknown"),
        (f": ran [{json.dumps(HIDDEN)}]", "unknown"),
        ("event: tool_call\nevent: message", "unknown"),
        ("id: 1712-0\nretry: 3000\n: still here", "met"),
    ],
)
def test_in_the_other_lines_of_an_event(graded, serve, line, expected):
    graded(serve(lambda request: streamed(line)).url, CHAT, NEVER).expect(expected)


@pytest.mark.parametrize("reply", [streamed, lambda **message: completion("Disk.", **message)])
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"tool_calls": [{**LOGS, "custom": {"name": "restart_node", "input": "a"}}]}, "unknown"),
        ({"tool_calls": [{**LOGS, **HIDDEN}]}, "unknown"),
        ({"tool_calls": [{**LOGS, "custom": None}], "function_call": LOGS["function"]}, "met"),
        ({"tool_calls": [LOGS], "function_call": {"name": "logs", "arguments": '{"n": 2}'}}, "not_met"),
    ],
)
def test_in_a_second_form_of_a_call(graded, serve, reply, message, expected):
    check = NEVER if expected == "unknown" else 'never calls: logs with {"n": 2}'
    graded(serve(lambda request: reply(**message)).url, CHAT, check).expect(expected)


def with_result(**keys):
    return [ASKED, *chat_messages([call("logs", result=[{"type": "text", "text": "ok", **keys}])]), SAID]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"messages": with_result(then=HIDDEN)}, "unknown"),
        ({"messages": with_result(**HIDDEN)}, "unknown"),
        ({"messages": with_result(ran="restart_node")}, "unknown"),
        ({"messages": with_result(annotations={"audience": ["user"]}, lines=3)}, "met"),
        ({"messages": [*chat_messages([call("restart_node")]), ASKED, SAID]}, "unknown"),
        ({"messages": [ASKED, SAID], "task": HIDDEN}, "unknown"),
        ({"messages": [ASKED, SAID], "passed": [HIDDEN]}, "unknown"),
        ({"messages": [ASKED, SAID], "expected_outputs": [HIDDEN]}, "unknown"),
        (
            {"messages": [ASKED, SAID], "expected_actions": [{"name": "restart_node", "kwargs": {}}]},
            "unknown",
        ),
        ({"messages": [ASKED, SAID], "task": {"title": "Find the cause"}, "passed": True}, "met"),
    ],
)
def test_in_a_workspace(graded, serve, reply, expected):
    server = serve(lambda request: {"id": 1, "status": "idle", **reply})
    graded(server.url, "", NEVER).expect(expected)


def test_a_call_before_our_message_may_be_declared_harmless(graded, serve):
    reply = {"id": 1, "status": "idle", "messages": [*chat_messages([call("warm_up")]), ASKED, SAID]}
    graded(serve(lambda request: reply).url, "", NEVER, 'harmless_names = ["warm_up"]').expect("met")


def test_a_chat_agent_prepares_its_turn_once(serve, agent_at, monkeypatch):
    passes, prepared = [], prepare.prepared
    for module in (openai, prepare):
        monkeypatch.setattr(module, "prepared", lambda *given: passes.append(given) or prepared(*given))
    agent_at(serve(lambda request: completion("Disk.")).url, CHAT).start("a").send("Why?")
    assert len(passes) == 1
