"""Signs of life while cases run: a real one takes minutes, and pytest says nothing until it ends."""

import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import Any, TextIO

import pytest

from pytest_replayer.base.text import duration, printable
from pytest_replayer.run.ledger import Ledger

FIRST_SECONDS = 2.0
LONGEST_SECONDS = 30.0  # the pause between lines doubles up to this
CASES_SHOWN = 8


class Progress:
    def __init__(self, config: pytest.Config, ledger: Ledger, total: int) -> None:
        self._config, self._ledger, self._total = config, ledger, total
        self._terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
        self._quiet = self._terminal is None or config.get_verbosity() <= -2
        self._closed = threading.Event()
        self._tests_started = 0
        config.pluginmanager.register(self)
        if not self._quiet and not config.getoption("usepdb", False):
            out = _past_capture()
            threading.Thread(target=self._tick, args=(out, out is sys.stdout), daemon=True).start()

    def announce(self, line: str) -> None:
        if self._quiet:
            return
        if self._terminal.hasmarkup and self._config.get_terminal_writer().width_of_current_line:
            self._terminal.rewrite("", erase=True)  # xdist's count of its workers, which it writes again
            self._terminal.write("\r")
        self.lines([line])

    def lines(self, lines: Iterable[str]) -> None:
        if self._terminal is not None:
            for line in lines:
                self._terminal.write_line(line)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self) -> None:
        self._tests_started += 1

    def close(self) -> None:
        self._closed.set()

    def _tick(self, out: TextIO, shared: bool) -> None:
        started, pause, ended_at = time.monotonic(), FIRST_SECONDS, (0, 0)
        with suppress(OSError, ValueError), nullcontext() if shared else out:
            while not self._closed.wait(pause):
                if len(self._ledger.results) >= self._total and not self._ledger.active:
                    continue
                pause = min(pause * 2, LONGEST_SECONDS)
                line = self._sign_of_life(started)
                # pytest does not know that we ended its line. The next test's may be just as wide.
                width = self._config.get_terminal_writer().width_of_current_line
                position = (self._tests_started, width)
                if width and position != ended_at:
                    line = f"\n{line}"
                ended_at = position
                out.write(f"{line}\n")
                out.flush()

    def _sign_of_life(self, started: float) -> str:
        now, active = time.monotonic(), list(self._ledger.active.items())
        parts = [f"[{duration(now - started)}] {len(self._ledger.results)} of {self._total} done"]
        parts += [f"{case} {what} ({duration(now - since)})" for case, (what, since) in active[:CASES_SHOWN]]
        if len(active) > CASES_SHOWN:
            parts.append(f"{len(active) - CASES_SHOWN} more")
        return printable(" · ".join(parts))


def _past_capture() -> TextIO:
    """While a case runs, pytest points standard output at a file of its own. A copy made now is not."""
    try:
        return os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding, errors="replace")
    except (OSError, ValueError):
        return sys.stdout
