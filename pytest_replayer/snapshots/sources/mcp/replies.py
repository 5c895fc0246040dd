"""Calls and their replies, as they are stored. A reply has JSON-RPC's `result` or its `error`."""

import base64
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pytest_replayer.base.files import to_json
from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.base.secrets.encodings import from_base64
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import payloads
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.requests import request_of
from pytest_replayer.snapshots.sources.mcp.protocol import INVALID_PARAMS
from pytest_replayer.transcripts.masked import bare_secret
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.transcripts.prepare import prepared


class _PackedError(Exception):
    pass


def as_request(method: str, params: Json) -> Json:
    arguments = params.get("arguments", {})
    if method == "tools/call":
        return {"tool": params["name"], "arguments": arguments}
    request = {"method": method, "path": params.get("name") or params.get("uri", "")}
    return request | {"body": arguments} if arguments else request


def failure(method: str, text: str) -> Json:
    """A tool fails in its result, so that the model reads why."""
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}
    return {"error": {"code": INVALID_PARAMS, "message": text}}


def text_of(reply: Json) -> str:
    """What a failure or a tool says."""
    if error := reply.get("error"):
        return f"{error['message']}\n{error.get('data') or ''}".strip()
    result = reply["result"]
    text = "\n".join(block["text"] for block in result.get("content", []) if block.get("type") == "text")
    return text or json.dumps(result.get("structuredContent"))


def tells_of_outage(request: Json, reply: Json, settings: Settings) -> bool:
    """As a transcript's call is judged. Once recorded, an outage would make every miss an error."""
    said = Transcript([Message("assistant", calls=[_as_call(request, reply)])])
    return any(call.outage for call in prepared(said, settings).calls)


def learn_asked_secret(request: Json, reply: Json) -> None:
    """Only its request shows that the result of `get_secret` is one. It is masked from now on."""
    if secret := bare_secret(_as_call(request, reply)):
        learn({"password": value} for value in (secret, from_base64(secret)))


def _as_call(request: Json, reply: Json) -> ToolCall:
    failed = "error" in reply or bool(reply["result"].get("isError"))
    return ToolCall(request.get("tool", ""), request.get("arguments"), result=text_of(reply), failed=failed)


def as_stored(reply: Json) -> Json | None:
    """With base64 decoded, so that masks reach into it. None if they could not."""
    try:
        return dict(_with_blobs(reply, _decoded))
    except _PackedError:
        return None


def from_stored(reply: Json) -> Json:
    return dict(_with_blobs(reply, _encoded))


def tools_with_masked_data(recorded: Mapping[str, list[Json]]) -> set[str]:
    """A mask in place of a number, a date or one of an enum's values no longer fits the output schema."""
    return {
        request_of(key).get("tool", "")
        for key, replies in recorded.items()
        if MASK.encode() in to_json([reply.get("result", {}).get("structuredContent") for reply in replies])
    }


def _with_blobs(data: Any, change: Callable[[Any], Any]) -> Any:
    """At any depth, since structured content may repeat a block."""
    if isinstance(data, list):
        return [_with_blobs(item, change) for item in data]
    if not isinstance(data, dict):
        return data
    blob = "data" if data.get("type") in ("image", "audio") else "blob" if "uri" in data else None
    return {key: change(value) if key == blob else _with_blobs(value, change) for key, value in data.items()}


def _decoded(blob: Any) -> Any:
    if isinstance(blob, str):
        with suppress(ValueError):  # what is no base64 is masked as the text that it is
            # Python's SDK has written the alphabet for URLs, and other encoders break lines or do not pad.
            letters = "".join(blob.splitlines()).rstrip("=")
            content = base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
            if payloads.is_packed(content):
                raise _PackedError
            return {"decoded": payloads.from_bytes(content)}
    return blob


def _encoded(blob: Any) -> Any:
    if isinstance(blob, dict) and blob.keys() == {"decoded"}:
        return base64.b64encode(payloads.to_bytes(blob["decoded"])).decode()
    return blob
