"""The five scores. One that a model gives counts only with a quote from the first answer.

Efficiency is about the whole conversation, and the other scores about the first answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replayer.base.language import Language
from pytest_replayer.base.text import count, shorten
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.postmortem.critique import Critique
from pytest_replayer.postmortem.facts import Facts
from pytest_replayer.transcripts.model import Transcript


@dataclass
class Score:
    name: str
    value: int | None  # None: not scored
    reason: str
    quote: str = ""  # the model's evidence; a score by code has none


def scores(
    facts: Facts,
    first: Transcript,
    critique: Critique | None,
    needed: Sequence[str],
    language: Language,
    *,
    has_cause: bool,
) -> list[Score]:
    """The scores in the manual's order, root cause first. `first` is the conversation's first round."""
    quotable = Quotable(first)

    def by_model(name: str, key: str) -> Score:
        if critique is None:
            return Score(name, None, "No model is configured." if first.last_words else "There is no answer.")
        given = getattr(critique, key)
        if not quotable.holds(given.quote):
            return Score(name, None, "The model's quote is not in the first answer.")
        return Score(name, given.score, shorten(given.reason, 500), shorten(given.quote, 300))

    no_cause = Score("Root cause", None, "No person has given the true root cause.")
    return [
        by_model("Root cause", "root_cause") if has_cause else no_cause,
        _evidence(facts) if facts.coverage else by_model("Evidence", "evidence"),
        by_model("Causal chain", "causal_chain"),
        by_model("Actionability", "actionability"),
        _efficiency(facts),
    ]


def mean(given: list[Score]) -> float | None:
    """The mean, if all are scored: a wrong diagnosis that nobody interrupted would otherwise average 5."""
    values = [score.value for score in given if score.value is not None]
    return round(sum(values) / len(values), 1) if len(values) == len(given) else None


def _evidence(facts: Facts) -> Score:
    read, total = sum(source.read for source in facts.coverage), len(facts.coverage)
    value = 2 + sum(read >= total * share for share in (0.5, 0.8, 1))
    if read <= 1 and read < total:
        value = 1
    return Score("Evidence", value, f"Read {read} of {count(total, 'data source')} unaided.")


def _efficiency(facts: Facts) -> Score:
    rounds = len(facts.interventions) + facts.follow_ups
    value = 5 - sum(rounds >= step for step in (2, 5, 11, 30))
    reason = f"{count(len(facts.interventions), 'intervention')} and {count(facts.follow_ups, 'follow-up')}."
    return Score("Efficiency", value, reason)
