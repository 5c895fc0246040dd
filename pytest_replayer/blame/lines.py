"""Which old line became which new one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from pytest_replayer.agents.control.skill_version import git
from pytest_replayer.base.cleanup import TemporaryFolder

Lines = Sequence[bytes]
Pair = tuple[int | None, int | None]  # the indexes of an old line and of the new one in its place

ALIKE = 0.4  # the share of their letter triples that two lines must have in common to be one, reworded
MAX_PAIRINGS = 100_000  # in one hunk. The lines of a larger one are paired in order
_HEADER = re.compile(r"^diff --git .*/(\d+)$|^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_DIFF = ("diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--text")


@dataclass(frozen=True)
class Hunk:
    """Neighbouring lines that differ."""

    old: range
    new: range


def hunks_of(files: Sequence[tuple[Lines, Lines]]) -> list[list[Hunk]]:
    """Each file's hunks, from git: difflib's time grows with the square of a file's length."""
    found: list[list[Hunk]] = [[] for _ in files]
    numbers: dict[bytes, int] = {}  # git gets a number for each line, and so no text that it could misread
    with TemporaryFolder("replayer-diff-") as folder:
        for side, name in enumerate(("old", "new")):
            (folder / name).mkdir()
            for index, versions in enumerate(files):
                text = "".join(f"{numbers.setdefault(line, len(numbers))}\n" for line in versions[side])
                (folder / name / str(index)).write_text(text)
        options = ("--diff-algorithm=myers", "--unified=0", "--inter-hunk-context=0", "--output=diff")
        git(folder, *_DIFF, *options, "old", "new", may_find_nothing=True)  # its status is 1 if they differ
        printed = (folder / "diff").read_text()
    for file, old, old_length, new, new_length in _HEADER.findall(printed):
        if file:
            hunks = found[int(file)]
        else:
            hunks.append(Hunk(_range(old, old_length), _range(new, new_length)))
    return found


def _range(first: str, length: str) -> range:
    if length == "0":  # git then names the line before
        return range(int(first), int(first))
    return range(int(first) - 1, int(first) - 1 + int(length or 1))


def paired(old: Lines, new: Lines) -> list[Pair]:
    """All of these lines in order, each with the one that took its place, if any."""
    if not (old and new) or len(old) * len(new) > MAX_PAIRINGS:
        return list(zip_longest(range(len(old)), range(len(new))))
    pairs: list[Pair] = []
    next_old = next_new = 0
    for i, j in [*_reworded(old, new), (len(old), len(new))]:
        gone, come = range(next_old, i), range(next_new, j)
        if len(gone) == len(come):
            pairs += zip(gone, come, strict=True)
        else:  # new lines first, so that no version between lacks what only went to another line
            pairs += [(None, n) for n in come]
            pairs += [(n, None) for n in gone]
        pairs.append((i, j))
        next_old, next_new = i + 1, j + 1
    return pairs[:-1]


def _reworded(old: Lines, new: Lines) -> Iterator[tuple[int, int]]:
    """The pairs of similar lines that keep their order and have the most in common."""
    new_triples = list(map(_triples, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]  # from these two lines to the end
    for i in reversed(range(len(old))):
        triples = _triples(old[i])
        for j in reversed(range(len(new))):
            share = 2 * len(triples & new_triples[j]) / (len(triples) + len(new_triples[j]) or 1)
            together = best[i + 1][j + 1] + share if share >= ALIKE else 0
            best[i][j] = max(together, best[i + 1][j], best[i][j + 1])
    i = j = 0
    while best[i][j]:
        if best[i][j] == best[i + 1][j]:
            i += 1
        elif best[i][j] == best[i][j + 1]:
            j += 1
        else:
            yield i, j
            i, j = i + 1, j + 1


def _triples(line: bytes) -> set[bytes]:
    """Of bytes and not of words, since Chinese has no spaces."""
    return {line[at : at + 3] for at in range(len(line) - 2)}
