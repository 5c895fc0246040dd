"""A git repository for a test."""

import subprocess
from pathlib import Path


def git(folder, *arguments):
    identity = ["-c", "user.name=on-call", "-c", "user.email=on-call@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def write_files(folder, files):
    """A text, a `Path` for a link to it, or None to delete, by the file's name."""
    for name, content in files.items():
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_bytes(content.encode())


def commit_all(folder, files=None):
    write_files(folder, files or {})
    for command in ("init -q", "add -A", "commit -qm change"):
        git(folder, *command.split())


def state_of(folder, but=()):
    """Each file's bytes and time of change, with those in `.git`."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and set(but).isdisjoint(path.parts))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
