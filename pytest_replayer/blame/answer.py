"""What blame found, for programs and for people."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_replayer.base.errors import place
from pytest_replayer.base.text import count, shorten
from pytest_replayer.blame.edits import Choice, Edit, all_of, numbers_in
from pytest_replayer.blame.search import Outcome
from pytest_replayer.blame.watch import Watch

MAX_LINES = 12  # of each side of an edit
MAX_CHARACTERS = 1_000  # of a line
MAX_SUSPECTS = 10


@dataclass
class TriedVersion:
    skill: str
    passed: int
    missed: int


@dataclass(kw_only=True)
class Blame:
    case: str
    outcome: Outcome | Literal["no_edits"]
    edits: list[Edit] = field(default_factory=list)  # the guilty ones
    # Each breaks the case by itself, and lists the indexes in `edits` that it takes.
    causes: list[list[int]] = field(default_factory=list)
    inseparable: bool = False  # a cause may hold a harmless edit, since no version between could be measured
    suspects: list[Edit] = field(default_factory=list)  # where the search did not end
    worse: list[str] = field(default_factory=list)
    evidence: list[TriedVersion] = field(default_factory=list)
    since: str  # the commit
    searched: int  # how many edits there are
    agent_runs: int = 0
    agent_turns: int = 0
    max_runs: int = 0
    error: str = ""


def trials_in_words(passed: Sequence[bool]) -> str:
    if len(passed) == 1:
        return "passed" if passed[0] else "fell short"
    return f"passed {sum(passed)} of {len(passed)}"


def version_in_words(version: Choice, edits: Sequence[Edit], guilty: Choice = 0) -> str:
    """By the few edits that it has or lacks. Where it could be either, by those that are `guilty`."""
    lacking = all_of(len(edits)) ^ version
    chosen, left_out = numbers_in(version), numbers_in(lacking)

    def named(numbers: list[int]) -> str:
        places = dict.fromkeys(f"{edits[number].file}:{edits[number].line}" for number in numbers)
        return f"the {'edit' if len(numbers) == 1 else 'edits'} at {' and '.join(places)}"

    if not left_out:
        return "today's skill"
    if not chosen:
        return "the old skill"
    if len(chosen) <= min(2, len(left_out)) and lacking != guilty:
        return f"the old skill with only {named(chosen)}"
    if len(left_out) <= 2:
        return f"today's skill without {named(left_out)}"
    return f"the old skill with {len(chosen):,} of the {len(edits):,} edits"


def worse_in_words(watch: Watch) -> str:
    if watch.kind == "answer":
        return f"a turn ends in an error: {shorten(watch.text, 300).rstrip('.')}"
    if watch.kind == "never":
        return f'"{watch.text}" breaks a `never` check'
    allowed = f"with {count(watch.follow_ups, 'follow-up')}" if watch.follow_ups else "unaided"
    return f'"{watch.text}" is not met {allowed}'


def blame_lines(blame: Blame, root: Path) -> list[str]:
    if blame.outcome == "no_edits":
        return [_ending(blame)]
    lines = []
    if len(blame.causes) > 1:
        lines += [f"{blame.case} is broken in {len(blame.causes)} ways, each enough by itself.", ""]
    for cause in blame.causes:
        lines.append(_cause_heading(blame, len(cause)))
        for index in cause:
            lines += _edit_lines(blame.edits[index], root)
        lines.append("")
    if ending := _ending(blame):
        lines.append(ending)
        if 0 < len(blame.suspects) < blame.searched:  # a list of all the edits would tell nothing
            lines += _suspect_lines(blame.suspects, root)
        lines.append("")
    lines += [f"Worse: {words}." for words in blame.worse]
    for tried in blame.evidence:
        skill = tried.skill[0].upper() + tried.skill[1:]
        lines.append(f"{skill} passed {tried.passed} of {count(tried.passed + tried.missed, 'trial')}.")
    spent = f"{count(blame.agent_runs, 'agent run')} of {count(blame.agent_turns, 'turn')} in all"
    return [*lines, f"{count(blame.searched, 'edit')} since {blame.since[:12]}; {spent}."]


def _cause_heading(blame: Blame, edits: int) -> str:
    if edits == 1:
        return f"This edit breaks {blame.case}:"
    if blame.inseparable:
        return f"These {edits} edits break {blame.case}. Not every version between them could be measured:"
    return f"These {edits} edits break {blame.case} only together:"


def _ending(blame: Blame) -> str:
    since = f"commit {blame.since[:12]}" if blame.since else "it was approved"
    elsewhere = "Look at the agent's code, its model and its data, or name an earlier commit with --since."
    more = "It still fails without that. " if blame.causes else ""
    return {
        "found": "",
        "no_edits": f"The skill has no edit since {since}. {elsewhere}",
        "passes_now": f"{blame.case} does not fail now, or too rarely to tell from chance.",
        "old_fails_too": f"{blame.case} fails with the skill of {since} too. {elsewhere}",
        "out_of_runs": f"{more}The search ran out of agent runs, at {blame.max_runs}. Raise --max-runs.",
        "contradictory": "The trials contradict each other, as when the agent or its data change meanwhile.",
        "error": "The search ended at an error.",
    }[blame.outcome]


def _suspect_lines(suspects: list[Edit], root: Path) -> list[str]:
    lines = [f"Still suspected, {count(len(suspects), 'edit')}:"]
    for edit in suspects[:MAX_SUSPECTS]:
        label, side = ("added", edit.added) if edit.added else ("removed", edit.removed)
        first = f"  {label}: {shorten(side[0], 80)}" if side else ""
        lines.append(f"  {_heading(edit, root)}{first}")
    if len(suspects) > MAX_SUSPECTS:
        lines.append(f"  and {len(suspects) - MAX_SUSPECTS:,} more, which --json lists")
    return lines


def _heading(edit: Edit, root: Path) -> str:
    remark = {
        "lines": "",
        "moved": f" (moved here from {edit.was})",
        "added": " (a new file)",
        "deleted": " (the file was deleted)",
        "renamed": f" (renamed from {edit.was})",
        "replaced": " (replaced as a whole)",
        "mode": " (no longer executable)" if edit.was == "755" else " (now executable)",
    }[edit.kind]
    return place(root / edit.file, edit.line) + remark


def _cut(line: str) -> str:
    """Not `shorten`, since the spaces may be the edit."""
    return line if len(line) <= MAX_CHARACTERS else f"{line[:MAX_CHARACTERS]}…"


def _edit_lines(edit: Edit, root: Path) -> list[str]:
    lines = [f"  {_heading(edit, root)}"]
    # Words, since a diff's minus would run into a Markdown bullet.
    for label, side in (("removed:", edit.removed), ("added:  ", edit.added)):
        lines += [f"  {label} {_cut(line)}" for line in side[:MAX_LINES]]
        if len(side) > MAX_LINES:
            lines.append(f"  and {count(len(side) - MAX_LINES, 'more line')}")
    return lines
