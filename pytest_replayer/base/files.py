"""Reading files, and writing ours so that neither a kill nor a second writer leaves them broken."""

import hashlib
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import pydantic_core

from pytest_replayer.base.errors import InputError, ReplayerError, UnreadableFileError, WriteError, place

MB = 1_000_000

_STRING_OR_PLUS = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|\+')
_undo_steps: ContextVar[list[Callable[[], object]] | None] = ContextVar("undo_steps", default=None)


def read_text(path: Path, limit: int) -> str:
    """UTF-8 text without its BOM, with `\\n` line ends. A file above `limit` bytes is refused unread."""
    try:
        check_size(path, limit)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise UnreadableFileError(path, error) from None


def read_if_present(path: Path, limit: int) -> str:
    return read_text(path, limit) if path.exists() else ""


def check_size(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        problem = f"the file has {size / MB:.1f} MB and the limit is {limit / MB:g} MB. Shorten it."
        raise InputError(path, None, problem)


@cache
def packaged_text(path: str) -> str:
    """A file of the package, such as `judging/prompts/judge.md`, without white space at either end."""
    return (Path(__file__).parents[1] / path).read_text(encoding="utf-8").strip()


def write_atomic(path: Path, data: str | bytes, *, replace: bool = True) -> None:
    """Readers see the old file or the new one. With `replace=False` an existing file is an error.

    A file keeps its mode and its owner, and a symbolic link stays a link to it.
    """
    content = data.encode() if isinstance(data, str) else data
    try:
        if not replace and path.exists():
            raise ReplayerError(f"{place(path)} exists already and is never rewritten.")
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        before = None
        if _undo_steps.get() is not None:
            before = target.read_bytes() if target.exists() else None
            for folder in reversed([folder for folder in target.parents if not folder.exists()]):
                folder.mkdir(exist_ok=True)
                on_refusal(folder.rmdir)
        _put(target, content)
        on_refusal(lambda: _take_back(target, content, before))
    except OSError as error:
        raise WriteError(f"cannot write {place(path)}: {error.strerror}.") from None


def _put(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        if old := path.stat() if path.exists() else None:
            draft.touch(0o600)  # the file may be private
        draft.write_bytes(content)
        if old:
            with suppress(OSError, AttributeError):  # only root may give a file away, and Windows nobody
                os.chown(draft, old.st_uid, old.st_gid)
            with suppress(OSError):  # some disks have no modes
                draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def create_folder(folder: Path, staged: Path) -> None:
    """Makes `folder` appear whole, with the files that were written to `staged`."""

    def take_back() -> None:
        if _files_in(folder) != files:
            raise FileExistsError(f"a person has edited {folder} since")
        folder.rename(staged)

    try:
        files = _files_in(staged)
        staged.rename(folder)
    except OSError as error:
        raise WriteError(f"cannot create {place(folder)}: {error.strerror}.") from None
    on_refusal(take_back)


def _files_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def _take_back(path: Path, written: bytes, before: bytes | None) -> None:
    if path.read_bytes() != written:
        raise FileExistsError(f"a person has edited {path} since")
    if before is None:
        path.unlink()
    else:
        _put(path, before)


@contextmanager
def all_or_none(errors: tuple[type[Exception], ...] = (InputError, WriteError)) -> Iterator[None]:
    """If a file is refused or cannot be written, or on other `errors`, the block's writes are taken back.

    The caller holds the locks of all that it writes. After an outage or a kill the writes stay, for a rerun.
    """
    steps: list[Callable[[], object]] = []
    token = _undo_steps.set(steps)
    try:
        yield
    except errors:
        with suppress(OSError):  # to stop halfway leaves what a kill would have left
            while steps:
                steps.pop()()
        raise
    finally:
        _undo_steps.reset(token)
        for step in steps:  # a block around this one may yet fail
            on_refusal(step)


def on_refusal(undo: Callable[[], object]) -> None:
    """Tells the surrounding `all_or_none`, if there is one, how to take a change back."""
    if (steps := _undo_steps.get()) is not None:
        steps.append(undo)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer, of any process or thread, at a time in a folder. It nests, and a kill releases it."""
    from filelock import FileLock  # it imports asyncio, which a reader need not wait for

    private = folder.resolve() / ".replayer_cache"
    with ExitStack() as stack:
        try:
            private.mkdir(parents=True, exist_ok=True)
            if not (ignore := private / ".gitignore").exists():
                _put(ignore, b"*\n")
            stack.enter_context(FileLock(private / "edit.lock", is_singleton=True))
        except OSError as error:
            raise WriteError(f"cannot write in {place(folder)}: {error.strerror}.") from None
        yield


def remove_leftovers(folder: Path, names: str = "*") -> None:
    """Deletes a killed writer's half-written copies. Only for files that are written under a lock."""
    for leftover in folder.glob(f".{names}.*.tmp"):
        leftover.unlink(missing_ok=True)


def to_json(value: object, indent: int | None = None) -> bytes:
    """Plain data, dataclasses and pydantic's models, in any mixture."""
    try:
        return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null")
    except pydantic_core.PydanticSerializationError as error:
        # Of all that we write, only a name or an argument that the locale could not decode has no JSON.
        raise ReplayerError(
            f"cannot write JSON ({error}). For an encoding error, set PYTHONUTF8=1."
        ) from None


def digest(*parts: object) -> str:
    """A short hash of anything that can be written as JSON. Stored files hold these, so it never changes."""
    data = to_json(_in_key_order(pydantic_core.to_jsonable_python(parts)))
    # Stored hashes spell a large number `1e16`, and pydantic's releases disagree about a `+` there.
    return hashlib.sha256(_STRING_OR_PLUS.sub(rb"\1", data) if b"e+" in data else data).hexdigest()[:16]


def _in_key_order(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _in_key_order(data[key]) for key in sorted(data)}
    if isinstance(data, list):
        return [_in_key_order(item) for item in data]
    return data
