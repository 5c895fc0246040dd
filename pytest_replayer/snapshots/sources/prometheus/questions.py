"""The requests of Prometheus's API that samples can answer."""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

from pytest_replayer.snapshots.sources.listener import HttpRequest
from pytest_replayer.snapshots.sources.prometheus import promql
from pytest_replayer.snapshots.sources.prometheus.times import DAY, MINUTE, SECOND, api_time, in_seconds

FORM = {"content-type": "application/x-www-form-urlencoded"}

_INSTANT, _RANGE = "/api/v1/query", "/api/v1/query_range"
_LOOK_UP = re.compile(r"/api/v1/(?:series|labels|label/(?P<label>[\w:][\w:.-]*)/values)", re.ASCII)
# Any other may change what is selected, as `namespace` does at a proxy.
_UNDERSTOOD = {"query", "time", "start", "end", "step", "match[]", "limit", "timeout", "stats"}


@dataclass
class Question:
    """A query or a look-up, whether it came by GET or by POST."""

    path: str
    parameters: list[tuple[str, str]]

    @classmethod
    def of(cls, asked: HttpRequest) -> "Question | None":
        path, _, query = asked.target.partition("?")
        is_known = path in (_INSTANT, _RANGE) or _LOOK_UP.fullmatch(path)
        methods = ("GET",) if path.endswith("/values") else ("GET", "POST")
        if asked.method not in methods or not is_known:
            return None
        is_form = asked.headers.get("content-type", "").lower().startswith(FORM["content-type"])
        if asked.body and not (is_form and asked.method == "POST"):
            return None
        try:  # the body's come first, as Prometheus has them
            return cls(path, parse_qsl(f"{asked.body.decode()}&{query}", errors="strict"))
        except UnicodeError:
            return None

    def sent_as(self, asked: HttpRequest, method: str) -> HttpRequest:
        encoded = urlencode(self.parameters)
        if method == "POST":
            headers = asked.headers | FORM
            return replace(asked, method=method, target=self.path, headers=headers, body=encoded.encode())
        return replace(asked, method=method, target=f"{self.path}?{encoded}", body=b"")

    def without(self, names: Collection[str]) -> "Question":
        return Question(self.path, [pair for pair in self.parameters if pair[0] not in names])

    def asked_at(self, at: int, before: int) -> "Question":
        """The question with the times that it leaves out, as if it were now `at`."""
        if (length := self._length_until_now()) and self.path not in (_INSTANT, _RANGE):
            # A tool's "last hour". It would be another on each replay, and the reply shows no times.
            times = [("start", in_seconds(at - length)), ("end", in_seconds(at))]
            return Question(self.path, self.without(["start", "end"]).parameters + times)
        defaults = {}
        if self.path == _INSTANT:
            defaults = {"time": at}
        elif self._all("match[]"):
            defaults = {"start": at - before, "end": at}
        added = [(name, in_seconds(moment)) for name, moment in defaults.items() if not self._all(name)]
        return Question(self.path, self.parameters + added)

    @property
    def query(self) -> str:
        return self._first("query")

    @property
    def label(self) -> str:
        """The label whose values it looks up, if it does."""
        found = _LOOK_UP.fullmatch(self.path)
        return (found["label"] or "") if found else ""

    @property
    def last_time(self) -> int | None:
        with suppress(ValueError):
            return api_time(self._first("time" if self.path == _INSTANT else "end"))
        return None

    def reads(self, lookback: int, ignore: Collection[str]) -> list[promql.Read]:
        """Raises ValueError, with the reason, if that cannot be told."""
        if unknown := {name for name, _ in self.parameters} - _UNDERSTOOD - set(ignore):
            raise ValueError(f"it has the parameter `{min(unknown)}`, which is not in the source's `ignore`")
        is_query = self.path in (_INSTANT, _RANGE)
        if not is_query and not self._all("match[]"):
            raise ValueError("a look-up without `match[]` is about every series")
        names = ("time", "time") if self.path == _INSTANT else ("start", "end")
        start, end = (api_time(self._first(name)) for name in names)
        if not is_query:
            return [promql.Read(promql.read_selector(text), start, end) for text in self._all("match[]")]
        return promql.reads(self.query, start, end, lookback)

    def _length_until_now(self) -> int:
        """From `start` to `end`, if that is a few whole minutes or hours that end at this moment."""
        with suppress(ValueError):
            start, end = api_time(self._first("start")), api_time(self._first("end"))
            length = round((end - start) / MINUTE) * MINUTE
            is_now = abs(end - time.time() * SECOND) < MINUTE
            if is_now and 0 < length <= DAY and abs(end - start - length) <= SECOND:
                return length
        return 0

    def _all(self, name: str) -> list[str]:
        return [value for key, value in self.parameters if key == name]

    def _first(self, name: str) -> str:
        return next(iter(self._all(name)), "")
