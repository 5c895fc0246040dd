"""Locks between the processes of one user on one machine. They live outside any checkout."""

import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock

from pytest_replayer.base.files import digest


def machine_lock(*name: str) -> BaseFileLock:
    owner = str(Path("~").expanduser())
    return FileLock(Path(tempfile.gettempdir()) / f"replayer-{digest(owner, *name)}.lock")
