"""The Chat Completions format, and Ollama's own for the one thing that it alone can promise."""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from pytest_replayer.base.errors import LastingError, ServiceError
from pytest_replayer.base.files import digest
from pytest_replayer.base.validation import Validated
from pytest_replayer.llm.base import Question
from pytest_replayer.llm.refusals import BAD_REQUEST
from pytest_replayer.llm.remote import RemoteModel
from pytest_replayer.llm.reply import Reply
from pytest_replayer.transcripts.model import Usage

FIRST_WITH_BREAKPOINTS = (5, 6)  # earlier GPT models refuse them, and cache any shared start unasked
MAX_BREAKPOINTS = 4  # that one request may write

_GPT_VERSION = re.compile(r"\bgpt-(\d)(?:\.(\d+))?(?!\d)", re.IGNORECASE)  # Azure's `gpt-35` is none


class _ContentPart(Validated):
    type: str = "text"
    text: str = ""


class _ChatMessage(Validated):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str | None:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content


class _CompletionChoice(Validated):
    message: _ChatMessage | None = None
    finish_reason: str | None = None


class _Completion(Validated):
    choices: Annotated[list[_CompletionChoice], Field(min_length=1)]
    model: str | None = None
    system_fingerprint: str | None = None


class _OllamaChat(Validated):
    message: _ChatMessage
    done_reason: str = ""


class OpenAIModel(RemoteModel):
    _is_ollama = False
    _has_ollama_api = True
    _answers_as = ""  # the model behind a deployment's name or a gateway's alias
    _takes_breakpoints = True

    def send(self, question: Question, *, constrained: bool) -> Reply:
        # One user message: a server that is short of room drops the earlier of two.
        messages = [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": f"{question.material}\n\n{question.ask}"},
        ]
        schema = question.schema if constrained else None
        if self._is_ollama and (whole := self._ask_ollama(messages, schema)):
            return whole
        body: dict[str, Any] = {"model": self.model}
        if schema:
            wanted = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        completion, usage = self._complete(question, body | {"messages": messages})
        self._answers_as = completion.model or ""
        choice = completion.choices[0]
        if completion.system_fingerprint == "fp_ollama":
            # This endpoint of Ollama's cuts a long prompt without a word, so its reply proves nothing.
            self._is_ollama = True
            if whole := self._ask_ollama(messages, schema):
                return replace(whole, usage=whole.usage + Usage(1, 0, usage.output_tokens))
        message = choice.message or _ChatMessage()
        return Reply(message.text, choice.finish_reason or "", usage, message.refusal or "")

    def _complete(self, question: Question, body: dict[str, Any]) -> tuple[_Completion, Usage]:
        """The completion, asked for with cache breakpoints where the model needs and takes them."""
        if not (self._takes_breakpoints and any(map(_needs_breakpoints, (self.model, self._answers_as)))):
            return self.post("chat/completions", body, _Completion)
        try:
            return self.post("chat/completions", body | _with_breakpoints(question), _Completion)
        except ServiceError as error:
            if isinstance(error, LastingError) or error.status not in BAD_REQUEST:
                raise
        completion = self.post("chat/completions", body, _Completion)
        self._takes_breakpoints = False  # only this answer shows that they were what it refused
        return completion

    def _ask_ollama(self, messages: list[dict[str, str]], schema: dict[str, Any] | None) -> Reply | None:
        """A reply to the whole prompt, or an error. None where a gateway hides Ollama's own API."""
        url = self.endpoint.url("chat/completions").replace("/v1/chat/completions", "/api/chat")
        if not self._has_ollama_api or "/api/chat" not in url:
            return None
        body = {"model": self.model, "stream": False, "truncate": False, "shift": False, "format": schema}
        try:
            chat, usage = self.post(url, body | {"messages": messages}, _OllamaChat)
        except ServiceError as error:
            if error.status not in (401, 403, 404, 405):
                raise
            self._has_ollama_api = False
            return None
        return Reply(chat.message.text, chat.done_reason, usage, read_whole=True)


def _needs_breakpoints(model: str) -> bool:
    version = _GPT_VERSION.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= FIRST_WITH_BREAKPOINTS


def _with_breakpoints(question: Question) -> dict[str, Any]:
    """The fields of a request whose cache is matched after the instructions and after the latest turns."""
    texts = [question.instructions, *question.turns()]
    parts: list[dict[str, Any]] = [{"type": "text", "text": text} for text in texts]
    system, *turns = parts
    for part in (system, *turns[1 - MAX_BREAKPOINTS :]):
        part["prompt_cache_breakpoint"] = {"mode": "explicit"}
    return {
        "prompt_cache_key": digest(texts[:2]),  # sends a conversation's requests to one cache
        "prompt_cache_options": {"mode": "explicit"},  # or each checkbox would be written too, at a price
        "messages": [
            {"role": "system", "content": [system]},
            {"role": "user", "content": [*turns, {"type": "text", "text": f"\n\n{question.ask}"}]},
        ],
    }
