"""From a conversation and what people said of it to scores, findings and a rubric. Writes nothing."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.language import Language
from pytest_replayer.base.markdown import inline
from pytest_replayer.base.text import fold, is_chinese, one_line, printable, shorten
from pytest_replayer.base.validation import Validated
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.checks.calls import Calls
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.judged import Judged
from pytest_replayer.checks.says import Concludes
from pytest_replayer.issues.triage import Finding, cleaned
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.postmortem import cause_words
from pytest_replayer.postmortem.critique import ProposedFault, ask_for_critique
from pytest_replayer.postmortem.deficiencies import FindingWriter
from pytest_replayer.postmortem.facts import Facts, calls_of, facts_of, results_of
from pytest_replayer.postmortem.needed_sources import needed_sources
from pytest_replayer.postmortem.root_cause import Cause, Remark
from pytest_replayer.postmortem.scores import Score, scores
from pytest_replayer.run.withhold import Withholder
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript

_EXPLAIN_A_WRONG_CAUSE = ("FLOW", "KNOWLEDGE", "REASONING", "CROSS-REF")  # types of issue


@dataclass
class CopiedCheckbox:
    """A person's checkbox, from the case that a stored trial ran."""

    box: Checkbox
    reason: str | None  # why the trial missed it unaided. None: it was met, so nothing is filed


@dataclass
class DraftCheckbox:
    """A checkbox as the draft shows it. It lacks only its `issue:` lines, which wait for the issues' ids."""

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
    language: Language = "en"  # of its texts


class Drafter:
    def __init__(
        self, transcript: Transcript, cause: Cause | None, remarks: Sequence[Remark], settings: Settings
    ) -> None:
        self._transcript, self._cause, self._remarks, self._settings = transcript, cause, remarks, settings
        self._first = transcript.rounds()[0]
        self._sources = [*settings.data_sources, *settings.tools]
        self._facts = facts_of(transcript, settings)
        self._language = language = settings.language_for(transcript.prompt)
        self._write = FindingWriter(transcript, self._facts, cause, settings, language)
        phrases = tomllib.loads(packaged_text("postmortem/templates/rubric.toml"))
        self._phrases: dict[str, str] = phrases["zh" if is_chinese(transcript.prompt) else "en"]
        self._findings: dict[str, Finding] = {}
        self._rubric: list[tuple[Checkbox, list[str]]] = []  # each with the keys of its findings
        self._evidence: dict[str, str] = {}
        self._notes: list[str] = []

    def analyse(self, model: ConfiguredModel | None, copied: Sequence[CopiedCheckbox] = ()) -> Analysis:
        for checkbox in copied:
            self._add_copied(checkbox.box, checkbox.reason)
        said = [each.text for each in (*self._remarks, self._cause) if each]
        needed = needed_sources(self._transcript, said, self._settings, self._language)
        if not copied:
            for source in needed.skipped:
                self._add_source(source)
        tool_findings, notes = self._write.tool_faults()
        self._findings |= tool_findings
        self._notes += [*needed.notes, *notes]
        critique = None
        if model and self._first.last_words:
            known = [finding.title for finding in self._findings.values()]
            limit = self._settings.judge_max_chars
            critique, notes = ask_for_critique(
                model, self._transcript, self._cause, known, limit, self._language
            )
            self._notes += notes
        given = scores(
            self._facts,
            self._first,
            critique,
            needed.sources,
            self._language,
            has_cause=self._cause is not None,
        )
        faults = critique.findings if critique else []
        if self._cause and not (copied and self._cause.of_case):
            self._add_cause(self._cause, given[0].value, faults, judged=model is not None)
        for fault in faults:
            self._add_proposed(fault)
        return Analysis(
            facts=self._facts,
            cause=self._cause,
            scores=given,
            findings={key: cleaned(finding) for key, finding in self._findings.items()},
            boxes=[DraftCheckbox(box.text, _lines(box), keys, box.issues) for box, keys in self._rubric],
            evidence=self._evidence,
            model=model.name if model else "",
            notes=self._notes,
            language=self._language,
        )

    def _add_source(self, source: str) -> None:
        held = results_of(calls_of(source, self._transcript))
        if held := shorten(held, 600):
            self._evidence[source] = held
        key = f"source {source}"
        self._findings[key] = self._write.skipped_source(source)
        text, hint = (self._phrases[name].format(source=source) for name in ("read_source", "read_hint"))
        self._rubric.append((Checkbox(text, 0, [Calls(source, tool=source)], [hint]), [key]))

    def _add_cause(
        self, cause: Cause, score: int | None, faults: list[ProposedFault], *, judged: bool
    ) -> None:
        """With no judge, a `judge:` line would get the whole draft skipped; code must then do alone."""
        facts, hint = self._facts, self._phrases["cause_hint"]
        hints = [other for box, _ in self._rubric for other in box.hints]
        given = "\n".join((facts.prompt, hint, *hints, *self._settings.data_sources))
        words = cause_words.terms_of(cause.core, given)
        missed = score < 4 if score else cause_words.is_missed(words, facts.first_answer)
        if missed:
            words = cause_words.unsaid(words, facts.first_answer)
        corrected = facts.last_answer if facts.last_answer != facts.first_answer else ""
        data = results_of(self._transcript.calls[-50:])
        value = cause_words.best_value(words, corrected, data, names_only=judged)
        checks: list[Check] = [Concludes(value)] if value else []
        if judged:
            checks.append(Judged(self._phrases["judge_cause"].format(cause=_safe_line(cause.text))))
        elif value:
            self._notes.append(
                "With no judge, the cause is checked by a word, which proves only a mention. "
                "Review the `concludes:` line."
            )
        else:
            self._notes.append("The root cause has no word that code could check. Add a checkbox for it.")
            return
        keys = self._explain_wrong_cause(cause, faults) if missed else []
        self._rubric.append((Checkbox(self._phrases["name_cause"], 0, checks, [hint]), keys))

    def _explain_wrong_cause(self, cause: Cause, faults: list[ProposedFault]) -> list[str]:
        """The keys of the findings that explain it. One fault gets one issue, so a new finding comes last."""
        earlier = [key for _, keys in self._rubric for key in keys]
        proposed = [_key(fault) for fault in faults if fault.type in _EXPLAIN_A_WRONG_CAUSE]
        if earlier or proposed or not self._facts.first_answer:
            return earlier or proposed
        self._findings["cause"] = self._write.missed_cause(cause)
        return ["cause"]

    def _add_proposed(self, fault: ProposedFault) -> None:
        self._findings[_key(fault)] = self._write.proposed(fault)
        text = inline(shorten(fault.checkbox, 500))
        # Without a person's cause, a model's checkbox could only rest on the agent's own conclusion.
        if not self._cause or not text:
            return
        conclusions: list[Check] = [
            check for box, _ in self._rubric for check in box.checks if isinstance(check, Concludes)
        ]
        case = Case("", Path(), self._facts.prompt, [Checkbox("", 0, conclusions)], self._cause.text)
        hint = _safe_line(Withholder(case, self._first, self._sources).without_cause(fault.hint))
        hints = [hint] if re.search(r"\w", hint) else []
        self._rubric.append((Checkbox(text, 0, [Judged(text)], hints), [_key(fault)]))

    def _add_copied(self, box: Checkbox, why_missed: str | None) -> None:
        if why_missed is None:
            self._rubric.append((replace(box, issues=[]), []))
            return
        findings = {}
        if not box.issues:
            tools = [c.tool for c in box.checks if isinstance(c, Calls) and c.value == c.tool and not c.never]
            skipped = [tool for tool in tools if not calls_of(tool, self._first)]
            findings = {f"source {tool}": self._write.skipped_source(tool) for tool in skipped}
            findings = findings or {f"checkbox {box.key}": self._write.missed_checkbox(box.text, why_missed)}
        self._findings |= findings
        self._rubric.append((box, list(findings)))


def _lines(box: Checkbox) -> list[str]:
    """What stands below the checkbox. One that is judged by its own text needs no line for that."""
    lines = [str(check) for check in box.checks if replace(check, line=0) != Judged(box.text)]
    return [*lines, *(f"hint: {hint}" for hint in box.hints), *(f"withhold: {word}" for word in box.withhold)]


def _key(fault: ProposedFault) -> str:
    return f"model {fold(fault.title)}"


def _safe_line(text: str) -> str:
    """A check's value is literal, so only what Markdown would show as HTML or a link is changed."""
    return shorten(one_line(printable(text)), 2_000).replace("<", "‹").replace("](", "] (")
