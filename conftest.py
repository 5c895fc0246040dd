"""Starts the example agent for a run of `cases/`, and once more with the older skill for `git:REF`."""

import sys
from contextlib import ExitStack
from pathlib import Path


def pytest_replayer_start_agent(config, profile, root):
    if profile != "example":
        return None
    sys.path.insert(0, str(Path(__file__).parent))
    from demo.server import serve

    running = ExitStack()
    config.add_cleanup(running.close)
    return running.enter_context(serve(root / "demo" / "SKILL.md"))
