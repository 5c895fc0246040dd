"""An agent that speaks A2A. The protocol shows results, and not the tool calls behind them."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from pytest_replayer.agents import turns
from pytest_replayer.agents.a2a_client import A2aClient, Data, discover
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Profile
from pytest_replayer.transcripts.model import Transcript


class A2aAgent:
    def __init__(self, headers: dict[str, str], profile: Profile) -> None:
        origin(profile.url)  # a wrong address is reported before the first case
        self.profile, self._headers = profile, headers

    @cached_property
    def client(self) -> A2aClient:
        with _shaped_like("agent card"):
            return discover(self.profile.url, self._headers)

    def start(self, title: str) -> "A2aConversation":
        return A2aConversation(self.client, self.profile)


class A2aConversation(ConversationAdapter):
    def __init__(self, client: A2aClient, profile: Profile) -> None:
        self._client, self._profile = client, profile
        self._begun = False
        self._paused: Data = {}  # a task that waits for our next message; a finished one takes no more

    def send(self, text: str) -> Transcript:
        if self._begun and not self.id:
            raise ServiceError(
                "the agent gave no `contextId`, so a follow-up would reach it without the conversation. "
                "Have it give one, or pass --replayer-follow-ups 0."
            )
        with _shaped_like("task or message"):
            reply = self._ask(text)
            self.id, self._begun = reply.get("contextId") or self.id, True
            said = self._outcome(reply) if "status" in reply else _text(reply)
        return turns.last_turn(text, turns.from_text(said))

    def _ask(self, text: str) -> Data:
        timeout, looks = self._profile.timeout, turns.polls(time.monotonic())
        ids = {name: id for name, id in (("contextId", self.id), ("taskId", self._paused.get("id"))) if id}
        # Polling outlasts a gateway's time limit. But a paused task looks paused until it is taken up again.
        reply = self._client.send(text, ids, self._profile.body, blocking=bool(self._paused), timeout=timeout)
        while "status" in reply and _state(reply) in ("submitted", "working"):
            if next(looks) > timeout:
                raise turns.timed_out(timeout, f" (task {excerpt(reply['id'])} is `{_state(reply)}`)")
            reply = self._client.task(reply["id"])
        return reply

    def _outcome(self, task: Data) -> str:
        state, remark = _state(task), _text(task["status"].get("message") or {})
        if state not in ("completed", "input_required"):
            reason = excerpt(remark) or "it gave no reason"
            raise ServiceError(f"the agent's task ended as `{excerpt(state)}`: {reason}")
        earlier = self._paused.get("artifacts") or []
        self._paused = task if state == "input_required" else {}
        results = [_text(artifact) for artifact in task.get("artifacts") or [] if artifact not in earlier]
        return "\n\n".join(dict.fromkeys(filter(None, [*results, remark])))


def _state(task: Data) -> str:
    return str(task["status"]["state"]).lower().removeprefix("task_state_").replace("-", "_")


def _text(holder: Data) -> str:
    """The words of a message or an artifact. Text parts may be chunks of a stream, cut within a word."""
    return "".join(
        f"\n{json.dumps(part['data'], ensure_ascii=False)}\n" if "data" in part else part.get("text", "")
        for part in holder.get("parts") or []
        if not _is_aside(part.get("metadata") or {})
    ).strip()


def _is_aside(marks: Data) -> bool:
    """ADK and kagent mark thinking and tool traffic, each under its own prefix. Neither is the answer."""
    return any(
        value and (key.endswith("thought") or key in ("adk_type", "kagent_type"))
        for key, value in marks.items()
    )


@contextmanager
def _shaped_like(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ServiceError(f"the agent's reply is not an A2A {what}: {detail}.") from None
