"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.messages import add_content
from pytest_replayer.transcripts.model import Usage
from pytest_replayer.transcripts.values import (
    JsonObject,
    as_object,
    is_flagged,
    objects,
    text_of,
    usage_of,
    word,
)

_ROLES = {"user": "user", "agent": "assistant", "system": "system"}


def recognises(document: JsonObject) -> bool:
    return word(document.get("schema_version")).upper().startswith("ATIF")


def read(builder: Builder, documents: Iterable[JsonObject]) -> None:
    for number, document in enumerate(documents):
        if number and not recognises(document):
            raise ValueError("this follows an ATIF trajectory and is not one")
        spent = _add_trajectory(builder, document)
        builder.continued_in = word(document.get("continued_trajectory_ref"))
        totals = {k.removeprefix("total_"): v for k, v in as_object(document.get("final_metrics")).items()}
        total = usage_of(totals)
        builder.usage += replace(total, requests=spent.requests) if total.tokens else spent


def _add_trajectory(builder: Builder, trajectory: JsonObject) -> Usage:
    embedded = objects(trajectory.get("subagent_trajectories"), "subagent_trajectories")
    waiting = {word(child.get("trajectory_id")) or str(i): child for i, child in enumerate(embedded)}
    spent = Usage()
    for step in objects(trajectory.get("steps"), "steps"):
        spent += usage_of(step.get("metrics"))
        for reference in _add_step(builder, step):
            if child := waiting.pop(word(reference.get("trajectory_id")), None):
                spent += _add_subagent(builder, child)
            elif path := word(reference.get("trajectory_path")):
                builder.link(path)
    return sum((_add_subagent(builder, child) for child in waiting.values()), spent)


def _add_subagent(builder: Builder, trajectory: JsonObject) -> Usage:
    outer, builder.subagent = builder.subagent, True
    spent = _add_trajectory(builder, trajectory)
    builder.subagent = outer
    return spent


def _add_step(builder: Builder, step: JsonObject) -> list[JsonObject]:
    """Gives the step's references to sub-agents."""
    if (role := _ROLES.get(word(step.get("source")))) is None:
        raise ValueError(f"a step's `source` must be one of {', '.join(_ROLES)}")
    builder.assistant(thinking=text_of(step.get("reasoning_content")))
    add_content(builder, role, step.get("message"))
    calls = objects(step.get("tool_calls"), "tool_calls")
    for call in calls:
        builder.call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    references = []
    for result in objects(as_object(step.get("observation")).get("results"), "results"):
        children = objects(result.get("subagent_trajectory_ref"), "subagent_trajectory_ref")
        references += children
        if calls or result.get("source_call_id"):
            failed = is_flagged(result) or is_flagged(as_object(result.get("extra")))
            builder.result(result.get("source_call_id"), result.get("content"), failed=failed)
        else:
            builder.system(text_of(result.get("content")))
            if role == "assistant" and not children:
                builder.unrecorded_calls = True
    return references
