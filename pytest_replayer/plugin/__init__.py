"""The pytest door."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _PlainImports:
    """Keeps pytest from rewriting this package's asserts, which sets aside the bytecode that pip made.

    Where pytest may not cache its own, as in most containers, that would double each worker's start-up.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_replayer.") else None


sys.meta_path.insert(0, _PlainImports)
