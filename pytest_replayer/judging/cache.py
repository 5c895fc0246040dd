"""Verdicts that were paid for once. A file each, written atomically, so that processes need no lock."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import write_atomic
from pytest_replayer.judging.verdict import Verdict
from pytest_replayer.transcripts.model import Usage

_DECIDED = ("met", "not_met")


class _Entry(msgspec.Struct):
    format: Literal[1]
    verdict: Verdict


class VerdictCache:
    def __init__(self, cache_dir: Path) -> None:
        self._ignore_file = cache_dir / ".gitignore"
        self._folder = cache_dir / "verdicts"

    def get(self, key: str) -> Verdict | None:
        try:
            verdict = msgspec.json.decode((self._folder / f"{key}.json").read_bytes(), type=_Entry).verdict
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            return None
        return verdict if verdict.status in _DECIDED else None

    def put(self, key: str, verdict: Verdict) -> None:
        if verdict.status not in _DECIDED:
            return
        entry = _Entry(1, replace(verdict, usage=Usage()))
        with suppress(ReplayerError, OSError):  # a read-only checkout costs requests, not verdicts
            if not self._ignore_file.exists():
                write_atomic(self._ignore_file, "*\n")
            write_atomic(self._folder / f"{key}.json", msgspec.json.encode(entry))
