"""The kind `http`: an API, recorded request by request."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote

from pytest_replayer.base import compression
from pytest_replayer.base.connections import public_address
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint, Response
from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.base.secrets.names import KEYS, secret_name
from pytest_replayer.cases.model import Case
from pytest_replayer.snapshots import Mode, payloads
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources import links
from pytest_replayer.snapshots.sources.base import Reach, SourceAdapter
from pytest_replayer.snapshots.sources.listener import (
    MAX_REQUEST_BYTES,
    HttpReply,
    HttpRequest,
    json_reply,
    listening,
)
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape, tells_of_outage

# With these, the reply would depend on what the client has cached, and would fit no other trial.
_CONDITIONAL = {"if-none-match", "if-modified-since", "if-range", "range"}
_NOT_STORED = {"set-cookie", "date", "age", "server", "content-length", "connection", "keep-alive"}
_NOT_STORED |= {"transfer-encoding", "www-authenticate"}
_PLAIN_NAME = re.compile(r"[\w.\[\]-]+")  # curl calls any text a form, and so `… WHERE password` a name
_SAYS_OF_WHAT = re.compile(rf"(?i)(?:{KEYS}|bearer|refresh)[_.-]?token")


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
            reply = _replayed(kept)
        elif tape.mode == "replay":
            return json_reply(404, {"error": NOT_RECORDED})
        else:
            reply = self._ask_and_keep(tape, asked, request)
        return links.relinked(reply, lambda link: link.replace(links.SOURCE, asked.address))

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
        reply = HttpReply(response.status_code, response.content, response.headers.multi_items())
        reply = links.relinked(reply, partial(links.from_source, self.source.url))
        if why := self._why_not_kept(asked, response):
            tape.leave_out(request, why)
        else:
            self.keep(tape, asked, _stored(reply, asked.method))
        if response.packed_as:
            reply.headers.append(("content-encoding", response.packed_as))
        return reply

    def _why_not_kept(self, asked: HttpRequest, response: Response) -> str:
        if is_outage(response):
            return self.endpoint.describe(response)
        if response.packed_as or payloads.is_packed(response.content):
            return "the reply is packed, and so cannot be masked"
        location = response.headers["location"] if response.has_redirect_location else ""
        if location and links.leads_away(self.source.url, asked.target, location):
            # Its query may be a signature, or the state of a login.
            return f"it redirects to {location.partition('?')[0]}, which is not below the source's `url`"
        return ""


def is_outage(response: Response) -> bool:
    return tells_of_outage(response.status_code)


def _stored(reply: HttpReply, method: str) -> Json:
    cookies = [value for name, value in reply.headers if name == "set-cookie"]
    learn([{"cookie": cookie} for cookie in cookies])
    headers: dict[str, str] = {}
    for name, value in reply.headers:
        if name not in _NOT_STORED or (name, method) == ("content-length", "HEAD"):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    stored = {"status": reply.status, "headers": headers, "body": payloads.from_bytes(reply.body)}
    if cookies and method == "POST":  # a login. With a mask in it, a later recording logs in again
        stored["sets"] = [f"{cookie.partition('=')[0]}={MASK}" for cookie in cookies]
    return stored


def _replayed(stored: Json) -> HttpReply:
    cookies = [("set-cookie", f"{cookie}; Path=/") for cookie in stored.get("sets", [])]
    return HttpReply(
        stored["status"], payloads.to_bytes(stored["body"]), [*stored["headers"].items(), *cookies]
    )


def _parameters(query: str) -> Json:
    """A value for each name, or a list where it is repeated. A replay needs no credential, so those go."""
    try:
        found = parse_qs(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        found = parse_qs(query, keep_blank_values=True, encoding="latin-1")
    kept = {name: values for name, values in found.items() if not _is_credential(name)}
    return {name: values[0] if len(values) == 1 else values for name, values in kept.items()}


def _is_credential(name: str) -> bool:
    """A mere `token` may be a cursor or a search word. It stays, masked, and so tells requests apart."""
    secret = secret_name(name) if _PLAIN_NAME.fullmatch(name) else None
    if secret is None or not secret.is_sure:
        return False
    return "token" not in name.lower() or bool(_SAYS_OF_WHAT.search(name))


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
    content_type = asked.headers.get("content-type", "")
    if boundary := re.match(r'(?i)multipart/.*?boundary="?([^";]+)', content_type):  # a client draws it anew
        content = content.replace(b"--" + boundary[1].encode("latin-1"), b"--boundary")
    text = payloads.from_bytes(content)
    is_form = content_type.lower().startswith("application/x-www-form-urlencoded")
    return _parameters(text) if is_form and isinstance(text, str) and "=" in text else text
