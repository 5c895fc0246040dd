"""Trying a check both ways: the wrong answer must miss it, and a right one must meet it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.base.mentions import find_words
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.checks.calls import Calls
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.judged import Judged
from pytest_replayer.checks.says import Concludes
from pytest_replayer.judging.judge import Judge
from pytest_replayer.postmortem.phrasings import narrow, phrased
from pytest_replayer.run.scorecard import Scorecard
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript, answer_of

MIN_ANSWER_BYTES = 8  # of letters, beside thanks and apologies

# What met a check that the first answer missed.
MetBy = Literal["corrected_answer", "statement", "later_call", "requested_call", "copied"]
# Why a check is not drafted.
Flaw = Literal["passes_wrong", "fails_right", "undecided"]


@dataclass(frozen=True)
class Proof:
    met_by: MetBy | None = None
    flaw: Flaw | None = None


class Prover:
    """Grades with the scorecard of a run, so that what is proved here is what a run will do."""

    def __init__(self, transcript: Transcript, cause: str, evidence_chain: str, judge: Judge | None) -> None:
        self._transcript, self._cause, self._chain, self._judge = transcript, cause, evidence_chain, judge
        self._first = transcript.rounds()[0]
        self._later = _later_turns(transcript.messages[len(self._first.messages) :])
        self._calls = [call for call in transcript.calls if call.succeeded]

    def prove_call(self, check: Calls) -> Proof:
        if flaw := self._flaw_on_first(check):
            return Proof(flaw=flaw)
        if self._status(check, self._answering("", self._calls)) == "met":
            return Proof("later_call")
        if self._status(check, self._answering("", [ToolCall(check.tool, {}, "")])) == "met":
            return Proof("requested_call")
        return Proof(flaw="fails_right")

    def prove_identifier(self, check: Concludes, all_identifiers: Sequence[str]) -> Proof:
        """An agent that knew the cause and answered without the name shows that a right answer can."""
        if flaw := self._flaw_on_first(check):
            return Proof(flaw=flaw)
        if self._status(check, self._answering(self._cause)) != "met":  # the cause names it only to deny it
            return Proof(flaw="fails_right")
        corrected = self._answers_knowing(all_identifiers)
        if any(self._status(check, self._answering(answer)) == "met" for answer in corrected):
            return Proof("corrected_answer")
        return Proof(flaw="fails_right") if corrected else Proof("statement")

    def prove_judged(self, check: Check) -> Proof:
        """A later answer may still be wrong, so one that misses leaves it to the person's statement."""
        if flaw := self._flaw_on_first(check):
            return Proof(flaw=flaw)
        met_by = self.met_by_for(Checkbox(check.value, 0, [check]))
        return Proof(met_by) if met_by else Proof(flaw="fails_right")

    def met_by_for(self, box: Checkbox) -> MetBy | None:
        """The right answer that meets all of the checkbox, if one does."""
        if self._judge is None and any(isinstance(check, Judged) for check in box.checks):
            return None
        later = "\n\n".join([answer for _, answer in self._later if _has_substance(answer)][-2:])
        if later and self._box_status(box, self._answering(later, self._calls)) == "met":
            return "corrected_answer"
        wanted = [check for check in box.checks if isinstance(check, Calls) and not check.never]
        stated = self._answering(self._cause, [ToolCall(check.tool, {}, "") for check in wanted])
        if self._box_status(box, stated) != "met":
            return None
        return "requested_call" if wanted == box.checks else "statement"

    def _answers_knowing(self, identifiers: Sequence[str]) -> list[str]:
        """The agent's answers from the turn on in which it, or a person, named a part of the cause."""
        for start, turn in enumerate(self._later):
            if any(find_words(name, text) for name in identifiers for text in turn):
                answers = (answer for _, answer in self._later[start:] if answer != self._first.last_words)
                return [
                    answer
                    for answer in answers
                    if _has_substance(answer) or any(find_words(name, answer) for name in identifiers)
                ]
        return []

    def _flaw_on_first(self, check: Check) -> Flaw | None:
        status = self._status(check, self._first)
        if status == "not_met":
            return None
        return "passes_wrong" if status == "met" else "undecided"

    def _answering(self, answer: str, calls: Sequence[ToolCall] = ()) -> Transcript:
        """A conversation in which the agent does that unaided, and so repeats nobody."""
        work = [Message("assistant", calls=list(calls))] if calls else []
        return Transcript([Message("user", self._transcript.prompt), *work, Message("assistant", answer)])

    def _status(self, check: Check, conversation: Transcript) -> str:
        return self._box_status(Checkbox(check.value, 0, [check]), conversation)

    def _box_status(self, box: Checkbox, conversation: Transcript) -> str:
        card = Scorecard(Case("", Path(), conversation.prompt, [box], self._cause, self._chain), self._judge)
        # As one round, also where a person stepped in before there was an answer.
        card.add_round(conversation, conversation)
        [result] = card.results
        if result.status == "error":
            raise ServiceError(f"the draft could not be tried: {result.reason}")
        return result.status


def _later_turns(messages: list[Message]) -> list[tuple[str, str]]:
    """Each thing that the agent was told, with its answer."""
    starts = [index for index, message in enumerate(messages) if message.is_user]
    ends = [*starts[1:], len(messages)]
    return [(messages[a].text, answer_of(messages[a + 1 : b])) for a, b in zip(starts, ends, strict=False)]


def _has_substance(answer: str) -> bool:
    """Whether it says more than "OK" or "好的"."""
    clauses = re.split(r"[,.;:!?。\n]", narrow(answer))
    rest = "".join(clause for clause in clauses if not phrased("acknowledges", clause))
    return len("".join(filter(str.isalnum, rest)).encode()) >= MIN_ANSWER_BYTES
