"""What all readers share: putting words under the right role, and results on the right call."""

from collections import OrderedDict, deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pytest_replayer.transcripts.accounting import Keys, holds_call, labels_in
from pytest_replayer.transcripts.endings import ENDING_KEYS, is_good_ending, is_good_status, waits_for_tools
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.transcripts.speakers import split_injected
from pytest_replayer.transcripts.thinking import split_thinking, written_call
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    beside_text,
    is_flagged,
    parsed,
    text_of,
    word,
)

_MAX_GAPS_IN_A_TURN = 20
_IF_HARMLESS = (
    "If it can hold no tool call, answer or failure, list it in `harmless_names` under [tool.replayer]. "
    "Otherwise upgrade pytest-replayer, or name a reader in `readers`."
)
_SUMMARISED = (
    "Earlier messages were replaced by a summary, and their tool calls went with them. "
    "Turn summarization or compaction off for tests, or read a trace of the run."
)
_WRITTEN_CALL = "A tool call is written as text, with `{}`. Turn on the model server's tool parser."
_LONGEST_NAME = 100


class Link(NamedTuple):
    """Steps that belong in a record, and are kept elsewhere."""

    position: int  # among the messages
    names: list[str]  # paths that their file may have, or ids of `Builder.files_by_id`
    lacking: str  # the gap's text, where there is no such file


class Builder:
    def __init__(self, start: Transcript | None = None, harmless_names: Collection[str] = ()) -> None:
        start = start or Transcript()
        self.harmless_names = harmless_names  # the team's setting
        self.messages, self.usage = start.messages, start.usage
        self.total_of = ""  # as on a `Transcript`
        self.shows_calls = start.shows_calls  # False where even the calls that it has are not all
        self.unrecorded_calls = False  # the record leaves out tool calls that there may have been
        self.subagent = False  # whose messages are being read now
        self.failure = ""  # why the last run ended badly, if the record says that it did
        self.failure_recurs = False  # it was a limit or the set-up, which another run would meet too
        self.labels: dict[str, str] = {}  # as on a `Message`
        self.linked: list[Link] = []
        # For a format that links by id: finds the files of a folder. Their tokens are not in `usage`.
        self.files_by_id: Callable[[Path], dict[str, Path]] | None = None
        self.continued_in = ""  # the file that holds the rest of the conversation
        self.copied = 0  # how many of the first messages repeat those of the file that names this one
        # By id, oldest first: the batch in which calls were made, and those that still lack a result.
        self._waiting: OrderedDict[str, tuple[int, deque[ToolCall]]] = OrderedDict()
        self._batches = 0
        self._open_step: tuple[int, bool] | None = None  # the batch of the last `call`, and whose it was
        self._marks_steps = False  # the record says where each step starts
        self._calls: dict[str, ToolCall] = {}  # the latest under each id
        self._gaps_in_turn: set[tuple[str, str]] = set()
        self._has_begun = False  # the agent has spoken or called
        self._bad_ending = ""  # of the agent's last reply; it is forgotten if the agent goes on

    def transcript(self) -> Transcript:
        self.mark_ending()
        called = {call.name for message in self.messages for call in message.calls}
        for name, key in self.labels.items():
            if self.messages and name not in called and key not in self.harmless_names:
                self.messages[-1].labels[name] = key
        shows_calls = self.shows_calls and (bool(called) or not self.unrecorded_calls)
        return Transcript(self.messages, shows_calls, self.usage, total_of=self.total_of)

    def fail(self, reason: str, *, recurs: bool = False) -> None:
        self.failure, self.failure_recurs = reason, recurs
        self.system(f"The run ended in an error: {reason}")

    def ended(self, reason: Any, key: str) -> None:
        """Take a reply's finish reason or status, found under `key`. Any but a good one is a failure."""
        is_good = is_good_status(reason) if key == "status" else is_good_ending(reason)
        if not (is_good or waits_for_tools(reason) or word(reason) in self.harmless_names):
            self.failure = self._bad_ending = (
                f"the answer is unfinished ({key}: {text_of(reason)[:_LONGEST_NAME]}). "
                "If that is a good ending, list it in `harmless_names` under [tool.replayer]"
            )

    def account_ending(self, reply: JsonObject) -> None:
        """Take all that a reply, which has just been read, says about how it ended."""
        for key in ("status", *ENDING_KEYS):
            if key in reply:
                self.ended(reply[key], key)
        if problem := reply.get("error") or reply.get("incomplete_details"):
            self.failure = self._bad_ending = text_of(as_object(problem).get("message") or problem)
        elif reply.get("is_error") or reply.get("isError") or reply.get("success") is False:
            self.failure = self._bad_ending = "the reply is flagged as failed"

    def mark_ending(self) -> None:
        """At the end of a turn, leave a gap for the rest of an answer that did not end well."""
        if self._bad_ending:
            self._gap("unread", f"The run ended in an error: {self._bad_ending}")
            self._bad_ending = ""

    def account_status(self, result: JsonObject) -> None:
        """Mark a result's status that is known neither as a success nor as a failure."""
        if "status" in result and not (is_good_status(result["status"]) or is_flagged(result)):
            self.unread("a result's status", result["status"])

    def account(self, item: JsonObject, keys: Keys, owner: str) -> None:
        """Mark each unknown key of an item that has just been read. `owner` is as in "a message"."""
        for key in keys.unknown_in(item, self.labels):
            self.unread(f"{owner}'s key", key)

    def unread(self, what: str, name: Any) -> None:
        """Mark something that was not understood: `what` is as in "an event", and `name` is its kind."""
        name = word(name) or "untyped"
        if name not in self.harmless_names:
            self._gap("unread", f"Not understood: {what} `{name[:_LONGEST_NAME]}`. {_IF_HARMLESS}")

    def lacks_calls(self, reason: str) -> None:
        """Mark that tool calls are left out here. The reason is whole sentences, with the remedy."""
        self._gap("calls", reason)

    def lacks_reply(self, reason: str) -> None:
        """Mark that a model's reply, with its words and its calls, is left out here."""
        self._gap("unread", reason)

    def summarised(self) -> None:
        """A summary stands for the earlier messages, which a whole record has before it."""
        if not self._has_begun:
            self.lacks_calls(_SUMMARISED)

    def link(self, path: str) -> None:
        lacking = f"A sub-agent's calls are in {path[:200]}. Copy that file beside this transcript."
        self.linked.append(Link(len(self.messages), [path], lacking))

    def system(self, text: str) -> None:
        if text.strip():
            self.messages.append(Message("system", text, subagent=self.subagent))

    def user(self, *parts: str) -> None:
        self._batches += 1
        split = [split_injected(part) for part in parts]
        self.system("\n".join(harness for _, harness in split if harness))
        if person := "\n".join(person for person, _ in split if person.strip()):
            if not self.subagent:
                self._end_turn()
            self.messages.append(Message("user", person, subagent=self.subagent, spent_before=self.usage))

    def assistant(self, text: str = "", thinking: str = "") -> None:
        if not text and not thinking:
            return
        markup = written_call(text)
        text, inline = split_thinking(text)
        thinking = "\n\n".join(filter(None, (thinking, inline)))
        if not text.strip() and not thinking:
            return
        self._go_on()
        last = self._own_last()
        if last and not last.text and not last.calls and not thinking:
            last.text = text  # the words that its thinking led to
        else:
            self.messages.append(Message("assistant", text, thinking, subagent=self.subagent))
        if markup and markup not in self.harmless_names:
            self._gap("unread", _WRITTEN_CALL.format(markup[:_LONGEST_NAME]))

    def call(self, id: Any, name: Any, arguments: Any) -> ToolCall:
        """A call whose result comes later."""
        call, key = self.finished_call(name, arguments, None), word(id)
        call.unanswered, self._open_step = True, (self._batches, self.subagent)
        # An id that comes again after other talk is a new call's: the old call never got its result.
        if key not in self._waiting or self._waiting[key][0] != self._batches:
            self._waiting[key] = self._batches, deque()
            self._waiting.move_to_end(key)
        self._waiting[key][1].append(call)
        self._calls[key] = call
        return call

    def call_with(self, id: Any) -> ToolCall | None:
        """The latest call that was given to `call` under this id."""
        return self._calls.get(word(id)) if word(id) else None

    def end_step(self) -> None:
        """In a record that marks its steps: the calls that follow were made knowing all results so far."""
        self._marks_steps = True
        self._batches += 1

    def result(self, id: Any, content: Any, *, failed: bool = False, same_step: bool = False) -> None:
        """Give the result to the first call that waits under this id. Without one it stays as a note.

        With `same_step`, the record puts each result beside its call, so only `end_step` tells their order.
        """
        if not (same_step and self._marks_steps):
            self._batches += 1
        key, text = word(id), text_of(content)
        self._account_for_parts(content)
        if key not in self._waiting:
            key = "" if key else self._first_waiting()
        if key not in self._waiting:
            self.system(text)
            if not (self.call_with(id) if word(id) else self._calls):
                self.lacks_calls("A tool's result is recorded without its call. Save the whole conversation.")
            return
        _, calls = self._waiting[key]
        call = calls.popleft()
        call.unanswered = False
        call.result, call.failed = text, call.failed or failed
        if not calls:
            del self._waiting[key]

    def finished_call(self, name: Any, arguments: Any, content: Any, *, failed: bool = False) -> ToolCall:
        """A call that is recorded together with its result."""
        if not word(name):
            raise ValueError("a tool call has no name")
        call = ToolCall(word(name), parsed(arguments), None if content is None else text_of(content), failed)
        self._go_on()
        call.parallel = self._open_step == (self._batches, self.subagent)
        last = self._own_last()
        if last is None or (last.calls and last.calls[-1].result is not None):
            self.messages.append(last := Message("assistant", subagent=self.subagent))
        last.calls.append(call)
        self._account_for_parts(content)
        return call

    def _account_for_parts(self, result: Any) -> None:
        """Only the text of a result's parts is kept. A tool may put any key beside it, but not a call."""
        for rest in beside_text(result):
            holders = [key for key, value in rest.items() if holds_call({key: value})]
            for key in holders or (rest if holds_call(rest) else ()):
                self.unread("a key of a result's part", key)
            for key, value in rest.items():
                self.labels |= labels_in(str(key), value)

    def _go_on(self) -> None:
        """The agent speaks or acts again, as after a retry, so its last reply was not the turn's end."""
        self._has_begun = True
        if self._bad_ending:
            self.failure = self._bad_ending = ""

    def _end_turn(self) -> None:
        if self._bad_ending:
            self.mark_ending()
            self.failure = ""  # that is about the last turn alone
        self._gaps_in_turn.clear()

    def _gap(self, kind: Literal["calls", "unread"], text: str) -> None:
        """Each gap is marked once in a turn, and only the first few of a kind, since one is enough."""
        marked = self._gaps_in_turn
        if (kind, text) not in marked and sum(kind == other for other, _ in marked) < _MAX_GAPS_IN_A_TURN:
            marked.add((kind, text))
            self.messages.append(Message("system", text, subagent=self.subagent, gap=kind))

    def _first_waiting(self) -> str:
        """For a result without an id: the oldest open call of the latest batch. Earlier ones are given up."""
        while self._waiting:
            key, (batch, _) = next(iter(self._waiting.items()))
            latest, _ = next(reversed(self._waiting.values()))
            if batch == latest:
                return key
            del self._waiting[key]
        return ""

    def _own_last(self) -> Message | None:
        for last in reversed(self.messages):
            if not last.gap:
                return last if last.role == "assistant" and last.subagent == self.subagent else None
        return None
