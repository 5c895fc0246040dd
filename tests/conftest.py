import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pytest_replayer import net, redact
from pytest_replayer.cli.main import main
from tests.support.servers import Server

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
    "GITHUB_",
    "GH_",
    "EVOLVER_",
)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    """No test sees this machine's credentials or another test's secrets, or waits long between retries."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE) or name.startswith("PYTEST_XDIST"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(redact, "_secrets", [])
    monkeypatch.setattr(redact, "_team_patterns", [])
    monkeypatch.setattr(net, "FIRST_WAIT_SECONDS", 0.002)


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
