"""What a model makes of a diagnosis: four scores, faults and signs. What it cannot quote is thrown away."""

from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.text import fold, one_line
from pytest_replayer.issues.faults import telling_words
from pytest_replayer.issues.model import IssueType, Severity
from pytest_replayer.judging import material
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.transcripts.model import Transcript

MAX_FINDINGS = 5
MAX_SIGN_BYTES = 100  # it stands in a title


class _ModelScore(Shaped):
    quote: str
    reason: str
    score: Literal[1, 2, 3, 4, 5]


class ProposedFault(Shaped):
    quote: str
    title: str
    type: IssueType
    severity: Severity
    description: str
    cause: str
    steps: list[str]
    checkbox: str
    hint: str


class NamedSign(Shaped):
    """What should have led the agent to a data source that it skipped."""

    source: str
    quote: str
    sign: str


class Critique(Shaped):
    root_cause: _ModelScore
    evidence: _ModelScore
    causal_chain: _ModelScore
    actionability: _ModelScore
    signs: list[NamedSign] = []
    findings: list[ProposedFault]


def ask_for_critique(
    model: ConfiguredModel,
    transcript: Transcript,
    cause: Cause | None,
    known: list[str],
    limit: int,
    language: Language,
) -> tuple[Critique, list[str]]:
    """The critique, less what the transcript does not bear out; and notes for people.

    `known` are the titles of the faults that code has found.
    """
    say = Phrases("postmortem", language)
    text, shortened = material.render(transcript, limit)
    request = (
        f"True root cause: {cause.text if cause and not cause.suggested else 'not given'}\n"
        f"Already found: {'; '.join(known) or 'nothing'}\n"
        f"Write in: {say('critique_language')}"
    )
    instructions = packaged_text("postmortem/prompts/critique.md")
    critique = ask(model, Critique, instructions, f"{text}\n{material.END}", material.defuse(request))
    agent, shown = Quotable(transcript), fold(text)

    def is_quoted(quote: str) -> bool:
        return agent.holds(quote) or (len(fold(quote)) > 5 and fold(quote) in shown)

    kept = [fault for fault in critique.findings if fault.title.strip() and is_quoted(fault.quote)]
    kept = kept[:MAX_FINDINGS]
    notes = [say("critique_note_shortened", limit=limit)] if shortened else []
    if dropped := len(critique.findings) - len(kept):
        notes.append(say("critique_note_dropped", n=dropped, kept=MAX_FINDINGS))
    return critique.replace(findings=kept, signs=_borne_out(critique.signs, transcript.rounds()[0])), notes


def _borne_out(signs: list[NamedSign], first: Transcript) -> list[NamedSign]:
    """The signs that the agent had before it when it first answered."""
    seen = [fold(first.prompt), *(fold(call.result or "") for call in first.calls)]
    kept = []
    for named in signs:
        quote, sign = fold(named.quote).strip(" .。"), one_line(named.sign).strip(' .。“”"')
        fits = telling_words(sign) and len(sign.encode()) <= MAX_SIGN_BYTES
        if fits and telling_words(quote) and any(quote in text for text in seen):
            kept.append(named.replace(quote=named.quote.strip(" .。"), sign=sign))
    return kept
