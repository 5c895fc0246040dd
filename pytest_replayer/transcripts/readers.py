"""The readers of a project: the team's own first, then the built-in formats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from pytest_replayer.base.errors import SettingsError
from pytest_replayer.base.team_code import describe_exception
from pytest_replayer.base.validation import first_problem, validate
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts import atif, claude_code, codex, messages, otlp
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.values import TOO_DEEP, JsonObject, shallow

# A reader is given the JSON values of a file or a reply, and gives None if they are in no format of its own.
# It raises ValueError if they are, and cannot be read.
Reader = Callable[[Iterable[Any]], Builder | None]
Readers = Sequence[Reader]

# Each has `recognises(item)` and `read(builder, items)`.
_FORMATS = (claude_code, codex, atif, otlp, messages)


def _read_built_in(values: Iterable[Any]) -> Builder | None:
    """The first item that a format recognises decides for all, so a long log is read only once."""
    items, before = _flattened(values), []
    for item in items:
        before.append(item)
        if not isinstance(item, dict):
            continue
        for module in _FORMATS:
            if module.recognises(item):
                builder = Builder()
                try:
                    module.read(builder, _objects(chain(before, items)))
                except RecursionError:
                    raise ValueError(TOO_DEEP) from None
                return builder
    return None


BUILT_IN: Readers = (_read_built_in,)


def load_readers(settings: Settings) -> Readers:
    return [*(_TeamReader(name, _import_function(name, settings)) for name in settings.readers), *BUILT_IN]


def _import_function(name: str, settings: Settings) -> Any:
    if not callable(function := settings.import_object(name)):
        raise SettingsError(f"the reader `{name}` is a {type(function).__name__}. It must be a function.")
    return function


@dataclass(frozen=True)
class _TeamReader:
    name: str
    function: Callable[[Any], object]

    def __call__(self, values: Iterable[Any]) -> Builder | None:
        documents = list(values)
        if not documents:
            return None
        try:
            found = self.function(documents[0] if len(documents) == 1 else documents)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # `sys.exit()` and `pytest.skip()` too
            raise ValueError(f"the reader `{self.name}` raised {describe_exception(error)}") from None
        return None if found is None else Builder(self._checked(found))

    def _checked(self, found: object) -> Transcript:
        """A dataclass takes anything, and a misspelt role would silently count as nobody's words."""
        if not isinstance(found, Transcript):
            kind = type(found).__name__
            raise ValueError(f"the reader `{self.name}` returned a {kind}. Return a Transcript or None")
        try:
            transcript = validate(Transcript, to_jsonable_python(found, fallback=str))
        except ValidationError as error:
            problem = first_problem(error)
            raise ValueError(f"the reader `{self.name}` returned a faulty Transcript: {problem}") from None
        for call in transcript.calls:
            shallow(call.arguments)
        return transcript


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [value]


def _objects(items: Iterable[Any]) -> Iterator[JsonObject]:
    for item in items:
        if not isinstance(item, dict):
            raise ValueError("each message or event must be a JSON object")
        yield item
