"""The decorator `recorded`."""

import json

import httpx
import pytest

import pytest_replayer
from pytest_replayer.snapshots.current import OpenTrial, opened
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import TrialLog
from tests.support.sources import snapshot_text
from tests.support.suites import case_records, outcomes, write_case

TOOLS = """
import asyncio, dataclasses, datetime, json, pathlib
from concurrent.futures import ThreadPoolExecutor
from pytest_replayer import recorded

@dataclasses.dataclass
class Pod:
    name: str
    since: datetime.datetime

class NoSuchPod(KeyError):
    def __init__(self, name, namespace):
        super().__init__(f"{namespace}/{name}")

def production(name):
    return json.loads(pathlib.Path("production.json").read_text())[name]

@recorded(ignore=["client"])
def logs(client, pod, lines=100):
    return {"lines": [production("logs")]}

@recorded(name="pods")
async def pod(name: str) -> Pod:
    if name == "ghost":
        raise NoSuchPod(name, "prod")
    if name == "far":
        raise RuntimeError("503 Server Error")
    return Pod(production("pod"), datetime.datetime(2026, 4, 19, tzinfo=datetime.UTC))

class Tools:
    @recorded(ignore=["self"])
    def count(self, what):
        return production("count")

@recorded
def shapeless():
    return (1, 2)

@recorded
def with_client(client):
    return 1

def reader(cluster):
    @recorded
    def read():
        return cluster
    return read

def tried(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}; is NoSuchPod: {isinstance(error, NoSuchPod)}"

def agent(messages):
    task = messages[0]["content"]
    if task == "shapeless":
        return tried(shapeless)
    if task == "factory":
        return repr([tried(reader(cluster)) for cluster in ("prod", "staging")])
    if task == "client":
        return tried(with_client, object())
    logs(object(), "db-0")["lines"].clear()
    with ThreadPoolExecutor() as pool:
        seen = [pool.submit(logs, object(), pod="db-0", lines=100).result(), Tools().count("pods")]
    names = ["db-0", "ghost", *json.loads(pathlib.Path("more.json").read_text())]
    return repr(seen + [tried(asyncio.run, pod(name)) for name in names])
"""
EXPECTED = """
- [ ] Read the logs
  - says: disk full
  - says: "'restarts': 4"
- [ ] Read the pods
  - says: "Pod(name='db-0', since=datetime.datetime(2026, 4, 19"
  - says: "NoSuchPod: 'prod/ghost'; is NoSuchPod: True"
""".replace('"', "")


@pytest.fixture
def tools(pytester, monkeypatch):
    monkeypatch.setenv("REPLAYER_AGENT", "python:tools:agent")
    pytester.makepyfile(tools=TOOLS)
    real = {"logs": "disk full; password=Hq7x!29sLk", "pod": "db-0", "count": {"restarts": 4}}
    (pytester.path / "production.json").write_text(json.dumps(real))
    (pytester.path / "more.json").write_text('["far"]')


def test_a_function_is_not_called_in_a_replay(pytester, replayer, tools, mode):
    write_case(pytester.path, "A", EXPECTED)
    write_case(pytester.path, "B", EXPECTED + "- [ ] More\n  - says: far away\n")
    taken = replayer("snapshot", "--json")
    assert list(taken.json[0]["left_out"]) == ['pods: pod {"name": "far"}']
    assert "Hq7x" not in snapshot_text(pytester.path)

    (pytester.path / "production.json").unlink()
    pytester.runpytest("cases/", *mode)
    assert outcomes(pytester.path) == {"A": "passed", "B": "error"}
    assert 'pods: pod {"name": "far"}' in case_records(pytester.path)["B"]["reason"]


def test_what_cannot_be_kept_is_an_error_though_the_agent_swallows_it(pytester, replayer, tools):
    for task in ("shapeless", "client", "factory"):
        write_case(pytester.path, task, "- [ ] Answer\n  - says: Error\n", prompt=task)
    errors = {taken["case"]: taken["error"] for taken in replayer("snapshot", "--json").json}
    assert "a replay could not give back its tuple" in errors["shapeless"]
    assert '@recorded(ignore=["client"])' in errors["client"]
    assert "two functions have this name" in errors["factory"]


class RetryError(Exception):
    def __init__(self, message, **more):
        super().__init__(message)
        vars(self).update(more, message=message)


def test_a_replay_gives_the_same_exception_and_ignores_only_arguments(tmp_path):
    request = httpx.Request("GET", "http://logs.example.com")

    @pytest_replayer.recorded(ignore=["client"])
    def search(filters, **options):
        if filters == "file":
            (tmp_path / "absent").read_text()
        if filters == "wrapped":
            raise RetryError("Try again.") from ConnectionResetError()
        if isinstance(filters, int):
            raise RetryError("No.", response=httpx.Response(filters, request=request))
        return filters["client"]

    def outcomes_of(log, *asked):
        with opened(OpenTrial(log)):
            for filters in asked:
                try:
                    yield search(filters, client=object())
                except Exception as error:
                    yield error

    snapshot = Snapshot(tmp_path)
    asked = {"client": "a"}, "file", 404, 403, "wrapped"
    list(outcomes_of(recording := TrialLog("record", snapshot), *asked))
    snapshot.include(recording.new.values())
    log = TrialLog("replay", snapshot)
    found, absent, refused, *others = outcomes_of(log, *asked, {"client": "b"})
    assert (found, [type(other) for other in others]) == ("a", [LookupError] * 3)
    assert (isinstance(absent, FileNotFoundError), absent.errno) == (True, 2)
    assert (refused.message, refused.args, len(log.unrecorded)) == ("No.", ("No.",), 3)
    assert not hasattr(refused, "response")
    assert "cannot keep the `response`" in list(log.unrecorded)[-1]


LOST_THREAD = """
import threading
from concurrent.futures import ThreadPoolExecutor
from pytest_replayer import recorded

together = threading.Barrier(2)

@recorded
def logs():
    return "disk full"

def agent(messages):
    together.wait(30)
    with ThreadPoolExecutor() as pool:
        pool.submit(logs).exception()
    together.wait(30)
    return "disk full"
"""


def test_a_thread_of_no_trial_gets_no_other_trials_data(pytester, sourced):
    pytester.makepyfile(lost=LOST_THREAD)
    sourced.case("A")
    sourced.case("B")
    pytester.runpytest("cases/", "--replayer-agent=python:lost:agent", "--replayer-concurrency=2")
    assert outcomes(pytester.path) == {"A": "error", "B": "error"}
    assert "belongs to none of them" in sourced.record("A")["reason"]


def test_outside_a_trial_it_is_the_plain_function():
    @pytest_replayer.recorded
    def logs(pod: str) -> object:
        """Reads logs."""
        return pod

    unusual = object()
    assert (logs(unusual), logs.__name__, logs.__doc__) == (unusual, "logs", "Reads logs.")
    assert pytest_replayer.sources() == {}
    with pytest.raises(TypeError, match="generator"):
        pytest_replayer.recorded(lambda: (yield))
    with pytest.raises(TypeError, match="below a framework's own decorator"):
        pytest_replayer.recorded(object())
