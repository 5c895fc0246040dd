"""Which issues a title resembles: TF-IDF over character trigrams, which needs no word breaks or stemming."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pytest_replayer.base.text import CJK, fold
from pytest_replayer.base.words import singular
from pytest_replayer.issues.model import Affected, Issue

# The share of the way to 1 that a common file or skill adds. It is small: most issues affect one file.
SAME_PLACE = 0.1

_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+|[<>=+]")
_FILLER = frozenset({"a", "an", "the", "的", "了"})


@dataclass(frozen=True)
class Match:
    id: str
    score: float
    title: str


class Index:
    """The issues' titles by trigram, so that a look-up reads only those that share one with it."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self._issues: dict[str, Issue] = {}
        self._titles: list[tuple[str, str]] = []  # each after its issue's id
        self._weighed = 0  # how many titles there were when all were last weighed
        self._spread: Counter[str] = Counter()
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self.update(issues)

    def update(self, issues: Iterable[Issue]) -> None:
        """Follow the registry. Weights change slowly, so old titles keep theirs until a tenth are new."""
        before, self._issues = self._issues, {issue.id: issue for issue in issues}
        changed = [issue for issue in self._issues.values() if issue is not before.get(issue.id)]
        known = {(old.id, title) for new in changed if (old := before.get(new.id)) for title in old.titles}
        new = _titles_of(changed)
        has_lost_some = not (before.keys() <= self._issues.keys() and known <= set(new))
        new = [each for each in new if each not in known]
        if has_lost_some or len(self._titles) + len(new) > 1.1 * self._weighed:
            new = _titles_of(self._issues.values())
            self._weighed = len(new)
            for kept in self._titles, self._spread, self._postings:
                kept.clear()
        counts = {position: _trigrams(title) for position, (_, title) in enumerate(new, len(self._titles))}
        self._titles += new
        self._spread.update(trigram for count in counts.values() for trigram in count)
        for position, count in counts.items():
            for trigram, weight in self._vector(count).items():
                self._postings[trigram].append((position, weight))

    def nearest(self, title: str, limit: int, affects: Collection[Affected] = ()) -> list[Match]:
        """The `limit` issues that are most like the title, best first."""
        scores = [0.0] * len(self._titles)
        for trigram, weight in self._vector(_trigrams(title)).items():
            for position, other in self._postings.get(trigram, ()):
                scores[position] += weight * other
        best: dict[str, tuple[float, Issue]] = {}
        for (issue_id, _), score in zip(self._titles, scores, strict=True):
            issue = self._issues[issue_id]
            if affects and same_place(affects, issue.affects):
                score += SAME_PLACE * (1 - score)
            if issue.id not in best or score > best[issue.id][0]:
                best[issue.id] = score, issue
        top = heapq.nlargest(limit, best.values(), key=lambda pair: pair[0])
        return [Match(issue.id, round(score, 3), issue.title) for score, issue in top]

    def _vector(self, count: Counter[str]) -> dict[str, float]:
        total = len(self._titles) + 1
        weights = {
            trigram: (1 + math.log(times)) * (1 + math.log(total / (self._spread[trigram] + 1)))
            for trigram, times in count.items()
        }
        length = math.hypot(*weights.values())
        return {trigram: weight / length for trigram, weight in weights.items()}


def _titles_of(issues: Iterable[Issue]) -> list[tuple[str, str]]:
    return [(issue.id, title) for issue in issues for title in issue.titles]


def _trigrams(title: str) -> Counter[str]:
    line = f" {' '.join(_words(title))} "
    return Counter(line[start : start + 3] for start in range(len(line) - 2))


def _words(title: str) -> list[str]:
    return _WORD.findall(fold(title))


def same_place(one: Iterable[Affected], other: Collection[Affected]) -> bool:
    """Whether both affect one file; or one skill, where a side names no file."""
    return any(
        a.file == b.file if a.file and b.file else bool(a.skill) and a.skill == b.skill
        for a in one
        for b in other
    )


def wording(title: str) -> str:
    """A key that is equal for titles that differ only in case, punctuation, articles or plurals.

    No score can stand in for this: two long titles that name different tools score above 0.9.
    """
    return " ".join(word for word in map(singular, _words(title)) if word not in _FILLER) or title
