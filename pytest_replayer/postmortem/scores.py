"""The five scores. One that a model gives counts only with a quote from the first answer.

Efficiency is about the whole conversation, and the other scores about the first answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.text import shorten
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.postmortem.critique import Critique
from pytest_replayer.postmortem.facts import Facts, calls_of, is_empty
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.tool_names import is_tool


@dataclass
class Score:
    name: str  # in English, whatever the language of the reason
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
    """The scores in the manual's order, root cause first. `first` is the conversation's first round.

    `needed` are the data sources that are known to matter.
    """
    say, quotable = Phrases("postmortem", language), Quotable(first)

    def by_model(name: str, without_model: str = "score_no_model") -> Score:
        if critique is None:
            return Score(name, None, say(without_model if first.last_words else "score_no_answer"))
        given = getattr(critique, _key(name))
        if not quotable.holds(given.quote):
            return Score(name, None, say("score_unquoted"))
        return Score(name, given.score, shorten(given.reason, 500), shorten(given.quote, 300))

    if not first.shows_all_calls:
        evidence = by_model("Evidence", "score_no_calls")
    elif not needed:
        evidence = by_model("Evidence", "score_no_sources")
    else:
        evidence = _evidence(first, needed, _rightly_read(facts, first, needed), say)
    return [
        by_model("Root cause") if has_cause else Score("Root cause", None, say("score_no_cause")),
        evidence,
        by_model("Causal chain"),
        by_model("Actionability"),
        _efficiency(facts, say),
    ]


def score_name(score: Score, language: Language) -> str:
    """The score's name as a team that writes this language reads it."""
    return Phrases("postmortem", language)(f"score_{_key(score.name)}")


def mean(given: list[Score]) -> float | None:
    """The mean, if all are scored: a wrong diagnosis that nobody interrupted would otherwise average 5."""
    values = [score.value for score in given if score.value is not None]
    return round(sum(values) / len(values), 1) if len(values) == len(given) else None


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")


def _rightly_read(facts: Facts, first: Transcript, needed: Sequence[str]) -> list[str]:
    """The other data sources in which the first answer found data. With none declared, any tool is one."""
    sources = [each.source for each in facts.coverage] or [use.name for use in facts.tools]
    return [
        source
        for source in sources
        if not any(is_tool(source, name, in_doubt=True) for name in needed)
        and any(call.succeeded and not is_empty(call) for call in calls_of(source, first))
    ]


def _evidence(first: Transcript, needed: Sequence[str], also_read: Sequence[str], say: Phrases) -> Score:
    unread = [source for source in needed if not any(call.succeeded for call in calls_of(source, first))]
    total = len(needed) + len(also_read)
    read, comma = total - len(unread), say("score_comma")
    if not unread:
        return Score("Evidence", 5, say("score_read_all", n=total, sources=comma.join([*needed, *also_read])))
    if read <= 1:
        value = 1
    elif read < total * 0.5:
        value = 2
    elif read < total * 0.8 or len(unread) == len(
        needed
    ):  # much else does not make up for all that was needed
        value = 3
    else:
        value = 4
    return Score("Evidence", value, say("score_read_some", read=read, n=total, sources=comma.join(unread)))


def _efficiency(facts: Facts, say: Phrases) -> Score:
    rounds = len(facts.interventions) + facts.follow_ups
    value = 5 - sum(rounds >= step for step in (2, 5, 11, 30))
    interventions = say("score_interventions", n=len(facts.interventions))
    follow_ups = say("score_follow_ups", n=facts.follow_ups)
    return Score("Efficiency", value, say("score_help", interventions=interventions, follow_ups=follow_ups))
