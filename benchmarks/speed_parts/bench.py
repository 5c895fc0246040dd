"""The bench: virtual environments, the stand-ins, and measured runs of a program."""

import json
import signal
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PARTS = Path(__file__).resolve().parent
OURS, PYDANTIC_EVALS, AGENT_EVAL = "pytest-replayer", "pydantic-evals", "pytest-agent-eval"
REQUIREMENTS = {
    OURS: [str(PARTS.parents[1])],
    PYDANTIC_EVALS: ["pydantic-evals==2.85.*", "pydantic-ai-slim[openai]"],
    AGENT_EVAL: ["pytest-agent-eval[xdist]==0.3.*"],
}

Figures = dict[str, float]
Contender = Callable[[], Figures]  # one verified run


class BrokenRunError(Exception):
    """A run did not do the whole job, so its figures mean nothing."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BrokenRunError(f"{what}: expected {wanted}, found {found}")


def output_of(folder: Path) -> Path:
    return folder.with_suffix(".log")


@contextmanager
def stand_ins() -> Iterator[int]:
    command = [sys.executable, "-m", "speed_parts.stand_ins"]
    with subprocess.Popen(command, cwd=PARTS.parent, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.terminate()


@dataclass
class Bench:
    venvs: Path
    scratch: Path
    port: int
    repeat: int
    samples: dict[str, list[Figures]] = field(default_factory=dict)
    _installed: set[str] = field(default_factory=set)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def program(self, tool: str, name: str) -> str:
        """A program in the tool's own environment. Ours is installed afresh on each invocation."""
        folder, wanted = self.venvs / tool, REQUIREMENTS[tool]
        stamp = folder / "installed.txt"
        current = stamp.exists() and stamp.read_text() == str(wanted)
        if tool not in self._installed and (tool == OURS or not current):
            print(f"installing {tool} in {folder}", file=sys.stderr)
            if not (folder / "bin/pip").exists():
                venv.create(folder, with_pip=True, symlinks=True)
            subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *wanted], check=True)
            stamp.write_text(str(wanted))
        self._installed.add(tool)
        return str(folder / "bin" / name)

    def ask(self, path: str, body: object = None) -> Any:
        """A question to the stand-ins."""
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", f"/{path}", json.dumps(body).encode())
            return json.load(connection.getresponse())

    def folder(self, name: str) -> Path:
        (folder := self.scratch / name).mkdir(parents=True)
        return folder

    def environment(self, folder: Path) -> dict[str, str]:
        (home := folder.with_suffix(".home")).mkdir(exist_ok=True)
        return {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "AGENT_URL": f"{self.url}/agent/chat/completions",
            "OPENAI_BASE_URL": f"{self.url}/judge",
            "OPENAI_API_KEY": "stand-in-key",
        }

    def measure(
        self, folder: Path, command: list[str], status: int = 0, ctrl_c_when: Callable[[], bool] | None = None
    ) -> Figures:
        log = output_of(folder)
        metered = [sys.executable, "-IS", PARTS / "meter.py", log, *command]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(metered, cwd=folder, env=self.environment(folder), **pipes) as meter:
            if ctrl_c_when:
                while meter.poll() is None and not ctrl_c_when():
                    time.sleep(0.2)
                meter.send_signal(signal.SIGINT)
            figures = json.load(meter.stdout)
        if (found := figures.pop("status")) != status:
            raise BrokenRunError(f"`{' '.join(command)}` exited with {found}:\n{log.read_text()[-1_500:]}")
        return figures

    def race(self, title: str, contenders: dict[str, Contender], times: int = 1) -> list[Figures]:
        """Each contender's medians. After a warm-up they take turns, and each round reverses the order."""
        runs: dict[str, list[Figures]] = {name: [] for name in contenders}
        for turn in range(1 + self.repeat * times):
            for name in list(contenders)[:: -1 if turn % 2 else 1]:
                runs[name].append(contenders[name]())
        medians = []
        for name, (_, *timed) in runs.items():
            self.samples[f"{title}: {name}"] = timed
            medians.append(m := {key: statistics.median(run[key] for run in timed) for key in timed[0]})
            costs = f"{m['wall']:7.3f} s {m['cpu']:7.2f} s CPU {m['mb']:6.0f} MB"
            print(f"{title:<18} {name:<36} {costs}", flush=True)
        return medians
