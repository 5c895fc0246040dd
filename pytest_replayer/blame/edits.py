"""The change to a skill as single edits, and the skill with any choice of them."""

import ast
import codecs
import json
import posixpath
import tomllib
import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import yaml

from pytest_replayer.agents.control.skill_version import SkillFile, SkillVersion
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.blame.files import NamedFile, changed_files
from pytest_replayer.blame.lines import Hunk, hunks_of, paired
from pytest_replayer.blame.moves import Move, moved_lines

MAX_EDITS = 5_000
Choice = int  # of edits: the bit `1 << n` stands for edit n
Kind = Literal["lines", "moved", "added", "deleted", "renamed", "replaced", "mode"]

_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yaml": lambda text: list(yaml.parse(text)),
    ".yml": lambda text: list(yaml.parse(text)),
}


def all_of(edits: int) -> Choice:
    return (1 << edits) - 1


def has(choice: Choice, number: int) -> bool:
    return bool(choice >> number & 1)


def numbers_in(choice: Choice) -> list[int]:
    return [number for number in range(choice.bit_length()) if has(choice, number)]


@dataclass(kw_only=True)
class Edit:
    file: str  # from the project's root
    line: int = 1  # in today's file. For removed lines, that which now stands in their place
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    kind: Kind = "lines"
    was: str = ""  # the file that it was renamed from, the `file:line` that it moved from, or its old mode


@dataclass
class _Line:
    text: bytes
    edit: int | None = None  # that removes or adds it
    is_new: bool = False

    def is_in(self, chosen: Choice) -> bool:
        return self.edit is None or has(chosen, self.edit) == self.is_new


@dataclass
class _File:
    old: NamedFile | None
    new: NamedFile | None
    edits: dict[Kind, int] = field(default_factory=dict)  # those of the file as a whole
    lines: list[_Line] = field(default_factory=list)  # old and new, if it is split into lines

    def with_edits(self, chosen: Choice) -> NamedFile | None:
        old, new = self.old, self.new
        undone = {kind for kind, number in self.edits.items() if not has(chosen, number)}
        if not (old and new):  # it was added or deleted
            return old if undone else new
        name = old.name if "renamed" in undone else new.name
        if "replaced" in undone:
            return NamedFile(name, old.file)
        if new.file.link:
            return NamedFile(name, new.file)
        content = new.file.content
        if self.lines:
            content = _written_like(new, b"\n".join(line.text for line in self.lines if line.is_in(chosen)))
        executable = (old if "mode" in undone else new).file.executable
        return NamedFile(name, SkillFile.of(content, executable=executable))


class SkillChange:
    def __init__(self, old: SkillVersion, new: SkillVersion) -> None:
        self._new = new
        self.edits: list[Edit] = []
        self._files = [_File(*pair) for pair in changed_files(old, new)]
        texts = [(file.old, file.new) for file in self._files if file.old and file.new]
        texts = [(before, after) for before, after in texts if before.is_text and after.is_text]
        hunks = hunks_of([(before.lines, after.lines) for before, after in texts])
        self._hunks = {after.name: found for (_, after), found in zip(texts, hunks, strict=True)}
        # Early and roughly, since pairing takes time. Blank, moved and rewrapped lines make fewer edits.
        _require_few(sum(max(len(h.old), len(h.new)) for found in hunks for h in found) // 4)
        added = [file.new for file in self._files if file.new and not file.old]
        self._moves = moved_lines([(*pair, found) for pair, found in zip(texts, hunks, strict=True)], added)
        self._edit_of_move: dict[Move, int] = {}
        for file in self._files:
            self._split(file)
        _require_few(len(self.edits))

    def version(self, chosen: Choice) -> SkillVersion:
        """The old skill with just these edits."""
        changed = {file.new.name for file in self._files if file.new}
        files = {name: file for name, file in self._new.files.items() if name not in changed}
        files |= {made.name: made.file for file in self._files if (made := file.with_edits(chosen))}
        return self._new.replace(commit="", hash="", files=files)

    def is_well_formed(self, chosen: Choice) -> bool:
        """Half of an edit to code or data may break its syntax, and an agent would miss for that reason."""
        for file in self._files:
            if file.lines and file.old and file.new and (made := file.with_edits(chosen)):
                is_mixed = made.plain not in (file.old.plain, file.new.plain)
                if is_mixed and not _parses(made) and _parses(file.old) and _parses(file.new):
                    return False
        return True

    def texts(self) -> list[str]:
        """Each changed text file, as it was and as it is."""
        sides = (side for file in self._files for side in (file.old, file.new))
        return [_text(side.plain) for side in sides if side and side.is_text]

    def _add(self, edit: Edit) -> int:
        self.edits.append(edit)
        return len(self.edits) - 1

    def _shown(self, file: NamedFile) -> str:
        return posixpath.relpath(f"/{file.name}", f"/{self._new.project}")

    def _split(self, file: _File) -> None:
        old, new = file.old, file.new
        whole = []
        if old and new:
            name = self._shown(new)
            if old.name != new.name:
                whole.append(Edit(file=name, kind="renamed", was=self._shown(old)))
            if old.file.executable != new.file.executable and not (old.file.link or new.file.link):
                whole.append(Edit(file=name, kind="mode", was="755" if old.file.executable else "644"))
            if new.name not in self._hunks and old.substance != new.substance:
                whole.append(Edit(file=name, kind="replaced", removed=_whole(old), added=_whole(new)))
        elif old:
            whole.append(Edit(file=self._shown(old), kind="deleted", removed=_whole(old)))
        elif new:
            whole.append(Edit(file=self._shown(new), kind="added", added=_whole(new)))
        file.edits = {edit.kind: self._add(edit) for edit in whole}
        if old and new and self._hunks.get(new.name):
            done = 0
            for hunk in self._hunks[new.name]:
                file.lines += map(_Line, new.lines[done : hunk.new.start])
                file.lines += self._split_hunk(old, new, hunk)
                done = hunk.new.stop
            file.lines += map(_Line, new.lines[done:])

    def _split_hunk(self, old: NamedFile, new: NamedFile, hunk: Hunk) -> list[_Line]:
        """An edit for each line, or for a line and its rewording. Blank lines go with a neighbour."""
        before = {index: _Line(old.lines[index]) for index in hunk.old}
        after = {index: _Line(new.lines[index], is_new=True) for index in hunk.new}
        name = self._shown(new)

        def one_edit(gone: list[int], come: list[int], at: int) -> None:
            removed, added = [_text(old.lines[i]) for i in gone], [_text(new.lines[i]) for i in come]
            edit = self._add(Edit(file=name, line=min(at + 1, len(new.lines)), removed=removed, added=added))
            for line in [*(before[i] for i in gone), *(after[i] for i in come)]:
                line.edit = edit

        def is_own(index: int, line: _Line) -> bool:
            return bool(line.text.strip()) and (new.name, line.is_new, index) not in self._moves

        gone, come = ([i for i, line in side.items() if is_own(i, line)] for side in (before, after))
        if _is_rewrapped([old.lines[i] for i in gone], [new.lines[j] for j in come]):
            one_edit(gone, come, come[0])
            pairs = [(gone[0], come[0])]
        else:
            pairs, at = [], hunk.new.start
            for i, j in paired([old.lines[i] for i in gone], [new.lines[j] for j in come]):
                left, right = [] if i is None else [gone[i]], [] if j is None else [come[j]]
                one_edit(left, right, right[0] if right else at)
                pairs += zip(left, right, strict=False)
                at = right[0] + 1 if right else at
        for index, line in [*before.items(), *after.items()]:
            if move := self._moves.get((new.name, line.is_new, index)):
                line.edit = self._edit_of(move)
        if all(line.edit is None for line in [*before.values(), *after.values()]):
            one_edit(list(before), list(after), hunk.new.start)
        return _merged(before, after, pairs)

    def _edit_of(self, move: Move) -> int:
        if move not in self._edit_of_move:
            edit = Edit(file=self._shown(move.new), line=move.new_index + 1, kind="moved")
            edit.removed = [_text(move.old.lines[move.old_index])]
            edit.added = [_text(move.new.lines[move.new_index])]
            edit.was = f"{self._shown(move.old)}:{move.old_index + 1}"
            self._edit_of_move[move] = self._add(edit)
        return self._edit_of_move[move]


def _merged(before: dict[int, _Line], after: dict[int, _Line], pairs: list[tuple[int, int]]) -> list[_Line]:
    """Both sides of a hunk, each in its own order, with a line next to its rewording."""
    lines: list[_Line] = []
    old, new = deque(before), deque(after)
    for i, j in pairs:
        while old and old[0] < i:
            lines.append(before[old.popleft()])
        while new and new[0] < j:
            lines.append(after[new.popleft()])
        lines += [before[old.popleft()], after[new.popleft()]]
    lines += [*(before[i] for i in old), *(after[j] for j in new)]
    edit = next(line.edit for line in lines if line.edit is not None)
    for line in lines:  # a blank one goes with the edit before it, or else with the first
        if line.edit is None:
            line.edit = edit
        edit = line.edit
    return lines


def _require_few(edits: int) -> None:
    if edits > MAX_EDITS:
        raise SettingsError(
            f"the skill has over {MAX_EDITS:,} edits. Give --since a later commit, or narrow `skill_paths`."
        )


def _is_rewrapped(old: list[bytes], new: list[bytes]) -> bool:
    """Whether they hold the same words, and only break into lines elsewhere."""
    before, after = ([b"".join(line.split()) for line in lines] for lines in (old, new))
    return before != after and b"".join(before) == b"".join(after)


def _text(line: bytes) -> str:
    return line.decode(errors="replace")


def _whole(file: NamedFile) -> list[str]:
    if file.file.link:
        return [f"(a link to {file.file.link})"]
    if not file.is_text:
        return [f"({len(file.file.content):,} bytes)"]
    return list(map(_text, file.lines if file.lines[-1] else file.lines[:-1]))


def _written_like(model: NamedFile, plain: bytes) -> bytes:
    """With the BOM and the line ends of today's file."""
    content = model.file.content
    if plain == model.plain:
        return content
    if b"\r\n" in content:
        plain = plain.replace(b"\n", b"\r\n")
    return codecs.BOM_UTF8 + plain if content.startswith(codecs.BOM_UTF8) else plain


def _parses(file: NamedFile) -> bool:
    parse = _PARSERS.get(posixpath.splitext(file.name)[1].lower())
    if parse is None:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(file.plain.decode())
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError):
        return False
    return True
