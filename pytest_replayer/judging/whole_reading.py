"""Proof that a model read a long conversation, where its server does not show that.

Some servers cut a prompt and answer anyway, and a judge finds nothing forbidden in what it never saw. So
the conversation is sent once more with marks in it, from its start to its end, for the model to repeat.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from pytest_replayer.base.files import digest, packaged_text
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.judging.reply import no_verdict
from pytest_replayer.llm.base import Answer, Question
from pytest_replayer.llm.shapes import Shaped, exchanges, schema_of
from pytest_replayer.transcripts.model import Usage

LONG_BYTES = 6_000  # a shorter prompt fits the smallest context window, of 2,048 tokens
MARKS = 5

_PADDING = "\nThis line only makes the text longer."
_UNPROVEN = (
    "the judge found nothing forbidden, but may not have read the whole conversation: it reports no true "
    "token counts, and repeated {found} of {total} marks that were put into the text. Give the model a "
    "larger context window, or lower `judge_max_chars`."
)


class _Marks(Shaped):
    marks: list[int]


class ReadingProof:
    """For one conversation, whose checkboxes share one proof."""

    def __init__(self, send: Callable[[Question], Answer]) -> None:
        self._send, self._lock = send, threading.Lock()
        self._outcome: Verdict | None = None

    def back(self, verdict: Verdict, question: Question) -> Verdict:
        """This pass by absence if the model reads all of such a question, or else why it does not count."""
        if len(f"{question.instructions}{question.material}{question.ask}".encode()) < LONG_BYTES:
            return verdict
        with self._lock:
            outcome = self._outcome or self._prove(question)
            self._outcome = replace(outcome, usage=Usage())
        return replace(verdict if outcome.status == "met" else outcome, usage=verdict.usage + outcome.usage)

    def _prove(self, question: Question) -> Verdict:
        marks = [10_000 + int(digest(question.material, number), 16) % 90_000 for number in range(MARKS)]

        def missing(reply: _Marks) -> list[str]:
            found = sum(mark in reply.marks for mark in marks)
            return [_UNPROVEN.format(found=found, total=MARKS)] if found < MARKS else []

        tries = list(exchanges(self._send, _marked(question, marks), _Marks, missing))
        last, usage = tries[-1], sum((each.usage for each in tries), Usage())
        if last.failed:
            return no_verdict(last.error, last.problems[0], usage)
        if last.problems:
            return Verdict("unknown", reason=missing(last.reply or _Marks(marks=[]))[0], usage=usage)
        return Verdict("met", usage=usage)


def _marked(question: Question, marks: list[int]) -> Question:
    """A request for the marks that is no shorter than the question, so that it is cut if that was."""
    lines = 1 + len(f"{question.instructions}{question.ask}".encode()) // len(_PADDING)
    text = question.material + _PADDING * lines
    places = [len(text) * number // (MARKS - 1) for number in range(MARKS)]
    pieces = ["", *(text[start:end] for start, end in pairwise(places))]
    marked = "".join(f"{piece}\n[MARK {mark}]\n" for piece, mark in zip(pieces, marks, strict=True))
    task = packaged_text("judging/prompts/marks.md").format(count=MARKS)
    return Question(task, marked, task, schema_of(_Marks))
