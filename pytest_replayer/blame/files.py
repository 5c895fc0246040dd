"""Which old file of the skill became which new one."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from pytest_replayer.agents.control.skill_version import SkillFile, SkillVersion
from pytest_replayer.agents.revision import plain_content

RENAMED_FROM = 0.5  # the share of their text that two files must have in common, as for git
_COMMON = 50  # a line that is in more added files than this tells nothing about any of them


@dataclass(frozen=True)
class NamedFile:
    name: str  # from the repository's top
    file: SkillFile

    @cached_property
    def plain(self) -> bytes:
        return plain_content(self.file.content)

    @cached_property
    def is_text(self) -> bool:
        return not self.file.link and b"\0" not in self.plain

    @cached_property
    def lines(self) -> list[bytes]:
        """The last one is empty if the file ends with a line break."""
        return self.plain.split(b"\n") if self.is_text else []

    @property
    def substance(self) -> tuple[str, bytes]:
        """Equal for two files that differ in no more than the skill's hash ignores."""
        return self.file.link, self.plain


FilePair = tuple[NamedFile | None, NamedFile | None]  # the old file and the new. One may be missing


def changed_files(old: SkillVersion, new: SkillVersion) -> list[FilePair]:
    """Added files come first and deleted ones last, so that a version between lacks no file that it names."""
    gone = [NamedFile(name, file) for name, file in old.files.items() if name not in new.files]
    come = [NamedFile(name, file) for name, file in new.files.items() if name not in old.files]
    kept = [
        (NamedFile(name, old.files[name]), NamedFile(name, file))
        for name, file in new.files.items()
        if old.files.get(name, file) != file
    ]
    renamed = _renamed(gone, come)
    taken = {file.name for pair in renamed for file in pair}
    pairs: list[FilePair] = [(None, file) for file in come if file.name not in taken]
    pairs += sorted([*kept, *renamed], key=lambda pair: pair[1].name)
    pairs += [(file, None) for file in gone if file.name not in taken]
    return pairs


def _renamed(gone: list[NamedFile], come: list[NamedFile]) -> list[tuple[NamedFile, NamedFile]]:
    having: dict[object, list[int]] = defaultdict(list)  # the added files, by each line and by their whole
    for index, file in enumerate(come):
        for part in {file.substance, *file.lines}:
            having[part].append(index)
    candidates = []
    for file in gone:
        shared: Counter[int] = Counter()
        for line in set(file.lines):
            if len(having[line]) <= _COMMON:
                shared.update(dict.fromkeys(having[line], len(line) + 1))
        shares = {n: size / max(len(file.plain), len(come[n].plain), 1) for n, size in shared.items()}
        shares |= dict.fromkeys(having[file.substance][:_COMMON], 2.0)  # ahead of any that only is alike
        candidates += [(share, file, come[n]) for n, share in shares.items() if share >= RENAMED_FROM]
    pairs, taken = [], set[str]()
    for _, before, after in sorted(candidates, key=lambda candidate: -candidate[0]):
        if taken.isdisjoint((before.name, after.name)):
            taken |= {before.name, after.name}
            pairs.append((before, after))
    return pairs
