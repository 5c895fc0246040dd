"""Deciding the checks that need no model."""

from dataclasses import replace

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.checks.check import Check, Reading
from pytest_replayer.checks.values import as_pattern
from pytest_replayer.checks.verdict import Verdict
from pytest_replayer.transcripts.model import Transcript

MASKED_HERE = "decided on text that is masked here"
BEHIND_MASK = Verdict(
    "unknown",
    reason="the stored conversation has a secret masked where this check looks. Run the case again.",
    behind_mask=True,
)


class CodeJudge:
    """Decides checks on the `real` conversation, and quotes only from the masked, `seen` one."""

    def __init__(self, real: Transcript, seen: Transcript | None = None) -> None:
        self._real = Reading(real)
        self._seen = Reading(seen) if seen and seen.messages != real.messages else None
        self._gave_up: Verdict | None = None

    def decide(self, check: Check) -> Verdict:
        # The trial is an error already, and each pattern may take as long as the one that made it so.
        if self._gave_up and any(map(as_pattern, check.sought)):
            return self._gave_up
        try:
            return self._decide(check)
        except ReplayerError as error:
            self._gave_up = Verdict("error", reason=f"not tried, since {error}")
            return Verdict("error", reason=str(error))

    def _decide(self, check: Check) -> Verdict:
        """A mask must not hide that the agent said a secret, nor a quote give the secret away."""
        real = check.decide(self._real)
        is_decided = real.status in ("met", "not_met")
        if is_decided and self._real.transcript.was_stored and check.turns_on_a_mask(self._real, real):
            return BEHIND_MASK
        if self._seen is None or not check.repeatable:  # such a check masks what it quotes itself
            return real
        seen = check.decide(self._seen)
        if seen.status == real.status:
            return seen
        return replace(real, evidence="", reason=MASKED_HERE)
