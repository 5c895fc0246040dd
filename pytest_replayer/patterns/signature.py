"""Where a trial first went wrong, in words that the same fault in another case would share."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pytest_replayer.base.files import digest
from pytest_replayer.base.masking import mask
from pytest_replayer.base.regexes import BadPatternError
from pytest_replayer.base.text import fold, shorten
from pytest_replayer.cases.checks import make_check
from pytest_replayer.cases.model import Check, find_value
from pytest_replayer.judging.calls import check_calls, shown
from pytest_replayer.judging.code import CodeJudge
from pytest_replayer.results.records import CheckResult, Miss, Trial
from pytest_replayer.transcripts.model import Transcript, answer_of

ANSWER = "answer"
GROUNDS_CHARS = 400

_INJECTED = re.compile(r"injected|injectedfaults?|faultinject(?:ion|ed)")
_NUMBER = re.compile(r"(?<![a-z\d])\d[\d.,:]*(?<=\d)")
_QUESTION = re.compile(r"\?(?![\w=&])|？")
# What comes first where two misses have the same place among the calls.
_AT_CALL, _CALL_LEFT_OUT, _IN_ANSWER, _AFTERWARDS = range(4)


@dataclass(frozen=True)
class Signature:
    """Runs that share one are worth reading together. It does not prove that they share a cause."""

    agent: str
    scenario: str  # the case's first tag
    deviation: str  # where it first showed: `call`, `call order`, `forbidden call`, `answer`, `judged`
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
    missed = [(result, result.first_miss) for result in trial.checks if result.first_miss]
    if not missed:
        return []
    reading = _Reading(trial)
    placed = [
        reading.place(result, miss)
        for result, miss in missed
        if result.status == "not_met" or not reading.dialogue
    ]
    return [deviation for _, deviation in sorted(placed, key=lambda pair: pair[0])]


def first_turn(transcript: Transcript) -> Transcript:
    return transcript.rounds()[0]


def is_dialogue(transcript: Transcript) -> bool:
    """Whether the user's later messages answer the agent's questions, and so are not corrections."""
    if any(message.follow_up for message in transcript.messages):
        return False
    earlier_turns = list(transcript.turns_backwards())[1:-1]
    return any(_QUESTION.search(answer_of(turn)) for turn in earlier_turns)


class _Reading:
    """One conversation, in which each miss gets its place."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.dialogue = is_dialogue(trial.transcript)
        self._unaided = trial.transcript if self.dialogue else first_turn(trial.transcript)
        self._end = len(self._unaided.calls)

    def place(self, result: CheckResult, miss: Miss) -> tuple[tuple[int, int], Deviation]:
        check = _parsed(miss.check)
        if self.dialogue:
            miss = self._at_the_end(check, result, miss)
        instead = miss.instead or ("done" if check.never else "not met")
        if check.kind == "calls":
            position, instead = self._among_calls(check, instead)
        elif result.retracted or self._said_only_later(check):
            position = self._end, _AFTERWARDS
        else:
            position = self._end, _IN_ANSWER
        tags = self._trial.tags
        signature = _signature(self._trial.agent.name, tags[0] if tags else "", check, instead)
        failure = Failure(
            result.key,
            _brief(result.text),
            _brief(miss.check),
            _brief(miss.reason),
            mended=result.status == "met",
        )
        return position, Deviation(signature, failure)

    def _at_the_end(self, check: Check, result: CheckResult, miss: Miss) -> Miss:
        """In a dialogue nothing is due in the first turn, so the whole of it says what was done instead."""
        if check.kind == "judge":
            return Miss(miss.check, result.reason)
        verdict = CodeJudge(self._unaided).decide(check)
        return Miss(miss.check, verdict.reason, verdict.instead) if verdict.status == "not_met" else miss

    def _among_calls(self, check: Check, instead: str) -> tuple[tuple[int, int], str]:
        """A wrong call stands where it was made; a call left out, where the agent stopped calling."""
        conversation = self._trial.transcript if check.never else self._unaided
        verdict = check_calls(check, conversation)
        if verdict.status != "not_met" or not verdict.evidence:
            return (self._end, _CALL_LEFT_OUT), instead
        if instead.startswith("other ") and any(
            other.round is not None
            and (self.dialogue or not other.round)
            and verdict.evidence in other.evidence
            for other in self._trial.checks
        ):
            # The nearest call is a right one that another checkbox asked for.
            return (self._end, _CALL_LEFT_OUT), "not called"
        index = next(i for i, call in enumerate(conversation.calls) if shown(call) == verdict.evidence)
        return (index, _AT_CALL if index < self._end else _AFTERWARDS), instead

    def _said_only_later(self, check: Check) -> bool:
        if not check.never or check.kind == "judge":
            return False
        return not any(find_value(check.value, m.text) for m in self._unaided.messages if m.is_agent)


def _brief(text: str) -> str:
    return shorten(mask(text), GROUNDS_CHARS)


@lru_cache(maxsize=16_384)
def _parsed(line: str) -> Check:
    key, _, value = line.partition(": ")
    try:
        check = make_check(key, value, 0)
        if check.kind in ("says", "concludes"):
            find_value(check.value, "")
        return check
    except (ValueError, BadPatternError):  # a mask has broken its arguments or its pattern
        return make_check(key, value.partition(" ")[0] if key.endswith("calls") else "[REDACTED]", 0)


def _signature(agent: str, tag: str, check: Check, instead: str) -> Signature:
    """Arguments and wanted words belong to one case, and are left out."""
    if check.kind == "calls":
        if instead.startswith("other ") and "," in instead:  # each set of keys would be a group of its own
            instead = "several other arguments"
        deviation = "forbidden call" if check.never else "call order" if check.before else "call"
        expected = f"calls {check.tool.lower()}" + f" before {check.before.lower()}" * bool(check.before)
    elif check.kind == "judge":
        deviation, expected = "judged", f'"{_without_numbers(check.value)}"'
    elif check.never:
        deviation, expected = "forbidden words", f'says "{_without_numbers(check.value)}"'
    else:
        deviation, expected = ANSWER, "states a required fact"
    return Signature(agent, fold(tag), deviation, mask("never " * check.never + expected), mask(instead))


def _without_numbers(text: str) -> str:
    return _NUMBER.sub("N", fold(text)).rstrip(".。")
