"""`cases/labels.yaml`: what people decided about checkboxes of stored trials.

Results are not kept in git, so the conversation behind a label is copied to `cases/_labels/`.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.files import digest, locked, read_text
from pytest_replayer.base.validation import (
    FORMAT,
    Stored,
    check_format,
    read_record,
    without_defaults,
    write_record,
)
from pytest_replayer.base.yaml_edit import editing
from pytest_replayer.base.yaml_model import YamlModel
from pytest_replayer.base.yaml_read import MAX_YAML_BYTES, YamlMap, parse_yaml
from pytest_replayer.checks.verdict import Status
from pytest_replayer.results.records import StoredTranscript

FILE = "labels.yaml"
EXHIBITS = "_labels"

HumanVerdict = Literal["met", "not_met"]


def as_decision(word: str) -> str:
    """`Not met` and `not-met` are `not_met`."""
    return "_".join(word.lower().replace("-", " ").split())


class Label(YamlModel):
    case: str
    checkbox: str  # its text
    label: HumanVerdict
    by: str
    reason: str = ""
    at: str = ""
    run: str
    trial: int
    key: str
    unaided: bool = False  # about the first answer, and not the whole conversation
    verdict: Status  # what the trial had recorded
    verdict_reason: str = ""
    judge: str = ""  # who gave that verdict; empty where code did
    checks: list[str] = []  # the checkbox's `judge:` and `never judge:` lines at the time
    exhibit: Annotated[str, Field(pattern=r"^[0-9a-f]*$")] = ""  # names its file in `_labels/`

    @classmethod
    def as_meant(cls, name: str, value: Any, cut: str) -> Any:
        return as_decision(value) if name == "label" and isinstance(value, str) else value

    @property
    def checkbox_id(self) -> tuple[str, str, int, str]:
        """Run, case, trial number and checkbox key."""
        return self.run, self.case, self.trial, self.key

    @property
    def subject(self) -> tuple[object, ...]:
        """A subject has one label."""
        return *self.checkbox_id, self.unaided

    @property
    def false_miss(self) -> bool:
        return self.verdict == "not_met" and self.label == "met"


class Exhibit(Stored):
    """All that a judge needs to be asked again."""

    root_cause: str
    evidence_chain: str
    transcript: StoredTranscript


def load_labels(cases_dir: Path) -> list[Label]:
    """One label for each subject; none without a file. Raises InputError if it is damaged."""
    path = cases_dir / FILE
    labels: dict[tuple[object, ...], tuple[Label, int]] = {}
    for label, line in _read_labels(path):
        earlier, its_line = labels.setdefault(label.subject, (label, line))
        if earlier.label != label.label:
            raise InputError(
                path, line, f"this label contradicts the one on line {its_line}. Keep one of them."
            )
    return [label for label, _ in labels.values()]


def save_label(cases_dir: Path, label: Label) -> Label | None:
    """Store it, and give the label of the same subject that it replaces."""
    path = cases_dir / FILE
    with locked(cases_dir):
        stored = _read_labels(path)
        same = [index for index, (other, _) in enumerate(stored) if other.subject == label.subject]
        with editing(path, lambda: {"format": FORMAT}) as document:
            entries = document["labels"] = document.get("labels") or []
            for index in same:
                entries[index] = without_defaults(label)
            if not same:
                entries.append(without_defaults(label))
    return stored[same[0]][0] if same else None


def save_exhibit(cases_dir: Path, exhibit: Exhibit) -> str:
    """Store it, and give its name. Labels of one conversation share the file."""
    name = digest(exhibit)
    write_record(cases_dir / EXHIBITS / f"{name}.json", exhibit)
    return name


def load_exhibit(cases_dir: Path, name: str) -> Exhibit:
    return read_record(cases_dir / EXHIBITS / f"{name}.json", Exhibit)


def _read_labels(path: Path) -> list[tuple[Label, int]]:
    """Each entry, with its line."""
    data = parse_yaml(read_text(path, MAX_YAML_BYTES), path) if path.is_file() else None
    if data is None:
        return []
    if not isinstance(data, YamlMap) or data.keys() - {"labels"} != {"format"}:
        raise InputError(path, 1, f"the file must hold `format: {FORMAT}` and a list under `labels:`.")
    check_format(path, data["format"], data.lines.get("format"))
    entries = data.get("labels") or []
    if not isinstance(entries, list) or not all(isinstance(entry, YamlMap) for entry in entries):
        raise InputError(
            path, data.line_of("labels"), "`labels` must be a list, each entry starting `- case:`."
        )
    return [(Label.from_yaml(entry, path), entry.line) for entry in entries]
