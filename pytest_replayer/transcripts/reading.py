"""Reading a conversation in whichever known format its content has. Nothing is masked or renamed here."""

import json
import os
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_replayer.base import files
from pytest_replayer.base.errors import InputError
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.model import Message, Transcript
from pytest_replayer.transcripts.readers import BUILT_IN, BuiltInReader, Reader, Readers
from pytest_replayer.transcripts.values import TOO_DEEP, shallow

MAX_BYTES = 200 * files.MB
MAX_SUBAGENT_DEPTH = 20

_UNKNOWN = (
    "this is no known transcript format. Known are JSON or JSON Lines with OpenAI chat messages, Responses "
    "items, messages of Anthropic, Bedrock Converse, the AI SDK, LangChain or pydantic-ai, a Claude Code or "
    "Codex log, OTLP spans, or an ATIF trajectory. "
    "For another, name your own reader in `readers`."
)
_JSON_START = re.compile(r'\s*(?:\{\s*(?:"|\Z)|\[\s*(?:[\[{"]|\Z))')
_TELLTALE = re.compile(
    r'"role"\s*:\s*"(?:user|assistant|system)"|"(?:resourceSpans|tool_calls|session_id)"\s*:|"ATIF-v'
    r'|"(?:part_kind|additional_kwargs)"\s*:'
)
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_LINE_OF_JSON = re.compile(r'^\ufeff?(?:\{\s*"|\[\s*\{)', re.MULTILINE)
_DECODER = json.JSONDecoder()


class FailedRunError(ValueError):
    """A transcript says that its run ended in an error."""

    def __init__(self, builder: Builder) -> None:
        super().__init__(f"the run ended in an error: {builder.failure}")
        self.recurs = builder.failure_recurs
        self.transcript = without_linked_files(builder)


class _BrokenJson(ValueError):
    pass


class _JsonStream:
    """JSON, or JSON Lines, one value at a time, so that a long log is never in memory twice.

    With `among_logs`, lines that start no object or list of objects are passed over.
    """

    def __init__(self, text: str, *, among_logs: bool = False) -> None:
        self._text, self._next = text, _LINE_OF_JSON if among_logs else _NOT_BLANK
        self._at: int | None = None
        self.characters = 0  # how much of the text was JSON

    @property
    def line(self) -> int | None:
        """Where the value in hand starts, or where the JSON broke."""
        return None if self._at is None else self._text.count("\n", 0, self._at) + 1

    def __iter__(self) -> Iterator[Any]:
        end = 0
        while found := self._next.search(self._text, end):
            start = found.start()
            if found[0].startswith("\ufeff"):
                start += 1
            self._at = start
            try:
                value, end = _DECODER.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                raise self._broken(error) from None
            except RecursionError:
                raise _BrokenJson(TOO_DEEP) from None
            except ValueError:
                raise _BrokenJson("a number has thousands of digits") from None
            self.characters += end - start
            if self.characters == end - start and not _NOT_BLANK.search(self._text, end):
                # A lone document has no line worth naming, and its text can be freed.
                self._at, self._text, found = None, "", None
            yield value
        self._at = None

    def _broken(self, error: json.JSONDecodeError) -> _BrokenJson:
        last = len(self._text.rstrip()) - 1
        self._at = min(error.pos, last)
        rest = self._text[error.pos : last + 1] if last - error.pos < 12 else None
        if error.msg.startswith("Unterminated") or (rest is not None and not rest.endswith(("}", "]"))):
            return _BrokenJson("the JSON is cut off here. Save or export the whole conversation again")
        return _BrokenJson(f"this is not valid JSON, or a line is cut off ({error.msg.removesuffix(' at')})")


def read_file(path: Path, readers: Readers = BUILT_IN) -> Transcript:
    """The conversation in a file, with the sub-agents whose files lie beside it. Raises InputError."""
    transcript = _read_with_subagents(path, readers, {path.resolve()})
    if all(message.role == "system" for message in transcript.messages):
        raise InputError(path, None, "the transcript has no content: neither a user nor an agent speaks.")
    return transcript


def read_data(data: Any, readers: Readers = BUILT_IN) -> Transcript | None:
    """Parsed JSON. None if the format is unknown. Raises ValueError if it is known and the shape is wrong."""
    builder = builder_of(data, readers)
    return without_linked_files(builder) if builder else None


def builder_of(data: Any, readers: Readers) -> Builder | None:
    """As `read_data`, for a caller that has more to tell the builder."""
    for reader in readers:
        # A team's reader may change what it is given.
        if builder := reader([data if isinstance(reader, BuiltInReader) else deepcopy(shallow(data))]):
            return builder
    return None


def without_linked_files(builder: Builder) -> Transcript:
    """The transcript of what is no file, with a gap for each file that it links to."""
    return _with_linked(builder, _no_file)


def read_text(text: str, readers: Readers = BUILT_IN) -> Transcript | None:
    """What a program printed, perhaps between log lines. None if that is no known format.

    Raises ValueError if the transcript is damaged, or says that the run failed.
    """
    for reader in readers:
        stream = _JsonStream(text, among_logs=True)
        try:
            builder = reader(stream)
        except ValueError as error:
            if isinstance(error, _BrokenJson) and not _is_damaged_transcript(text, stream, reader):
                continue
            raise ValueError(f"line {stream.line}: {error}" if stream.line else str(error)) from None
        if builder is None:
            continue
        if builder.failure:
            raise FailedRunError(builder)
        transcript = without_linked_files(builder)
        # Prose that quotes a message is still prose.
        return transcript if transcript.calls or 2 * stream.characters > len(text.strip()) else None
    return None


def _is_damaged_transcript(text: str, stream: _JsonStream, reader: Reader) -> bool:
    """Or else it is prose with a stray brace. We know no signs of a team's format, so any JSON may be it."""
    began = stream.characters or _JSON_START.match(text.removeprefix("\ufeff"))
    return bool(began and (not isinstance(reader, BuiltInReader) or _TELLTALE.search(text)))


def _read_with_subagents(
    path: Path, readers: Readers, seen: set[Path], depth: int = 0, by_id: dict[str, Path] | None = None
) -> Transcript:
    if depth > MAX_SUBAGENT_DEPTH:
        raise InputError(path, None, f"linked files are nested over {MAX_SUBAGENT_DEPTH} deep.")
    builder, folder = _read_path(path, readers), path.parent.resolve()
    if by_id is None:  # the first file's folder is searched, once for all
        by_id = builder.files_by_id(folder) if builder.files_by_id and builder.linked else {}

    def read_linked(names: list[str]) -> list[Message] | None:
        linked = _linked_file(folder, [str(by_id.get(name, name)) for name in names])
        if not linked or linked == path.resolve():
            return None
        if linked in seen:
            return []
        seen.add(linked)
        inner = _read_with_subagents(linked, readers, seen, depth + 1, by_id)
        if builder.files_by_id:
            builder.usage += inner.usage
        return inner.messages

    return replace(_with_linked(builder, read_linked, builder.copied if depth else 0), usage=builder.usage)


def _with_linked(
    builder: Builder, read_linked: Callable[[list[str]], list[Message] | None], start: int = 0
) -> Transcript:
    """The transcript from `start` on, with the files that it names, and a gap for each that is missing."""
    transcript = builder.transcript()
    own, transcript.messages = transcript.messages, []
    for index, names, lacking in sorted(builder.linked, key=lambda link: link.position):
        if (inner := read_linked(names)) is None:
            inner = [Message("system", lacking, gap="calls")]
        transcript.messages += [*own[start:index], *(replace(said, subagent=True) for said in inner)]
        start = max(start, index)
    transcript.messages += own[start:]
    if builder.continued_in:
        if (rest := read_linked([builder.continued_in])) is None:
            note = f"The conversation goes on in {builder.continued_in[:200]}. Copy it beside this file."
            rest = [Message("system", note, gap="unread")]
        transcript.messages += rest
    return transcript


def _no_file(names: list[str]) -> None:
    """What did not come from a file has none beside it."""


def _linked_file(folder: Path, names: list[str]) -> Path | None:
    """A transcript may come from a stranger, so it can name only files below its own folder."""
    found = (Path(os.path.realpath(folder / name)) for name in names if name.isprintable())
    return next((f for f in found if f.is_relative_to(folder) and os.path.isfile(f)), None)  # noqa: PTH113


def _read_path(path: Path, readers: Readers) -> Builder:
    text = files.read_text(path, MAX_BYTES)
    if not text or text.isspace():
        raise InputError(path, None, "the file is empty.")
    if not _JSON_START.match(text):
        raise InputError(path, None, _UNKNOWN)
    streams = [_JsonStream(text) for _ in readers]
    del text  # so that a stream can free it
    for reader, stream in zip(readers, streams, strict=True):
        try:
            if builder := reader(stream):
                return builder
        except ValueError as error:
            raise InputError(path, stream.line, f"{error}.") from None
    raise InputError(path, None, _UNKNOWN)
