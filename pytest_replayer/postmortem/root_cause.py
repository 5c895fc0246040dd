"""The true root cause, in a person's own words. A model may point at those words, and never supplies them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_replayer.base.files import packaged_text
from pytest_replayer.base.text import fold
from pytest_replayer.llm.base import ConfiguredModel
from pytest_replayer.llm.shapes import Shaped, ask
from pytest_replayer.postmortem import cause_words
from pytest_replayer.postmortem.phrasings import narrow, phrased, phrasings
from pytest_replayer.transcripts.model import Transcript

MAX_SENTENCE_CHARS = 1_000  # anything longer is pasted data

_PASTED = re.compile(r"(?ms)^[ \t]*(?:```.*?(?:```|\Z)|>[^\n]*)|<!--.*?(?:-->|\Z)")
_LABEL_ABOVE = re.compile(r"(?im)^[#* ]*((?:\w+ )?root cause|根因|根本原因)[*:： ]*\n+(?![#\n])(?:[-*•] )?")
_WRAPPED = re.compile(r"(?<=[a-z,])\n(?=[a-z]+ )")
_MENTION = re.compile(r"^(?:@[\w-]+[\s,:，：]*)+")


@dataclass(frozen=True)
class Remark:
    """What a person wrote: an intervention, a report or a correction."""

    text: str
    where: str  # as for a Cause
    answer: str  # the agent's, to which this replies; a sentence copied from it is not the person's


@dataclass(frozen=True)
class Cause:
    text: str
    where: str  # how we know it, to follow "From …"
    core: str  # the part of the text that names it
    of_case: bool = False  # an existing case gave it, and has checkboxes for it
    suggested: bool = False  # only its wording marks it as a cause, so nothing may rest on it yet


class _CauseQuote(Shaped):
    quote: str


def sentences(text: str) -> Iterator[str]:
    """A person's own sentences: what they quote or paste is somebody else's."""
    text = _LABEL_ABOVE.sub(r"\1: ", _PASTED.sub("", text.replace("\r\n", "\n")))
    for part in re.split(phrasings()["sentence_end"], _WRAPPED.sub(" ", text), flags=re.IGNORECASE):
        sentence = _MENTION.sub("", part.strip())
        if 0 < len(sentence) <= MAX_SENTENCE_CHARS:
            yield sentence


def stated(text: str, where: str, *, of_case: bool = False) -> Cause:
    """A cause that a person gave as such."""
    return Cause(text.strip(), where, text, of_case)


def remarks_in(transcript: Transcript) -> list[Remark]:
    """People's interventions, each with what the agent had last said."""
    theirs, remarks, answer = set(map(id, transcript.interventions)), [], ""
    for message in transcript.messages:
        if id(message) in theirs:
            remarks.append(Remark(message.text, "a person in the conversation", answer))
        elif message.is_agent and message.text.strip():
            answer = message.text
    return remarks


def find_cause(remarks: Sequence[Remark], model: ConfiguredModel | None) -> Cause | None:
    """The last cause that a person states. `remarks` is oldest first. In doubt there is none."""
    claims = [(sentence, remark) for remark in remarks for sentence in _claims(remark)]
    if model and claims:
        # A model that finds no statement is believed: the patterns are the cruder reader.
        if not (quote := _quote_from_model(model, claims)):
            return None
        if picked := _cause_quoted(quote, claims):
            return picked
    rejecting = {remark for remark in remarks if _rejects(remark)}
    for sentence, remark in reversed(claims):
        if core := _core(sentence, remark in rejecting):
            return Cause(sentence, remark.where, core)
    return None


def _claims(remark: Remark) -> Iterator[str]:
    """The sentences that are no question, and not the agent's conclusion given back to it."""
    agreeing = phrased("agrees", remark.text) and not phrased("differs", remark.text)
    for sentence in sentences(remark.text):
        if phrased("asks", sentence) or fold(sentence) in fold(remark.answer):
            continue
        named = _core(sentence, rejecting=True) or sentence
        if not agreeing or cause_words.is_missed(cause_words.terms_of(named, ""), remark.answer):
            yield sentence


def _rejects(remark: Remark) -> bool:
    """Whether the remark calls the answer wrong, or denies something that the answer said."""
    denials = re.findall(phrasings()["denied"], narrow(remark.text), re.IGNORECASE)
    return phrased("rejects", remark.text) or any(
        cause_words.mentions(remark.answer, word) for word in cause_words.words_of(" ".join(denials))
    )


def _core(sentence: str, rejecting: bool) -> str:
    """The words with which the sentence names a cause, if it does."""
    sentence = narrow(sentence).replace("**", "")
    for pattern in (*phrasings()["states"], *(phrasings()["corrects"] if rejecting else ())):
        for found in re.finditer(pattern, sentence, re.IGNORECASE):
            core = found["cause"].strip()
            # Only the clause that leads up to the claim counts: "Check the logs, it was X" names a cause.
            leads = found.start("cause") == found.start()
            before = sentence[: found.end("cause") if leads else found.start("cause")]
            clause = re.split(r"[,;] ?|\bbut\b|但|而", before)[-1]
            if not (
                phrased("negates", clause) or phrased("directs", clause) or phrased("names_nothing", core)
            ):
                return core
    return ""


def _quote_from_model(model: ConfiguredModel, claims: list[tuple[str, Remark]]) -> str:
    reply = ask(
        model,
        _CauseQuote,
        packaged_text("postmortem/prompts/root_cause.md"),
        json.dumps([sentence for sentence, _ in claims], ensure_ascii=False, indent=0),
        "Which words state the true root cause?",
    )
    return fold(reply.quote).strip(" \"'.。")


def _cause_quoted(quote: str, claims: list[tuple[str, Remark]]) -> Cause | None:
    for sentence, remark in reversed(claims):
        if len(quote) > 1 and (quote in fold(sentence) or (len(sentence) > 20 and fold(sentence) in quote)):
            # The whole sentence is kept, since a part of it could say the opposite.
            core = _core(sentence, rejecting=True)
            if core or not phrased("directs", sentence):
                return Cause(sentence, remark.where, core or sentence)
    return None
