"""What happens to every conversation before it is checked, whether it is live, in a file or stored."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_replayer.base.regexes import search
from pytest_replayer.settings import NamedTool, Settings
from pytest_replayer.transcripts.answers import with_answers
from pytest_replayer.transcripts.failures import has_failed
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript, answer_of
from pytest_replayer.transcripts.outages import is_outage
from pytest_replayer.transcripts.tool_names import is_tool

_ANY_TOOL = NamedTool()
_NAMED = (
    "`{1}` stands under `{0}`, which is not read. "
    "If that records no tool call, list `{0}` in `harmless_names` under [tool.replayer]."
)


def prepared(transcript: Transcript, settings: Settings) -> Transcript:
    """Tools get their real names, failed calls are marked, and an answer given through a tool is written out.

    Preparing a stored trial again changes only what the settings have changed.
    """
    named = name_tools(transcript.messages, settings.tools)
    return replace(transcript, messages=with_answers(named, settings.answer_tools), total_of="")


def answer_in(turn: list[Message], settings: Settings) -> str:
    """The answer of a turn as an agent gave it, which is the one that the checks will see."""
    return answer_of(prepared(Transcript(turn), settings).messages)


def name_tools(messages: list[Message], tools: Mapping[str, NamedTool]) -> list[Message]:
    """The messages with `[tool.replayer.tools]` applied, and with each failure and outage marked."""
    return [
        replace(message, calls=[named for call in message.calls for named in _named(call, tools)])
        for message in messages
    ]


def _named(call: ToolCall, tools: Mapping[str, NamedTool]) -> list[ToolCall]:
    """A shell command that runs two named tools becomes two calls."""
    if call.via:
        return [_marked(call, tools[call.name]) if call.name in tools else call]
    found = []
    for name, tool in tools.items():
        if not is_tool(call.name, tool.tool or name, in_doubt=bool(tool.pattern)):
            continue
        text = call.arguments_text
        if tool.argument and isinstance(call.arguments, dict):
            value = call.arguments.get(tool.argument, "")
            text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        if span := search(tool.pattern, text):
            via = call.name if name != call.name else ""
            found.append((span[0], _marked(replace(call, name=name, via=via), tool)))
    if not found:
        return [_marked(call, _ANY_TOOL)]
    first, *later = (named for _, named in sorted(found, key=lambda pair: pair[0]))
    return [first, *(replace(named, parallel=True) for named in later)]


def _marked(call: ToolCall, tool: NamedTool) -> ToolCall:
    """The team's patterns go before the protocol's flag and the texts that are known by default."""
    if _result_has(tool.outage_when, call):
        return replace(call, failed=True, outage=True)
    if _result_has(tool.ok_when, call):
        return replace(call, failed=False, outage=False)
    if not (call.failed or call.outage or _result_has(tool.failed_when, call) or has_failed(call)):
        return call
    return replace(call, failed=True, outage=not tool.outage_when and (call.outage or is_outage(call)))


def _result_has(pattern: str, call: ToolCall) -> bool:
    return bool(pattern and search(pattern, call.result or ""))


def with_label_gaps(messages: list[Message], forbidden: Collection[str]) -> list[Message]:
    """The messages, after a gap for each forbidden tool that only a label of theirs names."""
    called = {call.name for message in messages for call in message.calls}
    # `*` names every word, and so none.
    uncalled = [tool for tool in forbidden if tool.strip("*") and not any(is_tool(n, tool) for n in called)]
    labels = {name: key for message in messages for name, key in message.labels.items()}
    gaps = []
    for tool in uncalled:
        if name := next((name for name in labels if is_tool(name, tool)), ""):
            gaps.append(Message("system", _NAMED.format(labels[name][:100], name[:100]), gap="calls"))
    return [*gaps, *messages]
