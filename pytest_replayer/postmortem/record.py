"""`postmortem.json`: what a postmortem concluded and wrote, so that it can be finished or revised."""

import datetime
from pathlib import Path

from msgspec import Struct

from pytest_replayer.postmortem.analysis import Analysis, Missed
from pytest_replayer.postmortem.cause import Cause
from pytest_replayer.results.records import FORMAT
from pytest_replayer.results.store import read_record
from pytest_replayer.transcripts.model import Transcript

FILE = "postmortem.json"


class Inputs(Struct, kw_only=True):
    """All that the analysis rests on beside the conversation's text."""

    conversation: str  # a hash
    messages: int
    workspace: str = ""
    report: str = ""
    report_url: str = ""
    given: Cause | None = None  # by `--root-cause`, or by the case that a stored trial ran
    corrections: list[str] = []  # made since, oldest first
    missed: list[Missed] = []
    tags: list[str] = []


class Record(Struct, kw_only=True):
    format: int = FORMAT
    case: str
    date: datetime.date
    finished: bool = False
    expires: datetime.date | None = None
    inputs: Inputs
    analysis: Analysis
    check: str = ""  # how the draft fared against the first answer, in a sentence
    useless: bool = False
    links: dict[str, str] = {}  # a finding's key: its issue
    # Per file, entry, issue and finding: hashes of what we wrote there. Anything else is a person's edit.
    written: dict[str, list[str]] = {}
    transcript: Transcript  # abridged


def load_record(folder: Path) -> Record | None:
    return read_record(folder / FILE, Record) if (folder / FILE).is_file() else None
