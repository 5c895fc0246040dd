"""The checks that need no model."""

from collections.abc import Iterable

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Check, as_pattern, find_value
from pytest_replayer.judging.calls import check_calls
from pytest_replayer.judging.verdict import Verdict
from pytest_replayer.judging.words import own_words
from pytest_replayer.transcripts.model import Transcript


class CodeJudge:
    """Decides any number of checks on one conversation."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        own = own_words(transcript)
        self._said = [message.text for message in own.messages if message.is_agent and message.text]
        self._conclusion = own.answer
        self._gave_up: Verdict | None = None

    def decide(self, check: Check) -> Verdict:
        if self._gave_up and "/" in check.value:  # the trial is an error already, and each may take as long
            return self._gave_up
        try:
            return check_calls(check, self._transcript) if check.kind == "calls" else self._check_words(check)
        except ReplayerError as error:
            self._gave_up = Verdict("error", reason=f"not tried, since {error}")
            return Verdict("error", reason=str(error))

    def _check_words(self, check: Check) -> Verdict:
        found = _first(check, [self._conclusion] if check.kind == "concludes" else reversed(self._said))
        if check.never and found:
            return Verdict(
                "not_met", found, f"the agent said {_quoted(check)}", final=True, instead="said it"
            )
        if check.never:
            return Verdict("met", reason=f"no answer has {_quoted(check)}")
        return Verdict("met", found) if found else self._miss(check)

    def _miss(self, check: Check) -> Verdict:
        """Say where the value is, if it is anywhere that does not count."""
        messages = self._transcript.messages
        elsewhere: tuple[tuple[str, Iterable[str]], ...] = (
            ("it said so only earlier", self._said if check.kind == "concludes" else ()),
            ("it only repeated what it was told", (m.text for m in messages if m.is_agent)),
            ("it stands only in its thinking", (m.thinking for m in messages)),
            ("it stands only in tool output", (call.result or "" for call in self._transcript.calls)),
        )
        lacking = "the last answer does not have" if check.kind == "concludes" else "no answer has"
        reason = f"{lacking} {_quoted(check)}"
        for where, texts in elsewhere:
            if found := _first(check, texts):
                return Verdict("not_met", found, f"{reason}; {where}", instead=where)
        return Verdict("not_met", reason=reason, instead="not said")


def _quoted(check: Check) -> str:
    return check.value if as_pattern(check.value) else f'"{check.value}"'


def _first(check: Check, texts: Iterable[str]) -> str | None:
    return next(filter(None, (find_value(check.value, text) for text in texts if text)), None)
