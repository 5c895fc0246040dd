"""What a recording adds to the series that are kept already, with masked labels."""

from collections.abc import Iterable
from itertools import count

from pytest_replayer.base.masking import MASK, learn
from pytest_replayer.snapshots.sources.prometheus.kept import (
    Labels,
    Series,
    SeriesId,
    by_series,
    joined,
    series_id,
)


def additions(earlier: Iterable[Series], selections: list[list[Series]]) -> list[Series]:
    """The samples of each selection's series that lie before or after those that are kept."""
    known, added = by_series(earlier), []
    masker = learn(series.labels for selection in selections for series in selection)
    for selection in selections:
        taken: set[SeriesId] = set()
        numbers: dict[SeriesId, int] = {}
        for series in selection:
            labels = masker.data(series.labels)
            if labels != series.labels:
                labels = _told_apart(labels, series, known, taken, numbers)
            pieces = known.setdefault(series_id(labels), [])
            new = _outside(pieces, Series(labels, series.times, series.values))
            if new.times:
                pieces.append(new)
                added.append(new)
    return added


def _told_apart(
    masked: Labels,
    series: Series,
    known: dict[SeriesId, list[Series]],
    taken: set[SeriesId],
    numbers: dict[SeriesId, int],
) -> Labels:
    """Series that differ only in a secret are numbered, or a count or sum of them would be wrong.

    No trace of the secret may be stored, so a series that is kept already is known again by its samples.
    """
    name = next((name for name, value in masked.items() if MASK in value), min(masked))

    def numbered(number: int) -> Labels:
        return masked if number == 1 else masked | {name: f"{masked[name]}-{number}"}

    first = next(n for n in count(numbers.get(series_id(masked), 1)) if series_id(numbered(n)) not in taken)
    numbers[series_id(masked)] = first
    free = (labels for labels in map(numbered, count(first)) if series_id(labels) not in taken)
    labels = next(labels for labels in free if _agrees(known.get(series_id(labels), []), series))
    taken.add(series_id(labels))
    return labels


def _agrees(pieces: list[Series], series: Series) -> bool:
    if not pieces:
        return True
    kept = dict(zip(*joined(pieces), strict=True))
    shared = [kept[time] == value for time, value in zip(*series.samples(), strict=True) if time in kept]
    return bool(shared) and all(shared)


def _outside(pieces: list[Series], series: Series) -> Series:
    if not pieces:
        return series
    new = list(zip(*series.samples(), strict=True))
    for piece in pieces:
        times, _ = piece.samples()
        new = [sample for sample in new if not times[0] <= sample[0] <= times[-1]]
    return Series.of(series.labels, [time for time, _ in new], (value for _, value in new))
