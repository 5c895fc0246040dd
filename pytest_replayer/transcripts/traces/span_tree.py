"""How the spans of a trace stand to each other, and which of them only repeat another.

A framework and its model client may both record one request, one span inside the other or side by side.
"""

import json
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from pytest_replayer.transcripts.model import Usage
from pytest_replayer.transcripts.tool_names import HOSTED_CALLS
from pytest_replayer.transcripts.traces.spans import Span

MAX_SPAN_DEPTH = 200


class SpanTree:
    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {(span.trace, span.id or str(i)): span for i, span in enumerate(spans)}
        depths = {span: len(self.above(span)) for span in self._by_id.values()}
        self.spans = sorted(depths, key=lambda span: (span.start, depths[span]))
        self.twins: dict[Span, Span] = {}  # a second record of a request or a run, and the first
        self._find_twin_runs()
        self.tool_above: dict[Span, Span | None] = {}  # what runs inside a tool is a sub-agent
        self.question: dict[Span, Span | None] = {}  # the outermost span that was asked in plain words
        for span in self.spans:
            above = self.above(span)
            tool = next((outer for outer in above if outer.run), None)
            self.tool_above[span] = self.twins.get(tool, tool) if tool else None
            self.question[span] = next(
                (s for s in (*reversed(above), span) if s.asked and not s.inputs and not s.run), None
            )
        last = {root: span for span, root in self.question.items() if root}
        self.closes = {span: root for root, span in last.items()}
        innermost = self._innermost(lambda span: bool(span.inputs or span.outputs))
        self._find_twin_requests(innermost)
        self.requests = [span for span in innermost if span not in self.twins]

    @property
    def usage(self) -> Usage:
        """Tokens and cost are each taken from the innermost spans that have them, which may differ."""
        tokens = self._total(lambda span: bool(span.usage.tokens))
        return replace(tokens, cost=self._total(lambda span: bool(span.usage.cost)).cost)

    def _total(self, has: Callable[[Span], bool]) -> Usage:
        once = {self.twins.get(span, span): span.usage for span in self._innermost(has)}
        return sum(once.values(), Usage())

    def above(self, span: Span) -> list[Span]:
        """The spans around this one, the nearest first."""
        found: list[Span] = []
        while parent := self._by_id.get((span.trace, span.parent)):
            found.append(span := parent)
            if len(found) > MAX_SPAN_DEPTH:
                raise ValueError(f"the spans are nested over {MAX_SPAN_DEPTH} deep, or in a circle")
        return found

    def agent_run(self, span: Span) -> Span | None:
        """The run of the agent that a span belongs to. All that a person said to it was said at its start.

        A span around several turns has no input of its own, whatever its kind.
        """
        above = [outer for outer in self.above(span) if outer.kind in ("agent", "chain")]
        with_input = (outer for outer in reversed(above) if outer.has_input)
        return next(with_input, None) or next((outer for outer in above if outer.kind == "agent"), None)

    def _innermost(self, has: Callable[[Span], bool]) -> list[Span]:
        """The spans that have something, without those that only sum up or repeat one inside them."""
        found = [span for span in self.spans if has(span)]
        wrappers = {
            outer
            for span in found
            for outer in self.above(span)
            if self.tool_above[outer] is self.tool_above[span]
        }
        return [span for span in found if span not in wrappers]

    def _find_twin_runs(self) -> None:
        """Two calls can be alike in all but their id, so without ids it takes two libraries to make twins."""
        latest: dict[Hashable, Span] = {}
        for span in self.spans:
            if not span.run:
                continue
            by_id, by_arguments = (
                (span.run.name, "id", span.call_id),
                call_key(span.run.name, span.run.arguments),
            )
            first = latest.get(by_id) if span.call_id else None
            if not first and (alike := latest.get(by_arguments)) and not (span.call_id and alike.call_id):
                first = alike if alike.library != span.library or alike.id == span.parent else None
            if first and first.run and (span.start < first.end or first in self.above(span)):
                self.twins[span] = first
                first.run.failed |= span.run.failed
                if first.run.result is None:
                    first.run.result = span.run.result
            else:
                latest[by_id] = latest[by_arguments] = span

    def _find_twin_requests(self, requests: list[Span]) -> None:
        """Twins have one reply, and ran at one time or had one input."""
        latest: dict[Hashable, Span] = {}
        for span in requests:
            calls = tuple(call_key(call.name, call.arguments) for said in span.outputs for call in said.calls)
            reply = "".join("".join(said.text.split()) for said in span.outputs), calls
            first = latest.get(reply)
            if first and span.outputs and _is_one_request(first, span):
                self.twins[span] = first
                if _call_ids(span):
                    first.outputs = span.outputs
            else:
                latest[reply] = span


def call_key(name: Any, arguments: Any) -> tuple[str, str]:
    """What two records of one call have in common."""
    tool = name.removesuffix("_call") if name in HOSTED_CALLS else str(name)
    return tool, json.dumps(arguments or None, sort_keys=True, default=str)


def _is_one_request(first: Span, second: Span) -> bool:
    ids = _call_ids(first), _call_ids(second)
    if all(ids) and ids[0] != ids[1]:
        return False
    if first.end:
        return second.start < first.end or (first.library != second.library and _same_input(first, second))
    return _same_input(first, second)


def _call_ids(span: Span) -> list[str]:
    return [call.id for said in span.outputs for call in said.calls if call.id]


def _same_input(first: Span, second: Span) -> bool:
    texts = [[said.text for said in span.inputs if said.role != "system"] for span in (first, second)]
    return bool(texts[0]) and texts[0] == texts[1]
