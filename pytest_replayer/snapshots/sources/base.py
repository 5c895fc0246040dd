"""What every kind of source does."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pytest_replayer.cases.model import Case
from pytest_replayer.settings import Settings
from pytest_replayer.snapshots import Mode
from pytest_replayer.snapshots.records import Json
from pytest_replayer.snapshots.store import Snapshot
from pytest_replayer.snapshots.tape import Tape


@dataclass
class Reach:
    """Where one trial finds a source."""

    address: str
    program_folder: str = ""  # goes first on the agent's PATH


class SourceAdapter(ABC):
    """One source, for the trials of one case. Making one does nothing yet."""

    data_is_evidence = True  # or else its `new_data` only describes the source, and makes no snapshot alone

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings, self.source = name, settings, settings.sources[name]
        self.service = f"the source `{name}`"  # in messages

    def require_programs(self, mode: Mode) -> None:  # noqa: B027
        """Raises SettingsError, with how to install it, if a program or package is missing for that mode."""

    @abstractmethod
    def probe(self) -> str:
        """Try the real system, for `replayer doctor`, and say what it answered. Raises ReplayerError."""

    def open(self, mode: Mode, case: Case | None, snapshot: Snapshot | None) -> None:  # noqa: B027
        """Before the case's first trial. A replay must read no token. A live trial has no snapshot."""

    @abstractmethod
    def serve(self, tape: Tape) -> AbstractContextManager[Reach]:
        """Answer one trial's requests, for the length of the block."""

    def new_data(self) -> Json | None:
        """After a recording's trials: what to keep besides replies, masked. None if there is nothing new."""
        return None

    def close(self) -> None:  # noqa: B027
        """After the case's last trial, and also if `open` failed."""

    def headers(self) -> dict[str, str]:
        """What goes with each request to the real system. Raises SettingsError if its token is missing."""
        return self.source.headers_with_token(self.settings.root)
