"""Approving a draft confirms the cause that stands in it. Its checkbox and the issues must follow."""

import re
from collections.abc import Collection
from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import all_or_none, locked, read_text
from pytest_replayer.base.markdown import unfenced
from pytest_replayer.base.masking import mask
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.cases.expected import MAX_CASE_BYTES, parse_case
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.postmortem.analysis import Analysis
from pytest_replayer.postmortem.create_or_revise import redrafted
from pytest_replayer.postmortem.draft import (
    caveats,
    checkbox_text,
    draft_text,
    evidence_chain,
    what_is_proved,
)
from pytest_replayer.postmortem.root_cause import Cause, stated
from pytest_replayer.postmortem.saving import PostmortemSaver
from pytest_replayer.postmortem.stored import REPORT_FILE, Postmortem, load_postmortem
from pytest_replayer.run.project import Project


class Confirmation:
    """The draft's cause as a person left it. They may have edited the file, so changes are spliced in."""

    def __init__(self, project: Project, case: Case, earlier: Postmortem) -> None:
        self._project, self._case = project, case
        self._typed = read_text(case.path, MAX_CASE_BYTES)
        cause = _approved_cause(case, earlier, project)
        self._postmortem = redrafted(project, earlier, cause)
        self._postmortem.is_being_approved, self._postmortem.left_in_draft = True, None
        # Still a draft, and without the waiting `issue:` lines.
        suggestion = f"> {earlier.say('draft_suggested')}"
        self.text = _without_paragraph(self._typed.removesuffix("\n") + "\n", suggestion)
        if not _has_cause_of(earlier.in_draft, case, earlier, project):
            self.text = self._with_new_parts(earlier)
        if not self._typed.endswith("\n"):
            self.text = self.text.removesuffix("\n")
        self._boxes = parse_case(self.text, case.path, project.suite.keys).checkboxes
        analysis, reviewed = self._postmortem.analysis, {box.text for box in self._boxes}
        if boxes := [box for box in analysis.boxes if box.text in reviewed]:
            self._postmortem.check, _ = what_is_proved(analysis.replace(boxes=boxes))

    @classmethod
    def due_for(cls, project: Project, case: Case) -> "Confirmation | None":
        """None if the draft has the cause that was confirmed when it was written."""
        earlier = load_postmortem(case.path.parent)
        if not earlier or not case.root_cause or case.problems:
            return None
        cause = earlier.in_draft.cause
        if not cause or cause.suggested or cause != earlier.analysis.cause or earlier.is_being_approved:
            return cls(project, case, earlier)
        # Checkboxes that were copied from a case do not follow from the words of the cause.
        if cause.of_case or _has_cause_of(earlier.analysis, case, earlier, project):
            return None
        return cls(project, case, earlier)

    def carry_out(self, reserved: Collection[str]) -> str:
        """Revises the postmortem and files its issues. Gives the draft's text with their `issue:` lines."""
        saver = PostmortemSaver(self._postmortem, self._project, writes_draft=False)
        with locked(self._project.issues.folder), all_or_none():
            # First, since only the earlier postmortem knows which parts of the draft are its own.
            rewrite_text(self._case.path, self._typed, self.text)
            saver.begin()
            saver.finish(reserved)
        return self._with_issues()

    def _with_new_parts(self, earlier: Postmortem) -> str:
        """The text in which what was drafted from the replaced cause is drafted again."""
        old, new, text = earlier.in_draft, self._postmortem.analysis, self.text
        # The new parts are already there after an approval that was killed.
        for caveat in (*caveats(old), *caveats(new)):
            text = _without_paragraph(text, caveat)
        text = text.replace(f"\n{evidence_chain(old)}\n", f"\n{evidence_chain(new)}\n", 1)
        title, removed = earlier.say("draft_name_cause"), 0
        for box in (*old.boxes, *new.boxes):
            if box.text == title:
                drafted = re.escape(checkbox_text(box, []))
                text, n = re.subn(rf"(?m)^{drafted}\n(?:  - issue: .*\n)*(?![ \t]+\S)", "", text)
                removed += n
        left = parse_case(text, self._case.path, self._project.suite.keys).checkboxes
        ours = {box.text for box in old.boxes} - {title}
        if any(box.text == title or (box.text not in ours and _checks_a_cause(box)) for box in left):
            return text
        added = "".join(f"{checkbox_text(box, [])}\n" for box in new.boxes if box.text == title)
        if removed and not added:
            raise ReplayerError(
                f"{self._case.id} cannot be approved yet. “{title}” was drafted for the replaced cause, and "
                f"no check holds for the new one. Edit or delete that checkbox in {place(self._case.path)}."
            )
        heading = f"\n## {earlier.say('draft_cause_heading')}\n"
        return text.replace(heading, "".join(f"\n{each}\n" for each in caveats(new)) + heading, 1) + added

    def _with_issues(self) -> str:
        postmortem, lines = self._postmortem, self.text.split("\n")
        wanted = {box.text: postmortem.issues_of(box) for box in postmortem.analysis.boxes}
        # Where no check of the cause could be drafted, a checkbox that the reviewer wrote stands for it.
        cause_issue = postmortem.links.get("cause")
        is_unclaimed = postmortem.say("draft_name_cause") not in {box.text for box in self._boxes}
        for box in reversed(self._boxes):
            issues = wanted.get(box.text, [])
            if cause_issue and is_unclaimed and box.text not in wanted and not box.issues:
                issues = [cause_issue] if _checks_a_cause(box) else []
            margin, end = _margin(lines[box.line - 1]), box.line
            while end < len(lines) and lines[end].strip() and _margin(lines[end]) > margin:
                end += 1
            lines[end:end] = [
                f"{' ' * margin}  - issue: {issue}" for issue in issues if issue not in box.issues
            ]
        return "\n".join(lines)


def _approved_cause(case: Case, earlier: Postmortem, project: Project) -> Cause:
    stored = earlier.analysis.cause
    if stored and _has_cause_of(earlier.analysis, case, earlier, project):
        return replace(stored, suggested=False)
    if stored and not stored.suggested and _has_cause_of(earlier.in_draft, case, earlier, project):
        raise ReplayerError(
            f"{case.id} cannot be approved yet. Its root cause was corrected, but {place(case.path)} "
            f"had been edited and still has the old one. Copy the new one from {REPORT_FILE} into it."
        )
    return stated(mask(unfenced(case.root_cause)), earlier.say("draft_from_reviewer"))


def _has_cause_of(analysis: Analysis, case: Case, postmortem: Postmortem, project: Project) -> bool:
    """Whether the case has the root cause as it was drafted, however its lines are wrapped."""
    drafted = parse_case(draft_text(postmortem.replace(analysis=analysis)), case.path, project.suite.keys)
    return "".join(case.root_cause.split()) == "".join(drafted.root_cause.split())


def _checks_a_cause(box: Checkbox) -> bool:
    return any(check.kind in ("concludes", "judge") for check in box.checks)


def _without_paragraph(text: str, quote: str) -> str:
    """The text without that block quote, which an editor may have wrapped."""
    letters = (re.escape(letter) for letter in quote if not letter.isspace())
    return re.sub(r"(?m)^" + r"[\s>]*".join(letters) + r" *\n\n?", "", text, count=1)


def _margin(line: str) -> int:
    return len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
