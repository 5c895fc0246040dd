"""How each checkbox of a case stands as a conversation goes on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pytest_replayer.base.masking import mask
from pytest_replayer.cases.model import Case, Check, Checkbox
from pytest_replayer.judging.code import CodeJudge
from pytest_replayer.judging.verdict import Verdict
from pytest_replayer.results.records import CheckResult, Miss
from pytest_replayer.transcripts.model import Transcript, Usage

if TYPE_CHECKING:
    from pytest_replayer.judging.judge import Judge

_WORST_FIRST = ("error", "not_met", "unknown", "met")
_NO_JUDGE = Verdict("error", reason="this checkbox needs a judge, and none is set")


@dataclass
class Standing:
    box: Checkbox
    result: CheckResult
    check: Check | None = None  # the line that decided it
    hint: str = ""  # the judge's
    final: bool = False  # missed, and no follow-up can mend it
    graded: int = 0  # the round in which it was last looked at


class Scorecard:
    def __init__(self, case: Case, judge: "Judge | None", *, fresh: bool = False) -> None:
        """`fresh` keeps the judge from answering out of its cache."""
        self._case, self._judge, self._fresh = case, judge, fresh
        self.standings = [
            Standing(
                box,
                CheckResult(
                    key=box.key, text=mask(box.text), line=box.line, status="unknown", judged=box.judged
                ),
            )
            for box in case.checkboxes
        ]
        self.usage = Usage()
        self.notes: list[str] = []
        self._round = -1

    @property
    def results(self) -> list[CheckResult]:
        return [standing.result for standing in self.standings]

    @property
    def mendable(self) -> list[Standing]:
        return [s for s in self.standings if s.result.status == "not_met" and not s.final]

    @property
    def error(self) -> str:
        """Why this measurement is broken, if it is."""
        for result in self.results:
            if result.status == "error":
                return result.fault
        if self._round >= 0 and any(result.status == "not_met" for result in self.results):
            for call in self._seen.calls:
                if call.outage:
                    return f"{call.name} was down, so a miss says nothing about the agent."
        return ""

    def add_round(self, real: Transcript, seen: Transcript) -> None:
        """Check what is still open. Code reads the `real` conversation; all else the masked, `seen` one."""
        self._round += 1
        self._seen = seen
        self._real_code = CodeJudge(real)
        self._seen_code = self._real_code if real.messages == seen.messages else CodeJudge(seen)
        self._grade([s for s in self.standings if s.result.status != "met" and not s.final])

    def recheck(self) -> None:
        """What was met before the last follow-up must still hold."""
        self._grade([s for s in self.standings if s.result.status == "met" and s.graded < self._round])

    def _grade(self, standings: list[Standing]) -> None:
        decided = [
            [(check, self._by_code(check)) for check in standing.box.checks if check.kind != "judge"]
            for standing in standings
        ]
        # Where code has found a miss the judge can add only a broken `never`.
        asked = [
            (verdicts, check)
            for standing, verdicts in zip(standings, decided, strict=True)
            if standing.result.judged
            for check in standing.box.checks
            if check.kind == "judge" and (check.never or all(v.status != "not_met" for _, v in verdicts))
        ]
        for (verdicts, check), verdict in zip(asked, self._by_judge([c for _, c in asked]), strict=True):
            verdicts.append((check, verdict))
            self.usage += verdict.usage
            if verdict.note and verdict.note not in self.notes:
                self.notes.append(verdict.note)
        for standing, verdicts in zip(standings, decided, strict=True):
            self._record(standing, verdicts)

    def _by_code(self, check: Check) -> Verdict:
        """A mask must not hide that the agent said a secret, nor a quote give the secret away."""
        seen = self._seen_code.decide(check)
        if (
            self._real_code is not self._seen_code
            and (real := self._real_code.decide(check)).status != seen.status
        ):
            return replace(real, evidence="", reason="decided on text that is masked here")
        return seen

    def _by_judge(self, checks: list[Check]) -> list[Verdict]:
        if not checks or self._judge is None:
            return [_NO_JUDGE] * len(checks)
        return self._judge.decide(self._case, self._seen, checks, fresh=self._fresh)

    def _record(self, standing: Standing, verdicts: list[tuple[Check, Verdict]]) -> None:
        check, worst = min(verdicts, key=lambda pair: (_WORST_FIRST.index(pair[1].status), not pair[1].final))
        result, was_met = standing.result, standing.result.status == "met"
        standing.check, standing.hint, standing.graded = check, worst.hint, self._round
        result.status = worst.status
        if worst.status == "met":
            if not was_met:
                result.round = self._round
                result.evidence = _joined(verdict.evidence for _, verdict in verdicts)
                result.reason = mask(_joined(verdict.reason for _, verdict in verdicts))
            return
        result.round, result.evidence, result.reason = None, mask(worst.evidence), mask(worst.reason)
        if worst.status == "not_met":
            standing.final = worst.final
            result.forbidden = any(c.never and v.status == "not_met" for c, v in verdicts)
            result.retracted = was_met and not result.forbidden
            result.first_miss = result.first_miss or Miss(mask(str(check)), result.reason, worst.instead)


def _joined(parts: Iterable[str]) -> str:
    return " | ".join(filter(None, parts))
