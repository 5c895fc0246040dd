"""`replayer show --snapshot`, and what `lint` says of the same files."""

import shutil

import pytest

from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.sources.prometheus.kept import Kept, Series
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher
from pytest_replayer.snapshots.store import Snapshot
from tests.reports.records import HOSTILE
from tests.support.suites import write_case

EXCHANGES = [
    Exchange(
        "logs",
        {"method": "GET", "path": "/search", "query": {"q": "x" * 400 + "end"}},
        [
            {"status": 200, "headers": {"content-type": "text/plain"}, "body": f"first\n{HOSTILE}"},
            {"status": 404, "headers": {}, "body": {"latin-1": "\xff"}},
        ],
    ),
    Exchange("kubectl", {"command": ["get", "pods"]}, [{"status": 1, "stdout": "", "stderr": "no pods"}]),
    Exchange("wiki", {"tool": "find", "arguments": {"a": 1}}, [{"result": {"isError": True}}]),
    Exchange("tools", {"tool": "lookup", "arguments": {}}, [{"result": [1, 2]}]),
]


def add(folder, exchanges=(), **fields):
    kinds = {"logs": "http", "kubectl": "command", "wiki": "mcp"}
    defaults = {"recorded": "2026-04-20T09:00:00+00:00", "kinds": kinds, "exchanges": list(exchanges)}
    return Snapshot(folder).add(Recording(**defaults | fields))


@pytest.fixture
def folder(pytester):
    return write_case(pytester.path, "A", "- [ ] Cause\n  - says: OOM\n").parent


def test_it_lists_each_request_and_with_full_each_reply(folder, replayer):
    assert "A has no snapshot" in replayer("show", "A", "--snapshot").err
    assert "Run it with pytest first" in replayer("show", "A").err
    file = add(folder, EXCHANGES)
    listed = replayer("show", "a", "--snapshot").out
    lines = [" ".join(line.split()) for line in listed.splitlines()]
    assert lines[0] == f"Snapshot of A: 1 recording, {file.stat().st_size} B packed"
    assert lines[2:4] == [f"{file.name}, taken 2026-04-20T09:00:00+00:00", "logs (http): 1 request"]
    assert lines[5:12] == [
        "404 1 B (the same request, reply 2)",
        "kubectl (command): 1 request",
        "exit 1 7 B get pods",
        "wiki (mcp): 1 request",
        'error 16 B find {"a": 1}',
        "tools (functions): 1 request",
        "ok 5 B lookup",
    ]
    assert ("first" in listed, "xend" in listed) == (False, False)
    assert replayer("show", "A").out == listed  # no run has it
    full = replayer("show", "A", "--snapshot", "--full").out
    for part in (
        "xend",
        "\n          first\n          </script>",
        "body: \\xff",
        "stderr: no pods",
        "text/plain",
    ):
        assert part in full
    assert "\x1b" not in full
    [recording] = replayer("show", "A", "--snapshot", "--full", "--json").json["recordings"]
    assert recording["sources"][1]["requests"][0]["replies"] == [
        {"status": "exit 1", "size": 7, "content": EXCHANGES[1].replies[0]}
    ]
    assert replayer("show", "A", "--snapshot", "--trial", "1").status == 2
    assert replayer("lint", "--strict").status == 0


def metrics(values):
    series = Series({"__name__": "up", "job": "db"}, "60000 15000", values)
    read = Read((Matcher("job", "=~", "d."),), 0, 3_600_000)
    data = Kept(at=120_000, before=120_000, selections=[read], series=[series]).model_dump(mode="json")
    return {"kinds": {"prom": "prometheus"}, "data": {"prom": data}}


def test_a_prometheus_is_listed_by_its_selectors_and_their_windows(folder, replayer):
    add(folder, **metrics("1 0"))
    assert replayer("show", "A", "--snapshot", "--full").out.splitlines()[4:] == [
        "    1 series with 2 samples. A query with no time is asked at 1970-01-01T00:02:00Z.",
        '    1970-01-01T00:00:00Z to 1970-01-01T01:00:00Z  {job=~"d."}',
        '        {__name__="up",job="db"}: 2 samples',
    ]


def test_a_file_is_shown_alike_wherever_it_lies(folder, replayer, tmp_path, monkeypatch):
    file = add(folder, EXCHANGES)
    here = replayer("show", "--full", file)
    monkeypatch.chdir(tmp_path)
    assert replayer("show", "--full", shutil.copy(file, tmp_path / f"Xy12_{file.name}")) == here
    assert (here.status, "no pods" in here.out) == (0, True)
    assert "gone.json.gz: cannot read the file" in replayer("show", "gone.json.gz").err


@pytest.mark.parametrize(
    "fields",
    [
        None,
        metrics("1"),
        {"data": {"logs": {"at": "noon"}}},
        {"exchanges": [Exchange("kubectl", {"command": 5}, [{}])]},
        {"exchanges": [Exchange("logs", {"query": "q"}, [{}])]},
    ],
)
def test_a_damaged_snapshot_is_an_error_of_show_and_lint(folder, replayer, fields):
    file = add(folder, **fields or {})
    if fields is None:
        file.write_bytes(file.read_bytes()[:-9])
    shown, linted = replayer("show", "A", "--snapshot"), replayer("lint")
    assert (shown.status, linted.status) == (2, 1)
    for said in (shown.err, linted.out):
        assert f"cases/A/snapshot/{file.name}: the file" in said
        assert "Restore it from git" in said
