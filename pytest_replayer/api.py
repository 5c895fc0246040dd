"""Grading from Python, as `replayer check` does. Bad input raises ReplayerError, with its file and line."""

from os import PathLike
from pathlib import Path
from typing import Any

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import conversation
from pytest_replayer.cases import layout
from pytest_replayer.cases.model import Case
from pytest_replayer.results.records import AgentInfo, CaseResult
from pytest_replayer.run.project import Project
from pytest_replayer.run.scorecard import grade_conversation
from pytest_replayer.run.sources import read_source
from pytest_replayer.run.start import new_info, no_judge_error
from pytest_replayer.settings import load_settings
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.prepare import prepared
from pytest_replayer.transcripts.readers import checked, load_readers
from pytest_replayer.transcripts.reading import read_data


def load_case(case: str | PathLike[str]) -> Case:
    """A case by its folder, by its `expected.md`, or by its id in the suite around the working folder."""
    path = Path(case)
    if path.name.lower() == layout.FILE:
        path = path.absolute().parent
    is_id = len(path.parts) == 1 and not layout.case_files(path)
    settings = load_settings(None if is_id else path.absolute().parent)
    found = Project(settings).suite.case(path.absolute().name)
    if found.problems:
        raise ReplayerError("\n".join(found.problems))
    return found


def read_transcript(source: str | PathLike[str] | list[Any] | dict[str, Any]) -> Transcript:
    """The conversation in a file or in parsed JSON. The working folder's project may add readers."""
    settings = load_settings()
    if isinstance(source, str | PathLike):
        return read_source(Project(settings), str(Path(source).absolute())).real
    try:
        found = read_data(source, load_readers(settings))
    except ValueError as error:
        raise ReplayerError(f"the transcript cannot be read: {error}.") from None
    if found is None:
        raise ReplayerError("this is no known transcript format. Name your own reader in `readers`.")
    return prepared(found, settings)


def grade(case: Case, transcript: Transcript, *, judge: str | None = None) -> CaseResult:
    """The result of a conversation, under its case's settings. No baseline applies, and no run is stored."""
    if not isinstance(case, Case) or not isinstance(transcript, Transcript):
        raise ReplayerError("`grade` takes what `load_case` gives, and then what `read_transcript` gives.")
    if not isinstance(judge, str | None):
        raise ReplayerError('`judge` is written as in the settings, such as "python:my_judge:model".')
    try:
        transcript = checked(transcript)
    except (ValueError, TypeError) as error:
        raise ReplayerError(f"the Transcript is faulty: {error}.") from None
    project = Project(load_settings(case.path.parents[1], judge=judge))
    if case.judged and project.judge is None:
        raise no_judge_error([case], 1, "`judge` in [tool.replayer], as")
    gate = project.gate(new_info(project, AgentInfo(), "check").replace(planned_trials=1))
    ready = prepared(transcript, project.settings)
    with conversation():
        return gate.without_running(case) or gate.result(
            case, [grade_conversation(case, ready, project.judge)]
        )
