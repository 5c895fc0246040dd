"""The hooks that a `conftest.py` may implement, in the suite's folder or in one above it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_replayer.cases.model import Case
    from pytest_replayer.results.records import CaseResult


@pytest.hookspec(firstresult=True)
def pytest_replayer_start_agent(config: pytest.Config, profile: str, root: Path) -> str | None:
    """Start the agent under test, and return its URL or `KIND:TARGET`. Return None to leave it as configured.

    Called once a run, in the controlling process, before the first case; never under `--collect-only`.
    `profile` is the agent that the settings or options name, or "". Stop the agent with `config.add_cleanup`.
    `root` is the folder to take the skill from: the project's root.

    With `--replayer-control`, an implementation that reads the argument which tells the two apart is called
    once more: with the control's `profile`, or for `git:REF` with a copy of the project as `root`.
    `replayer blame` starts a run for each version of the skill, with a copy that has it as `root`.
    """


@pytest.hookspec
def pytest_replayer_trial(case: Case, control: bool, url: str) -> AbstractContextManager[object] | None:
    """Return a context manager to hold around one trial of `case`, with its follow-ups. Or return None.

    `control` is true in the control's trials. `url` is the address of the agent that this trial asks,
    or "" if that is no server. An implementation takes only the arguments that it needs.

    Called for every trial, confirming ones too, in the process and thread that run it. Context variables
    that it sets reach a Python agent. Several implementations nest, the outer folder's outermost.
    Like a fixture, the manager is not told how the trial ended, and cannot change that.
    If entering or leaving raises, the case is an error; a trial that took place is still stored.
    """


@pytest.hookspec
def pytest_replayer_case_finished(result: CaseResult) -> None:
    """Take note of a case's final result: a copy of its entry in `summary.json`.

    Called once for each selected case, in the controlling process's main thread, as soon as pytest has
    reported the case; for one that the run never reached, at the end of the run.
    If it raises, the run goes on and writes its results, but is not green.
    """
