"""A trial's tool calls, masked and short enough to keep in a baseline."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_replayer.base.files import digest, to_json
from pytest_replayer.base.masking import mask, mask_data
from pytest_replayer.base.text import shorten
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import ToolCall, Transcript

MAX_NAME_CHARS = 60
MAX_ARGUMENTS = 12  # the others count as one, named `…`
ARGUMENT_CHARS, FEWEST_CHARS = 200, 40  # all values of a call share the first, and each has the second
FAILED, NO_RESULT = "failed", "none"
_CUT_WORD = re.compile(r"[\w-]{1,40}…$", re.ASCII)

Arguments = Mapping[str, str]  # each value as JSON. Arguments without names have the name ""


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Arguments
    result: str  # a digest of the masked result, `FAILED` or `NO_RESULT`
    round: int = 0  # the follow-ups before it


def calls_of(transcript: Transcript) -> list[Call]:
    """Every call of a stored trial. It is masked again, since today's masks may find more."""
    calls, follow_ups = [], 0
    for message in masked(transcript.messages):
        follow_ups = message.follow_up or follow_ups
        calls += [_call(call, follow_ups) for call in message.calls]
    return calls


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def arguments_text(arguments: Arguments, without: Collection[str] = ()) -> str:
    """`{"cluster": "10842", "hours": 1}`."""
    pairs = (f"{as_json(name)}: {value}" for name, value in arguments.items() if name not in without)
    return f"{{{', '.join(pairs)}}}"


def differing(one: Arguments, other: Arguments) -> set[str]:
    """The names of the arguments that have another value, or that only one of the two has."""
    return {name for name, _ in one.items() ^ other.items()}


def _call(call: ToolCall, follow_ups: int) -> Call:
    result = NO_RESULT if call.result is None else digest(call.result)[:8]
    tool = _short(call.name, MAX_NAME_CHARS).replace(" ", "_") or "?"
    return Call(tool, _arguments(call.arguments), FAILED if call.failed else result, follow_ups)


def _arguments(arguments: object) -> Arguments:
    if not isinstance(arguments, dict):
        arguments = {} if arguments in (None, "") else {"": arguments}
    # As a stored trial would give them back, so that a fresh one compares equal.
    named = sorted(json.loads(to_json(arguments)).items())
    if len(named) > MAX_ARGUMENTS:
        named[MAX_ARGUMENTS - 1 :] = [("…", dict(named[MAX_ARGUMENTS - 1 :]))]
    room = max(ARGUMENT_CHARS // max(len(named), 2), FEWEST_CHARS)
    short = {_short(name, FEWEST_CHARS): _value(value, room) for name, value in named}
    # A baseline's arguments are masked whenever they are read, which must not change what was cut.
    if short != dict(named):
        return masked_arguments(short)
    return {name: as_json(value) for name, value in named}


def masked_arguments(values: Mapping[str, object]) -> Arguments:
    return {name: as_json(value) for name, value in mask_data(values).items()}


def _value(value: object, room: int) -> object:
    text = value if isinstance(value, str) else as_json(value)
    short = _short(text, room)
    return value if short == text else short


def _short(text: str, limit: int) -> str:
    """The text on one line. Where something is left out, a digest of the whole tells it from its like."""
    if len(text) <= limit and text.isprintable():
        return text
    start = "".join(each for each in text[: limit * 20] if each.isprintable() or each.isspace())
    # Masked once more, since what is taken out may have stood in the middle of a secret.
    short = shorten(mask(start), limit - 8)
    # Half a word would slip past a mask that is added later.
    return f"{_CUT_WORD.sub('…', short)} #{digest(text)[:6]}"
