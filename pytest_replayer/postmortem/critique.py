"""The five scores, and the faults that only a model can see. What it cannot quote is thrown away."""

from dataclasses import dataclass
from typing import Literal

from pytest_replayer.base.packaged import packaged_text
from pytest_replayer.base.text import count, fold, shorten
from pytest_replayer.issues.model import IssueType, Severity
from pytest_replayer.judging import material
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem.facts import Facts
from pytest_replayer.postmortem.root_cause import Cause
from pytest_replayer.transcripts.model import Transcript

MAX_FINDINGS = 5


@dataclass
class Score:
    name: str
    value: int | None  # None: not scored
    reason: str
    quote: str = ""  # the model's evidence; a score by code has none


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
    model: ConfiguredModel, transcript: Transcript, cause: Cause | None, known: list[str], limit: int
) -> tuple[Critique, list[str]]:
    """The review, less the findings that the transcript does not bear out; and notes for people."""
    text, shortened = material.render(transcript, limit)
    request = f"True root cause: {cause.text if cause else 'not given'}\n"
    request += f"Already found: {'; '.join(known) or 'nothing'}"
    instructions = packaged_text("postmortem/prompts/critique.md")
    review = ask(model, Critique, instructions, f"{text}\n{material.END}", material.defuse(request))
    agent, shown = Quotable(transcript), fold(text)
    proposed = review.findings
    review.findings = [
        finding
        for finding in proposed
        if finding.title.strip()
        and (agent.holds(finding.quote) or (len(quote := fold(finding.quote)) > 5 and quote in shown))
    ][:MAX_FINDINGS]
    notes = [shortened] if shortened else []
    if dropped := len(proposed) - len(review.findings):
        notes.append(
            f"Left out {count(dropped, 'finding')} of the model's: its quote is not in the conversation, "
            f"or it came after the first {MAX_FINDINGS}."
        )
    return review, notes


def scores(facts: Facts, first: Transcript, cause: Cause | None, review: Critique | None) -> list[Score]:
    """Of the first answer; efficiency is of the whole conversation."""
    quotable = Quotable(first)

    def by_model(name: str, key: str) -> Score:
        if review is None:
            return Score(name, None, "No model is configured." if first.answer else "There is no answer.")
        mark: _ModelScore = getattr(review, key)
        if not quotable.holds(mark.quote):
            return Score(name, None, "The model's quote is not in the first answer.")
        return Score(name, mark.score, shorten(mark.reason, 500), shorten(mark.quote, 300))

    return [
        by_model("Root cause", "root_cause")
        if cause
        else Score("Root cause", None, "No person has given the true root cause."),
        _evidence(facts) if facts.coverage else by_model("Evidence", "evidence"),
        by_model("Causal chain", "causal_chain"),
        by_model("Actionability", "actionability"),
        _efficiency(facts),
    ]


def mean(given: list[Score]) -> float | None:
    """None unless all are scored: a wrong diagnosis that nobody interrupted would otherwise average 5."""
    values = [score.value for score in given if score.value is not None]
    return round(sum(values) / len(values), 1) if len(values) == len(given) else None


def _evidence(facts: Facts) -> Score:
    read, total = sum(source.read for source in facts.coverage), len(facts.coverage)
    value = 5 if read == total else 1 if read <= 1 else 2 + (read >= total / 2) + (read >= total * 0.8)
    return Score("Evidence", value, f"Read {read} of {count(total, 'data source')} unaided.")


def _efficiency(facts: Facts) -> Score:
    rounds = len(facts.interventions) + facts.follow_ups
    value = 5 - sum(rounds >= step for step in (2, 5, 11, 30))
    reason = f"{count(len(facts.interventions), 'intervention')} and {count(facts.follow_ups, 'follow-up')}."
    return Score("Efficiency", value, reason)
