"""Text files that ship in the package: prompts, phrases and word lists."""

from functools import cache
from importlib.resources import files


@cache
def packaged_text(path: str) -> str:
    """The text of a file such as `judging/prompts/judge.md`, without white space at either end."""
    return files("pytest_replayer").joinpath(path).read_text(encoding="utf-8").strip()
