"""The files that a commit does not vouch for. Without `skill_paths`, any of them may be the agent's code."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pytest_replayer.agents.revision import BY_PRODUCTS, content_hash, git_status
from pytest_replayer.base.files import MB, digest
from pytest_replayer.base.paths import relative_path
from pytest_replayer.base.validation import Stored
from pytest_replayer.settings import Settings

# Every run looks, and what git does not track may be a data set or somebody's whole home.
MAX_FOLDERS = 500
MAX_FOLDER_ENTRIES = 300
MAX_DATA_FILES = 500
MAX_DATA_BYTES = 100_000

# A run leaves logs and reports about, so a file that git does not track counts only by its name.
_CODE = (".py", ".js", ".mjs", ".ts", ".sh", ".go", ".rb", ".rs", ".java", ".j2", ".jinja", ".prompt")
_INSTRUCTIONS = ("SKILL.md", "CLAUDE.md", "AGENTS.md")
_DATA = (".md", ".txt", ".sql", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".tmpl")
_NOT_THE_TEAMS = BY_PRODUCTS | {"node_modules", "site-packages", ".venv", ".tox", ".nox"}


class Uncommitted(Stored):
    """A hash of each such file, by its path from the root."""

    code: dict[str, str] = {}
    data: dict[str, str] = {}  # prompts and settings, or outputs: so one that comes or goes is no change

    @property
    def hash(self) -> str:
        return digest(self.code)

    def changed_since(self, earlier: "Uncommitted") -> list[str]:
        code = {name for name, _ in self.code.items() ^ earlier.code.items()}
        return sorted(code | {name for name, now in self.data.items() if earlier.data.get(name, now) != now})


def find_uncommitted(settings: Settings) -> Uncommitted:
    """Nothing where `skill_paths` says what the agent is made of."""
    if settings.skill_paths:
        return Uncommitted()
    root, may_count = settings.root.resolve(), _sieve(settings)
    tracked, untracked = _changes(root)
    files = list(_files_below(untracked, may_count))
    code = [*filter(may_count, tracked), *(f for f in files if f.suffix in _CODE or f.name in _INSTRUCTIONS)]
    data = islice((file for file in files if file.suffix in _DATA), MAX_DATA_FILES)
    return Uncommitted(code=_hashes(code, root), data=_hashes(list(filter(_may_be_input, data)), root))


def _sieve(settings: Settings) -> Callable[[Path], bool]:
    """A test of whether a file or folder may be the agent's. Settings and rubrics are compared elsewhere."""
    root, cases = settings.root, settings.cases_dir.resolve()
    others = {
        *(settings.results_dir, settings.cache_dir, settings.issues_dir, settings.patterns_dir),
        *(root / "pyproject.toml", cases.parent / "cases.yaml", cases.parent / "cases.yml"),
        *(root / profile.token_file for profile in settings.profiles.values() if profile.token_file),
    }
    starts = tuple(f"{path.resolve()}{os.sep}" for path in others)

    def may_count(path: Path) -> bool:
        if str(path).startswith(f"{cases}{os.sep}"):
            return path.suffix == ".py"
        return path.name not in _NOT_THE_TEAMS and not f"{path}{os.sep}".startswith(starts)

    return may_count


def _changes(root: Path) -> tuple[list[Path], list[Path]]:
    """The repository's tracked files that differ from the commit, and what is untracked in `root`."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    status = git_status(top, "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    if status is None:
        return [], sorted(root.glob("*"))
    tracked: list[Path] = []
    untracked: list[Path] = []
    for entry in filter(None, status.split("\0")):
        path = top / entry[3:]
        if entry.startswith("??"):
            if root.is_relative_to(path):
                untracked += sorted(root.glob("*"))
            elif path.is_relative_to(root):
                untracked.append(path)
        elif (path / ".git").exists():  # a submodule
            changed, new = _changes(path)
            tracked, untracked = [*tracked, path, *changed], untracked + new
        elif BY_PRODUCTS.isdisjoint(path.relative_to(top).parts):
            tracked.append(path)
    return tracked, untracked


def _files_below(paths: list[Path], may_count: Callable[[Path], bool]) -> Iterator[Path]:
    """The files at or below these paths, the nearest first. A crowded folder holds data, and is left out."""
    waiting, folders = list(paths), 0
    for path in filter(may_count, waiting):  # it grows meanwhile
        with suppress(OSError):
            if not path.is_dir():
                yield path
            elif (folders := folders + 1) <= MAX_FOLDERS and not path.is_symlink():
                with os.scandir(path) as entries:
                    names = [entry.name for entry in islice(entries, MAX_FOLDER_ENTRIES + 1)]
                if len(names) <= MAX_FOLDER_ENTRIES:
                    waiting += [path / name for name in sorted(names)]


def _may_be_input(file: Path) -> bool:
    """A prompt is short. A file that takes this very run's output is still empty, or has pytest's heading."""
    with suppress(OSError):
        if 0 < file.stat().st_size <= MAX_DATA_BYTES:
            return b"= test session starts =" not in file.read_bytes()
    return False


def _hashes(files: list[Path], root: Path) -> dict[str, str]:
    names = (relative_path(file, root).encode(errors="backslashreplace") for file in files)
    return {name.decode(): _hash(file) for name, file in zip(names, files, strict=True)}


def _hash(file: Path) -> str:
    """A large file is known by its size, and one that is gone or unreadable by that fact."""
    if not (os.access(file, os.R_OK) and file.is_file()):
        return ""
    size = file.stat().st_size
    return str(size) if size > 10 * MB else content_hash(file)[:16]
