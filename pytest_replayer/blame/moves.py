"""Lines that left one place of the skill and came to another. Either half alone would be a false edit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replayer.blame.files import NamedFile
from pytest_replayer.blame.lines import Hunk

End = tuple[str, bool, int]  # today's name of a file, whether it is today's line, and that line's index

_WORD = re.compile(rb"[\w\x80-\xff]")


@dataclass(frozen=True, eq=False)
class Move:
    old: NamedFile
    old_index: int
    new: NamedFile
    new_index: int


def moved_lines(
    changed: Sequence[tuple[NamedFile, NamedFile, list[Hunk]]], added: Sequence[NamedFile]
) -> dict[End, Move]:
    """Each move, by both of its ends."""
    arrivals: dict[bytes, tuple[NamedFile, int, Hunk | None]] = {}
    for file in added:
        arrivals |= {line.strip(): (file, index, None) for index, line in enumerate(file.lines)}
    for _, new, hunks in changed:
        arrivals |= {new.lines[index].strip(): (new, index, hunk) for hunk in hunks for index in hunk.new}
    moves = {}
    for old, new, hunks in changed:
        times = Counter(line.strip() for line in old.lines)
        for hunk, index in ((each, n) for each in hunks for n in each.old):
            text = old.lines[index].strip()
            # A fence, a bracket or a stock phrase comes and goes with whatever stands around it.
            if text in arrivals and times[text] == 1 and _WORD.search(text):
                file, new_index, new_hunk = arrivals.pop(text)
                is_only_indented = new_hunk is hunk and file.lines[new_index] != old.lines[index]
                if not is_only_indented:
                    move = Move(old, index, file, new_index)
                    moves[new.name, False, index] = moves[file.name, True, new_index] = move
    return moves
