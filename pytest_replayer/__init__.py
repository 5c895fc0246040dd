"""Turn an AI agent's past mistakes into regression tests.

pytest imports this package in every project, so each export is loaded when it is first used.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_replayer.agents.base import Agent, Conversation
    from pytest_replayer.agents.current_root import root
    from pytest_replayer.api import grade, load_case, read_transcript
    from pytest_replayer.cases.model import Case
    from pytest_replayer.checks.verdict import Verdict
    from pytest_replayer.llm.base import Model
    from pytest_replayer.snapshots.current import sources
    from pytest_replayer.snapshots.functions import recorded
    from pytest_replayer.transcripts.model import Message, ToolCall, Transcript, Usage

__all__ = [
    "Agent",
    "Case",
    "Conversation",
    "Message",
    "Model",
    "ToolCall",
    "Transcript",
    "Usage",
    "Verdict",
    "grade",
    "load_case",
    "read_transcript",
    "recorded",
    "root",
    "sources",
]

# The lightest come first.
_MODULES: tuple[str, ...] = ("transcripts.model", "agents.base", "checks.verdict", "llm.base", "cases.model")
_MODULES += ("agents.current_root", "snapshots.current", "snapshots.functions", "api")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (resolve_name(f"{__name__}.{module}:") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
