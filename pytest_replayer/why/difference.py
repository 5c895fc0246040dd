"""Failing trials against a reference path. Only what all good trials had in common counts as a change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from string import ascii_letters, digits

from pytest_replayer.base.masking import MASK
from pytest_replayer.base.text import shorten
from pytest_replayer.results.why import Against, PathChange, PathDifference, PathRow
from pytest_replayer.why.calls import FAILED, Call, arguments_text, differing
from pytest_replayer.why.reference import CallIndex, ReferencePath, Step, with_noise_of

MAX_ROWS = 30
CONTEXT_ROWS = 2  # on each side of a change
VALUE_CHARS = 32  # longer values are given from the word at which they part


def path_difference(
    path: ReferencePath,
    failing: Sequence[Sequence[Call]],
    last_round: int,
    against: Against,
) -> PathDifference:
    """How the first failing trial differs up to that round, as far as half of them do the same.

    Later rounds are left out, since a follow-up often makes the agent catch up on what it dropped.
    """
    if path.good_trials == 1 and len(failing) > 1:  # one trial cannot show what varies by chance
        path = with_noise_of(path, failing)
    of_trials = [_Alignment(path, calls, last_round).rows() for calls in failing]
    seen = Counter(chain.from_iterable({_what(row) for row in rows if row.change} for rows in of_trials))
    rows = [
        row if 2 * seen[_what(row)] >= len(failing) else replace(row, change="", detail="", after_follow_up=0)
        for row in of_trials[0]
    ]
    found = PathDifference(against, path.good_trials)
    if changed := [place for place, row in enumerate(rows) if row.change]:
        found.changes = len(changed)
        found.parts_at = 1 + sum(row.call > 0 for row in rows[: changed[0]])
        kept = _worth_keeping(rows, changed)
        found.rows = [
            replace(rows[place], hidden_before=place - before - 1)
            for before, place in zip([-1, *kept], kept, strict=False)
        ]
        found.hidden_after = len(rows) - kept[-1] - 1
    else:
        outvoted = {row.tool for row in of_trials[0] if row.change}
        found.varying_tools = sorted(path.varying_tools(last_round) | outvoted)[:MAX_ROWS]
    return found


def _what(row: PathRow) -> tuple[str, str, int]:
    """Equal for the same change in two trials. A call with other arguments is one way to drop a step."""
    return "dropped" if row.change == "arguments" else row.change, row.tool, row.step


def _worth_keeping(rows: Sequence[PathRow], changed: Sequence[int]) -> list[int]:
    """The places of the first change of each kind and tool, of the rows around the first, and so on."""
    if len(rows) <= MAX_ROWS:
        return list(range(len(rows)))
    firsts = {(rows[place].change, rows[place].tool): place for place in reversed(changed)}
    around = (range(max(at - CONTEXT_ROWS, 0), min(at + CONTEXT_ROWS + 1, len(rows))) for at in changed)
    wanted = dict.fromkeys(chain(next(around), sorted(firsts.values()), *around))
    return sorted(list(wanted)[:MAX_ROWS])


class _Alignment:
    def __init__(self, path: ReferencePath, calls: Sequence[Call], last_round: int) -> None:
        self._path, self._calls, self._index = path, calls, CallIndex(calls)
        # Rounds never fall along a path, so these keep their places.
        self._steps = [step for step in path.steps if step.round <= last_round]
        self._places = [place for place, call in enumerate(calls) if call.round <= last_round]
        self._unusual = self._index.unlike_any(path.steps)
        self._changes = [self._change_of(step) for step in self._steps]
        self._partners: dict[int, int] = {}  # a call's place, by its step's
        self._pair_other_arguments()
        self._pair_alike()

    def rows(self) -> list[PathRow]:
        """In the order of the calls. A step without one follows the step before it."""
        step_of = {call: step for step, call in self._partners.items()}
        rows = list(self._steps_without_call(0))
        for call in self._places:
            rows.append(self._row(step_of.get(call), call))
            if call in step_of:
                rows += self._steps_without_call(step_of[call] + 1)
        return rows

    def _change_of(self, step: Step) -> PathChange:
        if not self._path.is_steady(step):
            return ""
        if not (results := self._index.results(step)):
            return "dropped"
        return "" if step.expects(results) else "result"

    def _pair_alike(self) -> None:
        """Each step takes the first free call that is the very same, or else one that is like it."""
        free = set(self._places).difference(self._partners.values())
        # A step whose arguments all vary is like any call of its tool, so it chooses last.
        in_turn = sorted(enumerate(self._steps), key=lambda each: -len(each[1].fixed))
        for must_be_same in True, False:
            # Steps that are alike share one pass over their calls.
            waiting: dict[tuple[tuple[str, ...], int], Iterator[int]] = {}
            for place, step in in_turn:
                if place in self._partners or self._changes[place] == "dropped":
                    continue
                alike = self._index.like(replace(step, varies=()) if must_be_same else step)
                calls = waiting.setdefault((step.varies, alike[0]), iter(alike)) if alike else iter(())
                if (call := next((call for call in calls if call in free), None)) is not None:
                    self._partners[place] = call
                    free.remove(call)

    def _pair_other_arguments(self) -> None:
        dropped = [place for place, change in enumerate(self._changes) if change == "dropped"]
        for place, call in self._index.stand_ins(self._path.steps, dropped).items():
            step = self._steps[place]
            # Where good trials called the tool in other ways too, any such call may be one of those.
            shares_arguments = step.arguments.items() & self._calls[call].arguments.items()
            if shares_arguments or step.tool not in self._path.other_tools:
                self._partners[place], self._changes[place] = call, "arguments"

    def _steps_without_call(self, start: int) -> Iterator[PathRow]:
        for place in range(start, len(self._steps)):
            if place in self._partners:
                return
            yield self._row(place, None)

    def _row(self, step_place: int | None, call_place: int | None) -> PathRow:
        row = PathRow("")
        if call_place is not None:
            call = self._calls[call_place]
            row = PathRow(call.tool, call=call_place + 1, now=_text(call), failed=call.result == FAILED)
            if step_place is None and call_place in self._unusual and call.tool not in self._path.other_tools:
                row.change, row.detail, row.after_follow_up = "added", row.now, call.round
        if step_place is None:
            return row
        step, change = self._steps[step_place], self._changes[step_place]
        row.tool, row.step, row.was = step.tool, step_place + 1, _text(step)
        if change == "dropped":
            later = self._index.like(step)
            row.change, row.detail = change, _text(step, step.varies)
            row.after_follow_up = self._calls[later[0]].round if later else 0
        elif change and call_place is not None:
            row.change, call = change, self._calls[call_place]
            if change == "result":
                row.detail, row.similar = row.now, call.arguments != step.arguments
            else:
                row.detail = _other_arguments(step, call)
        return row


def _text(call: Call, without: Sequence[str] = ()) -> str:
    """The arguments, or nothing where there are none."""
    return "" if call.arguments.keys() <= set(without) else arguments_text(call.arguments, without)


def _other_arguments(step: Step, call: Call) -> str:
    parts = []
    for name in sorted(differing(step.arguments, call.arguments).difference(step.varies)):
        was, now = (each.arguments.get(name, "none") for each in (step, call))
        parts.append(": ".join(filter(None, [name, _old_and_new(was, now)])))
    return ", ".join(parts)


def _old_and_new(was: str, now: str) -> str:
    """`1 → 24`. Nothing where one would give away what the other masks, or they part after their cut."""
    if was.count(MASK) != now.count(MASK):
        return ""
    if max(len(was), len(now)) > VALUE_CHARS:
        pairs = enumerate(zip(was, now, strict=False))
        same = was[: next((at for at, (old, new) in pairs if old != new), len(now))]
        if "… #" in same:
            return ""
        if (start := len(same.rstrip(ascii_letters + digits))) > 1:
            was, now = f"…{was[start:]}", f"…{now[start:]}"
    return f"{shorten(was, VALUE_CHARS)} → {shorten(now, VALUE_CHARS)}"
