"""A call's arguments, in the form in which another trial, in another folder, can ask the same."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_replayer.base.files import MB
from pytest_replayer.snapshots.programs.stand_in import MAX_INPUT_BYTES
from pytest_replayer.snapshots.programs.surroundings import Surroundings
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.requests import without_options

MAX_FILES = 1_000
_STDIN = re.compile(r"(?:-\w|.*[=@])?(?:-|/dev/stdin|/dev/fd/0)|-i|-it|-ti|--stdin(?:=true)?")
_BEFORE_A_PATH = re.compile(r"file://|[=@,]")


class UnrecordableError(Exception):
    """Says why a call can be neither recorded nor replayed."""


@dataclass
class Arguments:
    name: str  # the program's
    given: list[str]
    folder: str  # where the agent ran it
    environment: dict[str, str]
    outputs: list[tuple[int, int]]  # the device and inode of its stdout and stderr
    substituted: dict[str, bytes]  # what each `<(…)` holds
    ignore: Collection[str]
    surroundings: Surroundings

    def __post_init__(self) -> None:
        self._own_folders = {*self.surroundings.own_folders, self.folder} - {"/"}
        words = without_options(self.given, self.ignore)
        aliases = self.surroundings.aliases([text for word in words for text in _possible_paths(word)])
        longest_first = sorted(aliases, key=len, reverse=True)
        self._aliases = {os.fsencode(path): os.fsencode(aliases[path]) for path in longest_first}

    @property
    def names_stdin(self) -> bool:
        return any(map(_STDIN.fullmatch, self.given))

    @property
    def words(self) -> list[str]:
        given = (self.aliased(os.fsencode(word)).decode(errors="backslashreplace") for word in self.given)
        return [self.name, *given]

    def request(self) -> Json:
        """The request, less its stdin. Raises UnrecordableError."""
        # Variables stand under the key in which `ignore` finds names.
        variables = self.surroundings.variables(self.environment, self.folder)
        parts = {"command": self.words, "arguments": variables, "files": self.digests()}
        return {key: part for key, part in parts.items() if part}

    def aliased(self, content: bytes) -> bytes:
        for path, alias in self._aliases.items():
            content = content.replace(path, alias)
        return content

    def unaliased(self, content: bytes) -> bytes:
        for path, alias in self._aliases.items():
            content = content.replace(alias, path)
        return content

    def digests(self) -> list[str]:
        """One for each file or folder that is named, since what that holds is part of what is asked."""
        contents = [_digest(iter([content])) for content in self.substituted.values()]
        return contents + [_digest(_contents(path)) for path in self._named()]

    def _named(self) -> Iterator[Path]:
        words = without_options(self.given, self.ignore)
        for before, word in zip(["", *words], words, strict=False):
            # A plain word such as `logs` is seldom meant as the folder that happens to have that name.
            may_be_folder = word.startswith("-") or before.startswith("-") or bool(re.search(r"[/.]", word))
            for text in _possible_paths(word):
                path = os.path.normpath(os.path.join(self.folder, text))
                if self._is_input(path, is_relative=not os.path.isabs(text), may_be_folder=may_be_folder):
                    yield Path(path)

    def _is_input(self, path: str, *, is_relative: bool, may_be_folder: bool) -> bool:
        # Any other, as in `kubectl exec db -- cat /etc/hosts`, is the machine's or another machine's.
        if not (is_relative or any(path.startswith(f"{folder}/") for folder in self._own_folders)):
            return False
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return False
        if (found.st_dev, found.st_ino) in self.outputs:  # `kubectl get pods > pods`
            return False
        if stat.S_ISFIFO(found.st_mode):
            raise UnrecordableError(f"{os.path.basename(path)} is a named pipe, whose content is unknown")
        return stat.S_ISREG(found.st_mode) or (stat.S_ISDIR(found.st_mode) and may_be_folder)


def _possible_paths(word: str) -> list[str]:
    texts = [word, *_BEFORE_A_PATH.split(word)[:MAX_FILES]]
    if re.match(r"-\w.", word):
        texts.append(word[2:])
    return list(filter(None, dict.fromkeys(texts)))


def _contents(path: Path) -> Iterator[bytes]:
    if path.is_file():
        yield _start_of(path)
    count = 0
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name != ".git")
        count += 1 + len(names)
        if count > MAX_FILES:
            raise UnrecordableError(f"the folder {path.name} has over {MAX_FILES:,} files, the limit")
        for file in (Path(folder, name) for name in sorted(names)):
            yield from (os.fsencode(file.relative_to(path)), _start_of(file) if file.is_file() else b"")


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        return f"error {error.errno}".encode()  # the program cannot read it either


def _digest(contents: Iterator[bytes]) -> str:
    digest, size = hashlib.sha256(), 0
    for content in contents:
        size += len(content)
        require_small(size, "a file or folder that it names")
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()[:16]


def require_small(size: int, what: str) -> None:
    if size > MAX_INPUT_BYTES:
        raise UnrecordableError(f"{what} has over {MAX_INPUT_BYTES / MB:g} MB, the limit")
