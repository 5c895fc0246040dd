"""The kind `prometheus`, recorded from a real Prometheus and replayed by another."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from urllib.parse import unquote_plus

import pytest

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.snapshots.sources.prometheus.reader import Reader
from tests.support.lifeline import Lifeline
from tests.support.prometheus import (
    AT,
    HOUR,
    LOGIN,
    PASSWORDS,
    TOKEN,
    MetricsSuite,
    instant,
    look_up,
    over,
    real_prometheus,
    send,
)
from tests.support.servers import Reply
from tests.support.suites import case_records, outcomes

SNAPSHOT = """{at: 2026-04-19 17:12 +08:00, series: ['{cluster="10842"}', secret_info]}"""
C = 'cluster="10842"'
REQUESTS, MEMORY, UP = (f"{name}{{{C}}}" for name in ("requests_total", "memory_bytes", "up"))
REFUSAL = {"status": "error", "errorType": "not_found", "error": "This request was not recorded."}

INSIDE = [
    instant(MEMORY, 0),
    instant(MEMORY, HOUR),
    instant(MEMORY, -3 * HOUR + 240),
    instant(f"{MEMORY}[2m]", 7.001),
    instant(f"{MEMORY} offset 90m", 0),
    instant(f"{MEMORY} offset -45m", 0),
    instant(f"{MEMORY} @ {AT - 500}", 9 * HOUR),
    instant(f"max_over_time({MEMORY}[4h])", HOUR),
    instant(f"sum by (code) (rate({REQUESTS}[5m]))", 0),
    instant(f'increase(requests_total{{{C},code=~"5..",pod!="db-1"}}[1h])', 600),
    instant(f"resets({REQUESTS}[3h])", 0),
    instant(f"irate({REQUESTS}[1m] offset 7m)", 0),
    instant(f"max_over_time(rate({REQUESTS}[5m])[1h:2m])", 0),
    instant(f"count_over_time({MEMORY}[10m:])", 0),
    instant(f"min_over_time(deriv({MEMORY}[5m:30s])[20m:5m] offset 1h)", 0),
    instant(f"histogram_quantile(0.8, sum by (le) (rate(latency_bucket{{{C}}}[10m])))", 0),
    instant(f'topk(scalar(up{{{C},pod="api-1"}}), {MEMORY})', 0),
    instant(f"{REQUESTS} / on (pod) group_left {MEMORY}", 0),
    instant(f"predict_linear({MEMORY}[30m], 3600) > bool 2e9", 0),
    instant(f'label_replace({MEMORY}, "app", "$1", "pod", "(.*)-.*")', 0),
    instant(f"timestamp({MEMORY})", 0),
    instant(f"memory_bytes{{{C},pod=~`api-\\d`}} # by pod", 0),
    instant(f"absent(no_such_metric{{{C}}})", 0),
    instant(f'{{__name__=~"up|odd",{C}}}', 0),
    instant(f"odd{{{C}}}[1m]", 0),
    instant(f"sum(connections{{{C}}})", 0),
    instant(f'count(count by (dsn) (pool_size{{{C},dsn=~".+",dsn!="other"}}))', 0),
    instant(f"sum by (pod) (pool_size{{{C}}} * on (dsn) group_left connections{{{C}}})", 0),
    instant('secret_info{cluster="7",secret=~"tls.*"}', 0),
    instant(UP, 0),
    instant(f"count({UP})", -590),
    instant('disk_bytes{cluster="7",pod="api-9"}', 0),
    instant("time() - 1", -30 * HOUR),
    instant("rate(", 0),
    ("query", {"query": MEMORY, "time": "2026-04-19T11:12:00.5+02:00", "timeout": "9s"}),
    over(f"sum(rate({REQUESTS}[5m]))", -2 * HOUR, HOUR),
    over(f"{MEMORY} - {MEMORY} offset 1h", step="7m"),
    over(f"{MEMORY} / {MEMORY} @ start()"),
    over(f"quantile_over_time(0.9, {MEMORY}[10m:1m] @ end())"),
    over(f"changes({UP}[5m])", -900, 600),
    over(UP, -700, 300, step=1),
    over(f"slow_query{{{C}}}", -1300, 300, step=1),
    over(f"odd{{{C}}}", -60, 0, step=15),
    look_up("series", MEMORY),
    look_up("series", REQUESTS, 'disk_bytes{cluster="7"}'),
    look_up("labels", REQUESTS),
    look_up("label/pod/values", MEMORY),
    look_up("label/__name__/values", f'{{{C},pod="db-1"}}'),
]
OUTSIDE = [
    instant("count(memory_bytes)", 0),
    instant('memory_bytes{cluster=~"10842|7"}', 0),
    instant('memory_bytes{cluster!="7"}', 0),
    instant(f'{MEMORY} or memory_bytes{{cluster="7"}}', 0),
    instant(f"topk(scalar(count(up)), {MEMORY})", 0),
    instant(MEMORY, HOUR + 0.001),
    instant(MEMORY, -3 * HOUR + 239),
    instant(f"rate({REQUESTS}[181m])", 0),
    instant(f"{MEMORY} offset 1d", 0),
    instant(f"{MEMORY} offset -61m", 0),
    instant(f"{MEMORY} @ {AT - 4 * HOUR}", 0),
    instant(f"{MEMORY} @ -5", 0),
    instant(f"max_over_time(rate({REQUESTS}[61m])[2h:1m])", 0),
    instant(f"max_over_time({MEMORY}[1h:] offset 2h)", 0),
    instant(f"histogram_count(sizes{{{C}}})", 0),
    instant(f"count({{{C}}})", 0),
    instant(MEMORY, 0, lookback_delta="9h"),
    instant(f'connections{{{C},dsn="mysql://app:{PASSWORDS[0]}@db/shop"}}', 0),
    instant(f'connections{{{C},dsn=~".*xK.*"}}', 0),
    instant(f'connections{{{C},dsn!="mysql://app:x@db/shop"}}', 0),
    instant(f'label_replace(connections{{{C}}}, "x", "1", "dsn", ".*xK.*")', 0),
    instant(f"holt_winters({MEMORY}[5m], 0.5, 0.5) + sort_by_label({MEMORY}, 'pod')", 0),
    instant(f'connections{{{C},dsn=~"mysql://app:[REDACTED]@db/shop"}}', 0),
    instant(f'connections{{{C},dsn="mysql://app:[REDACTED]@db/shop"}}', 0),
    instant("+".join([UP] * 400), 0),
    over(MEMORY, 0, 2 * HOUR),
    over(f"{MEMORY} @ start() offset 2h"),
    look_up("series", MEMORY, "up"),
    look_up("series", MEMORY, start=-5 * HOUR),
    look_up("label/pod/values"),
    ("labels", {}),
    ("status/flags", {}),
    ("status/tsdb", {}),
    ("write", {}),
    ("admin/tsdb/delete_series", {"match[]": UP}),
]


@pytest.fixture(scope="module")
def address():
    with real_prometheus() as address:
        yield address


@pytest.fixture
def metrics(pytester, serve, monkeypatch, address):
    suite = MetricsSuite(pytester.path, serve, monkeypatch, address)
    with suite.live:
        yield suite


def stored(root, case_id="A"):
    paths = sorted((root / "cases" / case_id).glob("snapshot/*"))
    return [json.loads(gzip.decompress(path.read_bytes())) for path in paths]


def content(response):
    """Series come in any order."""
    reply = response.json()
    if isinstance(data := reply.get("data"), dict) and data.get("resultType") in ("vector", "matrix"):
        data["result"].sort(key=lambda found: sorted(found["metric"].items()))
    return response.status_code, reply


def test_queries_that_were_never_recorded_get_the_live_answers_or_none(pytester, replayer, metrics):
    only_as_replies = [("status/buildinfo", {}), ("labels", {"start": 0}), instant(MEMORY, -220 * 60)]
    metrics.requests = [instant('disk_bytes{cluster="7"}'), *only_as_replies]
    metrics.case("A", SNAPSHOT)
    taken = replayer("snapshot", "--trials", 2)
    assert taken.status == 0
    assert "2 trials added 3 requests and data of metrics" in taken.out
    assert "covered 4 of the last trial's 4" in taken.out
    recorded = [content(reply) for reply in metrics.replies]
    assert recorded[0][1]["data"]["result"][0]["value"] == [AT, "-15"]
    assert not any(secret in json.dumps(stored(pytester.path)) for secret in (TOKEN, *PASSWORDS))

    metrics.remove_source()
    live = [content(send(metrics.live, request)) for request in INSIDE]
    assert [status for status, _ in live].count(200) == len(INSIDE) - 1
    assert all(reply["data"] and "'result': []" not in str(reply) for status, reply in live if status == 200)
    up = live[INSIDE.index(instant(UP, 0))][1]["data"]["result"]
    assert [each["metric"]["pod"] for each in up] == ["api-1", "flapping", "unmarked"]

    metrics.requests += INSIDE + OUTSIDE
    for metrics.method in ("GET", "POST"):
        assert pytester.runpytest("cases/").ret == 0
        replies = [content(reply) for reply in metrics.replies]
        assert replies[:4] == recorded
        for request, replayed, real in zip(INSIDE, replies[4:], live, strict=False):
            assert replayed == real, request
        for request, (status, reply) in zip(OUTSIDE, replies[-len(OUTSIDE) :], strict=True):
            assert (status, reply.items() <= REFUSAL.items()) == (404, True), request

    now = int(time.time()) - AT
    last_hour = look_up("label/pod/values", MEMORY, start=now - HOUR, end=now)
    metrics.requests = [last_hour, ("label/pod/values", {"match[]": MEMORY})]
    pytester.runpytest("cases/")
    assert [reply.json()["data"] for reply in metrics.replies] == [["api-1", "api-2", "db-1"]] * 2
    assert metrics.gateway.requests == []


def test_a_refusal_beside_a_miss_is_an_error_and_a_later_recording_adds_it(pytester, replayer, metrics, mode):
    metrics.case("A")
    metrics.case("B", says="disk full")
    metrics.method, metrics.headers = "POST", {"X-Scope-OrgID": "shop"}
    metrics.requests = [
        instant(UP),
        over(MEMORY),
        over(UP, end=int(time.time()) - AT, step="9d"),
        instant(f'connections{{{C},dsn=~".+"}}', 0),
    ]
    assert replayer("snapshot", "--trials", 1, *mode).status == 0
    assert {request.headers["x-scope-orgid"] for request in metrics.gateway.requests} == {"shop"}
    [first] = stored(pytester.path, "B")
    assert first["data"]["metrics"]["at"] == AT * 1000

    metrics.requests = [instant(f"count({UP})"), instant(f"sum(connections{{{C}}})"), instant("memory_bytes")]
    result = pytester.runpytest("cases/", *mode)
    assert outcomes(pytester.path) == {"A": "passed", "B": "error"}
    result.stdout.fnmatch_lines(
        ['*metrics: GET *memory_bytes*(no kept selector covers {__name__="memory_bytes"})']
    )
    assert metrics.replies[0].json()["data"]["result"][0]["value"] == [AT, "3"]
    if mode:
        return

    assert replayer("snapshot", "B", "--trials", 1).status == 0
    recorded = [content(reply) for reply in metrics.replies]
    earlier, later = stored(pytester.path, "B")
    assert earlier == first
    assert [each["labels"]["pod"] for each in later["data"]["metrics"]["series"]] == ["api-9"]
    pytester.runpytest("cases/B")
    assert outcomes(pytester.path)["B"] == "failed"
    assert [content(reply) for reply in metrics.replies] == recorded

    metrics.headers = {"X-Scope-OrgID": "other"}
    pytester.runpytest("cases/A")
    assert [reply.json() for reply in metrics.replies] == [REFUSAL] * 3

    nothing = {"status": "success", "data": {"resultType": "matrix", "result": []}}
    metrics.fault, metrics.headers = lambda request: Reply(nothing), {"X-Scope-OrgID": "shop"}
    assert "no longer has the samples" in replayer("snapshot", "B", "--trials", 1).out
    assert len(stored(pytester.path, "B")) == 2


def test_a_longer_window_adds_to_the_same_series_though_their_labels_are_masked(pytester, replayer, metrics):
    metrics.case("A", "{at: 2026-04-19 09:12}")
    metrics.configure('before = "10 min"\nafter = 0')
    metrics.requests = [instant(f'connections{{{C},dsn=~".*{word}.*"}}') for word in ("xK", "pW")]
    metrics.requests += [instant('{cluster="10842",pod=~"a|b"}')]
    metrics.requests += [instant(UP), instant(f'connections{{dsn=~".*{PASSWORDS[0]}.*"}}')]
    assert replayer("snapshot", "--trials", 1).status == 0
    metrics.configure()
    metrics.requests = [instant("connections"), instant("up"), instant("pool_size")]
    metrics.requests += [("label/password/values", {}), instant('up{api_key!="Zt5mB7cQ2Xe"}', -9 * HOUR)]
    assert replayer("snapshot", "--trials", 1).status == 0
    assert LOGIN in metrics.replies[3].text
    assert not any(word in json.dumps(stored(pytester.path)) for word in (*PASSWORDS, LOGIN, "Zt5mB7cQ2Xe"))
    metrics.requests = [
        over("stddev(connections)", end=HOUR),
        over("count(connections)"),
        over("up", end=HOUR),
        instant(f'count({{{C},pod=~"a|b"}})', 0),
    ]
    live = [content(send(metrics.live, request)) for request in metrics.requests]
    metrics.requests += [
        instant(f'connections{{{C},dsn=~".*xK.*"}}'),
        instant('connections{dsn="mysql://app:[REDACTED]@db/shop-2"}'),
        instant("pool_size * on (dsn) group_left connections"),
    ]
    pytester.runpytest("cases/")
    *replies, as_recorded, as_shown, joined = [content(reply) for reply in metrics.replies]
    assert replies == live
    for _, reply in (as_recorded, as_shown):
        assert [each["value"][1] for each in reply["data"]["result"]] == [str(ord("x"))]
    assert joined == (404, REFUSAL)


def test_what_cannot_be_read_whole_is_not_kept(pytester, replayer, metrics):
    def fault(request):
        asked = unquote_plus(request.path)
        if "/series" in asked and "memory_bytes" in asked:
            return Reply({"status": "success", "data": [{}] * 10_001, "warnings": ["truncated"]})
        if '"up"' in asked:
            return Reply({"status": "success", "data": [], "warnings": ["one store is down"]})
        return Reply("overloaded", 503) if "requests_total" in asked else None

    now = int(time.time()) - AT
    metrics.case("A", "{at: 2026-04-19T09:12:00Z}")
    metrics.case("typo", """{at: 2026-04-19T09:12:00Z, series: '{cluster="1084"}'}""")
    metrics.case("outage", "{at: 2026-04-19T09:12:00Z, series: requests_total}")
    metrics.case("future", "{at: 2999-01-01 00:00}")
    metrics.case("recent", f"{{at: {AT + now - 600}, series: []}}")
    metrics.case("draft")
    metrics.case("secret", f"""{{series: 'up{{password!="{LOGIN}"}}'}}""")
    metrics.fault = fault
    metrics.requests = [instant(MEMORY), instant(UP), instant(REQUESTS), instant("disk_bytes")]
    said = replayer("snapshot", "--trials", 1).out
    for words in (
        "it selects over 10,000 series",
        "only part of the data",
        "answered 503",
        'typo/expected.md:3: `snapshot`: {cluster="1084"} has no samples',
        'outage/expected.md:3: `snapshot`: {__name__="requests_total"} cannot be kept',
        "future/expected.md:3: `snapshot`: 2999-01-01T00:00:00Z is still to come",
        "secret/expected.md:3: `snapshot`: a selector has a secret in it",
    ):
        assert words in said
    assert not any(stored(pytester.path, case_id) for case_id in ("typo", "outage", "future"))
    at = stored(pytester.path, "draft")[0]["data"]["metrics"]["at"]
    assert AT + now - 60 <= at / 1000 <= time.time() - 60

    metrics.remove_source()
    metrics.requests += [instant(f"sum({MEMORY})"), instant(f"sum({UP})")]
    pytester.runpytest("cases/A")
    assert [reply.status_code for reply in metrics.replies] == [200, 200, 404, 200, 404, 404]
    metrics.requests = [instant("disk_bytes", now - 100), instant("disk_bytes", now + 600)]
    pytester.runpytest("cases/recent")
    assert [reply.status_code for reply in metrics.replies] == [200, 404]


@pytest.fixture
def written_snapshot(pytester, metrics):
    def write(case_id, values):
        metrics.case(case_id)
        series = [{"labels": {"__name__": "up"}, "times": "1000", "values": values}]
        data = {"metrics": {"at": AT * 1000, "before": 1000, "series": series}}
        recording = {"format": 1, "recorded": "", "kinds": {"metrics": "prometheus"}, "data": data}
        (folder := pytester.path / "cases" / case_id / "snapshot").mkdir()
        (folder / "recording-001-0.json.gz").write_bytes(gzip.compress(json.dumps(recording).encode()))

    return write


def test_damaged_series_and_a_missing_program_are_errors(pytester, metrics, written_snapshot, monkeypatch):
    written_snapshot("A", "1")
    written_snapshot("B", "one")
    metrics.requests = [instant("count_over_time(vector(1)[5m:1m])"), instant("rate(")]
    pytester.runpytest("cases/")
    # It was recorded from a system whose ranges leave out their start, and which may have more syntax.
    assert metrics.replies[0].json()["data"]["result"][0]["value"] == [AT, "5"]
    assert metrics.replies[1].json() == REFUSAL
    assert outcomes(pytester.path) == {"A": "passed", "B": "error"}
    assert "B/snapshot: its series are damaged" in json.dumps(case_records(pytester.path)["B"])

    metrics.agent.requests.clear()
    monkeypatch.setenv("PATH", str(pytester.path))
    result = pytester.runpytest("cases/")
    assert "apt-get install prometheus" in result.stderr.str() + result.stdout.str()
    assert metrics.agent.requests == []


def test_the_program_ends_with_a_run_that_is_killed(pytester, metrics, written_snapshot):
    written_snapshot("A", "1")
    is_asked, is_over = threading.Event(), threading.Event()
    metrics.agent.handler = lambda request: is_asked.set() or is_over.wait(30)
    with Lifeline(pytester.path / "lifeline") as lifeline:
        program = pytester.mkdir("bin") / "prometheus"
        real = shutil.which("prometheus")
        program.write_text(f'#!/bin/sh\nexec 3>"{lifeline.path}"\necho up >&3\nexec "{real}" "$@"\n')
        program.chmod(0o755)
        env = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
        with subprocess.Popen([sys.executable, "-m", "pytest", "cases/"], env=env) as run:
            was_asked = is_asked.wait(60)
            run.kill()
        is_over.set()
        assert was_asked
        assert lifeline.rest() == "up\n"


def test_a_live_run_passes_requests_on_as_they_are(pytester, replayer, metrics):
    metrics.case("A", SNAPSHOT)
    metrics.requests = [instant("up")]
    assert pytester.runpytest("cases/").ret == 0
    assert [request.path for request in metrics.gateway.requests] == ["/prom/api/v1/query?query=up"]
    assert "answered a query" in replayer("doctor").out
    metrics.fault = lambda request: Reply({"dashboards": []})
    assert "did not answer as Prometheus does. Its `url` must be" in replayer("doctor").out


def test_a_page_that_a_gateway_lacks_is_not_taken_for_an_outage(metrics):
    reader = Reader(Endpoint("it", f"{metrics.gateway.url}/prom"), {"authorization": f"Bearer {TOKEN}"}, 9)
    metrics.fault = lambda request: "/status/" in request.path and Reply("no", 403)
    engine = reader.engine()
    assert (engine.is_prometheus, engine.lookback, engine.subquery_step) == (False, 300_000, 30_000)
    metrics.fault = lambda request: "/status/" in request.path and Reply("later", 503)
    with pytest.raises(ServiceError, match="answered 503"):
        reader.engine()
