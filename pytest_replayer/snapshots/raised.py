"""An exception of a `recorded` function, as a snapshot keeps it and gives it back."""

import copy
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.tape import tells_of_outage
from pytest_replayer.transcripts.outages import says_source_is_down

_MAX_CAUSES = 10
_OF_AN_OS_ERROR = ("errno", "strerror", "filename")  # `vars` does not list these


def is_outage(error: BaseException) -> bool:
    """A tool may raise its framework's exception in the place of its client's, so causes count too."""
    for _ in range(_MAX_CAUSES):
        if isinstance(error, ConnectionError | TimeoutError) or _has_outage_status(error):
            return True
        if says_source_is_down(f"{type(error).__name__}: {error}"):
            return True
        if (cause := error.__cause__ or error.__context__) is None:
            break
        error = cause
    return False


def _has_outage_status(error: BaseException) -> bool:
    holders = error, getattr(error, "response", None)
    found = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status"))
    return any(isinstance(status, int) and status < 600 and tells_of_outage(status) for status in found)


def as_stored(error: Exception) -> Json:
    """Its type and words, those of its attributes that are JSON, and the names of the others."""
    kind = type(error)
    state = vars(error) | {"args": list(error.args)}
    if isinstance(error, OSError):
        state |= {name: getattr(error, name) for name in _OF_AN_OS_ERROR}
    kept = {}
    for name, value in state.items():
        with suppress(TypeError, ValueError):
            if (plain := json.loads(json.dumps(value))) == value:
                kept[name] = plain
    reply = {"raised": f"{kind.__module__}:{kind.__name__}", "message": str(error), "attributes": kept}
    lacks = sorted(vars(error).keys() - kept.keys())
    return reply | {"lacks": lacks} if lacks else reply


def rebuilt(reply: Json, note_lack: Callable[[str], None]) -> Exception:
    """Of the recorded type, if that is loaded. A snapshot is data, and makes us import or call nothing.

    `note_lack` is told when an attribute is read that could not be kept.
    """

    def lacking(_: Exception, attribute: str) -> Any:
        if attribute in reply.get("lacks", ()):
            note_lack(attribute)
        raise AttributeError(f"'{name}' object has no attribute '{attribute}'")

    module, _, name = reply["raised"].partition(":")
    base = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not (isinstance(base, type) and issubclass(base, Exception)):
        base = Exception
    attributes = copy.deepcopy(reply.get("attributes", {}))
    arguments = attributes.pop("args", [reply["message"]])
    # A subclass of the same name, since its own constructor and words may need what was not kept.
    members = {key: value for key, value in attributes.items() if not key.startswith("__")}
    members |= {"__init__": Exception.__init__, "__str__": lambda _: reply["message"]}
    members |= {"__module__": module, "__getattr__": lacking}
    try:
        error: Exception = type(name, (base,), members)(*arguments)
    except TypeError:  # it allows no subclass
        error = type(name, (Exception,), members)(*arguments)
    return error
