"""Where cases lie. The plugin loads this in every pytest run, so it imports next to nothing."""

import os
from pathlib import Path

FOLDER = "cases"
FILE = "expected.md"
SNAPSHOT = "snapshot"
BASELINE = "baseline.yaml"


def visible_folders(suite: Path) -> list[str]:
    """The names of the suite's folders, less the `.hidden` and `_private` ones."""
    if not suite.is_dir():
        return []
    return sorted(entry.name for entry in os.scandir(suite) if entry.is_dir() and entry.name[0] not in "._")


def case_folders(suite: Path) -> list[str]:
    """The names of the folders that should each hold a case."""
    return [name for name in visible_folders(suite) if not _is_left_over(f"{suite}/{name}")]


def _is_left_over(folder: str) -> bool:
    """Whether it holds only a baseline, as when one branch deletes a case and another approves it."""
    try:
        return [name for name in os.listdir(folder) if name[0] != "."] == [BASELINE]  # noqa: PTH208
    except OSError:
        return False


def case_files(folder: Path) -> list[Path]:
    """`expected.md`, in whichever letter case it was saved."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.lower() == FILE]  # noqa: PTH208
    except OSError:
        return []


def recording_files(folder: Path) -> list[Path]:
    """The files of a case's snapshot, oldest first. Anything else in that folder is the team's own."""
    return sorted((folder / SNAPSHOT).glob("recording-*.json.gz"))


def is_suite(folder: Path) -> bool:
    return folder.name == FOLDER and any(case_files(folder / name) for name in case_folders(folder))
