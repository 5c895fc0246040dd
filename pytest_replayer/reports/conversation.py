"""A conversation as the steps that a person reads, whole or shortened."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from pytest_replayer.base.text import count
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

MAX_CHARS = 150_000  # of one conversation
MAX_ANSWER_CHARS = 40_000
MAX_ASIDE_CHARS = 3_000
_FEWEST_CHARS = 200  # a step that is cut further says nothing
_SPARED_CHARS = 100  # a smaller cut is not worth its mark
_CHARS_PER_STEP = 150  # what its frame costs, so that thousands of empty calls count too


@dataclass
class Step:
    kind: Literal["user", "follow-up", "agent", "aside", "call", "gap"]
    label: str  # who speaks, or the tool's name
    text: str = ""  # for a call, its result
    arguments: str = ""
    fault: str = ""  # how a call went wrong

    @property
    def folded(self) -> bool:
        return self.kind in ("aside", "call")

    def clipped(self, limit: int) -> "Step":
        if len(self.text) <= limit and len(self.arguments) <= limit:
            return self
        return replace(self, text=clip(self.text, limit), arguments=clip(self.arguments, limit))


def steps_of(transcript: Transcript) -> list[Step]:
    steps = [step for message in transcript.messages for step in _steps(message)]
    if prompt := next((step for step in steps if step.kind == "user"), None):
        prompt.label = "Prompt"
    return steps


def _steps(message: Message) -> Iterator[Step]:
    if message.thinking.strip():
        yield Step("aside", "Thinking", message.thinking)
    if message.text.strip():
        if message.is_agent:
            yield Step("agent", "Agent", message.text)
        elif message.gap:
            yield Step("aside", "Gap in the record", message.text)
        elif not message.is_user:
            yield Step("aside", "Subagent" if message.subagent else "System", message.text)
        elif message.follow_up:
            yield Step("follow-up", f"Follow-up {message.follow_up}", message.text)
        else:
            yield Step("user", "User", message.text)
    for call in message.calls:
        name = f"{call.name} (via {call.via})" if call.via else call.name
        yield Step("call", name, call.result or "", call.arguments_text, _call_fault(call))


def _call_fault(call: ToolCall) -> str:
    if call.outage or call.failed:
        return "outage" if call.outage else "failed"
    return "no result" if call.result is None else ""


def shortened(steps: list[Step]) -> list[Step]:
    """The steps within `MAX_CHARS`. A mark stands wherever something is left out."""
    said = {index: step for index, step in enumerate(steps) if not step.folded}
    folded = {index: step for index, step in enumerate(steps) if step.folded}
    # What was said and what was done have half of the room each, and whatever the other leaves.
    room = max(MAX_CHARS // 2, MAX_CHARS - _size(folded.values(), MAX_ASIDE_CHARS))
    kept = _fitted(said, room, MAX_ANSWER_CHARS)
    kept |= _fitted(folded, MAX_CHARS - _size(kept.values(), MAX_ANSWER_CHARS), MAX_ASIDE_CHARS)
    shown: list[Step] = []
    for is_kept, indexes in groupby(range(len(steps)), key=lambda index: index in kept):
        if is_kept:
            shown += [kept[index] for index in indexes]
        else:
            shown.append(Step("gap", f"{count(len(list(indexes)), 'step')} left out"))
    return shown


def _fitted(steps: dict[int, Step], room: int, limit: int) -> dict[int, Step]:
    """Long steps are cut before any step is dropped. Then the middle goes, and both ends stay."""
    # Where their number is what overflows, cutting them further would buy little.
    frames = len(steps) * _CHARS_PER_STEP
    enough = room if frames < room else frames + room // 2
    while limit > _FEWEST_CHARS and _size(steps.values(), limit) > enough:
        limit = limit * 3 // 4
    indexes, kept = list(steps), {}
    for place in sorted(range(len(indexes)), key=lambda place: min(place, len(indexes) - 1 - place)):
        step = steps[indexes[place]]
        room -= _size([step], limit)
        if room < 0:
            break
        kept[indexes[place]] = step.clipped(limit)
    return kept


def _size(steps: Iterable[Step], limit: int) -> int:
    """The most that the steps take once they are clipped."""
    most = limit + _SPARED_CHARS
    return sum(
        _CHARS_PER_STEP + len(step.label) + min(len(step.text), most) + min(len(step.arguments), most)
        for step in steps
    )


def clip(text: str, limit: int) -> str:
    """Both ends of a long text."""
    if len(text) <= limit + _SPARED_CHARS:
        return text
    start, end = limit * 2 // 3, limit // 3
    return f"{text[:start]}\n[… {len(text) - start - end:,} characters left out …]\n{text[-end:]}"
