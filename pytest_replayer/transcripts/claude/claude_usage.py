"""The tokens and the cost that a record of Claude Code reports."""

import re
from dataclasses import replace
from typing import Any

from pytest_replayer.transcripts.model import Usage, figure
from pytest_replayer.transcripts.usage import usage_of
from pytest_replayer.transcripts.values import JsonObject, as_object, word

_CARRIES_TOTALS_ON = [2, 1, 277]  # from this version, a resumed session's totals include its past
_OWN_SHARE = "model_usage_since_last_result"  # which later versions give too


class Spending:
    """The figures of the result events where there are any, since only those count every sub-agent."""

    def __init__(self) -> None:
        self._settled = Usage()
        self._replies: dict[str, Usage] = {}  # by id, since each block of a reply repeats the counts
        self._in_replies = Usage()  # their sum
        self._running_total = Usage()
        self._saved_cost = 0.0
        self._version: list[int] = []
        self.total_of = ""  # as on a `Transcript`

    @property
    def total(self) -> Usage:
        total = self._settled + self._in_replies
        return total if total.cost or not self._saved_cost else replace(total, cost=self._saved_cost)

    def add_reply(self, id: str, message: JsonObject, event: JsonObject) -> None:
        if "usage" not in message:
            return
        id, spent = id or str(len(self._replies)), usage_of(message["usage"])
        if cost := figure(event.get("costUSD", 0)):
            spent = replace(spent, cost=cost)
        if id in self._replies:
            self._in_replies = self._in_replies.since(self._replies[id])
        self._replies[id] = spent
        self._in_replies += spent

    def add_init(self, event: JsonObject) -> None:
        self._version = [int(part) for part in re.findall(r"\d{1,9}", word(event.get("claude_code_version")))]

    def add_cost_state(self, event: JsonObject) -> None:
        """A saved session has no results, but notes its cost so far."""
        self._saved_cost = max(self._saved_cost, figure(event.get("totalCostUSD")))

    def add_result(self, event: JsonObject) -> None:
        earlier, total = self._running_total, _of_all_models(event.get("modelUsage"))
        self._running_total = replace(total, cost=figure(event.get("total_cost_usd")) or total.cost)
        if _OWN_SHARE in event:
            spent = _of_all_models(event[_OWN_SHARE])
        else:
            spent = self._running_total.since(earlier)
            if total.tokens and self._version >= _CARRIES_TOTALS_ON:
                self.total_of = word(event.get("session_id"))
        if not total.tokens:
            main = usage_of(event["usage"]) if event.get("usage") else self._in_replies
            spent = replace(main, cost=spent.cost)
        self._settled += replace(spent, requests=len(self._replies) or min(spent.tokens, 1))
        self._replies, self._in_replies = {}, Usage()


def _of_all_models(by_model: Any) -> Usage:
    return sum(map(usage_of, as_object(by_model).values()), Usage())
