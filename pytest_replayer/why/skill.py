"""Which files of the skill differ between two versions, told from their hashes, and so without git."""

from collections.abc import Mapping

from pytest_replayer.base.text import one_line, printable
from pytest_replayer.results.why import FileChange, SkillDifference

MAX_LISTED = 200  # of a larger skill, only the one hash of all its files is kept
MAX_NAMED = 20


def skill_listing(hashes: Mapping[str, str]) -> str:
    """A line for each file. It is one text, since every worker reads each case's baseline."""
    if len(hashes) > MAX_LISTED:
        return ""
    return "".join(f"{hashes[name][:8]} {one_line(printable(name))}\n" for name in sorted(hashes))


def skill_difference(old_hash: str, old_listing: str, new_hash: str, listing: str) -> SkillDifference | None:
    if not (old_hash and new_hash):
        return None
    if old_hash == new_hash or not (old_listing and listing):
        return SkillDifference(changed=old_hash != new_hash)
    old, new = ({line[9:]: line[:8] for line in text.splitlines()} for text in (old_listing, listing))
    names = sorted({name for name, _ in old.items() ^ new.items()})
    files: dict[str, FileChange] = {}
    for name in names[:MAX_NAMED]:
        if name not in new:
            files[name] = "deleted"
        else:
            files[name] = "changed" if name in old else "added"
    return SkillDifference(True, files, len(names) - len(files))
