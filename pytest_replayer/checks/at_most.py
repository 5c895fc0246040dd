"""`at most: 30 calls`: a limit on the turn that answers the prompt. Our follow-ups never count against it."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from pytest_replayer.base.text import shorten
from pytest_replayer.checks.check import Check, Reading
from pytest_replayer.checks.gaps import unless_gaps
from pytest_replayer.checks.values import unquoted
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import FirstTurn

# Each unit's spellings, its measure, and how much of that it is. `m` alone could be minutes or millions.
_UNITS = (
    (r"(?:tool[ _-]?)?calls?|[次个]?(?:工具)?调用|次", "calls", 1),
    (r"个? ?(?:tokens?|词元|令牌)", "tokens", 1),
    (r"s|secs?|seconds?|秒钟?", "seconds", 1),
    (r"mins?|minutes?|分钟", "seconds", 60),
    (r"h|hrs?|hours?|个?小时", "seconds", 3600),
)
_MULTIPLES = {"": 1, "k": 1_000, "千": 1_000, "万": 10_000, "m": 1_000_000, "million": 1_000_000}
_LIMIT = re.compile(
    r"(?P<number>(?:[1-9]\d{0,2}(?:[,_ ]\d{3}){1,4}|\d{1,15})(?:\.\d{1,6})?) ?"
    r"(?P<multiple>[k千万]|(?:m|million)(?= ?token))? ?(?P<unit>\D+?)[.。]?"
)
_NOT_A_LIMIT = (
    "`at most:` takes a number and a unit, such as `30 calls`, `50k tokens` or `90 seconds`, and `{}` is "
    "not that. If the line is prose, drop its colon or start it with `Note:`."
)
_UNREPORTED = {
    "calls": "the agent does not show its tool calls, so they cannot be counted.",
    "tokens": "no count of tokens is reported for the first turn. Have the agent report its usage.",
    "seconds": "the time of the first turn is known only where this plugin asked the agent. Run the case.",
}


@dataclass(frozen=True)
class _Limit:
    amount: float
    measure: str


class AtMost(Check):
    kind = "at most"
    starts_prose = True

    @classmethod
    def read(cls, written: str, never: bool, line: int) -> Self:
        if never:
            raise ValueError("`at most:` is a limit already. Drop `never`.")
        _limit_in(value := unquoted(written))
        return cls(value, never, line)

    def decide(self, reading: Reading) -> Verdict:
        try:
            limit = _limit_in(self.value)
        except ValueError as error:  # a stored miss is restored unread
            return Verdict("error", reason=str(error))
        turn = reading.transcript.first_round()
        measured = turn.first_turn or FirstTurn()
        figures = {"calls": len(turn.calls), "tokens": measured.tokens, "seconds": measured.seconds}
        if (spent := figures[limit.measure]) is None:
            return Verdict("unknown", reason=_UNREPORTED[limit.measure])
        took = f"the first turn took {_in_words(spent, limit.measure)}"
        if spent > limit.amount:  # whatever else is hidden
            reason = f"{took}, and the limit is {_in_words(limit.amount, limit.measure)}"
            return Verdict("not_met", reason=reason, final=True, instead=f"more {limit.measure}")
        if limit.measure != "calls":
            return Verdict("met", reason=took)
        if not (turn.shows_calls and measured.shows_calls):
            return Verdict("unknown", reason=_UNREPORTED["calls"])
        return unless_gaps(Verdict("met", reason=took), turn.gaps)

    def turns_on_a_mask(self, reading: Reading, verdict: Verdict) -> bool:
        return False


def _limit_in(value: str) -> _Limit:
    found = _LIMIT.fullmatch(" ".join(unicodedata.normalize("NFKC", value).lower().split()))
    for spellings, measure, size in _UNITS:
        if found and re.fullmatch(spellings, found["unit"]):
            number = Decimal(re.sub("[,_ ]", "", found["number"]))
            amount = number * _MULTIPLES[found["multiple"] or ""] * size
            # In much of the world `50.000` is fifty thousand.
            if measure != "seconds" and (amount % 1 or ("." in found["number"] and not found["multiple"])):
                raise ValueError(f"{measure} are counted whole. Write a number such as `50000` or `50,000`.")
            return _Limit(float(amount), measure)
    raise ValueError(_NOT_A_LIMIT.format(shorten(value, 80)))


def _in_words(amount: float, measure: str) -> str:
    unit = measure.removesuffix("s") if amount == 1 else measure
    return f"{amount:,.15g} {unit}"
