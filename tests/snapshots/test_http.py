"""The kind `http`, recorded by `replayer snapshot` and replayed by pytest."""

import base64
import gzip
import itertools
import json
import socket

import httpx
import pytest

from tests.support.servers import Reply
from tests.support.sources import TOKEN, recordings, snapshot_text
from tests.support.suites import outcomes

PASSWORD = "xK9&hq2Lw7"


def test_a_replay_needs_neither_the_source_nor_its_token(pytester, replayer, sourced, mode):
    sourced.case("A")
    sourced.case("B", says="out of memory")
    sourced.answer = lambda request: Reply("disk full, out of memory")
    taken = replayer("snapshot", *mode)
    assert taken.status == 0
    assert "A: 3 trials added 1 request;" in taken.out
    assert "covered 1 of the last trial's 1 request (100%)" in taken.out
    assert {(r.path, r.headers["authorization"]) for r in sourced.source.requests} == {
        ("/api/search?q=errors", f"Bearer {TOKEN}")
    }
    assert not (pytester.path / "results").exists()

    sourced.remove_source()
    assert pytester.runpytest("cases/", *mode).ret == 0
    assert sourced.record("A")["on_snapshot"]

    def ask_more(client, said):
        replies.append(client.get("/search?q=kernel"))
        return client.get("/search?q=errors").text.partition(",")[0]

    replies, sourced.ask = [], ask_more
    result = pytester.runpytest("cases/", *mode)
    assert outcomes(pytester.path) == {"A": "passed", "B": "error"}
    assert sourced.record("A")["unrecorded"] == ["logs: GET /search?q=kernel"]
    result.stdout.fnmatch_lines(["*not recorded*", "*logs: GET /search?q=kernel", "*replayer snapshot B"])
    assert {(r.status_code, r.text) for r in replies} == {(404, '{"error":"This request was not recorded."}')}
    assert sourced.source.requests == []


def test_only_order_spacing_credentials_and_ignored_parameters_make_no_difference(
    pytester, replayer, sourced
):
    form = {"content-type": "application/x-www-form-urlencoded"}
    lines = b'{"index":"a"}\n{"size":1,"from":0}\n'
    recorded = [
        ("GET", "/q?a=1&b=x+y&b=z&request_id=1&api_key=k3Y81secret", {}),
        ("POST", "/json", {"content": '{"a": 1, "b": {"c": [1, 2], "request_id": 1}}'}),
        ("POST", "/form", {"content": "a=1&b=2", "headers": form}),
        ("POST", "/lines", {"content": lines}),
        ("POST", "/text", {"content": "SELECT 1"}),
        ("GET", "/tenant", {"headers": {"X-Scope-OrgID": "one"}}),
        ("GET", "/日志?q=%B4%ED", {}),
    ]
    same = [
        (
            "GET",
            "/q?b=x%20y&request_id=2&a=1&b=z",
            {"headers": {"traceparent": "00-1", "if-none-match": "1"}},
        ),
        ("POST", "/json", {"content": iter([b'{"b":{"c":[1,2]},', b'"a":1}']), "headers": form}),
        ("POST", "/form", {"content": "b=2&a=1", "headers": form}),
        ("POST", "/lines", {"content": gzip.compress(lines), "headers": {"content-encoding": "gzip"}}),
        *recorded[4:],
    ]
    other = [
        ("GET", "/q?a=1&b=z&b=x+y", {}),
        ("GET", "/q?a=1&b=x+y&b=z&c=", {}),
        ("GET", "/Q?a=1&b=x+y&b=z", {}),
        ("DELETE", "/q?a=1&b=x+y&b=z", {}),
        ("POST", "/json", {"json": {"a": 1, "b": {"c": [2, 1]}}}),
        ("POST", "/json", {"json": {"a": "1", "b": {"c": [1, 2]}}}),
        ("POST", "/text", {"content": "SELECT  1"}),
        ("GET", "/tenant", {"headers": {"X-Scope-OrgID": "two"}}),
        ("GET", "/日志?q=%B4%EE", {}),
    ]

    def asking(requests):
        def ask(client, said):
            got[:] = [client.request(method, path, **options) for method, path, options in requests]
            return "disk full"

        return ask

    got, numbers = [], itertools.count()
    sourced.case()
    sourced.answer, sourced.ask = lambda request: Reply(f"reply {next(numbers)}"), asking(recorded)
    assert replayer("snapshot", "--trials", "1").status == 0
    assert "k3Y81secret" in sourced.source.requests[0].path
    assert "k3Y81secret" not in snapshot_text(pytester.path)
    sourced.configure('ignore = ["request_id"]')  # it applies to what was recorded before
    sourced.ask = asking(same + other)
    assert pytester.runpytest("cases/").ret == 0
    assert [reply.text for reply in got[: len(same)]] == [f"reply {n}" for n in range(len(recorded))]
    assert [reply.status_code for reply in got[len(same) :]] == [404] * len(other)


def test_replies_come_back_whole_and_in_order_and_outages_do_not(pytester, replayer, sourced):
    polls = iter([Reply("down", 503), Reply("pending", 202), Reply("done")])
    gbk = "磁盘已满".encode("gbk")
    replies = {
        "/api/gbk": Reply(gbk, headers={"content-type": "text/plain; charset=gbk", "x-total": "7"}),
        "/api/gzip": Reply(gzip.compress(b"plain"), headers={"content-encoding": "gzip"}),
        "/api/absent": Reply("no such pod", 404),
        "/api/moved": Reply("", 302, {"location": f"{sourced.source.url}/api/gbk"}),
        "/api/paged": Reply("", headers={"link": '</api/paged?page=2>; rel="next"'}),
        "/api/empty": Reply("", 204),
        "/api/limited": Reply("slow down", 429),
        "/api/denied": Reply("expired", 401),
        "/api/reset": Reply(fault="reset"),
        "/api/archive": Reply(gzip.compress(f"password={PASSWORD}".encode())),
    }

    def ask(client, said):
        got.clear()
        for name in replies:
            reply = client.get(name.removeprefix("/api"), follow_redirects=True)
            got[name] = reply.status_code, reply.content, reply.headers.get("x-total"), reply.links
        got["polls"] = [client.get("/poll").text for _ in range(3)]
        got["above"] = client.get("/%2e%2e/admin").status_code
        return "disk full"

    got = {}
    sourced.case()
    sourced.ask, sourced.answer = ask, lambda request: replies.get(request.path) or next(polls)
    taken = replayer("snapshot", "--trials", "1", "--json")
    left_out = ["limited", "denied", "reset", "archive"]
    assert (taken.status, list(taken.json[0]["left_out"])) == (1, [f"logs: GET /{n}" for n in left_out])
    live = dict(got)
    assert live["/api/moved"] == (200, gbk, "7", {})
    assert live["/api/paged"][3]["next"]["url"] == "/paged?page=2"
    assert (live["polls"], live["above"]) == (["down", "pending", "done"], 400)

    sourced.remove_source()
    assert pytester.runpytest("cases/", "--replayer-trials=2").ret == 0
    assert got.pop("polls") == ["pending", "done", "done"]
    assert [name for name in got if got[name] != live[name]] == [f"/api/{name}" for name in left_out]
    assert sourced.source.requests == []


def test_no_secret_is_stored_and_what_is_masked_still_replays(pytester, replayer, sourced):
    session, own_key, cookie = "sEss10n-Qm4Tz8", "agents-own-K3y-77Hx", "c00kie-Vb7Nq2"
    config = f"# {'settings ' * 5}\nREDIS_PASSWORD=r3dis-Pw-5Tg\nport=6379"
    cursor = base64.b64encode(b'{"after": "tikv-2"}').decode()

    def answer(request):
        if request.path == "/api/login":
            return Reply({"access_token": session}, headers={"set-cookie": f"sid={cookie}; Path=/"})
        if request.path.startswith("/api/customers"):
            return Reply(f"owes {request.path[-1]}")
        return {
            "/api/env": Reply(f"DB_PASSWORD={PASSWORD}\n".encode() + b"\xff"),
            "/api/log": Reply(f"login with {PASSWORD} failed; {TOKEN} {own_key} {cookie}"),
            "/api/kv": Reply({"Value": base64.encodebytes(config.encode()).decode(), "Next": cursor}),
            "/api/pin": Reply({"password": 83920417, "user": "app"}),
            "/api/pins": Reply('{"password": 83920417}\n{"user": "app"}\n'),
            f"/api/sessions/{session}": Reply("disk full"),
        }[request.path]

    def ask(client, said):
        client.headers["x-api-key"] = own_key
        got.update({path: client.get(f"/{path}") for path in ("log", "kv", "env", "pin", "pins")})
        got["customers"] = [client.get(f"/customers/cust-0000000{n}").status_code for n in (1, 2)]
        token = client.post("/login", json={"user": "app", "password": "L0gin-pw-3Rt"}).json()["access_token"]
        return client.get(f"/sessions/{token}").text

    got = {}
    sourced.case()
    sourced.configure(top="redact = ['cust-\\d{8}']")
    sourced.ask, sourced.answer = ask, answer
    taken = replayer("snapshot")
    assert "GET /customers/[REDACTED] - only a secret tells it apart" in taken.out
    stored = snapshot_text(pytester.path) + taken.out + taken.err
    secrets = [PASSWORD, TOKEN, session, own_key, cookie, "83920417", "L0gin-pw-3Rt", "cust-0"]
    assert [secret for secret in secrets if secret in stored] == []

    sourced.remove_source()
    assert pytester.runpytest("cases/").ret == 0
    assert got["pin"].json() == {"password": "[REDACTED]", "user": "app"}
    assert [*map(json.loads, got["pins"].text.splitlines())] == [{"password": "[REDACTED]"}, {"user": "app"}]
    assert base64.b64decode(got["kv"].json()["Value"]).decode() == config.replace(
        "r3dis-Pw-5Tg", "[REDACTED]"
    )
    assert got["kv"].json()["Next"] == cursor
    assert got["env"].content == b"DB_PASSWORD=[REDACTED]\n\xff"
    assert got["customers"] == [404, 404]  # and not each other's


def test_no_reply_is_invented_and_none_leads_to_the_real_system(pytester, replayer, sourced):
    real = sourced.source.url
    replies = {
        "/api/first": Reply(
            {"next": f"{real}/api/second?p=2", "cited": [f"{real}/api/d", {"prev": "/api/d"}]}
        ),
        "/api/beside": Reply("", 302, {"location": f"{real}/api-v2/x?signature=Hq71Lm"}),
        "/api/above": Reply("", 302, {"location": "../login"}),
        "/api/windows": Reply(f"DB_PASSWORD={PASSWORD}\r\n".encode("utf-16")),
        "/api/login": Reply("", headers={"set-cookie": "sid=c00kie-Vb7Nq2"}),
        "/api/customers/cust-00000001": Reply("owes"),
        "/api/customers/cust-00000002": Reply("paid"),
        "/api/orders/cust-00000001": Reply("none"),
    }

    def answer(request):
        if request.path == "/api/private":
            return Reply("secret plans", 200 if "sid=c00kie" in request.headers.get("cookie", "") else 401)
        return replies.get(request.path) or Reply(f"reply {len(sourced.source.requests)}")

    def ask(client, said):
        first, form = client.get("/first").json(), {"content-type": "application/x-www-form-urlencoded"}
        asked = {
            "next": client.get(first["next"]),
            "beside": client.get("/beside"),
            "above": client.get("/above"),
            "page 1": client.get("/pages"),
            "page 2": client.get("/pages?token=Cu7sor-9xQ"),
            "key": client.get("/keyed", params={"key": token}),
            "upload": client.post("/upload", files={"query": b"up"}),
            "sql": client.post("/sql", content=f"SELECT {column} WHERE password=''", headers=form),
            "login": client.post("/login"),
        }
        asked |= {name: client.get(f"/customers/cust-0000000{name}") for name in "123"[: 2 + is_replay]}
        asked |= {name: client.get(f"/orders/{name}") for name in orders}
        if got:  # only a later trial needs the session
            asked["private"] = client.get("/private")
        got.update({name: reply.text if reply.is_success else None for name, reply in asked.items()})
        got["cited"], got["windows"] = first["cited"], client.get("/windows").content.decode("utf-16")
        return "disk full"

    got, token, column, orders, is_replay = {}, TOKEN, "a", ["cust-00000001"], False
    sourced.case(prompt="Why do cust-00000001 and cust-00000002 wait?")
    unused = f'[tool.replayer.sources.traces]\nkind = "http"\nurl = "{real}"'
    sourced.configure(unused, top="redact = ['cust-\\d{8}']")
    sourced.ask, sourced.answer = ask, answer
    taken, live = replayer("snapshot", "--trials", "2"), dict(got)
    assert (taken.status, taken.out.count("is not below the source's `url`")) == (1, 2)
    assert ("`traces` was asked nothing" in taken.out, "`logs` was asked" in taken.out) == (True, False)
    stored = (snapshot_text(pytester.path) + taken.out).replace("\\u0000", "")
    assert [secret for secret in (PASSWORD, "Hq71Lm", "c00kie", "Cu7sor", "cust-0") if secret in stored] == []
    assert (live["1"], live["2"], live["private"]) == ("owes", "paid", "secret plans")
    assert live["page 1"] != live["page 2"]

    sourced.remove_source()
    token, column, orders, is_replay = "unused", "b", ["cust-00000001", "cust-00000002", "[REDACTED]"], True
    assert pytester.runpytest("cases/").ret == 0
    changed = {"sql": None, "3": None, "cust-00000002": None, "[REDACTED]": "none"}
    assert got == live | changed | {"windows": "DB_PASSWORD=[REDACTED]\r\n"}
    assert got["cited"] == [f"{real}/api/d", {"prev": "/api/d"}]
    assert sourced.source.requests == []


def test_a_further_recording_adds_and_never_replaces(pytester, replayer, sourced):
    sourced.case()
    assert replayer("snapshot", "A", "--trials", "1").status == 0
    first = recordings(pytester.path)
    sourced.answer = lambda request: Reply("all is well")
    sourced.ask = lambda client, said: f"{client.get('/search?q=errors').text}; {client.get('/now').text}"
    taken = replayer("snapshot", "a", "--trials", "1")
    assert "added 1 request" in taken.out
    assert "covered 1 of the last trial's 2 requests (50%)" in taken.out
    assert len(both := recordings(pytester.path)) == 2
    assert first.items() <= both.items()

    sourced.case(says="disk full; all is well")
    assert pytester.runpytest("cases/").ret == 0
    assert pytester.runpytest("cases/", "--replayer-live").ret == 1
    assert not sourced.record()["on_snapshot"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_cases_take_turns_at_a_fixed_address(pytester, replayer, sourced):
    port = free_port()
    kept_open = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
    sourced.configure(f'listen = "127.0.0.1:{port}"', address="http://unused")
    for name in "ABCD":
        sourced.case(name, says=f"cause {name}.", prompt=f"Incident {name}")

    def ask(client, said):
        asking[:] = said[0][-1]
        return kept_open.get("/same").text

    asking = []
    sourced.ask, sourced.answer = ask, lambda request: Reply(f"cause {asking[0]}.")
    with kept_open:
        assert replayer("snapshot", "--trials", "1").status == 0
        sourced.remove_source()
        for options in (["-n", "2"], ["--replayer-concurrency=2"]):
            assert pytester.runpytest("cases/", "--replayer-follow-ups=0", *options).ret == 0


def test_off_loopback_a_request_needs_the_token(pytester, sourced, monkeypatch):
    sourced.case()
    sourced.configure(f'listen = "0.0.0.0:{free_port()}"')
    refused = pytester.runpytest("cases/")
    refused.stderr.fnmatch_lines(["*open to other machines*REPLAYER_SOURCE_TOKEN*"])
    assert (refused.ret, sourced.agent.requests) == (pytest.ExitCode.USAGE_ERROR, [])

    def ask(client, said):
        tries = [{}, {"auth": ("agent", "wrong")}, {"auth": ("agent", "D00r-t0ken")}]
        tries.append({"headers": {"authorization": "Bearer D00r-t0ken"}})
        return " ".join(str(client.get("/", **options).status_code) for options in tries)

    monkeypatch.setenv("REPLAYER_SOURCE_TOKEN", "D00r-t0ken")
    sourced.case(says="401 401 200 200")
    sourced.ask = ask
    assert pytester.runpytest("cases/").ret == 0
    assert [request.headers["authorization"] for request in sourced.source.requests] == [
        f"Bearer {TOKEN}"
    ] * 2
