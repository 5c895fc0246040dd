"""A 429 or a 503 does not prove that a message was not stored."""

import itertools
import threading

import pytest

from pytest_replayer.agents import workspace
from pytest_replayer.base.errors import ServiceError
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedAgent, completion

BUSY = [Reply("busy", 429), Reply("busy", 503, {"Retry-After": "0"}), Reply("busy", 503)]


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(workspace, "GRACE_SECONDS", 0.01)


def is_message(request):
    return request.method == "POST" and request.path.endswith("/messages")


def refusing(agent, busy, *, stores):
    """The agent behind a gateway that lets only each third message's answer through."""
    count = itertools.count(1)

    def handler(request):
        if not is_message(request) or next(count) % 3 == 0:
            return agent(request)
        if stores:
            agent(request)
        return busy

    return handler


@pytest.mark.parametrize(
    ("busy", "stores"), [*((busy, True) for busy in BUSY), *((busy, False) for busy in BUSY[:2])]
)
def test_each_message_arrives_once_and_gets_its_verdict(graded, serve, busy, stores):
    agent = ScriptedAgent(lambda said: "Disk." if len(said) == 2 else "Memory.")
    url = serve(refusing(agent, busy, stores=stores)).url
    graded(url, "", "says: Disk", settings="follow_ups = 1").expect("met")
    assert {len(said) for said in agent.conversations} == {2}
    assert all(first != second for first, second in agent.conversations)


def lagging(agent, busy):
    """It stores and refuses the first message, and hides it until a second one comes."""
    posts = []

    def handler(request):
        reply = agent(request)
        if is_message(request):
            posts.append(request)
            return busy if len(posts) == 1 else reply
        return {"status": "idle", "messages": []} if request.method == "GET" and len(posts) < 2 else reply

    return handler


@pytest.mark.parametrize(
    ("busy", "problem", "copies"), [(BUSY[2], "not sent again", 1), (BUSY[0], "has our message twice", 2)]
)
def test_a_message_that_shows_too_late_gives_no_verdict(serve, agent_at, busy, problem, copies):
    agent = ScriptedAgent(lambda said: "Disk.")
    with pytest.raises(ServiceError, match=problem):
        agent_at(serve(lagging(agent, busy)).url).start("a").send("Why?")
    assert agent.conversations == [["Why?"] * copies]


def test_a_message_that_shows_twice_in_other_words_gives_no_verdict(serve, agent_at):
    twice = {**REWORDED, "messages": REWORDED["messages"] * 2}
    handler = lagging(lambda request: twice if request.method == "GET" else {"id": 1}, BUSY[0])
    with pytest.raises(ServiceError, match="has our message twice"):
        agent_at(serve(handler).url).start("a").send("Why?")


@pytest.mark.parametrize("stores", [True, False])
def test_a_follow_up_may_repeat_an_earlier_message(serve, agent_at, stores):
    agent = ScriptedAgent(lambda said: f"Answer {len(said)}.")
    conversation = agent_at(serve(refusing(agent, BUSY[0], stores=stores)).url).start("a")
    assert [conversation.send("Why?").answer for _ in range(3)] == ["Answer 1.", "Answer 2.", "Answer 3."]
    assert agent.conversations == [["Why?"] * 3]


@pytest.mark.parametrize("meanwhile", [["starting", "starting", "idle"], ["new"]])
def test_a_status_alone_is_no_sign_that_the_message_came(serve, agent_at, meanwhile):
    agent = ScriptedAgent(lambda said: "Disk.")
    gateway = refusing(agent, BUSY[0], stores=False)
    statuses = itertools.chain(meanwhile, itertools.repeat(meanwhile[-1]))

    def handler(request):
        is_early = request.method == "GET" and not agent.conversations[0]
        return {"status": next(statuses), "messages": []} if is_early else gateway(request)

    assert agent_at(serve(handler).url).start("a").send("Why?").answer == "Disk."
    assert agent.conversations == [["Why?"]]


def showing(serve, *states):
    states = itertools.chain(states, itertools.repeat(states[-1]))
    return serve(lambda r: next(states) if r.method == "GET" else BUSY[0] if is_message(r) else {"id": 1})


REWORDED = {
    "status": "idle",
    "messages": [{"role": "user", "content": "[masked]"}, {"role": "assistant", "content": "Disk."}],
}


@pytest.mark.parametrize(
    ("last", "toml"), [(REWORDED, ""), ({"status": "idle", "text": "Disk."}, 'api.answer = "text"')]
)
def test_a_message_may_show_only_after_an_outage_and_the_work(serve, agent_at, last, toml):
    server = showing(serve, *[Reply("", 502)] * 6, *[{"status": "running"}] * 4, last)
    assert agent_at(server.url, toml).start("a").send("Why?").answer == "Disk."
    assert sum(map(is_message, server.requests)) == 1


def test_other_words_that_may_be_an_example_are_neither_graded_nor_repeated(serve, agent_at):
    server = showing(serve, REWORDED)
    with pytest.raises(ServiceError, match="not sent again"):
        agent_at(server.url).start("a").send("Why?")
    assert sum(map(is_message, server.requests)) == 1


ANSWER = 'api.answer = "choices[0].message.content"\n'
HISTORY = 'api.read = false\napi.create = false\napi.send = {path = "/", body = {chat = "{history}"}}'


@pytest.mark.parametrize("busy", BUSY[:2])
@pytest.mark.parametrize("toml", ['kind = "openai"', ANSWER + HISTORY])
def test_an_agent_that_keeps_no_conversation_is_asked_again(serve, agent_at, busy, toml):
    replies = itertools.cycle([busy, busy, completion("Disk.")])
    conversation = agent_at(serve(lambda request: next(replies)).url, toml).start("a")
    assert [conversation.send(text).answer for text in ("Why?", "Sure?")] == ["Disk."] * 2


@pytest.mark.parametrize("busy", BUSY[:2])
@pytest.mark.parametrize(
    "toml", ["api.read = false", "api.read = false\napi.create = false", 'api.status = ""']
)
def test_where_nobody_can_look_no_workspace_gets_a_message_twice(serve, agent_at, busy, toml):
    ids, replies, heard = itertools.count(), iter([busy, busy, completion("Disk."), busy]), []

    def handler(request):
        if is_message(request):
            heard.append((request.path.split("/")[3], request.json["content"]))
            return next(replies)
        if request.method == "GET":
            return completion("Disk.") if len(heard) > 2 else {}
        return {"id": next(ids)}

    conversation = agent_at(serve(handler).url, ANSWER + toml).start("a")
    assert conversation.send("Why?").answer == "Disk."
    with pytest.raises(ServiceError, match=r"busy\n.* not sent again"):
        conversation.send("Sure?")
    assert heard[2:] == [(conversation.id, "Why?"), (conversation.id, "Sure?")]
    assert len(set(heard)) == 4


@pytest.mark.parametrize("toml", ["", 'kind = "openai"'])
def test_a_message_never_meets_a_connection_that_the_server_is_closing(serve, agent_at, toml):
    agent, used = ScriptedAgent(lambda said: "Disk."), set()

    def handler(request):
        if threading.current_thread() in used:  # the stand-in has a thread for each connection
            return Reply(fault="reset")
        used.add(threading.current_thread())
        return completion("Disk.") if toml else agent(request)

    conversation = agent_at(serve(handler).url, toml).start("a")
    assert [conversation.send(text).answer for text in ("Why?", "Sure?")] == ["Disk."] * 2
