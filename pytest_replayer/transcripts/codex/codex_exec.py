"""The events that `codex exec --json` prints."""

from dataclasses import replace

from pytest_replayer.transcripts.accounting import Keys
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.messages import add_entry
from pytest_replayer.transcripts.codex import codex_steps
from pytest_replayer.transcripts.model import ToolCall, Usage
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import JsonObject, as_object, text_of, word

KINDS = (
    *("thread.started", "turn.started", "turn.completed", "turn.failed", "error"),
    *("item.started", "item.updated", "item.completed"),
)

_EVENT = Keys("type item error message", "usage")
_WORDS = Keys("type id text phase", "delivery")
_NOTE = Keys("type id", "items message")
_NOTES = ("todo_list", "error")  # an item `error` is a warning, and the turn goes on
_ONLY_MANAGES_AGENTS = ("wait", "wait_agent", "close_agent", "list_agents", "interrupt_agent")
_CHILD_UNSEEN = "`codex exec --json` leaves out a sub-agent's calls. The saved rollouts have them."


class ExecEvents:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._running: dict[str, ToolCall] = {}  # a call that outlasts its turn is never completed
        self._last_call: ToolCall | None = None
        self._totals: dict[str, Usage] = {}  # by thread
        self._spoke_last = False
        self._unfinished = ""  # why the turn has failed, should the output end here

    def add(self, event: JsonObject) -> None:
        builder, kind = self._builder, event["type"]
        if kind.startswith("item."):
            self._add_item(as_object(event.get("item")), done=kind == "item.completed")
        elif kind == "thread.started":
            builder.total_of = word(event.get("thread_id"))
        elif kind == "turn.started":
            self._unfinished = "the output ends before its turn does"
        elif kind == "error":  # Codex may yet reconnect
            self._unfinished = text_of(event.get("message")) or "the turn failed"
        elif kind == "turn.completed":
            self._add_total(usage_of(event.get("usage")))
            self._unfinished = ""
        elif kind == "turn.failed":
            builder.fail(text_of(as_object(event.get("error")).get("message")) or "the turn failed")
            self._unfinished = ""
        builder.account(event, _EVENT, "an event")

    def finish(self) -> None:
        if self._unfinished:
            self._builder.account_ending({"error": self._unfinished})

    def _add_total(self, total: Usage) -> None:
        """A turn ends with the total of its thread, which a resumed one carries on."""
        thread = self._builder.total_of
        spent = total.since(self._totals.get(thread, Usage()))
        self._builder.usage += replace(spent, requests=total.requests)
        self._totals[thread] = total

    def _add_item(self, item: JsonObject, *, done: bool) -> None:
        builder, kind = self._builder, codex_steps.kind_of(item)
        if kind in ("agent_message", "reasoning"):
            if done:
                self._add_words(item, is_thought=kind == "reasoning")
            builder.account(item, _WORDS, "an item")
        elif kind in codex_steps.CALLS:
            self._add_call(item, done=done)
            builder.account(item, codex_steps.CALL, "a call")
            if kind.startswith("collab") and item.get("tool") not in _ONLY_MANAGES_AGENTS:
                builder.lacks_calls(_CHILD_UNSEEN)
        elif kind in _NOTES:
            builder.account(item, _NOTE, "an item")
        else:
            builder.unread("an item of the type", item.get("type"))

    def _add_words(self, item: JsonObject, *, is_thought: bool) -> None:
        if is_thought:
            self._builder.assistant(thinking=text_of(item.get("text")))
            return
        if self._spoke_last:  # a sub-agent's report, or a call that is not shown, came in between
            self._builder.system("The agent went on.")
        add_entry(
            self._builder, {"role": "assistant", "content": item.get("text"), "phase": item.get("phase")}
        )
        self._spoke_last = True

    def _add_call(self, item: JsonObject, *, done: bool) -> None:
        id = word(item.get("id"))
        if (call := self._running.pop(id, None)) is None:
            call = self._builder.finished_call(codex_steps.name_of(item), None, None)
            call.parallel = bool(self._last_call and self._last_call.unanswered)
            self._last_call, self._spoke_last = call, False
        call.arguments, call.unanswered = codex_steps.arguments_of(item), not done
        if done:
            call.result = codex_steps.result_of(item)
            codex_steps.mark_outcome(call, item)
            self._builder.account_status(item)
        else:
            self._running[id] = call
