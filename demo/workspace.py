"""A workspace: one conversation, whose turns run in the background."""

import threading
from pathlib import Path
from typing import Any

from demo.agent import Agent


class Workspace:
    def __init__(self, skill: Path, telemetry: str) -> None:
        self.telemetry = telemetry
        self._agent = Agent(skill, telemetry)
        self._state = {"status": "idle"}
        self._lock = threading.Lock()

    def send(self, text: str) -> bool:
        """Start a turn. Return False, and do nothing, if one is still running."""
        with self._lock:
            if self._state["status"] == "running":
                return False
            self._state = {"status": "running"}
            self._agent.hear(text)
        threading.Thread(target=self._turn, daemon=True).start()
        return True

    def view(self) -> dict[str, Any]:
        with self._lock:
            return {**self._state, "messages": list(self._agent.messages)}

    def _turn(self) -> None:
        state = {"status": "idle"}
        try:
            self._agent.reply()
        except Exception as error:  # Whatever went wrong, a client must not poll for ever.
            state = {"status": "error", "error": str(error)}
        with self._lock:
            self._state = state
