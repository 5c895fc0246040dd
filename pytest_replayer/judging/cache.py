"""Verdicts that were paid for once. A file each, written atomically, so that processes need no lock."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import write_atomic
from pytest_replayer.base.validation import Stored, read_record, write_record
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import Usage

_DECIDED = ("met", "not_met")


class _CachedVerdict(Stored):
    verdict: Verdict


class VerdictCache:
    def __init__(self, cache_dir: Path) -> None:
        self._ignore_file = cache_dir / ".gitignore"
        self._folder = cache_dir / "verdicts"

    def get(self, key: str) -> Verdict | None:
        try:
            verdict = read_record(self._folder / f"{key}.json", _CachedVerdict).verdict
        except ReplayerError:
            return None
        return verdict if verdict.status in _DECIDED else None

    def forget(self, keys: list[str]) -> None:
        for key in keys:
            with suppress(OSError):
                (self._folder / f"{key}.json").unlink()

    def put(self, key: str, verdict: Verdict) -> None:
        if verdict.status not in _DECIDED:
            return
        entry = _CachedVerdict(verdict=replace(verdict, usage=Usage()))
        with suppress(ReplayerError, OSError):  # a read-only checkout costs requests, not verdicts
            if not self._ignore_file.exists():
                write_atomic(self._ignore_file, "*\n")
            write_record(self._folder / f"{key}.json", entry)
