"""What a postmortem is made from. The same inputs again change nothing, and new ones revise it."""

import datetime
from dataclasses import dataclass

from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.validation import Validated
from pytest_replayer.cases.model import Checkbox
from pytest_replayer.postmortem.root_cause import Cause, stated
from pytest_replayer.results.labels import load_labels
from pytest_replayer.results.records import Trial
from pytest_replayer.run.project import Project
from pytest_replayer.transcripts.model import Message, Transcript


@dataclass
class CopiedCheckbox:
    """A person's checkbox, from the case that a stored trial ran."""

    box: Checkbox
    reason: str | None  # why the trial missed it unaided. None: it was met, so nothing is filed


class PostmortemInputs(Validated):
    """All that the analysis rests on beside the conversation's text."""

    conversation: str  # its fingerprint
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
        """These inputs with what a rerun adds. What the rerun leaves out is not forgotten."""
        repeated = later.given is None or later.given == self.given
        return self.replace(
            conversation=later.conversation,
            messages=later.messages,
            report=later.report or self.report,
            report_url=self.report_url or later.report_url,
            given=later.given or self.given,
            corrections=self.corrections if repeated else [],
        )

    def is_continued_by(self, transcript: Transcript) -> bool:
        return fingerprint(transcript.messages[: self.messages]) == self.conversation

    def add_case_of(self, trial: Trial, project: Project) -> None:
        """Take the root cause and the missed checkboxes, which are a person's, from a stored trial's case."""
        case = project.suite.load(trial.case)
        if case.root_cause:
            self.given = stated(mask(case.root_cause), f"case {case.id}", of_case=True)
        labels = load_labels(project.settings.cases_dir)
        overruled = {label.checkbox_id for label in labels if label.false_miss}
        first_misses = {
            check.key: check.first_miss
            for check in trial.checks
            if (trial.run, trial.case, trial.number, check.key) not in overruled
        }
        graded = [(box, first_misses[box.key]) for box in case.checkboxes if box.key in first_misses]
        missed = [CopiedCheckbox(box, miss.reason) for box, miss in graded if miss]
        # A trial that missed nothing gets the whole rubric, which then shows the draft to be useless.
        self.missed = missed or [CopiedCheckbox(box, None) for box, _ in graded]
        self.tags, self.expires = case.tags, case.expires


def fingerprint(messages: list[Message]) -> str:
    """A hash of the messages without tool names and flags, which change with the settings."""
    return digest(
        [(m.role, m.text, list(dict.fromkeys(c.arguments_text for c in m.calls))) for m in messages]
    )
