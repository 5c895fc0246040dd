"""A case's sources, from before its first trial to after its last."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, SettingsError, place
from pytest_replayer.base.masking import hidden_values
from pytest_replayer.cases.model import Case
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import NO_TOKEN, Mode
from pytest_replayer.snapshots.current import OpenTrial, opened
from pytest_replayer.snapshots.sources.base import SourceAdapter
from pytest_replayer.snapshots.sources.kinds import adapters
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import Tape, TrialLog


class CaseSources:
    """Use it as a context manager. `case` is None for a live conversation that is no trial."""

    def __init__(self, settings: Settings, mode: Mode, case: Case | None = None) -> None:
        self.mode, self._settings, self._case = mode, settings, case
        self.snapshot = Snapshot(case.path.parent) if case and mode != "live" else None
        self._prompt_values = hidden_values(case.prompt) if case and self.snapshot else []
        self.adapters = adapters(settings)
        self.logs: list[TrialLog] = []  # of a recording's trials
        self._until_the_end = ExitStack()

    def __enter__(self) -> "CaseSources":
        self._refuse_other_sources()
        with ExitStack() as stack:
            stack.enter_context(_fixed_addresses(self._settings))
            for adapter in self.adapters:
                stack.callback(adapter.close)
                self._open(adapter)
            self._until_the_end = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._until_the_end.close()

    @contextmanager
    def trial(self) -> Iterator[OpenTrial]:
        """Inside it, the agent reaches each source at an address of this trial's own."""
        log = TrialLog(self.mode, self.snapshot, self._prompt_values)
        trial = OpenTrial(log)
        with opened(trial), ExitStack() as serving:
            for adapter in self.adapters:
                source = adapter.source
                reach = serving.enter_context(adapter.serve(Tape(log, adapter.name, source.ignore)))
                trial.addresses[adapter.name] = reach.address
                if source.env:
                    trial.environment[source.env] = reach.address
                if source.token_env and self.mode == "replay":
                    trial.environment[source.token_env] = NO_TOKEN
                if reach.program_folder:
                    trial.program_folders.append(reach.program_folder)
            if trial.program_folders:
                from pytest_replayer.snapshots.programs.shells import shell_environment

                trial.environment |= shell_environment(trial.program_folders)
            yield trial
        if self.mode == "record" and self.snapshot:
            with log.lock:
                log.has_ended = True
            self.logs.append(log)
            self.snapshot.include(log.new.values())

    def _open(self, adapter: SourceAdapter) -> None:
        try:
            adapter.open(self.mode, self._case, self.snapshot)
        except SettingsError as error:
            why = "it has no snapshot" if self._case and not self._case.has_snapshot else "it runs live"
            if self.mode == "live":
                error.args = (f"{why}, and so needs {adapter.service}: {error}",)
            raise

    def _refuse_other_sources(self) -> None:
        """With none of them in between, the agent would read production in the name of a replay."""
        if self.mode != "replay" or self.snapshot is None:
            return
        kinds = {
            name: kind for each in self.snapshot.recordings.values() for name, kind in each.kinds.items()
        }
        today = {name: source.kind for name, source in self._settings.sources.items()}
        if kinds and not kinds.items() & today.items():
            listed = ", ".join(f"`{name}` ({kind})" for name, kind in kinds.items())
            raise ReplayerError(
                f"{place(self.snapshot.folder)} was recorded from {listed}, and [tool.replayer.sources] has "
                "no such source. Restore it there, or run with --replayer-live."
            )


@contextmanager
def _fixed_addresses(settings: Settings) -> Iterator[None]:
    """One case at a time has them, of all the workers and runs on this machine."""
    ports = sorted({source.listen_address[1] for source in settings.sources.values() if source.listen})
    with ExitStack() as locks:
        for port in ports:
            from filelock import FileLock

            path = Path(tempfile.gettempdir()) / f"pytest-replayer-port-{port}.lock"
            try:
                locks.enter_context(FileLock(path, mode=0o666))
            except OSError as error:
                raise ReplayerError(f"cannot lock {path}: {error.strerror}. Remove it.") from None
        yield
