"""A model's reply, whatever carried it, and the one JSON object in it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pytest_replayer.base.errors import RecurringError, ServiceError
from pytest_replayer.base.masking import excerpt
from pytest_replayer.llm.base import Answer, UnreadableReplyError
from pytest_replayer.transcripts.endings import is_good_ending
from pytest_replayer.transcripts.model import Usage
from pytest_replayer.transcripts.thinking import split_thinking

SERVICE = "the judge"
TIMEOUT_SECONDS = 600
TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window)|(?:prompt|input) (?:is )?too long|input token count", re.IGNORECASE
)

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r"(```\w{0,9}\s*+)?(\{)\s*+[\"']")  # with the fence that opens before it
_CLOSING_FENCE = re.compile(r"\s*+```")
_CUT_OFF = {"length", "max_tokens"}


class ContextError(RecurringError):
    def __init__(self, detail: str) -> None:
        super().__init__(
            "the conversation does not fit the judge's context window. Give the model a larger one "
            f"(for Ollama, OLLAMA_CONTEXT_LENGTH) or lower `judge_max_chars`. Cause: {detail}"
        )


@dataclass(frozen=True)
class Reply:
    text: str | None
    stop: str  # the stop reason, in the server's word
    usage: Usage
    refusal: str = ""
    read_whole: bool = False

    def answer(self) -> Answer:
        """The JSON object in the reply. One that was cut off or refused is called so, and not bad JSON."""
        stop = self.stop.lower()
        if self.refusal or stop == "refusal":
            raise ServiceError(f"the judge refused to answer: {excerpt(self.refusal or self.text or stop)}")
        if stop == "content_filter":
            raise ServiceError("the provider's content filter stopped the judge's reply (content_filter).")
        if stop == "model_context_window_exceeded":
            raise ContextError(f"the reply was cut off ({stop}).")
        if stop in _CUT_OFF:
            problem = f"was cut off at the length limit of its output or context (stop reason `{stop}`)."
        elif not is_good_ending(stop):
            problem = f"ended early (stop reason `{excerpt(stop)}`)."
        elif not self.text or not self.text.strip():
            problem = f"was empty: its content is {'null' if self.text is None else 'blank'}."
        # The whole text is tried first, since a quote inside the object may itself hold `<think>`.
        elif (data := _object(self.text)) is not None:
            return Answer(data, self.usage, self.read_whole)
        elif not (answer := split_thinking(self.text)[0].strip()):
            problem = "held only thinking, and no answer."
        elif (data := _object(answer)) is not None or (data := _fenced_in_prose(answer)):
            return Answer(data, self.usage, self.read_whole)
        else:
            problem = f"was not one JSON object: {excerpt(answer)}"
        raise UnreadableReplyError(f"the judge's reply {problem}", self.usage)


def _object(text: str) -> dict[str, Any] | None:
    fenced = _FENCED.fullmatch(text.strip())
    try:
        data = json.loads(fenced[1] if fenced else text, strict=False, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _fenced_in_prose(text: str) -> dict[str, Any] | None:
    """The object in a code fence, unless another differs or is broken. One in a sentence may be a quote."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_unambiguous)
    found, is_fenced, end = None, False, 0
    while start := _OBJECT_START.search(text, end):
        try:
            data, end = decoder.raw_decode(text, start.start(2))
        except (ValueError, RecursionError):
            return None
        if found not in (None, data):
            return None
        found = data
        if start[1] and (closing := _CLOSING_FENCE.match(text, end)):
            is_fenced, end = True, closing.end()
    return found if is_fenced else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs) and any(data[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return data
