"""A `command` source whose real program is a shell script, and an agent that is a line of shell."""

import os
import subprocess
from contextlib import contextmanager

from pytest_replayer.base import masking
from pytest_replayer.base.cleanup import TemporaryFolder
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.case_sources import CaseSources
from pytest_replayer.snapshots.recorder import Taken, add_recording
from tests.support.suites import open_suite, write_case


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


class Cluster:
    """The source `ctl`, met as a trial meets it, though without a pytest process around the trial."""

    def __init__(self, root, monkeypatch):
        self.root, self.log, self.taken = root, None, None
        monkeypatch.setenv("PATH", f"{root / 'bin'}:{os.environ['PATH']}")
        monkeypatch.setenv("HOME", str(root / "home"))
        monkeypatch.setenv("RUNS", str(root / "runs"))
        (root / "home").mkdir()
        write_case(root, "A", "- [ ] Name the cause\n  - says: disk full\n")
        self.configure()

    def configure(self, source="", agent="command:./agent"):
        (self.root / "pyproject.toml").write_text(
            f'[tool.replayer]\nagent = "{agent}"\nfollow_ups = 0\n'
            f'[tool.replayer.sources.ctl]\nkind = "command"\n{source}\n'
        )

    def install(self, script, name="ctl"):
        write_program(self.root / "bin" / name, f'echo "$*" >> "$RUNS"\n{script}')

    @property
    def runs(self):
        """The arguments of each run of a real program."""
        path = self.root / "runs"
        return path.read_text(errors="replace").splitlines() if path.exists() else []

    @contextmanager
    def trial(self, mode):
        """Gives the options with which to start a program in the agent's place."""
        cases = self.root / "cases"
        case = open_suite(cases).load("A")
        with masking.conversation(), CaseSources(load_settings(cases), mode, case) as sources:
            with sources.trial() as trial, TemporaryFolder("agent-") as folder:
                self.log = trial.log
                path = os.pathsep.join([*trial.program_folders, os.environ["PATH"]])
                yield {"cwd": folder, "env": os.environ | trial.environment | {"PATH": path}}
            if mode == "record":
                add_recording(sources, taken := Taken(case="A"))
                self.taken = taken
        assert not self.log.fault

    def run(self, mode, script, stdin=subprocess.DEVNULL):
        """What the script prints on stdout."""
        runs = self.runs
        with self.trial(mode) as place:
            command = ["bash", "-c", script]
            done = subprocess.run(command, stdin=stdin, stdout=subprocess.PIPE, timeout=30, **place)
        assert mode != "replay" or self.runs == runs
        return done.stdout.decode("latin-1")

    def in_every_mode(self, script, **options):
        """What it prints, which must be the same live, while recording and in a replay."""
        live, recording, replay = (self.run(mode, script, **options) for mode in ("live", "record", "replay"))
        assert (self.taken.left_out, self.log.unrecorded) == ({}, {})
        assert live == recording == replay
        return replay
