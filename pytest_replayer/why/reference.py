"""A reference path: the calls of a typical good trial, and what all good trials had in common with it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from pytest_replayer.base.masking import MASK
from pytest_replayer.why.calls import FAILED, NO_RESULT, Arguments, Call, differing

# In place of a step's result, where good trials had several.
VARIES, MAY_FAIL = "varies", "any"

NEAR_CALLS = 10  # of those that share most arguments with a step, so many are compared by their words

Pairs = frozenset[tuple[str, str]]
Likeness = tuple[int, int]  # the arguments that two calls share, then the words in them


@dataclass(frozen=True)
class Step(Call):
    """A call is like this step if it has its tool, and its arguments but for those that vary."""

    made: int = 0  # how many of the good trials made such a call by this round
    varies: tuple[str, ...] = ()  # the names of arguments

    @property
    def fixed(self) -> Pairs:
        """The arguments on which good trials agree."""
        return _fixed(self.arguments, self.varies)

    def expects(self, results: Collection[str]) -> bool:
        """Whether good trials, too, got one of these results."""
        if self.result == VARIES:
            return any(result != FAILED for result in results)
        return self.result in (MAY_FAIL, NO_RESULT) or self.result in results


@dataclass(frozen=True)
class ReferencePath:
    steps: Sequence[Step] = ()
    good_trials: int = 0
    other_tools: tuple[str, ...] = ()  # good trials also made calls of these that are like no step

    def is_steady(self, step: Step) -> bool:
        return step.made == self.good_trials

    def varying_tools(self, last_round: int) -> set[str]:
        """The tools whose calls or results are not the same in all good trials."""
        return set(self.other_tools).union(
            step.tool
            for step in self.steps
            if step.round <= last_round
            and (step.varies or step.result in (VARIES, MAY_FAIL) or not self.is_steady(step))
        )


class CallIndex:
    """Finds a trial's calls, as places in its list, without holding each step to each call."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self._of_tool: dict[str, list[int]] = defaultdict(list)
        self._with_argument: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        self._alike: dict[tuple[str, tuple[str, ...]], dict[Pairs, list[int]]] = {}
        for place, call in enumerate(calls):
            self._of_tool[call.tool].append(place)
            for name, value in call.arguments.items():
                self._with_argument[call.tool, name, value].append(place)

    def like(self, step: Step) -> list[int]:
        """The calls that are like the step, in whichever round."""
        if (kind := (step.tool, step.varies)) not in self._alike:
            self._alike[kind] = defaultdict(list)
            for place in self._of_tool[step.tool]:
                self._alike[kind][_fixed(self._calls[place].arguments, step.varies)].append(place)
        return self._alike[kind].get(step.fixed, [])

    def results(self, step: Step) -> set[str]:
        """The results of the calls that are like the step, and no later than it."""
        return {self._calls[at].result for at in self.like(step) if self._calls[at].round <= step.round}

    def unlike_any(self, steps: Iterable[Step]) -> set[int]:
        """The calls that are like none of the steps."""
        return set(range(len(self._calls))).difference(*map(self.like, steps))

    def stand_ins(self, steps: Sequence[Step], missing: Iterable[int]) -> dict[int, int]:
        """For those places of `steps`, the call that may be that step with other arguments.

        A call goes to the step that shares most with it, so that `ls` is not taken for a reworded `top`.
        """
        claims: dict[int, float] = {}  # by call, how many arguments a step has in common with it
        kinds = {(step.tool, step.varies, step.fixed): step for step in steps}
        for step in sorted(kinds.values(), key=lambda step: len(step.fixed)):
            claims |= dict.fromkeys(self.like(step), len(step.fixed))
        likeness = {place: self.nearest(steps[place], claims)[1] for place in missing}
        found = {}
        for place in sorted(likeness, key=likeness.__getitem__, reverse=True):
            call, _ = self.nearest(steps[place], claims)
            if call is not None:
                found[place], claims[call] = call, math.inf
        return found

    def nearest(self, step: Step, claims: Mapping[int, float]) -> tuple[int | None, Likeness]:
        """The call, by its round, that is most like the step and shares more arguments than its claim."""
        shared = Counter(dict.fromkeys(self._of_tool[step.tool], 0))
        for name, value in step.fixed:
            shared.update(self._with_argument[step.tool, name, value])
        free = (
            call
            for call, count in shared.most_common()
            if count > claims.get(call, -1) and self._calls[call].round <= step.round
        )
        words = _words(step)
        near = {
            call: (shared[call], len(words & _words(self._calls[call]))) for call in islice(free, NEAR_CALLS)
        }
        return max(near.items(), key=lambda each: each[1], default=(None, (0, 0)))


def _words(call: Call) -> set[str]:
    return set(re.findall(r"\w+", " ".join(call.arguments.values())))


def _fixed(arguments: Arguments, varies: Collection[str]) -> Pairs:
    return frozenset(pair for pair in arguments.items() if pair[0] not in varies)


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
    for calls in good:
        path = replace(path, steps=_loosened_steps(path, calls), good_trials=path.good_trials + 1)
    others = {calls[place].tool for calls in good for place in CallIndex(calls).unlike_any(path.steps)}
    return replace(path, other_tools=tuple(sorted(others.union(path.other_tools))))


def with_noise_of(path: ReferencePath, trials: Sequence[Sequence[Call]]) -> ReferencePath:
    """The path, in which the arguments and results that vary among these trials vary too."""
    steps, index = list(path.steps), CallIndex(path.steps)
    for noisy in typical_path(trials, len(path.steps)).steps:
        if noisy.varies and not noisy.fixed:  # it could be any call of its tool
            continue
        for place in index.like(noisy):
            step = steps[place]
            result = VARIES if noisy.result == VARIES and step.result != FAILED else step.result
            steps[place] = replace(step, varies=noisy.varies or step.varies, result=result)
    return replace(path, steps=steps)


def _loosened_steps(path: ReferencePath, calls: Sequence[Call]) -> list[Step]:
    index, steps = CallIndex(calls), list(path.steps)
    missing = {place for place, step in enumerate(steps) if not index.results(step)}
    stand_ins = index.stand_ins(steps, sorted(missing))
    missing -= stand_ins.keys()
    steady = [(place, step) for place, step in enumerate(steps) if path.is_steady(step)]
    # A tool that every good trial called keeps a steady step, even if they have no call of it in common.
    kept_tools = {step.tool for place, step in steady if place not in missing}
    for place, step in steady:
        if step.tool not in kept_tools and (call := index.nearest(step, {})[0]) is not None:
            stand_ins[place] = call
            kept_tools.add(step.tool)
    for place, call in stand_ins.items():
        steps[place] = _like(steps[place], calls[call])
    return [_with_results(step, index.results(step)) for step in steps]


def _like(step: Step, call: Call) -> Step:
    """The step, loosened so that the call is like it. What this trial knew for a secret is not kept."""
    varies = differing(step.arguments, call.arguments).union(step.varies)
    arguments = {
        name: other if (other := call.arguments.get(name, value)).count(MASK) > value.count(MASK) else value
        for name, value in step.arguments.items()
    }
    return replace(step, arguments=arguments, varies=tuple(sorted(varies)))


def _with_results(step: Step, results: set[str]) -> Step:
    """The step after one more good trial, in which it got these results or was not made."""
    if not results:
        return step
    if not step.expects(results):
        has_failed = step.result == FAILED or results == {FAILED}
        step = replace(step, result=MAY_FAIL if has_failed else VARIES)
    return replace(step, made=step.made + 1)
