"""What code can tell about a conversation."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from pytest_replayer.base.text import fold, shorten
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.run.follow_ups import MAX_FOLLOW_UPS, templates
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

KEPT_OUTPUT_CHARS = 200_000  # of all tool output together, in the stored copy of a conversation
KEPT_TEXT_CHARS = 20_000  # of one message

_ABOUT_THE_RESULT = frozenset({"errors", "warnings", "columns", "meta", "metadata", "stats"})
_NOTHING = re.compile(
    r"(?i)\W*(?:(?:no|0|zero) (?:\w+ ){0,2}(?:results?|rows?|data|matches|records?|output|entries|logs?)"
    r"(?: (?:found|returned|recorded|available))?"
    r"|empty(?: set| result)?|null|none|无数据|无结果|没有数据)?\W*"
)


@dataclass
class ToolUse:
    name: str
    calls: int = 0
    failed: int = 0
    empty: int = 0
    outages: int = 0
    unaided: bool = False  # a call that did not fail came before anyone stepped in
    error: str = ""  # what the last failed call returned


@dataclass
class Coverage:
    source: str
    state: str

    @property
    def read(self) -> bool:
        return self.state.startswith("read")


@dataclass
class Facts:
    prompt: str
    first_answer: str
    last_answer: str
    messages: int
    tools: list[ToolUse]
    shows_calls: bool
    coverage: list[Coverage]
    interventions: list[str]
    follow_ups: int  # ours


def extract(transcript: Transcript, settings: Settings) -> Facts:
    first = transcript.rounds()[0]
    tools: dict[str, ToolUse] = {}
    unaided_calls = len(first.calls)
    for number, call in enumerate(transcript.calls):
        use = tools.setdefault(call.name.lower(), ToolUse(call.name))
        use.calls += 1
        use.failed += call.failed
        use.outages += call.outage
        use.empty += is_empty(call)
        use.unaided |= number < unaided_calls and not call.failed
        use.error = shorten(call.result or "", 300) if call.failed else use.error
    sources = settings.data_sources if transcript.shows_calls else []
    return Facts(
        prompt=transcript.prompt,
        first_answer=_cut(first.answer, KEPT_TEXT_CHARS),
        last_answer=_cut(transcript.answer, KEPT_TEXT_CHARS),
        messages=sum(message.is_user or message.is_agent for message in transcript.messages),
        tools=list(tools.values()),
        shows_calls=transcript.shows_calls,
        coverage=[Coverage(source, _state(tools.get(source.lower()))) for source in sources],
        interventions=[
            _cut(m.text, KEPT_TEXT_CHARS) for m in transcript.interventions if not phrased("courtesy", m.text)
        ],
        follow_ups=sum(message.follow_up > 0 for message in transcript.messages),
    )


def _state(use: ToolUse | None) -> str:
    if use is None:
        return "never called"
    if use.failed == use.calls:
        return "every call failed"
    if not use.unaided:
        return "only after help"
    return "read, but empty" if use.empty + use.failed == use.calls else "read"


def is_empty(call: ToolCall) -> bool:
    """It succeeded and brought no data. A long result is never empty."""
    if call.failed or call.result is None or len(call.result.strip()) > 2_000:
        return False
    try:
        return _hollow(json.loads(call.result))
    except (ValueError, RecursionError):
        return _hollow(call.result)


def _hollow(data: Any) -> bool:
    if isinstance(data, str):
        return len(text := data.strip()) < 80 and bool(_NOTHING.fullmatch(text))
    if isinstance(data, dict):
        # Beside an empty list of rows there is often a status, a count or an echo of the query.
        values = [value for key, value in data.items() if key.lower() not in _ABOUT_THE_RESULT]
        return all(map(_hollow, [value for value in values if isinstance(value, list | dict)] or values))
    return data is None or data == []


def with_follow_ups_marked(transcript: Transcript, settings: Settings) -> Transcript:
    """A workspace does not record who wrote a message, so our follow-ups are known by their templates."""
    frames = [
        (number, [fold(part) for part in text.split("{hints}") if part.strip()])
        for language in ("en", "zh")
        for number, text in enumerate(templates(settings, language)[:MAX_FOLLOW_UPS], 1)
    ]

    def marked(message: Message) -> Message:
        text = fold(message.text)
        ours = (number for number, parts in frames if parts and all(part in text for part in parts))
        return replace(message, follow_up=next(ours, 0))

    said = set(map(id, transcript.interventions))
    return replace(transcript, messages=[marked(m) if id(m) in said else m for m in transcript.messages])


def abridged(transcript: Transcript) -> Transcript:
    """Enough of the conversation to revise its postmortem once the source is gone."""
    share = min(max(KEPT_OUTPUT_CHARS // (len(transcript.calls) or 1), 100), 2_000)
    prompt, answers = transcript.prompt, (transcript.rounds()[0].answer, transcript.answer)

    def short(call: ToolCall) -> ToolCall:
        arguments = call.arguments if len(text := call.arguments_text) <= share else _cut(text, share)
        return replace(call, arguments=arguments, result=call.result and _cut(call.result, share))

    def text_of(message: Message) -> str:
        if message.subagent:
            return ""
        if message.calls and message.text not in answers:  # narration
            return _cut(message.text, share)
        return message.text if message.text == prompt else _cut(message.text, KEPT_TEXT_CHARS)

    return replace(
        transcript,
        messages=[
            replace(message, text=text_of(message), thinking="", calls=list(map(short, message.calls)))
            for message in transcript.messages
            if message.role != "system"
        ],
    )


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def results_of(calls: Iterable[ToolCall]) -> str:
    return "\n".join(_cut(call.result or "", KEPT_TEXT_CHARS) for call in calls if not call.failed)
