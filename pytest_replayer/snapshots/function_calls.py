"""One call of a `recorded` function, while a snapshot is taken or replayed."""

import copy
import inspect
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape, TrialLog
from pytest_replayer.transcripts.outages import says_source_is_down

_PLAIN = "Return JSON's own types, or annotate the result with a type that pydantic can read."


class FunctionCall:
    def __init__(
        self,
        log: TrialLog,
        source: str,
        ignore: list[str],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> None:
        self._tape, self._function = Tape(log, source, ignore), function
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        given = {
            name: self._argument(name, value) for name, value in bound.arguments.items() if name not in ignore
        }
        self._request = {"tool": function.__name__, "arguments": given}
        self._reply = self._tape.play(self._request)
        self.is_answered = self._reply is not None or log.mode == "replay"

    def answer(self) -> Any:
        """What the function gave or raised when it was recorded."""
        if self._reply is None:
            raise LookupError(NOT_RECORDED)
        if "raised" in self._reply:
            raise _exception(self._reply)
        try:
            return self._result(self._reply)
        except Exception:
            raise self._fault("its recorded result no longer fits the type that it returns.") from None

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """That a thing does not exist is evidence too. That the system was down is not."""
        try:
            yield
        except Exception as error:
            kind, said = type(error), f"{type(error).__name__}: {error}"
            if isinstance(error, ConnectionError | TimeoutError) or says_source_is_down(said):
                self._tape.leave_out(self._request, said)
            else:
                reply = {"raised": f"{kind.__module__}:{kind.__name__}", "message": str(error)}
                self._tape.keep(self._request, reply)
            raise

    def keep(self, result: Any) -> Any:
        """Refuses a result that a replay would not give back as it is."""
        if inspect.isawaitable(result) or isinstance(result, Iterator):
            raise self._fault(f"it returned a {type(result).__name__}. {_PLAIN}")
        with suppress(Exception):  # whatever a team's types raise in being written, read or compared
            plain = to_jsonable_python(result)
            for reply in ({"result": plain}, {"result": plain, "typed": True}):
                if self._result(reply) == result:
                    self._tape.keep(self._request, reply)
                    return result
        raise self._fault(f"a replay could not give back its {type(result).__name__}. {_PLAIN}")

    def _result(self, reply: Json) -> Any:
        result = copy.deepcopy(reply["result"])  # the agent may change it
        if not reply.get("typed"):
            return result
        return TypeAdapter(typing.get_type_hints(self._function)["return"]).validate_python(result)

    def _argument(self, name: str, value: Any) -> Any:
        try:
            return to_jsonable_python(sorted(value) if isinstance(value, set | frozenset) else value)
        except (ValueError, TypeError):
            remedy = f'If it makes no difference to the result, write @recorded(ignore=["{name}"]).'
            raise self._fault(f"its argument `{name}` cannot be written as JSON. {remedy}") from None

    def _fault(self, problem: str) -> ServiceError:
        self._tape.fail(problem)
        return ServiceError(problem)


def _exception(reply: Json) -> Exception:
    """Of the recorded type, if that is loaded. A snapshot is data, and makes us import or call nothing."""
    module, _, name = reply["raised"].partition(":")
    base = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not (isinstance(base, type) and issubclass(base, Exception)):
        base = Exception
    # A subclass of the same name, since its own constructor and words may need what was not kept.
    members = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": module}
    try:
        error: Exception = type(name, (base,), members)(reply["message"])
    except TypeError:  # it allows no subclass
        error = type(name, (Exception,), members)(reply["message"])
    return error
