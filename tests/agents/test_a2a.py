"""Against servers built on the official a2a-sdk, and against stand-ins for what that never sends."""

import asyncio
import base64
import json
import re
import socket
import threading

import httpx
import pytest

from pytest_replayer.base.errors import ServiceError
from tests.support.servers import Reply

pytestmark = pytest.mark.filterwarnings("ignore:Legacy A2A tracing")
A2A = 'kind = "a2a"\n'
CANCELLED = []  # the context of each task that the official server has cancelled


@pytest.fixture(scope="module")
def official():
    """One server with an agent for each binding. What the agent is told chooses how it replies."""
    pytest.importorskip("a2a")
    import uvicorn
    from a2a import helpers, types
    from a2a.server import routes
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    class Executor(AgentExecutor):
        def __init__(self):
            self.heard = {}

        async def execute(self, context, queue):
            text = context.get_user_input()
            self.heard.setdefault(context.context_id, []).append(text)
            answer = " / ".join(self.heard[context.context_id])
            if text == "message":
                return await queue.enqueue_event(
                    helpers.new_text_message(answer, context_id=context.context_id)
                )
            if not context.current_task:
                await queue.enqueue_event(helpers.new_task_from_user_message(context.message))
            task = TaskUpdater(queue, context.task_id, context.context_id)

            def remark(words):
                return task.new_agent_message([helpers.new_text_part(words)])

            await task.start_work(remark("Perhaps memory."))
            await asyncio.sleep(60 if text == "hang" else 0.02)
            if text == "fail":
                return await task.failed(remark("The model is down."))
            if text == "pause":
                await task.add_artifact([helpers.new_text_part("So far: nothing.")])
                return await task.requires_input(remark("Which cluster?"))
            if text != "silent":
                resumed = " (resumed)" if context.current_task else ""
                await task.add_artifact(
                    [helpers.new_text_part(p) for p in (answer[:2], answer[2:] + resumed)]
                )
            return await task.complete()

        async def cancel(self, context, queue):
            CANCELLED.append(context.context_id)
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    served = []
    for name, binding, version in [
        ("rpc", "JSONRPC", "1.0"),
        ("old", "JSONRPC", "0.3"),
        ("rest", "HTTP+JSON", "1.0"),
    ]:
        interface = types.AgentInterface(
            url=f"{url}/{name}/a2a", protocol_binding=binding, protocol_version=version
        )
        card = types.AgentCard(
            name=name, description="A stand-in", version="1", supported_interfaces=[interface]
        )
        handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
        served += routes.create_agent_card_routes(card, card_url=f"/{name}/.well-known/agent-card.json")
        if name == "rest":
            served += routes.create_rest_routes(handler, path_prefix="/rest/a2a")
        else:
            served += routes.create_jsonrpc_routes(handler, f"/{name}/a2a", enable_v0_3_compat=name == "old")
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=served), log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    yield url
    server.should_exit = True
    thread.join()


@pytest.fixture(params=["rpc", "rest", "old"])
def agent(request, official, agent_at):
    return agent_at(f"{official}/{request.param}", f"{A2A}timeout = 20")


def test_follow_ups_stay_in_their_context(agent):
    first, second = agent.start("a"), agent.start("b")
    turns = [first.send("task"), second.send("message"), first.send("message"), second.send("集群")]
    assert [turn.answer for turn in turns] == ["task", "message", "task / message", "message / 集群"]
    assert not any(turn.shows_calls for turn in turns)
    assert first.id != second.id


def test_a_paused_task_is_taken_up_and_a_finished_one_is_not(agent):
    conversation = agent.start("a")
    assert [conversation.send(text).answer for text in ("pause", "10842", "more")] == [
        "So far: nothing.\n\nWhich cluster?",
        "pause / 10842 (resumed)",
        "pause / 10842 / more",
    ]


@pytest.mark.parametrize(
    ("text", "problem"), [("fail", "`failed`: The model is down"), ("silent", "is empty")]
)
def test_a_task_without_a_result_is_an_error(agent, text, problem):
    with pytest.raises(ServiceError, match=problem):
        agent.start("a").send(text)


@pytest.mark.parametrize(("binding", "earlier"), [("rpc", "task"), ("rest", "task"), ("old", "pause")])
def test_a_task_that_is_too_slow_is_cancelled(official, agent_at, binding, earlier):
    agent = agent_at(f"{official}/{binding}", A2A)
    conversation = agent.start("a")
    conversation.send(earlier)
    agent.profile.timeout = 0.5
    with pytest.raises(ServiceError, match=r"within 0\.5 s") as raised:
        conversation.send("hang")
    assert "could not be cancelled" not in str(raised.value)
    assert (conversation.close(), CANCELLED.count(conversation.id)) == ("", 1)


@pytest.mark.parametrize("binding", ["rpc", "rest"])
def test_a_task_whose_id_never_came_is_looked_for_and_cancelled(official, agent_at, binding):
    profile, before = f"{A2A}timeout = 0.5\nbody = {{returnImmediately = false}}", len(CANCELLED)
    with pytest.raises(ServiceError, match=r"within 0\.5 s\.$"):
        agent_at(f"{official}/{binding}", profile).start("a").send("hang")
    assert len(CANCELLED) == before + 1


@pytest.mark.parametrize(("text", "cancellations"), [("pause", 1), ("task", 0)])
def test_only_a_task_that_still_waits_is_cancelled_at_the_end(agent, text, cancellations):
    conversation = agent.start("a")
    conversation.send(text)
    assert (conversation.close(), CANCELLED.count(conversation.id)) == ("", cancellations)


@pytest.mark.parametrize("stores", [True, False])
@pytest.mark.parametrize("binding", ["rpc", "rest"])
def test_after_a_429_the_tasks_show_whether_the_message_came(official, serve, agent_at, binding, stores):
    refused, passed_on = set(), []

    def gateway(request):
        id = re.search(rb'"messageId": "(.*?)"', request.body)
        is_refused = id and id[1] not in refused
        if stores or not is_refused:
            passed_on.extend(id.groups() if id else ())
            headers = {name: request.headers.get(name, "") for name in ("a2a-version", "content-type")}
            reply = client.request(request.method, request.path, content=request.body, headers=headers)
        if is_refused:
            refused.add(id[1])
            return Reply("busy", 429)
        return Reply(reply.content, reply.status_code)

    with httpx.Client(base_url=official, trust_env=False) as client:
        conversation = agent_at(f"{serve(gateway).url}/{binding}", A2A).start("a")
        answers = [conversation.send(text).answer for text in ("pause", "10842", "more")]
    assert answers[1:] == ["pause / 10842 (resumed)", "pause / 10842 / more"]
    assert len(passed_on) == 3


def stand_in(reply, card=None):
    def handler(request):
        if request.method == "POST":
            return reply(request) if callable(reply) else reply
        found = card or {"supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC"}]}
        return found if request.path == "/.well-known/agent-card.json" else Reply("", 404)

    return handler


def test_a_card_cannot_draw_the_token_elsewhere(serve, agent_at):
    elsewhere = serve(lambda request: {})
    parts = [{"text": "Memory?", "metadata": {"adk_thought": True}}, {"text": "Found:"}, {"data": {"n": 1}}]
    home = serve(stand_in({"result": {"parts": parts}}, {"url": f"{elsewhere.url}/rpc"}))
    conversation = agent_at(f"{home.url}/rpc", f'{A2A}token_command = "echo dummy-4711"').start("a")
    assert conversation.send("Why?").answer == 'Found:\n{"n": 1}'
    assert (home.requests[-1].path, home.requests[-1].headers["authorization"]) == (
        "/rpc",
        "Bearer dummy-4711",
    )
    assert elsewhere.requests == []
    with pytest.raises(ServiceError, match="no `contextId`"):
        conversation.send("Sure?")


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ({"error": {"code": -32603, "message": "boom"}}, "SendMessage with an error.*boom"),
        ({"result": {}}, "not an A2A task or message"),
        ([], "not an A2A task or message"),
        (Reply(fault="reset"), "broke"),
    ],
)
def test_a_broken_reply_is_named_and_not_asked_for_again(serve, agent_at, reply, problem):
    server = serve(stand_in(reply))
    with pytest.raises(ServiceError, match=problem):
        agent_at(server.url, A2A).start("a").send("Why?")
    assert sum(b"Why?" in request.body for request in server.requests) == 1


@pytest.mark.parametrize("mark", ["adk_thought", "kagent_thought", "kagent.dev/a2a/thought", "kagent_type"])
def test_marked_thinking_and_tool_traffic_are_not_the_answer(serve, agent_at, mark):
    parts = [{"text": "OOM?", "metadata": {mark: True}}, {"text": "No idea.", "metadata": {mark: False}}]
    server = serve(stand_in({"result": {"message": {"parts": parts}, "parts": parts}}))
    assert agent_at(server.url, A2A).start("a").send("Why?").answer == "No idea."


@pytest.mark.parametrize(
    "listing", [{"error": {"code": -32601}}, {"result": {"tasks": []}}, {"result": {"tasks": [{"id": "t"}]}}]
)
def test_where_no_task_shows_its_messages_only_the_prompt_is_sent_again(serve, agent_at, listing):
    answer = {"result": {"message": {"contextId": "c", "parts": [SAID]}}}
    replies = iter([Reply("busy", 429), answer, Reply("busy", 429)])
    server = serve(stand_in(lambda r: next(replies) if r.json["method"] == "SendMessage" else listing))
    conversation = agent_at(server.url, A2A).start("a")
    assert conversation.send("Why?").answer == SAID["text"]
    with pytest.raises(ServiceError, match="not sent again"):
        conversation.send("Sure?")
    assert sum(b"Sure?" in request.body for request in server.requests) == 1


def test_a_hang_times_out(serve, agent_at):
    task = {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}
    server = serve(stand_in({"result": {"task": task, **task}}))
    with pytest.raises(ServiceError, match="task t is `working`"):
        agent_at(server.url, f"{A2A}timeout = 0.2").start("a").send("Why?")


@pytest.mark.parametrize("refusal", [{"error": "busy"}, [], Reply("", 429, {"retry-after": 100})], ids=str)
def test_a_failed_cancellation_does_not_hide_the_fault_in_polling(graded, serve, refusal):
    replies = {
        "SendMessage": {"result": {"task": {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}}},
        "GetTask": {"error": "no database"},
        "CancelTask": refusal,
    }
    server = serve(stand_in(lambda request: replies[request.json["method"]]))
    result = graded(server.url, A2A, "says: OOM")
    result.expect("no database")
    result.expect("could not be cancelled")
    assert [request.json["method"] for request in server.requests if request.body] == [*replies] * 3


@pytest.mark.parametrize(
    ("card", "problem"),
    [
        (Reply("", 404), "no A2A agent card"),
        ({"name": "x"}, "not an A2A agent card"),
        ({"supportedInterfaces": [{"url": "/", "protocolBinding": "GRPC"}]}, "offers GRPC"),
    ],
)
def test_an_unusable_card_is_named(serve, agent_at, card, problem):
    with pytest.raises(ServiceError, match=problem):
        agent_at(serve(stand_in({}, card)).url, A2A).start("a")


SAID = {"text": "The disk is full."}
RESTART = {"name": "restart", "args": {"why": "memory"}}


def file_part(content, **keys):
    return {"raw": base64.urlsafe_b64encode(content).decode().rstrip("="), **keys}


def done(*parts, artifact=None, **more):
    artifacts = [{"artifactId": "a", "parts": [SAID, *parts]}, *filter(None, [artifact])]
    return {"task": {"id": "t", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": artifacts, **more}}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (done(metadata={"steps": [RESTART]}, createdAt="2024-01-02T03:04:05Z"), "met"),
        (done({"url": "/chart", "mediaType": "image/png", "filename": "chart.png"}), "met"),
        (done({"data": RESTART, "metadata": {"adk_type": "function_call"}}), "met"),
        (done({"text": "Restart?", "metadata": {"type": "reasoning"}}), "met"),
        (done(artifact={"name": "Thinking", "parts": [{"text": "Restart?"}]}), "met"),
        (
            done(status={"state": "completed", "message": {"role": "user", "parts": [{"text": "Restart?"}]}}),
            "met",
        ),
        (done({"data": {"advice": "restart"}}), "not_met"),
        (done({"data": RESTART}), "unknown"),
        (done({"kind": "file", "file": {"bytes": "UmVzdGFydA==", "mimeType": "text/markdown"}}), "not_met"),
        (done({"raw": "UmVzdGFydA==", "mediaType": "application/pdf"}), "unknown"),
        (done({"raw": "UmVzdGFydP8=", "mediaType": "text/plain"}), "unknown"),
        (done({"raw": "Restart, not base64.", "mediaType": "text/plain"}), "unknown"),
        (done({"url": "/report.md", "mediaType": "text/markdown"}), "unknown"),
        (done(file_part(json.dumps(RESTART).encode(), mediaType="application/json")), "unknown"),
        (done({"raw": "UmVzdGFydA=="}), "unknown"),
        (done({"kind": "card", "text": "Restart."}), "unknown"),
        (done({"markdown": "Restart."}), "unknown"),
        (done(artifact={"content": "Restart."}), "unknown"),
        (done(failure="the model went away"), "unknown"),
        (
            {"message": {"parts": [{"url": "/report.pdf"}]}},
            "no words. Not understood: a part of the kind `file`",
        ),
        ({"message": {"role": "ROLE_USER", "parts": [SAID]}}, "answer is empty"),
        (done(status={"state": "TASK_STATE_PAUSED"}), "ended as `paused`"),
    ],
)
def test_every_part_and_state_is_accounted_for(graded, serve, result, expected):
    server = serve(stand_in({"result": result}))
    graded(server.url, A2A, "never says: restart").expect(expected)


@pytest.mark.parametrize(
    ("text", "charset", "keys"),
    [
        ("# 原因\n内存???>>>", "utf-8-sig", {"mediaType": "text/markdown"}),
        ("内存不足", "gbk", {"mediaType": "Text/Plain; charset=GBK"}),
        ('{"cause": "OOM"}', "utf-8", {"mediaType": "application/problem+json"}),
        (f"It ran {json.dumps(RESTART)}.", "utf-8", {"filename": "REPORT.MD"}),
        ("cause: OOM", "utf-8", {"filename": "a.yml", "mediaType": "application/octet-stream"}),
    ],
)
def test_a_text_file_is_part_of_the_answer(serve, agent_at, text, charset, keys):
    server = serve(stand_in({"result": done(file_part(text.encode(charset), **keys))}))
    assert agent_at(server.url, A2A).start("a").send("Why?").answer == f"The disk is full.\n{text}"
