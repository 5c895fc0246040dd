"""A reference path: the calls of a typical good trial, and what all good trials had in common with it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from pytest_replayer.why.calls import FAILED, Arguments, Call, differing

# In place of a step's result, where good trials had several.
VARIES, MAY_FAIL = "varies", "any"

Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Step(Call):
    """A call is like this step if it has its tool, and its arguments but for those that vary."""

    made: int = 0  # how many of the good trials made such a call by this round
    varies: tuple[str, ...] = ()  # the names of arguments

    def expects(self, results: Collection[str]) -> bool:
        """Whether good trials, too, got one of these results."""
        if self.result == VARIES:
            return any(result != FAILED for result in results)
        return self.result == MAY_FAIL or self.result in results


@dataclass(frozen=True)
class ReferencePath:
    steps: Sequence[Step] = ()
    good_trials: int = 0
    other_tools: tuple[str, ...] = ()  # good trials also made calls of these that are like no step

    def is_steady(self, step: Step) -> bool:
        return step.made == self.good_trials


class CallIndex:
    """Finds a trial's calls, as places in its list, without holding each step to each call."""

    def __init__(self, calls: Sequence[Call], places: Iterable[int] | None = None) -> None:
        self._calls = calls
        self._of_tool: dict[str, list[int]] = defaultdict(list)
        self._with_argument: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        self._alike: dict[tuple[str, tuple[str, ...]], dict[Pairs, list[int]]] = {}
        for place in range(len(calls)) if places is None else places:
            for places_of_kind in self._lists_for(calls[place]):
                places_of_kind.append(place)

    def like(self, step: Step) -> list[int]:
        """The calls that are like the step, in whichever round."""
        if (kind := (step.tool, step.varies)) not in self._alike:
            self._alike[kind] = defaultdict(list)
            for place in self._of_tool[step.tool]:
                self._alike[kind][_fixed(self._calls[place].arguments, step.varies)].append(place)
        return self._alike[kind].get(_fixed(step.arguments, step.varies), [])

    def nearest(self, step: Step) -> int | None:
        """The call of its tool, by its round, that shares most of its arguments."""
        fixed = sorted(_fixed(step.arguments, step.varies))
        sharing = (self._with_argument[step.tool, name, value] for name, value in fixed)
        votes = Counter(chain(self._of_tool[step.tool], *sharing))
        return next((at for at, _ in votes.most_common() if self._calls[at].round <= step.round), None)

    def remove(self, place: int) -> None:
        self._alike.clear()
        for places in self._lists_for(self._calls[place]):
            places.remove(place)

    def _lists_for(self, call: Call) -> list[list[int]]:
        by_argument = (self._with_argument[call.tool, name, value] for name, value in call.arguments.items())
        return [self._of_tool[call.tool], *by_argument]


def _fixed(arguments: Arguments, varies: Collection[str]) -> Pairs:
    return frozenset(pair for pair in arguments.items() if pair[0] not in varies)


def unlike_any(steps: Iterable[Step], calls: Sequence[Call]) -> list[int]:
    """The places of the calls that are like none of the steps."""
    usual = set(chain.from_iterable(map(CallIndex(calls).like, steps)))
    return [place for place in range(len(calls)) if place not in usual]


def typical_path(good: Sequence[Sequence[Call]], most_steps: int) -> ReferencePath:
    """The path of the trial that differs least from the others, in its calls and in its tools."""
    parts = [{part for c in calls for part in (c.tool, (c.tool, *c.arguments.items()))} for calls in good]
    seen = Counter(chain.from_iterable(parts))
    # Each part is one difference from every trial that lacks it, and spares one with every trial that has it.
    index = min(range(len(good)), key=lambda n: sum(len(good) - 2 * seen[part] for part in parts[n]))
    steps = [Step(call.tool, call.arguments, call.result, call.round) for call in good[index][:most_steps]]
    return with_good_trials(ReferencePath(steps), good)


def with_good_trials(path: ReferencePath, good: Sequence[Sequence[Call]]) -> ReferencePath:
    """The path, loosened just so far that each of these trials would not differ from it."""
    steps = path.steps
    for calls in good:
        index = CallIndex(calls)
        steps = [_loosened(step, calls, index) for step in steps]
    others = {calls[place].tool for calls in good for place in unlike_any(steps, calls)}
    return ReferencePath(steps, path.good_trials + len(good), tuple(sorted({*path.other_tools, *others})))


def _loosened(step: Step, calls: Sequence[Call], index: CallIndex) -> Step:
    results = results_by_round(step, calls, index)
    if not results:
        if (nearest := index.nearest(step)) is None:
            return step
        varies = {*step.varies, *differing(step.arguments, calls[nearest].arguments)}
        step = replace(step, varies=tuple(sorted(varies)))
        results = results_by_round(step, calls, index)
    if not step.expects(results):
        has_failed = step.result == FAILED or results == {FAILED}
        step = replace(step, result=MAY_FAIL if has_failed else VARIES)
    return replace(step, made=step.made + 1)


def results_by_round(step: Step, calls: Sequence[Call], index: CallIndex) -> set[str]:
    """The results of the calls that are like the step, and no later than it."""
    return {call.result for call in map(calls.__getitem__, index.like(step)) if call.round <= step.round}
