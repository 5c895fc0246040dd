"""Items of OpenAI's Responses API."""

import re
from typing import Any

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.values import JsonObject, as_object, is_flagged, parsed, text_of, word

# Calls whose result is a later item. The server runs all others, and puts the result on the call.
_CLIENT_CALLS = ("function", "custom_tool", "local_shell", "shell", "computer", "apply_patch")
_ARGUMENTS = ("arguments", "input", "action", "operation", "queries", "code")
# The head that Codex puts on a command's output.
_EXIT_CODE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Exit code:|Process exited with code) (-?\d+)\n"
)


def is_item(item: JsonObject) -> bool:
    """Whether it is an item other than a message, which reads as a chat message does."""
    kind = word(item.get("type"))
    return "role" not in item and (kind == "reasoning" or kind.endswith(("_call", "_call_output")))


def add_item(builder: Builder, item: JsonObject) -> None:
    kind, id = item["type"], item.get("call_id") or item.get("id")
    if kind == "reasoning":
        builder.assistant(thinking=text_of(item.get("content") or item.get("summary")))
    elif kind.endswith("_output"):
        output = item.get("output")
        builder.result(id, output, failed=is_flagged(item) or _exited_badly(output))
    else:
        tool = kind.removesuffix("_call")
        name, arguments = item.get("name") or tool, next((item[k] for k in _ARGUMENTS if k in item), None)
        if tool in _CLIENT_CALLS:
            builder.call(id, name, arguments).failed = is_flagged(item)
        else:
            output = item.get("error") or item.get("output", item.get("outputs", item.get("results")))
            builder.finished_call(name, arguments, output, failed=is_flagged(item))


def _exited_badly(output: Any) -> bool:
    if isinstance(output, str):
        if head := _EXIT_CODE.match(output):
            return head[1] != "0"
        output = parsed(output) if output.startswith('{"output":') else None
    if isinstance(output, list):
        return any(as_object(as_object(part).get("outcome")).get("exit_code") for part in output)
    given = as_object(output)
    return given.get("success") is False or bool(as_object(given.get("metadata")).get("exit_code"))
