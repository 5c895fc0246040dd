"""`recorded`: a Python tool function as a source."""

import inspect
from collections.abc import Callable, Collection
from functools import partial, wraps
from typing import Any, TypeVar, overload

from pytest_replayer.snapshots.current import callers_trial

F = TypeVar("F", bound=Callable[..., Any])


@overload
def recorded(function: F, /) -> F: ...


@overload
def recorded(*, name: str = "", ignore: Collection[str] = ()) -> Callable[[F], F]: ...


def recorded(function: F | None = None, /, *, name: str = "", ignore: Collection[str] = ()) -> Any:
    """Have a snapshot keep what a tool function returns, and answer for it in a replay.

    `name` is what the snapshot knows it by: by default its module and name. `ignore` names arguments that
    make no difference to the result, such as a client. Outside a trial the function is just called.
    """
    if function is None:
        return partial(recorded, name=name, ignore=ignore)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("`recorded` cannot keep what a generator yields. Return a list.")
    if not (inspect.isroutine(function) or (name and callable(function))):
        raise TypeError(
            f"`recorded` takes a function, and got a {type(function).__name__}. Put it below a framework's "
            'own decorator, or give any other callable a name: recorded(name="logs").'
        )
    source = name or f"{function.__module__}.{function.__qualname__}"
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)

    def begin(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        log = callers_trial(source).log
        if log is None or log.mode == "live":
            return None
        from pytest_replayer.snapshots.function_calls import FunctionCall

        taped = FunctionCall(log, source, ignored, function, arguments, keywords)
        if not name and log.functions.setdefault((source, log.round), function) != function:
            raise taped.fault('two functions have this name. Give each its own: @recorded(name="…").')
        return taped

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not (taped := begin(arguments, keywords)):
            return function(*arguments, **keywords)
        if taped.is_answered:
            return taped.answer()
        with taped.keeping_errors():
            result = function(*arguments, **keywords)
        return taped.keep(result)

    @wraps(function)
    async def async_call(*arguments: Any, **keywords: Any) -> Any:
        if not (taped := begin(arguments, keywords)):
            return await function(*arguments, **keywords)
        if taped.is_answered:
            return taped.answer()
        with taped.keeping_errors():
            result = await function(*arguments, **keywords)
        return taped.keep(result)

    return async_call if inspect.iscoroutinefunction(function) else call
