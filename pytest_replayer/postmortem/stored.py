"""`postmortem.json`: what a postmortem concluded and wrote, so that it can be finished or revised."""

import datetime
from pathlib import Path

from pytest_replayer.base.validation import Stored, read_record
from pytest_replayer.cases import layout
from pytest_replayer.postmortem.analysis import Analysis
from pytest_replayer.postmortem.inputs import PostmortemInputs
from pytest_replayer.postmortem.scores import mean
from pytest_replayer.results.records import StoredTranscript
from pytest_replayer.run.project import Project
from pytest_replayer.transcripts.model import Transcript

STORED_FILE = "postmortem.json"
REPORT_FILE = "postmortem.md"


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
    path = folder / STORED_FILE
    # A person may have renamed the case since.
    return read_record(path, Postmortem).replace(case=folder.name) if path.is_file() else None


def stored_score(project: Project, case_id: str) -> float | None:
    """The mean score of a case's postmortem, if it has one."""
    found = load_postmortem(project.settings.cases_dir / case_id) if case_id in project.suite.ids() else None
    return mean(found.analysis.scores) if found else None


def find_postmortem(
    cases_dir: Path, ticket: str, transcript: Transcript, workspace: str
) -> tuple[str, Postmortem | None]:
    """The id and postmortem that this conversation has already; or else the ticket's next free id."""
    names = {path.name.lower(): path.name for path in cases_dir.glob("*")}
    ticket = names.get(ticket.lower(), ticket)  # some file systems take `a-1` and `A-1` for one folder
    ids = [ticket, *(f"{ticket}-ws{number}" for number in range(2, len(names) + 2))]
    ids = [names.get(case_id.lower(), case_id) for case_id in ids]
    for case_id in ids:
        if case_id.lower() in names and (earlier := load_postmortem(cases_dir / case_id)):
            old = earlier.inputs
            may_have_grown = workspace and old.workspace == workspace
            if (may_have_grown or old.messages == len(transcript.messages)) and old.is_continued_by(
                transcript
            ):
                return case_id, earlier
    return next(case_id for case_id in ids if _is_free(cases_dir / case_id)), None


def _is_free(folder: Path) -> bool:
    """A folder that a person made, to keep the transcript in, is free as long as it holds no case."""
    if not folder.is_dir():
        return not folder.exists()
    return not any(path.name.lower() in (layout.FILE, REPORT_FILE, STORED_FILE) for path in folder.iterdir())
