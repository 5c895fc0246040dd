"""`postmortem.json`: what a postmortem rests on, concluded and wrote, for finishing or revising it."""

import datetime
import os
import re
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import digest
from pytest_replayer.base.language import Phrases
from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import Stored, Validated, read_record
from pytest_replayer.cases import layout
from pytest_replayer.cases.model import Case
from pytest_replayer.postmortem.abridged import begins_with_copy
from pytest_replayer.postmortem.analysis import Analysis, CopiedCheckbox, DraftCheckbox
from pytest_replayer.postmortem.root_cause import Cause, stated
from pytest_replayer.results.labels import load_labels
from pytest_replayer.results.masked import masked_trial
from pytest_replayer.results.records import StoredTranscript, Trial
from pytest_replayer.run.sources import Source
from pytest_replayer.transcripts.model import Message

STORED_FILE = "postmortem.json"
REPORT_FILE = "postmortem.md"


class PostmortemInputs(Validated):
    """All that the analysis rests on beside the conversation's text. The same inputs again change nothing."""

    conversation: str  # its fingerprint
    messages: int
    workspace: str = ""
    report: str = ""
    report_url: str = ""
    given: Cause | None = None  # by `--root-cause`, or by the case that a stored trial ran
    corrections: list[str] = []  # made since, oldest first
    corrected: Cause | None = None  # the last of them. Those of earlier releases were whole comments
    missed: list[CopiedCheckbox] = []
    tags: list[str] = []
    expires: datetime.date | None = None  # of the case that a stored trial ran, whose telemetry it shares
    sources: list[str] | None = None  # those that the same case asks for, by which evidence is scored

    def combined_with(self, later: "PostmortemInputs") -> "PostmortemInputs":
        """These inputs with what a rerun adds. What the rerun leaves out is not forgotten."""
        combined = self.replace(
            conversation=later.conversation,
            messages=later.messages,
            report=later.report or self.report,
            report_url=self.report_url or later.report_url,
        )
        if later.given and not _is_known(later.given, self.given):
            return combined.replace(given=later.given, corrections=[], corrected=None)
        return combined

    def masked(self) -> "PostmortemInputs":
        """These inputs without the secrets that have become known since they were stored."""
        return self.replace(
            report=mask(self.report),
            given=masked_cause(self.given),
            corrections=list(map(mask, self.corrections)),
            corrected=masked_cause(self.corrected),
            missed=[replace(each, reason=each.reason and mask(each.reason)) for each in self.missed],
        )

    def add_case(self, case: Case, trial: Trial, cases_dir: Path, say: Phrases) -> None:
        """Take the root cause and the missed checkboxes, which are a person's, from a stored trial's case."""
        if case.root_cause:
            given = stated(mask(case.root_cause), say("draft_from_case", case=case.id), of_case=True)
            self.given = replace(given, suggested=has_suggested_cause(case))
        labels = load_labels(cases_dir)
        overruled = {label.checkbox_id for label in labels if label.false_miss}
        first_misses = {
            check.key: check.first_miss
            for check in masked_trial(trial).checks
            if (trial.run, trial.case, trial.number, check.key) not in overruled
        }
        graded = [(box, first_misses[box.key]) for box in case.checkboxes if box.key in first_misses]
        missed = [CopiedCheckbox(box, miss.reason) for box, miss in graded if miss]
        # A trial that missed nothing gets the whole rubric, which then shows the draft to be useless.
        self.missed = missed or [CopiedCheckbox(box, None) for box, _ in graded]
        self.tags, self.expires = case.tags, case.expires


def _is_known(cause: Cause, known: Cause | None) -> bool:
    """To give a suggested cause again is to confirm it, which is news."""
    return known is not None and known.text == cause.text and (cause.suggested or not known.suggested)


def masked_cause(cause: Cause | None) -> Cause | None:
    return cause and replace(cause, text=mask(cause.text), core=mask(cause.core))


def fingerprint(messages: list[Message]) -> str:
    """A hash of the messages without tool names and flags, which change with the settings."""
    return digest(
        [(m.role, m.text, list(dict.fromkeys(c.arguments_text for c in m.calls))) for m in messages]
    )


class Postmortem(Stored):
    case: str
    date: datetime.date
    finished: bool = False
    expires: datetime.date | None = None
    inputs: PostmortemInputs
    analysis: Analysis
    check: str = ""  # how the draft fared against the first answer and a right one
    useless: bool = False
    links: dict[str, str] = {}  # a finding's key: its issue
    # Per file, entry, issue and finding: hashes of what we wrote there. Anything else is a person's edit.
    written: dict[str, list[str]] = {}
    transcript: StoredTranscript  # abridged
    asked_at: str = ""  # the time that a harness gave with the prompt, which the abridged copy may lack
    is_being_approved: bool = False  # an approval confirmed its cause, and may not have got to sign the draft
    left_in_draft: Analysis | None = None  # an earlier one, whose draft a person edited and so still has

    @property
    def in_draft(self) -> Analysis:
        """The analysis from which expected.md was written."""
        return self.left_in_draft or self.analysis

    @property
    def say(self) -> Phrases:
        return Phrases("postmortem", self.analysis.language)

    def issues_of(self, box: DraftCheckbox) -> list[str]:
        """The issues that explain a miss of the checkbox, as far as they are filed."""
        filed = (self.links[key] for key in box.findings if key in self.links)
        return list(dict.fromkeys([*box.issues, *filed]))

    def is_continued_by(self, source: Source) -> bool:
        """The fingerprint is of masked text, so it changes with the release, `redact` and what is learnt."""
        start = source.transcript.messages[: self.inputs.messages]
        return fingerprint(start) == self.inputs.conversation or begins_with_copy(
            source.real, self.transcript
        )


def load_postmortem(folder: Path) -> Postmortem | None:
    path = folder / STORED_FILE
    # A person may have renamed the case since.
    return read_record(path, Postmortem).replace(case=folder.name) if path.is_file() else None


def has_suggested_cause(case: Case) -> bool:
    """Whether the case is a draft whose root cause no person has confirmed."""
    try:
        postmortem = load_postmortem(case.path.parent) if case.draft else None
    except ReplayerError:  # another case's damaged file stops nothing, and confirms nothing
        return True
    cause = postmortem.in_draft.cause if postmortem else None
    return bool(cause and cause.suggested)


def find_postmortem(cases_dir: Path, ticket: str, source: Source) -> tuple[str, Postmortem | None]:
    """The id and postmortem that this conversation has already; or else the ticket's next free id."""
    # Some file systems take `a-1` and `A-1` for one folder.
    present = os.listdir(cases_dir) if cases_dir.is_dir() else []  # noqa: PTH208 (paths are slow to make)
    names = {name.lower(): name for name in present if name.lower().startswith(ticket.lower())}
    ticket = names.get(ticket.lower(), ticket)
    for name in sorted(names, key=lambda name: (len(name), name)):
        is_its_own = re.fullmatch(r"(?:-ws\d+)?", name.removeprefix(ticket.lower()))
        if is_its_own and (earlier := load_postmortem(cases_dir / names[name])):
            old = earlier.inputs
            may_have_grown = old.workspace and old.workspace == mask(source.workspace)
            may_be_same = may_have_grown or old.messages == len(source.real.messages)
            if may_be_same and earlier.is_continued_by(source):
                return names[name], earlier
    ids = chain([ticket], (f"{ticket}-ws{number}" for number in count(2)))
    as_named = (names.get(case_id.lower(), case_id) for case_id in ids)
    return next(case_id for case_id in as_named if _is_free(cases_dir / case_id)), None


def _is_free(folder: Path) -> bool:
    """A folder that a person made, to keep the transcript in, is free as long as it holds no case."""
    if not folder.is_dir():
        return not folder.exists()
    return not any(path.name.lower() in (layout.FILE, REPORT_FILE, STORED_FILE) for path in folder.iterdir())
