"""A root cause, and the sentences of people from which it may come."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_replayer.postmortem.phrasings import pattern
from pytest_replayer.transcripts.model import Transcript

MAX_SENTENCE_CHARS = 1_000  # anything longer is pasted data

_PASTED = re.compile(r"(?ms)^[ \t]*(?:```.*?(?:```|\Z)|>[^\n]*)|<!--.*?(?:-->|\Z)")
_WRAPPED = re.compile(r"(?<=[a-z,])\n(?=[a-z]+ )")
_MENTION = re.compile(r"^(?:@[\w-]+[\s,:，：]*)+")
_ENDS_IN_ITEM_NUMBER = re.compile(r"(?:^|[:：;；]\s*)\d\d?\.$")


@dataclass(frozen=True)
class Remark:
    """What a person wrote: an intervention, a report or a correction."""

    text: str
    where: str  # as for a Cause
    answer: str  # the agent's, to which this replies; a sentence copied from it is not the person's


@dataclass(frozen=True)
class Cause:
    text: str
    where: str  # how we know it, to follow "From …"
    core: str  # the part of the text that names it
    of_case: bool = False  # an existing case gave it, and has checkboxes for it
    suggested: bool = False  # only its wording marks it as a cause, so nothing may rest on it yet


def stated(text: str, where: str, *, of_case: bool = False) -> Cause:
    """A cause that a person gave as such."""
    return Cause(text.strip(), where, text.strip(), of_case)


def remarks_in(transcript: Transcript, where: str) -> list[Remark]:
    """People's interventions, each with what the agent had last said."""
    theirs, remarks, answer = set(map(id, transcript.interventions)), [], ""
    for message in transcript.messages:
        if id(message) in theirs:
            remarks.append(Remark(message.text, where, answer))
        elif message.is_agent and message.text.strip():
            answer = message.text
    return remarks


def sentences(text: str) -> Iterator[str]:
    """A person's own sentences: what they quote or paste is somebody else's."""
    for line in sentences_by_line(text):
        yield from line


def sentences_by_line(text: str) -> list[list[str]]:
    """The sentences of each line that has any."""
    own = _WRAPPED.sub(" ", _PASTED.sub("", text.replace("\r\n", "\n")))
    return [found for line in own.split("\n") if (found := _sentences_of(line))]


def _sentences_of(line: str) -> list[str]:
    found: list[str] = []
    for part in pattern("sentence_end").split(line):
        if not (sentence := _MENTION.sub("", part.strip())):
            continue
        if found and _ENDS_IN_ITEM_NUMBER.search(found[-1][-20:]):
            found[-1] += f" {sentence}"
        else:
            found.append(sentence)
    return [sentence for sentence in found if len(sentence) <= MAX_SENTENCE_CHARS]
