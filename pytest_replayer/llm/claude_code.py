"""The logged-in Claude Code CLI as a model: no tools, an empty folder, and the question on stdin."""

import json
import os
import re
import shutil
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.connections import public_address
from pytest_replayer.base.errors import AuthError, LastingError, ServiceError, SettingsError
from pytest_replayer.base.masking import SECRET_VARIABLES, excerpt
from pytest_replayer.base.programs import run_program
from pytest_replayer.base.validation import Validated
from pytest_replayer.llm.anthropic import user_message
from pytest_replayer.llm.base import Answer, Question
from pytest_replayer.llm.counts import shows_whole
from pytest_replayer.llm.refusals import remedy_for_words
from pytest_replayer.llm.reply import SERVICE, TIMEOUT_SECONDS, TOO_LONG, ContextError, Reply
from pytest_replayer.transcripts.model import figure
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import JsonObject, as_object, word

MAX_PROCESSES = 4  # each takes hundreds of MB

_FLAGS = (
    *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    "--safe-mode",  # no personal CLAUDE.md, skills or hooks; the login stays
    *("--input-format", "stream-json"),  # which passes on our blocks and their mark for the cache
)
# With its own marks the CLI would pay to cache each checkbox, and could exceed the API's limit of four.
_ONLY_OUR_CACHE_MARK = {"DISABLE_PROMPT_CACHING": "1"}
# It would answer with another model, and the verdict would be stored under the name of this one.
_NO_FALLBACK = {"CLAUDE_CODE_NO_MODEL_FALLBACK": "1"}
# Besides those that the API names too: the CLI's words for an account that it cannot use.
_BARRED = ("oauth_org_not_allowed", "account_on_hold", "verification_required", "cloud_credential_error")
_FOREIGN_SECRETS = [name for name in SECRET_VARIABLES if not name.startswith(("ANTHROPIC_", "AWS_"))]
_LOGGED_OUT = re.compile(r"/login|not logged in|invalid api key|authentication_error", re.IGNORECASE)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@(?=\S)")


class _CliResult(Validated):
    subtype: str = "success"
    is_error: bool = False  # a failure of the API may come with the subtype `success`
    result: str | None = None
    errors: list[Any] = []
    structured_output: Any = None
    stop_reason: str | None = None
    api_error_status: int | None = None
    usage: Any = None
    total_cost_usd: Any = None


class ClaudeCodeModel:
    def __init__(self, model: str = "") -> None:
        self.name = self.identity = f"claude-code:{model}" if model else "claude-code"
        url = os.environ.get("ANTHROPIC_BASE_URL", "").strip()
        self.address = public_address(url) if url else ""
        program = shutil.which("claude")
        if program is None:
            raise SettingsError(
                "the judge claude-code needs `claude` on PATH. Install Claude Code and log in."
            )
        self._command = [str(Path(program).absolute()), *_FLAGS, *(("--model", model) if model else ())]
        self._variables = _ONLY_OUR_CACHE_MARK | (_NO_FALLBACK if model else {})
        self._slots = threading.Semaphore(MAX_PROCESSES)
        # One for all questions: for some models the CLI names it ahead of the conversation.
        folder = TemporaryFolder("replayer-judge-")
        self._folder = folder.path
        weakref.finalize(self, folder.remove)

    def ask(self, question: Question) -> Answer:
        question = question.masked()
        command = [*self._command, "--json-schema", json.dumps(question.schema)]
        command += ["--system-prompt", question.instructions]
        environment = {name: value for name, value in os.environ.items() if name not in _FOREIGN_SECRETS}
        environment |= self._variables
        with self._slots:
            status, out, err = run_program(
                SERVICE, command, _input(question), cwd=self._folder, env=environment, timeout=TIMEOUT_SECONDS
            )
        events = list(_events(out))
        result = _last_result(events)
        if result is None or status or result.is_error or result.subtype != "success":
            raise _failure(result or _CliResult(), events, status, err.strip() or out.strip())
        if result.structured_output is not None:
            result.result = json.dumps(result.structured_output)
        # Structured output arrives through a tool call of the CLI's own.
        stop = "" if result.stop_reason == "tool_use" else result.stop_reason or ""
        spent = replace(usage_of(result.usage), requests=1, cost=figure(result.total_cost_usd))
        return Reply(
            result.result, stop, spent, read_whole=shows_whole(question, spent.input_tokens)
        ).answer()


def _input(question: Question) -> str:
    # The CLI attaches the file that `@path` names. The wide sign reads the same and names nothing.
    material, ask = (_MENTION.sub("＠", text) for text in (question.material, question.ask))
    message = user_message(replace(question, material=material, ask=ask))
    return (
        json.dumps({"type": "user", "message": message, "client_composed": True}, ensure_ascii=False) + "\n"
    )


def _events(output: str) -> Iterator[JsonObject]:
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            yield as_object(json.loads(line))


def _last_result(events: list[JsonObject]) -> _CliResult | None:
    for event in reversed(events):
        if event.get("type") == "result":
            with suppress(ValueError):
                return _CliResult.model_validate(event)
    return None


def _failure(result: _CliResult, events: list[JsonObject], status: int, printed: str) -> ServiceError:
    said = excerpt(result.result or "; ".join(map(str, result.errors)) or printed or "it printed nothing")
    if result.api_error_status in (401, 403) or _LOGGED_OUT.search(said):
        return AuthError(
            f"the judge claude-code is not logged in: {said} Run `claude` and log in.", status=401
        )
    if TOO_LONG.search(said):
        return ContextError(said)
    if remedy := _lasting_remedy(result, events):
        return LastingError(f"the judge claude-code cannot be asked: {said} {remedy}")
    how = f"exit status {status}" if result.subtype == "success" else result.subtype
    return ServiceError(f"the judge claude-code gave no answer ({how}): {said}")


def _lasting_remedy(result: _CliResult, events: list[JsonObject]) -> str:
    """What a person must do before any question can succeed. Empty if the fault may pass."""
    kinds = [word(event.get("error")) for event in events if event.get("type") == "assistant"]
    if any(kind in _BARRED for kind in kinds):
        return "Run `claude` and see to its account."
    limits = [as_object(event["rate_limit_info"]) for event in events if "rate_limit_info" in event]
    if result.api_error_status == 429 and limits and limits[-1].get("status") == "rejected":
        return "Resume the run once the plan's limit has lifted, or name another judge."
    return remedy_for_words(" ".join([*kinds, result.result or ""])) if result.is_error else ""
