"""From a conversation and what people said of it to scores, findings and a rubric. Writes nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.markdown import inline
from pytest_replayer.base.text import CJK, fold, one_line, printable, shorten
from pytest_replayer.base.validation import Validated
from pytest_replayer.base.words import common_words, stem
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.checks.calls import Calls
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.denials import conclusion
from pytest_replayer.checks.judged import Judged
from pytest_replayer.checks.says import Concludes
from pytest_replayer.checks.values import find_value
from pytest_replayer.issues.finding import Finding, cleaned
from pytest_replayer.judging.judge import Judge
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.postmortem.critique import ProposedFault, ask_for_critique
from pytest_replayer.postmortem.deficiencies import FindingWriter
from pytest_replayer.postmortem.evidence import chain_text, pointers, readings
from pytest_replayer.postmortem.facts import Facts, calls_of, facts_of, results_of
from pytest_replayer.postmortem.identifiers import identifiers_in
from pytest_replayer.postmortem.needed_sources import needed_sources
from pytest_replayer.postmortem.phrasings import narrow, phrasings
from pytest_replayer.postmortem.proof import MetBy, Proof, Prover
from pytest_replayer.postmortem.root_cause import Cause, Remark
from pytest_replayer.postmortem.scores import Score, scores
from pytest_replayer.run.withhold import Withholder
from pytest_replayer.settings import Settings
from pytest_replayer.transcripts.model import Transcript

MAX_SYMPTOM_TAGS = 2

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
    met_by: MetBy | None = None  # None: the first answer does not miss it, as only a copied one may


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
    pointers: list[str] = []  # people's sentences about those tools
    tags: list[str] = []
    unchecked: str = ""  # what the rubric leaves open about the cause. It is among the notes too
    answer_was_right: bool = False  # the first answer already gives the cause


class Drafter:
    """With a model there is a judge. A suggested cause gets its checkbox, but no finding or score."""

    def __init__(
        self, transcript: Transcript, cause: Cause | None, remarks: Sequence[Remark], settings: Settings
    ) -> None:
        self._transcript, self._cause, self._remarks, self._settings = transcript, cause, remarks, settings
        self._confirmed = cause if cause and not cause.suggested else None
        self._first = transcript.rounds()[0]
        self._sources = list(settings.source_names)
        self._facts = facts_of(transcript, settings)
        self._language = language = settings.language_for(transcript.prompt)
        self._say = Phrases("postmortem", language)
        self._write = FindingWriter(transcript, self._facts, cause, settings, language)
        self._data = results_of(transcript.calls[-50:])
        self._identifiers = identifiers_in(cause.text, self._data) if cause else []
        self._findings: dict[str, Finding] = {}
        self._rubric: list[tuple[Checkbox, list[str], MetBy | None]] = []  # with the keys of its findings
        self._notes: list[str] = []
        self._unchecked, self._answer_was_right = "", False

    def analyse(
        self,
        model: ConfiguredModel | None,
        judge: Judge | None,
        copied: Sequence[CopiedCheckbox] = (),
        of_case: Sequence[str] | None = None,
    ) -> Analysis:
        """`of_case` are the sources that a stored trial's case asks for. They alone score its evidence."""
        cause, transcript, say = self._cause, self._transcript, self._say
        said = [each.text for each in (*self._remarks, cause) if each]
        needed = needed_sources(transcript, said, self._settings, self._language)
        cause_text = cause.text if cause else ""
        read = readings(transcript, needed.sources, cause.core if cause else "", self._identifiers, say)
        pointed = pointers(self._remarks, needed.sources, cause_text, self._settings)
        prover = Prover(transcript, cause_text, chain_text(pointed, read, cause, say), judge)
        for checkbox in copied:
            self._add_copied(checkbox.box, checkbox.reason, prover)
        if not copied:
            for source in needed.skipped:
                self._add_source(source, prover)
        tool_findings, notes = self._write.tool_faults([remark.text for remark in self._remarks])
        self._findings |= tool_findings
        self._notes += [*needed.notes, *notes]
        critique = None
        if model and self._first.last_words:
            known = [finding.title for finding in self._findings.values()]
            limit = self._settings.judge_max_chars
            critique, notes = ask_for_critique(
                model, transcript, self._confirmed, known, limit, self._language
            )
            self._findings = self._write.with_signs(self._findings, critique)
            self._notes += notes
        has_cause = self._confirmed is not None
        scored = needed.sources if of_case is None else of_case
        given = scores(
            self._facts,
            self._first,
            critique,
            scored,
            self._language,
            has_cause=has_cause,
            only_needed=of_case is not None,
        )
        faults = critique.findings if critique else []
        if cause and not (copied and cause.of_case):
            self._add_cause(cause, given[0].value, faults, prover, has_judge=judge is not None)
        for fault in faults:
            self._add_proposed(fault, prover)
        return Analysis(
            facts=self._facts,
            cause=cause,
            scores=given,
            findings={key: cleaned(finding) for key, finding in self._findings.items()},
            boxes=[
                DraftCheckbox(box.text, _lines(box), keys, box.issues, by) for box, keys, by in self._rubric
            ],
            evidence=read,
            model=model.name if model else "",
            notes=list(dict.fromkeys(filter(None, (*self._notes, self._unchecked)))),
            language=self._language,
            pointers=pointed,
            tags=_tags(transcript.prompt, needed.skipped),
            unchecked=self._unchecked,
            answer_was_right=self._answer_was_right,
        )

    def _add_source(self, source: str, prover: Prover) -> None:
        key, check = f"source {source}", Calls(source, tool=source)
        self._findings[key] = self._write.skipped_source(source)
        proof = prover.prove_call(check)
        if not proof.met_by:
            self._note_dropped("draft_check_of_call", proof)
            return
        names = self._settings.source_names.get(source, [source])
        alias = next((name for name in names if self._language == "zh" and not name.isascii()), "")
        phrase = "draft_read_alias" if alias else "draft_read_source"
        text = self._say(phrase, source=source, alias=inline(alias))
        hint = self._say(f"{phrase}_hint", source=source, alias=inline(alias))
        self._rubric.append((Checkbox(text, 0, [check], [hint]), [key], proof.met_by))

    def _add_cause(
        self, cause: Cause, score: int | None, faults: list[ProposedFault], prover: Prover, *, has_judge: bool
    ) -> None:
        """With no judge, a `judge:` line would get the whole draft skipped; code must then do alone."""
        say = self._say
        judged = Judged(say("draft_judge_cause", cause=_safe_line(cause.core or cause.text)))
        by_judge = prover.prove_judged(judged) if has_judge else Proof()
        if by_judge.flaw:
            self._note_dropped("draft_check_of_cause", by_judge)
        if has_judge:
            # A model that passes the answer and also scores it as wrong has shown nothing.
            self._answer_was_right = by_judge.flaw == "passes_wrong" and score not in (1, 2)
        else:
            self._answer_was_right = _has_every_word(self._facts.first_answer, cause, self._identifiers)
        if self._answer_was_right:
            self._unchecked = say("draft_cause_unproved")
            return
        named, by_code = self._proved_identifier(prover)
        checks: list[Check] = []
        if by_judge.met_by:
            # Beside a judge, a name is asked for only where the data has it and a right answer used it.
            is_unavoidable = by_code.met_by == by_judge.met_by == "corrected_answer"
            checks = [named, judged] if named and is_unavoidable and named.value in self._data else [judged]
        elif named:
            checks, self._unchecked = [named], say("draft_name_only")
        else:
            self._unchecked = say("draft_cause_unproved" if has_judge else "draft_cause_unchecked")
        keys = self._explain_wrong_cause(faults)
        if checks:
            box = Checkbox(say("draft_name_cause"), 0, checks, [say("draft_cause_hint")])
            self._rubric.append((box, keys, by_judge.met_by or by_code.met_by))

    def _proved_identifier(self, prover: Prover) -> tuple[Concludes | None, Proof]:
        """The best check of a name that holds both ways. What the agent is given anyway proves nothing."""
        hints = [hint for box, *_ in self._rubric for hint in box.hints]
        tools = [use.name for use in self._facts.tools]
        given = "\n".join((self._facts.prompt, *hints, *self._sources, *tools))
        names = [name for name in self._identifiers if not find_value(name, given)]
        for check in map(Concludes, names):
            if (proof := prover.prove_identifier(check, names)).met_by:
                return check, proof
        return None, Proof()

    def _explain_wrong_cause(self, faults: list[ProposedFault]) -> list[str]:
        """The keys of the findings that explain it. One fault gets one issue, so a new finding comes last."""
        earlier = [key for _, keys, _ in self._rubric for key in keys]
        proposed = [_key(fault) for fault in faults if fault.type in _EXPLAIN_A_WRONG_CAUSE]
        if earlier or proposed or not self._facts.first_answer or not self._confirmed:
            return earlier or proposed
        self._findings["cause"] = self._write.missed_cause(self._confirmed)
        return ["cause"]

    def _add_proposed(self, fault: ProposedFault, prover: Prover) -> None:
        text = inline(shorten(fault.checkbox, 500))
        # Without a person's cause, a model's checkbox could only rest on the agent's own conclusion.
        proof = prover.prove_judged(Judged(text)) if self._confirmed and text else Proof()
        if proof.flaw:
            self._note_dropped("draft_check_of_model", proof)
        self._findings[_key(fault)] = self._write.proposed(
            fault if proof.met_by else fault.replace(checkbox="")
        )
        if not self._confirmed or not proof.met_by:
            return
        conclusions: list[Check] = [
            check for box, *_ in self._rubric for check in box.checks if isinstance(check, Concludes)
        ]
        case = Case("", Path(), self._facts.prompt, [Checkbox("", 0, conclusions)], self._confirmed.text)
        hint = _safe_line(Withholder(case, self._first, self._sources).without_cause(fault.hint))
        hints = [hint] if re.search(r"\w", hint) else []
        self._rubric.append((Checkbox(text, 0, [Judged(text)], hints), [_key(fault)], proof.met_by))

    def _add_copied(self, box: Checkbox, why_missed: str | None, prover: Prover) -> None:
        if why_missed is None:
            self._rubric.append((replace(box, issues=[]), [], None))
            return
        findings = {}
        if self._cause and self._cause.suggested and _is_drafted_for_cause(box):
            box = replace(box, issues=[])  # its miss rests on that cause, so it files and reopens nothing
        elif not box.issues:
            tools = [c.tool for c in box.checks if isinstance(c, Calls) and c.value == c.tool and not c.never]
            skipped = [tool for tool in tools if not calls_of(tool, self._first)]
            findings = {f"source {tool}": self._write.skipped_source(tool) for tool in skipped}
            findings = findings or {f"checkbox {box.key}": self._write.missed_checkbox(box.text, why_missed)}
        self._findings |= findings
        self._rubric.append((box, list(findings), prover.met_by_for(box) or "copied"))

    def _note_dropped(self, check: str, proof: Proof) -> None:
        self._notes.append(self._say(f"draft_dropped_{proof.flaw}", check=self._say(check)))


def _is_drafted_for_cause(box: Checkbox) -> bool:
    return any(box.text == Phrases("postmortem", language)("draft_name_cause") for language in ("en", "zh"))


def _has_every_word(answer: str, cause: Cause, identifiers: Sequence[str]) -> bool:
    """Whether the answer all but repeats the cause. With no judge, nothing else shows that it was right."""
    common = set(map(str.lower, common_words()))
    found = re.findall(rf"[{CJK}]+|[^\W{CJK}]{{3,}}", fold(cause.core[:2_000]))
    words = [word for word in dict.fromkeys(found) if word not in common]
    if sum(len(word.encode()) for word in words) < 12 and not identifiers:  # "a backup" may be a mere mention
        return False
    verdicts = (conclusion(f"/{re.escape(stem(word, cautious=True))}/", fold(answer)) for word in words)
    return bool(words) and all(verdict and verdict[1] for verdict in verdicts)


def _tags(prompt: str, skipped: Sequence[str]) -> list[str]:
    """The symptom comes first, since failure patterns take a case's first tag for its scenario."""
    text = narrow(prompt)
    symptoms = [
        tag for tag, words in phrasings()["symptoms"].items() if re.search(words, text, re.IGNORECASE)
    ]
    sources = ["needs-" + re.sub(r"\W+", "-", source.lower()) for source in skipped]
    return [*symptoms[:MAX_SYMPTOM_TAGS], "postmortem", *sources]


def _lines(box: Checkbox) -> list[str]:
    """What stands below the checkbox. One that is judged by its own text needs no line for that."""
    lines = [str(check) for check in box.checks if replace(check, line=0) != Judged(box.text)]
    return [*lines, *(f"hint: {hint}" for hint in box.hints), *(f"withhold: {word}" for word in box.withhold)]


def _key(fault: ProposedFault) -> str:
    return f"model {fold(fault.title)}"


def _safe_line(text: str) -> str:
    """A check's value is literal, so only what Markdown would show as HTML or a link is changed."""
    return shorten(one_line(printable(text)), 2_000).replace("<", "‹").replace("](", "] (")
