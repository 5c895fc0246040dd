"""Exchanges without their secrets."""

import json
from dataclasses import replace
from typing import Any

from pytest_replayer.base.masking import learn, mask, mask_data
from pytest_replayer.snapshots.encoded import with_decoded
from pytest_replayer.snapshots.records import Exchange, Json
from pytest_replayer.snapshots.requests import request_key, with_prompt_values


def masked_exchanges(exchanges: list[Exchange]) -> tuple[list[Exchange], list[Exchange]]:
    """Those that can be stored, and those that only a secret tells apart, whose replies would be mixed."""
    parts = [part for exchange in exchanges for part in (exchange.request, *exchange.replies)]
    decoded: dict[str, str] = {}
    with_decoded(parts, lambda text: decoded.setdefault(text, text))
    masker = learn([*parts, *decoded])

    def masked(part: Json) -> Any:
        if decoded and (inner := with_decoded(part, mask)) != part:
            return _still_json(inner, mask_data(inner))
        return _still_json(part, masker.data(part))

    alike: dict[tuple[str, str], list[Exchange]] = {}
    for exchange in exchanges:
        safe = replace(
            exchange, request=masked(exchange.request), replies=list(map(masked, exchange.replies))
        )
        key = with_prompt_values(request_key(safe.request), safe.from_prompt)
        alike.setdefault((safe.source, key), []).append(safe)
    kept, ambiguous = [], []
    for first, *others in alike.values():
        if all(other.replies == first.replies for other in others):
            kept.append(first)
        else:
            ambiguous.append(first)
    return kept, ambiguous


def _still_json(real: Any, masked: Any) -> Any:
    """A mask in place of a number leaves text that the agent cannot parse. Such text is masked as data."""
    if masked == real:
        return masked
    if isinstance(real, dict) and isinstance(masked, dict) and len(real) == len(masked):
        return dict(zip(masked, map(_still_json, real.values(), masked.values()), strict=True))
    if isinstance(real, list) and isinstance(masked, list):
        return list(map(_still_json, real, masked))
    if isinstance(real, str) and (data := _parsed(real)) and not _parsed(masked):
        return json.dumps(mask_data(data), ensure_ascii=False)
    if isinstance(real, str) and real.count("\n") == masked.count("\n") > 0:  # JSON Lines
        return "\n".join(map(_still_json, real.split("\n"), masked.split("\n")))
    return masked


def _parsed(text: str) -> Any:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict | list) else None
