"""The tokens and the cost that a record of Claude Code reports."""

from dataclasses import replace
from typing import Any

from pytest_replayer.transcripts.model import Usage, figure
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import JsonObject, as_object


class Spending:
    """The figures of the result events where there are any, since only those count every sub-agent."""

    def __init__(self) -> None:
        self._settled = Usage()
        self._replies: dict[str, Usage] = {}  # by id, since each block of a reply repeats the counts
        self._in_replies = Usage()  # their sum
        self._running_total = Usage()
        self._saved_cost = 0.0

    @property
    def total(self) -> Usage:
        total = self._settled + self._in_replies
        return replace(total, cost=total.cost or self._saved_cost)

    def add_reply(self, id: str, message: JsonObject, event: JsonObject) -> None:
        if "usage" in message:
            id = id or str(len(self._replies))
            others = self._in_replies.since(self._replies.get(id, Usage()))
            self._replies[id] = replace(usage_of(message["usage"]), cost=figure(event.get("costUSD")))
            self._in_replies = others + self._replies[id]

    def add_cost_state(self, event: JsonObject) -> None:
        """A saved session has no results, but notes its cost so far."""
        self._saved_cost = max(self._saved_cost, figure(event.get("totalCostUSD")))

    def add_result(self, event: JsonObject) -> None:
        earlier, total = self._running_total, _of_all_models(event.get("modelUsage"))
        self._running_total = replace(total, cost=figure(event.get("total_cost_usd")) or total.cost)
        if "model_usage_since_last_result" in event:  # the running total includes a resumed session's past
            spent = _of_all_models(event["model_usage_since_last_result"])
        else:
            spent = self._running_total.since(earlier)
        if not total.tokens:
            main = usage_of(event["usage"]) if event.get("usage") else self._in_replies
            spent = replace(main, cost=spent.cost)
        self._settled += replace(spent, requests=len(self._replies) or min(spent.tokens, 1))
        self._replies, self._in_replies = {}, Usage()


def _of_all_models(by_model: Any) -> Usage:
    return sum(map(usage_of, as_object(by_model).values()), Usage())
