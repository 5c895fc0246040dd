"""The requests and fields of a workspace API: the default ones, with a profile's changes."""

import copy
import json
import re
import threading
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Self
from urllib.parse import quote

from pytest_replayer.base.errors import RecurringError, ServiceError, SettingsError
from pytest_replayer.base.http import Call, Endpoint, Response
from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Request, Settings, WorkspaceApi
from pytest_replayer.snapshots.current import with_addresses
from pytest_replayer.transcripts.accounting import snake_case
from pytest_replayer.transcripts.endings import is_good_status
from pytest_replayer.transcripts.readers import load_readers
from pytest_replayer.transcripts.values import as_object

_MESSAGES = "/api/workspaces/{id}/messages"
_DEFAULTS = {
    "create": Request(method="POST", path="/api/workspaces", body={"title": "{title}"}),
    "send": Request(method="POST", path=_MESSAGES, body={"content": "{content}"}),
    "read": Request(method="GET", path=_MESSAGES),
    "clear": Request(method="DELETE", path=_MESSAGES),
}
_PLACEHOLDER = re.compile(r"\{(id|title|content|history)\}")
# Whole keys in snake case, since a diagnosis may have an `error_rate` or a `failover`.
_ABOUT_FAILURE = re.compile(
    r"(?:\w+_)?(?:err(?:ors?)?|fail(?:ed|ures?)?|exception|truncated|incomplete|partial|timed_out)"
    r"(?:_?(?:no|code|msg|message|type|reason|details?))?"
)

Values = Mapping[str, Any]


class WorkspaceClient:
    def __init__(self, endpoint: Endpoint, settings: WorkspaceApi, project: Settings) -> None:
        self.endpoint, self.settings = endpoint, settings
        self.readers, self.harmless_names = load_readers(project), project.harmless_names
        self.has_fitted = threading.Event()  # a turn has ended well, in any conversation
        self.requests = {
            name: _with_defaults(given, default)
            for name, default in _DEFAULTS.items()
            if (given := getattr(settings, name)) is not False
        }
        self.conversation_field = "answer" if settings.answer else "messages"
        send = self.requests["send"]
        self.sent = set(_PLACEHOLDER.findall(f"{send.path} {send.body}"))  # the placeholders of `send`
        if not self.sent & {"content", "history"}:
            raise SettingsError("`api.send` has no `{content}`, so the agent would never see the prompt.")
        self._fields = {
            name: _compile(name, getattr(settings, name))
            for name in ("id", "status", "messages", "answer", "usage")
        }

    def for_conversation(self) -> Self:
        client = copy.copy(self)
        client.endpoint = self.endpoint.for_conversation(with_addresses)
        return client

    def call(self, name: str, values: Values) -> Response:
        """Any request but `send`. A second `create` leaves an empty workspace behind, and no more."""
        return self.endpoint.request(*self.filled(name, values), repeatable=True)

    def create(self, title: str) -> str | int:
        """The id of a fresh workspace."""
        if "create" not in self.requests:
            return str(uuid.uuid4())
        response = self.call("create", {"title": title, "id": str(uuid.uuid4())})
        id: str | int = self.field("id", response.json())
        if type(id) not in (str, int) or id == "" or not str(id).isprintable():
            raise self.misfit("id", f"it finds no id in {response.excerpt}", response.json())
        return id

    def filled(self, name: str, values: Values) -> Call:
        """A request's method, path and body."""
        if name not in self.requests:
            raise SettingsError(
                f"this agent's profile has `{name} = false`, so it cannot {name} a workspace."
            )
        request = self.requests[name]
        path = _PLACEHOLDER.sub(lambda found: quote(_as_text(values, found[1]), safe=""), request.path or "")
        return request.method, path, _filled(with_addresses(request.body), values)

    def field(self, name: str, data: Any) -> Any:
        try:
            return self._fields[name](data)
        except ValueError as error:  # JMESPath's functions check their arguments' types
            raise self.misfit(name, excerpt(str(error)), data) from None

    def misfit(self, name: str, problem: str, data: Any) -> ServiceError:
        field = f"`api.{name}` (`{getattr(self.settings, name)}`)"
        return self.mapping_error(f"{field} does not fit the agent's reply: {problem}", data)

    def mapping_error(self, message: str, data: Any) -> ServiceError:
        """The profile is at fault, unless it has fitted before or the reply is empty or tells of a fault."""
        may_pass = self.has_fitted.is_set() or not data or _tells_of_failure(data)
        return ServiceError(message) if may_pass else RecurringError(message)


def is_about_failure(key: str, value: Any) -> bool:
    return bool(value and _ABOUT_FAILURE.fullmatch(snake_case(key)))


def _tells_of_failure(data: Any) -> bool:
    fields = as_object(data)
    if not (is_good_status(fields.get("status")) and is_good_status(fields.get("code"))):
        return True
    return fields.get("success") is False or any(is_about_failure(*field) for field in fields.items())


def _with_defaults(given: Request, default: Request) -> Request:
    method = (given.method or default.method).upper()
    return Request(
        method=method,
        path=default.path if given.path is None else given.path,
        body=default.body if given.body is None and method != "GET" else given.body,
    )


def _filled(template: Any, values: Values) -> Any:
    """One pass over the template, so that what is filled in is never read as one."""
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return _filled_list(template, values)
    if template in ("{id}", "{history}"):
        return values.get(template[1:-1], "")  # a number stays a number, and a list a list
    if isinstance(template, str):
        return _PLACEHOLDER.sub(lambda found: _as_text(values, found[1]), template)
    return template


def _filled_list(template: list[Any], values: Values) -> list[Any]:
    """`{history}` as an item stands for all its messages."""
    filled: list[Any] = []
    history = values.get("history", [])
    for item in template:
        if item != "{history}":
            filled.append(_filled(item, values))
        elif history[: len(filled)] == filled:  # the agent gave back what we put before it, too
            filled = [*history]
        else:
            filled += history
    return filled


def _as_text(values: Values, name: str) -> str:
    value = values.get(name, "")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _compile(name: str, expression: str) -> Callable[[Any], Any]:
    if not expression or expression.isidentifier():
        return lambda data: data.get(expression) if isinstance(data, dict) else None
    import jmespath

    try:
        return jmespath.compile(expression).search
    except (ValueError, RecursionError) as error:
        problem = str(error).partition("\n")[0].rstrip(":")
        raise SettingsError(
            f"`api.{name}` is not a JMESPath expression: `{expression[:200]}` ({problem})."
        ) from None
