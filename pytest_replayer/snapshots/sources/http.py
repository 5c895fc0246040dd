"""The kind `http`: an API, recorded request by request."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote

from pytest_replayer.base import compression
from pytest_replayer.base.connections import public_address
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint, Response
from pytest_replayer.base.masking import learn
from pytest_replayer.base.secrets.names import secret_name
from pytest_replayer.cases.model import Case
from pytest_replayer.snapshots import payloads
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources.base import Reach, SourceAdapter
from pytest_replayer.snapshots.sources.listener import (
    MAX_REQUEST_BYTES,
    HttpReply,
    HttpRequest,
    json_reply,
    listening,
)
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import NOT_RECORDED, Mode, Tape

# With these, the reply would depend on what the client has cached, and would fit no other trial.
_CONDITIONAL = {"if-none-match", "if-modified-since", "if-range", "range"}
_NOT_STORED = {"set-cookie", "date", "age", "server", "content-length", "connection", "keep-alive"}
_NOT_STORED |= {"transfer-encoding", "www-authenticate"}
_WITH_ADDRESSES = ("location", "link", "content-location")
_REFUSALS = (401, 403, 407, 408, 429)  # these tell of our credentials or the moment, as a 5xx does


class HttpSource(SourceAdapter):
    def probe(self) -> str:
        self.open("live", None, None)
        response = self.endpoint.send("GET", "", timeout=self.source.timeout)
        if is_outage(response):
            raise self.endpoint.refusal(response)
        return f"{public_address(self.source.url)} answered {response.status_code}"

    def open(self, mode: Mode, case: Case | None, snapshot: Snapshot | None) -> None:
        if mode != "replay":
            self.endpoint = Endpoint(self.service, self.source.url, self.headers())

    @contextmanager
    def serve(self, tape: Tape) -> Iterator[Reach]:
        with listening(self.source, tape, partial(self.answer, tape)) as address:
            yield Reach(address)

    def answer(self, tape: Tape, asked: HttpRequest) -> HttpReply:
        if ".." in unquote(asked.target.partition("?")[0]).replace("\\", "/").split("/"):
            return json_reply(400, {"error": "A path cannot have `..` in it."})  # it would leave `url`
        request = self.as_stored(asked)
        if kept := tape.play(request):
            reply = HttpReply(kept["status"], payloads.to_bytes(kept["body"]), list(kept["headers"].items()))
        elif tape.mode == "replay":
            return json_reply(404, {"error": NOT_RECORDED})
        else:
            reply = self._ask_and_keep(tape, asked, request)
        reply.headers = [
            (name, self._leading_here(value, asked.address) if name in _WITH_ADDRESSES else value)
            for name, value in reply.headers
        ]
        return reply

    def as_stored(self, asked: HttpRequest) -> Json:
        """All that can make a difference to the reply, less the agent's credentials."""
        path, _, query = asked.target.partition("?")
        names = [name.lower() for name in self.source.match_headers]
        parts = {
            "query": _parameters(query),
            "headers": {name: asked.headers[name] for name in names if name in asked.headers},
            "body": _body(asked),
        }
        given = {name: part for name, part in parts.items() if part not in ("", {})}
        return {"method": asked.method, "path": path} | given

    def ask(self, asked: HttpRequest) -> Response:
        """The real system's response. Raises ServiceError if there is none."""
        learn([asked.headers, asked.target])  # a reply may repeat the agent's own credentials
        headers = {name: value for name, value in asked.headers.items() if name not in _CONDITIONAL}
        target = asked.target[1:] if asked.target.partition("?")[0] == "/" else asked.target
        return self.endpoint.forward(asked.method, target, asked.body, headers, timeout=self.source.timeout)

    def keep(self, tape: Tape, asked: HttpRequest, reply: Json) -> None:
        tape.keep(self.as_stored(asked), reply)

    def _ask_and_keep(self, tape: Tape, asked: HttpRequest, request: Json) -> HttpReply:
        try:
            response = self.ask(asked)
        except ServiceError as error:
            tape.leave_out(request, str(error))
            return json_reply(502, {"error": f"502 Bad Gateway: {error}"})
        headers = response.headers.multi_items()
        if is_outage(response):
            tape.leave_out(request, self.endpoint.describe(response))
        elif response.packed_as or payloads.is_packed(response.content):
            tape.leave_out(request, "the reply is packed, and so cannot be masked")
        else:
            learn([{"cookie": value} for name, value in headers if name == "set-cookie"])
            stored = {name: value for name, value in response.headers.items() if name not in _NOT_STORED}
            body = payloads.from_bytes(response.content)
            self.keep(tape, asked, {"status": response.status_code, "headers": stored, "body": body})
        if response.packed_as:
            headers.append(("content-encoding", response.packed_as))
        return HttpReply(response.status_code, response.content, headers)

    def _leading_here(self, header: str, address: str) -> str:
        """A redirect or a next page must not lead the agent past us, to the real system."""
        server, path = self.source.url_parts
        header = header.replace(f"{server}{path}", address)
        if path:  # the agent knows no path that lies above the source's own
            header = header.replace(f"<{path}/", "</")
            header = header.removeprefix(path) if header.startswith(f"{path}/") else header
        return header


def is_outage(response: Response) -> bool:
    return response.status_code >= 500 or response.status_code in _REFUSALS


def _parameters(query: str) -> Json:
    """A value for each name, or a list where it is repeated. A replay needs no credential, so those go."""
    try:
        found = parse_qs(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        found = parse_qs(query, keep_blank_values=True, encoding="latin-1")
    return {
        name: values[0] if len(values) == 1 else values
        for name, values in found.items()
        if not ((secret := secret_name(name)) and secret.is_sure)
    }


def _body(asked: HttpRequest) -> Any:
    """JSON, JSON Lines and forms as data, so that spacing and the order of keys make no difference."""
    content = asked.body
    with suppress(ValueError):
        encodings = asked.headers.get("content-encoding", "").lower().split()
        content = compression.unpack(content, encodings, MAX_REQUEST_BYTES)
    with suppress(ValueError, RecursionError):  # by the body, since curl calls JSON a form
        if content.lstrip().startswith((b"{", b"[")):
            return json.loads(content)
    with suppress(ValueError, RecursionError):
        if content.lstrip().startswith(b"{"):
            return [json.loads(line) for line in content.splitlines() if line.strip()]
    text = payloads.from_bytes(content)
    is_form = asked.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded")
    return _parameters(text) if is_form and isinstance(text, str) and "=" in text else text
