"""One call of a `recorded` function, while a snapshot is taken or replayed."""

import copy
import inspect
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.snapshots import raised
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape, TrialLog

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
        # Only arguments are ignored, and not a key of the same name inside another one.
        self._tape, self._function = Tape(log, source, [f"/{name}" for name in ignore]), function
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        named = dict(bound.arguments)
        for parameter in bound.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD and parameter.name not in ignore:
                named |= named.pop(parameter.name)
        given = {name: self._argument(name, value) for name, value in named.items() if name not in ignore}
        self._request = {"tool": getattr(function, "__name__", source), "arguments": given}
        self._reply = self._tape.play(self._request)
        is_whole = self._reply is not None and not self._reply.get("lacks")
        self.is_answered = is_whole or log.mode == "replay"

    def answer(self) -> Any:
        """What the function gave or raised when it was recorded."""
        if self._reply is None:
            raise LookupError(NOT_RECORDED)
        if "raised" in self._reply:
            raise raised.rebuilt(self._reply, self._note_lack)
        try:
            return self._result(self._reply)
        except Exception:
            raise self.fault("its recorded result no longer fits the type that it returns.") from None

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """That a thing does not exist is evidence too. That the system was down is not."""
        try:
            yield
        except Exception as error:
            if raised.is_outage(error):
                self._tape.leave_out(self._request, f"{type(error).__name__}: {error}")
            else:
                self._tape.keep(self._request, raised.as_stored(error))
            raise

    def keep(self, result: Any) -> Any:
        """Refuses a result that a replay would not give back as it is."""
        if inspect.isawaitable(result) or isinstance(result, Iterator):
            raise self.fault(f"it returned a {type(result).__name__}. {_PLAIN}")
        with suppress(Exception):  # whatever a team's types raise in being written, read or compared
            plain = to_jsonable_python(result)
            for reply in ({"result": plain}, {"result": plain, "typed": True}):
                if self._result(reply) == result:
                    self._tape.keep(self._request, reply)
                    return result
        raise self.fault(f"a replay could not give back its {type(result).__name__}. {_PLAIN}")

    def _note_lack(self, attribute: str) -> None:
        self._tape.refuse(self._request, f"a snapshot cannot keep the `{attribute}` of its exception")

    def _result(self, reply: Json) -> Any:
        result = copy.deepcopy(reply["result"])  # the agent may change it
        if not reply.get("typed"):
            return result
        return TypeAdapter(typing.get_type_hints(self._function)["return"]).validate_python(result)

    def _argument(self, name: str, value: Any) -> Any:
        if not isinstance(value, Iterator):  # writing it would leave nothing for the function
            with suppress(ValueError, TypeError):
                return to_jsonable_python(sorted(value) if isinstance(value, set | frozenset) else value)
        remedy = f'If it makes no difference to the result, write @recorded(ignore=["{name}"]).'
        raise self.fault(f"its argument `{name}` cannot be written as JSON. {remedy}")

    def fault(self, problem: str) -> ServiceError:
        self._tape.fail(problem)
        return ServiceError(problem)
