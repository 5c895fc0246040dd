import json
import shutil
import time
from pathlib import Path

import httpx
import pytest

from demo.server import serve


class Chat:
    """One workspace, driven as a client would drive it."""

    def __init__(self, client):
        self.client = client
        workspace = client.post("/api/workspaces", json={"title": "test"}).json()["id"]
        self.path = f"/api/workspaces/{workspace}/messages"

    def view(self):
        return self.client.get(self.path).json()

    def turn(self, text):
        assert self.client.post(self.path, json={"content": text}).status_code == 202
        for _ in range(5000):
            if (view := self.view())["status"] != "running":
                return view
            time.sleep(0.002)
        pytest.fail("the turn never ended")

    def ask(self, text):
        view = self.turn(text)
        assert view["status"] == "idle", view
        return view["messages"][-1]["content"]

    def calls(self):
        """Each tool called, with the hours that it searched."""
        calls = [call["function"] for m in self.view()["messages"] for call in m.get("tool_calls", [])]
        return [(call["name"], json.loads(call["arguments"])["hours"]) for call in calls]


@pytest.fixture
def skill(tmp_path):
    """A copy of the shipped skill, free to edit."""
    return Path(shutil.copy(Path(__file__).parents[2] / "demo" / "SKILL.md", tmp_path))


@pytest.fixture
def client(skill):
    # Plain HTTP: loading the certificate store would take longer than the test.
    with serve(skill) as url, httpx.Client(base_url=url, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def new_chat(client):
    return lambda: Chat(client)
