"""An agent that speaks A2A. The protocol shows results, and not the tool calls behind them."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from pytest_replayer.agents import turns
from pytest_replayer.agents.a2a_client import (
    ENDED,
    A2aClient,
    Data,
    UnlistedError,
    discover,
    shaped_like,
    state_of,
)
from pytest_replayer.agents.a2a_parts import USER_ROLES, words_of
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.polling import Polling
from pytest_replayer.base.cleanup import Cleanup
from pytest_replayer.base.connections import origin
from pytest_replayer.base.errors import RecurringError, ServiceError
from pytest_replayer.base.masking import excerpt, learn
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.snapshots.current import with_addresses
from pytest_replayer.transcripts.accounting import Keys
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.model import Transcript, Usage
from pytest_replayer.transcripts.usage import fullest, usage_in
from pytest_replayer.transcripts.values import as_object, word

# A task's history and metadata hold its progress and its tool traffic, which are not the answer.
_TASK = Keys("kind id contextId status artifacts history metadata")
_STATUS = Keys("state message")
_UNDER_WAY = ("submitted", "working")
_TURNED_DOWN = ("rejected", "auth_required")


class A2aAgent:
    def __init__(self, headers: dict[str, str], profile: Profile, settings: Settings) -> None:
        origin(profile.url)  # a wrong address is reported before the first case
        self.profile, self._headers, self._settings = profile, headers, settings

    @cached_property
    def client(self) -> A2aClient:
        return discover(self.profile.url, self._headers)

    def start(self, title: str) -> "A2aConversation":
        if self.client.endpoint.cookies:  # they came with the card, and each conversation needs its own
            client = discover(self.profile.url, with_addresses(self._headers))
        else:
            client = replace(self.client, endpoint=self.client.endpoint.for_conversation(with_addresses))
        return A2aConversation(client, self.profile, self._settings)


class A2aConversation(ConversationAdapter):
    def __init__(self, client: A2aClient, profile: Profile, settings: Settings) -> None:
        self._client, self._profile, self._settings = client, profile, settings
        self._begun = False
        self._paused: Data = {}  # a task that waits for our next message; a finished one takes no more
        self._cancellation: Cleanup | None = None

    def send(self, text: str) -> Transcript:
        if self._begun and not self.id:
            raise RecurringError(
                "the agent gave no `contextId`, so a follow-up would reach it without the conversation. "
                "Have it give one, or pass --replayer-follow-ups 0."
            )
        builder = Builder(Transcript(shows_calls=False), self._settings.harmless_names)
        with self._cancelling_on_error(), shaped_like("task or message"):
            reply = self._ask(text)
            self.id, self._begun = reply.get("contextId") or self.id, True
            builder.usage = _spent(reply)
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
            try:
                task = self._client.task_with(ids)
            except UnlistedError:
                if self.id:
                    raise
                task = None  # without a context, the next attempt begins a conversation of its own
            polling.allow(timeout)
            if task and task["status"] == self._paused.get("status"):  # it is not taken up yet
                return next(now for now in self._states(task, polling) if now["status"] != task["status"])
            return task

        # Polling outlasts a gateway's time limit. But a paused task looks paused until it is taken up again.
        body, blocking = self._profile.body, bool(self._paused)
        self._owe_cancellation(ids)
        try:
            reply = self._client.send(text, ids, body, find, blocking=blocking, timeout=timeout)
        except ServiceError as error:
            if not (error.maybe_arrived or self._paused):
                self._owe_cancellation(None)
            raise
        self._keep_track(reply)
        if "status" in reply and state_of(reply) in _UNDER_WAY:
            reply = next(task for task in self._states(reply, polling) if state_of(task) not in _UNDER_WAY)
            self._keep_track(reply)
        return reply

    def _states(self, task: Data, polling: Polling) -> Iterator[Data]:
        return polling.states(
            lambda seconds: self._client.task(task["id"], seconds),
            lambda now: f"task {excerpt(task['id'])} is `{state_of(now)}`",
        )

    def _keep_track(self, reply: Data) -> None:
        task = reply if "status" in reply else self._paused
        is_open = "id" in task and state_of(task) not in ENDED
        self._owe_cancellation({"taskId": task["id"]} if is_open else None)

    def _owe_cancellation(self, ids: Data | None) -> None:
        """Have the task with these ids, and no other, cancelled if we end before it does."""
        earlier = self._cancellation
        self._cancellation = Cleanup(partial(self._client.cancel, ids)) if ids else None
        if earlier:
            earlier.dismiss()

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
        state, remark = state_of(task), words_of(builder, task["status"].get("message") or {})
        if state not in ("completed", "input_required"):
            learn([task])
            reason = excerpt(remark) or "it gave no reason"
            kind = RecurringError if state in _TURNED_DOWN else ServiceError
            error = kind(f"the agent's task ended as `{excerpt(state)}`: {reason}")
            raise turns.with_turn(error, Transcript(usage=builder.usage))
        builder.account(task, _TASK, "the task")
        builder.account(task["status"], _STATUS, "the status")
        earlier = self._paused.get("artifacts") or []
        self._paused = task if state == "input_required" else {}
        results = [words_of(builder, each) for each in task.get("artifacts") or [] if each not in earlier]
        return "\n\n".join(dict.fromkeys(filter(None, [*results, remark])))


def _spent(reply: Data) -> Usage:
    """A2A has no field for this. ADK and kagent note a request on its message, and the last on the task."""
    steps: dict[str, Usage] = {}
    history = reply.get("history")
    for index, message in enumerate(map(as_object, history if isinstance(history, list) else [])):
        if word(message.get("role")).lower() in USER_ROLES:
            steps.clear()  # those were of an earlier turn
        else:
            steps[word(message.get("messageId")) or str(index)] = usage_in(message)
    remark = as_object(reply.get("status")).get("message")
    return fullest(sum(steps.values(), Usage()), usage_in(reply), usage_in(remark))
