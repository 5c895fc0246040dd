"""Recovering the marks with which Prometheus ends a series whose target or pod has gone.

No query returns them, and without them a dead pod would be counted for five more minutes. They show in
that a range query lacks the series after its last sample, sooner than the lookback explains.
"""

from dataclasses import dataclass
from itertools import pairwise
from operator import sub
from statistics import median_low
from typing import Any

from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Series, SeriesId, series_id
from pytest_replayer.snapshots.sources.prometheus.times import SECOND

USUAL_INTERVAL = 15 * SECOND  # for a series of one sample
_FINEST_STEP = SECOND // 10


@dataclass
class _Gap:
    """The time after a sample in which the next one was due, and the series would still be shown."""

    seen: int  # the last time at which it is known to be shown
    due: int
    end: int
    mark: int | None = None


class Gaps:
    """Give `compare` the range queries of `step` in the order of time, and then take the series `marked`."""

    def __init__(self, series: list[Series], end: int, lookback: int) -> None:
        self._series = series
        self._gaps: dict[SeriesId, list[_Gap]] = {}
        intervals = []
        for each in series:
            times, _ = each.samples()
            interval = median_low(map(sub, times[1:], times)) if len(times) > 1 else USUAL_INTERVAL
            gaps = [
                _Gap(time, time + interval, min(following, time + lookback) - 1)
                for time, following in pairwise(times)
                if following - time > 1.5 * interval
            ]
            if end - times[-1] > interval:
                gaps.append(_Gap(times[-1], times[-1] + interval, min(end, times[-1] + lookback - 1)))
            if gaps:
                self._gaps[series_id(each.labels)] = gaps
                intervals.append(interval)
        # A mark holds for one interval at least, so no mark fits between two steps.
        self.step = max(min(*intervals, USUAL_INTERVAL), _FINEST_STEP) if intervals else 0

    def any_within(self, start: int, end: int) -> bool:
        return any(gap.seen < end and gap.end >= start for gaps in self._gaps.values() for gap in gaps)

    def compare(self, start: int, end: int, result: list[Any]) -> None:
        values = {series_id(found["metric"]): found.get("values", []) for found in result}
        for name, gaps in self._gaps.items():
            shown = {round(time * 1000) for time, _ in values.get(name, [])}
            if any((time - start) % self.step for time in shown):
                continue  # a cache in front of the system has moved the steps, so absence proves nothing
            for gap in gaps:
                first = max(start, gap.seen + 1 + (start - gap.seen - 1) % self.step)
                for time in range(first, min(end, gap.end) + 1, self.step):
                    if gap.mark is None and time in shown:
                        gap.seen = time
                    elif gap.mark is None:  # the mark has the time of the scrape that missed the series
                        gap.mark = min(max(gap.due, gap.seen + 1), time)

    def marked(self) -> list[Series]:
        return [self._marked(series) for series in self._series]

    def _marked(self, series: Series) -> Series:
        marks = [(gap.mark, STALE) for gap in self._gaps.get(series_id(series.labels), []) if gap.mark]
        if not marks:
            return series
        samples = sorted([*zip(*series.samples(), strict=True), *marks])
        return Series.of(series.labels, [time for time, _ in samples], (value for _, value in samples))
