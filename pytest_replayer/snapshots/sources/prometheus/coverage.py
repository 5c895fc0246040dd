"""Whether the kept series are all that a query reads, and what a recording adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replayer.base.masking import learn
from pytest_replayer.snapshots.sources.prometheus.kept import Kept, Labels, Series
from pytest_replayer.snapshots.sources.prometheus.masks import Numbering, masked_series, why_masked
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.reader import Selection
from pytest_replayer.snapshots.sources.prometheus.selectors import covers, may_select, surely_selects, written
from pytest_replayer.snapshots.sources.prometheus.times import shown


@dataclass
class Coverage:
    selections: list[Read]
    histograms: list[Labels]
    masked: list[list[Labels]]  # by recording

    @classmethod
    def of(cls, recordings: Sequence[Kept]) -> "Coverage":
        return cls(
            [read for kept in recordings for read in kept.selections],
            [labels for kept in recordings for labels in kept.histograms],
            masked_series(recordings),
        )

    def why_not(self, reads: Sequence[Read], query: str) -> str:
        """The reason why the samples cannot answer the query that has these reads, or nothing if they can."""
        for read in reads:
            if why := self.why_outside(read):
                return why
            if any(may_select(read.selector, labels) for labels in self.histograms):
                return f"{written(read.selector)} may select a native histogram, whose samples are not kept"
        return why_masked([read.selector for read in reads], query, self.masked)

    def why_outside(self, read: Read) -> str:
        selector, start, end = read
        spans = sorted((each.start, each.end) for each in self.selections if covers(each.selector, selector))
        if not spans:
            return f"no kept selector covers {written(selector)}"
        lacking = start
        for first, last in spans:
            if first <= lacking <= last:
                lacking = last + 1
        if lacking > max(start, end):
            return ""
        kept = ", ".join(dict.fromkeys(f"{shown(first)} to {shown(last)}" for first, last in spans))
        return f"it reads {written(selector)} from {shown(start)} to {shown(end)}, and {kept} is kept"


def additions(earlier: list[Kept], selections: list[Selection]) -> list[Series]:
    """The samples of the selections that are not kept yet, masked. A time that is kept stays as it is."""
    reads = [read for kept in earlier for read in kept.selections]
    masker = learn(series.labels for selection in selections for series in selection.series)
    numbering = Numbering(series for kept in earlier for series in kept.series)
    added = []
    for selection in selections:
        for series in selection.series:
            possible = [read for read in reads if may_select(read.selector, series.labels)]
            sure = [read for read in possible if surely_selects(read.selector, series.labels)]
            if not (new := _outside(series, sure)).times:
                continue
            if (labels := masker.data(series.labels)) != series.labels:
                labels = numbering.labels(series, labels, may_be_kept=bool(possible))
            added.append(Series(labels, new.times, new.values))
        reads.append(selection.read)
    return added


def _outside(series: Series, reads: list[Read]) -> Series:
    if not reads:
        return series
    new = list(zip(*series.samples(), strict=True))
    for read in reads:
        new = [sample for sample in new if not read.start <= sample[0] <= read.end]
    return Series.of(series.labels, [time for time, _ in new], (value for _, value in new))
