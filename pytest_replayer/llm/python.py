"""A team's own `Model`, held to what every other model promises."""

import copy
import inspect
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import OverdueReplyError, RecurringError, ServiceError, SettingsError, place
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import excerpt
from pytest_replayer.base.team_code import (
    OverdueError,
    TeamCodeError,
    catching_team_errors,
    describe_exception,
)
from pytest_replayer.base.time_limit import run_within
from pytest_replayer.base.validation import validate_json
from pytest_replayer.llm.base import Answer, Model, Question
from pytest_replayer.llm.counts import shows_whole
from pytest_replayer.llm.reply import TIMEOUT_SECONDS, Reply
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Usage


class PythonModel:
    address = ""

    def __init__(self, target: str, settings: Settings) -> None:
        """`target` is `module:attribute`."""
        self.name = f"python:{target}"
        self._model: Model = settings.import_object(target, _check_model)
        named_in = getattr(sys.modules[target.partition(":")[0]], "__file__", None) or ""
        code = getattr(inspect.unwrap(self._model.ask), "__code__", None)
        defined_in, line = (code.co_filename, code.co_firstlineno) if code else (named_in, None)
        self._place = place(defined_in, line)
        # The setting stays the same when the code is edited, so the code is part of what the judge is.
        own_name = getattr(self._model, "name", None)
        self.identity = f"{self.name} {digest(own_name, _source(named_in), _source(defined_in))}"

    def ask(self, question: Question) -> Answer:
        given = copy.deepcopy(question.showing_schema().masked())  # other questions share its schema
        try:
            with catching_team_errors(OverdueError):
                returned = run_within(TIMEOUT_SECONDS, self._model.ask, given)
        except OverdueError as error:
            raise OverdueReplyError(
                f"the judge did not answer within {TIMEOUT_SECONDS:g} s.{error.cause}"
            ) from None
        except TeamCodeError as error:
            raise ServiceError(f"the judge raised {error}") from None
        if isinstance(returned, str):
            return Reply(returned, "", Usage(requests=1)).answer()
        try:
            answer = returned if isinstance(returned, Answer) else Answer(returned, Usage(requests=1))
            answer = validate_json(Answer, json.dumps({"data": answer.data, "usage": asdict(answer.usage)}))
        except (TypeError, ValueError, RecursionError):
            raise RecurringError(
                f"{self._place}: the judge's `ask` returned {excerpt(repr(returned))}. "
                "Return a dict of JSON values, the reply's text, or an Answer with a Usage."
            ) from None
        return replace(answer, read_whole=shows_whole(question, answer.usage.input_tokens))


def _check_model(model: Any) -> None:
    try:
        ask: Any = getattr(model, "ask", None)
        name = getattr(model, "name", None)
    except Exception as error:  # either may be a property
        raise SettingsError(f"the judge's `ask` or `name` raised {describe_exception(error)}") from None
    try:
        inspect.signature(ask).bind("question")
    except (TypeError, ValueError):
        raise SettingsError(
            f"the judge is a {type(model).__name__}, on which `ask(question)` cannot be called. "
            "Name an instance of a class with that method."
        ) from None
    if not isinstance(name, str | None):
        raise SettingsError("the judge's `name` is not text. Make it a string, or leave it out.")


def _source(file: str) -> str:
    """The file's text, alike in every checkout whatever its line ends. Nothing if there is no such file."""
    path = Path(file)
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""
