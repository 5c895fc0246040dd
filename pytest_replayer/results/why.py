"""What sets a case's failing trial apart from good ones, as its result stores it."""

from dataclasses import dataclass, field
from typing import Literal

# Nothing, for a call that is the same or that comes and goes among good trials too.
PathChange = Literal["", "dropped", "added", "arguments", "result"]
Against = Literal["baseline", "control", "run"]  # whose good trials
FileChange = Literal["changed", "added", "deleted"]


@dataclass
class PathRow:
    """A step of the reference path, a call of the failing trial, or the two side by side."""

    tool: str
    change: PathChange = ""
    step: int = 0  # its number in the reference path; 0 if it is not there
    call: int = 0  # its number in the failing trial; 0 if it is not there
    was: str = ""  # the step's arguments, masked and shortened
    now: str = ""  # the call's
    detail: str = ""  # the arguments that the change is about: `hours: 1 → 24`
    failed: bool = False  # the call did
    similar: bool = False  # it has another result, but also other values for arguments that vary
    after_follow_up: int = 0  # an added call was made then; a dropped one after all, but only then
    hidden_before: int = 0  # how many rows before this one are left out


@dataclass
class PathDifference:
    against: Against
    good_trials: int
    trial: int = 0  # the number of the failing one
    changes: int = 0  # of all rows, whether they are kept or not
    parts_at: int = 0  # the first call of the failing trial that differs, or that it did not make
    rows: list[PathRow] = field(default_factory=list)  # those around the changes
    hidden_after: int = 0
    # Where there is no change: the tools whose calls or results vary between trials, and so could hide one.
    varying_tools: list[str] = field(default_factory=list)


@dataclass
class SkillDifference:
    changed: bool
    files: dict[str, FileChange] = field(default_factory=dict)  # the first few. Empty if they are not known
    more_files: int = 0


@dataclass
class Why:
    """Each part is None where there is nothing to compare with."""

    path: PathDifference | None = None
    skill: SkillDifference | None = None

    @property
    def has_new_skill(self) -> bool:
        return self.skill is not None and self.skill.changed
