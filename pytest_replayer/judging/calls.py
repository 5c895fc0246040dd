"""`calls:` and `never calls:`."""

import json
from fnmatch import fnmatchcase
from typing import Any

from pytest_replayer.base.text import count, shorten
from pytest_replayer.cases.model import Check, find_value
from pytest_replayer.judging.verdict import Verdict
from pytest_replayer.transcripts.model import ToolCall, Transcript


def check_calls(check: Check, transcript: Transcript) -> Verdict:
    if not transcript.shows_calls:
        return Verdict("unknown", reason="this agent's protocol does not show its tool calls")
    calls = transcript.calls
    other = next((i for i, call in enumerate(calls) if check.before and _is(call, check.before)), None)
    wanted = [
        (index, call)
        for index, call in enumerate(calls)
        if _is(call, check.tool) and not _differences(check.arguments, call)
    ]
    in_time = [call for index, call in wanted if other is None or index < other]
    if check.never:
        if not in_time:
            return Verdict("met", reason=f"no such call among {count(len(calls), 'call')}")
        did = f"called {in_time[0].name}"
        return Verdict("not_met", shown(in_time[0]), f"the agent {did}", final=True, instead=did)
    if done := next((call for call in in_time if not call.failed), None):
        return Verdict("met", shown(done))
    if in_time:
        reason = f"the call failed: {shorten(in_time[-1].result or 'no result', 200)}"
        return Verdict(
            "not_met", shown(in_time[-1]), reason, final=other is not None, instead="the call failed"
        )
    if other is not None:
        first = f"called {calls[other].name} first"
        return Verdict("not_met", shown(calls[other]), f"the agent {first}", final=True, instead=first)
    return _nearest(check, calls)


def shown(call: ToolCall) -> str:
    return f"{call.name}({shorten(call.arguments_text, 400)})"


def _is(call: ToolCall, tool: str) -> bool:
    # Naming a tool must not hide it from a check on the general one: `never calls: Bash with rm`.
    return any(
        name == tool or fnmatchcase(name.lower(), tool.lower()) for name in (call.name, call.via) if name
    )


def _differences(wanted: dict[str, Any] | str | None, call: ToolCall) -> list[str]:
    """The keys that do not have their wanted values; for text, a single entry if it is not found."""
    if isinstance(wanted, str):
        found = any(find_value(wanted, text) for text in (call.arguments_text, *call.argument_strings))
        return [] if found else [wanted]
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return [key for key, value in (wanted or {}).items() if key not in given or not _equal(given[key], value)]


def _equal(given: Any, wanted: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_equal(given[key], wanted[key]) for key in wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_equal, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _nearest(check: Check, calls: list[ToolCall]) -> Verdict:
    same_tool = [call for call in calls if _is(call, check.tool)]
    if not same_tool:
        names = list(dict.fromkeys(call.name for call in calls))
        did = f"it called {shorten(', '.join(names), 300)}" if names else "it called no tool"
        return Verdict("not_met", reason=f"the agent never called {check.tool}; {did}", instead="not called")
    call = min(same_tool, key=lambda call: len(_differences(check.arguments, call)))
    if not isinstance(check.arguments, dict):
        reason = f"no call of {check.tool} has {check.arguments} in its arguments"
        return Verdict(
            "not_met", shown(call), f"{reason}; the nearest is {shown(call)}", instead="other arguments"
        )
    keys = _differences(check.arguments, call)
    given = call.arguments if isinstance(call.arguments, dict) else {}
    wrong = "; ".join(
        f"{key} = {_json(given[key])}, not {_json(check.arguments[key])}" if key in given else f"no {key}"
        for key in keys
    )
    reason = f"the nearest call of {call.name} has {wrong}"
    return Verdict("not_met", shown(call), reason, instead=f"other {', '.join(sorted(keys))}")


def _json(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 200)
