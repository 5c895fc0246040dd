"""Approving a draft confirms its suggested cause, and so files the issues that waited for that."""

import re
from collections.abc import Collection
from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import all_or_none, locked, read_text
from pytest_replayer.base.markdown import unfenced
from pytest_replayer.base.masking import mask
from pytest_replayer.base.rewrite import rewrite_text
from pytest_replayer.cases.expected import MAX_CASE_BYTES, parse_case
from pytest_replayer.cases.model import Case
from pytest_replayer.postmortem.create_or_revise import redrafted
from pytest_replayer.postmortem.draft import (
    caveats,
    checkbox_text,
    draft_text,
    evidence_chain,
    what_is_proved,
)
from pytest_replayer.postmortem.root_cause import stated
from pytest_replayer.postmortem.saving import PostmortemSaver
from pytest_replayer.postmortem.stored import Postmortem, load_postmortem
from pytest_replayer.run.project import Project


class Confirmation:
    """The draft's cause as a person left it. They may have edited the file, so changes are spliced in."""

    def __init__(self, project: Project, case: Case, earlier: Postmortem) -> None:
        self._project, self._case = project, case
        self._typed = read_text(case.path, MAX_CASE_BYTES)
        cause = earlier.analysis.cause
        assert cause
        self._is_edited = _has_another_cause(case, earlier, project)
        if self._is_edited:
            cause = stated(mask(unfenced(case.root_cause)), earlier.say("draft_from_reviewer"))
        self._postmortem = redrafted(project, earlier, replace(cause, suggested=False))
        self._postmortem.is_being_approved = True
        self.text = self._with_new_parts(earlier)  # still a draft, and without the waiting `issue:` lines
        if not self._typed.endswith("\n"):
            self.text = self.text.removesuffix("\n")
        self._boxes = parse_case(self.text, case.path, project.suite.keys).checkboxes
        if not self._boxes:
            raise ReplayerError(
                f"{case.id} cannot be approved yet. Its checkbox was drafted for the replaced cause, "
                f"and code cannot check the new one. Write a checkbox for that in {place(case.path)}."
            )
        analysis, reviewed = self._postmortem.analysis, {box.text for box in self._boxes}
        if boxes := [box for box in analysis.boxes if box.text in reviewed]:
            self._postmortem.check, _ = what_is_proved(analysis.replace(boxes=boxes))

    @classmethod
    def due_for(cls, project: Project, case: Case) -> "Confirmation | None":
        earlier = load_postmortem(case.path.parent)
        if not earlier or not earlier.analysis.cause or not case.root_cause or case.problems:
            return None
        if earlier.analysis.cause.suggested or earlier.is_being_approved:
            return cls(project, case, earlier)
        # A draft that a person had edited was left as it was when its cause was confirmed in another way.
        was_left = earlier.say("draft_suggested") in read_text(case.path, MAX_CASE_BYTES)
        return (
            cls(project, case, earlier)
            if was_left and not _has_another_cause(case, earlier, project)
            else None
        )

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
        """The file without the word of a suggestion. What was drafted from a replaced cause is redrafted."""
        old, new, text = earlier.analysis, self._postmortem.analysis, self._typed.removesuffix("\n") + "\n"
        if not self._is_edited:
            return text.replace(f"> {earlier.say('draft_suggested')}\n\n", "", 1)
        for caveat in caveats(old):
            text = text.replace(f"{caveat}\n\n", "", 1)
        heading = f"\n## {earlier.say('draft_cause_heading')}\n"
        text = text.replace(heading, "".join(f"\n{caveat}\n" for caveat in caveats(new)) + heading, 1)
        text = text.replace(f"\n{evidence_chain(old)}\n", f"\n{evidence_chain(new)}\n", 1)
        title = earlier.say("draft_name_cause")
        for box in old.boxes:
            if box.text == title:
                drafted = re.escape(checkbox_text(box, earlier.issues_of(box)))
                text = re.sub(rf"(?m)^{drafted}\n(?![ \t]+\S)", "", text)
        if f"] {title}\n" not in text:
            text += "".join(f"{checkbox_text(box, [])}\n" for box in new.boxes if box.text == title)
        return text

    def _with_issues(self) -> str:
        postmortem, lines = self._postmortem, self.text.split("\n")
        wanted = {box.text: postmortem.issues_of(box) for box in postmortem.analysis.boxes}
        # Where no check of the cause could be drafted, a checkbox that the reviewer wrote stands for it.
        cause_issue = postmortem.links.get("cause")
        is_unclaimed = postmortem.say("draft_name_cause") not in {box.text for box in self._boxes}
        for box in reversed(self._boxes):
            issues = wanted.get(box.text, [])
            if cause_issue and is_unclaimed and box.text not in wanted and not box.issues:
                issues = [cause_issue] if any(c.kind in ("concludes", "judge") for c in box.checks) else []
            margin, end = _margin(lines[box.line - 1]), box.line
            while end < len(lines) and lines[end].strip() and _margin(lines[end]) > margin:
                end += 1
            lines[end:end] = [
                f"{' ' * margin}  - issue: {issue}" for issue in issues if issue not in box.issues
            ]
        return "\n".join(lines)


def _has_another_cause(case: Case, postmortem: Postmortem, project: Project) -> bool:
    drafted = parse_case(draft_text(postmortem), case.path, project.suite.keys)
    return case.root_cause.split() != drafted.root_cause.split()


def _margin(line: str) -> int:
    return len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
