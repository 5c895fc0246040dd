"""What a model makes of a diagnosis: four scores, faults and signs. What it cannot quote is thrown away."""

from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.text import fold, one_line, shorten
from pytest_replayer.issues.faults import telling_words
from pytest_replayer.issues.model import IssueType, Severity
from pytest_replayer.judging import material
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.transcripts.model import Transcript

MAX_FINDINGS = 5
MAX_EVIDENCE_CALLS = 10
EVIDENCE_CHARS = 2_000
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
    signs: list[NamedSign] = []
    root_cause: _ModelScore
    evidence: _ModelScore
    causal_chain: _ModelScore
    actionability: _ModelScore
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
    first = transcript.rounds()[0]
    request = (
        f"True root cause: {cause.text if cause and not cause.suggested else 'not given'}\n"
        f"Evidence before the first answer:\n{_evidence_of(first)}\n"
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
    return critique.replace(findings=kept, signs=_borne_out(critique.signs, first)), notes


def _evidence_of(first: Transcript) -> str:
    """The start of what the agent had read. Without it, a small model quotes what was found after help."""
    calls = [call for call in first.calls if call.succeeded and call.result][:MAX_EVIDENCE_CALLS]
    share = EVIDENCE_CHARS // max(len(calls), 1)
    return "\n".join(f"- {_unquoted(shorten(call.result or '', share))}" for call in calls) or "none"


def _borne_out(signs: list[NamedSign], first: Transcript) -> list[NamedSign]:
    """The signs that the agent had before it when it first answered."""
    seen = [fold(_unquoted(text)) for text in (first.prompt, *(call.result or "" for call in first.calls))]
    kept = []
    for named in signs:
        quote, sign = named.quote.strip(" .。"), one_line(named.sign).strip(' .。“”"')
        fits = telling_words(sign) and len(sign.encode()) <= MAX_SIGN_BYTES
        if fits and telling_words(quote) and any(fold(_unquoted(quote)) in text for text in seen):
            kept.append(named.replace(quote=quote, sign=sign))
    return kept


def _unquoted(text: str) -> str:
    """A model that copies JSON into its own JSON leaves the quotation marks out, or stops at the first."""
    return text.replace('\\"', "").replace('"', "")
