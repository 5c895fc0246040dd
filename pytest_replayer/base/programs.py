"""Running another program, within limits of time and output, so that it does not outlive its use."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pytest_replayer.base.cleanup import Cleanup
from pytest_replayer.base.errors import OverdueReplyError, RecurringError, ServiceError, SettingsError
from pytest_replayer.base.files import MB
from pytest_replayer.base.masking import excerpt
from pytest_replayer.base.process_tree import BRIEF_SECONDS, ProcessTree, process_ids

MAX_OUTPUT_BYTES = 100 * MB
SHELL_SECONDS = 60
POLITE_SECONDS = 5.0  # from SIGTERM to SIGKILL at a timeout, when nobody is waiting for the run to stop


class ProgramStartError(RecurringError):
    pass


class ProgramTimeoutError(OverdueReplyError):
    pass


def run_process(
    service: str,
    command: Sequence[str],
    *,
    watch: Callable[[], None],
    timeout: float = math.inf,
    isolated: bool = True,
    tidy_seconds: float = 0,
    env: Mapping[str, str] | None = None,
    **popen_options: Any,
) -> int:
    """A program's exit status. `service` names it in messages, and `watch` may end it by raising.

    An `isolated` program has no terminal, and all that it starts ends with it, or with this process. Any
    other may prompt for a password and leave a daemon running, and it ends when our process group is killed.
    With `tidy_seconds` it is passed a Ctrl-C, and gets that long, or until the next, to end by itself.
    """
    tree, older = ProcessTree.new(), process_ids()
    with ExitStack() as ending:
        if isolated:
            cleanup = Cleanup(tree.end)  # before the start, so that we cannot be killed between the two
            ending.callback(cleanup.dismiss)
            env = {**(os.environ if env is None else env), **tree.environment}
        try:
            process = subprocess.Popen(command, start_new_session=isolated, env=env, **popen_options)
        except OSError as error:
            raise ProgramStartError(f"cannot start {service}: {error.strerror}.") from None
        ending.callback(process.wait)
        ending.callback(process.kill)
        tree, seconds = ProcessTree(tree.mark, process.pid), BRIEF_SECONDS
        try:
            if isolated:
                tree.mark_limit()
                cleanup.replace(tree.end)
            return _wait(service, process, watch, timeout)
        except ProgramTimeoutError:
            seconds = POLITE_SECONDS
            raise
        except KeyboardInterrupt:
            if tidy_seconds and os.name == "posix":
                process.send_signal(signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(tidy_seconds)
            raise
        finally:
            has_exited = process.returncode is not None
            if isolated or not has_exited:
                tree.end(seconds, older, has_exited=has_exited)


def _wait(service: str, process: subprocess.Popen[bytes], watch: Callable[[], None], timeout: float) -> int:
    deadline = time.monotonic() + timeout
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise ProgramTimeoutError(f"{service} did not answer within {timeout:g} s.")
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        watch()
    return process.returncode


def run_program(
    service: str, command: Sequence[str], text: str = "", *, exact: bool = False, **options: Any
) -> tuple[int, str, str]:
    """A program's exit status, stdout and stderr, given `text` on stdin. `options` are `run_process`'s.

    With `exact`, a program that succeeds must have printed UTF-8, since its words will be graded.
    """
    # Files, since a pipe stays open for as long as any process that the program left behind holds it.
    with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:

        def limit_output() -> None:
            if sum(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_OUTPUT_BYTES:
                raise RecurringError(f"{service} printed over {MAX_OUTPUT_BYTES / MB:g} MB, the limit.")

        given.write(text.encode(errors="replace"))
        given.seek(0)
        options |= {"stdin": given, "stdout": out, "stderr": err}
        status = run_process(service, command, watch=limit_output, **options)
        out.seek(0)
        err.seek(0)
        printed = out.read()
        if exact and not status:
            _require_utf8(service, printed)
        return status, printed.decode(errors="replace"), err.read().decode(errors="replace")


def _require_utf8(service: str, printed: bytes) -> None:
    try:
        printed.decode()
        at = printed.find(b"\0", 0, 4)  # UTF-16 of plain letters is valid UTF-8 too
    except UnicodeDecodeError as error:
        at = error.start
    if at >= 0:
        line = printed.count(b"\n", 0, at) + 1
        raise RecurringError(
            f"the output of {service} is not UTF-8: line {line} has the byte 0x{printed[at]:02x}. "
            "Have it print UTF-8, as with PYTHONUTF8=1 or LANG=C.UTF-8, or pipe it through `iconv`."
        )


def shell_output(setting: str, command: str, root: Path | None) -> str:
    """What a one-liner from the settings prints. No error repeats either, since they may hold a secret."""
    try:
        status, out, err = run_program(
            f"`{setting}`", command, shell=True, cwd=root, timeout=SHELL_SECONDS, isolated=False
        )
    except ProgramTimeoutError as error:
        raise SettingsError(f"{error} Does it wait for a login?") from None
    except ServiceError as error:
        raise SettingsError(str(error)) from None
    if status:
        raise SettingsError(
            f"`{setting}` failed with exit status {status}: {excerpt(err) or 'it gave no reason'}"
        )
    return out.removeprefix("\ufeff").strip()
