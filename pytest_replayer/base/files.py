"""Reading the files that people write, and writing ours so that a kill leaves them whole."""

import hashlib
import os
import threading
from pathlib import Path

import msgspec

from pytest_replayer.base.errors import InputError, ReplayerError, UnreadableFileError, place

MB = 1_000_000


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


def check_size(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        problem = f"the file has {size / MB:.1f} MB and the limit is {limit / MB:g} MB. Shorten it."
        raise InputError(path, None, problem)


def write_atomic(path: Path, data: str | bytes, *, replace: bool = True) -> None:
    """Readers see the old file or the new one. With `replace=False` an existing file is an error."""
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not replace and path.exists():
            raise ReplayerError(f"{place(path)} exists already and is never rewritten.")
        try:
            draft.write_bytes(data.encode() if isinstance(data, str) else data)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise ReplayerError(f"cannot write {place(path)}: {error.strerror}.") from None


def digest(*parts: object) -> str:
    """A short, stable hash of anything that can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]
