"""Which files and links `skill_paths` leads to, in the checkout or in a commit.

Paths are relative to the repository's top, and no part but the last is a link.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePath, PurePosixPath
from typing import Literal, Protocol

from pytest_replayer.agents.revision import BY_PRODUCTS
from pytest_replayer.base.errors import SettingsError

Kind = Literal["file", "folder", "link", "submodule"]
TOP = PurePosixPath()
MAX_LINKS = 40  # on the way to one file; more are a circle


class Tree(Protocol):
    top: Path

    def kind(self, path: PurePosixPath) -> Kind | None: ...
    def names(self, folder: PurePosixPath) -> list[str]: ...
    def target(self, link: PurePosixPath) -> str: ...


class CheckoutTree:
    def __init__(self, top: Path) -> None:
        self.top = top

    def kind(self, path: PurePosixPath) -> Kind | None:
        found = self.top / path
        if found.is_symlink():
            return "link"
        if found.is_dir():
            return "submodule" if path != TOP and os.path.lexists(found / ".git") else "folder"
        return "file" if found.is_file() else None

    def names(self, folder: PurePosixPath) -> list[str]:
        return [path.name for path in (self.top / folder).iterdir()]

    def target(self, link: PurePosixPath) -> str:
        return str((self.top / link).readlink())


def skill_entries(tree: Tree, project: str, patterns: list[str]) -> set[PurePosixPath]:
    """The files that the patterns match from the folder `project`, and the links on the way to them."""
    entries: set[PurePosixPath] = set()
    for pattern in patterns:
        if PurePath(pattern).is_absolute():
            raise SettingsError(f"`skill_paths` names `{pattern}`. Write it from the project's root.")
        entries.update(_Search(tree, pattern).matches(PurePosixPath(project), PurePath(pattern).parts, ()))
    return entries


class _Search:
    """Matches as `glob` does, which cannot look into a commit."""

    def __init__(self, tree: Tree, pattern: str) -> None:
        self._tree, self._pattern = tree, pattern
        self._seen: set[tuple[PurePosixPath, tuple[str, ...]]] = set()

    def matches(
        self, path: PurePosixPath, parts: tuple[str, ...], links: tuple[PurePosixPath, ...]
    ) -> Iterator[PurePosixPath]:
        """What `parts` match below `path`, which was reached through `links`. No parts match everything."""
        kind = self._tree.kind(path)
        if kind == "submodule":
            raise self._refusal(
                f"into the submodule {path}, whose files are not in this repository's commits"
            )
        if kind == "link" and len(links) < MAX_LINKS:
            target = PurePath(self._tree.target(path))
            start, way = path.parent, target.parts
            if target.is_absolute():
                start, way = TOP, PurePath(os.path.relpath(target, self._tree.top)).parts
            yield from self.matches(start, (*way, *parts), (*links, path))
        elif kind == "file" and parts in ((), ("**",)):
            yield from (*links, path)
        elif kind == "folder" and links and (path, parts) in self._seen and parts in ((), ("**",)):
            yield from links
        elif kind == "folder" and (parts[:1] not in ((), ("**",)) or (path, parts) not in self._seen):
            self._seen.add((path, parts))
            for below, rest in self._steps(path, parts):
                yield from self.matches(below, rest, links)

    def _steps(
        self, folder: PurePosixPath, parts: tuple[str, ...]
    ) -> list[tuple[PurePosixPath, tuple[str, ...]]]:
        if parts[:1] == ("..",):
            if folder == TOP:
                raise self._refusal("out of the repository")
            return [(folder.parent, parts[1:])]
        names = [name for name in self._tree.names(folder) if name not in BY_PRODUCTS]
        if not parts:
            return [(folder / name, ()) for name in names]
        first, rest = parts[0], parts[1:]
        if self._tree.kind(folder / first):  # a name such as `[id]` is no pattern
            return [(folder / first, rest)]
        names = [name for name in names if first.startswith(".") or not name.startswith(".")]
        if first == "**":
            return [(folder, rest), *((folder / name, parts) for name in names)]
        return [(folder / name, rest) for name in names if fnmatchcase(name, first)]

    def _refusal(self, where: str) -> SettingsError:
        return SettingsError(f"`{self._pattern}` in `skill_paths` leads {where}. Narrow it.")
