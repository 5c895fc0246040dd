"""The kind `command`: a program such as `kubectl`, by a stand-in of the same name.

The trial only looks replies up and keeps them. It is the stand-in, in the agent's place, that runs a program.
"""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.base.team_code import describe_exception
from pytest_replayer.cases.model import Case
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.programs import stand_in
from pytest_replayer.snapshots.programs.arguments import Arguments
from pytest_replayer.snapshots.programs.calls import Call, sizes_read
from pytest_replayer.snapshots.programs.streams import Connection
from pytest_replayer.snapshots.programs.surroundings import Surroundings
from pytest_replayer.snapshots.sources.base import Reach, SourceAdapter
from pytest_replayer.snapshots.sources.connections import Connections
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import Tape

_PACKAGE = Path(__file__).absolute().parents[2]
# An empty module takes the place of the package's own `__init__`, whose imports would double the start.
_START = (
    f"import sys; top = sys.modules[{_PACKAGE.name!r}] = type(sys)('top'); "
    f"top.__path__ = [{str(_PACKAGE)!r}]; from {stand_in.__name__} import main; main()"
)
_MAX_PARENT_BYTES = 65  # a socket's whole path has at most 103


class CommandSource(SourceAdapter):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.command = self.source.command or name
        self.program = Path(self.command).name

    def require_programs(self, mode: Mode) -> None:
        if os.name == "nt":
            raise SettingsError(f"{self.service} is a `command`, which needs Linux or macOS. Use WSL.")
        for name, other in self.settings.sources.items():
            is_alike = other.kind == "command" and Path(other.command or name).name == self.program
            if is_alike and name != self.name:
                problem = f"the sources `{self.name}` and `{name}` are both `{self.program}`. Remove one."
                raise self.settings.error_at(f"sources.{name}", problem)
        if mode != "replay":
            self._real_program()

    def probe(self) -> str:
        """No arguments are known to be harmless for every program, so it is not run."""
        self.open("live", None, None)
        return f"found {self._found}"

    def open(self, mode: Mode, case: Case | None, snapshot: Snapshot | None) -> None:
        self.require_programs(mode)
        self._snapshot, self._found = snapshot, ""
        self._surroundings = Surroundings(self.program, self.settings.root)
        if mode != "replay":
            self._found = self._real_program()
            self.source.token(self.settings.root)  # the program reads it itself, and it is masked from now on

    @contextmanager
    def serve(self, tape: Tape) -> Iterator[Reach]:
        with ExitStack() as stack:
            try:
                is_long = len(os.fsencode(Path(tempfile.gettempdir()).resolve())) > _MAX_PARENT_BYTES
                private = TemporaryFolder(stand_in.FOLDER_PREFIX, Path("/tmp") if is_long else None)
                folder = stack.enter_context(private)
                path = self._write_stand_in(folder, tape.mode)
                if tape.mode != "live":
                    stack.callback(self._listen(folder, tape).close)
                    stack.enter_context(_hearing_complaints(folder, tape))
            except OSError as error:
                raise ServiceError(f"cannot make a stand-in for {self.service}: {error}.") from None
            yield Reach(str(path), str(path.parent))

    def _real_program(self) -> str:
        is_path = "/" in self.command
        wanted = str(self.settings.root / Path(self.command).expanduser()) if is_path else self.command
        if not (found := shutil.which(wanted)):
            where = f"no program (a path starts at {self.settings.root})" if is_path else "not on PATH"
            raise SettingsError(
                f"{self.service} needs `{self.command}`, which is {where}. Install it, or give its path as "
                "the source's `command`."
            )
        return str(Path(found).absolute())

    def _write_stand_in(self, folder: Path, mode: Mode) -> Path:
        path = folder / "bin" / self.program
        path.parent.mkdir()
        python = [sys.executable, "-S", "-I", "-c", _START]
        line = shlex.join([*python, str(folder), mode, self.command, self._found])
        path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {line} "${{LC_CTYPE+=$LC_CTYPE}}" "$@"\n'))
        path.chmod(0o700)
        if not os.access(path, os.X_OK):  # a shell would pass over it, and on to the real program
            raise OSError(f"no program can run in {folder.parent}. Set TMPDIR to another folder")
        return path

    def _listen(self, folder: Path, tape: Tape) -> Connections:
        server = socket.socket(socket.AF_UNIX)
        try:
            server.bind(str(folder / stand_in.SOCKET))
            server.listen(socket.SOMAXCONN)
        except OSError:
            server.close()
            raise
        sizes = sizes_read(self._snapshot.replies(self.name, self.source.ignore) if self._snapshot else ())
        return Connections(server, server.getsockname(), tape, partial(self._answer, tape, sizes))

    def _answer(self, tape: Tape, sizes: dict[str, set[int]], connection: socket.socket) -> None:
        try:
            with suppress(ConnectionError, EOFError):  # the agent has ended the stand-in
                caller = Connection(connection.fileno())
                given, folder, environment, outputs, substituted = caller.receive()
                arguments = Arguments(
                    self.program,
                    given,
                    folder,
                    environment,
                    outputs,
                    substituted,
                    self.source.ignore,
                    self._surroundings,
                )
                Call(arguments, self.source, tape, sizes, caller).answer()
        except Exception as error:  # the agent must not be blamed for it
            tape.fail(describe_exception(error))


@contextmanager
def _hearing_complaints(folder: Path, tape: Tape) -> Iterator[None]:
    """A stand-in that cannot reach us is a fault of the set-up, and must not pass for the agent's miss."""
    os.mkfifo(folder / stand_in.COMPLAINTS)
    with (folder / stand_in.COMPLAINTS).open("r+b", buffering=0) as pipe:

        def hear() -> None:
            if why := pipe.readline(200).decode(errors="replace").strip():
                tape.fail(
                    f"its stand-in cannot use a Unix socket ({why}). Allow that in the agent's sandbox."
                )

        thread = threading.Thread(target=hear, daemon=True)
        thread.start()
        try:
            yield
        finally:
            if thread.is_alive():
                pipe.write(b"\n")
            thread.join()
