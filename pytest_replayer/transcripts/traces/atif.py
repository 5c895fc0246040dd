"""The Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterable
from dataclasses import replace

from pytest_replayer.transcripts.accounting import Keys, calls_within
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.parts import add_content
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import (
    FLAGS,
    JsonObject,
    as_object,
    is_flagged,
    objects,
    text_of,
    word,
)

_ROLES = {"user": "user", "agent": "assistant", "system": "system"}

_TRAJECTORY = Keys(
    "schema_version steps subagent_trajectories continued_trajectory_ref final_metrics", "agent notes extra"
)
_STEP = Keys(
    "source message reasoning_content tool_calls observation metrics is_copied_context",
    "model_name reasoning_effort extra",
)
_CALL = Keys("tool_call_id function_name arguments", "extra")
_OBSERVATION = Keys("results", "extra")
_RESULT = Keys(f"source_call_id content subagent_trajectory_ref {FLAGS}", "extra")
_REFERENCE = Keys("trajectory_id session_id trajectory_path", "extra")

_NO_CALLS = (
    "A step has an observation, and not the tool call that gave it. Export the trajectory with `tool_calls`."
)
_NO_SUBAGENT = (
    "The sub-agent `{}` is not among `subagent_trajectories`, and has no `trajectory_path`. "
    "Export the trajectory with its sub-agents."
)
_COPIED = "The steps above were copied from an earlier trajectory."


def recognises(document: JsonObject) -> bool:
    return word(document.get("schema_version")).upper().startswith("ATIF")


def read(builder: Builder, documents: Iterable[JsonObject]) -> None:
    reader = _TrajectoryReader(builder)
    for number, document in enumerate(documents):
        if number and not recognises(document):
            raise ValueError("this follows an ATIF trajectory and is not one")
        before = builder.usage
        reader.add_trajectory(document)
        builder.continued_in = word(document.get("continued_trajectory_ref"))
        totals = {k.removeprefix("total_"): v for k, v in as_object(document.get("final_metrics")).items()}
        spent, total = builder.usage.since(before), usage_of(totals)
        whole = total if total.tokens else spent
        builder.usage = before + replace(whole, requests=spent.requests, cost=total.cost or spent.cost)


class _TrajectoryReader:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._steps: list[JsonObject] = []  # those read since a copy was last looked up
        self._seen: set[str] = set()
        self._has_prompt = False

    def add_trajectory(self, trajectory: JsonObject) -> None:
        builder = self.builder
        embedded = objects(trajectory.get("subagent_trajectories"), "subagent_trajectories")
        waiting = dict(enumerate(embedded))
        places = {
            word(child.get(key)): i for key in ("session_id", "trajectory_id") for i, child in waiting.items()
        }
        awaits_summary = False
        only_copies = not builder.messages
        for step in objects(trajectory.get("steps"), "steps"):
            is_copy = bool(step.get("is_copied_context"))
            if only_copies and not is_copy:
                only_copies = False
                self._end_copies()
            if is_copy and self._was_read(step):
                continue
            if not is_copy:
                builder.usage += usage_of(step.get("metrics"))
            self._add_step(step, from_harness=awaits_summary or (is_copy and self._has_prompt))
            awaits_summary = _awaits_summary(step)
            for reference in self._add_results(step):
                name = word(reference.get("trajectory_id") or reference.get("session_id"))
                path = word(reference.get("trajectory_path"))
                if name and name in places and (reference.get("trajectory_id") or not path):
                    self._add_subagent(waiting.pop(places[name], {}))
                elif path:
                    builder.link(path)
                else:
                    builder.lacks_calls(_NO_SUBAGENT.format(name[:200]))
        if only_copies:
            self._end_copies()
        builder.account(trajectory, _TRAJECTORY, "a trajectory")
        for child in waiting.values():
            self._add_subagent(child)

    def _add_subagent(self, trajectory: JsonObject) -> None:
        outer, self.builder.subagent = self.builder.subagent, True
        self.add_trajectory(trajectory)
        if rest := word(trajectory.get("continued_trajectory_ref")):
            self.builder.link(rest)
        self.builder.subagent = outer

    def _end_copies(self) -> None:
        if self.builder.messages:
            self.builder.system(_COPIED)
            self.builder.copied = len(self.builder.messages)

    def _was_read(self, copy: JsonObject) -> bool:
        self._seen.update(map(_content_of, self._steps))
        self._steps.clear()
        return _content_of(copy) in self._seen

    def _add_step(self, step: JsonObject, *, from_harness: bool) -> None:
        builder = self.builder
        if (role := _ROLES.get(word(step.get("source")))) is None:
            raise ValueError(f"a step's `source` must be one of {', '.join(_ROLES)}")
        if not step.get("is_copied_context"):
            self._steps.append(step)
        builder.assistant(thinking=text_of(step.get("reasoning_content")))
        add_content(builder, "system" if role == "user" and from_harness else role, step.get("message"))
        self._has_prompt = self._has_prompt or role == "user"
        calls = objects(step.get("tool_calls"), "tool_calls")
        for number, call in enumerate(calls):
            made = builder.call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
            made.parallel = number > 0
            builder.account(_without_repeats(call, [call]), _CALL, "a call")
        builder.account(_without_repeats(step, calls), _STEP, "a step")

    def _add_results(self, step: JsonObject) -> list[JsonObject]:
        """Add a step's observation, and give its references to sub-agents."""
        builder, observation = self.builder, as_object(step.get("observation"))
        if step.get("observation") and not observation:
            builder.unread("a step's key", "observation")
        builder.account(observation, _OBSERVATION, "an observation")
        calls, results = step.get("tool_calls") or [], objects(observation.get("results"), "results")
        if len(results) == 1 and not results[0].get("source_call_id"):
            for call in calls:  # one screen of a terminal answers all of a step's commands
                if made := builder.call_with(call.get("tool_call_id")):
                    made.unanswered = False
        references = []
        for result in results:
            children = objects(result.get("subagent_trajectory_ref"), "subagent_trajectory_ref")
            references += children
            if calls or result.get("source_call_id"):
                failed = is_flagged(result) or is_flagged(as_object(result.get("extra")))
                builder.result(result.get("source_call_id"), result.get("content"), failed=failed)
            else:
                builder.system(text_of(result.get("content")))
                if step["source"] == "agent" and not children:
                    builder.lacks_calls(_NO_CALLS)
            builder.account_status(result)
            builder.account(_without_repeats(result, calls), _RESULT, "a result")
        for reference in references:
            builder.account(reference, _REFERENCE, "a reference")
        return references


def _without_repeats(item: JsonObject, calls: list[JsonObject]) -> JsonObject:
    """The item, without an `extra` that holds the agent's own record of these calls and of no other."""
    named = {name for name, _ in calls_within(item.get("extra"))}
    if named and named <= {word(call.get("function_name")) for call in calls}:
        return {**item, "extra": None}
    return item


def _content_of(step: JsonObject) -> str:
    """What a step and its copy have in common."""
    calls = objects(step.get("tool_calls"), "tool_calls")
    made = [(call.get("function_name"), call.get("arguments")) for call in calls]
    return json.dumps([step.get("source"), step.get("message") or "", made], sort_keys=True, default=str)


def _awaits_summary(step: JsonObject) -> bool:
    """Whether the step replaces the context and does not say by what, so that the next step does."""
    boundary = as_object(as_object(step.get("extra")).get("context_management")).get("boundary")
    results = objects(as_object(step.get("observation")).get("results"), "results")
    return boundary == "replace" and bool(results) and not any(result.get("content") for result in results)
