"""`[tool.replayer.sources]`: the systems that the agent reads."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from pytest_replayer.settings.table import Seconds, Service

SOURCE_KINDS = ("http", "prometheus", "mcp", "command")
SOURCE_PLACEHOLDER = r"\{sources\.([\w-]+)\}"
LISTEN_TOKEN_VARIABLE = "REPLAYER_SOURCE_TOKEN"
_LISTEN = r"(?:http://)?(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})/?"

# A bare number is read as its text would be: 0 is fine, and any other is told that it needs a unit.
Duration = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class SourceSettings(Service):
    """A system that the agent reads, and that a snapshot stands in for."""

    kind: str = ""
    command: str = ""  # an MCP server's command line, or the program of a `command` source
    env: str = ""  # the variable in which the agent looks for the address
    listen: str = ""
    ignore: list[str] = []
    match_headers: list[str] = ["X-Scope-OrgID"]  # it names the tenant of Loki, Mimir and Tempo
    timeout: Seconds = 120
    # prometheus
    before: Duration = "3h"
    after: Duration = "1h"

    @property
    def listen_address(self) -> tuple[str, int]:
        """The host and port. Port 0 is any free one."""
        found = re.fullmatch(_LISTEN, self.listen)
        return (found[1] or "127.0.0.1", int(found[2])) if found else ("127.0.0.1", 0)

    @property
    def listens_off_loopback(self) -> bool:
        return not re.fullmatch(r"localhost|::1|127(?:\.\d+){3}", self.listen_address[0])

    def problem(self) -> str:
        if self.kind not in SOURCE_KINDS:
            return f"needs a `kind`: {', '.join(SOURCE_KINDS)}."
        if self.kind in ("http", "prometheus") and not self.url:
            return "has no `url`."
        if self.kind == "mcp" and bool(self.url) == bool(self.command):
            return "needs either a `url` or a `command`."
        if self.kind == "mcp" and self.command and (problem := self._server_problem()):
            return problem
        if self.url and not re.match(r"(?i)https?://[^/\s]", self.url):
            return "has a `url` that is no address. Write it as http://host:port/path."
        if self.kind == "command" and (problem := self._program_problem()):
            return problem
        if self.listen and not 0 < self.listen_address[1] < 65_536:
            return "has a `listen` that is no address. Write it as 127.0.0.1:9100."
        return ""

    def _server_problem(self) -> str:
        if self.headers:
            return "is a program, and so has no `headers`. Name its token's variable in `token_env`."
        if (self.token_file or self.token_command) and not self.token_env:
            return "needs `token_env` too: the variable in which its program looks for the token."
        return ""

    def _program_problem(self) -> str:
        fitting = {"kind", "command", "env", "ignore", "timeout", "token_env"}
        if others := sorted(self.model_dump(exclude_defaults=True).keys() - fitting):
            return f"is a program that the agent runs with its own credentials, and so has no `{others[0]}`."
        if re.search(r"^[^/]*\s|\s-|/$", self.command):
            return "has a `command` that is not one program's name or path. Put its arguments in a script."
        return ""
