"""`postmortem.json`: what a postmortem concluded and wrote, so that it can be finished or revised."""

import datetime
from pathlib import Path

from pytest_replayer.base.validation import Stored, Validated, read_record
from pytest_replayer.postmortem.analysis import Analysis, CopiedCheckbox
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.results.records import StoredTranscript

FILE = "postmortem.json"


class PostmortemInputs(Validated):
    """All that the analysis rests on beside the conversation's text."""

    conversation: str  # a hash
    messages: int
    workspace: str = ""
    report: str = ""
    report_url: str = ""
    given: Cause | None = None  # by `--root-cause`, or by the case that a stored trial ran
    corrections: list[str] = []  # made since, oldest first
    missed: list[CopiedCheckbox] = []
    tags: list[str] = []
    expires: datetime.date | None = None  # of the case that a stored trial ran, whose telemetry it shares

    def combined_with(self, later: "PostmortemInputs") -> "PostmortemInputs":
        """A rerun adds to what is known. What it leaves out is not forgotten."""
        repeated = later.given is None or later.given == self.given
        return self.replace(
            conversation=later.conversation,
            messages=later.messages,
            report=later.report or self.report,
            report_url=self.report_url or later.report_url,
            given=later.given or self.given,
            corrections=self.corrections if repeated else [],
        )


class Postmortem(Stored):
    case: str
    date: datetime.date
    finished: bool = False
    expires: datetime.date | None = None
    inputs: PostmortemInputs
    analysis: Analysis
    check: str = ""  # how the draft fared against the first answer, in a sentence
    useless: bool = False
    links: dict[str, str] = {}  # a finding's key: its issue
    # Per file, entry, issue and finding: hashes of what we wrote there. Anything else is a person's edit.
    written: dict[str, list[str]] = {}
    transcript: StoredTranscript  # abridged


def load_postmortem(folder: Path) -> Postmortem | None:
    return read_record(folder / FILE, Postmortem) if (folder / FILE).is_file() else None
