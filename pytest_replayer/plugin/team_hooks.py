"""Calling a team's hooks, so that a fault in one is reported and loses no result."""

from collections.abc import Coroutine, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.team_code import TeamCodeError, catching_team_errors
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import CaseResult


def has_controller_hooks(config: pytest.Config) -> bool:
    hooks = (config.hook.pytest_replayer_start_agent, config.hook.pytest_replayer_case_finished)
    return any(hook.get_hookimpls() for hook in hooks)


def load_conftests(config: pytest.Config, suite: Path) -> None:
    """xdist's controller loads only the conftests beside its arguments, and no public API loads more."""
    config.pluginmanager._loadconftestmodules(
        suite,
        config.getoption("importmode"),
        config.rootpath,
        consider_namespace_packages=config.getini("consider_namespace_packages"),
    )


@contextmanager
def around_trial(hooks: Any, case: Case, control: bool, url: str) -> Iterator[None]:
    """Holds what `pytest_replayer_trial` gives. Raises ReplayerError if entering or leaving fails."""
    faults: list[str] = []

    def leave(manager: AbstractContextManager[object]) -> None:
        # It is shown no exception, so it can swallow neither an interrupt nor another manager's failure.
        with _noting_faults(faults, "leaving pytest_replayer_trial"):
            manager.__exit__(None, None, None)

    with ExitStack() as entered:
        with _noting_faults(faults, "entering pytest_replayer_trial"):
            managers = hooks.pytest_replayer_trial(case=case, control=control, url=url)
            for manager in reversed(managers):  # pytest asks the nearest first
                if not isinstance(manager, AbstractContextManager):
                    kind = type(manager).__name__
                    raise TypeError(f"it gave a {kind}. Give a context manager, as @contextmanager makes.")
                manager.__enter__()
                entered.callback(leave, manager)
        if not faults:
            yield
    if faults:
        raise ReplayerError("\n".join(faults))


def call_case_finished(config: pytest.Config, result: CaseResult, faults: list[str]) -> None:
    hook = config.hook.pytest_replayer_case_finished
    if hook.get_hookimpls():  # a copy for nobody would be felt in a large suite
        with _noting_faults(faults, f"For {result.id}, pytest_replayer_case_finished"):
            for returned in hook(result=result.model_copy(deep=True)):
                if isinstance(returned, Coroutine | Generator):
                    returned.close()  # or Python warns that it was never awaited
                    raise TypeError("its body never ran. Write it without `async` and `yield`.")


@contextmanager
def _noting_faults(faults: list[str], what: str) -> Iterator[None]:
    try:
        with catching_team_errors():
            yield
    except TeamCodeError as error:
        faults.append(mask(f"{what} raised {error}"))
