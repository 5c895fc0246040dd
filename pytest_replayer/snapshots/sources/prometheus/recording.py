"""Keeping the case's series, and those that its agent selects."""

import time
import zlib
from statistics import median_high

from pytest_replayer.base.errors import ReplayerError, ServiceError
from pytest_replayer.base.masking import MASK, learn, mask_data
from pytest_replayer.cases.model import Case
from pytest_replayer.snapshots.sources.prometheus.coverage import Coverage, additions, coverages, why_outside
from pytest_replayer.snapshots.sources.prometheus.kept import STALE, Engine, Kept
from pytest_replayer.snapshots.sources.prometheus.masks import has_secret
from pytest_replayer.snapshots.sources.prometheus.promql import Read
from pytest_replayer.snapshots.sources.prometheus.reader import Reader, Selection
from pytest_replayer.snapshots.sources.prometheus.selectors import Selector, without_wildcards, written
from pytest_replayer.snapshots.sources.prometheus.times import MINUTE, SECOND, shown
from pytest_replayer.snapshots.sources.prometheus.wanted import fault, read_wanted

SETTLING = MINUTE  # a sample bears the time at which its scrape began, and arrives later


class SeriesRecording:
    """One source's part of one `replayer snapshot`. Series are read after each trial."""

    def __init__(self, case: Case, earlier: list[Kept], window: tuple[int, int], free_bytes: int) -> None:
        self._case, self._earlier, self._free_bytes = case, earlier, free_bytes
        self._before, self._after = window
        self.first_before = earlier[0].before if earlier else self._before  # for look-ups with no times
        self._wanted = read_wanted(case)
        now = int(time.time()) * SECOND
        if self._wanted.at and self._wanted.at > now:
            raise fault(case, "at", f"{shown(self._wanted.at)} is still to come. Is its time zone right?")
        self._settled = now - SETTLING
        self._at = self._wanted.at or (earlier[-1].at if earlier else None)
        self.engine = earlier[0].engine if earlier else Engine()
        self.tenant = earlier[0].tenant if earlier else None
        self.asked_times: list[int] = []
        self.has_replies = False  # to queries, which may have been asked at `at`
        self._new: list[Selection] = []
        self._has_begun = False
        self.coverages = [*coverages(earlier), Coverage()]

    @property
    def at(self) -> int:
        """Where nothing gives it, it follows the agent's queries until the first trial ends."""
        past = [time for time in self.asked_times if time < self._settled]  # "now" is only a tool's default
        return self._at or median_high(past or [self._settled])

    @property
    def wants_series(self) -> bool:
        return bool(self._wanted.series)

    def keep_wanted(self, reader: Reader, *, may_be_empty: bool) -> None:
        """Raises ReplayerError: a snapshot that lacks the case's own series would end its live runs."""
        if self._has_begun:
            return
        self._has_begun, self._at = True, self.at
        if self._earlier:
            self._require_telemetry(reader)
        else:
            self.engine = reader.engine()
        for selector in self._wanted.series:
            if has_secret(selector):
                raise fault(self._case, "series", "a selector has a secret in it. Select by another label.")
            try:
                new = self.keep(reader, selector)
            except ServiceError as error:
                raise fault(self._case, "series", f"{written(selector)} cannot be kept: {error}") from None
            if new and not (new.series or new.histograms or may_be_empty):
                problem = f"{written(selector)} has no samples from {shown(new.read.start)} to "
                raise fault(self._case, "series", f"{problem}{shown(new.read.end)}. Check it, and `at`.")

    def keep(self, reader: Reader, selector: Selector) -> Selection | None:
        """Read the selector's window, unless that is kept or it names a secret. Raises ServiceError."""
        end = min(self.at + self._after, self._settled)
        read = Read(without_wildcards(selector), self.at - self._before, end)
        if read.end < read.start or has_secret(selector) or not why_outside(read, self.coverages):
            return None
        new = reader.select(read, self.engine.lookback)
        size = _packed_size(new)
        if size > self._free_bytes:
            raise ServiceError("it would make the snapshot too large. Select less, or shorten `before`.")
        self._free_bytes -= size
        # At once, since a reply or another selector may hold one of these secrets without its label.
        masker = learn([*(series.labels for series in new.series), *new.histograms])
        if has_secret(read.selector):
            return None
        masked = (masker.data(series.labels) for series in new.series)
        own = self.coverages[-1]
        own.masked += [labels for labels in masked if MASK in str(labels)]
        own.selections.append(read)
        own.histograms += new.histograms
        self._new.append(new)
        return new

    def result(self) -> Kept | None:
        """What is new, masked. A later trial may have shown a word to be a secret, so masks come last."""
        selections = [new for new in self._new if not has_secret(new.read.selector)]
        if not selections and (self._earlier or not self.has_replies):
            return None
        return Kept(
            at=self.at,
            before=self._before,
            engine=self.engine,
            tenant=mask_data(self.tenant or {}),
            selections=[new.read for new in selections],
            series=additions(self._earlier, selections),
            histograms=mask_data([labels for new in selections for labels in new.histograms]),
        )

    def _require_telemetry(self, reader: Reader) -> None:
        """Once it has expired, every selector would be kept as one that selects nothing."""
        start, first, labels = self.at - self._before, self.at + self._after, {}
        for series in (series for kept in self._earlier for series in kept.series):
            samples = zip(*series.samples(), strict=True)
            time = next((time for time, value in samples if time >= start and value != STALE), first)
            if time < first:
                first, labels = time, {name: text for name, text in series.labels.items() if MASK not in text}
        if labels and not reader.has_sample(labels, first):
            raise ReplayerError(
                f"{reader.endpoint.service} no longer has the samples of {shown(first)} that the snapshot "
                "has, so it would answer as if nothing happened. The snapshot stays as it is."
            )


def _packed_size(selection: Selection) -> int:
    """About what it adds to the snapshot."""
    packer = zlib.compressobj(1)
    texts = (f"{series.labels}{series.times}{series.values}" for series in selection.series)
    return sum(len(packer.compress(text.encode(errors="replace"))) for text in texts) + len(packer.flush())
