"""When two requests are the same, and a request in one line.

A request has `method` and `path`, with `query`, `headers` and `body` if there are any; or `command`, a list
of words, with `stdin`, variables as `arguments`, and the digests of `files`; or `tool` and `arguments`.
"""

import json
import shlex
from collections.abc import Collection
from typing import Any

from pytest_replayer.base.text import printable, shorten
from pytest_replayer.snapshots.records import Json

_WITH_PARAMETERS = ("query", "body", "arguments")


def request_key(request: Json, ignore: Collection[str] = ()) -> str:
    """Equal for requests that differ only in the order of keys and in the parameters to `ignore`.

    A name goes at any depth, and a path such as `/id` or `/meta/id` only there.
    """
    parts = dict(request)
    if ignore:
        parts |= {name: _without_keys(parts[name], ignore) for name in _WITH_PARAMETERS if name in parts}
        if "command" in parts:
            parts["command"] = without_options(parts["command"], ignore)
    return json.dumps({name: part for name, part in parts.items() if part != {}}, sort_keys=True)


def with_prompt_values(key: str, numbers: list[int]) -> str:
    """The key of a request that names these of the prompt's masked values."""
    return f"{key}{numbers}" if numbers else key


def request_of(key: str) -> Json:
    """A key starts with the request, less what is ignored. What follows that only tells keys apart."""
    return dict(json.JSONDecoder().raw_decode(key)[0])


def _without_keys(data: Any, names: Collection[str], path: str = "/") -> Any:
    if isinstance(data, dict):
        kept = (key for key in data if key not in names and f"{path}{key}" not in names)
        return {key: _without_keys(data[key], names, f"{path}{key}/") for key in kept}
    if isinstance(data, list):
        return [_without_keys(item, names, path) for item in data]
    return data


def without_options(words: list[str], names: Collection[str]) -> list[str]:
    """`--name` and `--name=value` go. A name may be written with or without its dashes.

    The next word goes only for a name written as `name=`: after a switch, it is what was asked for.
    """
    bare = {name.strip("-=") for name in names}
    with_value = {name.strip("-=") for name in names if name.endswith("=")}
    kept, is_value = [], False
    for word in words:
        option, sign, _ = word.partition("=")
        if word.startswith("-") and option.lstrip("-") in bare:
            is_value = not sign and option.lstrip("-") in with_value
        elif is_value and not word.startswith("-"):
            is_value = False
        else:
            kept.append(word)
            is_value = False
    return kept


def describe(request: Json, limit: int = 300) -> str:
    """A masked request as a person would type it."""
    if "command" in request:
        line, given = shlex.join(request["command"]), request.get("stdin")
        if variables := request.get("arguments"):
            line += f" (with {', '.join(f'{name}={value}' for name, value in variables.items())})"
    elif "tool" in request:
        line, given = request["tool"], request.get("arguments")
    else:
        pairs = (
            f"{name}={value}"
            for name, values in request.get("query", {}).items()
            for value in (values if isinstance(values, list) else [values])
        )
        target = f"{request.get('path', '')}?{'&'.join(pairs)}".removesuffix("?")
        headers = "".join(f" [{name}: {value}]" for name, value in request.get("headers", {}).items())
        line, given = f"{request.get('method', '')} {target}{headers}", request.get("body")
    if given:
        line += f" {given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)}"
    return shorten(printable(line), limit)
