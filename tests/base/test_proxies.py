"""The proxy variables. `127.1` is loopback under a name that a proxy applies to."""

import base64
import logging
import os
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from pytest_replayer.base import connections
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.proxies import proxy_for
from pytest_replayer.github.git import Clone
from tests.support.servers import Reply
from tests.support.suites import write_case

PASSWORDS = ["hun#ter2", "hun@ter2", "hun/ter2", "hun%ter2", "1234/h:u?n%41", "hun%abter2", "hun[ter2] 密"]


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    monkeypatch.setattr(connections, "_idle", {})
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def remote(serve):
    return serve(lambda request: Reply("not through the proxy", 404)).url.replace("127.0.0.1", "127.1")


def basic(password):
    return "Basic " + base64.b64encode(f"me:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("written", "meant"), [*zip(PASSWORDS, PASSWORDS, strict=True), ("hun%23t", "hun#t")]
)
def test_a_password_reaches_the_proxy_as_meant_and_no_message(serve, remote, monkeypatch, written, meant):
    proxy = serve(lambda request: Reply(f"wrong: {meant} {request.headers['proxy-authorization'][6:]}", 407))
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http://", f"me:{written}@"))
    with pytest.raises(ServiceError, match=r"407.*wrong: \[REDACTED\] \[REDACTED\]$"):
        Endpoint("the judge", remote).request("GET", "/", repeatable=True)
    assert proxy.requests[0].headers["proxy-authorization"] == basic(meant)


def test_git_takes_the_same_proxy(serve, remote, monkeypatch, tmp_path):
    challenge = Reply("", 407, {"proxy-authenticate": 'Basic realm="p"'})
    proxy = serve(lambda request: Reply("", 404) if "proxy-authorization" in request.headers else challenge)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:hun#t/er@2@"))
    with pytest.raises(ServiceError) as raised:
        Clone(tmp_path, f"{remote}/a.git", "main", token="dummy-4711", author="bot")
    assert proxy.requests[-1].headers["proxy-authorization"] == basic("hun#t/er@2")
    assert "hun#" not in str(raised.value)


@pytest.fixture
def socks():
    """`socks(server)` starts a SOCKS5 proxy that leads only there. Without a server it talks nonsense."""
    proxies = []

    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def start(server=None):
        def handle(client, address, proxy):
            for answer in [b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)] if server else [b"HTTP/1.1 400 What"]:
                proxy.heard.append(client.recv(512))
                client.sendall(answer)
            if server:
                with socket.create_connection(server.server_address) as onward:
                    threading.Thread(target=relay, args=(onward, client), daemon=True).start()
                    relay(client, onward)

        proxies.append(proxy := socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle))
        proxy.daemon_threads, proxy.heard = True, []
        proxy.url = f"socks5://me:hun#ter2@127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        return proxy

    yield start
    for proxy in proxies:
        proxy.shutdown()
        proxy.server_close()


@pytest.mark.parametrize("works", [True, False])
def test_a_run_through_socks_shows_no_password(pytester, agent, socks, monkeypatch, caplog, works):
    server = agent(lambda said: "OOM, says hun#ter2").server
    proxy = socks(server if works else None)
    monkeypatch.setenv("all_proxy", proxy.url)
    monkeypatch.setenv("REPLAYER_AGENT", f"workspace:{server.url.replace('127.0.0.1', '127.1')}")
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: OOM\n")
    with caplog.at_level(logging.DEBUG):
        result = pytester.runpytest("-rA", "--showlocals", "--log-level=DEBUG", "--junitxml=junit.xml")
    result.assert_outcomes(passed=works, errors=not works)
    if works:
        assert b"hun#ter2" in proxy.heard[1]
    else:
        result.stdout.fnmatch_lines(["*through the proxy 127.0.0.1:*SOCKS5 handshake failed*"])
    written = "".join(path.read_text() for path in pytester.path.rglob("*.*") if path.is_file())
    assert "ter2" not in result.stdout.str() + result.stderr.str() + written + caplog.text


@pytest.mark.parametrize(
    ("exceptions", "origin", "is_direct"),
    [
        *((form, "https://api.corp.test:443", True) for form in ("*", "a, *", "corp.test", ".CORP.test")),
        *((form, "https://api.corp.test:443", True) for form in ("*.corp.test", "a b;api.corp.test:443")),
        *((form, "https://api.corp.test:443", False) for form in ("orp.test", "corp.test:80", "[,/,:x")),
        ("https://api.corp.test/", "https://api.corp.test:443", True),
        ("10.0.0.0/8", "http://10.2.3.4:80", True),
        ("10.0.0.0/16", "http://10.2.3.4:80", False),
        ("10.2.3.4:80", "http://10.2.3.4:80", True),
        *((form, "http://[fd00::1]:80", True) for form in ("fd00::1", "[fd00::1]", "fd00::/8")),
    ],
)
def test_no_proxy_has_many_forms(monkeypatch, exceptions, origin, is_direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128/")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert proxy_for(origin) == ("" if is_direct else "http://proxy.test:3128")  # nothing is sent
