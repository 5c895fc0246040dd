"""A stand-in HTTP server on loopback. A handler takes a `Request` and gives JSON data or a `Reply`."""

import json
import socket
import struct
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = b""  # bytes and text go as they are, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    fault: str = ""  # "reset" sends nothing; "half" stops in the middle of the body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length") or 0))
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.handler(request)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        self.close_connection = bool(reply.fault)
        if reply.fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        data = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(reply.status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(data),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if reply.fault == "half" else data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.handler = handler
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client that a test killed
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()
