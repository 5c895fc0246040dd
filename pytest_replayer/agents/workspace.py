"""An agent behind a workspace API: create a workspace, send a message, read until it is answered."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_replayer.agents import history, turns
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.polling import Polling
from pytest_replayer.agents.workspace_api import WorkspaceClient
from pytest_replayer.agents.workspace_state import WorkspaceState
from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.base.http import Endpoint, Response
from pytest_replayer.base.masking import excerpt, mask
from pytest_replayer.settings import Profile, Request, Settings
from pytest_replayer.transcripts.model import Message, Transcript, Usage
from pytest_replayer.transcripts.prepare import answer_in
from pytest_replayer.transcripts.usage import fullest

# How far a workspace's status and its messages may lag behind each other.
GRACE_SECONDS = 3.0
# How long a message may wait in a queue while the status still says idle.
START_SECONDS = 120.0
# Waiting on one of these would take the whole timeout to report a mistake in the profile.
_SOUNDS_FINAL = {
    *("idle", "done", "complete", "completed", "finished", "success", "succeeded", "null"),
    *("error", "failed", "failure", "cancelled", "canceled", "aborted", "expired"),
}
# A workspace may have one of these until its first message, so they are no sign that the message came.
_SOUNDS_UNUSED = {"new", "created", "empty", "ready", "open", "draft"}
_FORGETS = (
    "with `create = false` and no `{id}` in `api.send`, each follow-up would reach the agent without the "
    "conversation. Send `{id}` if the agent keeps conversations, else `{history}`; or set `follow_ups = 0`."
)


class WorkspaceAgent:
    def __init__(self, headers: dict[str, str], profile: Profile, settings: Settings) -> None:
        endpoint = Endpoint("the agent", profile.url, headers)
        self.api = WorkspaceClient(endpoint, profile.api, settings)
        self.profile, self.settings = profile, settings
        self.reuse = ""  # a workspace to clear for the next conversation. Later ones get fresh workspaces
        if (
            settings.follow_ups
            and "create" not in self.api.requests
            and not self.api.sent & {"id", "history"}
        ):
            name = next((name for name, named in settings.profiles.items() if named.api is profile.api), "")
            raise settings.error_at(f"profiles.{name}", _FORGETS)

    def start(self, title: str) -> "Workspace":
        api = self.api.for_conversation()
        if self.reuse:
            reused, self.reuse = self.reuse, ""
            self.clear(reused, api)
            return self._attach(api, reused)
        return Workspace(self, api, api.create(title), title, is_fresh=True)

    def attach(self, id: str) -> "Workspace":
        """Go on with a conversation that exists."""
        return self._attach(self.api.for_conversation(), id)

    def _attach(self, api: WorkspaceClient, id: str) -> "Workspace":
        if "read" not in api.requests:
            return Workspace(self, api, id)
        state = _state(api, id)
        if state.working and state.transcript.messages:
            raise ServiceError(
                f"workspace {id} has the status `{excerpt(state.status)}`. Wait until its turn is over."
            )
        return Workspace(self, api, id, before=state)

    def read(self, id: str) -> Transcript:
        """The whole conversation as it stands."""
        state = _state(self.api.for_conversation(), id)
        state.check_fields()
        spent = fullest(state.transcript.usage, state.usage)
        return self.as_configured(replace(state.transcript, usage=spent))

    def clear(self, id: str, api: WorkspaceClient | None = None) -> None:
        (api or self.api).call("clear", {"id": _checked(id)})

    def id_in(self, url: str) -> str:
        """The id in an address of the API, or of a page such as /workspaces/ID or /chat?workspace=ID."""
        parts = urlsplit(url)
        read_path = self.api.requests.get("read", Request()).path or ""
        before, placeholder, _ = read_path.partition("{id}")
        if placeholder and before.strip("/") and (found := re.search(rf"{re.escape(before)}([^/?&#]+)", url)):
            return unquote(found[1])
        for name, value in parse_qsl(parts.query):
            if re.fullmatch(r"(?i)id|(workspace|ws|conversation|session|thread)([-_]?id)?", name):
                return value
        route = parts.fragment.partition("?")[0] if parts.fragment.startswith("/") else parts.path
        if found := re.search(r"/workspaces?/([^/]+)", route) or re.search(r"([^/]+)/?$", route):
            return unquote(found[1])
        raise SettingsError(f"{mask(url)} names no workspace. Give the workspace's id.")

    def as_configured(self, transcript: Transcript) -> Transcript:
        if self.profile.shows_calls is None or self.profile.api.answer:
            return transcript
        return replace(transcript, shows_calls=self.profile.shows_calls)


class Workspace(ConversationAdapter):
    def __init__(
        self,
        agent: WorkspaceAgent,
        api: WorkspaceClient,
        id: str | int,
        title: str = "",
        before: WorkspaceState | None = None,
        *,
        is_fresh: bool = False,
    ) -> None:
        self.id = str(id)
        self._agent, self._api = agent, api
        self._values: dict[str, Any] = {"id": _checked(id), "title": title}
        self._before = before or WorkspaceState(api, None)  # as the last turn left it
        self._history: list[Any] = self._before.given_messages
        self._seen: dict[bool, WorkspaceState] = {}  # as this turn last showed it, at work and at rest
        self._is_fresh = is_fresh  # we made it, and no turn has ended in it
        self._worked = False  # whether this turn's work was seen before its message was found

    def send(self, text: str) -> Transcript:
        take = self._send_and_poll if "read" in self._api.requests else self._send_and_take
        self._seen.clear()
        try:
            state, turn = take(text)
        except ServiceError as error:
            error.turn = self._most_shown(text)
            raise
        self._api.has_fitted.set()
        if "history" in self._api.sent:
            self._history = self._with_turn(text, state, turn.messages)
        turn = turns.with_stray_calls(turn, state.transcript, self._before.transcript, self._agent.settings)
        turn.usage = fullest(turn.usage, self._spent_beside(state))
        self._before, self._is_fresh = state, False
        return self._agent.as_configured(turn)

    def _most_shown(self, text: str) -> Transcript | None:
        """The fullest record of a turn that did not end well. A server may take back one that failed."""
        shown = []
        for _, state in sorted(self._seen.items(), key=lambda seen: seen[0]):
            with suppress(ServiceError):  # its messages may be what cannot be read
                shown.append(self._so_far(text, state))
        return max(shown, key=lambda turn: len(turn.calls), default=None)

    def _so_far(self, text: str, state: WorkspaceState) -> Transcript:
        """What this state shows of a turn that did not end well."""
        if "read" in self._api.requests:
            messages = self._turn(text, state, trusting=not self._api.settings.answer)
            turn = self._polled_turn(state, messages or [])
        else:
            turn = turns.turn_after(self._start(text, state), state.transcript)
        turn.usage = fullest(turn.usage, self._spent_beside(state))
        return self._agent.as_configured(turn)

    def _spent_beside(self, state: WorkspaceState) -> Usage:
        """This turn's share of the figures that stand beside the conversation."""
        is_total = self._api.settings.usage_is_total
        if is_total is None:
            is_total = "read" in self._api.requests
        return state.usage.since(self._before.usage) if is_total else state.usage

    def _with_turn(self, text: str, state: WorkspaceState, turn: list[Message]) -> list[Any]:
        if given := state.given_messages:
            return history.with_reply(
                self._history, text, given, state.transcript.messages, self._start(text, state)
            )
        return history.with_turn(self._history, text, turn)

    def _start(self, text: str, state: WorkspaceState) -> int:
        return turns.turn_start(text, state.transcript.messages, self._before.transcript.messages)

    def _post(self, text: str, find: Callable[[], WorkspaceState | None]) -> Response | WorkspaceState:
        so_far = (
            self._history if "content" in self._api.sent else [*self._history, history.user_message(text)]
        )
        return self._api.endpoint.deliver(
            lambda: self._api.filled("send", {**self._values, "content": text, "history": so_far}),
            find,
            self._agent.profile.timeout,
        )

    def _begin_again(self) -> None:
        """Make a further attempt harmless where no `read` can show whether the last one arrived."""
        if "history" in self._api.sent and "id" not in self._api.sent:
            return  # the agent keeps no conversation
        if not self._is_fresh:
            raise ServiceError(f"Workspace {self.id} may have stored the message, so it was not sent again.")
        self._values["id"] = _checked(self._api.create(self._values["title"]))
        self.id = str(self._values["id"])

    def _send_and_take(self, text: str) -> tuple[WorkspaceState, Transcript]:
        reply = self._post(text, self._begin_again)
        state = WorkspaceState(self._api, reply.json()) if isinstance(reply, Response) else reply
        self._seen[False] = state
        state.check_ending()
        return state, turns.turn_in(state.transcript, self._start(text, state), self._agent.settings)

    def _send_and_poll(self, text: str) -> tuple[WorkspaceState, Transcript]:
        polling = Polling(self._agent.profile.timeout, proven=self._before.data is not None)
        self._worked = False
        was_refused = self._deliver(text, polling)
        state, turn = self._wait(text, polling)
        if was_refused and self._copies(text, state) > 1:
            raise ServiceError(
                f"workspace {self.id} has our message twice: it refused the first, and showed it only after "
                f"over {GRACE_SECONDS:g} s. Have it store nothing that it answers with 429 or 503."
            )
        return state, self._polled_turn(state, turn)

    def _polled_turn(self, state: WorkspaceState, messages: list[Message]) -> Transcript:
        spent = state.transcript.usage.since(self._before.transcript.usage)
        return Transcript(messages, state.transcript.shows_calls, spent)

    def _copies(self, text: str, state: WorkspaceState) -> int:
        """How often this turn has our message, in our words or else in any."""
        now, earlier = state.transcript.messages, self._before.transcript.messages
        words = turns.ANY_WORDS if turns.new_echo(text, now, earlier) is None else text
        return len(turns.echoes(words, now)) - len(turns.echoes(words, earlier))

    def _deliver(self, text: str, polling: Polling) -> bool:
        """Get the message into the workspace. True if it was refused, not found there, and sent again."""
        was_refused = False

        def find() -> WorkspaceState | None:
            nonlocal was_refused
            if state := self._arrival(text, polling):
                return state
            if self._api.settings.answer and not self._api.settings.status:
                self._begin_again()  # only the answer would show the message, and that may take long
            was_refused = True
            return None

        try:
            self._post(text, find)
        except ServiceError as error:
            if not error.maybe_arrived:
                raise
            if self._arrival(text, polling) is None:
                error.args = (
                    f"{error}\nThe message is not in workspace {self.id}. "
                    "It may still arrive, so it was not sent again.",
                )
                raise
        return was_refused

    def _states(self, polling: Polling) -> Iterator[WorkspaceState]:
        def read(seconds: float) -> WorkspaceState:
            response = self._api.endpoint.attempt(*self._api.filled("read", self._values), timeout=seconds)
            state = WorkspaceState(self._api, response.json())
            self._seen[state.working] = state
            return state

        return polling.states(read, lambda state: f"workspace {self.id} is `{excerpt(state.status)}`")

    def _arrival(self, text: str, polling: Polling) -> WorkspaceState | None:
        """A state that shows that our message came, or None once the workspace has rested without one.

        Work alone is no proof: a workspace that is starting up turns messages away.
        """
        polling.allow(2 * GRACE_SECONDS)
        states, worked, last_sign = self._states(polling), False, polling.watched
        while True:
            state = next(states)
            if self._turn(text, state, trusting=False) is not None:
                return state
            if state.failed and not self._before.failed:
                return state
            if state.working and state.status not in _SOUNDS_FINAL | _SOUNDS_UNUSED:
                worked, last_sign = True, polling.watched
            elif polling.watched - last_sign > GRACE_SECONDS:
                break
        if self._turn(text, state, trusting=worked or not self._api.settings.answer) is None:
            polling.allow(self._agent.profile.timeout)  # the turn begins with the next attempt
            return None
        if worked or self._before.data is not None:
            self._worked = worked
            return state
        raise ServiceError(
            f"sending to workspace {self.id} failed, and it shows a user's message in other words than ours. "
            "That may be ours or an example, so ours was not sent again."
        )

    def _wait(self, text: str, polling: Polling) -> tuple[WorkspaceState, list[Message]]:
        states, worked, last_sign = self._states(polling), self._worked, polling.watched
        seen: list[Message] | None = None
        while True:
            state, waited = next(states), polling.watched
            if state.working and state.status not in _SOUNDS_FINAL:
                worked, last_sign = True, waited
            elif state.working:
                if waited - last_sign > GRACE_SECONDS:
                    raise state.unlisted_status()
            else:
                if state.failed and (worked or not self._before.failed):
                    self._let_messages_catch_up()
                    raise state.failure()
                settled = waited - last_sign > GRACE_SECONDS
                # A text that stays the same may be the earlier answer, so it needs both signs.
                trusting = (worked and settled) if self._api.settings.answer else (worked or settled)
                turn = self._turn(text, state, trusting=trusting)
                ended_well = state.idle and not self._went_wrong(state)
                if ended_well and turn and answer_in(turn, self._agent.settings):
                    return state, turn
                if turn != seen:
                    seen, last_sign = turn, waited
                spoke = any(not message.gap for message in turn or ())
                begun = worked or spoke or state.failed or (turn is not None and state.ends_with_agent)
                patience = GRACE_SECONDS if begun else START_SECONDS
                if self._api.settings.status and waited - last_sign > patience:
                    raise self._unanswered(state, turn)

    def _let_messages_catch_up(self) -> None:
        """A failed turn's last calls may show only after its status does."""
        with suppress(ServiceError):  # with which the wait ends
            for _ in self._states(Polling(GRACE_SECONDS)):
                pass

    def _turn(self, text: str, state: WorkspaceState, *, trusting: bool) -> list[Message] | None:
        """What follows our message, or None while the workspace shows no trace of it.

        `trusting` says that the state is not a stale one, so that weaker signs will do.
        """
        now, earlier = state.transcript.messages, self._before.transcript.messages
        if self._api.settings.answer:
            if now[: len(earlier)] != earlier:
                return now
            repeated = trusting and isinstance(self._api.field("answer", state.data), str)
            return now[len(earlier) :] or (now if repeated else None)
        ours = turns.new_echo(text, now, earlier)
        if ours is None and trusting:
            # A server that rewords our message, or masks part of it, still shows one more from the user.
            ours = turns.new_echo(turns.ANY_WORDS, now, earlier)
        return None if ours is None else turns.after(ours, now)

    def _went_wrong(self, state: WorkspaceState) -> bool:
        """A workspace that we took over may go on showing an earlier turn's fault."""
        return state.fault not in ("", self._before.fault)

    def _unanswered(self, state: WorkspaceState, turn: list[Message] | None) -> ServiceError:
        if state.failed or self._went_wrong(state):
            return state.failure()
        state.check_fields()
        if turn is not None:
            return turns.no_answer(turn)
        if self._api.settings.answer:
            return ServiceError(f"workspace {self.id} is idle, and shows no new answer.")
        return ServiceError(
            f"workspace {self.id} is idle, and our message is not among its messages. "
            "If the API lists only the agent's words, set `api.answer`."
        )


def _state(api: WorkspaceClient, id: str) -> WorkspaceState:
    return WorkspaceState(api, api.call("read", {"id": _checked(id)}).json())


def _checked(id: str | int) -> str | int:
    if id in ("", ".", ".."):  # quoting leaves these alone, and in a path they name something else
        raise SettingsError(f"`{id}` is not a workspace id.")
    return id
