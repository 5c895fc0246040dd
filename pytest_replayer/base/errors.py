"""Every error that the product raises on purpose.

ReplayerError       the message is for a user: it names the cause and the remedy
├── InputError      a file that we read is wrong
│   └── UnreadableFileError   or it cannot be opened
├── WriteError      a file cannot be written
├── SettingsError   a setting or option is wrong or missing
└── ServiceError    an agent, a model or GitHub did not give a usable reply
    ├── OverdueReplyError   no whole reply came in time
    ├── RecurringError   a limit or the set-up is at fault, so that a retry would end alike
    └── LastingError   no other request would fare better: there is no credit, or no such model
        └── AuthError  or it rejected our credentials
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_PASSING_REFUSALS = (408, 425, 429)  # any other status below 500 is about the request itself


class ReplayerError(Exception):
    """Something kept us from measuring. Never a verdict on the agent."""

    @property
    def may_pass(self) -> bool:
        """Whether a fresh conversation could fare better."""
        return False


class InputError(ReplayerError):
    def __init__(self, path: Path | str, line: int | None, problem: str) -> None:
        self.path, self.line, self.problem = path, line, problem
        super().__init__(f"{place(path, line)}: {problem}")


class UnreadableFileError(InputError):
    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(path, None, f"cannot read the file: {cause.strerror}.")


class WriteError(ReplayerError):
    pass


class SettingsError(ReplayerError):
    pass


class ServiceError(ReplayerError):
    def __init__(
        self, message: str, *, status: int | None = None, body: str = "", maybe_arrived: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body  # the start of what the service itself said, masked
        self.maybe_arrived = maybe_arrived
        self.received = b""  # the start of a reply that broke off, not masked
        self.turn: object = None  # the Transcript of what an agent had done in the turn that ended so

    @property
    def may_pass(self) -> bool:
        if isinstance(self, OverdueReplyError | RecurringError | LastingError):
            return False
        return self.status is None or status_may_pass(self.status)


class OverdueReplyError(ServiceError):
    pass


class RecurringError(ServiceError):
    pass


class LastingError(ServiceError):
    pass


class AuthError(LastingError):
    pass


def status_may_pass(status: float) -> bool:
    return status >= 500 or status in _PASSING_REFUSALS


@contextmanager
def suppress_status(*statuses: int) -> Iterator[None]:
    """Like `contextlib.suppress`, for a refusal with one of these statuses."""
    try:
        yield
    except ServiceError as error:
        if error.status not in statuses:
            raise


def place(path: Path | str, line: int | None = None) -> str:
    """`file:line` as a user would type it: relative to the working folder where it lies inside."""
    shown = str(path).removeprefix(str(Path.cwd() / "_")[:-1])
    return f"{shown}:{line}" if line else shown


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""
