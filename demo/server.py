"""The workspace API and the telemetry, on loopback."""

import json
import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from demo import telemetry_api
from demo.workspace import Workspace

HOST = "127.0.0.1"
MAX_BODY_BYTES = 1_000_000
MESSAGES_PATH = re.compile(r"/api/workspaces/([^/]+)/messages")
TELEMETRY_PATH = re.compile(r"/telemetry/(\w{1,100})/(\w+)\?hours=(\d{1,4})")

Reply = tuple[HTTPStatus, dict[str, Any]]


@contextmanager
def serve(skill: Path, port: int = 0) -> Iterator[str]:
    """Run the agent for the length of the block, and yield its base URL. Port 0 is any free one."""
    with _Server(skill.absolute(), port) as server:
        # The interval is how long a shutdown can take.
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128  # Every pytest worker connects at the same moment.

    def __init__(self, skill: Path, port: int) -> None:
        super().__init__((HOST, port), _Handler)
        self.skill = skill
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.workspaces: dict[str, Workspace] = {}

    def route(self, method: str, target: str, body: bytes) -> Reply:
        if asked := TELEMETRY_PATH.fullmatch(target):
            return telemetry_api.rows(asked[1], asked[2], int(asked[3]))
        path = target.partition("?")[0]
        if (method, path) == ("POST", "/api/workspaces"):
            new_id = f"ws-{uuid.uuid4().hex[:12]}"
            telemetry = _text_in(body, "telemetry") or f"{self.url}/telemetry"
            self.workspaces[new_id] = Workspace(self.skill, telemetry)
            return HTTPStatus.CREATED, {"id": new_id}
        match = MESSAGES_PATH.fullmatch(path)
        if not match:
            return HTTPStatus.NOT_FOUND, {"error": f"no such route: {method} {path}"}
        workspace_id = match[1]
        if workspace_id not in self.workspaces:
            return HTTPStatus.NOT_FOUND, {"error": f"no such workspace: {workspace_id}"}
        if method == "POST":
            return _post_message(self.workspaces[workspace_id], body)
        if method == "DELETE":
            # Replaced and not emptied, so a turn that is still running cannot write into it.
            self.workspaces[workspace_id] = Workspace(self.skill, self.workspaces[workspace_id].telemetry)
        return HTTPStatus.OK, self.workspaces[workspace_id].view()


def _text_in(body: bytes, key: str) -> str | None:
    try:
        value = json.loads(body)[key]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return value if isinstance(value, str) else None


def _post_message(workspace: Workspace, body: bytes) -> Reply:
    if (content := _text_in(body, "content")) is None:
        return HTTPStatus.BAD_REQUEST, {"error": 'send JSON of the form {"content": "TEXT"}'}
    if not workspace.send(content):
        return HTTPStatus.CONFLICT, {"error": "a turn is running; wait until the status is idle"}
    return HTTPStatus.ACCEPTED, {"status": "running"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Or each reply on a kept connection waits for a delayed ACK.
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may hang up at any time.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: the terminal belongs to pytest."""

    def _answer(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "send a Content-Length")
        elif int(length) > MAX_BODY_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"at most {MAX_BODY_BYTES} bytes")
        else:
            self._send(*self.server.route(self.command, self.path, self.rfile.read(int(length))))

    do_GET = do_POST = do_DELETE = _answer

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self.close_connection = True  # The unread body would be taken for the next request.
        self._send(status, {"error": reason})

    def _send(self, status: HTTPStatus, payload: dict[str, Any]) -> None:
        body = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
