"""Claude Code: saved sessions, and what `claude -p` prints as stream-json or json."""

import re
from collections.abc import Iterable
from typing import Any

from pytest_replayer.base.errors import status_may_pass
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.parts import add_content
from pytest_replayer.transcripts.claude import claude_events, claude_subagents
from pytest_replayer.transcripts.claude.claude_usage import Spending
from pytest_replayer.transcripts.model import Message
from pytest_replayer.transcripts.speakers import typed_command
from pytest_replayer.transcripts.values import JsonObject, as_object, objects, text_of, word

_INJECTED = ("isMeta", "isSynthetic", "isCompactSummary", "is_compact_summary")
_API_ERRORS = ("isApiErrorMessage", "is_api_error_message", "error")
_TASK_EVENTS = ("system/task_started", "system/task_progress", "system/task_notification")
_REFUSAL = "The user doesn't want to proceed with this tool use."
_NOT_STARTED = ("<tool_use_error>", "Agent type '")
_GO_ON = ("Output token limit hit", "Your response above was cut off")
_COMMAND_OUTPUT = re.compile(r"<local-command-stdout>(.*)</local-command-stdout>", re.DOTALL)
_FORK_LAUNCH = re.compile(r'<forked-skill-launch>[^<]{0,500}?"agentId": ?"([\w-]+)"')
_LIMITS = ("error_max_turns", "error_max_budget_usd")
_NOT_ASKED = (
    "Claude Code took the prompt for one of its own commands, and never asked the model. "
    "Do not begin a prompt with a command's name, such as /status. It printed"
)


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
    session.finish()


class _Session:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._subagents = claude_subagents.Subagents(builder)
        self._spending = Spending()
        self._seen: set[str] = set()
        self._saved_as: str | None = None  # the session's id, if this is a saved one
        self._own_chain: bool | None = None
        self._shows_steps = False
        self._replies_with_calls: set[str] = set()
        self._refused_on_purpose: set[str] = set()
        self._announced_calls: list[str] = []
        self._command = ""  # a slash command that may yet turn out to have gone to the agent
        self._fork: str | None = None  # the id of a prompt that may have gone to a forked skill
        self._last_reply: str | None = None  # its id, while the agent's last step is words
        self._ending: JsonObject = {}  # how the agent's last reply ended
        self._cut: Message | None = None  # words that the agent was told to go on with

    def add(self, event: JsonObject) -> None:
        kind, uuid = word(event.get("type")), word(event.get("uuid"))
        if uuid in self._seen:  # a resumed session writes earlier events again
            return
        if uuid:
            self._seen.add(uuid)
        if "sessionId" in event or "toolUseResult" in event:
            self._saved_as = word(event.get("sessionId"))
        if kind == "system":
            kind = f"system/{word(event.get('subtype'))}"
        if kind in ("user", "assistant"):
            self._add_message(kind, event)
            self.builder.account(claude_events.without_notes(event), claude_events.SPEECH, "an event")
            return
        self.builder.subagent = False
        if kind == "result":
            self._add_result(event)
            self.builder.account(event, claude_events.RESULT, "a result event")
        elif kind in _TASK_EVENTS:
            self._subagents.add_task(event)
            self.builder.account(event, claude_events.TASK, "a task event")
        else:
            self._add_note(kind, event)

    def finish(self) -> None:
        self.builder.subagent = False
        if not self._own_chain and not self.builder.failure:  # a sub-agent's bad end is its caller's affair
            self.builder.account_ending(self._ending)
        if not all(map(self.builder.call_with, self._announced_calls)):
            self.builder.lacks_calls("A tool call began, and no message holds it. Save the whole session.")
        self.builder.unrecorded_calls = not self._shows_steps
        self._subagents.link(self._saved_as)

    def _add_note(self, kind: str, event: JsonObject) -> None:
        if kind == "system/permission_denied":
            self._deny(word(event.get("tool_use_id")))
        elif kind == "system/local_command":
            self._add_command_output(event)
        elif kind == "system/init":
            self._spending.add_init(event)
        elif kind == "cost-state":
            self._spending.add_cost_state(event)
            self.builder.usage = self._spending.total
        elif id := claude_events.announced_call(event):
            self._announced_calls.append(id)
        elif (queued := as_object(event.get("attachment"))).get("type") == "queued_command":
            self._add_message("user", {**event, "message": {"content": queued.get("prompt")}})
        if not claude_events.is_harmless(kind, event):
            self.builder.unread("an event of the type", kind)

    def _add_message(self, role: str, event: JsonObject) -> None:
        builder, message = self.builder, as_object(event.get("message"))
        content, side = message.get("content"), bool(event.get("isSidechain"))
        if self._own_chain is None:  # in a sub-agent's own file, the side chain is the conversation
            self._own_chain = side
        builder.subagent = (side and not self._own_chain) or bool(event.get("parent_tool_use_id"))
        if builder.subagent:
            self._subagents.add_step(event)
        command, self._command = self._command, ""
        if command and (role == "assistant" or (event.get("isMeta") and "Caveat:" not in text_of(content))):
            builder.user(command)  # this slash command went to the agent, unlike /exit or /model
        is_error = any(map(event.get, _API_ERRORS))
        if is_error or message.get("model") == "<synthetic>" or any(map(event.get, _INJECTED)):
            self._add_harness_text(content, is_error=is_error)
        elif role == "assistant":
            self._add_reply(event, message)
        else:
            self._add_prompt(event, content)
        builder.account(message, claude_events.MESSAGE, "a message")

    def _add_harness_text(self, content: Any, *, is_error: bool) -> None:
        builder = self.builder
        if builder.subagent:
            add_content(builder, "system", content)
            return
        was_speaking, self._last_reply = self._last_reply is not None, None
        if is_error:
            self._ending = {"error": text_of(content) or "the model's service failed"}
        if was_speaking and text_of(content).startswith(_GO_ON):
            self._cut = next((m for m in reversed(builder.messages) if m.is_agent and m.text), None)
        else:
            add_content(builder, "system", content)

    def _add_reply(self, event: JsonObject, message: JsonObject) -> None:
        builder, id, content = self.builder, word(message.get("id")), message.get("content")
        self._shows_steps = True
        self._spending.add_reply(id, message, event)
        builder.usage = self._spending.total
        if not builder.subagent and self._last_reply not in (None, id):
            builder.system("The agent was woken again, as by the end of a background task.")
        before = len(builder.messages)
        add_content(builder, "assistant", content)
        uses = _parts(content, "tool_use")
        for use in uses:
            # Each call is an event of its own, and the first may have its result before the second is out.
            if id in self._replies_with_calls and (call := builder.call_with(use.get("id"))):
                call.parallel = True
            if id:
                self._replies_with_calls.add(id)
            if use.get("name") in claude_subagents.TOOLS:
                self._subagents.started(word(use.get("id")))
        if builder.subagent:
            return
        self._last_reply, self._fork = None if uses else id, None
        self._join_cut_words(before)
        if uses:
            self._cut = None
        self._ending = {"stop_reason": "aborted" if event.get("aborted") else message.get("stop_reason")}

    def _join_cut_words(self, start: int) -> None:
        """Put the words from this message on at the end of those that were cut off."""
        rest = next((m for m in self.builder.messages[max(start - 1, 0) :] if self._goes_on(m)), None)
        if self._cut and rest:
            # A reply never starts with a space, though most cuts fall between two words.
            is_new_word = rest.text[0].isupper() and re.search(r"\b[a-z]+\Z", self._cut.text[-40:])
            self._cut.text += f" {rest.text}" if is_new_word else rest.text
            self._cut, rest.text = None, ""

    def _goes_on(self, message: Message) -> bool:
        return message.is_agent and bool(message.text) and message is not self._cut

    def _add_prompt(self, event: JsonObject, content: Any) -> None:
        """A message in the user's role: a person's words, or tools' results."""
        builder, before = self.builder, len(self.builder.messages)
        add_content(builder, "user", content)
        notes = (new.text for new in builder.messages[before:] if new.role == "system")
        self._command = typed_command("".join(notes))
        if not builder.subagent:
            self._last_reply = self._cut = None
            is_command = isinstance(content, str) and content.startswith("/")
            self._fork = word(event.get("promptId")) if is_command else None
        outcome = event.get("toolUseResult", event.get("tool_use_result"))
        for result in _parts(content, "tool_result"):
            self._add_outcome(event, result, as_object(outcome))
        if isinstance(outcome, str) and _REFUSAL in outcome[:100]:
            builder.user(outcome.partition("the user said:\n")[2])

    def _add_outcome(self, event: JsonObject, result: JsonObject, outcome: JsonObject) -> None:
        """What an event says beside a tool's result. A stream and a saved session name it differently."""
        id = word(result.get("tool_use_id"))
        if agent := word(outcome.get("agentId")):
            self._subagents.named(id, agent)
        self._subagents.report(id, outcome.get("totalToolUseCount"))
        notes = objects(event.get("tool_result_meta"), "tool_result_meta")
        note = next((note for note in notes if note.get("id") == id), {})
        refusal = note.get("non_execution_kind") or event.get("toolDenialKind")
        if refusal or text_of(result.get("content")).startswith(_NOT_STARTED):
            self._subagents.never_ran(id)
        decision = as_object(note.get("permission_decision") or event.get("permissionDecision"))
        if refusal and decision.get("decision") == "reject" and (call := self.builder.call_with(id)):
            reason = decision.get("reason_type") or decision.get("reasonType")
            by_rule = refusal == "permission-rule" and reason in ("rule", "subcommandResults")
            call.denied = decision.get("source") == "config" and not by_rule
            if not call.denied:
                self._refused_on_purpose.add(id)

    def _deny(self, id: str) -> None:
        """Mark a call that lacked a permission. One that a rule, a hook or a person forbids is no fault."""
        if id not in self._refused_on_purpose and (call := self.builder.call_with(id)):
            call.denied = call.failed = True

    def _add_command_output(self, event: JsonObject) -> None:
        """A forked skill's answer is saved as the output of the command that ran it."""
        fork, self._fork = self._fork, None
        output = _COMMAND_OUTPUT.fullmatch(content := text_of(event.get("content")))
        if launch := _FORK_LAUNCH.search(content):  # in the background, so the agent gives the answer later
            self._subagents.named(launch[1], launch[1])
        if fork is None or not output or "commandRun" in event or "commandOutcome" in event:
            return
        self._shows_steps = True
        self._subagents.started(fork)
        self._add_closing_words(output[1])

    def _add_result(self, event: JsonObject) -> None:
        builder, subtype = self.builder, word(event.get("subtype"))
        self._spending.add_result(event)
        builder.usage, builder.total_of = self._spending.total, self._spending.total_of
        for denial in objects(event.get("permission_denials"), "permission_denials"):
            if not builder.call_with(id := word(denial.get("tool_use_id"))) and not self._shows_steps:
                builder.call(id, denial.get("tool_name"), denial.get("tool_input"))
                builder.shows_calls = False  # the output `json` lists these calls and no others
            self._deny(id)
        said = text_of(event.get("result") or event.get("structured_output"))
        if event.get("is_error") or subtype != "success":  # an API failure has the subtype `success`
            causes = (subtype if subtype != "success" else "", said, text_of(event.get("errors")))
            status = event.get("api_error_status")
            recurs = subtype in _LIMITS or (isinstance(status, int) and not status_may_pass(status))
            builder.fail(": ".join(filter(None, causes)) or "no reason is given", recurs=recurs)
        elif event.get("num_turns") == 0 and event.get("local_command") != "custom" and not self._shows_steps:
            builder.fail(f"{_NOT_ASKED}: {said}", recurs=True)
        else:
            builder.failure = ""
            if self._last_reply is None:
                self._add_closing_words(said)
            builder.ended(event.get("stop_reason"), "stop_reason")
            if event.get("terminal_reason") != "stop_hook_prevented":  # which comes after the whole answer
                builder.ended(event.get("terminal_reason"), "terminal_reason")

    def _add_closing_words(self, text: str) -> None:
        """Words that no message of the model holds. A forked skill that failed gives its error as such."""
        if text.startswith("API Error"):
            self._ending = {"error": text}
        else:
            self.builder.assistant(text)


def _parts(content: Any, kind: str) -> list[JsonObject]:
    parts = map(as_object, content if isinstance(content, list) else [])
    return [part for part in parts if part.get("type") == kind]
