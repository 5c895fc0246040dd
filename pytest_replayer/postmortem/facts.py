"""What code can tell about a conversation: its answers, tool calls, coverage and interventions."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pytest_replayer.base.text import shorten
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.tape import NOT_RECORDED
from pytest_replayer.transcripts.model import ToolCall, Transcript
from pytest_replayer.transcripts.tool_names import is_tool

KEPT_TEXT_CHARS = 20_000  # of one message
CUT = " […] "

_ABOUT_THE_RESULT = frozenset({"errors", "warnings", "columns", "meta", "metadata", "stats"})
_ROWS = frozenset(
    {"data", "result", "results", "rows", "items", "hits", "records", "entries", "series", "values"}
)
_STATUS = frozenset({"status", "code", "ok", "success", "msg", "message", "query", "took"})
_COUNTS = ("count", "total")
_NOTHING = re.compile(
    r"(?i)\W*(?:(?:no|0|zero) (?:\w+ ){0,2}"
    r"(?:results?|rows?|data|matches|records?|output|entries|logs?|queries|events)"
    r"(?: (?:found|returned|recorded|available))?"
    r"|empty(?: set| result)?(?: \([\d.]+ sec\))?|null|none"
    r"|(?:暂?无|没有|未)(?:找到|查到|查询到)?(?:任何|相关|匹配的?|符合条件的)?(?:数据|结果|记录|日志)|(?:查询)?结果为空"
    r"|共? ?0 ?[条行](?:数据|结果|记录|日志)?)?\W*"
)

CoverageState = Literal["read", "read, but empty", "only after help", "every call failed", "never called"]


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
    state: CoverageState

    @property
    def read(self) -> bool:
        return self.state in ("read", "read, but empty")


@dataclass
class Facts:
    """Each field is a variable of the report's template too."""

    prompt: str
    first_answer: str
    last_answer: str
    messages: int
    tools: list[ToolUse]
    shows_calls: bool
    coverage: list[Coverage]
    interventions: list[str]
    follow_ups: int  # ours


def facts_of(transcript: Transcript, settings: Settings) -> Facts:
    first = transcript.rounds()[0]
    tools: dict[str, ToolUse] = {}
    for call in transcript.calls:
        use = tools.setdefault(call.name.lower(), ToolUse(call.name))
        use.calls += 1
        if call.failed:
            use.failed += 1
            use.error = shorten(call.result or "", 300)
        if call.outage or NOT_RECORDED in (call.result or ""):  # a snapshot's gap is no fault of the tool
            use.outages += 1
        if is_empty(call):
            use.empty += 1
    for call in first.calls:
        if call.succeeded:
            tools[call.name.lower()].unaided = True
    interventions = [m.text for m in transcript.interventions if not phrased("courtesy", m.text)]
    sources = settings.data_sources if transcript.shows_all_calls else []
    return Facts(
        prompt=transcript.prompt,
        first_answer=without_middle(first.last_words),
        last_answer=without_middle(transcript.answer),
        messages=sum(message.is_user or message.is_agent for message in transcript.messages),
        tools=list(tools.values()),
        shows_calls=transcript.shows_all_calls,
        coverage=[Coverage(source, _state(source, transcript, first)) for source in sources],
        interventions=list(map(without_middle, interventions)),
        follow_ups=sum(message.follow_up > 0 for message in transcript.messages),
    )


def calls_of(source: str, transcript: Transcript) -> list[ToolCall]:
    """The calls of a data source, with or without a client's prefix."""
    return [call for call in transcript.calls if is_tool(call.name, source, in_doubt=True)]


def data_calls_of(source: str, transcript: Transcript) -> list[ToolCall]:
    """Those of its calls that brought data, or may have."""
    return [call for call in calls_of(source, transcript) if call.succeeded and not is_empty(call)]


def _state(source: str, transcript: Transcript, first: Transcript) -> CoverageState:
    calls = calls_of(source, transcript)
    if not calls:
        return "never called"
    if not any(call.succeeded for call in calls):
        return "every call failed"
    if not any(call.succeeded for call in calls_of(source, first)):
        return "only after help"
    return "read" if data_calls_of(source, first) else "read, but empty"


def is_empty(call: ToolCall) -> bool:
    """Whether the call succeeded and brought no data. A long result is never empty."""
    if call.failed or call.result is None or len(call.result.strip()) > 2_000:
        return False
    try:
        return _hollow(json.loads(call.result))
    except (ValueError, RecursionError):
        return _hollow(call.result)


def _hollow(data: Any) -> bool:
    if isinstance(data, str):
        return len(data.strip()) < 80 and bool(_NOTHING.fullmatch(data.strip()))
    if isinstance(data, dict):
        return _has_no_rows({key.lower(): value for key, value in data.items()})
    return data is None or data == []


def _has_no_rows(data: dict[str, Any]) -> bool:
    """Beside empty rows there is often an echo of the query. Beside `"tags": []`, the rest is the data."""
    if any(isinstance(data.get(key), int) and data[key] > 0 for key in _COUNTS):
        return False
    parts = {key: value for key, value in data.items() if key not in _ABOUT_THE_RESULT}
    if rows := [parts[key] for key in _ROWS & parts.keys()]:
        nested = [value for value in parts.values() if isinstance(value, list | dict)]
        return all(map(_hollow, [*rows, *nested]))
    rest = [value for key, value in parts.items() if key not in _STATUS and key not in _COUNTS]
    return all(map(_hollow, rest or parts.values()))


def without_middle(text: str, limit: int = KEPT_TEXT_CHARS) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}{CUT}{text[-(limit // 2) :]}"


def results_of(calls: Iterable[ToolCall]) -> str:
    return "\n".join(without_middle(call.result or "") for call in calls if not call.failed)
