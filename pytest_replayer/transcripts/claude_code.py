"""Claude Code: saved sessions, and what `claude -p` prints as stream-json or json."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.messages import add_content
from pytest_replayer.transcripts.model import Usage
from pytest_replayer.transcripts.speakers import typed_command
from pytest_replayer.transcripts.values import JsonObject, as_object, text_of, usage_of, word

_INJECTED = ("isMeta", "isSynthetic", "isCompactSummary", "isApiErrorMessage")
_REFUSAL = "The user doesn't want to proceed with this tool use."


def recognises(event: JsonObject) -> bool:
    kind = event.get("type")
    if kind in ("user", "assistant"):
        return isinstance(event.get("message"), dict)
    if kind in ("system", "result"):
        return "subtype" in event
    return kind == "file-history-snapshot" or (kind == "summary" and "leafUuid" in event)


def read(builder: Builder, events: Iterable[JsonObject]) -> None:
    session = _Session(builder)
    for event in events:
        session.add(event)
    builder.usage = sum(session.spent.values(), builder.usage)
    builder.unrecorded_calls = not session.shows_steps


class _Session:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.spent: dict[str, Usage] = {}  # by message, since each of its blocks repeats the counts
        self.shows_steps = False
        self._seen: set[str] = set()
        self._own_chain: bool | None = None
        self._command = ""
        self._last_words = ""

    def add(self, event: JsonObject) -> None:
        kind, uuid = event.get("type"), word(event.get("uuid"))
        if uuid in self._seen:  # a resumed session writes earlier events again
            return
        if uuid:
            self._seen.add(uuid)
        if kind in ("user", "assistant"):
            self._add_message(kind, event)
        elif kind == "result":
            self._add_result(event)
        elif (queued := as_object(event.get("attachment"))).get("type") == "queued_command":
            self._add_message("user", {**event, "message": {"content": queued.get("prompt")}})

    def _add_message(self, role: str, event: JsonObject) -> None:
        builder, message = self.builder, as_object(event.get("message"))
        content, side = message.get("content"), bool(event.get("isSidechain"))
        if self._own_chain is None:  # in a sub-agent's own file, the side chain is the conversation
            self._own_chain = side
        builder.subagent = (side and not self._own_chain) or bool(event.get("parent_tool_use_id"))
        command, self._command = self._command, ""
        if command and (role == "assistant" or (event.get("isMeta") and "Caveat:" not in text_of(content))):
            builder.user(command)  # this slash command went to the agent, unlike /exit or /model
        if message.get("model") == "<synthetic>" or any(map(event.get, _INJECTED)):
            role = "system"
        before = len(builder.messages)
        add_content(builder, role, content)
        if role == "assistant":
            self.shows_steps = True
            if "usage" in message:
                self.spent[word(message.get("id")) or str(len(self.spent))] = usage_of(message["usage"])
            if builder.messages and builder.messages[-1].is_agent:
                self._last_words = builder.messages[-1].text
        elif role == "user":
            notes = (new.text for new in builder.messages[before:] if new.role == "system")
            self._command = typed_command("".join(notes))
            self._add_outcome(event)

    def _add_outcome(self, event: JsonObject) -> None:
        """What a saved session says about a tool's result."""
        outcome = event.get("toolUseResult")
        if agent := word(as_object(outcome).get("agentId")):
            name = f"agent-{agent}.jsonl"
            self.builder.link(f"{word(event.get('sessionId'))}/subagents/{name}", name)
        elif isinstance(outcome, str) and _REFUSAL in outcome[:100]:
            self.builder.user(outcome.partition("the user said:\n")[2])

    def _add_result(self, event: JsonObject) -> None:
        builder, subtype = self.builder, word(event.get("subtype"))
        builder.subagent = False
        if total := event.get("usage"):
            builder.usage += replace(usage_of(total), requests=len(self.spent) or 1)
            self.spent.clear()
        said = text_of(event.get("result") or event.get("structured_output"))
        if event.get("is_error") or subtype.startswith("error"):  # an API failure has the subtype `success`
            causes = (subtype if subtype != "success" else "", said, text_of(event.get("errors")))
            builder.fail(": ".join(filter(None, causes)) or "no reason is given")
        else:
            builder.failure = ""
            if not self._last_words:
                builder.assistant(said)
        self._last_words = ""
