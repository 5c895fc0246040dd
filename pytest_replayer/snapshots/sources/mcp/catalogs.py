"""What a server says of itself: its name, its instructions, and its lists of tools, resources and prompts."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.snapshots.records import Json


class Listing(NamedTuple):
    key: str  # of the list, in a result and in a catalog
    capability: str
    identity: str  # the key that tells its entries apart


LISTINGS = {
    "tools/list": Listing("tools", "tools", "name"),
    "prompts/list": Listing("prompts", "prompts", "name"),
    "resources/list": Listing("resources", "resources", "uri"),
    "resources/templates/list": Listing("resourceTemplates", "resources", "uriTemplate"),
}
_SCHEMAS = ("inputSchema", "outputSchema")
# JSON Schema's keywords, by what they hold: names and types; schemas by name; values of the property itself.
_STRUCTURE = ("type", "required", "dependentRequired", "format", "$ref", "$schema")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies")
_SAMPLES = ("default", "examples", "example")


def merged(catalogs: Iterable[Json]) -> Json:
    """All that any of them has. Where two have the same entry, the earlier one stands."""
    whole: Json = {}
    for catalog in catalogs:
        earlier, whole = whole, catalog | whole
        for key, _, identity in LISTINGS.values():
            if key in earlier and key in catalog:
                known = {entry[identity] for entry in earlier[key]}
                new = (entry for entry in catalog[key] if entry[identity] not in known)
                whole[key] = earlier[key] + [entry for entry in new if mask(entry[identity]) not in known]
        if "tools" in earlier:  # results are added too, and must not be held to a schema that has changed
            later = {tool["name"]: tool.get("outputSchema") for tool in catalog.get("tools", [])}
            whole["tools"] = [_if_same_output(tool, later) for tool in whole["tools"]]
    return whole


def _if_same_output(tool: Json, later: dict[str, Any]) -> Json:
    schema = tool.get("outputSchema")
    other = later.get(tool["name"], schema)
    return tool if other == schema or _masked_schema(other) == schema else _without_output_schema(tool)


def without_output_schemas(catalog: Json, applies: Callable[[str], bool]) -> Json:
    """A client checks no result of the tools whose names this `applies` to."""
    if "tools" not in catalog:
        return catalog
    tools = [_without_output_schema(tool) if applies(tool["name"]) else tool for tool in catalog["tools"]]
    return catalog | {"tools": tools}


def _without_output_schema(tool: Json) -> Json:
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def masked(catalog: Json) -> Json:
    tools = [
        {key: _masked_schema(value) if key in _SCHEMAS else mask_data(value) for key, value in tool.items()}
        for tool in catalog["tools"]
    ]
    return dict(mask_data(catalog | {"tools": []})) | {"tools": tools}


def _masked_schema(schema: Any, name: str = "") -> Any:
    """The schema of the property `name`. Below a name such as `password`, only a sample is a secret."""
    if isinstance(schema, list):
        return [_masked_schema(item, name) for item in schema]
    if not isinstance(schema, dict):
        return mask_data(schema)
    safe = {}
    for key, value in schema.items():
        if key in _STRUCTURE:
            safe[key] = value
        elif key in _BY_NAME and isinstance(value, dict):
            safe[key] = {inner: _masked_schema(part, inner) for inner, part in value.items()}
        elif key in (*_SAMPLES, "const", "pattern"):
            place = {key if key == "pattern" else name: value}
            if mask_data(place) == place:  # or else it goes: with a mask in it, it would mislead or refuse
                safe[key] = value
        else:
            safe[key] = _masked_schema(value, name)
    return safe
