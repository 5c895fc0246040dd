"""Runs a command and prints what its process tree cost, as JSON: `meter.py LOG COMMAND...`. Linux only.

Wall time runs from the start of the command to its exit. CPU time is user plus system time, as the kernel
reports it for the command and every descendant. Memory is the highest sum of the tree's resident sets,
sampled every 50 ms, and never less than the kernel's exact peak for the largest process.

This is a small process of its own because a child's peak starts at the size of its parent.
"""

import ctypes
import json
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
SAMPLE_SECONDS = 0.05


def resident(pid: int | str) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        # Children of the main thread, as xdist's workers are. Reading 256 threads would disturb the run.
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return pages * resource.getpagesize() + sum(map(resident, children))


def main(log: str, *command: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that orphans' time is counted too
    output = [(os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)]
    output.append((os.POSIX_SPAWN_DUP2, 1, 2))
    peak, interrupted = 0, 0.0

    def sample() -> None:
        nonlocal peak
        while True:
            time.sleep(SAMPLE_SECONDS)
            peak = max(peak, resident(pid))

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = time.perf_counter()
        os.killpg(pid, signal.SIGINT)

    signal.signal(signal.SIGINT, interrupt)
    began = time.perf_counter()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=output, setpgroup=0)
    threading.Thread(target=sample, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    ended = time.perf_counter()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = {"status": status, "wall": ended - began, "cpu": usage.ru_utime + usage.ru_stime}
    figures["mb"] = max(peak, usage.ru_maxrss * 1024) / 2**20
    print(json.dumps(figures | ({"ctrl_c": ended - interrupted} if interrupted else {})))


if __name__ == "__main__":
    main(*sys.argv[1:])
