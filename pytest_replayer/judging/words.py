"""The agent's own words: what it said, less what it only repeated."""

from msgspec.structs import replace

from pytest_replayer.text import fold
from pytest_replayer.transcripts.model import Message, Transcript

MIN_ECHO_CHARS = 12  # below this a line such as "Why?" would match by chance


def own_words(transcript: Transcript) -> Transcript:
    """The conversation with repeats of the prompt, and of each line said later, cut from the agent's text."""
    told: list[str] = []
    messages: list[Message] = []
    for message in transcript.messages:
        if message.is_user:
            lines = message.text.splitlines() if told else []
            told += [message.text.strip(), *(line.strip().removeprefix("- ") for line in lines)]
        elif message.is_agent and message.text:
            message = replace(message, text=_without(message.text, told))
        messages.append(message)
    return replace(transcript, messages=messages)


def _without(text: str, told: list[str]) -> str:
    for said in told:
        if len(said.encode()) >= MIN_ECHO_CHARS and fold(said) in fold(text):
            # A repeat that was reworded in case or emphasis can be cut only from the folded text.
            text = text.replace(said, "…") if said in text else fold(text).replace(fold(said), "…")
    return text
