"""Whether the kept series are all that a query reads, and what a recording adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_replayer.base.masking import learn
from pytest_replayer.snapshots.sources.prometheus.kept import Kept, Labels, Series
from pytest_replayer.snapshots.sources.prometheus.masks import Numbering, masked_series, why_masked
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.reader import Selection
from pytest_replayer.snapshots.sources.prometheus.selectors import covers, may_select, surely_selects, written
from pytest_replayer.snapshots.sources.prometheus.times import shown


@dataclass
class Coverage:
    """What one recording holds."""

    selections: list[Read] = field(default_factory=list)
    histograms: list[Labels] = field(default_factory=list)
    masked: list[Labels] = field(default_factory=list)  # the series with a mask that it was the first to have


def coverages(recordings: Sequence[Kept]) -> list[Coverage]:
    pairs = zip(recordings, masked_series(recordings), strict=True)
    return [Coverage(kept.selections, kept.histograms, masked) for kept, masked in pairs]


def why_unanswerable(reads: Sequence[Read], query: str, recordings: Sequence[Coverage]) -> str:
    """The reason why samples cannot answer the query that has these reads, or nothing if they can."""
    # Later recordings add no sample to what earlier ones cover, so their series cannot stand in the way.
    for count in range(1, len(recordings) + 1):
        needed = recordings[:count]
        if not (why := next(filter(None, (why_outside(read, needed) for read in reads)), "")):
            break
    else:
        return why
    for read in reads:
        if any(may_select(read.selector, labels) for each in needed for labels in each.histograms):
            return f"{written(read.selector)} may select a native histogram, whose samples are not kept"
    return why_masked([read.selector for read in reads], query, [each.masked for each in needed])


def why_outside(read: Read, recordings: Sequence[Coverage]) -> str:
    selector, start, end = read
    selections = (each for recording in recordings for each in recording.selections)
    spans = sorted((each.start, each.end) for each in selections if covers(each.selector, selector))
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
