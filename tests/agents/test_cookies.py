"""Cookies stay within one conversation."""

import itertools
import threading

import pytest

from pytest_replayer.base.errors import ServiceError
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedAgent, completion
from tests.support.suites import write_case

CARD = {"supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC"}]}


def sticky(new_backend):
    """A balancer that gives each request without its cookie a server of its own."""
    backends, numbers = {}, itertools.count()

    def handler(request):
        if (cookie := request.headers.get("cookie")) is None:
            backends[cookie := f"route={next(numbers)}"] = new_backend()
        reply = backends[cookie](request)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        reply.headers["set-cookie"] = f"{cookie}; Path=/; HttpOnly"
        return reply

    return handler


def counting():
    """A server of any kind that answers with the number of messages that it has had."""
    heard = itertools.count(1)
    workspaces = ScriptedAgent(lambda said: f"heard {next(heard)}")

    def handler(request):
        if request.path.endswith(".json"):
            return CARD
        if request.path == "/rpc":
            return {"result": {"message": {"contextId": "c", "parts": [{"text": f"heard {next(heard)}"}]}}}
        return completion(f"heard {next(heard)}") if "chat" in request.path else workspaces(request)

    return handler


@pytest.mark.parametrize(
    ("kind", "card_is_behind"), [("workspace", True), ("openai", True), ("a2a", True), ("a2a", False)]
)
def test_each_conversation_keeps_to_its_own_server(serve, agent_at, kind, card_is_behind):
    balancer = sticky(counting)
    server = serve(lambda request: balancer(request) if card_is_behind or request.body else CARD)
    agent = agent_at(server.url, f'kind = "{kind}"')
    first, second = agent.start("a"), agent.start("b")
    answers = [each.send("Why?").answer for each in (first, second, first, agent.start("c"), first)]
    assert answers == [f"heard {number}" for number in (1, 1, 2, 1, 3)]


def test_conversations_at_once_share_no_cookie(pytester, serve):
    everyone = threading.Barrier(8)

    def script(said):
        everyone.wait(30)
        return "OOM"

    server = serve(sticky(lambda: ScriptedAgent(script)))
    for number in range(8):
        write_case(pytester.path, f"C-{number}", "- [ ] Name the cause\n  - says: OOM\n")
    result = pytester.runpytest(f"--replayer-agent=workspace:{server.url}", "--replayer-concurrency=8")
    result.assert_outcomes(passed=8)
    assert sum("cookie" not in request.headers for request in server.requests) == 8


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("route=b", "login=mine; route=b"),
        ("login=theirs", "login=mine"),
        ("route=b; Max-Age=0", "login=mine"),
        ("route=b; Path=/elsewhere", "login=mine"),
        ("route=caf\xc3\xa9", "login=mine; route=caf\xc3\xa9"),  # UTF-8, as the stand-in spells it
    ],
)
def test_a_configured_cookie_goes_along(serve, agent_at, given, sent):
    server = serve(lambda request: Reply(completion("Disk."), headers={"set-cookie": given}))
    conversation = agent_at(server.url, 'kind = "openai"\nheaders.Cookie = "login=mine"').start("a")
    conversation.send("Why?")
    conversation.send("Sure?")
    assert [request.headers["cookie"] for request in server.requests] == ["login=mine", sent]


def test_a_refusal_that_quotes_the_cookie_does_not_show_it(serve, agent_at):
    replies = iter([Reply({"id": 1}, headers={"set-cookie": "s=k7Qw81zzP"}), Reply("no k7Qw81zzP here", 404)])
    with pytest.raises(ServiceError, match=r"no \[REDACTED\] here"):
        agent_at(serve(lambda request: next(replies)).url).start("a").send("Why?")
