"""What we say to a model lives in files."""

from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def prompt(package: str, name: str) -> str:
    """The text of a file in a package: `prompt("pytest_replayer.judging", "prompts/judge.md")`."""
    return Path(import_module(package).__path__[0], name).read_text(encoding="utf-8").strip()
