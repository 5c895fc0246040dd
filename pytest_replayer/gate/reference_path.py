"""A case's reference path: the tool calls of a typical good trial, short enough to read in a diff."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import conversation, mask
from pytest_replayer.base.text import shorten
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import ToolCall, Transcript

MAX_STEPS = 40
MAX_NAME_CHARS, MAX_ARGUMENT_CHARS = 60, 100

_LINE = re.compile(r"(\S+) (.*?) ?\| (\d+)/(\d+), tool (\d+) \| (\w+) > (\w+)")
_MORE = re.compile(r"and (\d+) more")


@dataclass(frozen=True)
class Step:
    tool: str
    arguments: str  # masked, then shortened
    call_digest: str  # of the tool and its whole masked arguments
    result_digest: str  # of the masked result; `none` if there was none, and `failed` if the call failed
    made: int = 0  # how many of the good trials made this very call
    tool_made: int = 0  # and how many called its tool at all


@dataclass(frozen=True)
class ReferencePath:
    steps: Sequence[Step] = ()
    good_trials: int = 0
    left_out: int = 0  # the calls after the last step

    def __str__(self) -> str:
        lines = [
            f"{f'{step.tool} {step.arguments}'.strip()} | {step.made}/{self.good_trials}, "
            f"tool {step.tool_made} | {step.call_digest} > {step.result_digest}\n"
            for step in self.steps
        ]
        if self.left_out:
            lines.append(f"and {self.left_out} more\n")
        return "".join(lines)


def read_path(text: str) -> ReferencePath:
    steps, good_trials, left_out = [], 0, 0
    for line in text.splitlines():
        if found := _LINE.fullmatch(line):
            tool, arguments, made, good, tool_made, call, result = found.groups()
            steps.append(Step(tool, arguments, call, result, int(made), int(tool_made)))
            good_trials = int(good)
        elif found := _MORE.fullmatch(line):
            left_out = int(found[1])
    return ReferencePath(steps, good_trials, left_out)


def steps_of(transcript: Transcript) -> list[Step]:
    """Every call of a stored trial. It is masked again, since today's masks may find more."""
    with conversation():
        return [_step(call) for message in masked(transcript.messages) for call in message.calls]


def typical_path(good: Sequence[Sequence[Step]]) -> ReferencePath:
    """The path of the trial that differs least from the others, in its calls and in its tools."""
    parts = [{part for step in steps for part in (step.tool, step.call_digest)} for steps in good]
    seen = Counter(part for of_trial in parts for part in of_trial)
    # Each part is one difference from every trial that lacks it, and spares one with every trial that has it.
    index = min(range(len(good)), key=lambda n: sum(len(good) - 2 * seen[part] for part in parts[n]))
    steps = good[index][:MAX_STEPS]
    return counted(ReferencePath(steps, left_out=len(good[index]) - len(steps)), good)


def counted(path: ReferencePath, good: Sequence[Sequence[Step]]) -> ReferencePath:
    """The path, with these good trials added to its counts."""
    calls = Counter(call for steps in good for call in {step.call_digest for step in steps})
    tools = Counter(tool for steps in good for tool in {step.tool for step in steps})
    steps = [
        replace(step, made=step.made + calls[step.call_digest], tool_made=step.tool_made + tools[step.tool])
        for step in path.steps
    ]
    return replace(path, steps=steps, good_trials=path.good_trials + len(good))


def _step(call: ToolCall) -> Step:
    arguments = call.arguments_text
    if isinstance(call.arguments, dict):  # the order of keys makes no other call
        arguments = json.dumps(call.arguments, ensure_ascii=False, sort_keys=True) if call.arguments else ""
    result = "none" if call.result is None else digest(call.result)[:8]
    return Step(
        _shown(call.name, MAX_NAME_CHARS).replace(" ", "_") or "?",
        _shown(arguments, MAX_ARGUMENT_CHARS),
        digest(call.name, arguments)[:8],
        "failed" if call.failed else result,
    )


def _shown(text: str, limit: int) -> str:
    # Masked once more, since what is taken out may have stood in the middle of a secret.
    start = "".join(each for each in text[: limit * 20] if each.isprintable() or each.isspace())
    return shorten(mask(start), limit)
