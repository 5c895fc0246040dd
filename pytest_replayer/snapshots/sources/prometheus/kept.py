"""What a recording keeps of a Prometheus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import sub

from pytest_replayer.base.validation import Validated
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.times import MINUTE

STALE = "stale"  # the value that marks the end of a series, which no query shows

Labels = dict[str, str]
SeriesId = tuple[tuple[str, str], ...]
Samples = tuple[list[int], list[str]]  # times in order, and values as the API writes them


@dataclass
class Series:
    """Samples as text, which packs well and takes a fraction of the memory of lists."""

    labels: Labels
    times: str  # the first, and then each one's distance from the one before
    values: str

    @classmethod
    def of(cls, labels: Labels, times: Sequence[int], values: Iterable[str]) -> "Series":
        return cls(labels, " ".join(map(str, map(sub, times, [0, *times]))), " ".join(values))

    def samples(self) -> Samples:
        return list(accumulate(map(int, self.times.split()))), self.values.split()


class Engine(Validated):
    """What the real system's answers depend on besides samples. Where it does not say, the defaults hold."""

    is_prometheus: bool = False  # and not another system with its API
    includes_start: bool = False  # of a range or of the lookback, as Prometheus did before 3.0
    lookback: int = 5 * MINUTE
    subquery_step: int = MINUTE


class Kept(Validated):
    """One source's entry in `Recording.data`."""

    at: int
    before: int
    engine: Engine = Engine()
    tenant: dict[str, str] = {}  # the `match_headers` with which all of it was read
    selections: list[Read] = []  # each is complete, together with the earlier recordings
    series: list[Series] = []
    histograms: list[Labels] = []  # native ones, whose samples the API does not give in full


def series_id(labels: Labels) -> SeriesId:
    return tuple(sorted(labels.items()))


def by_series(pieces: Iterable[Series]) -> dict[SeriesId, list[Series]]:
    found: dict[SeriesId, list[Series]] = {}
    for piece in pieces:
        found.setdefault(series_id(piece.labels), []).append(piece)
    return found


def joined(pieces: Sequence[Series]) -> Samples:
    """The samples of one series. Where two pieces have the same time, the earlier piece stands."""
    if len(pieces) == 1:
        return pieces[0].samples()
    values: dict[int, str] = {}
    for piece in reversed(pieces):
        values.update(zip(*piece.samples(), strict=True))
    times = sorted(values)
    return times, [values[time] for time in times]
