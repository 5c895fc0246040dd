"""What blame found, for programs and for people."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_replayer.base.errors import place
from pytest_replayer.base.text import count, shorten
from pytest_replayer.blame.edits import Choice, Edit
from pytest_replayer.blame.search import Outcome, numbers_in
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


def tally_in_words(passed: int, missed: int) -> str:
    if passed + missed == 1:
        return "passed" if passed else "fell short"
    return f"passed {passed} of {passed + missed}"


def version_in_words(version: Choice, edits: Sequence[Edit], guilty: Choice = 0) -> str:
    """By the few edits that it has or lacks. Where it could be either, by those that are `guilty`."""
    chosen, left_out = numbers_in(version), numbers_in(version ^ ((1 << len(edits)) - 1))

    def named(numbers: list[int]) -> str:
        return " and ".join(f"{edits[number].file}:{edits[number].line}" for number in numbers)

    if not left_out:
        return "today's skill"
    if not chosen:
        return "the old skill"
    lacks_just_the_guilty = version ^ guilty == (1 << len(edits)) - 1
    if len(chosen) <= min(2, len(left_out)) and not lacks_just_the_guilty:
        return f"the old skill with only the {'edit' if len(chosen) == 1 else 'edits'} at {named(chosen)}"
    if len(left_out) <= 2:
        return f"today's skill without the {'edit' if len(left_out) == 1 else 'edits'} at {named(left_out)}"
    return f"the old skill with {len(chosen):,} of the {len(edits):,} edits"


def worse_in_words(watch: Watch) -> str:
    if watch.never:
        return f'"{watch.text}" breaks a `never` check'
    allowed = f"with {count(watch.follow_ups, 'follow-up')}" if watch.follow_ups else "unaided"
    return f'"{watch.text}" is not met {allowed}'


def blame_lines(blame: Blame, root: Path) -> list[str]:
    lines = []
    if len(blame.causes) > 1:
        lines += [f"{blame.case} is broken in {len(blame.causes)} ways, each enough by itself.", ""]
    for cause in blame.causes:
        lines.append(_cause_heading(blame, len(cause)))
        for index in cause:
            lines += _edit_lines(blame.edits[index], root)
        lines.append("")
    if ending := _ending(blame):
        lines += [ending, *_suspect_lines(blame.suspects, root), ""]
    lines += [f"Worse: {words}." for words in blame.worse]
    for tried in blame.evidence:
        skill = tried.skill[0].upper() + tried.skill[1:]
        lines.append(f"{skill} passed {tried.passed} of {count(tried.passed + tried.missed, 'trial')}.")
    if blame.outcome == "no_edits":
        return lines[:-1]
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
    lines = [f"Still suspected, {count(len(suspects), 'edit')}:"] if suspects else []
    for edit in suspects[:MAX_SUSPECTS]:
        first = f"+ {edit.added[0]}" if edit.added else "".join(f"- {line}" for line in edit.removed[:1])
        lines.append(f"  {_heading(edit, root)}  {shorten(first, 80)}".rstrip())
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
    for sign, side in (("-", edit.removed), ("+", edit.added)):
        lines += [f"  {sign} {_cut(line)}" for line in side[:MAX_LINES]]
        if len(side) > MAX_LINES:
            lines.append(f"    and {count(len(side) - MAX_LINES, 'more line')}")
    return lines
