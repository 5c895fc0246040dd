"""A question whose reply must have a given shape."""

from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import ValidationError, ValidationInfo, field_validator

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.base.validation import Validated, first_problem
from pytest_replayer.llm.base import ConfiguredModel, Question, UnreadableReplyError


class Shaped(Validated, json_schema_extra={"additionalProperties": False}):
    """A model's reply, or a part of one. Every field is required."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_listed(cls, value: Any, info: ValidationInfo) -> Any:
        """A word or number of a fixed list may come back in another letter case, or as text."""
        wanted = cls.model_fields[info.field_name or ""].annotation
        listed = get_args(wanted) if get_origin(wanted) is Literal else ()
        return next((word for word in listed if str(word).lower() == str(value).strip().lower()), value)


Shape = TypeVar("Shape", bound=Shaped)


def ask(model: ConfiguredModel, shape: type[Shape], instructions: str, material: str, request: str) -> Shape:
    """Asks once more after an unreadable reply, then raises. Both directions are masked."""
    question = Question(instructions, mask(material), mask(request), schema_of(shape))
    try:
        return _reply(model, question, shape)
    except UnreadableReplyError:
        return _reply(model, question, shape)


def schema_of(shape: type[Shaped]) -> dict[str, Any]:
    schema = shape.model_json_schema()
    return _inlined(schema, schema.pop("$defs", {}))


def _reply(model: ConfiguredModel, question: Question, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate(mask_data(model.ask(question).data))
    except ValidationError as error:
        raise UnreadableReplyError(
            f"{model.name} did not reply in the form asked for: {first_problem(error)}."
        ) from None


def _inlined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without `$ref`, which not every server follows, and without our class names and docstrings."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    found = {key: value for key, value in schema.items() if key not in ("title", "description")}
    if "items" in found:
        found["items"] = _inlined(found["items"], definitions)
    if "properties" in found:
        found["properties"] = {name: _inlined(of, definitions) for name, of in found["properties"].items()}
    return found
