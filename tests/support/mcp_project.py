"""A suite with one `mcp` source."""

import gzip
import json
from contextlib import contextmanager

from pytest_replayer.base import masking
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.recorder import Taken, add_recording
from tests.support.suites import open_suite, write_case

RUBRIC = "- [ ] Names the cause\n  - says: disk full\n"

AGENT = """
import os, sys, httpx, pytest_replayer

def diagnose(messages):
    def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return httpx.post(pytest_replayer.sources()["ops"], json=message, verify=False).json()["result"]

    assert len(ask("tools/list")["tools"]) == 6
    assert not (os.environ.get("NO_SDK") and "mcp" in sys.modules)
    services = os.environ.get(messages[0]["content"], "db").split()
    replies = [ask("tools/call", name="logs", arguments={"service": name}) for name in services]
    return " ".join(["I found:", *(reply["content"][0]["text"] for reply in replies)])
"""


class Project:
    """One case and one source, whose trials a test plays by hand."""

    def __init__(self, root):
        self.root = root
        write_case(root, "disk", RUBRIC, prompt="DISK")

    def configure(self, **source):
        lines = [f"{key} = {json.dumps(value)}" for key, value in {"kind": "mcp", **source}.items()]
        head = '[tool.replayer]\nagent = "python:ops_agent:diagnose"\nfollow_ups = 0\n'
        (self.root / "pyproject.toml").write_text(head + "\n".join(["[tool.replayer.sources.ops]", *lines]))
        (self.root / "ops_agent.py").write_text(AGENT)
        return self

    @contextmanager
    def sources(self, mode):
        case = open_suite(self.root / "cases").load("disk")
        with masking.conversation(), CaseSources(load_settings(), mode, case) as sources:
            yield sources
            if mode == "record":
                self.taken = Taken(case="disk")
                add_recording(sources, self.taken)

    @contextmanager
    def trial(self, mode):
        with self.sources(mode) as sources, sources.trial() as trial:
            self.log = trial.log
            yield trial.addresses["ops"]

    def stored(self):
        return "".join(gzip.decompress(path.read_bytes()).decode() for path in self.root.rglob("*.json.gz"))
