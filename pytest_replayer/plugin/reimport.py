"""pytester drops from `sys.modules` whatever a run in its own process imported. Two things then go stale."""

import sys
from types import ModuleType

_first_yaml: dict[str, ModuleType] = {}


def remember() -> None:
    if not _first_yaml:
        _first_yaml.update(_loaded("yaml"))


def repair() -> None:
    # PyYAML's C half is loaded only once, and goes on raising the first import's exceptions.
    sys.modules.update(_first_yaml)
    # `from package import module` would find the dropped module beside a new one, each with its own secrets.
    for prefix, package in _loaded("pytest_replayer").items():
        for name, value in list(vars(package).items()):
            child = f"{prefix}.{name}"
            if isinstance(value, ModuleType) and value.__name__ == child and child not in sys.modules:
                delattr(package, name)


def _loaded(package: str) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package}
