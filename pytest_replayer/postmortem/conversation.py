"""The request, which people often make over several messages."""

from dataclasses import replace

from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import Remark, find_cause
from pytest_replayer.transcripts.model import Message, Transcript

MAX_QUESTION_CHARS = 400  # anything longer is an answer, whatever it ends with


def with_opening_joined(transcript: Transcript) -> Transcript:
    """All that a person said before the agent set to work, as one prompt.

    "Which cluster?" is no diagnosis. Taken for the first answer, it would make a fault of every later call.
    """
    asked: list[str] = []
    questions: list[str] = []  # the agent's, since the person last spoke
    start = end = 0
    for index, message in enumerate(transcript.messages):
        if message.calls or message.follow_up:
            break
        if message.is_agent and message.text.strip():
            if not _asks_for_details(message.text):
                break
            questions.append(message.text)
        elif message.is_user:
            if questions and find_cause([Remark(message.text, "", "\n".join(questions))], None):
                break
            start, end, questions = start if asked else index, index + 1, []
            asked.append(message.text)
    if len(asked) < 2:
        return transcript
    prompt = Message("user", "\n\n".join(text for text in asked if not phrased("courtesy", text)) or asked[0])
    return replace(transcript, messages=[*transcript.messages[:start], prompt, *transcript.messages[end:]])


def _asks_for_details(text: str) -> bool:
    return len(text) <= MAX_QUESTION_CHARS and phrased("clarifies", text) and not phrased("diagnoses", text)
