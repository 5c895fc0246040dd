"""The hooks that a `conftest.py` may implement."""

import pytest


@pytest.hookspec(firstresult=True)
def pytest_replayer_start_agent(config: pytest.Config, profile: str) -> str | None:
    """Start the agent under test, and return its URL or `KIND:TARGET`. Return None to leave it as configured.

    Called once a run, in the controlling process, before the first case; never under `--collect-only`.
    `profile` is the agent that the settings or options name, or "". Stop the agent with `config.add_cleanup`.
    """
