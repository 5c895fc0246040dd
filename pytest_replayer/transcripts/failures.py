"""Results that say, in their text alone, that the call failed.

Only the start and the end of a result are read. An error among the lines of a log is what the tool found.
"""

import ast
import json
import re

from pytest_replayer.base.lazy_pattern import lazy_pattern
from pytest_replayer.transcripts.model import ToolCall
from pytest_replayer.transcripts.speakers import RETRY_ENDING
from pytest_replayer.transcripts.tool_names import plain_name
from pytest_replayer.transcripts.values import JsonObject, parsed

EDGE = 2_000  # characters at each end of a result
MAX_JSON = 20_000  # a longer document is more than an error
MAX_FURTHER_LINES = 3

_REASONS = (
    "Bad Request|Unauthori[sz]ed|Forbidden|Not Found|Method Not Allowed|Request Time-?out|Unprocessable"
    "|Too Many Requests|Internal Server Error|Bad Gateway|Service (?:Temporarily )?Unavailable"
    "|Gateway Time-?out|(?:Client|Server) Error"
)
LOG_LINE = lazy_pattern(
    r"[^\n]{0,80}?\b\d\d:\d\d:\d\d|\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d\b|level=|(?:INFO|WARN|DEBUG)[A-Z]*\b)"
)
TRACEBACK = "Traceback (most recent call last)"

_HOLMES_HEADER = lazy_pattern(r"(?:Params used for the tool call: .*\n)?tool_call_metadata=")
# HolmesGPT puts its error, a colon and a blank line before whatever output there was.
_HOLMES_ERROR = lazy_pattern(r"Command `|(?=.*\b(?i:error|exception|failed|timed out)\b).*:\n\n")
_CODEX_HEADER = lazy_pattern(r"(?:(?:Chunk ID|Wall time): .*\n)+")

# What a framework or a harness writes in place of a result. Anything may follow.
_OPENINGS = (
    r"An error occurred while (?:running the tool|parsing tool arguments)",  # OpenAI Agents SDK
    r"Error (?:executing|calling|invoking|running) (?:tool|request)",  # MCP, LangGraph, smolagents
    r"MCP error -?\d|(?:Input|Output) validation error|\d+ validation errors?\b",
    r"Code execution failed|Error in code parsing",  # smolagents
    r"<tool_use_error>|Script (?:failed|error)\b|\w+_command failed",  # Claude Code, Codex
    r"Unknown tool\b|Failed to find tool|Refusing to run this tool",
    r"Tool(?:set)? ['\"`]?[\w./-]+['\"`]? (?:not found|timed out|failed)",
    r"(?:The tool|Tool) (?:call|execution|use|input)\b.{0,80}?\b"
    r"(?:failed|error|rejected|denied|not approved|cancell?ed|interrupted|limit exceeded|not be executed)",
    r"Tool not executed|Output tool not used|Timed out after \d",  # pydantic-ai
    r"(?:Error: )?Command (?s:[`'\"].*?[`'\"] )?(?:failed|returned non-zero|timed out|blocked|denied)",
    r"(?:Process |(?:\w+ ){0,2}[Cc]ommand )?(?:[Ee]xit(?:ed)?|[Ff]ailed)(?: with)?(?: non-zero)?"
    r"(?: exit| return)? (?:[Cc]ode|status):? -?[1-9]\d*+(?! \()",
    r"(?:The user|User) (?:rejected|denied|declined|cancell?ed|doesn't want to proceed)"
    r"(?: with)?(?: th(?:e|is))? (?:tool|call|command|action|operation|request|permission)",
    r"(?:[\w ]{1,20} )?(?:[Rr]ejected|[Dd]enied|[Dd]eclined) by (?:the )?(?:user|operator|reviewer)\b",
    r"Permission to use .{1,200} has been denied|Claude requested permissions",
    r"用户(?:拒绝|取消)了?(?:该|此|本次)?(?:工具|调用|执行|操作)|工具(?:调用|执行)(?:失败|出错|异常|超时|被拒绝)",
)
_FRAMEWORK = lazy_pattern("|".join(_OPENINGS))
# What `kubectl` or `cat` says of itself, so that it is no line of the log that it was to print.
_PROGRAM_ERROR = lazy_pattern(
    r"(?:E\d{4} .* memcache\.go.*\n)*"
    r"(?:Error from server|Unable to connect to the server: |The connection to the server .* was refused)"
    r"|(?:cat|tail|head|grep): .*(?:No such file|Permission denied)"
)
_ENDINGS = (
    RETRY_ENDING,
    "\n Please fix your mistakes.",  # LangGraph, LangChain
    "\n Please fix the error and try again.",
    "try a completely different approach.",  # smolagents
)
# The shells of LangChain and OpenHands.
_EXIT_LINE = lazy_pattern(r"\n(?:Exit code: |\[Command finished with exit code )-?[1-9]\d*\]?\Z")

# How a client says that its source gave no answer.
NO_ANSWER = (
    r"connection ?(?:refused|reset|aborted|closed|error|failed|timed out)|no route to host"
    r"|internal server error|bad gateway|service ?(?:temporarily |is )?unavailable|no healthy upstream"
    r"|upstream connect error|(?:context )?deadline[ _]?exceeded|rate ?limit(?:ed|Error| exceeded| reached)"
    r"|连接(?:失败|超时|被拒绝|被重置)|(?:请求|查询|调用|执行)超时|(?:服务|数据源)暂?时?不可用|服务器内部错误"
)
# What a tool's own code, or a program that it ran, says of an error. Little may follow.
_ERROR_CLAUSES = (
    rf"(?:<urlopen error )?(?:\[Errno -?\d+\] )?(?:{NO_ANSWER})|time-?out ?(?:after|error)",
    r"(?:\w+ returned )?HTTP(?:/[\d.]+| ?error| status(?: code)?)?:? ?[45]\d\d\b",
    r"(?:\w+ ){0,2}(?:request|query|API)(?: execution| call| to \w+)? (?:failed|timed out|error)",
    r"(?:permission|access) denied|(?:\w+ )?(?:请求|查询|调用|执行|获取\w{0,8})(?:失败|出错)",
)
# After such a clause, these make a statistic or a report of it.
_REPORTS = (
    r"s\b| (?:rate|ratio|count|budget|errors|events|alerts?|responses|requests|means|spiked|rose)\b"
    r"| at \d\d:\d\d| [\d.]+ ?%|次?数|率|告警|的"
)
_ERROR_OPENINGS = (
    rf"(?i:(?:{'|'.join(_ERROR_CLAUSES)})(?!{_REPORTS}))",
    rf"(?i:(?:HTTP(?:/[\d.]+)? |<html>\s*<head>\s*<title>|status(?: code)?:? )?[45]\d\d:? (?:{_REASONS}))",
    r"(?:Client|Server) error '[45]\d\d|HTTPS?ConnectionPool\(|rpc error: |(?:Get|Post) \"http.*\": ",
    r"(?:[^\w\s]{1,2} ?|Tool |[a-z]+: )?(?:[Ee]rror|Exception|Failed|fatal|错误|异常)\**(?: ?[:：]| - |\] )",
    r"Error (?:\d+\b(?!%)|(?:while |when )?[a-z]+ing\b.*:)|An error occurred|Unexpected error",
    r"(?!java\.|OutOfMemory)[\w.]*[a-zA-Z]Error[:(]|curl: \(\d+\)|(?:/bin/)?(?:ba|z)?sh: .*not found",
    r"(?:Failed to|Unable to|Could not) (?:fetch|get|list|query|retrieve|execute)\b",
)
_ERROR = lazy_pattern("|".join(_ERROR_OPENINGS), re.MULTILINE)
# From a tool that reads logs, each of these is as likely a line that it found.
_ERROR_OR_LOG = lazy_pattern(
    r"ERROR(?::| - | \d+ \()|[\w.]*[a-z](?:Exception|Error)[:(]|dial tcp|无法连接"
    r"|(?:Failed to|Unable to|Could not|Cannot) (?:connect|reach|resolve)"
)
# "Error: none" and "HTTP 503: 1,204 requests". A lone 503 or 1064 is taken for an error's code.
_COUNT = lazy_pattern(
    r"[^:：\n]*[:：] *(?:none|null|nil|false|无|"
    r"(?!(?:[45]\d\d|\d{4,})\W*$)[\d,.]+(?: ?%| ?[次条个]| [a-z]+s)?)\W*$",
    re.IGNORECASE | re.MULTILINE,
)
_CHAINED = (TRACEBACK, "During handling of the above", "The above exception was")
_EXCEPTION = lazy_pattern(r"[\w.]+(?::|$)")

_ERROR_KEYS = {"error", "errors", "err", "errormessage", "errormsg", "errmsg", "exception", "iserror"}
_EXIT_KEYS = {"exitcode", "returncode", "exitstatus"}
_STATUS_KEYS = {"status", "statuscode", "httpstatus", "code", "errcode"}
# What may stand beside an error. Any other key that has a value makes the object data about something.
_ENVELOPE_KEYS = {
    *_ERROR_KEYS,
    *_EXIT_KEYS,
    *_STATUS_KEYS,
    *("success", "ok", "message", "msg", "detail", "details", "reason", "type", "title", "hint", "retryable"),
    *("errortype", "errorcode", "errordescription", "requestid", "traceid", "traceback", "tool", "query"),
    *("stdout", "stderr", "output", "command", "content", "body", "kind", "apiversion", "url", "available"),
}

_READS_LOGS = lazy_pattern(r"(?<!cata)logs?(?![a-z])|events?|grep|journal|日志", re.IGNORECASE)
_SHOWS_CRASHES = lazy_pattern(
    r"(?:pod|container|kubectl|docker).*log|(?:error|exception|stacktrace|traceback)s?$|^read(?:file)?$"
)
_STACK = lazy_pattern(r'\n\s+(?:File "|at )')
_CLIENT_RAISED = lazy_pattern(r"^(?:requests|urllib3?|httpx|kubernetes)\.", re.MULTILINE)
_PROBES = lazy_pattern(
    r"probe|^ping|ping(?:host|url)|^(?:http|tcp|port)(?:ping|check)|healthz|healthcheck|connectivity|dnslookup"
    r"|^(?:check|test)(?:service)?(?:health|endpoint|url|port|http|connection)"
)
_HEALTH_ADDRESS = lazy_pattern(r"://[^/\s]+(?:/-|/api|/actuator)?/(?:health[yz]?|readyz?|livez|ping)\b")
_LOOKING_PROGRAM = lazy_pattern(
    r"(?:\s*cd \S+ &&|ssh \S+|\S*sh -l?c|kubectl .{0,200}? --(?= ))?[\s'\"]*(?:sudo )?"
    r"(?:ping|nc|telnet|dig|nslookup|z?cat|tail|head|[ez]?grep|rg|journalctl) "
)
_PRINTS_LOGS = lazy_pattern(r"(?:^|\b(?:kubectl|docker|oc)\b.{0,200}? )logs ")


def has_failed(call: ToolCall) -> bool:
    """Whether the call's result is a failure and nothing else."""
    whole = call.result or ""
    output = output_of(whole)
    if _HOLMES_HEADER.match(whole) and _is_holmes_error(output):
        return True
    text = output.strip()
    if _FRAMEWORK.match(text[:EDGE]) or text.endswith(_ENDINGS) or _EXIT_LINE.search(text[-EDGE:]):
        return True
    if _PROGRAM_ERROR.match(text[:EDGE]):
        return True
    if only_looks(call) or _PRINTS_LOGS.search(command_of(call)):
        return False
    if data := _object_in(text):
        return _is_only_an_error(data, call.arguments)
    if _shows_a_crash(call, text):
        return False
    if text.startswith(TRACEBACK):
        return _is_only_a_traceback(text)
    if _READS_LOGS.search(call.name) and not text.startswith("HTTP"):
        return _stands_alone(text, [_ERROR], 0)
    return _stands_alone(text, [_ERROR, _ERROR_OR_LOG], MAX_FURTHER_LINES)


def output_of(result: str) -> str:
    """The result without what a framework puts around every output."""
    if header := _HOLMES_HEADER.match(result):
        try:
            return result[json.JSONDecoder().raw_decode(result, header.end())[1] :]
        except (ValueError, RecursionError):
            return result
    if header := _CODEX_HEADER.match(result):
        return result[header.end() :]
    data = _object_in(result) if "text" in result[:20] else {}
    if data.get("type") == "text" and isinstance(text := data.get("text"), str):
        return text  # an MCP result, as the OpenAI Agents SDK passes it on
    return result


def only_looks(call: ToolCall) -> bool:
    """Whether the call probes a service or prints a file, so that an error in its result is a finding."""
    return bool(
        _PROBES.search(plain_name(call.name))
        or _LOOKING_PROGRAM.match(command_of(call))
        or any(map(_HEALTH_ADDRESS.search, call.argument_strings))
    )


def command_of(call: ToolCall) -> str:
    """What a shell or an interpreter was given to run. Empty for any other tool."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    command = next(filter(None, map(given.get, ("command", "cmd", "code", "args"))), "")
    return " ".join(map(str, command)) if isinstance(command, list) else str(command)


def _shows_a_crash(call: ToolCall, text: str) -> bool:
    """Whether the result's stack is that of the program under study, and not of the tool's own client."""
    is_asked_for = _SHOWS_CRASHES.search(plain_name(call.name))
    return bool(is_asked_for and _STACK.search(text[:EDGE]) and not _CLIENT_RAISED.search(text[-EDGE:]))


def _object_in(text: str) -> JsonObject:
    """The object that a short text spells, as JSON or as Python prints it. Empty if there is none."""
    if len(text) > MAX_JSON:
        return {}
    try:
        data = ast.literal_eval(text) if text.startswith("{'") else parsed(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return {}
    return {str(key): value for key, value in data.items()} if isinstance(data, dict) else {}


def _is_holmes_error(output: str) -> bool:
    if output.endswith(":\n\n"):
        return True
    return output[:1].isalpha() and bool(_HOLMES_ERROR.match(output[:EDGE]))  # a log opens with a time


def _stands_alone(text: str, openings: list[re.Pattern[str]], further_lines: int) -> bool:
    """Whether the text opens with an error, and the rest belongs to it: a stack, a body, a line of advice."""
    if _COUNT.match(text[:EDGE]) or not any(opening.match(text[:EDGE]) for opening in openings):
        return False
    rest = [line for line in text.splitlines()[1:] if line.strip()]
    if any(LOG_LINE.match(line) or line.startswith(text[:5]) for line in rest):
        return False  # lines that open alike are a log or a table
    return sum(line[0] not in " \t<{}" and not line.startswith("For more") for line in rest) <= further_lines


def _is_only_a_traceback(text: str) -> bool:
    """A log that starts with a traceback goes on after it."""
    lines = [line for line in text.splitlines() if line[:1].strip()]
    said = [line for line in lines if not line.startswith(_CHAINED)]
    tracebacks = sum(line.startswith(TRACEBACK) for line in lines)
    links = len(lines) - len(said) - tracebacks
    if tracebacks > links + 1 or len(said) > tracebacks + MAX_FURTHER_LINES:
        return False
    return not any(LOG_LINE.match(line) for line in said if not _EXCEPTION.match(line) or line[0].isdigit())


def _is_only_an_error(data: JsonObject, arguments: object) -> bool:
    if isinstance(data.get("error"), str) and isinstance(arguments, dict):  # it may repeat what was asked
        data = {key: value for key, value in data.items() if key == "error" or key not in arguments}
    fields = {re.sub("[-_]", "", key.lower()): value for key, value in data.items()}
    given = {key: value for key, value in fields.items() if value}
    listed = given.get("errors")
    if not given.keys() <= _ENVELOPE_KEYS or (isinstance(listed, list) and len(listed) > 1):
        return False
    statuses = {str(given[key]).lower() for key in _STATUS_KEYS & given.keys()}
    if fields.get("success") is True or statuses & {"ok", "success", "200"} or fields.get("errcode") == 0:
        return False
    errors = [given[key] for key in _ERROR_KEYS & given.keys()]
    return (
        any(type(error) not in (int, float) for error in errors)  # a number counts errors
        or any(re.fullmatch(r"error|[45]\d{2,4}", status) for status in statuses)
        or any(given[key] != "0" for key in _EXIT_KEYS & given.keys())
        or any(fields.get(key) is False for key in ("success", "ok"))
        or list(fields) == ["detail"]  # FastAPI
        or (list(fields) == ["message"] and bool(_ERROR.match(str(fields["message"]))))  # API Gateway
    )
