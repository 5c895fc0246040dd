"""`results/<run-id>/`: trials as they end, and a summary at the end."""

import datetime
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, did_you_mean, place
from pytest_replayer.base.files import remove_leftovers
from pytest_replayer.base.validation import read_record, write_record
from pytest_replayer.results.records import RunInfo, Summary, Trial, TrialHead

MARKDOWN, REPORT = "summary.md", "report.html"

Load = Callable[[TrialHead], Trial]  # gives a trial with its conversation

_LOCK = ".lock"
_LOOK_SECONDS = 0.1  # a command that only looks whether a run is going holds its lock for a moment
_RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{4}")


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def new_run_id() -> str:
    """An id that sorts by time; the random end keeps machines that start together apart."""
    return f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{os.urandom(2).hex()}"


def find_by_start(start: str, paths: list[Path], noun: str, folder: Path) -> Path:
    """The one of the paths in `folder` whose id starts so."""
    matches = [path for path in paths if path.stem.startswith(start)]
    if len(matches) > 1:
        raise ReplayerError(f"{len(matches)} {noun}s start with `{start}`. Give more of the id.")
    if not matches:
        near = did_you_mean(start, (path.stem for path in paths))
        raise ReplayerError(f"{place(folder)} has no {noun} `{start}`.{near}")
    return matches[0]


def _names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()] if folder.is_dir() else []


def _stem(control: bool) -> str:
    return "control" if control else "trial"


def _has_begun(folder: Path) -> bool:
    """A run that is killed as it starts leaves a folder with nothing but its lock and a half-written file."""
    return (folder / "run.json").exists() or any(not name.startswith(".") for name in _names_in(folder))


def _require_locks(folder: Path) -> None:
    """Raises OSError on a disk without locks.

    filelock would take that for a lock that is held, or leave a marker there that outlives a kill.
    """
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder, prefix=".") as probe:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)


class Run:
    """One run's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.summary_path = folder / "summary.json"

    @property
    def finished(self) -> bool:
        return self.summary_path.is_file()

    def info(self) -> RunInfo:
        return read_record(self.folder / "run.json", RunInfo)

    @contextmanager
    def going(self) -> Iterator[None]:
        """Held by the one process that writes the run. The system releases it, however that process ends."""
        from filelock import FileLock, Timeout  # it imports asyncio, which a reader need not wait for

        with ExitStack() as stack:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                _require_locks(self.folder)
                stack.enter_context(FileLock(self.folder / _LOCK, timeout=_LOOK_SECONDS))
            except Timeout:
                raise ReplayerError(f"run {self.id} is still going. Wait for its end, or stop it.") from None
            except OSError:
                pass  # a disk without locks must not stop a run, and a read-only one fails at the first write
            yield

    def require_ended(self) -> None:
        """Raises if the run is still going. One that was killed has ended."""
        if not self.finished and (self.folder / _LOCK).exists():
            with self.going():
                pass

    def require_finished(self) -> None:
        self.require_ended()
        if not self.finished:
            raise ReplayerError(f"run {self.id} did not finish. Continue it with `pytest --replayer-resume`.")

    def summary(self) -> Summary:
        self.require_finished()
        return read_record(self.summary_path, Summary)

    def save_summary(self, summary: Summary) -> None:
        write_record(self.summary_path, summary)

    def reopen(self, info: RunInfo) -> None:
        """Resume the run. Its summary and reports go, or they would speak for a sitting that is killed."""
        for name in (self.summary_path.name, MARKDOWN, REPORT):
            (self.folder / name).unlink(missing_ok=True)
        for name in ("", *self.case_ids()):
            remove_leftovers(self.folder / name)
        write_record(self.folder / "run.json", info)

    def trial_path(self, case: str, number: int, *, control: bool = False) -> Path:
        return self.folder / case / f"{_stem(control)}-{number}.json"

    def save_trial(self, trial: Trial) -> None:
        write_record(self.trial_path(trial.case, trial.number, control=trial.control), trial, replace=False)

    def replace_trial(self, trial: Trial) -> None:
        """Only to mask it further, or to add a fault: what it says and how it was graded never change."""
        write_record(self.trial_path(trial.case, trial.number, control=trial.control), trial)

    def case_ids(self) -> list[str]:
        return sorted(entry.name for entry in os.scandir(self.folder) if entry.is_dir())

    def trial_numbers(self, case: str, *, control: bool = False) -> list[int]:
        names, pattern = _names_in(self.folder / case), rf"{_stem(control)}-(\d+)\.json"
        return sorted(int(found[1]) for name in names if (found := re.fullmatch(pattern, name)))

    def heads(self, case: str) -> list[TrialHead]:
        """All that the gate decides a case by, and so the control's trials too."""
        return [
            read_record(self.trial_path(case, number, control=control), TrialHead)
            for control in (False, True)
            for number in self.trial_numbers(case, control=control)
        ]

    def trial(self, case: str, number: int, *, control: bool = False) -> Trial:
        return read_record(self.trial_path(case, number, control=control), Trial)

    def whole(self, head: TrialHead) -> Trial:
        return self.trial(head.case, head.number, control=head.control)

    def trials(self, case: str, *, control: bool = False) -> Iterator[Trial]:
        numbers = self.trial_numbers(case, control=control)
        return (self.trial(case, number, control=control) for number in numbers)


class Results:
    """The folder of all runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self, info: RunInfo) -> Run:
        run = Run(self.folder / info.run)
        write_record(run.folder / "run.json", info, replace=False)
        return run

    def runs(self) -> list[Run]:
        """Every run, oldest first, unfinished ones too."""
        folders = (self.folder / name for name in sorted(_names_in(self.folder)) if _RUN_ID.fullmatch(name))
        return [Run(folder) for folder in folders if _has_begun(folder)]

    def find(self, name: str = "latest") -> Run:
        """A run by its id, a start of its id or its folder. `latest` and `previous` pass over checks."""
        if (Path(name) / "run.json").is_file():
            return Run(Path(name).absolute())
        runs = self.runs()
        if name in ("latest", "previous"):
            newest = (run for run in reversed(runs) if run.info().kind != "check")
            if name == "previous":
                next(newest, None)
            if found := next(newest, None):
                return found
            raise ReplayerError(f"{place(self.folder)} has no {name} run. Run `pytest cases/` first.")
        return Run(find_by_start(name, [run.folder for run in runs], "run", self.folder))
