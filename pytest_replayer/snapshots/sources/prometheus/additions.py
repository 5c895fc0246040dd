"""What a recording adds to the series that are kept already, with masked labels."""

from collections.abc import Iterator
from itertools import count, filterfalse, takewhile

from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.snapshots.sources.prometheus.kept import (
    Kept,
    Labels,
    Series,
    SeriesId,
    by_series,
    joined,
    series_id,
)
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.reader import Selection
from pytest_replayer.snapshots.sources.prometheus.selectors import may_select, surely_selects


def additions(earlier: list[Kept], selections: list[Selection]) -> list[Series]:
    """The samples of the selections that are not kept yet. A time that is kept stays as it is."""
    known = by_series(series for kept in earlier for series in kept.series)
    reads = [read for kept in earlier for read in kept.selections]
    masker = learn(series.labels for selection in selections for series in selection.series)
    added = []
    for selection in selections:
        numbering = _Numbering(known)
        for series in selection.series:
            possible = [read for read in reads if may_select(read.selector, series.labels)]
            new = _outside(
                series, [read for read in possible if surely_selects(read.selector, series.labels)]
            )
            if not new.times:
                continue
            labels = masker.data(series.labels)
            if labels != series.labels:
                labels = numbering.labels(labels, series, may_be_kept=bool(possible))
            added.append(Series(labels, new.times, new.values))
            known.setdefault(series_id(labels), []).append(added[-1])
        reads.append(selection.read)
    return added


class _Numbering:
    """Tells apart one selection's series that differ only in a secret, or their count would be wrong.

    No trace of the secret may be stored, so a series that is kept already is known again by its samples.
    """

    def __init__(self, known: dict[SeriesId, list[Series]]) -> None:
        self._known = known
        self._unmatched: dict[SeriesId, list[Labels]] = {}
        self._unused: dict[SeriesId, Iterator[Labels]] = {}

    def labels(self, masked: Labels, series: Series, *, may_be_kept: bool) -> Labels:
        name = series_id(masked)
        if name not in self._unused:
            self._unmatched[name] = list(takewhile(self._is_known, _numbered(masked)))
            self._unused[name] = filterfalse(self._is_known, _numbered(masked))
        for place, labels in enumerate(self._unmatched[name] if may_be_kept else []):
            if _agrees(self._known[series_id(labels)], series):
                return self._unmatched[name].pop(place)
        return next(self._unused[name])

    def _is_known(self, labels: Labels) -> bool:
        return series_id(labels) in self._known


def _numbered(masked: Labels) -> Iterator[Labels]:
    name = next((name for name, value in masked.items() if MASK in value), min(masked))
    yield masked
    for number in count(2):
        yield masked | {name: f"{masked[name]}-{number}"}


def _agrees(pieces: list[Series], series: Series) -> bool:
    kept = dict(zip(*joined(pieces), strict=True))
    shared = [kept[time] == value for time, value in zip(*series.samples(), strict=True) if time in kept]
    return bool(shared) and all(shared)


def _outside(series: Series, reads: list[Read]) -> Series:
    if not reads:
        return series
    new = list(zip(*series.samples(), strict=True))
    for read in reads:
        new = [sample for sample in new if not read.start <= sample[0] <= read.end]
    return Series.of(series.labels, [time for time, _ in new], (value for _, value in new))
