"""Codex: saved rollouts, which wrap Responses items, and the events of `codex exec --json`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pytest_replayer.transcripts.accounting import Keys, holds_call, names
from pytest_replayer.transcripts.builder import Builder, Link
from pytest_replayer.transcripts.chat.messages import add_entry
from pytest_replayer.transcripts.codex import codex_exec, codex_steps
from pytest_replayer.transcripts.codex.codex_scripts import Scripts
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    number,
    objects,
    parsed,
    text_of,
    word,
)

_LINE = Keys("type payload", "metadata")
_PASSTHROUGH = "internal_chat_message_metadata_passthrough"
_LETTER = Keys("type id content", "author recipient")
_COMPLETED = Keys("type item")
# Lines, response items, events and completed items that hold no step, or repeat a response item.
_HARMLESS = names(
    """session_meta turn_context world_state token_usage_record dynamic_tools_updated security_risk_score
    id_allocation inter_agent_communication inter_agent_communication_metadata
    ghost_snapshot context_compaction compaction_summary
    token_count task_started turn_started task_complete turn_complete error sub_agent_activity
    turn_aborted thread_settings_applied thread_name_updated thread_goal_updated
    thread_rolled_back session_configured context_compacted undo_completed user_message agent_message
    agent_reasoning agent_reasoning_raw_content entered_review_mode exited_review_mode web_search_end
    image_generation_end warning deprecation_notice stream_error model_reroute guardian_assessment turn_diff
    plan_update reasoning plan hook_prompt function_call_output"""
)
# How earlier versions say that a call has ended.
_CALL_ENDS = (
    *("exec_command_end", "mcp_tool_call_end", "patch_apply_end", "view_image_tool_call"),
    *("dynamic_tool_call_request", "dynamic_tool_call_response", "collab_agent_spawn_end"),
    *("collab_agent_interaction_end", "collab_waiting_end", "collab_close_end", "collab_resume_end"),
)
_SERVER_CALLS = ("web_search", "image_generation")  # outside a script, a response item follows
_THREAD_ID_LENGTH = 36
_NO_CHILD = "A sub-agent's calls are in its own rollout, which is not beside this one. Copy it there."


def recognises(line: JsonObject) -> bool:
    kind = line.get("type")
    return kind in ("thread.started", "item.completed") or (
        kind in ("session_meta", "response_item") and "payload" in line
    )


def read(builder: Builder, lines: Iterable[JsonObject]) -> None:
    printed, saved = codex_exec.ExecEvents(builder), _Rollout(builder)
    for line in lines:
        if line.get("type") in codex_exec.KINDS:
            printed.add(line)
        else:
            saved.add(line)
    printed.finish()
    saved.finish()


class _Rollout:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._scripts = builder, Scripts(builder)
        self._own_start = 0  # a sub-agent's file begins with a copy of its parent's conversation
        self._records_items = False
        self._error: object = None  # with which the last turn ended
        self._spawns: dict[str, Link] = {}  # by the id of the call

    def add(self, line: JsonObject) -> None:
        builder, kind, payload = self._builder, word(line.get("type")), as_object(line.get("payload"))
        if number(line.get("ordinal")) < self._own_start:
            return
        if kind == "response_item":
            self._add_response_item(payload, line)
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "compacted":
            builder.system(text_of(payload.get("message")))
        elif kind == "session_meta" and "subagent_history_start_ordinal" in payload:
            self._own_start = number(payload["subagent_history_start_ordinal"])
        else:
            self._pass_over("a line", kind, payload)
        builder.account(line, _LINE, "a line")

    def finish(self) -> None:
        self._builder.account_ending({"error": self._error})
        self._scripts.finish(records_items=self._records_items)
        for id, link in self._spawns.items():
            call = self._builder.call_with(id)
            reply = as_object(parsed(call.result)) if call else {}
            link.names.append(word(reply.get("agent_id")))
            if any(link.names) or reply or not call or call.unanswered:  # a refusal is plain text
                self._builder.linked.append(link)
        self._builder.files_by_id = _files_by_id

    def _pass_over(self, what: str, kind: str, item: JsonObject) -> None:
        if kind not in _HARMLESS or holds_call(item):
            self._builder.unread(f"{what} of the type", kind)

    def _add_response_item(self, payload: JsonObject, line: JsonObject) -> None:
        builder, kind = self._builder, word(payload.get("type"))
        item = {key: value for key, value in payload.items() if key not in (_PASSTHROUGH, "end_turn")}
        if holds_call(notes := as_object(payload.get(_PASSTHROUGH))):
            builder.unread("an item's key", _PASSTHROUGH)
        if kind == "agent_message":  # from another agent of the team
            builder.system(text_of(item.get("content")))
            builder.account(item, _LETTER, "an item")
        elif kind in ("ghost_snapshot", "context_compaction", "compaction_summary"):
            self._pass_over("an item", kind, item)
        elif item.get("role") == "user" and _is_from_harness(notes):
            add_entry(builder, item | {"role": "system"})
        else:
            add_entry(builder, item)
        call = builder.call_with(id := word(item.get("call_id")))
        if call and kind == "custom_tool_call" and call.name == "exec":
            self._scripts.add(call, line.get("timestamp"))
        elif call and kind == "function_call" and call.name == "spawn_agent":
            self._spawn(id)

    def _add_event(self, event: JsonObject) -> None:
        builder, kind = self._builder, word(event.get("type"))
        if kind == "item_completed":
            self._records_items = True
            self._add_completed(as_object(event.get("item")), event)
            builder.account(event, _COMPLETED, "an event")
        elif kind not in _CALL_ENDS:
            self._add_progress(kind, event)
            self._pass_over("an event", kind, event)
        elif call := builder.call_with(event.get("call_id")):
            codex_steps.mark_outcome(call, event)
        elif event.get("source") != "user_shell":
            builder.lacks_calls(f"A call is recorded only as the event `{kind}`.")

    def _add_progress(self, kind: str, event: JsonObject) -> None:
        builder = self._builder
        if kind == "token_count":
            total = usage_of(as_object(event.get("info")).get("total_token_usage"))
            if total.tokens > builder.usage.tokens:
                builder.usage = replace(total, requests=builder.usage.requests + 1)
        elif kind in ("task_complete", "turn_complete", "error"):
            self._error = event.get("error") or event.get("message") or self._error
        elif kind in ("task_started", "turn_started"):
            self._error = None

    def _add_completed(self, item: JsonObject, event: JsonObject) -> None:
        builder, kind, id = self._builder, codex_steps.kind_of(item), word(item.get("id"))
        if kind == "sub_agent_activity" and item.get("kind") == "started":
            self._spawn(id).names.append(word(item.get("agent_thread_id")))
        if kind not in codex_steps.CALLS:
            self._pass_over("an item", kind, item)
            return
        builder.account(item, codex_steps.CALL, "a call")
        if item.get("source") == "user_shell" or (kind in _SERVER_CALLS and not id.startswith("exec-")):
            return
        call = builder.call_with(id) or self._scripts.add_record(item, event.get("started_at_ms"))
        if call is None:
            name, arguments = codex_steps.name_of(item), codex_steps.arguments_of(item)
            call = builder.finished_call(name, arguments, codex_steps.result_of(item))
        codex_steps.mark_outcome(call, item)
        builder.account_status(item)
        if item.get("tool") == "spawn_agent" and isinstance(threads := item.get("receiver_thread_ids"), list):
            self._spawn(id).names.extend(map(word, threads))

    def _spawn(self, id: str) -> Link:
        return self._spawns.setdefault(id, Link(len(self._builder.messages), [], _NO_CHILD))


def _is_from_harness(notes: JsonObject) -> bool:
    """Whether Codex says of a message in the user's role that it wrote each part itself."""
    parts = objects(notes.get("content_item_metadata"), "content_item_metadata")
    sources = [as_object(part.get("provenance")).get("type") for part in parts]
    return bool(sources) and all(source in ("harness", "skills", "tool") for source in sources)


def _files_by_id(folder: Path) -> dict[str, Path]:
    """The rollouts in a folder, by their thread's id, with which each name ends."""
    return {path.stem[-_THREAD_ID_LENGTH:]: path for path in folder.glob("rollout-*.jsonl")}
