"""From a conversation and what people said of it to scores, findings and a rubric. Writes nothing."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_replayer.base.markdown import inline
from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import fold, is_chinese, one_line, printable, shorten
from pytest_replayer.base.validation import Validated
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.issues.model import Affected
from pytest_replayer.issues.triage import Finding, cleaned
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.postmortem import cause_words
from pytest_replayer.postmortem.critique import ProposedFault, Score, ask_for_critique, scores
from pytest_replayer.postmortem.deficiencies import FindingWriter
from pytest_replayer.postmortem.facts import Facts, extract, results_of
from pytest_replayer.postmortem.phrasings import phrased
from pytest_replayer.postmortem.root_cause import Cause, Remark, sentences
from pytest_replayer.run.withhold import Withholder
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript

MAX_SOURCES = 5  # checkboxes for skipped tools; a long session's later work is no part of the diagnosis
MAX_BROKEN_TOOLS = 5

_CHECKABLE_NAME = re.compile(r"\w[\w.:/-]{0,99}")


@dataclass
class DraftCheckbox:
    """A checkbox of the draft."""

    text: str
    lines: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # the keys of those that explain a miss
    issues: list[str] = field(default_factory=list)  # registered issues that it is already tied to


class Analysis(Validated):
    facts: Facts
    cause: Cause | None
    scores: list[Score]
    findings: dict[str, Finding]  # by a key that stays the same when the cause is corrected
    boxes: list[DraftCheckbox]
    evidence: dict[str, str]  # per tool that was needed, what it gave
    model: str
    notes: list[str]


@dataclass
class CopiedCheckbox:
    """A person's checkbox that a stored trial did not meet unaided."""

    box: Checkbox
    reason: str | None  # None: it was met after all, so it is copied and nothing is filed


class Drafter:
    def __init__(
        self, transcript: Transcript, cause: Cause | None, said: Sequence[Remark], settings: Settings
    ) -> None:
        self._transcript, self._cause, self._said, self._settings = transcript, cause, said, settings
        self._first = transcript.rounds()[0]
        self._facts = extract(transcript, settings)
        self._write = FindingWriter(self._facts, cause, [Affected(file=p) for p in settings.skill_paths[:3]])
        phrases = tomllib.loads(packaged_text("postmortem/templates/rubric.toml"))
        self._phrases: dict[str, str] = phrases["zh" if is_chinese(transcript.prompt) else "en"]
        self._findings: dict[str, Finding] = {}
        self._boxes: list[DraftCheckbox] = []
        self._evidence: dict[str, str] = {}
        self._notes: list[str] = []

    def analyse(self, model: ConfiguredModel | None, missed: Sequence[CopiedCheckbox] = ()) -> Analysis:
        for miss in missed:
            self._add_missed(miss)
        if not missed:
            for source in self._skipped_sources():
                self._add_source(source)
        self._add_broken_tools()
        review = None
        if model and self._first.answer:
            known = [finding.title for finding in self._findings.values()]
            limit = self._settings.judge_max_chars
            review, notes = ask_for_critique(model, self._transcript, self._cause, known, limit)
            self._notes += notes
        given = scores(self._facts, self._first, self._cause, review)
        proposals = review.findings if review else []
        if self._cause and not (missed and self._cause.of_case):
            self._add_cause(self._cause, given[0].value, proposals, judged=model is not None)
        for proposal in proposals:
            self._add_proposal(proposal)
        return Analysis(
            facts=self._facts,
            cause=self._cause,
            scores=given,
            findings={key: cleaned(finding) for key, finding in self._findings.items()},
            boxes=self._boxes,
            evidence=self._evidence,
            model=model.name if model else "",
            notes=self._notes,
        )

    def _skipped_sources(self) -> list[str]:
        """Tools that the first answer did without, and that a person named or the agent then turned to."""
        if not self._transcript.shows_calls:
            return []
        sources = [*self._settings.data_sources, *self._settings.tools]
        later, correcting = [], True
        for message in self._transcript.messages[len(self._first.messages) :]:
            if message.is_user and not message.follow_up:
                correcting = not phrased("moves_on", message.text) or phrased("differs", message.text)
            later += [call.name for call in message.calls if correcting and not call.failed]
        if self._settings.data_sources:
            later = [name for name in later if name.lower() in map(str.lower, sources)]
        # A source that the agent tried and could not read was not skipped.
        tried = {call.name.lower() for call in self._first.calls}
        needed = {name.lower(): name for name in (*self._named(sources), *later)}
        skipped = [name for key, name in needed.items() if key not in tried]
        usable = [name for name in skipped if _CHECKABLE_NAME.fullmatch(name)][:MAX_SOURCES]
        if left := len(skipped) - len(usable):
            self._notes.append(
                f"Of the tools used only after help, {left} got no checkbox. Add any that matter."
            )
        return usable

    def _named(self, sources: list[str]) -> list[str]:
        words = [*(item.text for item in self._said), *([self._cause.text] if self._cause else [])]
        text = fold(" . ".join(s for item in words for s in sentences(item) if not phrased("dismisses", s)))
        named = []
        for source in sorted(sources, key=len, reverse=True):
            stem = re.sub(r"ies$|s$", "", source.lower())
            spelt = "[ _-]?".join(map(re.escape, filter(str.isalnum, stem)))
            # "The slow query log" does not name the logs too, and "the binlog" or "log in" names nothing.
            ending = "s" if source.lower() == f"{stem}s" else "(?:y|ies|s)?"
            text, found = re.subn(rf"(?<![a-z0-9_]){spelt}{ending}(?: logs?)?(?![a-z0-9_])", " ", text)
            named += [source] * bool(found)
        return named

    def _add_source(self, source: str) -> None:
        held = results_of(call for call in self._transcript.calls if call.name.lower() == source.lower())
        if held := shorten(held, 600):
            self._evidence[source] = held
        self._findings[key := f"source {source}"] = self._write.skipped_source(source, held)
        text, hint = (self._phrases[name].format(source=source) for name in ("read_source", "read_hint"))
        self._boxes.append(DraftCheckbox(text, [f"calls: {source}", f"hint: {hint}"], [key]))

    def _add_broken_tools(self) -> None:
        broken = [use for use in self._facts.tools if use.failed == use.calls and not use.outages]
        for use in broken[:MAX_BROKEN_TOOLS]:
            self._findings[f"tool {use.name}"] = self._write.broken_tool(use)
        if len(broken) > MAX_BROKEN_TOOLS:
            self._notes.append(
                f"{len(broken)} tools always failed; the first {MAX_BROKEN_TOOLS} got an issue."
            )
        if any(use.outages for use in self._facts.tools):
            self._notes.append("A data source was down, so the mistake may not be the agent's.")

    def _add_cause(
        self, cause: Cause, score: int | None, proposals: list[ProposedFault], *, judged: bool
    ) -> None:
        """With no judge, a `judge:` line would get the whole draft skipped; code must then do alone."""
        facts, hint = self._facts, self._phrases["cause_hint"]
        hints = [line for box in self._boxes for line in box.lines if line.startswith("hint")]
        given = "\n".join((facts.prompt, hint, *hints, *self._settings.data_sources))
        words = cause_words.terms_of(cause.core, given)
        missed = score < 4 if score else cause_words.is_missed(words, facts.first_answer)
        if missed:
            words = cause_words.unsaid(words, facts.first_answer)
        corrected = facts.last_answer if facts.last_answer != facts.first_answer else ""
        data = results_of(self._transcript.calls[-50:])
        value = cause_words.best_value(words, corrected, data, names_only=judged)
        lines = [f"concludes: {value}"] if value else []
        if judged:
            lines.append("judge: " + self._phrases["judge_cause"].format(cause=_safe_line(cause.text)))
        elif value:
            self._notes.append(
                "With no judge, the cause is checked by a word, which proves only a mention. "
                "Review the `concludes:` line."
            )
        else:
            self._notes.append("The root cause has no word that code could check. Add a checkbox for it.")
            return
        # A skipped source explains the wrong cause too: one fault, one issue.
        keys = [key for box in self._boxes for key in box.findings] if missed else []
        if missed and not keys:
            keys = [_key(p) for p in proposals if p.type in ("FLOW", "KNOWLEDGE", "REASONING", "CROSS-REF")]
        if missed and not keys and facts.first_answer:
            self._findings["cause"], keys = self._write.missed_cause(cause), ["cause"]
        self._boxes.append(DraftCheckbox(self._phrases["name_cause"], [*lines, f"hint: {hint}"], keys))

    def _add_proposal(self, proposal: ProposedFault) -> None:
        self._findings[_key(proposal)] = self._write.proposed(proposal)
        # Without a person's cause, a model's checkbox could only rest on the agent's own conclusion.
        if not self._cause or not (text := inline(shorten(proposal.checkbox, 500))):
            return
        lines = (line.partition(": ") for box in self._boxes for line in box.lines)
        sought = Checkbox("", 0, [], withhold=[value for key, _, value in lines if key == "concludes"])
        case = Case("", Path(), self._facts.prompt, [sought], self._cause.text)
        withholder = Withholder(case, self._first, [*self._settings.data_sources, *self._settings.tools])
        hint = _safe_line(withholder.without_cause(proposal.hint))
        self._boxes.append(
            DraftCheckbox(text, [f"hint: {hint}"] if re.search(r"\w", hint) else [], [_key(proposal)])
        )

    def _add_missed(self, miss: CopiedCheckbox) -> None:
        box = miss.box
        lines = [str(check) for check in box.checks if (check.kind, check.value) != ("judge", box.text)]
        lines += [*(f"hint: {hint}" for hint in box.hints), *(f"withhold: {word}" for word in box.withhold)]
        if miss.reason is None:
            self._boxes.append(DraftCheckbox(box.text, lines))
            return
        sources = [check.tool for check in box.checks if str(check) == f"calls: {check.tool}"]
        skipped = [
            name for name in sources if name.lower() not in (c.name.lower() for c in self._first.calls)
        ]
        keys = []
        if not box.issues:
            keys = [f"source {name}" for name in skipped] or [f"checkbox {box.key}"]
            found = [self._write.skipped_source(name, "") for name in skipped]
            self._findings |= zip(
                keys, found or [self._write.missed_checkbox(box.text, miss.reason)], strict=True
            )
        self._boxes.append(DraftCheckbox(box.text, lines, keys, box.issues))


def _key(proposal: ProposedFault) -> str:
    return f"model {fold(proposal.title)}"


def _safe_line(text: str) -> str:
    """A check's value is literal, so only what Markdown would show as HTML or a link is changed."""
    return shorten(one_line(printable(text)), 2_000).replace("<", "‹").replace("](", "] (")
