"""The five scores. One that a model gives counts only with a quote from the first answer.

Efficiency is about the whole conversation, and the other scores about the first answer.
"""

from collections.abc import Sequence

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.text import shorten
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.llm.shapes import Shaped
from pytest_replayer.postmortem.facts import Facts, calls_of, is_empty
from pytest_replayer.results.scores import (
    ACTIONABILITY,
    CAUSAL_CHAIN,
    EFFICIENCY,
    EVIDENCE,
    ROOT_CAUSE,
    Score,
    mean,
)
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.tool_names import is_tool

__all__ = ["Score", "asked_of_model", "field_of", "mean", "score_name", "scores"]


def scores(
    facts: Facts,
    first: Transcript,
    critique: Shaped | None,
    needed: Sequence[str],
    language: Language,
    *,
    has_cause: bool,
    only_needed: bool = False,
) -> list[Score]:
    """The scores in the manual's order, root cause first. `first` is the conversation's first round.

    `critique` is a model's reply with a field for each of `asked_of_model`. `needed` are the data sources
    that are known to matter; those in which the first answer found data join them, unless `only_needed`.
    """
    say, quotable = Phrases("postmortem", language), Quotable(first)

    def by_model(name: str, without_model: str = "score_no_model") -> Score:
        if critique is None:
            return Score(name, None, say(without_model if first.last_words else "score_no_answer"))
        given = getattr(critique, field_of(name))
        if not quotable.holds(given.quote):
            return Score(name, None, say("score_unquoted"))
        return Score(name, given.score, shorten(given.reason, 500), shorten(given.quote, 300))

    if EVIDENCE in asked_of_model(first, needed, has_cause=has_cause):
        evidence = by_model(EVIDENCE, "score_no_sources" if first.shows_all_calls else "score_no_calls")
    else:
        evidence = _evidence(first, needed, [] if only_needed else _rightly_read(facts, first, needed), say)
    return [
        by_model(ROOT_CAUSE) if has_cause else Score(ROOT_CAUSE, None, say("score_no_cause")),
        evidence,
        by_model(CAUSAL_CHAIN),
        by_model(ACTIONABILITY),
        _efficiency(facts, say),
    ]


def asked_of_model(first: Transcript, needed: Sequence[str], *, has_cause: bool) -> list[str]:
    """The names of the scores that code cannot give and a model can."""
    names = [ROOT_CAUSE] if has_cause else []
    if not (needed and first.shows_all_calls):
        names.append(EVIDENCE)
    return [*names, CAUSAL_CHAIN, ACTIONABILITY]


def score_name(score: Score, language: Language) -> str:
    """The score's name as a team that writes this language reads it."""
    return Phrases("postmortem", language)(f"score_{field_of(score.name)}")


def field_of(name: str) -> str:
    """A score's name as a model's reply and our phrases spell it."""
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


def _was_read(source: str, first: Transcript) -> bool:
    """A `calls:` line may also name the general tool behind one that the settings have named."""
    through_it = (call for call in first.calls if call.via and is_tool(call.via, source))
    return any(call.succeeded for call in (*calls_of(source, first), *through_it))


def _evidence(first: Transcript, needed: Sequence[str], also_read: Sequence[str], say: Phrases) -> Score:
    unread = [source for source in needed if not _was_read(source, first)]
    total = len(needed) + len(also_read)
    read, comma = total - len(unread), say("score_comma")
    if not unread:
        return Score(EVIDENCE, 5, say("score_read_all", n=total, sources=comma.join([*needed, *also_read])))
    if read <= 1:
        value = 1
    elif read < total * 0.5:
        value = 2
    elif read < total * 0.8:
        value = 3
    else:
        value = 3 if len(unread) == len(needed) else 4  # other data makes up for none of what was needed
    return Score(EVIDENCE, value, say("score_read_some", read=read, n=total, sources=comma.join(unread)))


def _efficiency(facts: Facts, say: Phrases) -> Score:
    rounds = len(facts.interventions) + facts.follow_ups
    value = 5 - sum(rounds >= step for step in (2, 5, 11, 30))
    interventions = say("score_interventions", n=len(facts.interventions))
    follow_ups = say("score_follow_ups", n=facts.follow_ups)
    return Score(EFFICIENCY, value, say("score_help", interventions=interventions, follow_ups=follow_ups))
