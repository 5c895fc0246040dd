"""The draft `expected.md`, and what its reviewer should know."""

import datetime
import re

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import MB
from pytest_replayer.base.language import Phrases
from pytest_replayer.base.markdown import block
from pytest_replayer.base.masking import MASK
from pytest_replayer.base.yaml_write import to_yaml
from pytest_replayer.cases.expected import MAX_CASE_BYTES, MISSING
from pytest_replayer.cases.lint import relative_time
from pytest_replayer.postmortem.analysis import Analysis, DraftCheckbox
from pytest_replayer.postmortem.evidence import chain_text
from pytest_replayer.postmortem.harness import dates_in
from pytest_replayer.postmortem.stored import Postmortem


def draft_text(postmortem: Postmortem) -> str:
    analysis, say = postmortem.analysis, postmortem.say
    front = {"draft": True, "prompt": analysis.facts.prompt, "tags": postmortem.inputs.tags or analysis.tags}
    front["expires"] = postmortem.expires
    parts = [
        f"---\n{to_yaml({key: value for key, value in front.items() if value})}---",
        *caveats(analysis),  # above the first heading, where no judge reads them
        f"## {say('draft_cause_heading')}",
        _prose(analysis.cause.text) if analysis.cause else f"{MISSING}{say('draft_no_cause')}",
    ]
    if chain := evidence_chain(analysis):
        parts += [f"## {say('draft_chain_heading')}", chain]
    rubric = "\n".join(checkbox_text(box, postmortem.issues_of(box)) for box in analysis.boxes)
    text = "\n\n".join([*parts, f"## {say('draft_rubric_heading')}", rubric]).rstrip() + "\n"
    if len(text.encode()) > MAX_CASE_BYTES - 10_000:
        raise ReplayerError(
            f"the prompt and root cause do not fit in a case of {MAX_CASE_BYTES / MB:g} MB. Shorten them."
        )
    return text


def caveats(analysis: Analysis) -> list[str]:
    """The paragraphs that say what the draft cannot be trusted for."""
    found = [analysis.unchecked]
    if analysis.cause and analysis.cause.suggested:
        found.insert(0, Phrases("postmortem", analysis.language)("draft_suggested"))
    return [f"> {text}" for text in found if text]


def evidence_chain(analysis: Analysis) -> str:
    say = Phrases("postmortem", analysis.language)
    return chain_text(analysis.pointers, analysis.evidence, analysis.cause, say)


def checkbox_text(box: DraftCheckbox, issues: list[str]) -> str:
    lines = [*box.lines, *(f"issue: {issue}" for issue in issues)]
    return "\n".join([f"- [ ] {box.text}", *(f"  - {line}" for line in lines)])


def _prose(text: str) -> str:
    """One ordinary line stands as it is. Anything that could be read as markup goes in a fence."""
    ordinary = text[:1].isalpha() and text.isprintable() and not re.search(r"[<\[]|://", text)
    return text if ordinary and not text.startswith(MISSING) else block(text)


def expiry(prompt: str, day: datetime.date, retention_days: int | None) -> datetime.date | None:
    """When the telemetry goes, counted from the latest past date in the prompt, or else from `day`."""
    if retention_days is None:
        return None
    incident = max((date for date in dates_in(prompt) if date <= day), default=day)
    return incident + datetime.timedelta(min(retention_days, (datetime.date.max - incident).days))


def what_is_proved(analysis: Analysis) -> tuple[str, bool]:
    """Sentences on how the wrong answer and a right one fare, and whether the draft is useless."""
    say, boxes = Phrases("postmortem", analysis.language), analysis.boxes
    numbers: dict[str, list[str]] = {}
    for number, box in enumerate(boxes, 1):
        if box.met_by:
            numbers.setdefault(box.met_by, []).append(str(number))
    if not numbers:
        useless = bool(boxes) or analysis.answer_was_right
        return say("draft_useless" if useless else "draft_empty"), useless
    sentences = [say("draft_catches", missed=sum(map(len, numbers.values())), n=len(boxes))]
    for met_by, listed in numbers.items():
        which = say("draft_checkboxes", n=len(listed), numbers=say("draft_and").join(listed))
        sentences.append(say(f"draft_met_by_{met_by}", checkboxes=which))
    return say("draft_space").join(sentences), False


def notes_on_draft(postmortem: Postmortem) -> list[str]:
    """What the reviewer of the draft should know. None of it quotes the conversation."""
    analysis, expires, say = postmortem.analysis, postmortem.expires, postmortem.say
    notes, prompt = list(analysis.notes), analysis.facts.prompt
    if analysis.cause and analysis.cause.suggested:
        notes.insert(0, say("draft_suggested"))
    if relative_time(prompt):
        notes.append(say("draft_relative_time"))
    if MASK in prompt:
        notes.append(say("draft_masked_prompt"))
    if expires and expires < postmortem.date:
        notes.append(say("draft_expired", day=expires))
    return notes
