"""GitHub's published schemas, through githubkit's models."""

import datetime
import types
import typing
from functools import cache

from githubkit_schemas.v2026_03_10 import models
from pydantic import BaseModel

_SAMPLES = {str: "x", int: 1, float: 1.0, bool: False, datetime.datetime: "2027-01-01T00:00:00Z"}


def build(schema, **values):
    """A valid object of that schema: `values`, over a placeholder for every other required field."""
    model = getattr(models, schema)
    data = _overlay(_placeholders(model), values)
    model.model_validate(data)
    return data


def check_request(schema, body):
    model = getattr(models, schema)
    model.model_validate(body, strict=True)
    unknown = body.keys() - {field.alias or name for name, field in model.model_fields.items()}
    assert not unknown, f"{schema} has no {unknown}"


def _overlay(base, values):
    if not (isinstance(base, dict) and isinstance(values, dict)):
        return values
    return base | {key: _overlay(base.get(key), value) for key, value in values.items()}


@cache
def _placeholders(model):
    fields = model.model_fields.items()
    return {field.alias or name: _sample(field.annotation) for name, field in fields if field.is_required()}


def _sample(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return None if type(None) in arguments else _sample(arguments[0])
    if origin is typing.Literal:
        return arguments[0]
    if origin is typing.Annotated:
        return _sample(arguments[0])
    if origin is list:
        return []
    if kind is type(None):
        return None
    return _placeholders(kind) if issubclass(kind, BaseModel) else _SAMPLES[kind]
