"""What a model makes of a diagnosis: four scores, and faults. What it cannot quote is thrown away."""

from typing import Literal

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.language import Language
from pytest_replayer.base.text import count, fold
from pytest_replayer.issues.model import IssueType, Severity
from pytest_replayer.judging import material
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.transcripts.model import Transcript

MAX_FINDINGS = 5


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


class Critique(Shaped):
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
    """The critique, less the faults that the transcript does not bear out; and notes for people."""
    text, shortened = material.render(transcript, limit)
    request = f"True root cause: {cause.text if cause else 'not given'}\n"
    request += f"Already found: {'; '.join(known) or 'nothing'}"
    instructions = packaged_text("postmortem/prompts/critique.md")
    critique = ask(model, Critique, instructions, f"{text}\n{material.END}", material.defuse(request))
    agent, shown = Quotable(transcript), fold(text)

    def is_quoted(quote: str) -> bool:
        return agent.holds(quote) or (len(fold(quote)) > 5 and fold(quote) in shown)

    kept = [fault for fault in critique.findings if fault.title.strip() and is_quoted(fault.quote)]
    kept = kept[:MAX_FINDINGS]
    notes = [shortened] if shortened else []
    if dropped := len(critique.findings) - len(kept):
        notes.append(
            f"Left out {count(dropped, 'finding')} of the model's: its quote is not in the conversation, "
            f"or it came after the first {MAX_FINDINGS}."
        )
    return critique.replace(findings=kept), notes
