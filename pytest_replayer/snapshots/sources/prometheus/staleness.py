"""Recovering the marks with which Prometheus ends a series whose target or pod has gone.

No query returns them, and without them a dead pod would be counted for five more minutes. They show in
that a range query lacks the series after its last sample, sooner than the lookback explains.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from operator import sub
from statistics import median_low
from typing import Any

from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Series, SeriesId, series_id
from pytest_replayer.snapshots.sources.prometheus.times import SECOND

USUAL_INTERVAL = 15 * SECOND  # between scrapes

_FINEST_STEP = SECOND // 10
_COMMON_INTERVALS = (USUAL_INTERVAL, 30 * SECOND, 60 * SECOND)


@dataclass
class _Gapped:
    """A series with room for a mark between `start` and `end`."""

    series: Series
    interval: int  # between its samples, which is many scrapes if it shows only now and then
    start: int
    end: int
    marks: dict[int, int] = field(default_factory=dict)  # by the sample that each follows

    def mark(self, sample: int, seen: int, missed: int) -> None:
        """The mark has the time of the scrape that missed the series: after `seen`, and by `missed`."""
        due = (sample + interval for interval in (self.interval, *_COMMON_INTERVALS))
        self.marks.setdefault(sample, next((time for time in due if seen < time <= missed), missed))


class Gaps:
    """Give `compare` the range queries of `step` in the order of time, and then take the series `marked`."""

    def __init__(self, series: list[Series], end: int, lookback: int) -> None:
        self._series, self._lookback = series, lookback
        self._gapped: dict[SeriesId, _Gapped] = {}
        for each in series:
            times, _ = each.samples()
            interval = median_low(map(sub, times[1:], times)) if len(times) > 1 else USUAL_INTERVAL
            scrape = min(interval, USUAL_INTERVAL)
            gaps = [time for time, following in pairwise(times) if following - time > 1.5 * scrape]
            if end - times[-1] > scrape:
                gaps.append(times[-1])
            if gaps:
                self._gapped[series_id(each.labels)] = _Gapped(each, interval, gaps[0], gaps[-1] + lookback)
        # A mark holds for one scrape at least, so no mark fits between two steps.
        intervals = [each.interval for each in self._gapped.values()]
        self.step = max(min(*intervals, USUAL_INTERVAL), _FINEST_STEP) if intervals else 0

    def any_within(self, start: int, end: int) -> bool:
        return any(each.start < end and each.end >= start for each in self._gapped.values())

    def compare(self, start: int, end: int, result: list[Any]) -> None:
        steps = set(range(start, end + 1, self.step))
        values = {series_id(found["metric"]): found.get("values", []) for found in result}
        for name, gapped in self._gapped.items():
            shown = {round(time * 1000) for time, _ in values.get(name, [])}
            # Where a cache in front of the system has moved the steps, absence proves nothing.
            if shown == steps or not shown <= steps:
                continue
            times, _ = gapped.series.samples()
            for missed in sorted(steps - shown):
                place = bisect_left(times, missed)
                is_between = place and missed not in times[place : place + 1]
                if is_between and missed - (sample := times[place - 1]) < self._lookback:
                    gapped.mark(sample, max(sample, missed - self.step), missed)

    def marked(self) -> list[Series]:
        return [self._marked(series) for series in self._series]

    def _marked(self, series: Series) -> Series:
        gapped = self._gapped.get(series_id(series.labels))
        if not (gapped and gapped.marks):
            return series
        marks = [(time, STALE) for time in gapped.marks.values()]
        samples = sorted([*zip(*series.samples(), strict=True), *marks])
        return Series.of(series.labels, [time for time, _ in samples], (value for _, value in samples))
