"""Reading whatever people, models or earlier releases wrote. What lives only in memory is a dataclass."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import VERSION, BaseModel, ConfigDict, TypeAdapter, ValidationError

from pytest_replayer.base.errors import InputError, UnreadableFileError
from pytest_replayer.base.files import to_json, write_atomic

T = TypeVar("T")

FORMAT = 1  # of stored files. Within a format, keys are only added, each with a default


# A process then pays only for the schemas that it uses. Earlier releases of pydantic build one unsafely in
# threads, and cannot write a model that was only ever read as part of another.
_DEFERS_SAFELY = tuple(map(int, VERSION.split(".")[:2])) >= (2, 14)


class Validated(BaseModel):
    # No error repeats its input, which may be a secret.
    model_config = ConfigDict(defer_build=_DEFERS_SAFELY, hide_input_in_errors=True, protected_namespaces=())

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Stored(Validated):
    """The whole of a file that we write."""

    format: int = FORMAT


S = TypeVar("S", bound=Stored)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validate(kind: type[T], data: Any) -> T:
    """`data` as `kind`, with `"3"` taken for 3 where a number is due. Raises ValidationError."""
    found: T = _adapter(kind).validate_python(data)
    return found


def validate_json(kind: type[T], text: str | bytes) -> T:
    """JSON whose values must have the very types of `kind`. Raises ValidationError."""
    found: T = _adapter(kind).validate_json(text, strict=True)
    return found


def without_defaults(value: object) -> Any:
    """`value` as plain data, less the fields that have their default."""
    return _adapter(type(value)).dump_python(value, exclude_defaults=True)


def first_problem(error: ValidationError) -> str:
    """`cases.0.id: Field required`."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return f"{where}: {first['msg']}" if where else first["msg"]


def check_format(path: Path, found: object, line: int | None = None) -> None:
    if str(found) != str(FORMAT):
        raise InputError(path, line, f"it has format {found}. Upgrade pytest-replayer to read it.")


def parse_record(text: str | bytes, path: Path, kind: type[S], remedy: str = "Restore or remove it.") -> S:
    """A stored file's JSON as `kind`, which may have only some of its keys."""
    try:
        record = validate_json(kind, text)
    except ValidationError as error:
        with suppress(ValidationError):  # a newer format may differ in any way
            check_format(path, validate_json(Stored, text).format)
        problem = first_problem(error)
        # pydantic gives the line in no other way. That of a file's early end would mislead.
        at = re.fullmatch(r"Invalid JSON: (?!EOF).* at line (\d+) column \d+", problem)
        raise InputError(path, at and int(at[1]), f"the file is damaged ({problem}). {remedy}") from None
    if "format" not in record.model_fields_set:
        raise InputError(path, None, f"the file is damaged (it has no `format`). {remedy}")
    check_format(path, record.format)
    return record


def read_record(path: Path, kind: type[S]) -> S:
    try:
        return parse_record(path.read_bytes(), path, kind)
    except OSError as error:
        raise UnreadableFileError(path, error) from None


def write_record(path: Path, record: Stored, *, replace: bool = True) -> None:
    write_atomic(path, to_json(record, indent=1) + b"\n", replace=replace)
