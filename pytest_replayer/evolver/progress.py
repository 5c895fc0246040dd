"""`issues/reports/N.json`: what the loop has done for a report. It travels on the branch with that work."""

from pathlib import Path

from pytest_replayer.base.language import Language
from pytest_replayer.base.validation import Stored, read_record, write_record
from pytest_replayer.postmortem.create_or_revise import PostmortemResult

FOLDER = "reports"


class ReportProgress(Stored):
    report: int
    feedback_issue: str = ""  # the issue that the title's feedback became
    case: str = ""
    language: Language = "en"  # in which to write about it
    corrections: list[int] = []  # the comments that corrected or approved its case
    revised: list[str] = []  # the issues that those reworded. Only 0.1 wrote this
    warnings: list[str] = []  # of the latest postmortem or revision
    has_snapshot: bool = False  # the loop took one
    snapshot_failures: int = 0
    snapshot_problem: str = ""  # why it took none, or what that one lacks

    def note_warnings(self, postmortem: PostmortemResult) -> None:
        self.warnings = list(postmortem.warnings)
        if postmortem.useless:
            self.warnings.append(postmortem.check)


def load_progress(issues_dir: Path, number: int) -> ReportProgress:
    path = _path(issues_dir, number)
    return read_record(path, ReportProgress) if path.is_file() else ReportProgress(report=number)


def save_progress(issues_dir: Path, progress: ReportProgress) -> None:
    write_record(_path(issues_dir, progress.report), progress)


def _path(issues_dir: Path, number: int) -> Path:
    return issues_dir / FOLDER / f"{number}.json"  # a file each, so that two branches do not collide
