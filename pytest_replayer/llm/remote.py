"""What the wire formats share: faults named by their cause, and a guard against silent cuts."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from pytest_replayer.base.errors import AuthError, LastingError, RecurringError, ServiceError
from pytest_replayer.base.validation import validate
from pytest_replayer.llm.base import Answer, Question
from pytest_replayer.llm.counts import covers, looks_cut
from pytest_replayer.llm.refusals import BAD_REQUEST, ModelEndpoint, lasting_remedy
from pytest_replayer.llm.reply import TIMEOUT_SECONDS, TOO_LONG, ContextError, Reply
from pytest_replayer.transcripts.model import Usage
from pytest_replayer.transcripts.usage import usage_in, with_header_cost

T = TypeVar("T")

_NO_SCHEMAS = re.compile(r"response_format|json_schema|output_config|structured output", re.IGNORECASE)


class RemoteModel(ABC):
    def __init__(
        self, name: str, endpoint: ModelEndpoint, *, address: str, key_variable: str, may_cut: bool
    ) -> None:
        """`may_cut` is false for a vendor, who refuses a prompt that is too long."""
        self.name = self.identity = name
        self.model = name.partition(":")[2]
        self.endpoint = endpoint
        self.address = address
        self.key_variable = key_variable
        self._may_cut = may_cut
        self._counts_truly = True
        self._takes_schema = True

    @abstractmethod
    def send(self, question: Question, *, constrained: bool) -> Reply:
        """One exchange. `constrained` asks the server to hold the reply to the schema."""

    def ask(self, question: Question) -> Answer:
        question = question.showing_schema().masked()
        reply = self._exchange(question)
        tokens = reply.usage.input_tokens
        if self._may_cut and self._counts_truly and looks_cut(question, tokens):
            reply = replace(reply, usage=reply.usage + self._rule_out_cut(question, tokens))
        whole = reply.read_whole or not self._may_cut or (self._counts_truly and covers(question, tokens))
        return replace(reply, read_whole=whole).answer()

    def post(self, path: str, body: dict[str, Any], kind: type[T]) -> tuple[T, Usage]:
        """The response to a request, as `kind`, and what it says that it took."""
        response = self.endpoint.request("POST", path, body, repeatable=True, timeout=TIMEOUT_SECONDS)
        try:
            reply = validate(kind, data := response.json())
        except ValidationError:
            said = response.excerpt
            problem = f"the judge's server sent no model reply: {said}"
            if remedy := lasting_remedy(response):  # some gateways refuse with the status 200
                raise LastingError(f"{problem} {remedy}", body=said) from None
            raise ServiceError(problem, body=said) from None
        return reply, with_header_cost(replace(usage_in(data), requests=1), response.headers)

    def _exchange(self, question: Question) -> Reply:
        constrained = self._takes_schema
        try:
            return self.send(question, constrained=constrained)
        except AuthError as error:
            if error.status == 403 and not self._befalls_any(error, question):  # a firewall, or moderation
                raise RecurringError(f"the judge refused this conversation (403): {error.body}") from None
            raise AuthError(f"{error} Its key comes from {self.key_variable}.", status=error.status) from None
        except LastingError:
            raise
        except ServiceError as error:
            said, status = error.body, error.status
            if status == 413 or (status != 429 and TOO_LONG.search(said)):
                raise ContextError(str(error)) from None
            if not (constrained and status in BAD_REQUEST and _NO_SCHEMAS.search(said)):
                may_last = status in BAD_REQUEST or self.endpoint.is_long_down
                if may_last and self._befalls_any(error, question):
                    raise LastingError(f"{error} The shortest question fares no better.", body=said) from None
                raise
        self._takes_schema = False
        return self._exchange(question)

    def _befalls_any(self, fault: ServiceError, question: Question) -> bool:
        """Whether a fault befalls any question, and so lies with the server and not with the conversation."""
        try:
            self.send(_brief(question), constrained=self._takes_schema)
        except ServiceError as error:
            return error.status == fault.status
        return False

    def _rule_out_cut(self, question: Question, tokens: int) -> Usage:
        """A server cuts if its count does not rise for a longer prompt, and yet falls for a short one.

        A count that is round by chance fails the first test, and one that is made up fails the second.
        """
        longer = self._exchange(replace(question, ask=question.ask + "\n" + "end of input. " * 8))
        if longer.usage.input_tokens != tokens:
            return longer.usage
        short = self._exchange(_brief(question))
        if 0 < short.usage.input_tokens < tokens / 2:
            raise ContextError(f"the server read only {tokens:,} tokens and dropped the rest unannounced.")
        self._counts_truly = False
        return longer.usage + short.usage


def _brief(question: Question) -> Question:
    return replace(question, instructions="Reply in JSON.", material="", ask="Be brief.")
