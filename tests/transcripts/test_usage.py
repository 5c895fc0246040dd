"""Tokens and cost, as each format reports them."""

import json
import os
import random
from pathlib import Path

import pytest

from pytest_replayer import Usage, read_transcript

ASKED = {"role": "user", "content": "Why?"}
SAID = {"role": "assistant", "content": "The disk is full."}
OPENAI = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 60}}
HOLMES = {"prompt_tokens": 100, "completion_tokens": 20, "cached_tokens": 60, "total_cost": 0.5}


def spent(record):
    usage = read_transcript(record).usage
    return usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cost


def with_usage(usage):
    return {"messages": [ASKED, SAID], "usage": usage}


def trace(*attributes):
    """Spans, each inside the one before it. The last is a request."""
    said = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Why?"}
    said |= {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "The disk is full."}
    spans = [
        {"traceId": "t", "spanId": f"s{i + 1}", "parentSpanId": f"s{i}", "name": "step", "attributes": given}
        for i, given in enumerate([*attributes[:-1], attributes[-1] | said])
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def claude_result(turns, **more):
    def models(n):
        counts = {"inputTokens": 40 * n, "cacheReadInputTokens": 60 * n, "outputTokens": 20 * n}
        return {"m": counts | {"costUSD": 0.5 * n}}

    result = {"type": "result", "subtype": "success", "session_id": "s", "result": "The disk is full."}
    since = {"model_usage_since_last_result": models(1)} if more.get("resumed") else {}
    return result | {"total_cost_usd": 0.5 * turns, "modelUsage": models(turns)} | since


OPENINFERENCE = {
    "llm.token_count.prompt": 100,
    "llm.token_count.completion": 20,
    "llm.token_count.prompt_details.cache_read": 60,
}
SAME_WORK = {
    "OpenRouter": with_usage(OPENAI | {"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}}),
    "OpenRouter with one's own key": with_usage(
        OPENAI | {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}
    ),
    "a cost in parts": with_usage(OPENAI | {"cost": {"request_cost": 0.1, "total_cost": 0.5}}),
    "LiteLLM for Anthropic": with_usage(OPENAI | {"cache_read_input_tokens": 60, "cost": "0.5"}),
    "Anthropic": with_usage(
        {"input_tokens": 30, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 60}
        | {"output_tokens": 20, "cost_usd": 0.5}
    ),
    "Bedrock": with_usage(
        {"inputTokens": 30, "cacheWriteInputTokens": 10, "cacheReadInputTokens": 60}
        | {"outputTokens": 20, "totalTokens": 120, "cost": 0.5}
    ),
    "thinking only in the total": with_usage(
        OPENAI | {"completion_tokens": 5, "total_tokens": 120, "cost": 0.5}
    ),
    "AI SDK": {
        "response": {"messages": [ASKED, SAID]},
        "usage": {"inputTokens": 7, "outputTokens": 1},
        "totalUsage": {"inputTokens": 100, "outputTokens": 20, "cachedInputTokens": 60},
        "providerMetadata": {"gateway": {"cost": "0.5"}},
    },
    "a total over its messages": {
        "messages": [ASKED, SAID | {"usage": OPENAI}],
        "usage": OPENAI | {"cost": 0.5},
    },
    "HolmesGPT's file": {"messages": [ASKED, SAID]} | HOLMES,
    "HolmesGPT's server": {
        "conversation_history": [ASKED, SAID],
        "metadata": {"costs": HOLMES, "usage": {"prompt_tokens": 7, "completion_tokens": 1}},
    },
    "LangChain": [
        {"type": "human", "content": "Why?"},
        {
            "type": "ai",
            "content": "The disk is full.",
            "usage_metadata": {"input_tokens": 100, "output_tokens": 20}
            | {"input_token_details": {"cache_read": 60}},
            "response_metadata": {"token_usage": OPENAI | {"cost": 0.5}},
        },
    ],
    "pydantic-ai": [
        {
            "kind": "response",
            "parts": [{"part_kind": "text", "content": "The disk is full."}],
            "usage": {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 60},
            "provider_details": {"cost": 0.5},
        }
    ],
    "Claude Code": [claude_result(1)],
    "Claude Code, resumed": [claude_result(3, resumed=True)],
    "a session of Claude Code": [
        {"type": "user", "sessionId": "s", "uuid": "1", "message": ASKED},
        {"type": "assistant", "sessionId": "s", "uuid": "2", "message": SAID | {"id": "m", "usage": OPENAI}},
        {"type": "cost-state", "sessionId": "s", "totalCostUSD": 0.2},
        {"type": "cost-state", "sessionId": "s", "totalCostUSD": 0.5},
    ],
    "ATIF": {
        "schema_version": "ATIF-v1.4",
        "steps": [{"source": "agent", "message": "The disk is full.", "metrics": {"cost_usd": 0.5}}],
        "final_metrics": {
            "total_prompt_tokens": 100,
            "total_completion_tokens": 20,
            "total_cached_tokens": 60,
        },
    },
    "spans that repeat a total": trace(*[OPENINFERENCE | {"llm.cost.total": 0.5}] * 3),
    "a cost only on the outer span": trace({"operation.cost": 0.5}, OPENINFERENCE),
    "Langfuse": trace(
        {
            "langfuse.observation.usage_details": '{"input": 40, "input_cached_tokens": 60, "output": 20}',
            "langfuse.observation.cost_details": '{"input": 0.25, "output": 0.25}',
        }
    ),
}


@pytest.mark.parametrize("name", SAME_WORK)
def test_the_same_work_counts_the_same_in_each_format(name):
    assert spent(SAME_WORK[name]) == (100, 20, 60, 0.5)


def test_running_totals_count_once():
    assert spent([claude_result(1), claude_result(2)]) == (200, 40, 120, 1.0)
    turns = [
        [
            {"type": "thread.started", "thread_id": thread},
            {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "Disk."}},
            {"type": "turn.completed", "usage": {"input_tokens": tokens}},
        ]
        for thread, tokens in (("a", 100), ("a", 250), ("b", 300))
    ]
    assert spent([event for turn in turns for event in turn]) == (550, 0, 0, 0)


def test_a_cost_that_the_agent_found_is_not_its_own():
    assert spent({"messages": [ASKED, SAID], "cost": 1200, "costs": {"total_cost": 9}}) == (0, 0, 0, 0)


def test_what_is_no_figure_is_not_reported():
    bad = [-1, float("nan"), float("inf"), 1e300, 10**400, "many", "NaN", "-3", True, None, [1], {"a": 1}]
    keys = ("prompt_tokens", "inputTokens", "total_tokens", "cached_tokens", "cost", "prompt_tokens_details")
    chance = random.Random(0)
    for _ in range(40):
        usage = {key: chance.choice(bad) for key in keys} | {"completion_tokens": 20.0}
        assert spent(with_usage(usage)) == (0, 20, 0, 0), usage
    for value in bad:
        assert json.dumps(vars(Usage(*[value] * 5))) == json.dumps(vars(Usage()))


@pytest.mark.skipif("REPLAYER_CORPUS" not in os.environ, reason="needs REPLAYER_CORPUS")
def test_real_records_give_the_cost_that_they_state():
    folder = Path(os.environ["REPLAYER_CORPUS"]) / "transcripts"
    for name in ("list_files", "subagent_compute"):
        path = folder / "claude-stream-json" / f"{name}.jsonl"
        events = map(json.loads, path.read_text("utf-8").splitlines())
        assert spent(path)[3] == pytest.approx(sum(event.get("total_cost_usd", 0) for event in events))
    assert spent(folder / "atif" / "terminus.json") == (2252, 160, 0, 0.00723)
