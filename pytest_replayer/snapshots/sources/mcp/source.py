"""An MCP server, recorded call by call."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.base.http import Endpoint
from pytest_replayer.base.masking import excerpt, mask
from pytest_replayer.base.paths import has_folder, split_command
from pytest_replayer.base.text import count
from pytest_replayer.cases.model import Case
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.sources.base import Reach, SourceAdapter
from pytest_replayer.snapshots.sources.listener import listening
from pytest_replayer.snapshots.sources.mcp import catalogs, protocol, replies
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import NOT_RECORDED, Tape

if TYPE_CHECKING:
    from pytest_replayer.snapshots.sources.mcp.real_server import RealServer

_SDK_MAJOR = "2"


class McpSource(SourceAdapter):
    data_is_evidence = False

    def require_programs(self, mode: Mode) -> None:
        if mode == "replay":
            return
        found = "is not installed"
        with suppress(metadata.PackageNotFoundError):
            version = metadata.version("mcp")
            found = "" if version.startswith(f"{_SDK_MAJOR}.") else f"is version {version}"
        if found:
            raise SettingsError(
                f"{self.service} needs version {_SDK_MAJOR} of the package `mcp`, which {found}. "
                "Run: pip install 'pytest-replayer[mcp]'"
            )
        if self.source.command:
            self._command()

    def probe(self) -> str:
        self.open("live", None, None)
        with self._real_server() as server:
            return f"it offers {count(len(server.catalog()['tools']), 'tool')}"

    def open(self, mode: Mode, case: Case | None, snapshot: Snapshot | None) -> None:
        self._snapshot = snapshot
        self._recorded = self._catalog = catalogs.merged(snapshot.data(self.name) if snapshot else [])
        if mode == "replay":
            return
        self.require_programs(mode)
        from pytest_replayer.snapshots.sources.mcp.real_server import Program, RealServer

        target: Endpoint | Program
        if self.source.url:
            target = Endpoint(self.service, self.source.url, self.headers())
        else:
            token = self.source.token(self.settings.root)
            env = dict(os.environ) | ({self.source.token_env: token} if token else {})
            target = Program(self._command(), self.settings.root, env)
        self._real_server = partial(RealServer, target, self.source.timeout)

    @contextmanager
    def serve(self, tape: Tape) -> Iterator[Reach]:
        with ExitStack() as stack:
            # A session for each trial, since a server may remember what it was asked.
            server = None if tape.mode == "replay" else stack.enter_context(self._real_server())
            offered = self._offered(tape, server)
            answers = protocol.Answers(
                self.name, partial(_listed, tape, offered), partial(_ask, self.settings, tape, server)
            )
            yield Reach(f"{stack.enter_context(listening(self.source, tape, answers.reply))}/mcp")

    def new_data(self) -> Json | None:
        return catalogs.masked(self._catalog) if self._catalog != self._recorded else None

    def _offered(self, tape: Tape, server: "RealServer | None") -> Json:
        """The lists are read whether or not the agent asks for them, since the next agent may."""
        catalog = self._catalog
        if server:
            try:
                catalog = server.catalog()
            except ServiceError as error:
                # A client would go on without the tools, and its miss would count.
                tape.fail(str(error), may_pass=error.may_pass)
                return {}
        if tape.mode == "record":
            catalog = self._catalog = catalogs.merged([self._catalog, catalog])
        if self.source.listen:  # its client may hold one case's schemas against another's results
            return catalogs.without_output_schemas(catalog, lambda _: True)
        if tape.mode == "replay" and self._snapshot:
            masked = replies.tools_with_masked_data(self._snapshot.replies(self.name, self.source.ignore))
            return catalogs.without_output_schemas(catalog, masked.__contains__)
        return catalog

    def _command(self) -> list[str]:
        try:
            program, *arguments = split_command(self.source.command)
        except ValueError as error:
            raise SettingsError(f"cannot read the `command` of {self.service}: {error}.") from None
        root = self.settings.root.absolute()
        path = str(root / os.path.expanduser(program)) if has_folder(program) else program  # noqa: PTH111
        if not (found := shutil.which(path)):
            raise SettingsError(
                f"the program `{mask(program)}` of {self.service} is not on PATH, or not executable. "
                f"Install it, or correct `command`. A path such as ./server starts at {root}."
            )
        return [os.path.abspath(found), *arguments]  # noqa: PTH100


def _listed(tape: Tape, catalog: Json) -> Json:
    if not catalog:  # the source is newer than the snapshot, and the agent goes without its tools
        tape.refuse({"method": "tools/list"})
    return catalog


def _ask(settings: Settings, tape: Tape, server: "RealServer | None", method: str, params: Json) -> Json:
    request = replies.as_request(method, params)
    if kept := tape.play(request):
        return replies.from_stored(kept)
    if server is None:
        return replies.failure(method, NOT_RECORDED)
    try:
        reply = server.ask(method, params)
    except ServiceError as error:
        tape.leave_out(request, str(error))
        return replies.failure(method, f"The source is unavailable: {error}")
    replies.learn_asked_secret(request, reply)
    if replies.tells_of_outage(request, reply, settings):
        tape.leave_out(request, f"it failed, perhaps in an outage: {excerpt(replies.text_of(reply))}")
    elif stored := replies.as_stored(reply):
        tape.keep(request, stored)
    else:
        tape.leave_out(request, "the reply is packed, and so cannot be masked")
    return reply
