"""One conversation: read the sources that the skill and the person ask for, then conclude."""

import json
from pathlib import Path
from typing import Any

from demo import tools
from demo.answer import conclusion, phrase
from demo.listening import cluster_named, language_of, sources_named
from demo.rules import Readings, Skill
from demo.skill import read_skill

Message = dict[str, Any]

FIRST_LOOK_HOURS = 1
SECOND_LOOK_HOURS = 24


class Agent:
    """Keeps what it has read between turns, and its messages in OpenAI's chat format."""

    def __init__(self, skill_path: Path, telemetry: str) -> None:
        self.messages: list[Message] = []
        self._skill_path, self._telemetry = skill_path, telemetry
        self._cluster: str | None = None
        self._readings: Readings = {}

    def hear(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def reply(self) -> None:
        """Answer the last message heard."""
        answer = self._investigate(self.messages[-1]["content"], read_skill(self._skill_path))
        self.messages.append({"role": "assistant", "content": answer})

    def _investigate(self, request: str, skill: Skill) -> str:
        language = language_of(request)
        cluster = cluster_named(request) or self._cluster
        if cluster is None:
            return phrase(language, "which_cluster")
        if cluster != self._cluster:
            self._cluster, self._readings = cluster, {}

        asked = sources_named(request)
        while source := skill.next_source(self._readings) or next(iter(asked), None):
            # Sent back to a source that it has read, the agent searches a wider span of time.
            hours = SECOND_LOOK_HOURS if source in self._readings else FIRST_LOOK_HOURS
            result = self._call(source, cluster, hours)
            if "error" in result:
                return phrase(language, "unknown_cluster", cluster=cluster)
            self._readings[source] = result["rows"]
            asked = [name for name in asked if name != source]
        return conclusion(skill.diagnose(self._readings), self._readings, cluster, language)

    def _call(self, source: str, cluster: str, hours: int) -> dict[str, Any]:
        call_id = f"call_{len(self.messages)}"
        function = {"name": source, "arguments": json.dumps({"cluster": cluster, "hours": hours})}
        call = {"id": call_id, "type": "function", "function": function}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        result = tools.query(self._telemetry, source, cluster, hours)
        content = json.dumps(result, ensure_ascii=False)
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        return result
