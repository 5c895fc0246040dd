"""Lists of messages, bare or inside a request, a response or another object."""

from collections.abc import Collection, Iterable
from typing import Any

from pytest_replayer.transcripts.accounting import LABELS, Keys, labels_in, names
from pytest_replayer.transcripts.builder import Builder
from pytest_replayer.transcripts.chat.langchain import take_graph_ending
from pytest_replayer.transcripts.chat.messages import add_assistant, add_entry, is_entry
from pytest_replayer.transcripts.chat.parts import add_content
from pytest_replayer.transcripts.endings import ENDING_KEYS
from pytest_replayer.transcripts.model import answer_of
from pytest_replayer.transcripts.thinking import split_thinking
from pytest_replayer.transcripts.usage import fullest, usage_in
from pytest_replayer.transcripts.values import (
    FLAGS,
    JsonObject,
    as_object,
    is_flagged,
    objects,
    word,
)

_LISTS = ("messages", "input", "output", "items")
_REQUEST = (
    "tools tool_choice functions function_call parallel_tool_calls toolConfig mcp_servers response_format "
    "text stream stream_options store background include truncation reasoning reasoning_effort thinking "
    "verbosity stop stop_sequences logprobs logit_bias modalities audio image prediction web_search_options "
    "options format think keep_alive chat_template_kwargs extra_body extra_headers stream_mode betas speed "
    "inference_geo cache_control prompt_cache_key prompt_cache_options prompt_cache_retention "
    "safety_identifier conversation container context_management output_config inferenceConfig "
    "guardrailConfig outputConfig requestMetadata additionalModelRequestFields "
    "additionalModelResponseFieldPaths promptVariables performanceConfig request system instructions prompt "
    "question query input"
)
_RESPONSE = (
    "model provider sid "
    "type object kind usage service_tier serviceTier system_fingerprint moderation billing access_programs "
    "tool_usage prompt_cache_diagnostics input_transformations prompt_filter_results prompt_logprobs "
    "prompt_token_ids kv_transfer_params citations search_results x_groq timings ResponseMetadata "
    "additionalModelResponseFields vertex_ai_grounding_metadata vertex_ai_url_context_metadata "
    "vertex_ai_safety_results vertex_ai_citation_metadata has_more structured_response is_last_step config "
    "parent_config checkpoint parent_checkpoint todos follow_up_actions"
)
# A benchmark's labels say what should have been called, and how the run was scored.
_BENCHMARK = names("messages expected_actions expected_outputs passed task")
_ENVELOPE = Keys(
    " ".join((FLAGS, "incomplete_details", *ENDING_KEYS)),
    f"{LABELS} {_REQUEST} {_RESPONSE} task expected_actions expected_outputs",
    is_open=True,
)
_CHOICE = Keys(
    " ".join(("message", FLAGS, *ENDING_KEYS)),
    "index logprobs token_ids matched_stop native_finish_reason content_filter_results "
    "content_filter_offsets provider_specific_fields",
)


def recognises(item: JsonObject) -> bool:
    return is_entry(item) or _is_envelope(item)


def read(builder: Builder, items: Iterable[JsonObject]) -> None:
    has_conversation = False
    for item in items:
        if "role" in item or not _is_envelope(item):
            add_entry(builder, item)
            continue
        if "messages" in item:
            if has_conversation:
                raise ValueError("a second conversation starts here. Put each in a file of its own")
            has_conversation = True
        _add_envelope(builder, item)


def account_for_rest(builder: Builder, envelope: JsonObject, taken: Collection[str], start: int = 0) -> None:
    """Account for what stands beside the messages, which were `taken` and begin at the builder's `start`."""
    messages = builder.messages[start:]
    said = {message.text.strip() for message in messages if message.role != "system"}
    said.add(answer_of(messages).strip())
    rest = {
        key: value
        for key, value in envelope.items()
        if key not in taken and not (isinstance(value, str) and split_thinking(value)[0].strip() in said)
    }
    if _apply_listed_calls(builder, rest.get("tool_calls"), start):
        del rest["tool_calls"]
    if _is_scored_run(envelope):
        rest.pop("expected_actions", None)
    elif "task" in rest:
        builder.labels |= labels_in("task", rest["task"])
    take_graph_ending(builder, rest)
    builder.account(rest, _ENVELOPE, "the reply")
    builder.account_ending(envelope)


def _is_scored_run(envelope: JsonObject) -> bool:
    """Whether this is a benchmark's record, whose expected actions have the shape of calls and are none."""
    actions = envelope.get("expected_actions")
    if not (envelope.keys() >= _BENCHMARK and isinstance(actions, list)):
        return False
    return all(as_object(action).keys() == {"name", "kwargs"} for action in actions)


def _is_envelope(item: JsonObject) -> bool:
    return (
        _has_choices(item)
        or _has_converse_output(item)
        or any(_holds_entries(item.get(key)) for key in _LISTS)
    )


def _has_choices(item: JsonObject) -> bool:
    return (
        isinstance(choices := item.get("choices"), list)
        and bool(choices)
        and "message" in as_object(choices[0])
    )


def _has_converse_output(item: JsonObject) -> bool:
    return is_entry(as_object(as_object(item.get("output")).get("message")))


def _holds_entries(value: object) -> bool:
    return isinstance(value, list) and any(is_entry(as_object(entry)) for entry in value)


def _add_envelope(builder: Builder, envelope: JsonObject) -> None:
    start, spent_before = len(builder.messages), builder.usage
    taken = [key for key in _LISTS if _holds_entries(envelope.get(key))]
    add_content(builder, "system", envelope.get("system"))
    if not envelope.get("system") and isinstance(envelope.get("instructions"), str):
        builder.system(envelope["instructions"])
    if isinstance(prompt := envelope.get("input"), str) and "messages" not in envelope:
        builder.user(prompt)
    for key in taken:
        for entry in objects(envelope[key], key):
            add_entry(builder, entry)
    if _has_choices(envelope):
        _add_choices(builder, objects(envelope["choices"], "choices"))
        taken.append("choices")
    if _has_converse_output(envelope):
        builder.unrecorded_calls = not builder.messages  # a response alone has only the last step
        add_entry(builder, envelope["output"]["message"])
        account_for_rest(builder, envelope["output"], ["message"], start)
        taken.append("output")
    account_for_rest(builder, envelope, taken, start)
    # Where the messages have figures too, the envelope sums them up.
    builder.usage = spent_before + fullest(builder.usage.since(spent_before), usage_in(envelope))


def _add_choices(builder: Builder, choices: list[JsonObject]) -> None:
    choice = choices[0]  # further ones are alternatives
    add_assistant(builder, as_object(choice.get("message")))
    for each in choices:
        builder.account(each, _CHOICE, "a choice")
    # Beside a finish reason, vLLM's `stop_reason` is the text or the token that the model stopped at.
    builder.account_ending({**choice, "stop_reason": None} if choice.get("finish_reason") else choice)


def _apply_listed_calls(builder: Builder, listed: Any, start: int) -> bool:
    """Whether the list repeats calls that were read. HolmesGPT adds one, and flags failures only there."""
    if not isinstance(listed, list):
        return False
    names = {call.name for message in builder.messages[start:] for call in message.calls}
    for entry in map(as_object, listed):
        name = word(
            entry.get("tool_name") or entry.get("name") or as_object(entry.get("function")).get("name")
        )
        if name not in names:
            return False
        if call := builder.call_with(entry.get("tool_call_id") or entry.get("id")):
            call.failed = call.failed or is_flagged(entry) or is_flagged(as_object(entry.get("result")))
    return True
