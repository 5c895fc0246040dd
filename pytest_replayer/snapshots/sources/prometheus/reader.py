"""Reading raw samples from the real system, through its query API alone."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.masking import excerpt
from pytest_replayer.snapshots.sources.prometheus import staleness
from pytest_replayer.snapshots.sources.prometheus.kept import (
    Engine,
    Labels,
    Series,
    SeriesId,
    joined,
    series_id,
)
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher, written
from pytest_replayer.snapshots.sources.prometheus.times import HOUR, duration, in_seconds

MAX_SERIES = 10_000  # of one selector
MAX_SAMPLES = 10_000_000  # of one selector

_SERIES_HOURS = 2000 * HOUR  # in one request: about half a million samples, or 15 MB
_URL_REMEDY = "Its `url` must be all that comes before /api/v1."
_PASSING = (408, 429, 502, 503, 504)
_MAX_STEPS = 10_000  # Prometheus refuses a range query of over 11,000


@dataclass
class Selection:
    read: Read
    series: list[Series] = field(default_factory=list)
    histograms: list[Labels] = field(default_factory=list)


@dataclass
class Reader:
    """Each method raises ServiceError if the system gives no answer, or only part of one."""

    endpoint: Endpoint
    headers: dict[str, str]  # the agent's, which may hold its credentials and its tenant
    timeout: float

    def get(self, path: str, **parameters: str) -> Any:
        target = f"/api/v1/{path}?{urlencode(parameters)}"
        response = self.endpoint.forward("GET", target, b"", self.headers, timeout=self.timeout)
        if response.status_code == 404:
            raise ServiceError(f"{self.endpoint.describe(response)} {_URL_REMEDY}")
        if not response.is_success:
            raise self.endpoint.refusal(response)
        reply = response.json()
        if not isinstance(reply, dict) or reply.get("status") != "success" or "data" not in reply:
            raise ServiceError(
                f"{self.endpoint.service} did not answer as Prometheus does. {_URL_REMEDY} "
                f"It said: {response.excerpt}"
            )
        is_too_many = path == "series" and len(reply["data"]) > MAX_SERIES  # the warning is of our `limit`
        if not is_too_many and (reply.get("warnings") or reply.get("isPartial")):
            said = excerpt(reply.get("warnings", "isPartial"))
            raise ServiceError(f"{self.endpoint.service} may have sent only part of the data: {said}")
        return reply["data"]

    def engine(self) -> Engine:
        engine, flags = Engine(includes_start=self.includes_start()), self._flags()
        engine.is_prometheus = "storage.tsdb.path" in flags
        with suppress(LookupError, ValueError):
            engine.lookback = duration(flags["query.lookback-delta"]) or engine.lookback
        for found in self.get("query", query="idelta(vector(time())[2h:])", time="7200")["result"]:
            engine.subquery_step = round(float(found["value"][1]) * 1000)
        return engine

    def _flags(self) -> dict[str, str]:
        """Gateways and other systems may lack this page. An outage must not pass for that."""
        response = self.endpoint.forward(
            "GET", "/api/v1/status/flags", b"", self.headers, timeout=self.timeout
        )
        if response.status_code in _PASSING:
            raise self.endpoint.refusal(response)
        with suppress(ServiceError, LookupError, TypeError, ValueError):
            return dict(response.json()["data"])
        return {}

    def includes_start(self) -> bool:
        """It is tried, since some builds state no version."""
        found = self.get("query", query="count_over_time(vector(1)[1m:1m])", time="60")["result"]
        return [each["value"][1] for each in found] == ["2"]

    def has_sample(self, labels: Labels, time: int) -> bool:
        selector = written(Matcher(name, "=", value) for name, value in labels.items())
        return bool(self.get("query", query=f"{selector}[1s]", time=in_seconds(time))["result"])

    def select(self, read: Read, lookback: int) -> Selection:
        selector = written(read.selector)
        asked = {"match[]": selector, "start": in_seconds(read.start), "end": in_seconds(read.end)}
        count = len(self.get("series", **asked, limit=str(MAX_SERIES + 1)))
        if count > MAX_SERIES:
            raise ServiceError(f"it selects over {MAX_SERIES:,} series, the limit.")
        length = _SERIES_HOURS // max(count, 1)
        pieces, histograms = self._samples(read, length)
        series = [Series.of(dict(name), *joined(pieces.pop(name))) for name in sorted(pieces)]
        gaps = staleness.Gaps(series, read.end, lookback)
        if gaps.step:
            steps = min(length // staleness.USUAL_INTERVAL, _MAX_STEPS)  # as many as there were samples
            aligned = read._replace(start=read.start - read.start % gaps.step)  # or a cache would move them
            for start, end in _slices(aligned, steps * gaps.step):
                if gaps.any_within(start, end):
                    times = {"start": in_seconds(start), "end": in_seconds(end), "step": f"{gaps.step}ms"}
                    gaps.compare(start, end, self.get("query_range", query=selector, **times)["result"])
        return Selection(read, gaps.marked(), histograms)

    def _samples(self, read: Read, length: int) -> tuple[dict[SeriesId, list[Series]], list[Labels]]:
        pieces: dict[SeriesId, list[Series]] = {}
        histograms: dict[SeriesId, Labels] = {}
        count = 0
        for start, end in _slices(read, length):
            # Whether a range includes its start depends on the version, so it is asked for a little more.
            query = f"{written(read.selector)}[{math.ceil((end - start + 1) / 1000)}s]"
            for found in self.get("query", query=query, time=in_seconds(end))["result"]:
                name, samples = series_id(found["metric"]), found.get("values", [])
                if found.get("histograms"):
                    histograms[name] = found["metric"]
                if samples := [sample for sample in samples if sample[0] * 1000 > start - 0.5]:
                    times = [round(time * 1000) for time, _ in samples]
                    pieces.setdefault(name, []).append(Series.of({}, times, (value for _, value in samples)))
                    count += len(samples)
            if count > MAX_SAMPLES:
                raise ServiceError(f"it selects over {MAX_SAMPLES:,} samples, the limit.")
        return pieces, list(histograms.values())


def _slices(read: Read, length: int) -> Iterator[tuple[int, int]]:
    for start in range(read.start, read.end + 1, length):
        yield start, min(start + length - 1, read.end)
