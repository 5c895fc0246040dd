"""The HTTP server on which one trial reaches one source."""

import base64
import hmac
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import h11

from pytest_replayer.base.errors import ReplayerError, ServiceError
from pytest_replayer.base.files import MB, to_json
from pytest_replayer.base.masking import mask
from pytest_replayer.base.team_code import describe_exception
from pytest_replayer.base.tokens import read_token
from pytest_replayer.settings import LISTEN_TOKEN_VARIABLE, SourceSettings
from pytest_replayer.snapshots.sources.connections import Connections
from pytest_replayer.snapshots.tape import Tape

MAX_REQUEST_BYTES = 10 * MB
MAX_HEAD_BYTES = MB  # a query may be long
# These are about one connection, and not about what is asked or answered.
_OF_THE_CONNECTION = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
_OF_THE_CONNECTION |= {"host", "content-length", "proxy-authorization", "proxy-connection"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


@dataclass
class HttpRequest:
    method: str
    target: str  # the path and the query, as sent
    headers: dict[str, str]  # names in lower case
    body: bytes
    address: str  # ours, as the agent knows it


@dataclass
class HttpReply:
    status: int
    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)


Handler = Callable[[HttpRequest], HttpReply]


def json_reply(status: int, data: object) -> HttpReply:
    return HttpReply(status, to_json(data), [("content-type", "application/json")])


def listen_token(source: SourceSettings) -> str:
    """What a request must show, if the source listens off loopback. Raises SettingsError if it is not set."""
    if not source.listens_off_loopback:
        return ""
    try:
        return read_token(env=LISTEN_TOKEN_VARIABLE)
    except ReplayerError as error:
        error.args = (
            f"`listen = {source.listen!r}` is open to other machines, so it needs a token: {error}",
        )
        raise


@contextmanager
def listening(source: SourceSettings, tape: Tape, handle: Handler) -> Iterator[str]:
    """Serves at `listen`, or else at a free port of loopback, and gives the address."""
    listener = _Listener(source, tape, handle)
    try:
        yield listener.address
    finally:
        listener.close()


class _Listener:
    def __init__(self, source: SourceSettings, tape: Tape, handle: Handler) -> None:
        self._tape, self._handle, self._token = tape, handle, listen_token(source)
        host, port = source.listen_address
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=128)
        except OSError as error:
            problem = f"cannot listen on {source.listen or host}: {error.strerror}."
            raise ServiceError(f"{problem} Free that port, or change `listen`.") from None
        port = self._socket.getsockname()[1]
        self._own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port
        self.address = f"http://[{self._own[0]}]:{port}" if ":" in host else f"http://{self._own[0]}:{port}"
        self._closed = False
        self._connections = Connections(self._socket, self._own, tape, self._serve)

    def close(self) -> None:
        self._closed = True
        self._connections.close()

    def _serve(self, connection: socket.socket) -> None:
        http = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        with suppress(OSError, h11.ProtocolError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                while (request := self._read(http, connection)) and not self._closed:
                    _send(http, connection, self._reply(request), request.method)
                    http.start_next_cycle()  # it raises if the connection must close
            except h11.RemoteProtocolError as error:
                _send(http, connection, json_reply(error.error_status_hint, {"error": mask(str(error))}))

    def _read(self, http: h11.Connection, connection: socket.socket) -> HttpRequest | None:
        """The next request, or None if the client has closed the connection."""
        head, body = None, bytearray()
        while not isinstance(event := http.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
            if isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
                if len(body) > MAX_REQUEST_BYTES:
                    raise h11.RemoteProtocolError(f"a request has at most {MAX_REQUEST_BYTES // MB} MB", 413)
            elif http.they_are_waiting_for_100_continue:
                connection.sendall(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            else:
                http.receive_data(connection.recv(65_536))
        if head is None:
            return None
        headers: dict[str, str] = {}
        for name, value in ((name.decode(), value.decode("latin-1")) for name, value in head.headers):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        address = f"http://{headers['host']}" if "host" in headers else self.address
        headers = {name: value for name, value in headers.items() if name not in _OF_THE_CONNECTION}
        return HttpRequest(head.method.decode(), head.target.decode(), headers, bytes(body), address)

    def _reply(self, request: HttpRequest) -> HttpReply:
        if self._token and not _shows(request.headers.pop("authorization", ""), self._token):
            return json_reply(401, {"error": f"Send the token of {LISTEN_TOKEN_VARIABLE} as a bearer token."})
        if not request.target.startswith("/"):
            return json_reply(400, {"error": "This is a source's address, and no proxy."})
        try:
            return self._handle(request)
        except Exception as error:  # the agent must not be blamed for it
            self._tape.fail(str(error) if isinstance(error, ReplayerError) else describe_exception(error))
            return json_reply(500, {"error": "The source failed."})


def _shows(authorization: str, token: str) -> bool:
    """As a bearer token, or as the password of an address such as http://agent:TOKEN@host."""
    scheme, _, given = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            given = base64.b64decode(given).partition(b":")[2]
    return hmac.compare_digest(given, token.encode())


def _send(http: h11.Connection, connection: socket.socket, reply: HttpReply, method: str = "") -> None:
    has_body = method != "HEAD" and reply.status not in (204, 304)
    headers = [
        (name.encode(), value.encode(errors="replace"))
        for name, value in reply.headers
        if name not in _OF_THE_CONNECTION or (name, method) == ("content-length", "HEAD")
    ]
    if has_body:
        headers.append((b"content-length", b"%d" % len(reply.body)))
    head = h11.Response(status_code=reply.status, headers=headers, reason=_PHRASES.get(reply.status, ""))
    body = [h11.Data(reply.body)] if has_body else []
    connection.sendall(b"".join(http.send(event) or b"" for event in (head, *body, h11.EndOfMessage())))
