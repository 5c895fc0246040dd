"""Where a trial first went wrong, in words that the same fault in another case would share."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_replayer.base import masking
from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import fold, shorten
from pytest_replayer.checks.calls import NOT_CALLED, Calls, shown
from pytest_replayer.checks.check import Check
from pytest_replayer.judging.code import CodeJudge
from pytest_replayer.results.masked import masked_trial
from pytest_replayer.results.records import CheckResult, Miss, Trial
from pytest_replayer.transcripts.model import Transcript, answer_of

GROUNDS_CHARS = 400

_INJECTED = re.compile(r"injected|injectedfaults?|faultinject(?:ion|ed)")
_QUESTION = re.compile(r"\?(?![\w=&])|？")
# What comes first where two misses have the same place among the calls.
_AT_CALL, _CALL_LEFT_OUT, _IN_ANSWER, _AFTERWARDS = range(4)


@dataclass(frozen=True)
class Signature:
    """Runs that share one are worth reading together. It does not prove that they share a cause."""

    agent: str
    scenario: str  # the case's first tag
    deviation: str  # where it first showed: `call`, `call order`, `forbidden call`, `answer`, `judged`…
    expected: str
    instead: str

    @cached_property
    def id(self) -> str:
        return digest(self.agent, self.scenario, self.deviation, self.expected, self.instead)[:10]

    @property
    def title(self) -> str:
        return f"{self.expected}: {self.instead}"


@dataclass(frozen=True)
class Failure:
    """A checkbox that was missed, if only until a follow-up."""

    key: str
    checkbox: str
    check: str
    grounds: str
    mended: bool


@dataclass(frozen=True)
class Deviation:
    signature: Signature
    failure: Failure


def is_injected(tags: list[str]) -> bool:
    return any(_INJECTED.fullmatch(re.sub(r"[\W_]", "", fold(tag))) for tag in tags)


def deviations(trial: Trial) -> list[Deviation]:
    """The trial's misses, the earliest first."""
    if not any(result.first_miss for result in trial.checks):
        return []
    with masking.conversation():
        trial = masked_trial(trial)
    missed = [(result, result.first_miss) for result in trial.checks if result.first_miss]
    conversation = _MissedConversation(trial)
    placed = [
        conversation.place(result, miss)
        for result, miss in missed
        if result.status == "not_met" or not conversation.dialogue
    ]
    return [deviation for _, deviation in sorted(placed, key=lambda pair: pair[0])]


def is_dialogue(transcript: Transcript) -> bool:
    """Whether the user's later messages answer the agent's questions, and so are not corrections."""
    if any(message.follow_up for message in transcript.messages):
        return False
    earlier_turns = list(transcript.turns_backwards())[1:-1]
    return any(_QUESTION.search(answer_of(turn)) for turn in earlier_turns)


class _MissedConversation:
    """One conversation, in which each miss gets its place."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.dialogue = is_dialogue(trial.transcript)
        self._unaided = trial.transcript if self.dialogue else trial.transcript.rounds()[0]
        self._end = len(self._unaided.calls)

    def place(self, result: CheckResult, miss: Miss) -> tuple[tuple[int, int], Deviation]:
        """The miss as a deviation, behind what orders it among the others."""
        check = miss.as_check()
        if self.dialogue:
            miss = self._at_the_end(check, result, miss)
        instead = miss.instead or ("done" if check.never else "not met")
        if isinstance(check, Calls):
            position, instead = self._among_calls(check, instead, miss.wrong_arguments)
        elif result.retracted or check.broken_only_after(self._unaided):
            position = self._end, _AFTERWARDS
        else:
            position = self._end, _IN_ANSWER
        mended = result.status == "met"
        failure = Failure(result.key, _brief(result.text), _brief(miss.check), _brief(miss.reason), mended)
        return position, Deviation(self._signature(check, instead), failure)

    def _at_the_end(self, check: Check, result: CheckResult, miss: Miss) -> Miss:
        """In a dialogue nothing is due in the first turn, so the whole of it says what was done instead."""
        if not check.repeatable:
            return replace(miss, reason=result.reason, instead="")
        verdict = CodeJudge(self._unaided).decide(check)
        if verdict.status != "not_met":
            return miss
        return replace(Miss.of(check, verdict), check=miss.check)

    def _among_calls(self, check: Check, instead: str, wrong_arguments: int) -> tuple[tuple[int, int], str]:
        """A wrong call stands where it was made; a call left out, where the agent stopped calling."""
        if wrong_arguments > 1:  # each set of keys would be a group of its own
            instead = "several other arguments"
        conversation = self._trial.transcript if check.never else self._unaided
        verdict = CodeJudge(conversation).decide(check)
        if verdict.status != "not_met" or not verdict.evidence:
            return (self._end, _CALL_LEFT_OUT), instead
        if wrong_arguments and any(
            other.round is not None
            and (self.dialogue or not other.round)
            and verdict.evidence in other.evidence
            for other in self._trial.checks
        ):
            # The nearest call is a right one that another checkbox asked for.
            return (self._end, _CALL_LEFT_OUT), NOT_CALLED
        index = next(i for i, call in enumerate(conversation.calls) if shown(call) == verdict.evidence)
        return (index, _AT_CALL if index < self._end else _AFTERWARDS), instead

    def _signature(self, check: Check, instead: str) -> Signature:
        deviation, expected = check.signature()
        if check.never:
            expected = f"never {expected}"
        scenario = fold(self._trial.tags[0]) if self._trial.tags else ""
        return Signature(self._trial.agent.name, scenario, deviation, mask(expected), mask(instead))


def _brief(text: str) -> str:
    return shorten(mask(text), GROUNDS_CHARS)
