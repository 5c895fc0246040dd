"""What happens to every conversation once, as it is read: tools get their real names, secrets are masked."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.base.regexes import search
from pytest_replayer.settings import NamedTool
from pytest_replayer.transcripts.model import Message, ToolCall


def name_tools(messages: list[Message], tools: Mapping[str, NamedTool]) -> list[Message]:
    """Apply `[tool.replayer.tools]`. A shell command that runs two named tools becomes two calls."""
    if not tools:
        return messages
    return [
        replace(message, calls=[named for call in message.calls for named in _named(call, tools)])
        for message in messages
    ]


def _named(call: ToolCall, tools: Mapping[str, NamedTool]) -> list[ToolCall]:
    if call.via:
        return [call]
    found = []
    for name, tool in tools.items():
        if not fnmatchcase(call.name.lower(), (tool.tool or name).lower()):
            continue
        text = call.arguments_text
        if tool.argument and isinstance(call.arguments, dict):
            value = call.arguments.get(tool.argument, "")
            text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        if span := search(tool.pattern, text):
            outage = _result_has(tool.outage_when, call)
            failed = call.failed or outage or _result_has(tool.failed_when, call)
            via = call.name if name != call.name else ""
            found.append((span[0], replace(call, name=name, via=via, failed=failed, outage=outage)))
    return [named for _, named in sorted(found, key=lambda pair: pair[0])] or [call]


def _result_has(pattern: str, call: ToolCall) -> bool:
    return bool(pattern and search(pattern, call.result or ""))


def masked(messages: list[Message]) -> list[Message]:
    return [
        replace(said, text=mask(said.text), thinking=mask(said.thinking), calls=_masked_calls(said))
        for said in messages
    ]


def _masked_calls(message: Message) -> list[ToolCall]:
    return [
        replace(
            call, name=mask(call.name), arguments=mask_data(call.arguments), result=mask_data(call.result)
        )
        for call in message.calls
    ]
