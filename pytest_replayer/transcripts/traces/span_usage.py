"""The tokens and the cost in a span's attributes."""

from pytest_replayer.transcripts.model import Usage, figure
from pytest_replayer.transcripts.traces.span_attributes import take
from pytest_replayer.transcripts.usage import fullest, usage_of
from pytest_replayer.transcripts.values import JsonObject, as_object, parsed

# Each figure as GenAI, OpenInference and the AI SDK name it, and the cost also as LiteLLM and Logfire do.
_ATTRIBUTES = {
    "input_tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt "
    "ai.usage.inputTokens ai.usage.promptTokens",
    "output_tokens": "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion "
    "ai.usage.outputTokens ai.usage.completionTokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens "
    "llm.token_count.prompt_details.cache_read ai.usage.cachedInputTokens",
    "total_tokens": "gen_ai.usage.total_tokens llm.token_count.total",
    "cost": "gen_ai.usage.cost gen_ai.usage.total_cost llm.cost.total gen_ai.cost.total_cost operation.cost",
}


def take_usage(given: JsonObject) -> Usage:
    figures = {name: take(given, *keys.split()) for name, keys in _ATTRIBUTES.items()}
    return fullest(usage_of(figures), _take_langfuse(given))


def _take_langfuse(given: JsonObject) -> Usage:
    """Langfuse has OpenAI's figures, or else parts of any name that do not overlap."""
    tokens = as_object(parsed(take(given, "langfuse.observation.usage_details")))
    costs = as_object(parsed(take(given, "langfuse.observation.cost_details")))
    if "prompt_tokens" not in tokens:
        tokens = {
            "input_tokens": _sum(tokens, "input"),
            "output_tokens": _sum(tokens, "output"),
            "cached_tokens": _sum(tokens, "cache_read") + _sum(tokens, "cached"),
            "total_tokens": tokens.get("total"),
        }
    return usage_of({**tokens, "cost": figure(costs.get("total")) or _sum(costs, "")})


def _sum(parts: JsonObject, word: str) -> float:
    return sum(figure(value) for name, value in parts.items() if word in name)
