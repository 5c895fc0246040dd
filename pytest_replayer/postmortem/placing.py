"""Knowing a conversation again, and choosing the case id of its postmortem."""

from pathlib import Path

from pytest_replayer.base.files import digest
from pytest_replayer.cases import layout
from pytest_replayer.postmortem import template
from pytest_replayer.postmortem.stored import FILE, Postmortem, PostmortemInputs, load_postmortem
from pytest_replayer.transcripts.model import Message, Transcript


def find_place(
    folder: Path, ticket: str, transcript: Transcript, workspace: str
) -> tuple[str, Postmortem | None]:
    """The id under which this conversation has a postmortem already; or else the ticket's next free one."""
    names = {path.name.lower(): path.name for path in folder.iterdir()} if folder.is_dir() else {}
    ticket = names.get(ticket.lower(), ticket)  # some file systems take `a-1` and `A-1` for one folder
    ids = [ticket, *(f"{ticket}-ws{number}" for number in range(2, len(names) + 2))]
    ids = [names.get(case_id.lower(), case_id) for case_id in ids]
    for case_id in ids:
        if case_id.lower() in names and (record := load_postmortem(folder / case_id)):
            old = record.inputs
            may_have_grown = workspace and old.workspace == workspace
            if (may_have_grown or old.messages == len(transcript.messages)) and continues(old, transcript):
                return case_id, record.replace(case=case_id)
    return next(case_id for case_id in ids if _is_free(folder / case_id)), None


def continues(earlier: PostmortemInputs, transcript: Transcript) -> bool:
    return fingerprint(transcript.messages[: earlier.messages]) == earlier.conversation


def fingerprint(messages: list[Message]) -> str:
    """Without tool names and flags, which change with the settings."""
    return digest(
        [(m.role, m.text, list(dict.fromkeys(c.arguments_text for c in m.calls))) for m in messages]
    )


def _is_free(folder: Path) -> bool:
    """A folder that a person made, to keep the transcript in, is free as long as it holds no case."""
    if not folder.is_dir():
        return not folder.exists()
    return not any(path.name.lower() in (layout.FILE, template.FILE, FILE) for path in folder.iterdir())
