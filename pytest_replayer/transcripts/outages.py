"""Which failed calls are outages: the source behind the tool was down, and the agent is not to blame.

Any other failure stays the agent's own, so that a regression cannot hide as an error.
"""

import re
from collections.abc import Iterator

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.base.text import shorten
from pytest_replayer.transcripts.failures import (
    EDGE,
    LOG_LINE,
    NO_ANSWER,
    TRACEBACK,
    command_of,
    only_looks,
    output_of,
)
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

EDGE_LINES = 4

_STATUS = r"(?:\bHTTP(?:/[\d.]+)?|status|code|error|returned|responded with|状态码|错误码)[\W_]{1,4}"
_DOWN = (
    rf"{_STATUS}(?:5\d\d|401|408|429)\b(?![.,]\d)|\b5\d\d Server Error",
    NO_ANSWER,
    r"(?:backend|server|source|database|upstream|api|region) (?:is )?unavailable|is down\W*$|: 50[234]\W*$",
    r"currently unable to handle|(?:code = |StatusCode\.)unavailable|ConnectError|actively refused",
    r"connection to .{1,100} (?:was refused|failed)|lost connection",
    r"(?:failed to|unable to|could ?n[o']t|can ?n?[o']t) (?:connect|reach|establish)",
    r"E(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|HOSTUNREACH|AI_AGAIN)\b|is unreachable",
    r"max retries exceeded|(?:remote|server) ?disconnected|connection attempts failed|fetch failed",
    r"could not resolve host|no such host|name or service not known|name ?resolution",
    r"getaddrinfo|nodename nor servname",
    r" timed out|timed out \w",  # the two words alone do not say that it was a source that was slow
    r"(?:read|connect(?:ion)?|gateway|request|i/o|handshake) ?time-?out",
    r"Timeout(?:Error|Exception)|(?:^|error\W{1,4}|: )timeout(?:\W{0,3}$| after| exceeded| while)",
    r"too many (?:requests|connections)|Throttl(?:ed|ing)",
    r"(?:token|credentials?|certificate|session|key)\b.{0,40}\bexpired|expired ?(?:token|credential)",
    r"401\W{1,3}(?:Client Error|Unauthorized)|must be logged in|invalid api key|unable to locate credentials",
    r"Toolset '.{1,100}' failed to initialize",  # HolmesGPT, when its health check fails
    r"拒绝连接|无法连接|(?:凭证|令牌|token ?)已?过期",
)
_OWN_MISTAKE = (
    rf"{_STATUS}(?:400|404|405|409|422)\b|\b(?:400|404|405|409|422) (?:Client Error|Bad Request|Not Found)",
    r"validation ?error|field required|invalid (?:argument|param|json|query)|unexpected keyword|bad_data",
    r"(?:parse|syntax) ?error|unknown (?:tool|flag|option)|unrecognized (?:argument|option)|not a valid tool",
    r"(?:rejected|denied|declined) by|user (?:rejected|denied|declined|doesn't want)",
    r"参数(?:错误|无效)|用户拒绝",
)
_IS_DOWN = lazy_pattern("|".join(_DOWN), re.IGNORECASE | re.MULTILINE)
_IS_OWN_MISTAKE = lazy_pattern("|".join(_OWN_MISTAKE), re.IGNORECASE)
# All that the OpenAI Agents SDK, MCP's server and FastMCP may say when a tool raises.
_NO_CAUSE = lazy_pattern(
    r"An error occurred while running the tool\.|Error (?:executing|calling) tool [^\s:]+"
)
# `curl -s` says nothing, and its exit code tells of a host that is unknown, refuses or is too slow.
_CURL_IS_DOWN = lazy_pattern(r"(?:exit|return|with) (?:code|status):? (?:6|7|28|52|56)\b", re.IGNORECASE)
_ECHOED_COMMAND = lazy_pattern(r"\ACommand `.*?` (?=failed with)", re.DOTALL)
# HolmesGPT offers no tools of a toolset whose health check failed, and says so in its system prompt.
_DROPPED = lazy_pattern(r"^\* (?P<name>\S+) \(FAILED, error: .{1,1000}", re.MULTILINE)
_SOURCE_KEYS = "url", "endpoint", "host", "source", "datasource", "data_source", "datasourceUid"
_HOST = lazy_pattern(r"://([^/\s'\"]+)")


def is_outage(call: ToolCall) -> bool:
    """Whether a call that failed did so through its source. What a probe finds down is a finding."""
    if only_looks(call):
        return False
    error = _error_of(call)
    if _IS_OWN_MISTAKE.search(error):
        return False
    ran_curl = "curl " in command_of(call) or "curl " in (call.result or "")[:EDGE]
    return bool(_IS_DOWN.search(error) or (ran_curl and _CURL_IS_DOWN.search(error)) or _hides_cause(call))


def says_source_is_down(error: str) -> bool:
    """Whether the words of a failure, such as a program's stderr, tell of an outage."""
    words = _error_of(ToolCall("", result=error))
    return bool(_IS_DOWN.search(words)) and not _IS_OWN_MISTAKE.search(words)


def lasting_outage(transcript: Transcript) -> str:
    """Why a miss says nothing, if a source was down and the agent never got past that."""
    if call := _first_unrecovered(transcript.calls):
        if _hides_cause(call):
            remedy = "Have the tool return its error."
            return f"{call.name} failed without saying why, so a miss may come from an outage. {remedy}"
        name, said = call.name, _error_of(call)
    elif notice := next(_dropped(transcript.messages), None):
        name, said = notice["name"], notice[0]
    else:
        return ""
    error = f" Its error: {shorten(said, 200)}" if said else ""
    remedy = "Mend it, or take it from the agent if no case needs it."
    return f"{name} was down, so a miss says nothing about the agent. {remedy}{error}"


def lacking_permission(transcript: Transcript) -> str:
    """Why a miss says nothing, if the set-up kept the agent from a tool."""
    if call := next((call for call in transcript.calls if call.denied), None):
        return (
            f"{call.name}({shorten(call.arguments_text, 200)}) needed a permission that nobody could give, "
            "so a miss says nothing about the agent. Allow the call, or forbid it by a rule, in the agent's "
            "settings: for Claude Code, `permissions` in a copied .claude/settings.json, or `--allowedTools`."
        )
    return ""


def outage_notices(messages: list[Message]) -> list[Message]:
    """What a harness said of sources that were down from the start, without the rest of its prompt."""
    return [Message("system", notice[0]) for notice in _dropped(messages)]


def _dropped(messages: list[Message]) -> Iterator[re.Match[str]]:
    for message in messages:
        for notice in _DROPPED.finditer(message.text) if message.role == "system" else ():
            if _IS_DOWN.search(notice[0]):
                yield notice


def _hides_cause(call: ToolCall) -> bool:
    """Whether the framework says that the tool raised and not why, which leaves an outage possible."""
    return bool(_NO_CAUSE.fullmatch(output_of(call.result or "").strip()))


def _first_unrecovered(calls: list[ToolCall]) -> ToolCall | None:
    """The first outage after which no call to the same source worked."""
    answering: set[tuple[str, ...]] = set()
    first = None
    for call in reversed(calls):
        if call.outage and _source(call) not in answering:
            first = call
        elif not call.failed and call.result is not None:
            answering.add(_source(call))
    return first


def _source(call: ToolCall) -> tuple[str, ...]:
    """A general tool reaches many sources: they differ by host, or else by what is run or named."""
    if call.via:
        return (call.name,)
    given = call.arguments if isinstance(call.arguments, dict) else {}
    where = " ".join([command_of(call), *(str(given[key]) for key in _SOURCE_KEYS if key in given)])
    return call.name, *(sorted(set(_HOST.findall(where))) or [where.partition(" -")[0]])


def _error_of(call: ToolCall) -> str:
    """The lines that tell why the call failed, without the output and the arguments around them."""
    text = _ECHOED_COMMAND.sub("", output_of(call.result or ""))
    if len(text) > 2 * EDGE:
        text = f"{text[:EDGE]}\n{text[-EDGE:]}"
    for argument in call.argument_strings:
        if len(argument) <= EDGE and (_IS_DOWN.search(argument) or _IS_OWN_MISTAKE.search(argument)):
            text = text.replace(argument, "")  # as when the agent searched the logs for "connection refused"
    lines = [line for line in text.splitlines() if line.strip()]
    if TRACEBACK in text:
        lines = [line for line in lines if not line.startswith("  ")]
    if sum(bool(LOG_LINE.match(line)) for line in lines) > 1:  # a program may put the time before its error
        lines = [line for line in lines if not LOG_LINE.match(line)]
    return "\n".join(lines[:EDGE_LINES] + lines[EDGE_LINES:][-EDGE_LINES:])
