"""`calls:` and `never calls:`."""

import json
import re
from collections.abc import Container
from itertools import accumulate, product, takewhile
from typing import Any, Self

from pytest_replayer.base.masking import MASK
from pytest_replayer.base.text import count, shorten
from pytest_replayer.checks.check import Check, Reading
from pytest_replayer.checks.gaps import unless_gaps
from pytest_replayer.checks.values import find_value, may_be_masked, searchable, unquoted
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.transcripts.tool_names import behind_shared_prefix, is_tool
from pytest_replayer.transcripts.values import shallow

NOT_CALLED = "not called"  # signatures are made of each `instead`, so none ever changes

_HIDDEN = (
    "this agent's protocol does not show its tool calls. "
    "Have the agent report them (see `shows_calls` in its profile), or remove the check."
)
_NAME = r"[\w.*?\[\]:-]++"
_CALL = re.compile(
    rf"(`[^`]+`|\S+)(?:\s++with\s++(.*?\S))?(?:\s++before\s++(`[^`]+`|{_NAME}(?:/{_NAME})*))?", re.IGNORECASE
)
# In arguments, `101,202` is more often two ids than one number, so it is looked at as both.
_IDS = re.compile(r"(?<!\d)(?<!\d,)\d{3}(?>(?:,[1-9]\d\d)+)")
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
        transcript = reading.transcript
        if not transcript.shows_calls:
            return Verdict("unknown", reason=_HIDDEN)
        verdict = self._decide(transcript, ())
        doubtful = self._doubtful(transcript.calls)
        if doubtful and self._decide(transcript, doubtful).status != verdict.status:
            name, tool = min(doubtful)
            remedy = f"Write the name in full, or with its server, as SERVER.{tool}."
            return Verdict("unknown", reason=f"{name} may be {tool} with a prefix, or another tool. {remedy}")
        return verdict

    def _decide(self, transcript: Transcript, alike: Container[tuple[str, str]]) -> Verdict:
        """The verdict if each call's name and tool that are paired in `alike` are one tool."""

        def is_of(call: ToolCall, tool: str) -> bool:
            return _is(call, tool) or (call.name, tool) in alike

        calls = transcript.calls
        others = (call for call in calls if self.before and is_of(call, self.before))
        # An attempt counts against the agent, and only a result counts for it.
        other = next((call for call in others if not self.never or call.succeeded), None)
        in_time = [
            call
            for call in self._earlier(calls, other)
            if is_of(call, self.tool) and not self._differences(call)
        ]
        found = next((call for call in in_time if self.never or call.succeeded), None)
        if found is None:
            return unless_gaps(self._absent(calls, in_time, other), _gaps_before(other, transcript))
        verdict = Verdict("met", shown(found))
        if self.never:
            did = f"called {found.name}"
            verdict = Verdict("not_met", shown(found), f"the agent {did}", final=True, instead=did)
        return unless_gaps(verdict, _gaps_before(found, transcript) if self.before else [])

    def turns_on_a_mask(self, reading: Reading, verdict: Verdict) -> bool:
        calls = reading.transcript.calls
        if verdict.status == ("not_met" if self.never else "met"):  # such a call was made
            return False
        return any(MASK in call.name or (_is(call, self.tool) and self._may_match(call)) for call in calls)

    def _may_match(self, call: ToolCall) -> bool:
        """Whether only masks keep the call's arguments from being the wanted ones."""
        keys = self._differences(call)
        if not keys or MASK not in call.arguments_text:
            return False
        if isinstance(self.arguments, str):
            return may_be_masked(self.arguments)
        return isinstance(call.arguments, dict) and all(MASK in str(call.arguments.get(key)) for key in keys)

    @property
    def sought(self) -> list[str]:
        return [self.arguments] if isinstance(self.arguments, str) else []

    def signature(self) -> tuple[str, str]:
        deviation, expected = "call", f"calls {self.tool.lower()}"  # the arguments belong to one case
        if self.before:
            deviation, expected = "call order", f"{expected} before {self.before.lower()}"
        return "forbidden call" if self.never else deviation, expected

    def _doubtful(self, calls: list[ToolCall]) -> set[tuple[str, str]]:
        """Each call's name that may or may not be one of this line's tools, with that tool."""
        names = {call.name for call in calls}
        pairs = product(names, filter(None, (self.tool, self.before)))
        doubtful = {pair for pair in pairs if is_tool(*pair, in_doubt=True) and not is_tool(*pair)}
        if self.never:  # a wrong miss shows the names that were called, but a wrong pass is silent
            doubtful |= {(name, self.tool) for name in behind_shared_prefix(names, self.tool)}
        return doubtful

    def _earlier(self, calls: list[ToolCall], other: ToolCall | None) -> list[ToolCall]:
        """The calls before `other`. Those of its own step break a `never`, and meet nothing."""
        if other is None:
            return calls
        steps = list(accumulate(not call.parallel for call in calls))
        its_step = next(step for step, call in zip(steps, calls, strict=True) if call is other)
        last = its_step if self.never else its_step - 1
        return [call for step, call in zip(steps, calls, strict=True) if step <= last and call is not other]

    def _absent(self, calls: list[ToolCall], attempts: list[ToolCall], other: ToolCall | None) -> Verdict:
        """The verdict when no call counts. `attempts` would have, had they succeeded."""
        if self.never:
            return Verdict("met", reason=f"no such call among {count(len(calls), 'call')}")
        if attempts:
            last = attempts[-1]
            reason = instead = "the call got no result"
            if last.failed:
                instead = "the call failed"
                reason = f"{instead}: {shorten(last.result or 'no result', 200)}"
            return Verdict("not_met", shown(last), reason, final=other is not None, instead=instead)
        if other is None:
            return self._nearest(calls)
        reason = f"the agent called {other.name} before any such call of {self.tool} had returned"
        return Verdict("not_met", shown(other), reason, final=True, instead=f"called {other.name} first")

    def _differences(self, call: ToolCall) -> list[str]:
        """The keys that do not have their wanted values; for text, a single entry if it is not found."""
        wanted = self.arguments
        if isinstance(wanted, str):
            texts = {call.arguments_text, *call.argument_strings}
            texts |= {_IDS.sub(lambda ids: ids[0].replace(",", ", "), text) for text in texts}
            return [] if any(find_value(wanted, text) for text in texts) else [wanted]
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


def _gaps_before(call: ToolCall | None, transcript: Transcript) -> list[Message]:
    """The gaps that may hold an earlier call. With no call, all of them."""
    earlier = takewhile(lambda message: all(made is not call for made in message.calls), transcript.messages)
    return [message for message in earlier if message.gap]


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
    # Nor must it hide the server, where the name only lacks the prefix.
    names = [call.via] if call.via and is_tool(call.via, call.name) else [call.name, call.via]
    return any(is_tool(name, tool) for name in names if name)


def _equal(given: Any, wanted: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_equal(given[key], wanted[key]) for key in wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_equal, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _json(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 200)
