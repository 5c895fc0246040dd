"""What a snapshot means for a run: expiry, requests that were not recorded, damage, and each way to run."""

import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest

from pytest_replayer.cases.model import today
from pytest_replayer.run.recording import why_unrecordable
from pytest_replayer.run.take_snapshots import taken_lines
from pytest_replayer.snapshots.recorder import Taken
from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.store import Snapshot
from tests.support.lifeline import eventually
from tests.support.servers import Reply
from tests.support.sources import recordings, snapshot_text
from tests.support.stand_ins import completion
from tests.support.suites import open_suite, outcomes, run_folders, summary, write_case

OPEN_ISSUE = "format: 1\nissues:\n  - {id: ISS-0001, title: It skips the logs, type: FLOW, status: open}\n"


def store(root, case_id="A", text="disk full"):
    """What recording the default agent gives, without the process that this takes."""
    request = {"method": "GET", "path": "/search", "query": {"q": "errors"}}
    exchange = Exchange("logs", request, [{"status": 200, "headers": {}, "body": text}])
    recording = Recording(recorded="2026-04-19T10:00:00+00:00", kinds={"logs": "http"}, exchanges=[exchange])
    return Snapshot(root / "cases" / case_id).add(recording)


def test_a_case_with_a_snapshot_never_expires(pytester, replayer, sourced):
    sourced.case(expires="2020-01-01")
    store(pytester.path)
    assert replayer("lint", "--strict").status == 0
    assert pytester.runpytest("cases/").ret == 0
    pytester.runpytest("cases/", "--replayer-live")
    assert outcomes(pytester.path) == {"A": "skipped"}
    sourced.ask = lambda client, said: client.get("/other").text
    pytester.runpytest("cases/").stdout.fnmatch_lines(["*expired on 2020-01-01, so nothing can be added*"])
    refused = replayer("snapshot", "A")
    assert refused.status == 2
    assert "its telemetry expired on 2020-01-01" in refused.out
    assert sourced.source.requests == []


def test_a_run_in_which_most_cases_have_expired_is_not_green(pytester, replayer, sourced):
    sourced.case("A")
    sourced.case("B", expires="2020-01-01")
    assert pytester.runpytest("cases/").ret == 0
    sourced.case("C", expires="2020-01-01")
    result = pytester.runpytest("cases/")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["2 of 3 cases have expired*"])
    assert [pytester.runpytest("cases/", f"--replayer-shard={n}/2").ret for n in (1, 2)] == [0, 0]
    assert replayer("merge", "results").status == 1


def test_expiring_takes_those_that_lint_warns_of(pytester, replayer, sourced):
    sourced.case("far", expires="2999-01-01")
    sourced.case("gone", expires="2020-01-01")
    sourced.case("kept", expires=str(today()))
    store(pytester.path, "kept")
    # A draft that could not run: it has no root cause, and no judge.
    write_case(pytester.path, "soon", "- [ ] Explain it\n", draft=True, expires=str(today()))
    assert replayer("lint").out.count("`replayer snapshot --expiring`") == 1
    assert [taken["case"] for taken in replayer("snapshot", "--expiring", "--json").json] == ["soon"]
    assert "disk full" in snapshot_text(pytester.path, "soon")
    assert replayer("snapshot", "--expiring").out == "No case is about to expire.\n"


def test_a_known_miss_is_followed_up_in_a_recording_and_stays_known_in_a_replay(pytester, replayer, sourced):
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: disk full\n  - issue: ISS-0001\n")
    (pytester.path / "issues").mkdir()
    (pytester.path / "issues/issues.yaml").write_text(OPEN_ISSUE)
    sourced.ask = lambda client, said: client.get("/search").text if len(said) > 1 else "No idea."
    assert replayer("snapshot", "--trials", "1").status == 0
    sourced.remove_source()
    sourced.ask = lambda client, said: client.get("/search").text  # as once it is fixed
    pytester.runpytest("cases/")
    assert outcomes(pytester.path) == {"A": "passed"}
    sourced.ask = lambda client, said: client.get("/elsewhere").text
    assert pytester.runpytest("cases/").ret == 0
    assert (sourced.record()["outcome"], sourced.record()["unrecorded"]) == (
        "known",
        ["logs: GET /elsewhere"],
    )
    # The missing reply may be the cause of that miss, so all that would build on it says so.
    assert "asked what their snapshot lacks" in replayer("patterns", "list").out
    trial = run_folders(pytester.path)[-1] / "A/trial-1.json"
    assert "snapshot lacked 1 request" in replayer("postmortem", trial, "--case", "B", "--no-snapshot").out
    pytester.runpytest("cases/A", "--replayer-trials=5")
    approved = replayer("baseline", "approve", "--by", "on-call", "--reason", "First")
    assert "approve a new run:\n  replayer snapshot A" in approved.out


def test_a_read_only_checkout_costs_no_turn(pytester, sourced, monkeypatch):
    sourced.case()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # the superuser may write anywhere
    assert "cases/A is read-only" in why_unrecordable(open_suite(pytester.path / "cases").load("A"))


def test_a_recording_that_adds_nothing_says_so():
    assert taken_lines(Taken(case="A", trials=3, size=100)) == [
        "A: 3 trials added nothing new; 100 B in all."
    ]


def strays(in_round, then):
    def ask(client, said):
        if len(said) - 1 == in_round:
            client.get("/elsewhere")
        return then(len(said) - 1)

    return ask


@pytest.mark.parametrize(
    ("has_baseline", "ask", "outcome"),
    [
        (False, strays(0, lambda n: "disk full" if n else "Unsure."), "passed"),
        (False, strays(3, lambda n: "Unsure."), "error"),
        (False, strays(0, lambda n: "Restart it."), "failed"),
        (True, strays(0, lambda n: "disk full" if n else "Unsure."), "error"),
        (True, strays(1, lambda n: "Unsure."), "failed"),
    ],
    ids=["mended", "might have been mended", "forbidden", "needs more help", "fell short before it"],
)
def test_only_what_a_missing_reply_could_explain_is_an_error(
    pytester, replayer, sourced, has_baseline, ask, outcome
):
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: disk full\n- [ ] Care\n  - never says: Restart\n")
    store(pytester.path)
    if has_baseline:
        pytester.runpytest("cases/", "--replayer-trials=5")
        assert replayer("baseline", "approve", "--by", "on-call", "--reason", "First").status == 0
    sourced.ask = ask
    pytester.runpytest("cases/")
    assert outcomes(pytester.path) == {"A": outcome}
    replayer("regrade")
    assert outcomes(pytester.path) == {"A": outcome}
    assert sourced.record()["unrecorded"] == ["logs: GET /elsewhere"]


def test_such_an_error_is_repeated_by_resume_and_is_no_miss_to_check(pytester, replayer, sourced):
    sourced.case()
    store(pytester.path)
    right, sourced.ask = sourced.ask, strays(0, lambda n: "Unsure.")
    pytester.runpytest("cases/")
    assert replayer("check", "A", run_folders(pytester.path)[0] / "A/trial-1.json").status == 2
    sourced.ask = right
    other = pytester.runpytest("cases/", "--replayer-resume", "--replayer-live")
    other.stderr.fnmatch_lines(["*--replayer-live has changed*"])
    assert pytester.runpytest("cases/", "--replayer-resume").ret == 0


def test_an_agent_that_breaks_off_at_the_reply_is_told_what_to_record(pytester, sourced):
    sourced.case()
    store(pytester.path)
    sourced.agent.handler = lambda request: Reply(httpx.get(f"{request.json['logs']}/elsewhere").text, 500)
    lines = ["*answered 500*", "*logs: GET /elsewhere", "*replayer snapshot A"]
    pytester.runpytest("cases/").stdout.fnmatch_lines(lines)


DAMAGE = {
    "cut": (lambda data: data[:-9], "ends too soon"),
    "flipped": (lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:], "damaged"),
    "empty": (lambda data: b"", "damaged"),
    "pointer": (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "other": (lambda data: gzip.compress(b"[]"), "damaged"),
    "newer": (lambda data: gzip.compress(b'{"format": 2}'), "Upgrade pytest-replayer"),
    "renamed": (lambda data: gzip.compress(gzip.decompress(data).replace(b"logs", b"old")), "no such source"),
}


def test_a_damaged_snapshot_is_an_error_for_its_case_alone(pytester, sourced, mode):
    for name in ("whole", *DAMAGE):
        sourced.case(name)
        path = store(pytester.path, name)
        if name in DAMAGE:
            path.write_bytes(DAMAGE[name][0](path.read_bytes()))
    sourced.case("live")
    (pytester.path / "cases/live/snapshot").mkdir()
    (pytester.path / "cases/live/snapshot/dump.sql").write_text("a team's own")
    sourced.remove_source()
    pytester.runpytest("cases/", *mode)
    assert outcomes(pytester.path) == {"whole": "passed", "live": "error"} | dict.fromkeys(DAMAGE, "error")
    assert [name for name, (_, why) in DAMAGE.items() if why not in sourced.record(name)["reason"]] == []
    assert "no snapshot, and so needs the source `logs`" in sourced.record("live")["reason"]
    assert (len(sourced.agent.requests), sourced.source.requests) == (1, [])


def test_trials_that_run_at_once_see_only_their_own_data(pytester, sourced):
    names = "ABCDEF"
    for name in names:
        sourced.case(name, says=f"cause {name}.")
        store(pytester.path, name, f"cause {name}.")

    def ask(client, said):
        together.wait(30)
        addresses.add(client.base_url)
        assert client.get("/expected.md").status_code == 404
        return client.get("/search?q=errors").text

    together, addresses, sourced.ask = threading.Barrier(len(names)), set(), ask
    assert pytester.runpytest("cases/", f"--replayer-concurrency={len(names)}").ret == 0
    assert len(addresses) == len(names)


def test_shards_and_workers_with_folders_of_their_own_replay(pytester, replayer, sourced, tmp_path):
    for name in "AB":
        sourced.case(name)
        store(pytester.path, name)
    sourced.remove_source()
    assert [pytester.runpytest("cases/", f"--replayer-shard={n}/2").ret for n in (1, 2)] == [0, 0]
    assert replayer("merge", "results").status == 0
    assert [case["on_snapshot"] for case in summary(pytester.path)["cases"]] == [True, True]
    shutil.copytree(pytester.path, tmp_path / "far")
    shutil.rmtree(pytester.path / "cases/A/snapshot")  # only the worker has it
    assert pytester.runpytest_subprocess("-d", f"--tx=popen//chdir={tmp_path / 'far'}").ret == 0
    assert [case["on_snapshot"] for case in summary(pytester.path)["cases"]] == [True, True]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_recording_that_is_killed_leaves_the_earlier_snapshot_whole(pytester, sourced, how):
    sourced.case()
    store(pytester.path)
    before, reached, released = recordings(pytester.path), threading.Event(), threading.Event()
    right = sourced.ask

    def ask(client, said):
        client.get("/new")
        if len(sourced.agent.requests) == 2:
            addresses.append(client.base_url)
            reached.set()
            released.wait(30)
        return "disk full"

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex((addresses[0].host, addresses[0].port)) != 0

    addresses, sourced.ask = [], ask
    with subprocess.Popen([Path(sys.executable).with_name("replayer"), "snapshot"]) as recording:
        assert reached.wait(30)
        recording.send_signal(how)
    assert eventually(is_closed)
    released.set()
    assert recordings(pytester.path) == before
    sourced.ask = right
    assert pytester.runpytest("cases/").ret == 0


def test_a_recording_that_shows_nothing_makes_no_snapshot(pytester, replayer, sourced):
    sourced.case("bypassed", prompt="bypassed")
    sourced.case("broken", prompt="broken")
    sourced.case("down", prompt="down")
    sourced.case("unnamed")
    sourced.answer = lambda request: Reply("gone", 503)
    # None of these may change which cases are recorded.
    options = "cases -x -k unnamed -m other --replayer-shard=1/2 --replayer-resume"
    (pytester.path / "pytest.ini").write_text(f"[pytest]\naddopts = {options}\n")

    def converse(request):
        prompt = request.json["messages"][0]["content"]
        if prompt != "bypassed":
            converse_as_before(request)
        return Reply("no", 400) if prompt == "broken" else completion("disk full")

    converse_as_before, sourced.agent.handler = sourced.agent.handler, converse
    taken = replayer("snapshot", "bypassed", "broken", "down")
    assert (taken.status, "unnamed" in taken.out) == (2, False)
    assert "down: nothing was recorded: none of the agent's requests could be kept" in taken.out
    assert "bypassed: nothing was recorded: the agent asked its sources nothing" in taken.out
    assert "broken: nothing was recorded: the agent answered 400" in taken.out
    assert list(pytester.path.glob("cases/*/snapshot")) == []


def test_an_agent_that_is_never_told_the_address_is_refused(pytester, replayer, sourced):
    sourced.case()
    store(pytester.path)
    sourced.configure(address=sourced.source.url)
    pytester.runpytest("cases/").stderr.fnmatch_lines(["*nothing tells the agent `own` where its sources*"])
    assert "nothing tells the agent" in replayer("snapshot").err
    assert sourced.agent.requests == []
    program = pytester.runpytest("cases/", f"--replayer-agent=command:{Path(sys.executable).as_posix()} -V")
    program.stderr.fnmatch_lines(["*nothing tells the agent*in the source's `env`*"])
    assert pytester.runpytest("cases/", "--replayer-live").ret == 0


PROGRAM = """
import os, sys, urllib.request
assert sys.argv[1] == os.environ["LOGS_URL"] and os.environ["LOGS_TOKEN"] == "unused"
print(urllib.request.urlopen(sys.argv[1] + "/search?q=errors").read().decode())
"""
HOOK = """
import contextlib, httpx, pytest, pytest_replayer

@contextlib.contextmanager
def told():
    told.address = pytest_replayer.sources()["logs"]
    yield

def pytest_replayer_trial(case):
    return told()

@pytest.fixture(scope="session")
def replayer_agent():
    def answer(messages):
        assert pytest_replayer.sources() == {"logs": told.address}
        return httpx.get(told.address + "/search?q=errors", trust_env=False).text
    return answer
"""


def test_each_kind_of_agent_gets_the_address(pytester, sourced, agent, monkeypatch):
    sourced.case(prompt="Read {sources.logs}.")
    store(pytester.path)
    sourced.remove_source()

    def script(said):
        created, sent = scripted.server.requests[0], scripted.server.requests[-1]
        assert created.json == {"urls": [f"{sent.headers['x-logs']}/search"]}
        assert "{sources.logs}" in said[0]  # a prompt is no template
        return httpx.get(f"{created.json['urls'][0]}?q=errors", trust_env=False).text

    scripted = agent(script)
    monkeypatch.delenv("REPLAYER_AGENT")
    (pytester.path / "ask.py").write_text(PROGRAM)
    with (pytester.path / "pyproject.toml").open("a") as settings:
        settings.write(
            'env = "LOGS_URL"\n'
            f'[tool.replayer.profiles.api]\nurl = "{scripted.server.url}"\n'
            'headers = { X-Logs = "{sources.logs}" }\n'
            'api.create.body = { urls = ["{sources.logs}/search"] }\n'
            '[tool.replayer.profiles.program]\nkind = "command"\n'
            f"command = {json.dumps(f'{sys.executable} ask.py {{sources.logs}}')}\n"
        )
    assert pytester.runpytest("cases/", "--replayer-agent=api").ret == 0
    monkeypatch.setenv("http_proxy", sourced.source.url)
    assert pytester.runpytest("cases/", "--replayer-agent=program").ret == 0
    pytester.makeconftest(HOOK)
    assert pytester.runpytest("cases/").ret == 0
    assert sourced.source.requests == []


@pytest.mark.parametrize(
    ("table", "line", "words"),
    [
        ('[tool.replayer.sources.x]\nkind = "http"', 2, "the source `x` has no `url`"),
        ('[tool.replayer.sources.x]\nkind = "sql"', 2, "needs a `kind`: http, prometheus"),
        ('[tool.replayer.sources.x]\nurl = "http://a"', 2, "the source `x` needs a `kind`"),
        ('[tool.replayer.sources.x]\nkind = "http"\nurl = "logs:80"', 2, "no address"),
        ('[tool.replayer.sources.x]\nkind = "http"\nurl = "http://a"\nlisten = "a"', 2, "127.0.0.1:9100"),
        ('[tool.replayer.sources.x]\nkind = "http"\nignores = []', 4, "Did you mean `ignore`?"),
        ('[tool.replayer.profiles.p]\nbody = { a = "{sources.lgs}" }', 3, "has no `lgs`"),
    ],
)
def test_a_wrong_source_is_named_with_its_line(pytester, replayer, table, line, words):
    (pytester.path / "pyproject.toml").write_text(f"[tool.replayer]\n{table}\n")
    error = replayer("lint").err
    assert f"pyproject.toml:{line}: " in error
    assert words in error


def test_a_suite_with_no_sources_loads_none_of_their_code(pytester):
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: disk full\n")
    pytester.makeconftest("""
        import pathlib, sys, pytest
        @pytest.fixture(scope="session")
        def replayer_agent():
            yield lambda messages: "disk full"
            pathlib.Path("loaded").write_text(" ".join(m for m in sys.modules if ".snapshots." in m))
    """)
    assert pytester.runpytest_subprocess("cases/").ret == 0
    assert (pytester.path / "loaded").read_text() == "pytest_replayer.snapshots.current"
