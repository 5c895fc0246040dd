"""What a judge replies, and the verdict that this makes.

It is asked whether the agent does a thing, also where the checkbox forbids that thing: small models lose
their way in a double negative. So every `yes` needs evidence, and no `no` does.
"""

import re
from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.http import TransientError
from pytest_replayer.base.text import shorten
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.llm.shapes import Shaped, schema_of
from pytest_replayer.transcripts.model import Usage

MAX_FIELD_CHARS = 1_000

_LABEL = re.compile(r"(?:L|(?=\d+$))(\d{1,9})\b")


class _AskedFor(Shaped):
    # One label: given a list of bare numbers, small models fill it with any that the answer holds.
    line: str = Field(pattern="^L[0-9]+$")
    reason: str
    verdict: Literal["yes", "no", "unknown"]
    hint: str


SCHEMA = schema_of(_AskedFor)


class JudgeReply(Shaped):
    """What is accepted. Only the verdict must be there; a field that is missing or is not text is empty.

    A judge that is not held to the schema, such as a team's own code, may cite several `lines` or give a
    `quote`, and may say of the checkbox itself that it is `met`, `met_by_absence` or `not_met`.
    """

    lines: list[int] = Field([], validation_alias=AliasChoices("line", "lines"))
    quote: str = ""
    reason: str = ""
    verdict: Literal["yes", "no", "unknown", "met", "met_by_absence", "not_met"]
    hint: str = ""

    @field_validator("lines", mode="before")
    @classmethod
    def _as_numbers(cls, value: Any) -> list[int]:
        """`"L3"`, `"L3: The disk…"`, `3` and `[3, 4]` all cite. Anything else is 0, which no line has."""
        given = value if isinstance(value, list) else [value]
        found = (_LABEL.match(str(each).strip()) for each in given if each)
        return [int(number[1]) if number else 0 for number in found]

    @field_validator("quote")
    @classmethod
    def _without_label(cls, quote: str) -> str:
        return re.sub(r"^L\d+: ", "", quote)

    @field_validator("quote", "reason", "hint", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> str:
        return value.strip() if isinstance(value, str) else ""

    @field_validator("verdict", mode="before")
    @classmethod
    def _as_word(cls, value: object) -> str:
        return re.sub(r"[ -]", "_", str(value).strip().lower())

    def as_verdict(self, check: Check, evidence: str) -> Verdict:
        evidence, reason = shorten(evidence, MAX_FIELD_CHARS), shorten(self.reason, MAX_FIELD_CHARS)
        if self.verdict == "unknown":
            return Verdict("unknown", reason=f"the judge could not decide: {reason or 'no reason given'}")
        if self.verdict in ("met", "met_by_absence", "no" if check.forbids else "yes"):
            return Verdict("met", "" if check.forbids else evidence, reason)
        hint = "" if check.forbids else shorten(self.hint, MAX_FIELD_CHARS)
        return Verdict("not_met", evidence, reason or "the judge gave no reason", hint, final=check.never)


def no_verdict(error: ReplayerError | None, reason: str, usage: Usage) -> Verdict:
    """The verdict where the judge's request ended in this error, or else its reply had no verdict."""
    is_outage = isinstance(error, TransientError)  # its request has had its waits and repeats already
    may_pass = error is None or is_outage or error.may_pass
    again = may_pass and not is_outage
    return Verdict("error", reason=reason, usage=usage, worth_asking_again=again, may_pass=may_pass)
