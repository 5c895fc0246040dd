"""`says:`, `never says:` and `concludes:`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from pytest_replayer.base.masking import MASK
from pytest_replayer.base.regexes import BadPatternError
from pytest_replayer.checks.check import Check, Reading
from pytest_replayer.checks.denials import conclusion
from pytest_replayer.checks.gaps import unless_gaps, word_gaps
from pytest_replayer.checks.values import (
    as_pattern,
    find_value,
    may_be_masked,
    read_words,
    searchable,
    without_numbers,
)
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import Message, Transcript, answer_of

ANSWER = "answer"  # the deviation of a fact that was not stated


class Says(Check):
    kind = "says"
    _lacking = "no answer has"

    @classmethod
    def read(cls, written: str, never: bool, line: int) -> Self:
        return cls(read_words(written), never, line)

    @classmethod
    def restore(cls, value: str, never: bool) -> Self:
        try:
            find_value(searchable(value), "")
        except (ValueError, BadPatternError):
            value = MASK
        return cls(value, never)

    def decide(self, reading: Reading) -> Verdict:
        found = self._first_in(reversed(self._texts(reading)))
        if self.never and found:
            return Verdict("not_met", found, f"the agent said {self._quoted}", final=True, instead="said it")
        if found:
            return Verdict("met", found)
        absent = Verdict("met", reason=f"no answer has {self._quoted}") if self.never else self._miss(reading)
        return unless_gaps(absent, word_gaps(reading.transcript.messages))

    def turns_on_a_mask(self, reading: Reading, verdict: Verdict) -> bool:
        texts = self._texts(reading)
        with_masks = [text for text in texts if MASK in text]
        if not with_masks or self._first_in(text.replace(MASK, "\ufffd") for text in texts):
            return False
        return may_be_masked(self.value) or bool(self._first_in(with_masks))  # it finds the mask itself

    def _texts(self, reading: Reading) -> list[str]:
        """The texts in which it counts."""
        return _said(reading.own)

    @property
    def sought(self) -> list[str]:
        return [self.value]

    @property
    def withheld(self) -> list[str]:
        return [self.value]

    def lint(self, prompt: str, hints: Mapping[int, list[str]]) -> Iterator[tuple[int, str]]:
        if self.never:
            return
        if find_value(self.value, prompt):
            remedy = "Check for something that the agent must find out."
            yield self.line, f"the prompt already contains `{self.value}`, so this proves nothing. {remedy}"
        for line, texts in hints.items():
            if self._first_in(texts):
                remedy = "A hint says where to look, not what is there."
                yield line, f"a hint contains `{self.value}`, which line {self.line} asks for. {remedy}"

    def signature(self) -> tuple[str, str]:
        if self.never:
            return "forbidden words", f'says "{without_numbers(self.value)}"'
        return ANSWER, "states a required fact"  # the wanted words belong to one case

    def broken_only_after(self, first_turn: Transcript) -> bool:
        return self.never and not self._first_in(_said(first_turn))

    def _miss(self, reading: Reading) -> Verdict:
        reason = f"{self._lacking} {self._quoted}"
        for where, texts in self._elsewhere(reading):
            if found := self._first_in(texts):
                return Verdict("not_met", found, f"{reason}; {where}", instead=where)
        return Verdict("not_met", reason=reason, instead="not said")

    def _elsewhere(self, reading: Reading) -> Iterator[tuple[str, Iterable[str]]]:
        """The texts in which it does not count, each with the words for finding it there."""
        transcript = reading.transcript
        yield "it only repeated what it was told", _said(transcript)
        yield "it stands only in its thinking", (message.thinking for message in transcript.messages)
        yield "it stands only in tool output", (call.result or "" for call in transcript.calls)

    def _first_in(self, texts: Iterable[str]) -> str | None:
        return next(filter(None, (find_value(self.value, text) for text in texts if text)), None)

    @property
    def _quoted(self) -> str:
        return self.value if as_pattern(self.value) else f'"{self.value}"'


class Concludes(Says):
    kind = "concludes"
    forbidden_as = "says"
    _lacking = "the last answer does not have"

    def decide(self, reading: Reading) -> Verdict:
        match conclusion(self.value, reading.own.answer):
            case None:
                verdict = self._miss(reading)
            case found, True:
                verdict = Verdict("met", found)
            case found, _:
                reason = f"the last answer denies {self._quoted}"
                verdict = Verdict("not_met", found, reason, instead="it denied it")
        return unless_gaps(verdict, word_gaps(_since_last_question(reading.transcript)))

    def _texts(self, reading: Reading) -> list[str]:
        return [reading.own.answer]

    def _elsewhere(self, reading: Reading) -> Iterator[tuple[str, Iterable[str]]]:
        yield "it said so only earlier", _said(reading.own)
        yield from super()._elsewhere(reading)


def _since_last_question(transcript: Transcript) -> Iterator[Message]:
    """The turn that has the last answer, and any later ones. A gap in them may hold the real conclusion."""
    for turn in transcript.turns_backwards():
        yield from turn
        if answer_of(turn):
            return


def _said(transcript: Transcript) -> list[str]:
    return [message.text for message in transcript.messages if message.is_agent]
