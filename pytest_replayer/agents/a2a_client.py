"""The requests of the A2A protocol: 1.0 over JSON-RPC or HTTP+JSON, and 0.3 over JSON-RPC."""

import uuid
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.masking import excerpt

CARD_PATH = "/.well-known/agent-card.json"

Data = dict[str, Any]


@dataclass(frozen=True)
class A2aClient:
    endpoint: Endpoint
    url: str
    rest: bool  # HTTP+JSON, and not JSON-RPC
    old: bool  # protocol 0.3
    tenant: str

    def send(self, text: str, ids: Data, configuration: Data, *, blocking: bool, timeout: float) -> Data:
        """The task or the message that the agent replies with."""
        message = {"messageId": str(uuid.uuid4()), **ids}
        if self.old:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        else:
            message |= {"role": "ROLE_USER", "parts": [{"text": text}]}
        waiting = {"blocking": blocking} if self.old else {"returnImmediately": not blocking}
        params = {"message": message, "configuration": waiting | configuration}
        if self.rest:
            result = self._request("POST", "/message:send", params, repeatable=False, timeout=timeout)
        else:
            method = "message/send" if self.old else "SendMessage"
            result = self._rpc(method, params, repeatable=False, timeout=timeout)
        reply: Data = result if self.old else result.get("task") or result["message"]
        return reply

    def task(self, id: str) -> Data:
        if self.rest:
            return self._request("GET", f"/tasks/{quote(id, safe='')}", None, repeatable=True)
        return self._rpc("tasks/get" if self.old else "GetTask", {"id": id}, repeatable=True)

    def _rpc(self, method: str, params: Data, *, repeatable: bool, timeout: float = 60) -> Data:
        if self.tenant:
            params = params | {"tenant": self.tenant}
        body = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
        reply = self._request("POST", "", body, repeatable=repeatable, timeout=timeout)
        if reply.get("error"):
            raise ServiceError(f"the agent answered {method} with an error: {excerpt(reply['error'])}")
        result: Data = reply["result"]
        return result

    def _request(self, method: str, path: str, body: Any, *, repeatable: bool, timeout: float = 60) -> Data:
        parts = urlsplit(self.url)
        if path:
            tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
            parts = parts._replace(path=f"{parts.path.rstrip('/')}{tenant}{path}")
        data: Data = self.endpoint.request(
            method, parts.geturl(), body, repeatable=repeatable, timeout=timeout
        ).json()
        return data


def discover(url: str, headers: dict[str, str]) -> A2aClient:
    """Read the agent's card, and choose among the interfaces that it offers."""
    card = _card(Endpoint("the agent", url, headers), url)
    offered = card.get("supportedInterfaces") or [
        {"url": each["url"], "protocolBinding": each.get("transport") or "JSONRPC", "protocolVersion": "0.3"}
        for each in [
            {"url": card["url"], "transport": card.get("preferredTransport")},
            *(card.get("additionalInterfaces") or []),
        ]
    ]
    for binding, old in (("JSONRPC", False), ("HTTP+JSON", False), ("JSONRPC", True)):
        for each in offered:
            is_old = each.get("protocolVersion", "").startswith("0.")
            if each["protocolBinding"].upper() == binding and is_old == old:
                # Only the card's path is used. Its host is often 0.0.0.0, and must not draw the token away.
                address = urlsplit(url)._replace(path=urlsplit(each["url"]).path).geturl()
                endpoint = Endpoint("the agent", url, {**headers, "a2a-version": "0.3" if old else "1.0"})
                return A2aClient(endpoint, address, binding == "HTTP+JSON", old, each.get("tenant", ""))
    names = ", ".join(f"{each['protocolBinding']} {each.get('protocolVersion', '')}" for each in offered)
    raise ServiceError(f"the agent's card offers {excerpt(names)}. It must offer JSONRPC, or HTTP+JSON 1.0.")


def _card(endpoint: Endpoint, url: str) -> Data:
    """The card is at the URL itself, below it, or at the root of its origin."""
    parts = urlsplit(url)
    paths = [parts.path] if parts.path.endswith(".json") else [parts.path.rstrip("/") + CARD_PATH, CARD_PATH]
    for path in dict.fromkeys(paths):
        try:
            card: Data = endpoint.request("GET", parts._replace(path=path).geturl(), repeatable=True).json()
        except ServiceError as error:
            if error.status not in (404, 405):
                raise
        else:
            return card
    raise ServiceError(f"there is no A2A agent card at {endpoint.origin}{paths[0]}. Give the card's own URL.")
