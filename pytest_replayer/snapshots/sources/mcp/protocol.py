"""The agent's side: MCP's streamable HTTP, with no session, so that a client may outlast a trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json

from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources.listener import HttpReply, HttpRequest, json_reply
from pytest_replayer.snapshots.sources.mcp.catalogs import LISTINGS

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # these begin with `initialize`
ENVELOPE_VERSIONS = ("2026-07-28",)  # each request names it, in `_meta`
VERSION_KEY, SERVER_KEY = "io.modelcontextprotocol/protocolVersion", "io.modelcontextprotocol/serverInfo"

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
INTERNAL_ERROR, UNSUPPORTED_VERSION = -32603, -32022

_RECORDED = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}  # each with what it needs
_CACHEABLE = ("server/discover", "resources/read", *LISTINGS)
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")


@dataclass
class Answers:
    name: str  # the source's
    catalog: Callable[[], Json]
    ask: Callable[[str, Json], Json]  # gives the reply to a method and its parameters

    def reply(self, asked: HttpRequest) -> HttpReply:
        if _is_from_a_web_page(asked):  # it could use the source's token, through a browser on this machine
            return json_reply(403, response(None, error(INVALID_REQUEST, "This origin is not allowed.")))
        if asked.method != "POST":  # there is no stream to open, and no session to end
            return HttpReply(405, headers=[("allow", "POST")])
        try:
            body = from_json(asked.body, allow_inf_nan=False)  # strictly, since the SDK must write it again
        except ValueError:
            return json_reply(400, response(None, error(PARSE_ERROR, "The body is not JSON.")))
        messages = body if isinstance(body, list) else [body]
        if not (messages and all(isinstance(message, dict) for message in messages)):
            return json_reply(400, response(None, error(INVALID_REQUEST, "The body is not JSON-RPC.")))
        requests = [message for message in messages if "id" in message and "method" in message]
        responses = [
            response(each["id"], self._answer(each["method"], each.get("params"))) for each in requests
        ]
        if not responses:
            return HttpReply(202)
        return json_reply(200, responses if isinstance(body, list) else responses[0])

    def _answer(self, method: Any, params: Any) -> Json:
        params = params or {}
        if not (isinstance(method, str) and isinstance(params, dict)):
            return error(INVALID_REQUEST, "`method` must be a string, and `params` an object.")
        meta = params.get("_meta")
        version = meta.get(VERSION_KEY) if isinstance(meta, dict) else None
        if version not in (None, *HANDSHAKE_VERSIONS, *ENVELOPE_VERSIONS):
            data = {"supported": [*HANDSHAKE_VERSIONS, *ENVELOPE_VERSIONS], "requested": version}
            return error(UNSUPPORTED_VERSION, "Unsupported protocol version.", data=data)
        reply = self._by_method(method, params)
        if "result" not in reply:
            return reply
        if version not in ENVELOPE_VERSIONS:
            return {"result": _for_older_clients(method, reply["result"])}
        caching = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
        return {"result": reply["result"] | caching | {"resultType": "complete"}}

    def _by_method(self, method: str, params: Json) -> Json:
        if needed := _RECORDED.get(method):
            arguments = params.get("arguments") or {}
            if not (isinstance(params.get(needed), str) and isinstance(arguments, dict)):
                return error(INVALID_PARAMS, f"`{needed}` must be a string, and `arguments` an object.")
            given = {} if method == "resources/read" else {"arguments": arguments}
            return self.ask(method, {needed: params[needed]} | given)
        if listing := LISTINGS.get(method):
            return {"result": {listing.key: self.catalog().get(listing.key, [])}}
        if method in ("initialize", "server/discover"):
            return {"result": self._greeting(method, params.get("protocolVersion"))}
        if method in ("ping", "logging/setLevel"):
            return {"result": {}}
        return error(METHOD_NOT_FOUND, "Method not found")

    def _greeting(self, method: str, wanted: Any) -> Json:
        catalog = self.catalog()
        has = ["tools", *(listing.capability for listing in LISTINGS.values() if listing.key in catalog)]
        said: Json = {"capabilities": {capability: {} for capability in has}}
        if "instructions" in catalog:
            said["instructions"] = catalog["instructions"]
        server = catalog.get("serverInfo", {"name": self.name, "version": ""})
        if method == "server/discover":
            return said | {"supportedVersions": ENVELOPE_VERSIONS, "_meta": {SERVER_KEY: server}}
        version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        return said | {"protocolVersion": version, "serverInfo": server}


def response(request_id: Any, reply: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id} | reply


def error(code: int, message: str, **more: Any) -> Json:
    return {"error": {"code": code, "message": message, **more}}


def _is_from_a_web_page(asked: HttpRequest) -> bool:
    try:
        return "origin" in asked.headers and urlsplit(asked.headers["origin"]).hostname not in _LOCAL_HOSTS
    except ValueError:
        return True


def _for_older_clients(method: str, result: Json) -> Json:
    """They refuse structured content that is no object, and a whole list in which one schema allows that."""
    result = dict(result)
    if not isinstance(result.get("structuredContent", {}), dict):
        del result["structuredContent"]
    if method == "tools/list":
        result["tools"] = [
            {key: part for key, part in tool.items() if key != "outputSchema" or _is_of_an_object(part)}
            for tool in result["tools"]
        ]
    return result


def _is_of_an_object(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "object"
