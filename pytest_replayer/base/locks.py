"""One writer at a time in a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import write_atomic


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes and threads waiting. It may be nested, and a kill releases it."""
    from filelock import FileLock  # it imports asyncio, which a reader need not wait for

    private = folder.resolve() / ".replayer_cache"
    with ExitStack() as stack:
        try:
            private.mkdir(parents=True, exist_ok=True)
            if not (ignore := private / ".gitignore").exists():
                write_atomic(ignore, "*\n")
            stack.enter_context(FileLock(private / "edit.lock", is_singleton=True))
        except OSError as error:
            raise ReplayerError(f"cannot write in {place(folder)}: {error.strerror}.") from None
        yield


def remove_leftovers(folder: Path, names: str = "*") -> None:
    """Deletes a killed writer's half-written copies. Only for files that are written under a lock."""
    for leftover in folder.glob(f".{names}.*.tmp"):
        leftover.unlink(missing_ok=True)
