"""A temporary copy of the project, with another version of the skill. No link in it leads to the checkout."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_replayer.agents.control.skill_version import SkillVersion
from pytest_replayer.agents.revision import BY_PRODUCTS
from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import SettingsError, WriteError, place
from pytest_replayer.base.files import MB
from pytest_replayer.settings import Settings

MAX_FILES = 200_000
MAX_BYTES = 2_000 * MB
_INSTALLED = {"node_modules", ".tox", ".nox"}
_MARKS_OF_INSTALLED = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_LONG_AGO = 1_000_000_000  # a file's time of last access, until somebody reads it


class CheckoutCopy:
    """The copy in the folder `top`, which stands for the repository's top."""

    def __init__(self, settings: Settings, skill: SkillVersion, top: Path) -> None:
        self.top, self.root = top, top / skill.project
        self._skill, self._checkout = skill, skill.top(settings)
        self._gone = {self._checkout / name for name in skill.replaced(settings)}
        self._gone |= {folder for path in self._gone for folder in path.parents}
        self.changed = [self._checkout / name for name in skill.changed(settings)]
        self._is_used = False

    def counterpart(self, path: Path) -> Path:
        """The copy's version of a path, which may not exist. What was not copied stays where it is."""
        whole = Path(os.path.normpath(path))
        # The first folder in the repository, whichever links led there. Below it, the copy's own links count.
        for folder in reversed([whole, *whole.parents]):
            if (real := folder.resolve()).is_relative_to(self._checkout):
                there = self.top / real.relative_to(self._checkout) / whole.relative_to(folder)
                return there if there.exists() or whole.resolve() in self._gone else path
        return path

    @property
    def skill_files(self) -> list[Path]:
        return [self.top / name for name, file in self._skill.files.items() if not file.link]

    @property
    def skill_folders(self) -> set[Path]:
        """Those on the way to the skill's files, without the root and what is above it."""
        folders = {self.top / folder for name in self._skill.files for folder in Path(name).parents}
        return folders - {self.root, *self.root.parents}

    def skill_in(self, folder: Path) -> list[Path]:
        """The skill's files in a program's own folder, and their folders. Links may have renamed them."""
        contents = {file.content for file in self._skill.files.values() if not file.link}
        sizes = set(map(len, contents))
        files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size in sizes]
        files = [path for path in files if path.read_bytes() in contents]
        return [*files, *{above for path in files for above in path.parents} - {folder, *folder.parents}]

    def require_reading(self, paths: Iterable[Path]) -> None:
        """Raises unless the control has read one of these, or others that were asked about before."""
        if any(map(_was_read, paths)):
            self._is_used = True
        if self.changed and not self._is_used and _notes_reading(self.top):
            raise SettingsError(
                "the agent read no file of `skill_paths` in the copy that it was given, so it may have "
                "the changed skill. Read the skill from that folder, and keep no earlier reading of it."
            )

    def refuse_imported(self) -> None:
        """Python has one module of a name, so code in this process is the checkout's for both sides."""
        code = {path for path in self.changed if path.suffix == ".py"}
        names = {path.name for path in code}
        for module in list(sys.modules.values()) if code else ():
            file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            if file.name in names and file.resolve() in code and not _was_read(self.counterpart(file)):
                raise SettingsError(
                    f"{place(file)} is part of the changed skill, and this process has imported it from the "
                    "checkout. Have the agent load it from the folder that it is given, or run as a program."
                )


def copy_checkout(
    settings: Settings, skill: SkillVersion, whole: Collection[Path] = (), without: Collection[Path] = ()
) -> tuple[CheckoutCopy, TemporaryFolder]:
    """The copy, and its folder for the caller to remove. `whole` is copied even if it is installed code."""
    checkout = skill.top(settings)
    left_out = {settings.results_dir, settings.cache_dir, *without}
    replaced = skill.replaced(settings)
    skipped = {path.resolve() for path in left_out} | {checkout / name for name in replaced}
    paths = list(_Listing(checkout, skipped, whole).below([settings.root.resolve(), *whole]))
    try:
        folder = TemporaryFolder("replayer-control-")
        try:
            # The name stays, for an agent that is told which folder it is in.
            copy = CheckoutCopy(settings, skill, folder.path / (checkout.name or "top"))
            copy.root.mkdir(parents=True)
            for path in paths:
                _copy(path, checkout, copy.top)
            _drop_emptied(replaced, copy)
            _write_skill(skill, checkout, copy.top)
            mark_unread([*copy.skill_files, *copy.skill_folders])
        except BaseException:
            folder.remove()
            raise
    except OSError as error:
        raise WriteError(f"cannot copy the project for the control: {error}") from None
    return copy, folder


class _Listing:
    def __init__(self, checkout: Path, skipped: set[Path], whole: Collection[Path]) -> None:
        self._checkout, self._skipped = checkout, skipped
        self._whole = [path.resolve() for path in whole]
        self._temporary = Path(tempfile.gettempdir()).resolve()

    def below(self, starts: list[Path]) -> Iterator[Path]:
        """These, what is in them, and what their links lead to elsewhere in the repository."""
        starts = [path.parent.resolve() / path.name for path in starts]
        root, seen, size = starts[0], set(), 0
        waiting = [path for path in starts if path.is_relative_to(self._checkout)]
        while waiting:
            path = waiting.pop()
            if path in seen or (path != root and self._is_left_out(path)):
                continue
            seen.add(path)
            with suppress(FileNotFoundError, PermissionError):  # the agent cannot read it either
                if path.is_symlink():
                    waiting += self._led_to(path)
                elif path.is_dir():
                    waiting += path.iterdir()
                elif path.is_file():
                    size += path.stat().st_size
                else:
                    continue
                yield path
            if len(seen) > MAX_FILES or size > MAX_BYTES:
                raise SettingsError(
                    f"{root} has over {MAX_FILES:,} files or {MAX_BYTES // MB:,} MB, too much to copy for "
                    "the control. Put a file CACHEDIR.TAG in each large folder that the agent never reads."
                )

    def _led_to(self, link: Path) -> list[Path]:
        target = _next_stop(link)
        if not target.is_relative_to(self._checkout):
            target = Path(os.path.realpath(target))
        is_wanted = target.is_relative_to(self._checkout) and self._skipped.isdisjoint(target.parents)
        return [target] if is_wanted else []

    def _is_left_out(self, path: Path) -> bool:
        if path in self._skipped or path.name in BY_PRODUCTS or path == self._temporary:
            return True
        if not path.is_dir() or any(map(path.is_relative_to, self._whole)):
            return False
        return path.name in _INSTALLED or any(os.path.lexists(path / mark) for mark in _MARKS_OF_INSTALLED)


def _next_stop(link: Path) -> Path:
    """Where a link leads. That may be another link, and one of the skill's."""
    path = link.parent / link.readlink()
    if path.name == "..":
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent)) / path.name


def _copy(path: Path, checkout: Path, top: Path) -> None:
    there = top / path.relative_to(checkout)
    with suppress(FileNotFoundError, PermissionError):
        if path.is_symlink():
            _link(_cleared(there, top), _next_stop(path), checkout, top)
        elif path.is_dir():
            there.mkdir(parents=True, exist_ok=True)
        else:
            if not there.parent.is_dir():  # a link led to the file alone
                there.parent.mkdir(parents=True)
            shutil.copy2(path, there)


def _link(link: Path, target: Path, checkout: Path, top: Path) -> None:
    if not target.is_relative_to(checkout):
        target = Path(os.path.realpath(target))  # a link out there may lead back
    if target.is_relative_to(checkout):
        link.symlink_to(os.path.relpath(top / target.relative_to(checkout), link.parent))
    elif not checkout.is_relative_to(target):
        link.symlink_to(target)


def _drop_emptied(replaced: set[str], copy: CheckoutCopy) -> None:
    """A folder that came with its files goes with them: an agent may take each folder for a skill."""
    folders = {copy.top / folder for name in replaced for folder in Path(name).parents}
    for folder in sorted(folders - {copy.root, copy.top}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _write_skill(skill: SkillVersion, checkout: Path, top: Path) -> None:
    for name, file in skill.files.items():
        path = _cleared(top / name, top)
        if file.link:
            target = os.path.normpath((checkout / name).parent / file.link)
            _link(path, Path(target), checkout, top)
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)


def _cleared(path: Path, top: Path) -> Path:
    """Makes room for a file, below real folders: writing through a link could leave the copy."""
    for folder in reversed(path.relative_to(top).parents):
        if (top / folder).is_symlink() or (top / folder).is_file():
            (top / folder).unlink()
        (top / folder).mkdir(exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def mark_unread(paths: Iterable[Path]) -> None:
    for path in paths:
        os.utime(path, (_LONG_AGO, path.stat().st_mtime))


def _was_read(path: Path) -> bool:
    return path.exists() and path.stat().st_atime != _LONG_AGO


def _notes_reading(top: Path) -> bool:
    """Whether this file system keeps the time of a file's last access."""
    with tempfile.NamedTemporaryFile(dir=top.parent, buffering=0) as probe:
        probe.write(b"x")
        mark_unread([Path(probe.name)])
        probe.seek(0)
        probe.read()
        return _was_read(Path(probe.name))
