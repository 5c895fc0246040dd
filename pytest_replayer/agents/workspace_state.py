"""What one reply of a workspace API says: its status, its conversation, and whether it failed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pytest_replayer.agents import turns
from pytest_replayer.agents.workspace_api import WorkspaceClient, is_about_failure
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.masking import excerpt, learn, mask
from pytest_replayer.transcripts.accounting import holds_call, names, snake_case
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.envelopes import account_for_rest
from pytest_replayer.transcripts.endings import ENDING_KEYS, is_good_status
from pytest_replayer.transcripts.model import Transcript, Usage
from pytest_replayer.transcripts.reading import builder_of, without_linked_files
from pytest_replayer.transcripts.usage import fullest, usage_in, usage_of
from pytest_replayer.transcripts.values import JsonObject

_NAME = re.compile(r"[\w-]+")  # in a JMESPath expression
_ABOUT_SUCCESS = (*ENDING_KEYS, "success", "ok", "done")
_ABOUT_CALLS = re.compile(r"(?:^|_)(?:tool|function|call|action|command)s?(?:_|$)")
# What an API keeps about a conversation. These count only if they hold the shape of a call.
_BOOKKEEPING = names(
    "usage status owner creator created_by participants members permissions settings links _links pagination "
    "paging page_info suggestions suggested_questions"
)


class _Reading(NamedTuple):
    transcript: Transcript
    fault: str = ""


@dataclass
class WorkspaceState:
    """A workspace as one reply shows it. Messages are parsed only when asked for."""

    api: WorkspaceClient
    data: Any

    @cached_property
    def status(self) -> str:
        value = self.api.field("status", self.data)
        return (value if isinstance(value, str) else json.dumps(value)).strip().lower()

    @property
    def idle(self) -> bool:
        return not self.api.settings.status or self.status in map(str.lower, self.api.settings.idle)

    @property
    def failed(self) -> bool:
        return self.status in map(str.lower, self.api.settings.failed)

    @property
    def working(self) -> bool:
        return not self.idle and not self.failed

    @property
    def transcript(self) -> Transcript:
        return self._reading.transcript

    @property
    def fault(self) -> str:
        """Why the last turn is no answer, if the reply says so elsewhere than in its status."""
        return self._reading.fault

    @property
    def usage(self) -> Usage:
        """The figures that stand beside the conversation. Those of its messages are in `transcript`."""
        if not self.api.settings.usage:
            return fullest(*map(usage_in, self._around()))
        found = self.api.field("usage", self.data) if self.data is not None else None
        return sum(map(usage_of, found if isinstance(found, list) else [found]), Usage())

    def check_ending(self) -> None:
        """Raise unless this reply to `send` is of a turn that has ended well."""
        if self.failed:
            raise self.failure()
        if not (self.idle or self.status == "null" or is_good_status(self.status)):
            raise self.unlisted_status()
        self.check_fields()
        if self.fault:
            raise self.failure()

    def unlisted_status(self) -> ServiceError:
        if self.status == "null":
            return self._misfit("status", f"it finds nothing in {excerpt(self.data)}")
        problem = (
            f"the workspace has the status `{excerpt(self.status)}`. "
            "If that ends a turn, add it to the profile's `api.idle` or `api.failed`. "
            'If it is not about the turn, set `api.status = ""`.'
        )
        return self.api.mapping_error(problem, {"status": self.status})

    def _misfit(self, name: str, problem: str) -> ServiceError:
        return self.api.misfit(name, problem, self.data)

    @property
    def given_messages(self) -> list[Any]:
        """The messages as the agent wrote them, if it gave a list of them."""
        found = None if self.api.settings.answer else self.api.field("messages", self.data)
        return found if isinstance(found, list) else []

    @property
    def ends_with_agent(self) -> bool:
        """True also for an empty message, which `transcript` leaves out."""
        match self.api.field("messages", self.data):
            case [*_, {"role": "assistant"}]:
                return True
        return False

    def check_fields(self) -> None:
        """Raise if the reply lacks the field that the conversation should be in."""
        name = self.api.conversation_field
        if self.api.field(name, self.data) is None:
            raise self._misfit(name, f"it finds nothing in {excerpt(self.data)}")

    def failure(self) -> ServiceError:
        """What the API says of a failed turn: its reply without the conversation, or else the last words."""
        learn([self.data])  # the turn is lost, and its error may repeat a secret that it showed
        if not self.failed:
            return ServiceError(f"the agent's turn ended badly: {mask(self.fault)}")
        conversation = self.api.field("messages", self.data)
        fields = self.data if isinstance(self.data, dict) else {}
        rest = {key: value for key, value in fields.items() if value and value is not conversation}
        said = excerpt(rest.get("error") or rest)
        if len(rest) < 2 and self.transcript.messages and not self.transcript.messages[-1].is_user:
            said = excerpt(self.transcript.messages[-1].text) or said
        return ServiceError(f"the agent's turn ended with the status `{excerpt(self.status)}`: {said}")

    @cached_property
    def _reading(self) -> _Reading:
        found = self.api.field(self.api.conversation_field, self.data)
        if found is None or found == []:
            return _Reading(Transcript())
        return self._read_answers(found) if self.api.settings.answer else self._read_messages(found)

    def _read_answers(self, found: Any) -> _Reading:
        texts = found if isinstance(found, list) else [found]
        if not all(isinstance(text, str) for text in texts):
            raise self._misfit("answer", f"this is not text: {excerpt(found)}")
        said = [message for text in texts if text for message in turns.from_text(text).messages]
        rest = Builder()
        self._add_rest(rest)
        doubts = (gap.text for gap in rest.messages)  # here only keys about failure count
        fault = rest.failure or next(doubts, "")
        return _Reading(Transcript(said, shows_calls=False), fault)

    def _read_messages(self, found: Any) -> _Reading:
        try:
            builder = builder_of(found, self.api.readers)
        except ValueError as error:
            raise self._misfit("messages", str(error)) from None
        if builder is None:
            advice = " (for plain text, set `api.answer`)" if isinstance(found, str) else ""
            problem = f"this is no known format of messages: {excerpt(found)}{advice}"
            raise self._misfit("messages", problem)
        self._add_rest(builder)
        return _Reading(without_linked_files(builder), builder.failure)

    def _add_rest(self, builder: Builder) -> None:
        """Account for the keys around the conversation."""
        builder.harmless_names = self.api.harmless_names
        for level in self._around():
            rest = {key: value for key, value in level.items() if self._counts(key, value)}
            account_for_rest(builder, rest, ())

    def _around(self) -> Iterator[JsonObject]:
        """Each object on the way to the conversation, without the keys that the profile reads."""
        settings, found = self.api.settings, self.api.field(self.api.conversation_field, self.data)
        path = _NAME.findall(settings.answer or settings.messages)
        passed_over = {*path, *_NAME.findall(settings.status), *self.api.harmless_names}
        level = self.data
        while isinstance(level, dict) and level is not found:
            yield {key: value for key, value in level.items() if key not in passed_over}
            level = next((level[name] for name in path if name in level), None)
            if isinstance(level, list) and len(level) == 1 and settings.answer:
                level = level[0]

    def _counts(self, key: str, value: Any) -> bool:
        """A team's own API has texts and numbers of any name, which are bookkeeping unless about failure."""
        name = snake_case(key)
        if key in _ABOUT_SUCCESS or is_about_failure(key, value):
            return True
        if self.api.settings.answer:  # no check relies on its calls
            return False
        if name in _BOOKKEEPING or key in _NAME.findall(self.api.settings.usage):
            return holds_call(value)
        is_about_calls = isinstance(value, str) and _ABOUT_CALLS.search(name)
        return bool(isinstance(value, dict | list) or is_about_calls or holds_call(value))
