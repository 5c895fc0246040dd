import contextlib
import functools
import importlib
import importlib.metadata
import json
import math
import os
import pkgutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import pytest_replayer
from pytest_replayer.agents import workspace
from pytest_replayer.base import http, masking
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.cli.main import main
from tests.support.approved import Approved
from tests.support.browser import DESKTOP, PHONE, start_browser
from tests.support.example_history import play_example
from tests.support.forked_workers import forking_workers
from tests.support.servers import Server
from tests.support.stand_ins import SHORT_GRACE_SECONDS, ScriptedAgent, ScriptedModel

pytest_plugins = ["pytester"]

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

OUTSIDE = (
    "REPLAYER_AGENT",
    "REPLAYER_JUDGE",
    "OPENAI_",
    "ANTHROPIC_",
    "CLAUDE",
    "AWS_",
    "AZURE_",
    "GITHUB_",
    "GH_",
    "EVOLVER_",
)
UNUSED_PLUGINS = (
    "anyio",
    "asyncio",
    "hypothesispytest",
    "pytest_cov",
    "randomly",
    "timeout",
    # pytest's own ends each process with two full garbage collections. Allow it in a run with `-W error`.
    "unraisableexception",
)


@pytest.fixture(scope="session", autouse=True)
def _signals_as_in_a_terminal():
    """A background job ignores SIGINT, `nohup` ignores SIGHUP, and child processes would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def _forked_workers(_signals_as_in_a_terminal):
    with forking_workers():
        yield


@pytest.fixture
def beside(monkeypatch):
    """`beside("timeout")` lets later runs load that plugin, and no other of `UNUSED_PLUGINS`."""

    def allow(*plugins):
        blocked = (f"-p no:{name}" for name in UNUSED_PLUGINS if name not in plugins)
        monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(blocked))

    return allow


@pytest.fixture
def pytester(pytester, beside):
    beside()  # pytester has just emptied the variable
    return pytester


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, beside):
    """No test sees this machine's credentials or another test's secrets, or waits long between retries."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE) or name.startswith("PYTEST_XDIST"):
            monkeypatch.delenv(name)
    beside()
    monkeypatch.setattr(masking, "_configured", KnownValues(few=math.inf))
    monkeypatch.setattr(masking, "_team_patterns", [])
    monkeypatch.setattr(http, "FIRST_WAIT_SECONDS", 0.002)
    monkeypatch.setenv("REPLAYER_RETRY_PAUSE", "0")


@pytest.fixture
def corpus():
    """The folder of public test data."""
    if not os.environ.get("REPLAYER_CORPUS"):
        pytest.skip("REPLAYER_CORPUS is not set")
    return Path(os.environ["REPLAYER_CORPUS"])


@pytest.fixture
def serve():
    """`serve(handler)` starts a stand-in on loopback and gives its `Server`."""
    servers = []

    def start(handler):
        servers.append(Server(handler))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session", autouse=True)
def _imported_once():
    """pytester forgets what an inline run imported. Importing it anew is slow, and would lose our patches."""
    for module in pkgutil.walk_packages(pytest_replayer.__path__, "pytest_replayer."):
        with contextlib.suppress(ImportError):
            importlib.import_module(module.name)
    for name in ("yaml", "regex", "markdown_it", "httpx", "httpcore", "jmespath", "filelock"):
        importlib.import_module(name)


@pytest.fixture(scope="session", autouse=True)
def _packages_read_once():
    """To find its plugins, each inline run reads the metadata of every package, for a quarter of its time."""
    found = importlib.metadata.distributions

    @functools.cache
    def installed():
        return [
            SimpleNamespace(
                entry_points=each.entry_points, files=each.files, metadata=each.metadata, version=each.version
            )
            for each in found()
            if each.entry_points.select(group="pytest11")
        ]

    def distributions(**wanted):
        asker = sys._getframe(1).f_globals["__name__"]
        return installed() if asker.startswith(("_pytest.", "pluggy.")) else found(**wanted)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(importlib.metadata, "distributions", distributions)
        yield


@pytest.fixture(params=[(), ("-n", "2")], ids=["serial", "xdist"])
def mode(request):
    """pytest's arguments for a run without and with workers."""
    return request.param


@pytest.fixture
def agent(serve, monkeypatch):
    """`agent(script)` starts a `ScriptedAgent` and makes it the agent of later runs."""
    monkeypatch.setattr(workspace, "GRACE_SECONDS", SHORT_GRACE_SECONDS)

    def start(script):
        scripted = ScriptedAgent(script)
        scripted.server = serve(scripted)
        monkeypatch.setenv("REPLAYER_AGENT", f"workspace:{scripted.server.url}")
        return scripted

    return start


@pytest.fixture
def judge(serve, monkeypatch):
    """`judge(script)` starts a `ScriptedModel` and makes it the judge of later runs."""

    def start(script):
        scripted = ScriptedModel(script)
        scripted.server = serve(scripted)
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.server.url)
        monkeypatch.setenv("REPLAYER_JUDGE", "openai:scripted")
        return scripted

    return start


@pytest.fixture(scope="session")
def _chromium(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(_chromium):
    """`browser.open(path)` shows a page. An error in its console, or a request, fails the test."""
    yield _chromium
    assert _chromium.complaints() == []


@pytest.fixture(scope="session")
def example_history(tmp_path_factory):
    """The example's folder after a few runs. Tests share it, and only add pages to it."""
    root = tmp_path_factory.mktemp("example")
    inside = {name: value for name, value in os.environ.items() if not name.startswith(OUTSIDE)}
    play_example(root, inside | {"PYTEST_ADDOPTS": " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS)})
    return root


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def width(request):
    return request.param


@pytest.fixture(params=["light", "dark"])
def scheme(request):
    return request.param


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def replayer(pytester, capsys):
    """`replayer("lint", "--json")` runs the command in pytester's folder."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def approved_suite(pytester, replayer, serve):
    """`approved_suite(12)` has twelve cases that passed five of five."""
    return lambda size, follow_ups=0: Approved(pytester, replayer, serve, size, follow_ups)
