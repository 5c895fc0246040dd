"""The copy of its conversation that a postmortem keeps, and knowing the conversation again by it."""

import re
from dataclasses import replace

from pytest_replayer.base.masking import MASK, fits_around_masks, is_masked_copy
from pytest_replayer.postmortem.facts import CUT, without_middle
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

KEPT_OUTPUT_CHARS = 200_000  # of all tool output together

_AROUND_CUT = re.compile(rf"(?s).{{0,{len(MASK)}}}{re.escape(CUT)}.{{0,{len(MASK)}}}")  # it may split a mask


def abridged(transcript: Transcript) -> Transcript:
    """Enough of the conversation to revise its postmortem once the source is gone."""
    share = min(max(KEPT_OUTPUT_CHARS // (len(transcript.calls) or 1), 100), 2_000)
    prompt, answers = transcript.prompt, (transcript.rounds()[0].last_words, transcript.answer)

    def short(call: ToolCall) -> ToolCall:
        text = call.arguments_text
        arguments = call.arguments if len(text) <= share else without_middle(text, share)
        return replace(call, arguments=arguments, result=call.result and without_middle(call.result, share))

    def text_of(message: Message) -> str:
        if message.subagent and not message.gap:
            return ""
        if message.calls and message.text not in answers:  # narration
            return without_middle(message.text, share)
        return message.text if message.text == prompt else without_middle(message.text)

    messages = [
        replace(message, text=text_of(message), thinking="", calls=list(map(short, message.calls)))
        for message in transcript.messages
        if message.role != "system" or message.gap
    ]
    return replace(transcript, messages=messages)


def begins_with_copy(real: Transcript, copy: Transcript) -> bool:
    """Whether an abridged copy is of this conversation's start, whatever was masked when it was made."""
    said, kept = ([m for m in each.messages if m.role != "system"] for each in (real, copy))
    return len(kept) <= len(said) and all(map(_is_copy, kept, said))


def _is_copy(copy: Message, real: Message) -> bool:
    if (copy.role, len(copy.calls)) != (real.role, len(real.calls)):
        return False
    pairs = [(a.arguments_text, b.arguments_text) for a, b in zip(copy.calls, real.calls, strict=True)]
    if not real.subagent:
        pairs.append((copy.text, real.text))
    return all(_is_copy_of_text(kept, text) for kept, text in pairs)


def _is_copy_of_text(copy: str, text: str) -> bool:
    copy = copy.replace(f'"{MASK}"', MASK)  # a number in JSON gains quotes with its mask
    if CUT in copy:
        return fits_around_masks(_AROUND_CUT.sub(MASK, copy), text)
    return is_masked_copy(copy, text)
