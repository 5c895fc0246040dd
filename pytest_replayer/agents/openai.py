"""An agent behind a Chat Completions endpoint. The server keeps nothing, so each request has the history."""

import json
from typing import Any
from urllib.parse import urlsplit

from pytest_replayer.agents import turns
from pytest_replayer.agents.base import ConversationAdapter
from pytest_replayer.agents.history import user_message
from pytest_replayer.agents.openai_stream import MALFORMED, assemble, is_stream, lost_turn, turn_so_far
from pytest_replayer.base.errors import RecurringError, ServiceError
from pytest_replayer.base.http import Endpoint, Response
from pytest_replayer.base.masking import excerpt, learn, mask
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.snapshots.current import with_addresses
from pytest_replayer.transcripts.accounting import holds_call
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat import envelopes
from pytest_replayer.transcripts.endings import waits_for_tools
from pytest_replayer.transcripts.model import Transcript, Usage, answer_of
from pytest_replayer.transcripts.prepare import prepared
from pytest_replayer.transcripts.usage import fullest, with_header_cost
from pytest_replayer.transcripts.values import JsonObject

# The protocol requires a model's name. A server that is one agent ignores it.
DEFAULT_MODEL = "default"
_PATH = "/chat/completions"
_WANTS_TOOLS = "the agent asks us to run a tool. It must run its own tools, and reply with its answer."
# What the commonest bad endings mean. Any other is named as it stands.
_EXPLAINED = {
    "length": "the agent's answer was cut off at its token limit (finish_reason: length).",
    "content_filter": "a content filter stopped the agent's answer (finish_reason: content_filter).",
}


class ChatAgent:
    def __init__(self, headers: dict[str, str], profile: Profile, settings: Settings) -> None:
        self.settings = settings
        self.endpoint, self.profile = Endpoint("the agent", profile.url, headers), profile
        self.path = "" if urlsplit(profile.url).path.rstrip("/").endswith(_PATH) else _PATH

    def start(self, title: str) -> "ChatConversation":
        return ChatConversation(self)

    def complete(self, endpoint: Endpoint, history: list[dict[str, str]]) -> Response:
        profile = self.profile
        body: dict[str, Any] = {"model": profile.model or DEFAULT_MODEL}
        if profile.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= with_addresses(profile.body)
        body["messages"] = [*body.get("messages", []), *history]
        try:
            return endpoint.request("POST", self.path, body, repeatable=False, timeout=profile.timeout)
        except ServiceError as error:
            if error.status in (400, 404, 422) and body["model"] == DEFAULT_MODEL and "model" in error.body:
                error.args = (f"{error} Name the `model` in a profile.",)
            raise


class ChatConversation(ConversationAdapter):
    def __init__(self, agent: ChatAgent) -> None:
        self._agent, self._endpoint = agent, agent.endpoint.for_conversation(with_addresses)
        self._history: list[dict[str, str]] = []
        self._showed_calls = False

    def send(self, text: str) -> Transcript:
        history = [*self._history, user_message(text)]
        response = None
        try:
            response = self._agent.complete(self._endpoint, history)
            reply, said = _read(response, self._agent.settings)
        except ServiceError as error:
            error.turn = error.turn or turn_so_far(response.content if response else error.received)
            raise
        self._history = [*history, {"role": "assistant", "content": said}]
        if any(message.calls for message in reply.messages):
            self._showed_calls = True
        shown = self._agent.profile.shows_calls
        return Transcript(reply.messages, self._showed_calls if shown is None else shown, reply.usage)


def _read(response: Response, settings: Settings) -> tuple[Transcript, str]:
    """The turn in a reply, and the agent's words in it, which go into the history."""
    try:
        return _read_completion(response, settings)
    except MALFORMED:
        raise ServiceError(f"the agent's reply is not a chat completion: {response.excerpt}") from None


def _read_completion(response: Response, settings: Settings) -> tuple[Transcript, str]:
    text, builder = response.text, Builder(harmless_names=settings.harmless_names)
    messages, completion = assemble(text, builder) if is_stream(text) else _split(json.loads(text))
    reason = completion["choices"][0].get("finish_reason")
    if refusal := messages[-1].get("refusal"):
        error = ServiceError(f"the agent refused: {excerpt(refusal)}")
        raise turns.with_turn(error, lost_turn(messages, builder.usage))
    streamed, builder.usage = builder.usage, Usage()
    if not builder.failure:
        envelopes.read(builder, [*messages, completion])
    spent = with_header_cost(fullest(streamed, builder.usage), response.headers)
    if builder.failure:
        learn([messages])
        problem = f"the agent's turn ended badly: {mask(builder.failure)}."
        error = ServiceError(_EXPLAINED.get(str(reason).lower(), problem))
        raise turns.with_turn(error, lost_turn(messages, spent))
    reply = builder.transcript()
    reply.messages, reply.usage = turns.after(turns.NO_ECHO, reply.messages), spent
    spoken = prepared(reply, settings).messages
    by_tool = any(message.via for message in spoken)
    if waits_for_tools(reason) and not by_tool:
        raise turns.with_turn(RecurringError(_WANTS_TOOLS), reply)
    if by_tool and not is_stream(text):  # the words beside an answer tool's call are narration
        reply.messages.sort(key=lambda message: bool(message.calls))
        spoken.sort(key=lambda message: bool(message.via))
    if not waits_for_tools(reason) and all(call.unanswered for call in reply.calls):
        for call in reply.calls:  # the protocol has no place for results: the server lists what it ran
            call.unanswered = call.parallel = False
    if not answer_of(spoken):
        raise turns.with_turn(turns.no_answer(reply.messages), reply)
    return reply, "\n\n".join(message.text for message in spoken if message.is_agent and message.text)


def _split(completion: JsonObject) -> tuple[list[JsonObject], JsonObject]:
    """The chat messages of a completion that was not streamed, and the rest of it."""
    if completion.get("error"):
        raise ServiceError(f"the agent reports an error: {excerpt(completion['error'])}")
    choice = completion["choices"][0]
    message = {**choice["message"], "role": "assistant"}
    rest = {**completion, "choices": [{**choice, "message": {}}]}
    if holds_call(others := completion["choices"][1:]):  # perhaps the agent's steps, and no alternatives
        rest["further_choices"] = others
    if waits_for_tools(choice.get("finish_reason")):
        return [message], rest
    # A finished reply that lists calls reports what the server ran on the way to its answer.
    ran = {key: message.pop(key, None) for key in ("tool_calls", "function_call")}
    return [{"role": "assistant", **ran}, message], rest
