"""The tokens and the cost that an agent or a model reports, under any vendor's names."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pytest_replayer.transcripts.accounting import names, snake_case
from pytest_replayer.transcripts.model import Usage, figure
from pytest_replayer.transcripts.values import JsonObject, as_object

# All keys here are in snake case.
_INPUT = ("input_tokens", "prompt_tokens", "request_tokens", "prompt_token_count", "prompt_eval_count")
_OUTPUT = ("output_tokens", "completion_tokens", "response_tokens", "candidates_token_count", "eval_count")
_TOTAL = ("total_tokens", "total_token_count", "tokens")
_CACHED = ("cached_tokens", "cached_input_tokens", "cache_read_tokens", "cached_content_token_count")
_INPUT_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_DOLLARS = ("cost_usd", "total_cost_usd", "response_cost")
_COST = (*_DOLLARS, "cost", "total_cost", "estimated_cost")
_SURELY_FIGURES = frozenset((*_INPUT, *_DOLLARS, "total_tokens"))
# The keys under which a message or a reply has its figures. HolmesGPT's are `costs`.
_REPORTS = names(
    "usage total_usage token_usage usage_metadata adk_usage_metadata kagent_usage_metadata costs"
)
# Those under which a framework or a gateway keeps notes on a request, so that a `cost` there is its price.
_PROVIDERS = names("response_metadata provider_details provider_metadata openrouter gateway x_groq")
_NOTES = names("metadata meta")
_MAX_DEPTH = 3
_NOTHING = Usage()
_COST_HEADER = "x-litellm-response-cost"


def usage_of(value: Any) -> Usage:
    """An object of figures, as one request."""
    if not (given := _in_snake_case(value)):
        return Usage()
    read = _first(given, "cache_read_input_tokens")
    inputs = _first(given, *_INPUT)
    # Anthropic and Bedrock count the cache apart. A gateway that says `prompt_tokens` has added it in.
    if not given.get("prompt_tokens"):
        inputs += read + _first(given, "cache_creation_input_tokens")
        inputs += _first(given, "cache_write_input_tokens") if "cached_input_tokens" not in given else 0
    # Some leave thinking out of the output, and some give only the total.
    outputs = max(_first(given, *_OUTPUT), _first(given, *_TOTAL) - inputs)
    details = _in_snake_case(next(filter(None, map(given.get, _INPUT_DETAILS)), None))
    cached = read or _first(details, *_CACHED, "cache_read") or _first(given, *_CACHED)
    return Usage(1, int(inputs), int(outputs), int(cached), _cost(given))


def usage_in(holder: Any) -> Usage:
    """What a message or a reply says that it took, wherever in it that stands."""
    return fullest(*_reports(_in_snake_case(holder), "", 0))


def with_header_cost(usage: Usage, headers: Mapping[str, str]) -> Usage:
    """LiteLLM's proxy gives a request's cost in a header."""
    return replace(usage, cost=usage.cost or figure(headers.get(_COST_HEADER)))


def fullest(*reports: Usage) -> Usage:
    """The whole, of reports that each tell of the same work or of a part of it."""
    made = [usage for usage in reports if usage.requests or usage.is_reported]
    if len(made) < 2:
        return made[0] if made else _NOTHING
    return replace(
        max(made, key=lambda usage: (usage.tokens, usage.cached_tokens)),
        requests=max(usage.requests for usage in made),
        cost=max(usage.cost for usage in made),
    )


def _reports(holder: JsonObject, name: str, depth: int) -> Iterator[Usage]:
    # Among other things, a lone `cost` or `tokens` may be something that the agent found out.
    if name in _PROVIDERS or not holder.keys().isdisjoint(_SURELY_FIGURES):
        own = usage_of(holder)
        if own.is_reported:
            yield own
    for key, value in holder.items():
        if key in _REPORTS and (key != "costs" or usage_of(value).tokens):
            yield usage_of(value)
        elif (key in _PROVIDERS or key in _NOTES) and depth < _MAX_DEPTH:
            yield from _reports(_in_snake_case(value), key, depth + 1)


def _cost(given: JsonObject) -> float:
    cost = _first(given, *_COST)
    if given.get("is_byok") is True:  # OpenRouter's `cost` is then only its own fee
        cost += _first(as_object(given.get("cost_details")), "upstream_inference_cost")
    return cost


def _first(given: JsonObject, *keys: str) -> float:
    """The first figure under these keys. One that is broken down into parts has a total among them."""
    for key in keys:
        if key not in given:
            continue
        if isinstance(value := given[key], dict):
            value = value.get("total") or value.get("total_cost")
        if value and (found := figure(value)):
            return found
    return 0


def _in_snake_case(value: Any) -> JsonObject:
    return {snake_case(str(key)): inner for key, inner in as_object(value).items()}
