"""Many threads, one origin: no request may lose its connection to another."""

import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import httpcore
import httpx
import pytest

from pytest_replayer.base import connections, http
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from tests.support.suites import write_case

PATIENCE = 30  # seconds after which a test that waits for something that never comes fails
LONG_REPLY = "x" * 1_000_000  # more than arrives with the headers


@pytest.fixture
def race(serve, monkeypatch):
    """Gives the reply to a request whose connection another request finds expired at the worst moment.

    httpcore's pool hands out an idle connection, which stays idle until the request starts. Meanwhile any
    other request of that pool may decide to close it.
    """
    endpoint = Endpoint("the agent", serve(lambda request: LONG_REPLY).url)
    assigned, may_start, started, other_done = (threading.Event() for _ in range(4))
    held = []
    handle_request = httpcore.HTTPConnection.handle_request

    def handle_slowly(connection, request):
        if request.url.target != b"/victim":
            return handle_request(connection, request)
        held.append(connection)
        assigned.set()
        assert may_start.wait(PATIENCE)
        response = handle_request(connection, request)
        started.set()
        assert other_done.wait(PATIENCE)
        return response

    def has_expired(connection):
        if connection not in held or may_start.is_set():
            return False
        may_start.set()  # as if this thread lost its turn between deciding and closing
        return started.wait(PATIENCE)

    monkeypatch.setattr(httpcore.HTTPConnection, "handle_request", handle_slowly)
    monkeypatch.setattr(httpcore.HTTPConnection, "has_expired", has_expired)

    def run():
        endpoint.request("POST", "/first", repeatable=False)
        with ThreadPoolExecutor() as threads:
            victim = threads.submit(endpoint.request, "POST", "/victim", repeatable=False)
            assert assigned.wait(PATIENCE)
            endpoint.request("POST", "/other", repeatable=False)
            may_start.set()
            other_done.set()
            return victim.result().text

    return run


def test_no_request_closes_the_connection_of_another(race):
    assert race() == LONG_REPLY


def test_the_same_race_breaks_a_shared_client(race, monkeypatch):
    with httpx.Client(trust_env=False) as shared:
        monkeypatch.setattr(http, "borrow_client", lambda *where, fresh: nullcontext(shared))
        with pytest.raises(ServiceError, match="the connection to the agent broke"):
            race()


def test_a_connection_serves_one_request_at_a_time_and_is_used_again(serve, monkeypatch):
    monkeypatch.setattr(connections, "KEEP_ALIVE_SECONDS", PATIENCE)
    handlers = set()  # the stand-in has a thread for each connection
    endpoint = Endpoint("the agent", serve(lambda request: handlers.add(threading.current_thread())).url)
    with connections.borrow_client(endpoint.origin) as a, connections.borrow_client(endpoint.origin) as b:
        assert a is not b
    for _ in range(3):
        endpoint.request("GET", "/", repeatable=True)
    assert len(handlers) == 1


def test_256_conversations_at_once_lose_no_request(pytester, agent):
    everyone = threading.Barrier(256)

    def script(said):
        everyone.wait(2 * PATIENCE)
        return "OOM"

    told = agent(script)
    prompts = [f"case {number:03}" for number in range(512)]
    for number, prompt in enumerate(prompts):
        write_case(pytester.path, f"C-{number:03}", "- [ ] Name the cause\n  - says: OOM\n", prompt=prompt)
    pytester.runpytest_subprocess("--replayer-concurrency=256").assert_outcomes(passed=512)
    assert sorted(told.conversations) == [[prompt] for prompt in prompts]
    assert sum(request.method == "POST" for request in told.server.requests) == 2 * 512  # create and send


def test_certificates_are_loaded_once_and_only_for_https(serve, monkeypatch):
    loads = []
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *where: loads.append(where))
    connections._tls_context.cache_clear()
    plain = serve(lambda request: {}).url
    secure = plain.replace("http", "https")  # nothing is sent to it
    try:
        with connections.borrow_client(plain):
            assert loads == []
        with connections.borrow_client(secure), connections.borrow_client(secure):
            assert len(loads) == 1
    finally:
        connections._tls_context.cache_clear()
