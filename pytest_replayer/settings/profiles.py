"""`[tool.replayer.profiles]`: the agents."""

import re
from typing import Any, Literal

from pydantic import Field

from pytest_replayer.settings.sources import SOURCE_PLACEHOLDER
from pytest_replayer.settings.table import Seconds, Service, Table

HTTP_KINDS = ("workspace", "openai", "a2a")
# For each kind of agent, the key of its profile that the TARGET of `KIND:TARGET` stands for.
TARGET_KEYS = dict.fromkeys(HTTP_KINDS, "url")
TARGET_KEYS |= {"command": "command", "claude-code": "command", "python": "object"}


class Request(Table):
    """One request of a workspace API. `{id}`, `{title}`, `{content}` and `{history}` are filled in."""

    method: str = ""
    path: str | None = None
    body: dict[str, Any] | None = None


class WorkspaceApi(Table):
    """Where a team's own API differs from the default one. The fields are JMESPath expressions."""

    create: Request | Literal[False] = Field(default_factory=Request)
    send: Request = Field(default_factory=Request)
    read: Request | Literal[False] = Field(default_factory=Request)
    clear: Request = Field(default_factory=Request)
    id: str = "id"
    status: str = "status"
    messages: str = "messages"
    answer: str = ""  # for an API that gives only the answer's text
    usage: str = ""  # tokens and cost, where they are not under a usual name
    usage_is_total: bool | None = None  # they count all turns so far. By default, so they do with `read`
    idle: list[str] = ["idle"]
    failed: list[str] = ["error"]


class Profile(Service):
    kind: Literal["workspace", "openai", "a2a", "command", "claude-code", "python"] = "workspace"
    revision_command: str = ""
    timeout: Seconds = 1800
    shows_calls: bool | None = None
    side_by_side: bool | None = None  # whether trials of one case may run at once, in threads
    # workspace
    api: WorkspaceApi = Field(default_factory=WorkspaceApi)
    # openai
    model: str = ""
    stream: bool = False
    body: dict[str, Any] = {}
    # command and claude-code
    command: str = ""
    copies: list[str] = Field(default=[], alias="copy")
    pass_env: list[str] = []
    # python
    object: str = ""  # module:attribute

    @property
    def named_sources(self) -> list[str]:
        """Those whose address it passes to the agent, as `{sources.NAME}`."""
        return re.findall(SOURCE_PLACEHOLDER, repr(self))
