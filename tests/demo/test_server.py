import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from demo.server import MAX_BODY_BYTES

ROOT = Path(__file__).parents[2]
PROMPT = "Why is cluster 10842 slow?"
# -S hides installed packages, so the agent has only the standard library.
BY_HAND = [sys.executable, "-S", "-m", "demo"]


def test_a_turn_is_openai_chat_messages(new_chat):
    first, *middle, last = new_chat().turn(PROMPT)["messages"]
    assert first == {"role": "user", "content": PROMPT}
    assert last["role"] == "assistant"
    assert len(middle) == 6
    for request, result in zip(middle[::2], middle[1::2], strict=True):
        [call] = request["tool_calls"]
        assert json.loads(call["function"]["arguments"]) == {"cluster": "10842", "hours": 1}
        assert (result["role"], result["tool_call_id"]) == ("tool", call["id"])
        assert json.loads(result["content"])["rows"]


def test_workspaces_at_once_are_separate_and_identical(new_chat):
    with ThreadPoolExecutor(8) as pool:
        views = list(pool.map(lambda _: new_chat().turn(PROMPT), range(8)))
    assert views == [new_chat().turn(PROMPT)] * 8


def test_clearing_forgets_the_conversation(client, new_chat):
    chat = new_chat()
    chat.ask(PROMPT)
    assert client.delete(chat.path).json() == chat.view() == {"status": "idle", "messages": []}
    assert chat.ask("Check the logs.").startswith("Which cluster?")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_running_turn_refuses_another_message(client, new_chat, skill):
    skill.unlink()
    os.mkfifo(skill)  # the turn waits here until the test writes
    chat = new_chat()
    assert client.post(chat.path, json={"content": PROMPT}).status_code == 202
    assert client.post(chat.path, json={"content": "Hello?"}).status_code == 409
    assert chat.view() == {"status": "running", "messages": [{"role": "user", "content": PROMPT}]}
    skill.write_text("")


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
@pytest.mark.parametrize("path", ["/api/workspaces/ws-none/messages", "/elsewhere"])
def test_unknown_workspace_or_route(client, method, path):
    assert client.request(method, path, json={"content": PROMPT}).status_code == 404


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"{}", b'{"content": 3}', b"\xff"])
def test_a_bad_message_is_refused(client, new_chat, body):
    chat = new_chat()
    assert client.post(chat.path, content=body).status_code == 400
    assert chat.view()["messages"] == []


@pytest.mark.parametrize(
    ("header", "status"),
    [(f"Content-Length: {MAX_BODY_BYTES + 1}", 413), ("Transfer-Encoding: chunked", 411)],
)
def test_a_body_is_refused_unread(client, header, status):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=10) as connection:
        connection.sendall(f"POST /api/workspaces HTTP/1.1\r\n{header}\r\n\r\n".encode())
        assert connection.makefile("rb").read().startswith(f"HTTP/1.1 {status}".encode())


def test_the_connection_is_kept(client):
    replies = [client.post("/api/workspaces", json={}), client.post("/elsewhere", json={}), client.get("/")]
    assert len({id(reply.extensions["network_stream"]) for reply in replies}) == 1


def test_runs_by_hand():
    with subprocess.Popen([*BY_HAND, "--port", "0"], cwd=ROOT, stdout=subprocess.PIPE, text=True) as agent:
        try:
            [url] = [word for word in agent.stdout.readline().split() if word.startswith("http://127.0.0.1:")]
            assert httpx.post(f"{url}/api/workspaces", json={}, trust_env=False).status_code == 201
        finally:
            agent.terminate()


def test_by_hand_a_busy_port_or_missing_skill_is_one_line(client, tmp_path):
    for options, expected in [
        (["--port", str(client.base_url.port)], "Choose another --port"),
        (["--skill", str(tmp_path / "none.md")], "none.md: cannot be read"),
    ]:
        ran = subprocess.run([*BY_HAND, *options], cwd=ROOT, capture_output=True, text=True, timeout=30)
        [line] = ran.stderr.splitlines()
        assert ran.returncode == 2
        assert expected in line
