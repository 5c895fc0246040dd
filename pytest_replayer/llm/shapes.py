"""A question whose reply must have the shape of a Struct."""

from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.llm.base import Model, Question, UnreadableReplyError

Shape = TypeVar("Shape")


def ask(model: Model, shape: type[Shape], instructions: str, material: str, request: str) -> Shape:
    """Asks once more after an unreadable reply, then raises. Both directions are masked."""
    question = Question(instructions, mask(material), mask(request), schema_of(shape))
    try:
        return _reply(model, question, shape)
    except UnreadableReplyError:
        return _reply(model, question, shape)


def schema_of(shape: type) -> dict[str, Any]:
    return _schema(inspect.type_info(shape))


def read_as(shape: type[Shape], data: Any) -> Shape:
    """Raises msgspec.ValidationError. A word of a fixed list may come back in another letter case."""
    return msgspec.convert(_as_listed(data, inspect.type_info(shape)), shape, strict=False)


def _as_listed(data: Any, info: inspect.Type) -> Any:
    if isinstance(info, inspect.StructType) and isinstance(data, dict):
        return data | {f.name: _as_listed(data[f.name], f.type) for f in info.fields if f.name in data}
    if isinstance(info, inspect.ListType) and isinstance(data, list):
        return [_as_listed(item, info.item_type) for item in data]
    if isinstance(info, inspect.LiteralType) and isinstance(data, str):
        return next((word for word in info.values if str(word).lower() == data.strip().lower()), data)
    return data


def _reply(model: Model, question: Question, shape: type[Shape]) -> Shape:
    try:
        return read_as(shape, mask_data(model.ask(question).data))
    except msgspec.ValidationError as error:
        raise UnreadableReplyError(f"{model.name} did not reply in the form asked for: {error}.") from None


def _schema(info: inspect.Type) -> dict[str, Any]:
    """Closed objects and no `$ref`, as strict structured output demands."""
    if isinstance(info, inspect.StructType):
        fields = {field.name: _schema(field.type) for field in info.fields}
        return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
    if isinstance(info, inspect.ListType):
        return {"type": "array", "items": _schema(info.item_type)}
    if isinstance(info, inspect.LiteralType):
        return {"type": "integer" if isinstance(info.values[0], int) else "string", "enum": [*info.values]}
    return {"type": "string"}
