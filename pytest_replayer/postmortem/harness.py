"""People's messages without what a harness added to them. A replay goes through that harness again."""

import datetime
import re
from contextlib import suppress
from dataclasses import replace

from pytest_replayer.base.language import Phrases
from pytest_replayer.cases.lint import relative_time
from pytest_replayer.transcripts.model import Message, Transcript

_DAY = re.compile(r"(?<!\d)(\d{4})[-/年](\d\d?)[-/月](\d\d?)(?!\d)")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MOMENT = (
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/年]\d\d?[-/月]\d\d?日?"
    rf"|(?:{_MONTHS})[a-z]* \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|\d\d? (?:{_MONTHS})[a-z]*,? \d{{4}})(?: ?[(（]?(?:星期|周)\w[)）]?)?"
    r"(?:(?:T|,? (?:at |[-—] )?)?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?)?"
    r"(?: ?(?:Z\b|(?-i:UTC|GMT|[A-Z]{1,3}T)\b))?(?: ?[+-]\d\d?(?::?\d\d)?)?(?: ?[(（][^()（）\n]{1,30}[)）])?"
)
_NOW = (
    r"(?:(?:the )?current (?:utc |local |system )?(?:date(?: and |[ /&]*)time|date|time(?:stamp)?)"
    r"|today(?:.s date)?"
    r"|(?:当前|现在)的?(?:系统|北京| ?UTC ?)?(?:日期和?时间|时间|日期)|现在|今天)"
    r"(?: ?\(\w+\))?\**+\s*+(?:is|are|是|为)?\s*+[:：]?\**+\s*+"
)
_TIME_TAG = "current[_-]?(?:date_?time|date|time)"
_CURRENT_TIME = re.compile(rf"(?:{_NOW}|<{_TIME_TAG}>\s*)({_MOMENT})", re.IGNORECASE)
# The readers of transcripts have taken out the tagged blocks that any message may have.
_ADDED = re.compile(
    "|".join(
        (
            # HolmesGPT: its catalogue of runbooks ends the message, but for the sentences on time.
            r"^\# Runbook Selection$(?s:.*)",
            r"^When querying tools, always query for the relevant time period\..*",
            r"^When users mention dates without years\b.*",
            rf"(?:^|(?<=\. )){_NOW}{_MOMENT}\. (?=The current UTC timestamp)",
            r"The current UTC timestamp in seconds is \d+\.",
            # Codex in an editor, and Terminus.
            r"\A(?s:.*)^\#\# My request for Codex:",
            r"\AYou are an AI assistant (?s:.*?)^Task Description:$",
            r"^Current terminal state:\n+Current Terminal Screen:(?s:.*)",
            # Any harness: a block about the session, the tags around the request, and a line with the time.
            rf"^<(?P<tag>{_TIME_TAG}|env|user_info|[\w-]+[_-](?:reminder|instructions))>(?s:.{{0,20000}}?)</(?P=tag)>",
            r"</?user_(?:query|message|request)>",
            rf"^[-*#(（\[【 ]*(?:(?:system|context): *)?{_NOW}{_MOMENT}[.。)）\]】* ]*$",
            rf"\A[(（\[【]{_NOW}{_MOMENT}[)）\]】]",
        )
    ),
    re.IGNORECASE | re.MULTILINE,
)


def asked_at(transcript: Transcript) -> str:
    """The time that a harness gave the agent with the prompt, if it gave one."""
    opening: list[Message] = []
    for message in transcript.messages:
        if message.is_agent:
            break
        opening.append(message)
    for message in sorted(opening, key=lambda message: not message.is_user):
        text = message.text.replace("\r\n", "\n")
        added = "\n".join(found[0] for found in _ADDED.finditer(text)) if message.is_user else text
        if found := _CURRENT_TIME.search(added):
            return re.sub(r"(?<=:\d\d)\.\d+", "", found[1])
    return ""


def without_harness(transcript: Transcript) -> Transcript:
    messages = [replace(m, text=_own_words(m.text)) if m.is_user else m for m in transcript.messages]
    return replace(transcript, messages=messages)


def with_time(transcript: Transcript, time: str, say: Phrases) -> Transcript:
    """The conversation with the `time` of asking after its prompt, if the prompt leans on that."""
    prompt = next((message for message in transcript.messages if message.is_user), None)
    if not prompt or not time or (dates_in(prompt.text) and not relative_time(prompt.text)):
        return transcript
    dated = replace(prompt, text=f"{prompt.text.rstrip()}\n\n{say('draft_asked_at', time=time)}")
    return replace(transcript, messages=[dated if m is prompt else m for m in transcript.messages])


def dates_in(text: str) -> list[datetime.date]:
    dates = []
    for parts in _DAY.findall(text):
        with suppress(ValueError):
            dates.append(datetime.date(*map(int, parts)))
    return dates


def _own_words(text: str) -> str:
    own, cuts = _ADDED.subn("", text.replace("\r\n", "\n"))
    return own.strip() if cuts and own.strip() else text
