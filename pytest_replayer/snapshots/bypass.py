"""Noticing, in an agent's tool calls, that it reached a real system and not the source in front of it."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

from pytest_replayer.base.masking import excerpt
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots.programs.shell_lines import Run, runs_of
from pytest_replayer.snapshots.programs.stand_in import FOLDER_PREFIX
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.requests import request_of
from pytest_replayer.snapshots.tape import Tape, TrialLog
from pytest_replayer.transcripts.model import ToolCall

_PLAIN_WORD = re.compile(r"[a-z][\w-]*")  # no shell, mask or alias changes it
_LOSES_PATH = re.compile(r"\bPATH=|\bsudo |\benv -|sh -[a-z]*[li]|sh --login")
_COMMAND_KEYS = ("command", "cmd")


def note_bypasses(log: TrialLog, settings: Settings, calls: list[ToolCall]) -> None:
    """Make a replay or a recording an error if its calls show one."""
    seen = [(source, request_of(key)) for source, key in list(log.covered)]
    # What another source or a `recorded` function was asked to run is its reply, and ran nowhere here.
    passed_on = set(
        ToolCall("", [request for _, request in seen if "command" not in request]).argument_strings
    )
    own = [call for call in calls if call.result is not None and not (call.denied or call.unanswered)]
    for name, source in settings.sources.items():
        asked = [request for asked_of, request in seen if asked_of == name]
        problem = ""
        if source.kind == "command":
            program = Path(source.command or name).name
            problem = _past_the_stand_in(program, own, asked, passed_on)
        elif source.kind == "mcp" and log.snapshot and not asked:
            recorded = {request_of(key).get("tool") for key in log.snapshot.replies(name, source.ignore)}
            problem = _past_the_address(recorded - {request.get("tool") for _, request in seen}, own)
        if problem:
            Tape(log, name, source.ignore).fail(problem)


def _past_the_stand_in(program: str, calls: list[ToolCall], asked: list[Json], passed_on: set[str]) -> str:
    lines = [set(request.get("command", ())) for request in asked]
    for call in calls:
        line = _shell_line(call)
        was_missing = re.search(rf"{re.escape(program)}: (?:command )?not found", call.result or "")
        for run in runs_of(program, line) if line not in passed_on else ():
            if "/" in run.words[0] and FOLDER_PREFIX not in run.words[0]:
                remedy = f"Have it run `{program}` by that name alone."
            # A call that failed may have been stopped by the agent's own rules, before any shell saw it.
            elif (was_missing or not call.failed) and _is_unseen(run, line, lines):
                remedy = "Have its shell keep the PATH that the agent is given."
            else:
                continue
            return f"the agent ran `{excerpt(shlex.join(run.words))}` past its stand-in. {remedy}"
    return ""


def _is_unseen(run: Run, line: str, seen: list[set[str]]) -> bool:
    """Where other calls did reach the stand-in, the line must show how this one could miss it."""
    if not seen:
        return True
    start = set(takewhile(_PLAIN_WORD.fullmatch, run.words[1:]))
    return run.is_certain and bool(_LOSES_PATH.search(line)) and not any(start <= words for words in seen)


def _shell_line(call: ToolCall) -> str:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    line = next(filter(None, map(given.get, _COMMAND_KEYS)), "")
    return shlex.join(map(str, line)) if isinstance(line, list) else str(line)


def _past_the_address(tools: set[str | None], calls: list[ToolCall]) -> str:
    for call in calls:
        if not call.failed and re.split(r"__|[./:]", call.name)[-1] in tools:
            return (
                f"the agent got a result from `{excerpt(call.name)}`, and the source saw no call. Give its "
                "MCP client the trial's address, and not the real server's."
            )
    return ""
