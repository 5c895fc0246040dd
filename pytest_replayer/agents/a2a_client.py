"""The requests of A2A, in the binding and the version that an agent's card offers."""

import copy
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from pytest_replayer.base.errors import RecurringError, ServiceError, suppress_status
from pytest_replayer.base.http import Call, Endpoint, Response, TransientError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.transcripts.values import as_object

CARD_PATH = "/.well-known/agent-card.json"
CANCEL_SECONDS = 5
ENDED = ("completed", "failed", "canceled", "cancelled", "rejected")

Data = dict[str, Any]

_BAD_REQUEST = (-32700, -32600, -32601, -32602)  # JSON-RPC's codes
_INTERNAL_ERROR = -32603  # JSON-RPC's 500


class UnlistedError(ServiceError):
    """The agent gives no way to look for a message."""

    def __init__(self) -> None:
        super().__init__("The agent lists no tasks with their messages, so ours was not sent again.")


@dataclass(frozen=True)
class A2aClient:
    """The protocol's requests: 1.0 over JSON-RPC or HTTP+JSON, and 0.3 over JSON-RPC."""

    endpoint: Endpoint
    url: str
    rest: bool  # HTTP+JSON, and not JSON-RPC
    old: bool  # protocol 0.3
    tenant: str

    def send(
        self,
        text: str,
        ids: Data,
        configuration: Data,
        find: Callable[[], Data | None],
        *,
        blocking: bool,
        timeout: float,
    ) -> Data:
        """The task or the message that the agent replies with, or the task that `find` gives after a 429."""
        message = dict(ids)
        if self.old:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        else:
            message |= {"role": "ROLE_USER", "parts": [{"text": text}]}
        waiting = {"blocking": blocking} if self.old else {"returnImmediately": not blocking}
        params = {"message": message, "configuration": waiting | configuration}
        name = "message/send" if self.old else "SendMessage"
        call = ("POST", self._address("/message:send"), params) if self.rest else self._rpc(name, params)
        outcome = self.endpoint.deliver(lambda: call, find, timeout)
        if not isinstance(outcome, Response):
            return outcome
        result = self._result(name, outcome)
        reply: Data = result if self.old else result.get("task") or result["message"]
        return reply

    def task(self, id: str, timeout: float) -> Data:
        """The task as it stands, in one attempt."""
        name, call = self._get_task(id)
        return self._result(name, self.endpoint.attempt(*call, timeout=timeout))

    def cancel(self, ids: Data) -> None:
        """Cancel a task by its `taskId`, or by its `messageId` if the agent has not replied with one yet."""
        hasty = replace(self, endpoint=copy.copy(self.endpoint))
        hasty.endpoint.max_wait_seconds = 1  # somebody may be waiting for the run to stop
        with shaped_like("task"), suppress(UnlistedError):
            if not (id := ids.get("taskId")):
                task = hasty.task_with(ids, CANCEL_SECONDS)
                if not task or state_of(task) in ENDED:
                    return
                id = task["id"]
            name, path = "tasks/cancel" if self.old else "CancelTask", f"/tasks/{quote(id, safe='')}:cancel"
            call = ("POST", self._address(path), {"id": id}) if self.rest else self._rpc(name, {"id": id})
            self._result(name, hasty.endpoint.request(*call, repeatable=True, timeout=CANCEL_SECONDS))

    def task_with(self, ids: Data, timeout: float = 60) -> Data | None:
        """The task that holds our message, if there is one. Raises UnlistedError if nobody can tell."""
        if "taskId" in ids:
            name, call = self._get_task(ids["taskId"])
        elif self.old:
            raise UnlistedError  # protocol 0.3 has no list of tasks
        else:
            name, params = "ListTasks", {"pageSize": 100}  # the newest come first
            if "contextId" in ids:
                params["contextId"] = ids["contextId"]
            listing = "GET", self._address("/tasks", urlencode(params)), None
            call = listing if self.rest else self._rpc(name, params)
        try:
            result = self._result(name, self.endpoint.request(*call, repeatable=True, timeout=timeout))
        except ServiceError as error:
            if error.status in (429, 502, 503, 504):
                raise
            raise UnlistedError from None
        tasks = result.get("tasks") or [result]
        for task in tasks:
            if any(message.get("messageId") == ids["messageId"] for message in task.get("history") or []):
                name, call = self._get_task(task["id"])  # a list leaves out the artifacts
                return self._result(name, self.endpoint.request(*call, repeatable=True, timeout=timeout))
        if not all(task.get("history") for task in tasks):
            raise UnlistedError
        return None

    def _get_task(self, id: str) -> tuple[str, Call]:
        name = "tasks/get" if self.old else "GetTask"
        if self.rest:
            return name, ("GET", self._address(f"/tasks/{quote(id, safe='')}"), None)
        return name, self._rpc(name, {"id": id})

    def _rpc(self, name: str, params: Data) -> Call:
        if self.tenant:
            params = params | {"tenant": self.tenant}
        return "POST", self.url, {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": name, "params": params}

    def _address(self, path: str, query: str = "") -> str:
        parts, tenant = urlsplit(self.url), f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        query = "&".join(filter(None, (parts.query, query)))
        return parts._replace(path=f"{parts.path.rstrip('/')}{tenant}{path}", query=query).geturl()

    def _result(self, name: str, response: Response) -> Data:
        reply: Data = response.json()
        if self.rest:
            return reply
        if error := reply.get("error"):
            code, kind = as_object(error).get("code"), ServiceError
            if code == _INTERNAL_ERROR:
                kind = TransientError
            elif code in _BAD_REQUEST:
                kind = RecurringError
            raise kind(f"the agent answered {name} with an error: {excerpt(error)}", maybe_arrived=True)
        result: Data = reply["result"]
        return result


def discover(url: str, headers: dict[str, str]) -> A2aClient:
    with shaped_like("agent card"):
        return _client_by_card(url, headers)


def _client_by_card(url: str, headers: dict[str, str]) -> A2aClient:
    """Read the agent's card, and choose among the interfaces that it offers."""
    reader = Endpoint("the agent", url, headers).for_conversation()
    card = _card(reader, url)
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
                endpoint.cookies = reader.cookies
                return A2aClient(endpoint, address, binding == "HTTP+JSON", old, each.get("tenant", ""))
    names = ", ".join(f"{each['protocolBinding']} {each.get('protocolVersion', '')}" for each in offered)
    raise RecurringError(
        f"the agent's card offers {excerpt(names)}. It must offer JSONRPC, or HTTP+JSON 1.0."
    )


def _card(endpoint: Endpoint, url: str) -> Data:
    """The card is at the URL itself, below it, or at the root of its origin."""
    parts = urlsplit(url)
    paths = [parts.path] if parts.path.endswith(".json") else [parts.path.rstrip("/") + CARD_PATH, CARD_PATH]
    for path in dict.fromkeys(paths):
        with suppress_status(404, 405):
            card: Data = endpoint.request("GET", parts._replace(path=path).geturl(), repeatable=True).json()
            return card
    raise RecurringError(
        f"there is no A2A agent card at {endpoint.origin}{paths[0]}. Give the card's own URL."
    )


def state_of(task: Data) -> str:
    return str(task["status"]["state"]).lower().removeprefix("task_state_").replace("-", "_")


@contextmanager
def shaped_like(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ServiceError(f"the agent's reply is not an A2A {what}: {detail}.") from None
