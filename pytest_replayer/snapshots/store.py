"""`cases/ID/snapshot/`: a file for each recording, so that none is ever rewritten and two branches merge."""

import gzip
import hashlib
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pytest_replayer.base import compression
from pytest_replayer.base.errors import InputError, ReplayerError, UnreadableFileError, place
from pytest_replayer.base.files import MB, digest, locked, remove_leftovers, to_json, write_atomic
from pytest_replayer.base.validation import parse_record
from pytest_replayer.cases.layout import SNAPSHOT, recording_files
from pytest_replayer.snapshots.records import Exchange, Json, Recording
from pytest_replayer.snapshots.requests import request_key, with_prompt_values

MAX_BYTES = 50 * MB  # of one case's recordings. GitHub warns of a larger file
MAX_UNPACKED_BYTES = 400 * MB

REMEDY = "Restore it from git, or delete it and run `replayer snapshot`."
_SHRINK = "Have the agent ask for less, or keep fewer series."


class Snapshot:
    """All of a case's recordings. Where two have the same request, the earlier one stands."""

    def __init__(self, case_folder: Path, only: Path | None = None) -> None:
        """Raises InputError if a recording is damaged. A case that has none gives an empty snapshot.

        `only` is a recording's file, wherever it lies, to be read in place of the case's.
        """
        self.folder = only.parent if only else case_folder / SNAPSHOT
        self.recordings: dict[str, Recording] = {}  # by file name, oldest first
        self.size = self._unpacked_size = 0
        self._exchanges: dict[str, list[Exchange]] = {}
        self._indexes: dict[tuple[str, ...], dict[str, list[Json]]] = {}
        for path in [only] if only else recording_files(case_folder):
            self.recordings[path.name] = recording = self._read(path)
            self.include(recording.exchanges)

    @property
    def id(self) -> str:
        """Changes whenever a recording is added."""
        return digest(list(self.recordings)) if self.recordings else ""

    def replies(self, source: str, ignore: Collection[str]) -> dict[str, list[Json]]:
        """A source's replies by `request_key`. `ignore` is today's, so it can be set after recording."""
        name = source, *ignore
        if name not in self._indexes:
            exchanges = reversed(self._exchanges.get(source, []))
            self._indexes[name] = {
                with_prompt_values(request_key(each.request, ignore), each.from_prompt): each.replies
                for each in exchanges
            }
        return self._indexes[name]

    def data(self, source: str) -> list[Json]:
        """What each recording keeps of the source as data, oldest first."""
        return [recording.data[source] for recording in self.recordings.values() if source in recording.data]

    def include(self, exchanges: Iterable[Exchange]) -> None:
        """Serve these too, from memory."""
        for exchange in exchanges:
            self._exchanges.setdefault(exchange.source, []).append(exchange)
        self._indexes.clear()

    def add(self, recording: Recording) -> Path:
        """Write a further recording, whole or not at all."""
        plain = to_json(recording)
        packed = gzip.compress(plain, compresslevel=6, mtime=0)
        self._refuse_size(self.size + len(packed), self._unpacked_size + len(plain), _SHRINK)
        # The number orders them, even where a clock is wrong. The hash keeps two branches' files apart.
        numbers = (re.match(r"recording-(\d*)", name) for name in self.recordings)
        number = 1 + max((int(found[1] or 0) for found in numbers if found), default=0)
        path = self.folder / f"recording-{number:03}-{hashlib.sha256(packed).hexdigest()[:8]}.json.gz"
        with locked(self.folder.parents[1]):
            remove_leftovers(self.folder)
            write_atomic(path, packed)
        self.recordings[path.name] = recording
        self.size += len(packed)
        self._unpacked_size += len(plain)
        return path

    def _read(self, path: Path) -> Recording:
        try:
            self.size += path.stat().st_size
            self._refuse_size(self.size, self._unpacked_size, "Delete a recording.")
            packed = path.read_bytes()
        except OSError as error:
            raise UnreadableFileError(path, error) from None
        if packed.startswith(b"version https://git-lfs"):
            raise InputError(path, None, "this is only a pointer of Git LFS. Run `git lfs pull`.")
        try:
            plain = compression.unpack(packed, ["gzip"], MAX_UNPACKED_BYTES - self._unpacked_size)
        except ValueError as error:
            raise InputError(path, None, f"the file cannot be read: {error}. {REMEDY}") from None
        self._unpacked_size += len(plain)
        self._refuse_size(self.size, self._unpacked_size, "Delete a recording.")
        recording = parse_record(plain, path, Recording, REMEDY)
        if not all(exchange.replies for exchange in recording.exchanges):
            raise InputError(path, None, f"the file is damaged (a request has no reply). {REMEDY}")
        return recording

    def _refuse_size(self, packed: int, unpacked: int, remedy: str) -> None:
        if packed > MAX_BYTES or unpacked > MAX_UNPACKED_BYTES:
            raise ReplayerError(
                f"{place(self.folder)} is limited to {MAX_BYTES / MB:g} MB, or "
                f"{MAX_UNPACKED_BYTES / MB:g} MB unpacked, and this is more. {remedy}"
            )
