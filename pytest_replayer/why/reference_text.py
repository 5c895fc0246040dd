"""A reference path as a baseline holds it: a line for each step, to be read in a diff."""

import json
import re

from pytest_replayer.why.calls import FAILED, arguments_text, as_json, masked_arguments
from pytest_replayer.why.reference import MAY_FAIL, VARIES, ReferencePath, Step

MAX_STEPS = 100

_AFTER_ARGUMENTS = re.compile(r" > (\w+)(?: \| made in (\d+))?(?: \| varies: (\[.*\]))?")
_HEAD = re.compile(r"good trials: (\d+)(?: \| also called: (.+))?")
_FOLLOW_UP = re.compile(r"follow-up (\d+)")


def path_text(path: ReferencePath) -> str:
    others = f" | also called: {' '.join(path.other_tools)}" if path.other_tools else ""
    lines, follow_ups = [f"good trials: {path.good_trials}{others}"], 0
    for step in path.steps:
        if step.round != follow_ups:
            lines.append(f"follow-up {(follow_ups := step.round)}")
        made = "" if path.is_steady(step) else f" | made in {step.made}"
        varies = f" | varies: {as_json(step.varies)}" if step.varies else ""
        lines.append(f"{step.tool} {arguments_text(step.arguments)} > {step.result}{made}{varies}")
    return "".join(f"{line}\n" for line in lines)


def read_path(text: str) -> ReferencePath:
    """The path as today's masks leave it. It has no good trials if the text is empty."""
    first, *lines = text.splitlines() or [""]
    if not (head := _HEAD.fullmatch(first)):
        return ReferencePath()
    good_trials, steps, follow_ups = int(head[1]), [], 0
    for line in lines:
        if found := _FOLLOW_UP.fullmatch(line):
            follow_ups = int(found[1])
        else:
            steps.append(_read_step(line, follow_ups, good_trials))
    return ReferencePath(steps, good_trials, tuple((head[2] or "").split()))


def _read_step(line: str, follow_ups: int, good_trials: int) -> Step:
    tool, _, rest = line.partition(" ")
    values, end = json.JSONDecoder().raw_decode(rest)
    found = _AFTER_ARGUMENTS.match(rest, end)
    assert found  # a baseline is sealed
    result, made, varies = found.groups()
    arguments = masked_arguments(values)
    if arguments_text(arguments) != rest[:end] and result not in (FAILED, MAY_FAIL):
        result = VARIES  # the new mask may be in its result too, of which there is only the old digest
    return Step(
        tool, arguments, result, follow_ups, int(made or good_trials), tuple(json.loads(varies or "[]"))
    )
