"""The real server's side: a session of the official SDK's client, for callers in any thread."""

import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self, TypeGuard

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp_types import Request
from pydantic import RootModel, ValidationError

from pytest_replayer.base.cleanup import Cleanup
from pytest_replayer.base.connections import CONNECT_SECONDS
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import MAX_REPLY_BYTES, Endpoint
from pytest_replayer.base.masking import excerpt, learn
from pytest_replayer.base.process_tree import ProcessTree
from pytest_replayer.base.proxies import proxy_for
from pytest_replayer.base.validation import first_problem
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources.mcp import protocol, replies
from pytest_replayer.snapshots.sources.mcp.catalogs import LISTINGS
from pytest_replayer.transcripts.outages import says_source_is_down

MAX_PAGES = 1000  # of one list
FAREWELL_SECONDS = 2  # for the request that ends a session

_OF_THE_CONNECTION = ("resultType", "ttlMs", "cacheScope")
_UNREAD = (protocol.PARSE_ERROR, protocol.INVALID_REQUEST)  # the SDK's own, for a reply that is not MCP

_is_ours: ContextVar[bool] = ContextVar("is_ours", default=False)
# These log addresses, and lines that a server printed, unmasked. An agent's own client logs as ever.
for _name in list(logging.root.manager.loggerDict):
    if _name.partition(".")[0] in ("mcp", "client", "httpx2", "httpcore2"):
        logging.getLogger(_name).addFilter(lambda record: not _is_ours.get())


@dataclass
class Program:
    command: list[str]
    folder: Path
    environment: dict[str, str]


class _StatusError(httpx2.RequestError):
    """The SDK hands this on. Left to itself, it makes a status look like the tool's own answer."""


class RealServer:
    """Use it as a context manager. It connects on first need, and again after the connection has broken."""

    def __init__(self, target: Endpoint | Program, timeout: float) -> None:
        self._target, self._timeout = target, timeout
        self._client: Client | None = None
        self._lock, self._is_closed = threading.Lock(), False
        self._until_the_end, self._sessions = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self._stderr = self._until_the_end.enter_context(TemporaryFile("a+"))
        self._portal = self._until_the_end.enter_context(start_blocking_portal())
        if isinstance(self._target, Program):
            self._tree = ProcessTree.new()
            self._until_the_end.callback(Cleanup(self._tree.end).run)
        self._until_the_end.enter_context(self._sessions)
        return self

    def __exit__(self, *raised: Any) -> None:
        self._is_closed = True
        if raised[0] and isinstance(self._target, Program):
            self._tree.end()  # after Ctrl-C, nobody waits for the seconds that the SDK would give it
        with self._lock:
            self._until_the_end.__exit__(*raised)

    def catalog(self) -> Json:
        """Raises ServiceError if the server cannot say what it offers."""
        client = self._connected()
        catalog: Json = {"tools": []}
        if info := client.server_info:
            catalog["serverInfo"] = {"name": info.name, "version": info.version}
        if client.instructions:
            catalog["instructions"] = client.instructions
        for method, listing in LISTINGS.items():
            if getattr(client.server_capabilities, listing.capability) is not None:
                catalog[listing.key] = self._whole_list(method)
        return catalog

    def ask(self, method: str, params: Json) -> Json:
        """The server's own `result` or `error`. Raises ServiceError if it gave neither."""
        client = self._connected()
        try:
            result = self._portal.call(_send, client, method, params)
        except Exception as error:
            if _is_the_servers_answer(error):
                return {"error": error.error.model_dump(mode="json", exclude_none=True)}
            if self._client is client and not isinstance(error, RequestTimeoutError | ValidationError):
                self._client = None  # its other calls may still be under way, so it is closed at the end
            raise self._failure(error) from None
        if result.get("resultType", "complete") != "complete":
            raise ServiceError("the server asks its client for input, which is not passed on.")
        if meta := {
            key: v for key, v in (result.pop("_meta", None) or {}).items() if key != protocol.SERVER_KEY
        }:
            result["_meta"] = meta
        return {"result": {key: value for key, value in result.items() if key not in _OF_THE_CONNECTION}}

    def _whole_list(self, method: str) -> list[Json]:
        entries: list[Json] = []
        page: Json = {}
        for _ in range(MAX_PAGES):
            reply = self.ask(method, page)
            if "error" in reply:
                if method == "tools/list" or says_source_is_down(replies.text_of(reply)):
                    raise ServiceError(f"the server refused {method}: {excerpt(reply['error']['message'])}")
                return entries  # many servers have resources and no templates, or the reverse
            entries += reply["result"][LISTINGS[method].key]
            if not (cursor := reply["result"].get("nextCursor")):
                return entries
            page = {"cursor": cursor}
        raise ServiceError(f"the server answers {method} with over {MAX_PAGES:,} pages, the limit.")

    def _connected(self) -> Client:
        with self._lock:
            if self._is_closed:
                raise ServiceError("the trial has ended.")
            client = self._client = self._client or self._connect()
            return client

    def _connect(self) -> Client:
        """By the older handshake first: every client can read its results, and no old server trips on it."""
        try:
            try:
                return self._enter("legacy")
            except Exception as error:
                cause = _cause(error)
                is_turned_down = isinstance(cause, _StatusError) or _is_the_servers_answer(cause)
                if not is_turned_down:
                    raise
                return self._enter("auto")
        except Exception as error:
            raise self._failure(error) from None

    def _enter(self, mode: str) -> Client:
        session = self._portal.wrap_async_context_manager(self._session(mode))
        client = session.__enter__()

        def leave() -> None:
            with suppress(Exception):  # what broke the session was told to the call that met it
                session.__exit__(None, None, None)

        self._sessions.callback(leave)
        return client

    @asynccontextmanager
    async def _session(self, mode: str) -> AsyncIterator[Client]:
        _is_ours.set(True)
        async with Client(self._transport(), mode=mode, read_timeout_seconds=self._timeout) as client:
            if mode == "auto" and client.server_capabilities.tools is not None:
                await client.list_tools()  # it learns which arguments must go in headers too
            yield client

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        target = self._target
        if isinstance(target, Program):
            program, *arguments = target.command
            env = target.environment | self._tree.environment
            started = StdioServerParameters(command=program, args=arguments, env=env, cwd=target.folder)
            async with stdio_client(started, self._stderr) as streams:
                yield streams
            return
        http = httpx2.AsyncClient(
            headers=target.headers,
            auth=httpx2.Auth(),  # so only headers authenticate
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, CONNECT_SECONDS)),
            transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(target.origin) or None),
            event_hooks={"response": [_raise_for_status]},
        )
        options: Json = {"max_sse_event_size": MAX_REPLY_BYTES, "keep_open_on_network_error": True}
        async with http, streamable_http_client(target.url(""), http_client=http, **options) as streams:
            yield streams
            http.timeout = httpx2.Timeout(FAREWELL_SECONDS)

    def _failure(self, error: BaseException) -> ServiceError:
        cause = _cause(error)
        if isinstance(cause, RequestTimeoutError | httpx2.ReadTimeout):
            problem = f"did not answer within {self._timeout:g} s."
        elif isinstance(cause, _StatusError):
            problem = str(cause)
        elif isinstance(cause, ValidationError):
            problem = f"sent a reply that is not MCP ({excerpt(first_problem(cause))})."
        elif isinstance(self._target, Endpoint):
            problem = (
                f"at {self._target.origin} gave no answer: {excerpt(str(cause) or type(cause).__name__)}"
            )
        else:
            problem = f"gave no answer: {excerpt(str(cause) or type(cause).__name__)}"
        return ServiceError(f"the server {problem}{self._last_words()}")

    def _last_words(self) -> str:
        with suppress(OSError, ValueError), open(self._stderr.fileno(), "rb", closefd=False) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 20_000))
            if end := file.read().decode(errors="replace").strip():
                return f"\nIts stderr ends: {excerpt(learn([end]).text(end)[-300:])}"
        return ""


async def _send(client: Client, method: str, params: Json) -> Json:
    _is_ours.set(True)
    request = Request[Json, str](method=method, params=params)
    return (await client.session.send_request(request, RootModel[Json])).root  # as it was sent


async def _raise_for_status(response: httpx2.Response) -> None:
    """Since 2026, a request names its method in a header, and a 400 or 404 can be the server's own answer."""
    request, status = response.request, response.status_code
    if request.method != "POST" or status < 400:
        return
    if status in (400, 404) and "mcp-method" in request.headers:
        return
    remedy = " Check its token." if status in (401, 403) else ""
    if status in (404, 405) and "mcp-session-id" not in request.headers:
        remedy = " Is `url` its streamable HTTP address, such as http://host:port/mcp?"
    raise _StatusError(f"answered with status {status}.{remedy}")


def _is_the_servers_answer(error: BaseException) -> TypeGuard[MCPError]:
    is_the_sdks_own = isinstance(error, ConnectionClosedError | RequestTimeoutError)
    return isinstance(error, MCPError) and not is_the_sdks_own and error.code not in _UNREAD


def _cause(error: BaseException) -> BaseException:
    """What the SDK's task groups and its closed connection stand for."""
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        return _cause(error.__cause__)
    return error
