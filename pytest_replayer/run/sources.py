"""SOURCE: a transcript file, a stored trial's file, or a workspace's id or URL."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pytest_replayer.agents.connect import find_workspace
from pytest_replayer.base.errors import UnreadableFileError
from pytest_replayer.base.files import check_size
from pytest_replayer.base.validation import read_record
from pytest_replayer.results.records import Trial
from pytest_replayer.run.project import Project
from pytest_replayer.run.with_sources import trials_with_sources
from pytest_replayer.snapshots import Mode
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Message, Transcript
from pytest_replayer.transcripts.prepare import prepared

_STORED_TRIAL = re.compile(rb'\s*\{\s*"format":\s*\d+,\s*"run":')


@dataclass
class Source:
    real: Transcript  # prepared, with secrets not masked: only for checks by code
    workspace: str = ""
    trial: Trial | None = None
    closing_fault: str = ""  # what went wrong in ending a conversation of our own

    @cached_property
    def transcript(self) -> Transcript:
        return replace(self.real, messages=masked(self.real.messages), was_stored=False)


def read_source(project: Project, source: str) -> Source:
    path = Path(source)
    if "://" not in source and (
        os.path.isfile(path) or "/" in source or path.suffix.lower() in (".json", ".jsonl")  # noqa: PTH113
    ):
        return _read_file(project, path)
    return read_workspace(project, source)


def read_workspace(project: Project, id_or_url: str) -> Source:
    agent, workspace = find_workspace(project.settings, id_or_url)
    return Source(prepared(agent.read(workspace), project.settings), workspace)


def ask_once(project: Project, prompt: str, title: str, mode: Mode = "live") -> Source:
    """A new conversation of one turn."""
    adapter = project.agent.adapter
    with trials_with_sources(project.settings, mode) as opening, opening():
        conversation = adapter.start(title)
        try:
            reply = conversation.send(prompt)
        finally:
            fault = conversation.close()
    whole = replace(reply, messages=[Message("user", prompt), *reply.messages])
    return Source(prepared(whole, project.settings), conversation.id, closing_fault=fault)


def _read_file(project: Project, path: Path) -> Source:
    from pytest_replayer.transcripts.readers import load_readers
    from pytest_replayer.transcripts.reading import MAX_BYTES, read_file

    try:
        check_size(path, MAX_BYTES)
        stored = None
        if path.is_file():  # a look at a pipe would use up its start
            with path.open("rb") as file:
                stored = _STORED_TRIAL.match(file.read(200))
    except OSError as error:
        raise UnreadableFileError(path, error) from None
    if not stored:
        return Source(prepared(read_file(path, load_readers(project.settings)), project.settings))
    trial = read_record(path, Trial)
    return Source(prepared(trial.stored_transcript, project.settings), trial.conversation, trial)
