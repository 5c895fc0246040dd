"""A question whose reply must have the shape of a Struct."""

from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from pytest_replayer.llm.base import Model, Question, UnreadableReplyError
from pytest_replayer.redact import mask, mask_data

Shape = TypeVar("Shape")


def ask(model: Model, shape: type[Shape], instructions: str, material: str, request: str) -> Shape:
    """Asks once more after an unreadable reply, then raises. Both directions are masked."""
    question = Question(instructions, mask(material), mask(request), _schema(inspect.type_info(shape)))
    try:
        return _reply(model, question, shape)
    except UnreadableReplyError:
        return _reply(model, question, shape)


def _reply(model: Model, question: Question, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(mask_data(model.ask(question).data), shape, strict=False)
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
