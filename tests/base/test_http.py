import gzip
import itertools
import logging
import socket
import threading
import time
import tracemalloc
import zlib
from contextlib import suppress
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from pytest_replayer.base import connections, http
from pytest_replayer.base.errors import AuthError, ServiceError, SettingsError
from pytest_replayer.base.http import Endpoint
from tests.support.servers import Reply

PACKERS = {
    "gzip": lambda plain: gzip.compress(plain[:2]) + gzip.compress(plain[2:], 1),
    "X-Gzip": lambda plain: gzip.compress(plain, 1),
    "deflate": lambda plain: zlib.compress(plain, 1),
    "identity, deflate": lambda plain: zlib.compress(plain, 1, wbits=-15),
}
TOKEN = "dummy-token-4711"
AMBIGUOUS = [
    pytest.param(Reply(fault="reset"), id="reset"),
    pytest.param(Reply({"ok": True}, fault="half"), id="half a body"),
    pytest.param(Reply("oops", 500), id="500"),
    pytest.param(Reply("oops", 503), id="503 without Retry-After"),
]


@pytest.fixture
def replying(serve):
    """A server that gives these replies in turn, and then the last one for ever."""

    def start(*replies):
        server = serve(lambda request: replies[min(len(server.requests), len(replies)) - 1])
        return server

    return start


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(http, "pause", seconds.append)
    return seconds


def remote_name(server):
    """The same stand-in, under a name that does not look like loopback."""
    return server.url.replace("127.0.0.1", "127.1")


def post(server, *, repeatable=False, **options):
    endpoint = Endpoint("the agent", server.url, {"Authorization": f"Bearer {TOKEN}"})
    return endpoint.request("POST", "/ask", {"text": "慢"}, repeatable=repeatable, **options)


@pytest.mark.parametrize("fault", AMBIGUOUS)
def test_a_repeatable_request_recovers(replying, fault):
    server = replying(fault, fault, {"ok": True})
    assert post(server, repeatable=True).json() == {"ok": True}
    assert [request.json for request in server.requests] == [{"text": "慢"}] * 3


@pytest.mark.parametrize("fault", AMBIGUOUS)
def test_what_may_have_arrived_is_never_sent_twice(replying, fault):
    server = replying(fault, {"ok": True})
    with pytest.raises(ServiceError) as raised:
        post(server)
    assert raised.value.maybe_arrived
    assert len(server.requests) == 1


def test_a_timeout_is_not_repeated(serve):
    release = threading.Event()
    server = serve(lambda request: release.wait(5))
    with pytest.raises(ServiceError, match=r"did not answer within 0\.3 s") as raised:
        post(server, timeout=0.3)
    release.set()
    assert raised.value.maybe_arrived
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured_even_for_a_message(replying, waits, status):
    busy = Reply("busy", status, {"Retry-After": "7"})
    assert post(replying(busy, busy, {"ok": True})).status_code == 200
    assert waits == [7, 7]


def test_retry_after_may_be_a_date(replying, waits):
    post(replying(Reply("", 429, {"Retry-After": formatdate(time.time() + 100, usegmt=True)}), {}))
    assert waits == [pytest.approx(100, abs=10)]


@pytest.mark.parametrize("value", ["soon", "-5", "1,5", ""])
def test_an_unreadable_retry_after_falls_back_to_growing_waits(replying, waits, value):
    with pytest.raises(ServiceError, match=f"429.*tried {http.ATTEMPTS} times") as raised:
        post(replying(Reply("slow down", 429, {"Retry-After": value})))
    assert len(waits) == http.ATTEMPTS - 1
    assert waits == sorted(set(waits))
    assert not raised.value.maybe_arrived


def test_an_hour_s_wait_is_an_error_at_once(replying, waits):
    with pytest.raises(ServiceError, match="429"):
        post(replying(Reply("quota", 429, {"Retry-After": "3600"})))
    assert waits == []


def test_a_refused_connection_is_tried_again_and_named(waits):
    with socket.socket() as ours:  # bound and not listening, so nobody else can be there
        ours.bind(("127.0.0.1", 0))
        endpoint = Endpoint("the agent", f"http://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(ServiceError, match=r"cannot reach the agent.*Is it running") as raised:
            endpoint.request("POST", "/ask", {}, repeatable=False)
    assert len(waits) == http.ATTEMPTS - 1
    assert not raised.value.maybe_arrived


@pytest.mark.parametrize("status", [401, 403])
def test_a_rejected_token_is_not_tried_again_or_shown(replying, status):
    server = replying(Reply(f"{TOKEN} is \x1b[31mwrong", status))
    with pytest.raises(AuthError, match=r"\[REDACTED\] is wrong"):
        post(server, repeatable=True)
    assert len(server.requests) == 1


def test_a_redirect_is_not_followed(replying):
    elsewhere = replying({})
    with pytest.raises(ServiceError, match=f"307.*{elsewhere.url}"):
        post(replying(Reply("", 307, {"Location": elsewhere.url})), repeatable=True)
    assert elsewhere.requests == []


def test_the_token_goes_only_to_its_origin(replying):
    home, elsewhere = replying({}), replying({})
    endpoint = Endpoint("the agent", home.url, {"Authorization": f"Bearer {TOKEN}"})
    with pytest.raises(ServiceError, match="is not at the address of the agent"):
        endpoint.request("GET", f"{elsewhere.url}/page", repeatable=True)
    endpoint.request("GET", elsewhere.url.removeprefix("http:"), repeatable=True)
    endpoint.request("GET", f"{home.url}/page", repeatable=True)
    Endpoint("the judge", elsewhere.url).request("GET", "/", repeatable=True)
    assert [r.headers.get("authorization") for r in home.requests] == [f"Bearer {TOKEN}"] * 2
    assert [r.headers.get("authorization") for r in elsewhere.requests] == [None]


def test_cookies_do_not_tie_requests_together(replying):
    server = replying(Reply({}, headers={"Set-Cookie": "session=1"}))
    post(server)
    post(server)
    assert "cookie" not in server.requests[1].headers


def test_the_base_s_query_is_sent_but_not_logged(replying, caplog):
    server = replying({})
    with caplog.at_level(logging.DEBUG):
        Endpoint("the agent", f"{server.url}/v1/?code={TOKEN}").request("GET", "/x?page=2", repeatable=True)
    assert server.requests[0].path == f"/v1/x?code={TOKEN}&page=2"
    assert caplog.text
    assert TOKEN not in caplog.text


def test_credentials_in_the_address_are_sent_and_a_path_may_be_chinese(replying):
    server = replying({})
    Endpoint("the agent", server.url.replace("//", "//ci:p%40ss@")).request("GET", "/诊 断", repeatable=True)
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == (
        "/%E8%AF%8A%20%E6%96%AD",
        "Basic Y2k6cEBzcw==",
    )


def test_the_configured_proxy_is_used_except_for_loopback(replying, monkeypatch):
    proxy, direct = replying({}), replying({})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    elsewhere = remote_name(direct)
    Endpoint("the agent", elsewhere).request("GET", "/x", repeatable=True)
    post(direct)
    assert [request.path for request in proxy.requests] == [f"{elsewhere}/x"]
    assert len(direct.requests) == 1


def test_a_reply_past_the_limit_is_refused_once(replying, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1_000_000)
    server = replying("x" * 1_000_000, "x" * 1_000_001)
    assert len(post(server).content) == 1_000_000
    with pytest.raises(ServiceError, match="over 1 MB"):
        post(server, repeatable=True)
    assert len(server.requests) == 2


def test_a_login_page_is_not_json(replying):
    with pytest.raises(ServiceError, match="did not answer in JSON: <html>Sign in"):
        post(replying("<html>Sign in</html>")).json()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8000",
        "ftp://localhost",
        "http://",
        "http://localhost:port",
        "http://a..b",
        "http://a:99999",
    ],
)
def test_a_wrong_address_is_named(url):
    with pytest.raises(SettingsError, match="is not an address"):
        Endpoint("the agent", url)


def test_a_header_with_a_line_break_is_refused():
    with pytest.raises(SettingsError, match="line break"):
        Endpoint("the agent", "http://localhost", {"X-Team": "a\r\nX-Admin: yes"})


@pytest.mark.parametrize(
    "value", ["socks4://me:hunter2@{}", "ftp://me:hunter2@{}", "http://me:hunter2@{}port"]
)
def test_an_unusable_proxy_is_named_without_its_password(replying, monkeypatch, value):
    server = replying({})
    monkeypatch.setenv("http_proxy", value.format(server.url.removeprefix("http://")))
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(SettingsError, match="HTTP_PROXY is not the address of an HTTP or SOCKS5") as raised:
        Endpoint("the agent", remote_name(server)).request("GET", "/", repeatable=True)
    assert "hunter2" not in str(raised.value)
    assert server.requests == []


def test_proxy_settings_that_do_not_apply_do_no_harm(replying, monkeypatch):
    server = replying({})
    for name in ("all_proxy", "https_proxy", "http_proxy"):
        monkeypatch.setenv(name, server.url.replace("http", "socks5"))
    monkeypatch.setenv("no_proxy", "[::1],fd00::/8,127.1")
    assert Endpoint("the agent", remote_name(server)).request("GET", "/", repeatable=True).is_success


def test_netrc_adds_no_credentials(replying, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("default login me password hunter2\n")
    (tmp_path / ".netrc").chmod(0o600)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    server = replying({})
    Endpoint("the agent", server.url).request("GET", "/", repeatable=True)
    assert "authorization" not in server.requests[0].headers


def test_a_token_goes_before_the_credentials_in_the_address(replying):
    server = replying({})
    endpoint = Endpoint("the agent", server.url.replace("//", "//ci:pw@"), {"Authorization": TOKEN})
    endpoint.request("GET", "/", repeatable=True)
    assert server.requests[0].headers["authorization"] == TOKEN


def test_a_team_s_own_requests_are_still_logged(replying, caplog):
    server = replying({})
    with caplog.at_level(logging.INFO):
        post(server)
        httpx.get(f"{server.url}/theirs", trust_env=False)
    assert ["/theirs" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (gzip.compress('"慢"'.encode()), {"content-encoding": "gzip"}),
        ('"慢"'.encode("gbk"), {"content-type": "application/json; charset=gbk"}),
        ('"慢"'.encode("utf-8-sig"), {"content-type": "application/json; charset=utf-8"}),
        ('"慢"'.encode(), {"content-type": "application/json; charset=base64"}),
    ],
    ids=["gzip", "gbk", "byte order mark", "no charset"],
)
def test_a_reply_is_read_as_its_headers_say(replying, body, headers):
    assert post(replying(Reply(body, headers=headers))).json() == "慢"


def test_the_limit_counts_unpacked_bytes(replying, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1_000_000)
    packed = gzip.compress(b"x" * 1_000_001)
    with pytest.raises(ServiceError, match="over 1 MB"):
        post(replying(Reply(packed, headers={"content-encoding": "gzip"})))
    twice = gzip.compress(packed)
    with pytest.raises(ServiceError, match="over 1 MB"):
        post(replying(Reply(twice, headers={"content-encoding": "gzip, gzip"})))


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_packed_reply_is_read_whole_or_not_at_all(replying, monkeypatch, encoding):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1_000_000)
    good, bomb = PACKERS[encoding]('"慢"'.encode()), PACKERS[encoding](bytes(20_000_000))
    server = replying(
        *(Reply(body, headers={"content-encoding": encoding}) for body in (good, good[:-2], bomb))
    )
    assert post(server).json() == "慢"
    with pytest.raises(ServiceError, match="damaged"):
        post(server)
    tracemalloc.start()
    try:
        with pytest.raises(ServiceError, match="over 1 MB"):
            post(server)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("encoding", "body"), [("gzip", gzip.compress(b"1", mtime=0) + b"\r\n"), ("br", b"1")]
)
def test_a_reply_that_is_packed_sloppily_is_read(replying, encoding, body):
    assert post(replying(Reply(body, headers={"content-encoding": encoding}))).json() == 1


@pytest.mark.parametrize("encoding", ["br", "ZSTD", "gzip, br"])
def test_an_encoding_that_was_not_asked_for_is_named_where_the_body_matters(replying, encoding):
    name = encoding.split()[-1].lower()
    server = replying(*(Reply(b"\x0b\x00\x801\x03", s, {"content-encoding": encoding}) for s in (202, 404)))
    accepted = post(server)
    with pytest.raises(ServiceError, match=f"`Content-Encoding: {name}`, which was not asked for"):
        accepted.json()
    with pytest.raises(ServiceError, match=f"answered 404 .* packed as {name}"):
        post(server)


@pytest.mark.parametrize(
    ("start", "drip"),
    [
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nx: ", b"y"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b" "),
    ],
    ids=["102", "headers", "body"],
)
def test_signs_of_life_do_not_stretch_the_timeout(start, drip):
    def answer():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            for _ in range(500):  # and then it hangs up, which is another error
                connection.sendall(drip)
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(ServiceError, match=r"did not answer within 0\.1 s"):
            post(SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}"), timeout=0.1)


def test_the_time_limit_is_for_the_whole_reply(replying, monkeypatch):
    clock = itertools.count(step=25)  # no single read is late
    monkeypatch.setattr(connections, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with pytest.raises(ServiceError, match="did not answer within 60 s"):
        post(replying("x" * 1_000_000))


@pytest.mark.parametrize(
    "reply",
    [
        Reply("not gzip", headers={"content-encoding": "gzip"}),
        Reply("", 302, {"location": "http://[nowhere"}),
        Reply("", 302, {"location": "http://xn--/"}),
    ],
)
def test_a_malformed_reply_is_an_error_and_the_message_is_sent_once(replying, reply):
    server = replying(reply)
    with pytest.raises(ServiceError):
        post(server)
    assert len(server.requests) == 1
