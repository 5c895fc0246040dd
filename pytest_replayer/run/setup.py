"""What the process that starts a run tells those that play it."""

from pytest_replayer.base.validation import Validated
from pytest_replayer.results.records import RunInfo


class RunSetup(Validated):
    """What every worker of a run must agree on."""

    info: RunInfo
    folder: str
    options: dict[str, str | int]  # settings as the controller resolved them
    url: str | None = None  # from the start-up hook
    from_fixture: bool = False
    workspace: str = ""
    resumed: bool = False
    source_urls: dict[str, str] = {}  # of the sources that moved with the agent
    recording: str = ""  # the folder for each case's outcome, if the run takes snapshots
