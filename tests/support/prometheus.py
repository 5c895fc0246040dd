"""A real Prometheus with a small incident in it, and a suite whose agent reads it through a gateway."""

import math
import os
import shutil
from contextlib import contextmanager

import httpx
import pytest

from pytest_replayer.snapshots.sources.prometheus import remote_write, server
from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Engine, Series
from tests.support.servers import Reply
from tests.support.stand_ins import completion
from tests.support.suites import write_case

AT = 1_776_589_920  # 2026-04-19T09:12:00Z
HOUR = 3600
TOKEN = "Zq7-metrics-token-91xK"
LOGIN = "Hq82kdLw0Pz"
PASSWORDS = ("xK9hq2Lw7Tz", "pW3vn8Rd5Qy")


def series(name, value, *, every=15, start=AT - 4 * HOUR, end=AT + 2 * HOUR, **labels):
    """`value(second)` may give None where a scrape found nothing."""
    offset = sum(map(ord, "".join(labels.values()))) % 999 + 1  # scrapes are not on round times
    samples = [(second * 1000 + offset, value(second - AT)) for second in range(start, end, every)]
    samples = [sample for sample in samples if sample[1] is not None]
    labels = {"__name__": name, "cluster": "10842"} | labels
    return Series.of(labels, [time for time, _ in samples], (str(value) for _, value in samples))


def ending(at, until=math.inf):
    return lambda second: STALE if second == at else None if at < second < until else 1


def incident():
    for number, pod in enumerate(("api-1", "api-2", "db-1"), 1):
        for code in ("200", "500"):
            yield series("requests_total", lambda s, n=number: (s + 20_000) % 9000 * n, pod=pod, code=code)
        yield series("memory_bytes", lambda s, n=number: 1e9 * n + 1e7 * math.sin(s / 700), pod=pod)
    for bound, share in (("0.1", 5), ("1", 9), ("+Inf", 10)):
        yield series("latency_bucket", lambda s, share=share: (s + 20_000) * share, every=60, le=bound)
    yield series("up", lambda _: 1, pod="api-1")
    yield series("up", ending(-120), pod="killed")
    yield series("up", ending(-600, until=-570), pod="flapping")
    yield series("up", lambda _: 1, end=AT - 120, pod="unmarked")
    yield series("slow_query", lambda s: {0: 1, 15: STALE}.get(s % 600))
    yield series("odd", lambda s: ("NaN", "+Inf", "-Inf", "1e-300")[s // 15 % 4], note='a "b"\\\n节点')
    for password in PASSWORDS:
        yield series(
            "connections", lambda _, own=password: ord(own[0]), dsn=f"mysql://app:{password}@db/shop"
        )
    for pod, password in zip(("a", "b", "c"), (*PASSWORDS[::-1], PASSWORDS[1]), strict=True):
        yield series("pool_size", lambda _, own=pod: ord(own), pod=pod, dsn=f"mysql://app:{password}@db/shop")
    yield series("pool_size", lambda _: 1, start=AT + 900, pod="a", dsn="mysql://app:Late4Kq9Zr2w@db/shop")
    yield series("logins", lambda _: 1, cluster="8", password=LOGIN)
    yield series("secret_info", lambda _: 1, cluster="7", secret="tls-api")
    yield series("memory_bytes", lambda _: 5, cluster="7", pod="api-9")
    yield series("disk_bytes", lambda s: s, cluster="7", pod="api-9")


def native_histogram():
    """A write request with one sample of `sizes`, which counts one zero."""
    field, varint = remote_write._field, remote_write._varint
    labels = [
        field(1, field(1, k) + field(2, v)) for k, v in ((b"__name__", b"sizes"), (b"cluster", b"10842"))
    ]
    sample = field(4, b"\x08\x01\x30\x01\x78" + varint(AT * 1000 - 5000))
    return remote_write._snappy(bytearray(field(1, b"".join(labels) + sample)))


@contextmanager
def real_prometheus():
    """Its address. Its lookback and evaluation interval are not the default ones."""
    if not shutil.which("prometheus"):
        assert not os.environ.get("REPLAYER_REQUIRE_PROMETHEUS"), "prometheus is not on PATH"
        pytest.skip("prometheus is not on PATH")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "_OPTIONS", (*server._OPTIONS, "--enable-feature=native-histograms"))
        with server.serving(incident(), Engine(lookback=240_000, subquery_step=30_000)) as running:
            patch.undo()
            write = running.endpoint.forward
            assert write(
                "POST", "/api/v1/write", native_histogram(), remote_write.HEADERS, timeout=9
            ).is_success
            yield running.endpoint.origin


def instant(query, time=None, **more):
    return "query", {"query": query} | ({} if time is None else {"time": AT + time}) | more


def over(query, start=-HOUR, end=0, step=60):
    return "query_range", {"query": query, "start": AT + start, "end": AT + end, "step": step}


def look_up(path, *selectors, start=-HOUR, end=0):
    return path, {"match[]": list(selectors), "start": AT + start, "end": AT + end}


def send(client, request, method="GET"):
    path, parameters = request
    method = "GET" if path.startswith(("label/", "status/")) else method  # these take nothing else
    return client.request(method, f"/api/v1/{path}", **{"params" if method == "GET" else "data": parameters})


class MetricsSuite:
    """Its agent sends `requests` and keeps the `replies`. `fault` may answer for the gateway."""

    def __init__(self, root, serve, monkeypatch, address):
        self.root, self._monkeypatch = root, monkeypatch
        self.live = httpx.Client(base_url=address, trust_env=False, verify=False)
        self.requests, self.replies, self.says = [], [], "out of memory"
        self.method, self.headers, self.fault = "GET", {}, lambda request: None
        self.gateway, self.agent = serve(self._forward), serve(self._converse)
        monkeypatch.setenv("METRICS_TOKEN", TOKEN)
        self.configure()

    def configure(self, source=""):
        (self.root / "pyproject.toml").write_text(
            '[tool.replayer]\nagent = "own"\nfollow_ups = 0\n'
            f'[tool.replayer.profiles.own]\nkind = "openai"\nurl = "{self.agent.url}"\n'
            'body = { metrics = "{sources.metrics}" }\n'
            f'[tool.replayer.sources.metrics]\nkind = "prometheus"\nurl = "{self.gateway.url}/prom"\n'
            f'token_env = "METRICS_TOKEN"\n{source}\n'
        )

    def case(self, case_id="A", snapshot=None, says="out of memory"):
        write_case(self.root, case_id, "")
        key = f"snapshot: {snapshot}\n" if snapshot else ""
        text = f"---\nprompt: What failed?\n{key}---\n- [ ] Name the cause\n  - says: {says}\n"
        (self.root / "cases" / case_id / "expected.md").write_text(text, "utf-8")

    def remove_source(self):
        """From now on it has no token, and `gateway.requests` must stay empty."""
        self._monkeypatch.delenv("METRICS_TOKEN")
        self.gateway.requests.clear()

    def _forward(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply("no token", 401)
        if reply := self.fault(request):
            return reply
        headers = {"content-type": request.headers.get("content-type", "")}
        path = request.path.removeprefix("/prom")
        response = self.live.request(request.method, path, content=request.body, headers=headers)
        return Reply(response.content, response.status_code)

    def _converse(self, request):
        options = {"headers": self.headers, "trust_env": False, "verify": False}
        with httpx.Client(base_url=request.json["metrics"], **options) as client:
            self.replies = [send(client, each, self.method) for each in self.requests]
        return completion(self.says)
