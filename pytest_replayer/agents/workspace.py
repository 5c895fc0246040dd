"""An agent behind a workspace API: create a workspace, send a message, read until it is answered."""

import time
import uuid
from dataclasses import astuple, replace

from pytest_replayer.agents import turns
from pytest_replayer.agents.workspace_api import Api, View
from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Profile
from pytest_replayer.transcripts.model import Message, Transcript, Usage

# How far a workspace's status and its messages may lag behind each other.
GRACE_SECONDS = 3.0
# How long a message may wait in a queue while the status still says idle.
START_SECONDS = 120.0
# Waiting on one of these would take the whole timeout to report a slip in the profile.
_SOUNDS_FINAL = {
    *("idle", "done", "complete", "completed", "finished", "success", "succeeded", "null"),
    *("error", "failed", "failure", "cancelled", "canceled", "aborted", "expired"),
}


class WorkspaceAgent:
    def __init__(self, endpoint: Endpoint, profile: Profile) -> None:
        self.api = Api(endpoint, profile.api)
        self.profile = profile

    def start(self, title: str) -> "Workspace":
        if "create" not in self.api.requests:
            return Workspace(self, str(uuid.uuid4()), title)
        response = self.api.call("create", {"title": title, "id": str(uuid.uuid4())})
        id = self.api.field("id", response.json())
        if type(id) not in (str, int) or id == "" or not str(id).isprintable():
            raise self.api.misfit("id", f"it finds no id in {response.excerpt}")
        return Workspace(self, id, title)

    def attach(self, id: str) -> "Workspace":
        """Go on with a conversation that exists."""
        if "read" not in self.api.requests:
            return Workspace(self, id)
        view = self.view(id)
        if view.working and view.transcript.messages:
            raise ServiceError(
                f"workspace {id} has the status `{excerpt(view.status)}`. Wait until its turn is over."
            )
        return Workspace(self, id, before=view)

    def read(self, id: str) -> Transcript:
        """The whole conversation as it stands."""
        view = self.view(id)
        view.check_fields()
        return self.as_configured(view.transcript)

    def clear(self, id: str) -> None:
        self.api.call("clear", {"id": _checked(id)})

    def view(self, id: str | int) -> View:
        return View(self.api, self.api.call("read", {"id": _checked(id)}).json())

    def as_configured(self, transcript: Transcript) -> Transcript:
        shown = self.profile.shows_calls
        return (
            transcript if shown is None or self.profile.api.answer else replace(transcript, shows_calls=shown)
        )


class Workspace:
    def __init__(
        self, agent: WorkspaceAgent, id: str | int, title: str = "", before: View | None = None
    ) -> None:
        self.id = str(id)
        self._agent, self._api = agent, agent.api
        self._values = {"id": _checked(id), "title": title}
        self._before = before or View(agent.api, None)  # as the last turn left it

    def send(self, text: str) -> Transcript:
        polled = "read" in self._api.requests
        return self._agent.as_configured(self._send_and_poll(text) if polled else self._send_and_take(text))

    def close(self) -> None:
        """The workspace stays, for people to look at."""

    def _send_and_take(self, text: str) -> Transcript:
        response = self._api.call("send", {**self._values, "content": text}, self._agent.profile.timeout)
        view = View(self._api, response.json())
        if view.failed:
            raise view.failure()
        view.check_fields()
        return turns.last_turn(text, view.transcript)

    def _send_and_poll(self, text: str) -> Transcript:
        began = time.monotonic()
        try:
            self._api.call("send", {**self._values, "content": text}, self._agent.profile.timeout)
        except ServiceError as error:
            if not error.maybe_arrived:
                raise
            if not self._arrived(text):
                raise ServiceError(
                    f"{error} The message is not in workspace {self.id}. "
                    "It may still arrive, so it was not sent again.",
                    status=error.status,
                    maybe_arrived=True,
                ) from None
        view, turn = self._wait(text, began)
        now, earlier = astuple(view.transcript.usage), astuple(self._before.transcript.usage)
        self._before = view
        spent = Usage(*(max(total - part, 0) for total, part in zip(now, earlier, strict=True)))
        return Transcript(turn, view.transcript.shows_calls, spent)

    def _arrived(self, text: str) -> bool:
        looks = turns.polls(time.monotonic())
        while next(looks) <= GRACE_SECONDS:
            view = self._agent.view(self._values["id"])
            if view.working or self._turn(text, view, trusting=False) is not None:
                return True
        return False

    def _wait(self, text: str, began: float) -> tuple[View, list[Message]]:
        timeout, looks = self._agent.profile.timeout, turns.polls(began)
        worked, last_sign = False, time.monotonic() - began
        seen: list[Message] | None = None
        while True:
            waited = next(looks)
            view = self._agent.view(self._values["id"])
            if view.working and view.status not in _SOUNDS_FINAL:
                worked, last_sign = True, waited
            elif view.working:
                if waited - last_sign > GRACE_SECONDS:
                    raise self._unlisted_status(view)
            else:
                if view.failed and (worked or not self._before.failed):
                    raise view.failure()
                settled = waited - last_sign > GRACE_SECONDS
                # A text that stays the same may be the earlier answer, so it needs both signs.
                trusting = (worked and settled) if self._api.settings.answer else (worked or settled)
                turn = self._turn(text, view, trusting=trusting)
                if view.idle and turn and turns.is_answered(turn):
                    return view, turn
                if turn != seen:
                    seen, last_sign = turn, waited
                begun = worked or turn or view.failed or (turn is not None and view.ends_with_agent)
                patience = GRACE_SECONDS if begun else START_SECONDS
                if self._api.settings.status and waited - last_sign > patience:
                    raise self._unanswered(view, turn)
            if waited > timeout:
                raise turns.timed_out(timeout, f" (workspace {self.id} is `{excerpt(view.status)}`)")

    def _turn(self, text: str, view: View, *, trusting: bool) -> list[Message] | None:
        """What follows our message, or None while the workspace shows no trace of it.

        `trusting` says that the view is not a stale one, so that weaker signs will do.
        """
        now, earlier = view.transcript.messages, self._before.transcript.messages
        if self._api.settings.answer:
            if now[: len(earlier)] != earlier:
                return now
            repeated = trusting and isinstance(self._api.field("answer", view.data), str)
            return now[len(earlier) :] or (now if repeated else None)
        if ours := turns.echoes(text, now)[len(turns.echoes(text, earlier)) :]:
            return turns.after(ours[-1], now)
        # A server that rewords our message, or masks part of it, still shows one more from the user.
        users = [index for index, message in enumerate(now) if message.is_user]
        if trusting and len(users) > sum(message.is_user for message in earlier):
            return turns.after(users[-1], now)
        return None

    def _unanswered(self, view: View, turn: list[Message] | None) -> ServiceError:
        if view.failed:
            return view.failure()
        view.check_fields()
        if turn is not None:
            return turns.no_answer(turn)
        if self._api.settings.answer:
            return ServiceError(f"workspace {self.id} is idle, and shows no new answer.")
        return ServiceError(
            f"workspace {self.id} is idle, and our message is not among its messages. "
            "If the API lists only the agent's words, set `api.answer`."
        )

    def _unlisted_status(self, view: View) -> ServiceError:
        if view.status == "null":
            return self._api.misfit("status", f"it finds nothing in {excerpt(view.data)}")
        return ServiceError(
            f"workspace {self.id} has the status `{view.status}`. "
            "If that ends a turn, add it to the profile's `api.idle` or `api.failed`."
        )


def _checked(id: str | int) -> str | int:
    if id in ("", ".", ".."):  # quoting leaves these alone, and in a path they name something else
        raise SettingsError(f"`{id}` is not a workspace id.")
    return id
