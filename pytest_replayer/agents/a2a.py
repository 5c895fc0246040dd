"""An agent that speaks A2A. The protocol shows results, and not the tool calls behind them."""

import copy
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from pytest_replayer.agents import turns
from pytest_replayer.agents.a2a_parts import words_of
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.polling import Polling
from pytest_replayer.base.cleanup import Cleanup
from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import ServiceError, suppress_status
from pytest_replayer.base.http import Endpoint, Response, TransientError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.transcripts.accounting import Keys
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.values import as_object

CARD_PATH = "/.well-known/agent-card.json"
CANCEL_SECONDS = 5

Data = dict[str, Any]
Call = tuple[str, str, Any]  # an HTTP method, an address and a body

# A task's history and metadata hold its progress and its tool traffic, which are not the answer.
_TASK = Keys("kind id contextId status artifacts history metadata")
_STATUS = Keys("state message")
_ENDED = ("completed", "failed", "canceled", "cancelled", "rejected")
_UNDER_WAY = ("submitted", "working")
_INTERNAL_ERROR = -32603  # JSON-RPC's 500


class A2aAgent:
    def __init__(self, headers: dict[str, str], profile: Profile, settings: Settings) -> None:
        origin(profile.url)  # a wrong address is reported before the first case
        self.profile, self._headers, self._settings = profile, headers, settings

    @cached_property
    def client(self) -> "A2aClient":
        return _discover(self.profile.url, self._headers)

    def start(self, title: str) -> "A2aConversation":
        if self.client.endpoint.cookies:  # they came with the card, and each conversation needs its own
            client = _discover(self.profile.url, self._headers)
        else:
            client = replace(self.client, endpoint=self.client.endpoint.for_conversation())
        return A2aConversation(client, self.profile, self._settings)


class A2aConversation(ConversationAdapter):
    def __init__(self, client: "A2aClient", profile: Profile, settings: Settings) -> None:
        self._client, self._profile, self._settings = client, profile, settings
        self._begun = False
        self._paused: Data = {}  # a task that waits for our next message; a finished one takes no more
        self._open_task: str | None = None
        self._cancellation: Cleanup | None = None

    def send(self, text: str) -> Transcript:
        if self._begun and not self.id:
            raise ServiceError(
                "the agent gave no `contextId`, so a follow-up would reach it without the conversation. "
                "Have it give one, or pass --replayer-follow-ups 0."
            )
        builder = Builder(Transcript(shows_calls=False), self._settings.harmless_names)
        with self._cancelling_on_error(), _shaped_like("task or message"):
            reply = self._ask(text)
            self.id, self._begun = reply.get("contextId") or self.id, True
            builder.assistant(
                self._outcome(builder, reply) if "status" in reply else words_of(builder, reply)
            )
        if builder.messages and all(message.gap for message in builder.messages):
            raise ServiceError(f"the agent's reply has no words. {builder.messages[0].text}")
        return turns.turn_in(builder.transcript(), turns.NO_ECHO, self._settings)

    def close(self) -> str:
        self._cancel()  # a refusal is no fault of the trial: the task waits for input, or we were interrupted
        return ""

    def _ask(self, text: str) -> Data:
        timeout, polling = self._profile.timeout, Polling(self._profile.timeout)
        ids = {name: id for name, id in (("contextId", self.id), ("taskId", self._paused.get("id"))) if id}
        ids["messageId"] = str(uuid.uuid4())

        def find() -> Data | None:
            task = self._client.task_with(ids)
            polling.allow(timeout)
            if task and task["status"] == self._paused.get("status"):  # it is not taken up yet
                return next(now for now in self._states(task, polling) if now["status"] != task["status"])
            return task

        # Polling outlasts a gateway's time limit. But a paused task looks paused until it is taken up again.
        body, blocking = self._profile.body, bool(self._paused)
        reply = self._client.send(text, ids, body, find, blocking=blocking, timeout=timeout)
        self._keep_track(reply)
        if "status" in reply and _state(reply) in _UNDER_WAY:
            reply = next(task for task in self._states(reply, polling) if _state(task) not in _UNDER_WAY)
            self._keep_track(reply)
        return reply

    def _states(self, task: Data, polling: Polling) -> Iterator[Data]:
        return polling.states(
            lambda seconds: self._client.task(task["id"], seconds),
            lambda now: f"task {excerpt(task['id'])} is `{_state(now)}`",
        )

    def _keep_track(self, reply: Data) -> None:
        if "status" in reply:
            self._owe_cancellation(None if _state(reply) in _ENDED else reply.get("id"))

    def _owe_cancellation(self, task_id: str | None) -> None:
        """Have this task, and no other, cancelled if we end before it does."""
        if task_id != self._open_task:
            if self._cancellation:
                self._cancellation.dismiss()
            self._open_task = task_id
            self._cancellation = Cleanup(partial(self._client.cancel, task_id)) if task_id else None

    def _cancel(self) -> str:
        """Why the open task, if there is one, could not be cancelled."""
        fault = ""
        try:
            if self._cancellation:
                self._cancellation.run()
        except ServiceError as error:
            fault = str(error)
        self._owe_cancellation(None)
        return fault

    @contextmanager
    def _cancelling_on_error(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if fault := self._cancel():
                error.args = (f"{error}\nIts task could not be cancelled, and may still run: {fault}",)
            raise

    def _outcome(self, builder: Builder, task: Data) -> str:
        state, remark = _state(task), words_of(builder, task["status"].get("message") or {})
        if state not in ("completed", "input_required"):
            reason = excerpt(remark) or "it gave no reason"
            raise ServiceError(f"the agent's task ended as `{excerpt(state)}`: {reason}")
        builder.account(task, _TASK, "the task")
        builder.account(task["status"], _STATUS, "the status")
        earlier = self._paused.get("artifacts") or []
        self._paused = task if state == "input_required" else {}
        results = [words_of(builder, each) for each in task.get("artifacts") or [] if each not in earlier]
        return "\n\n".join(dict.fromkeys(filter(None, [*results, remark])))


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
        outcome = self.endpoint.deliver(*call, find=find, timeout=timeout)
        if not isinstance(outcome, Response):
            return outcome
        result = self._result(name, outcome)
        reply: Data = result if self.old else result.get("task") or result["message"]
        return reply

    def task(self, id: str, timeout: float) -> Data:
        """The task as it stands, in one attempt."""
        name, call = self._get_task(id)
        return self._result(name, self.endpoint.attempt(*call, timeout=timeout))

    def cancel(self, id: str) -> None:
        hasty = copy.copy(self.endpoint)
        hasty.max_wait_seconds = 1  # somebody may be waiting for the run to stop
        name, path = "tasks/cancel" if self.old else "CancelTask", f"/tasks/{quote(id, safe='')}:cancel"
        call = ("POST", self._address(path), {"id": id}) if self.rest else self._rpc(name, {"id": id})
        with _shaped_like("task"):
            self._result(name, hasty.request(*call, repeatable=True, timeout=CANCEL_SECONDS))

    def task_with(self, ids: Data) -> Data | None:
        """The task that holds our message, if there is one and the agent lets us look for it."""
        if "taskId" in ids:
            name, call = self._get_task(ids["taskId"])
        elif self.old:
            return None  # protocol 0.3 has no list of tasks
        else:
            name, params = "ListTasks", {"pageSize": 100}  # the newest come first
            if "contextId" in ids:
                params["contextId"] = ids["contextId"]
            listing = "GET", self._address("/tasks", urlencode(params)), None
            call = listing if self.rest else self._rpc(name, params)
        try:
            result = self._result(name, self.endpoint.request(*call, repeatable=True))
        except ServiceError as error:
            if error.status in (429, 502, 503, 504):
                raise
            return None
        for task in result.get("tasks") or [result]:
            if any(message.get("messageId") == ids["messageId"] for message in task.get("history") or []):
                name, call = self._get_task(task["id"])  # a list leaves out the artifacts
                return self._result(name, self.endpoint.request(*call, repeatable=True))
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
            kind = TransientError if as_object(error).get("code") == _INTERNAL_ERROR else ServiceError
            raise kind(f"the agent answered {name} with an error: {excerpt(error)}", maybe_arrived=True)
        result: Data = reply["result"]
        return result


def _discover(url: str, headers: dict[str, str]) -> A2aClient:
    with _shaped_like("agent card"):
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
    raise ServiceError(f"the agent's card offers {excerpt(names)}. It must offer JSONRPC, or HTTP+JSON 1.0.")


def _card(endpoint: Endpoint, url: str) -> Data:
    """The card is at the URL itself, below it, or at the root of its origin."""
    parts = urlsplit(url)
    paths = [parts.path] if parts.path.endswith(".json") else [parts.path.rstrip("/") + CARD_PATH, CARD_PATH]
    for path in dict.fromkeys(paths):
        with suppress_status(404, 405):
            card: Data = endpoint.request("GET", parts._replace(path=path).geturl(), repeatable=True).json()
            return card
    raise ServiceError(f"there is no A2A agent card at {endpoint.origin}{paths[0]}. Give the card's own URL.")


def _state(task: Data) -> str:
    return str(task["status"]["state"]).lower().removeprefix("task_state_").replace("-", "_")


@contextmanager
def _shaped_like(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ServiceError(f"the agent's reply is not an A2A {what}: {detail}.") from None
