"""What the agent runs in place of a source's program. It does as the trial says, in `calls.py`."""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import stat
import sys

from pytest_replayer.snapshots.programs.streams import Connection, Input, show

FOLDER_PREFIX = "replayer-program-"
SOCKET = "socket"
COMPLAINTS = "complaints"  # a named pipe, which sandboxes that forbid sockets leave open
# Set for a real program. What that runs in turn is part of its reply, and no request of the agent's.
INSIDE_VARIABLE = "REPLAYER_IN_SOURCE"
MAX_INPUT_BYTES = 10_000_000
CANNOT_RUN = 126  # as a shell has it


def main() -> None:
    folder, mode, command, found, locale, *arguments = sys.argv[1:]
    name = os.path.basename(command)
    _undo_python_start(locale)
    try:
        if mode == "live" or (mode == "record" and INSIDE_VARIABLE in os.environ):
            for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and that is inherited
                _signal.signal(number, _signal.SIG_DFL)
            program = _leave_stand_ins(command, found)
            os.execv(program, [program, *arguments])
        status = _follow_trial(folder, command, found, arguments)
    except (OSError, EOFError) as error:
        show(2, os.fsencode(f"{name}: cannot be run: {str(error) or 'the trial has ended'}\n"))
        status = CANNOT_RUN
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def _undo_python_start(locale: str) -> None:
    os.environ.pop("LC_CTYPE", None)  # Python sets it where the locale is C
    if locale:
        os.environ["LC_CTYPE"] = locale.removeprefix("=")
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass  # a closed stdin or stdout must not become our connection
    os.close(spare)


def _leave_stand_ins(command: str, found: str) -> str:
    """Make the environment the real program's, and give the path that the agent would have run."""
    os.environ[INSIDE_VARIABLE] = "1"
    folders = [each for each in os.get_exec_path() if f"/{FOLDER_PREFIX}" not in each]
    if "PATH" in os.environ:
        os.environ["PATH"] = os.pathsep.join(folders)
    paths = [] if "/" in command else [os.path.join(each or ".", command) for each in folders]
    return next((path for path in paths if _is_real_program(path)), found)


def _is_real_program(path: str) -> bool:
    is_program = os.path.isfile(path) and os.access(path, os.X_OK)
    return is_program and f"/{FOLDER_PREFIX}" not in os.path.realpath(path)


def _follow_trial(folder: str, command: str, found: str, arguments: list[str]) -> int:
    socket = _connect(folder)
    trial, stdin = Connection(socket.fileno()), Input()
    outputs = [(each.st_dev, each.st_ino) for each in map(os.fstat, (1, 2))]
    trial.send((arguments, _working_folder(), dict(os.environ), outputs, _substituted(arguments)))
    while True:
        match trial.receive():
            case "state", seconds:
                trial.send(stdin.state(seconds))
            case "take", size, seconds:
                trial.send(stdin.take(size, seconds))
            case "run", limits:
                from pytest_replayer.snapshots.programs.real_program import RealProgram

                words = [_leave_stand_ins(command, found), *arguments]
                trial.send(RealProgram(words, stdin, trial, **limits).run())
            case "end", pieces, status:
                for descriptor, content in pieces:
                    show(descriptor, content)
                return int(status)


def _connect(folder: str) -> _socket.socket:
    try:
        socket = _socket.socket(_socket.AF_UNIX)
        socket.connect(f"{folder}/{SOCKET}")
    except OSError as error:
        show(os.open(f"{folder}/{COMPLAINTS}", os.O_RDWR | os.O_NONBLOCK), f"{error.strerror}\n".encode())
        raise
    return socket


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # the agent has removed it
        return os.devnull


def _substituted(arguments: list[str]) -> dict[str, bytes]:
    """What each `<(…)` among the arguments holds. A file takes its place, for the real program."""
    contents: dict[str, bytes] = {}
    for argument in arguments:
        _, start, number = argument.rpartition("/fd/")
        if not (start and number.isdecimal() and int(number) > 2 and os.path.exists(f"/dev/fd/{number}")):
            continue
        import fcntl
        import tempfile

        pipe = Input(int(number))
        if stat.S_ISFIFO(pipe.mode) and not fcntl.fcntl(int(number), fcntl.F_GETFL) & os.O_ACCMODE:
            with tempfile.TemporaryFile() as copy, open(int(number), "rb", closefd=False) as given:
                while chunk := given.read(MAX_INPUT_BYTES + 1):
                    contents.setdefault(argument, chunk)
                    copy.write(chunk)
                copy.seek(0)
                os.dup2(copy.fileno(), int(number))
    return contents
