"""`calls:` and `never calls:`."""

import json
import re
from fnmatch import fnmatchcase
from typing import Any, Self

from pytest_replayer.base.text import count, shorten
from pytest_replayer.checks.check import Check, Reading
from pytest_replayer.checks.values import find_value, searchable, unquoted
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import ToolCall
from pytest_replayer.transcripts.values import shallow

NOT_CALLED = "not called"  # signatures are made of each `instead`, so none ever changes

_CALL = re.compile(
    r"(`[^`]+`|\S+)(?:\s++with\s++(.*?\S))?(?:\s++before\s++(`[^`]+`|[\w.*?\[\]:-]+))?", re.IGNORECASE
)
_NO_BARE_NAME = re.compile(r"[\"'“”(),，、]|[.。]$")


class Calls(Check):
    kind = "calls"

    @classmethod
    def read(cls, written: str, never: bool, line: int) -> Self:
        return cls._from_clauses(unquoted(written), never, line)

    @classmethod
    def restore(cls, value: str, never: bool) -> Self:
        try:
            return cls._from_clauses(value, never, 0)
        except ValueError:
            return cls(value, never, tool=unquoted(value.partition(" ")[0]))

    @classmethod
    def _from_clauses(cls, value: str, never: bool, line: int) -> Self:
        clauses = _CALL.fullmatch(value)
        if not clauses or _NO_BARE_NAME.search(clauses[1].partition("`")[0]):
            raise ValueError(
                f"`{value}` is not a call. Write TOOL, TOOL with ARGS or TOOL before OTHER, "
                "with the tool's bare name, or backticks around one that has spaces."
            )
        tool, arguments, before = map(unquoted, clauses.groups(""))
        return cls(value, never, line, tool, _read_arguments(arguments) if clauses[2] else None, before)

    def decide(self, reading: Reading) -> Verdict:
        if not reading.transcript.shows_calls:
            return Verdict("unknown", reason="this agent's protocol does not show its tool calls")
        calls = reading.transcript.calls
        other = next((i for i, call in enumerate(calls) if self.before and _is(call, self.before)), None)
        in_time = [call for call in calls[:other] if _is(call, self.tool) and not self._differences(call)]
        if self.never:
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
        return self._nearest(calls)

    @property
    def sought(self) -> list[str]:
        return [self.arguments] if isinstance(self.arguments, str) else []

    def signature(self) -> tuple[str, str]:
        deviation, expected = "call", f"calls {self.tool.lower()}"  # the arguments belong to one case
        if self.before:
            deviation, expected = "call order", f"{expected} before {self.before.lower()}"
        return "forbidden call" if self.never else deviation, expected

    def _differences(self, call: ToolCall) -> list[str]:
        """The keys that do not have their wanted values; for text, a single entry if it is not found."""
        wanted = self.arguments
        if isinstance(wanted, str):
            found = any(find_value(wanted, text) for text in (call.arguments_text, *call.argument_strings))
            return [] if found else [wanted]
        given = call.arguments if isinstance(call.arguments, dict) else {}
        return [k for k, value in (wanted or {}).items() if k not in given or not _equal(given[k], value)]

    def _nearest(self, calls: list[ToolCall]) -> Verdict:
        """The miss of a call that was never made, with the call that comes closest."""
        same_tool = [call for call in calls if _is(call, self.tool)]
        if not same_tool:
            names = list(dict.fromkeys(call.name for call in calls))
            did = f"it called {shorten(', '.join(names), 300)}" if names else "it called no tool"
            return Verdict("not_met", reason=f"the agent never called {self.tool}; {did}", instead=NOT_CALLED)
        call = min(same_tool, key=lambda call: len(self._differences(call)))
        wanted = self.arguments
        if not isinstance(wanted, dict):
            reason = f"no call of {self.tool} has {wanted} in its arguments; the nearest is {shown(call)}"
            return Verdict("not_met", shown(call), reason, instead="other arguments", wrong_arguments=1)
        keys = self._differences(call)
        given = call.arguments if isinstance(call.arguments, dict) else {}
        wrong = "; ".join(
            f"{key} = {_json(given[key])}, not {_json(wanted[key])}" if key in given else f"no {key}"
            for key in keys
        )
        reason = f"the nearest call of {call.name} has {wrong}"
        instead = f"other {', '.join(sorted(keys))}"
        return Verdict("not_met", shown(call), reason, instead=instead, wrong_arguments=len(keys))


def shown(call: ToolCall) -> str:
    return f"{call.name}({shorten(call.arguments_text, 400)})"


def _read_arguments(text: str) -> dict[str, Any] | str:
    if not text.startswith("{"):
        return searchable(text)
    try:
        wanted: dict[str, Any] = shallow(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f'the arguments are not a JSON object ({error}). Write them as {{"key": "value"}}.'
        ) from None
    return wanted


def _is(call: ToolCall, tool: str) -> bool:
    # Naming a tool must not hide it from a check on the general one: `never calls: Bash with rm`.
    return any(
        name == tool or fnmatchcase(name.lower(), tool.lower()) for name in (call.name, call.via) if name
    )


def _equal(given: Any, wanted: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_equal(given[key], wanted[key]) for key in wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_equal, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _json(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 200)
