"""A turn goes on through an outage, for a workspace and for an A2A task alike."""

import gzip
import itertools
import threading
from types import SimpleNamespace

import pytest

from pytest_replayer.agents import polling, workspace
from pytest_replayer.base import http
from pytest_replayer.base.errors import ServiceError
from tests.support.servers import Reply

ASKED, SAID = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Disk."}
PAGE = "<html>Bad gateway</html>"


def task(state, **more):
    return {"id": "t", "status": {"state": state}, **more}


KINDS = {
    "workspace": SimpleNamespace(
        working={"status": "running", "messages": [ASKED]}, done={"status": "idle", "messages": [ASKED, SAID]}
    ),
    "a2a": SimpleNamespace(
        working={"result": task("working")},
        done={"result": task("completed", artifacts=[{"parts": [{"text": "Disk."}]}])},
    ),
}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Polling's time passes only in its pauses, and at once."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + max(seconds, 0.5))
    monkeypatch.setattr(polling, "time", clock)
    monkeypatch.setattr(http, "pause", clock.sleep)
    return clock


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def reading(serve):
    """An agent of either kind whose reads give these replies in turn, and then the last one for ever."""

    def start(*replies):
        replies = itertools.chain(replies, itertools.repeat(replies[-1]))

        def handler(request):
            if request.path.endswith(".json"):
                return {"supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC"}]}
            if request.method == "POST" and b"GetTask" not in request.body:
                return {"id": 7, "result": {"task": task("working")}}
            reply = next(replies)
            return reply() if callable(reply) else reply

        return serve(handler).url

    return start


def test_every_passing_fault_is_outlasted(graded, reading, kind, monkeypatch):
    monkeypatch.setattr(polling, "LONGEST_READ_SECONDS", 0.2)
    over = threading.Event()
    faults = [
        *[Reply(PAGE, 502)] * 8,
        *(Reply("", status) for status in (408, 429, 500, 503, 504, 522)),
        Reply("", 503, {"Retry-After": "3600"}),
        Reply(fault="reset"),
        Reply(KINDS[kind].done, fault="half"),
        *(Reply(body) for body in (PAGE, "", '{"status": "idle", "mess', '{"a": "慢'.encode()[:-1])),
        Reply(gzip.compress(b"{}")[:-9], headers={"content-encoding": "gzip"}),
        lambda: over.wait(5),
    ]
    url = reading(KINDS[kind].working, *faults, KINDS[kind].done)
    graded(url, f'kind = "{kind}"', "says: Disk").expect("met")
    over.set()


def test_an_internal_error_of_json_rpc_passes_too(agent_at, reading):
    url = reading({"error": {"code": -32603, "message": "no database"}}, KINDS["a2a"].done)
    assert agent_at(url, 'kind = "a2a"').start("a").send("Why?").answer == "Disk."


def test_retry_after_is_honoured(agent_at, reading, kind, clock):
    url = reading(*[Reply("", 429, {"Retry-After": "40"})] * 6, KINDS[kind].done)
    assert agent_at(url, f'kind = "{kind}"').start("a").send("Why?").answer == "Disk."
    assert 240 <= clock.now < 260


def test_an_outage_ends_at_the_turn_s_timeout_and_is_named(agent_at, reading, kind, clock):
    url = reading(KINDS[kind].working, Reply("", 500), Reply(PAGE, 502))
    with pytest.raises(ServiceError, match=r"within 20 s \(.* is `\w+ing`\).*last fault.*502.*Bad gateway"):
        agent_at(url, f'kind = "{kind}"\ntimeout = 20').start("a").send("Why?")
    assert 20 <= clock.now < 23


@pytest.mark.parametrize("status", [401, 404])
def test_a_lasting_refusal_ends_the_turn_at_once(agent_at, reading, kind, status):
    url = reading(Reply("", 502), Reply("no", status), KINDS[kind].done)
    with pytest.raises(ServiceError, match=f"answered {status}"):
        agent_at(url, f'kind = "{kind}"').start("a").send("Why?")


def test_an_outage_does_not_use_up_the_grace_of_a_lagging_workspace(agent_at, reading):
    states, lagging = KINDS["workspace"], {"status": "idle", "messages": [ASKED]}
    pause = Reply("", 503, {"Retry-After": 10 * workspace.GRACE_SECONDS})
    url = reading(states.working, *[pause] * 6, {**lagging, "status": "done"}, lagging, states.done)
    assert agent_at(url).start("a").send("Why?").answer == "Disk."


def test_a_path_that_only_ever_gives_a_page_does_not_take_the_whole_timeout(agent_at, reading, clock):
    with pytest.raises(ServiceError, match="did not answer in JSON"):
        agent_at(reading(PAGE)).start("a").send("Why?")
    assert clock.now < 60
