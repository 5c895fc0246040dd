"""Series with secrets in their labels: the names that they get, and what can still be asked of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from pytest_replayer.base.masking import MASK, mask_data
from pytest_replayer.snapshots.sources.prometheus.kept import (
    STALE,
    Kept,
    Labels,
    Series,
    SeriesId,
    by_series,
    joined,
    series_id,
)
from pytest_replayer.snapshots.sources.prometheus.selectors import Matcher, Selector, may_select

_NUMBERS = re.compile(r"(?:-\d+)+\Z")


def as_labels(selector: Selector) -> list[Labels]:
    """What its matchers name, in the form in which a secret is known by its label."""
    return [{matcher.label: matcher.value} for matcher in selector if not matcher.tests_presence]


def has_secret(selector: Selector) -> bool:
    labels = as_labels(selector)
    return bool(mask_data(labels) != labels)


def masked_series(recordings: Iterable[Kept]) -> list[list[Labels]]:
    """The series that have a mask, by the recording that named them."""
    groups, seen = [], set[SeriesId]()
    for kept in recordings:
        own = {series_id(each.labels): each.labels for each in kept.series if _masked_names(each.labels)}
        groups.append([labels for name, labels in own.items() if name not in seen])
        seen.update(own)
    return groups


def why_masked(selectors: Iterable[Selector], query: str, groups: Sequence[Sequence[Labels]]) -> str:
    """The reason why the answer would depend on what a mask hides, or nothing if it would not."""
    groups, selected = [group for group in groups if group], set()
    shown = [{value for labels in group for value in labels.values() if MASK in value} for group in groups]
    for selector in selectors:
        for number, group in enumerate(groups):
            for labels in group:
                names = _masked_names(labels)
                if not may_select(tuple(each for each in selector if each.label not in names), labels):
                    continue
                selected.add(number)
                for matcher in (each for each in selector if each.label in names):
                    # In a pattern, a mask's brackets would be syntax.
                    is_as_shown = "~" not in matcher.operator and matcher.value in shown[number]
                    if not is_as_shown and _may_test_the_secret(matcher, labels[matcher.label]):
                        return f"it selects by `{matcher.label}`, which is masked"
                if "label_replace" in query and (name := _first_quoted(names, query)):
                    return f"it rewrites `{name}`, which is masked"
    if len(selected) > 1:  # which may have numbered one secret in two ways
        return "it reads masked series of several recordings"
    return ""


class Numbering:
    """Gives each secret a mask of its own, so that series are still counted, grouped and joined rightly.

    No trace of a secret may be stored, so a series of an earlier recording is known again by its samples.
    """

    def __init__(self, earlier: Iterable[Series]) -> None:
        self._earlier = by_series(each for each in earlier if _masked_names(each.labels))
        self._taken = {value for name in self._earlier for _, value in name}
        self._free: dict[str, Iterator[str]] = {}
        self._values: dict[tuple[str, str], str] = {}  # by the real one and the masked one
        self._series: dict[SeriesId, Labels] = {}  # by the real labels
        # A window that reaches beyond an earlier one, and overlaps it, has its first or its last sample.
        self._by_ends: dict[tuple[SeriesId, int], list[SeriesId]] = {}
        for name, pieces in self._earlier.items():
            times = [time for time, value in zip(*joined(pieces), strict=True) if value != STALE]
            for time in {*times[:1], *times[-1:]}:
                self._by_ends.setdefault((_without_numbers(name), time), []).append(name)

    def labels(self, series: Series, masked: Labels, *, may_be_kept: bool) -> Labels:
        real = series_id(series.labels)
        if real not in self._series:
            earlier = self._known_again(series, masked) if may_be_kept else None
            pairs = zip(series.labels.values(), masked.items(), strict=False)
            self._series[real] = earlier or {name: self._value(was, value) for was, (name, value) in pairs}
        return self._series[real]

    def _value(self, real: str, masked: str) -> str:
        if real == masked:
            return real
        if (real, masked) not in self._values:
            # The first has a number too: a bare mask, as a log shows it, may stand for any of them.
            free = self._free.setdefault(masked, (f"{masked}-{number}" for number in count(1)))
            self._values[real, masked] = value = next(each for each in free if each not in self._taken)
            self._taken.add(value)
        return self._values[real, masked]

    def _known_again(self, series: Series, masked: Labels) -> Labels | None:
        samples, plain = dict(zip(*series.samples(), strict=True)), _without_numbers(series_id(masked))
        for name in (name for time in samples for name in self._by_ends.get((plain, time), [])):
            if name not in self._earlier:  # another series has been found to be this one
                continue
            kept = zip(*joined(self._earlier[name]), strict=True)
            if all(samples.get(time, value) == value for time, value in kept):
                del self._earlier[name]
                return dict(name)
        return None


def _masked_names(labels: Labels) -> list[str]:
    return [name for name, value in labels.items() if MASK in value]


def _without_numbers(name: SeriesId) -> SeriesId:
    return tuple((label, _NUMBERS.sub("", value) if MASK in value else value) for label, value in name)


def _may_test_the_secret(matcher: Matcher, masked: str) -> bool:
    if matcher.tests_presence:
        return False
    values = matcher.listed()
    return not values or any(value.startswith(masked.partition(MASK)[0]) for value in values)


def _first_quoted(names: list[str], query: str) -> str:
    return next((name for name in names if re.search(f"[\"'`]{re.escape(name)}[\"'`]", query)), "")
