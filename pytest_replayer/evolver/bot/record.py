"""`issues/mentions/ID.json`: what a comment changed. It is in the one commit that holds those changes."""

from pathlib import Path

from pytest_replayer.base.language import Language
from pytest_replayer.base.validation import Stored, read_record, write_record

FOLDER = "mentions"


class MentionRecord(Stored):
    comment: int
    author: str
    language: Language = "en"
    said: list[str] = []  # the reply's paragraphs, as Markdown
    issues: list[str] = []  # those that the reply lists
    reports: list[int] = []  # whose cases it changed
    causes: list[str] = []  # the cases whose cause it gave
    severities: list[str] = []  # the issues whose severity it set
    reworded: dict[str, str] = {}  # issues that were filed under their earlier wording, each with its case
    # GitHub numbers comments in order. Those up to this one were typed before these changes could be seen.
    newest_comment: int = 0


def load_records(issues_dir: Path) -> dict[int, MentionRecord]:
    records = (read_record(path, MentionRecord) for path in sorted((issues_dir / FOLDER).glob("*.json")))
    return {record.comment: record for record in records}


def save_record(issues_dir: Path, record: MentionRecord) -> None:
    write_record(issues_dir / FOLDER / f"{record.comment}.json", record)
