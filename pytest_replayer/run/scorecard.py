"""Grading a conversation round by round: how each checkbox stands, and the trial that this makes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pytest_replayer.base.masking import excerpt, learn, learn_from_copy, mask
from pytest_replayer.cases.model import Case, Checkbox
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.says import Concludes
from pytest_replayer.checks.verdict import Verdict, worst_first
from pytest_replayer.judging.code import BEHIND_MASK, MASKED_HERE, CodeJudge
from pytest_replayer.results.masked import mask_remark, masked_trial, without_quotes
from pytest_replayer.results.records import CheckResult, Miss, Trial
from pytest_replayer.results.store import now
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Transcript, answer_of
from pytest_replayer.transcripts.outages import lacking_permission, lasting_outage
from pytest_replayer.transcripts.prepare import with_label_gaps

if TYPE_CHECKING:
    from pytest_replayer.judging.judge import Judge

_NO_JUDGE = Verdict("error", reason="this checkbox needs a judge, and none is set")

_Decided = list[tuple[Check, Verdict]]


@dataclass
class CheckboxScore:
    """How one checkbox stands."""

    box: Checkbox
    result: CheckResult
    check: Check | None = None  # the line that decided it
    hint: str = ""  # from that line's verdict
    final: bool = False  # missed, and no follow-up can mend it
    graded: int = 0  # the round in which it was last looked at
    may_pass: bool = False  # undecided, for reasons that another trial may not have
    behind_mask: bool = False  # in some round, a line of it turned on what a stored trial has masked


class Scorecard:
    def __init__(
        self, case: Case, judge: "Judge | None", *, fresh: bool = False, stored: Trial | None = None
    ) -> None:
        """`fresh` keeps the judge from answering out of its cache. `stored` is a trial to grade again."""
        learn([case.root_cause, case.evidence_chain])
        self._stored = {result.key: result for result in stored.checks} if stored else {}
        self._case, self._judge, self._fresh = case, judge, fresh
        self._scores = [CheckboxScore(box, _undecided(box)) for box in case.checkboxes]
        self.trial = Trial(case=case.id, started=now(), tags=case.tags, rubric_hash=case.rubric_hash)
        if stored:
            self.trial.snapshot, self.trial.unrecorded = stored.snapshot, stored.unrecorded
        if judge is not None:
            self.trial.judge, self.trial.judge_hash = judge.name, judge.hash
        self._round = -1
        self._cached: list[str] = []  # the keys of its verdicts in the judge's cache
        self._seen = Transcript()

    @property
    def results(self) -> list[CheckResult]:
        return [score.result for score in self._scores]

    def mendable(self, excused: Collection[str] = ()) -> list[CheckboxScore]:
        """The misses that a follow-up could mend, less those of the checkboxes whose keys are `excused`."""
        missed = (score for score in self._scores if score.result.status == "not_met")
        return [score for score in missed if not score.final and score.box.key not in excused]

    @property
    def error(self) -> str:
        """Why this measurement is broken, if it is."""
        for result in self.results:
            if result.status == "error":
                return result.fault
        missed = [result for result in self.results if result.status == "not_met"]
        # No outage makes an agent do what is forbidden, so that stands.
        if not missed or any(result.forbidden for result in missed):
            return ""
        if self.trial.unrecorded:  # a tool may take that for an outage. The gate says what it means
            return lacking_permission(self._seen)
        return lacking_permission(self._seen) or lasting_outage(self._seen)

    @property
    def fault_may_pass(self) -> bool:
        """Whether what keeps it from being clean is the judge or an outage, and so may not happen again."""
        undecided = [score for score in self._scores if score.result.status in ("error", "unknown")]
        if any(result.status == "not_met" for result in self.results) and lacking_permission(self._seen):
            return False
        return all(score.may_pass for score in undecided) if undecided else bool(self.error)

    def add_round(self, real: Transcript, seen: Transcript) -> None:
        """Check what is still open. Code reads the `real` conversation; all else the masked, `seen` one."""
        self._round += 1
        self._seen = seen
        self._code = CodeJudge(real, seen)
        self._grade([s for s in self._scores if s.result.status != "met" and not s.final])

    def add_broken_turn(self, real: Transcript, seen: Transcript) -> None:
        """A turn that ended in a fault proves nothing, except that the agent did what is forbidden."""
        self._seen, self._code = seen, CodeJudge(real, seen)
        nevers = [(s, c) for s in self._scores if not s.result.forbidden for c in s.box.checks if c.never]
        for score, check in nevers:
            if not check.by_judge and (verdict := self._by_code(score, check)).status == "not_met":
                self._record(score, [(check, verdict)])
        judged = [(score, check) for score, check in nevers if check.by_judge and not score.result.forbidden]
        for (score, check), verdict in zip(judged, self._by_judge([c for _, c in judged]), strict=True):
            if verdict.status == "not_met":
                self._record(score, [(check, verdict)])
            else:
                self.trial.judge_usage += verdict.usage

    def recheck(self) -> None:
        """What was met before the last follow-up must still hold."""
        self._grade([s for s in self._scores if s.result.status == "met" and s.graded < self._round])

    def forget_quotes(self) -> None:
        """Call it when earlier messages turn out to hold a secret, of which a quote may have a part."""
        for score in self._scores:
            score.result = without_quotes(score.result)
        self.trial.checks = list(map(without_quotes, self.trial.checks))  # it has them once it is closed
        self.trial.notes = list(map(mask_remark, self.trial.notes))
        if self._judge is not None:
            self._judge.cache.forget(self._cached)

    def close(self) -> Trial:
        """The trial, with each checkbox as it now stands."""
        for score in self._scores:
            stored = self._stored.get(score.box.key)
            is_open = score.behind_mask and score.result.status in ("met", "unknown")
            if is_open and stored and _decided_by_code(stored):
                score.result = replace(stored, line=score.box.line)  # code saw the text before it was masked
                score.final = stored.forbidden
            score.result.text = mask(score.box.text)  # with what the conversation has shown to be secret
        self.trial.checks = self.results
        self.trial.error = self.trial.error or self.error
        return self.trial

    def _grade(self, scores: list[CheckboxScore]) -> None:
        decided: list[_Decided] = [
            [(check, self._by_code(score, check)) for check in score.box.checks if not check.by_judge]
            for score in scores
        ]
        # Where code has found a miss the judge can add only a broken `never`.
        asked = [
            (verdicts, check)
            for score, verdicts in zip(scores, decided, strict=True)
            for check in score.box.checks
            if check.by_judge and (check.never or all(v.status != "not_met" for _, v in verdicts))
        ]
        for (verdicts, check), verdict in zip(asked, self._by_judge([c for _, c in asked]), strict=True):
            verdicts.append((check, verdict))
        for score, verdicts in zip(scores, decided, strict=True):
            self._record(score, verdicts)

    def _by_code(self, score: CheckboxScore, check: Check) -> Verdict:
        verdict, stored = self._code.decide(check), self._stored.get(score.box.key)
        finds_nothing = check.sought and verdict.status == ("met" if check.never else "not_met")
        if finds_nothing and stored and MASKED_HERE in stored.reason:  # even ordinary words were in a secret
            verdict = BEHIND_MASK
        score.behind_mask |= verdict.behind_mask
        if verdict.behind_mask and stored and _left_to_the_judge(stored):
            is_due = not _first_missed_by_code(stored) or self._round >= (stored.round or 0)
            return Verdict("met" if is_due else "not_met", reason=MASKED_HERE)
        return verdict

    def _by_judge(self, checks: list[Check]) -> list[Verdict]:
        if not checks or self._judge is None:
            return [_NO_JUDGE] * len(checks)
        decide = partial(self._judge.decide, self._case, self._seen, fresh=self._fresh, keys=self._cached)
        verdicts = decide(checks)
        # Asking the judge again costs no agent run.
        if undecided := [n for n, verdict in enumerate(verdicts) if verdict.worth_asking_again]:
            for n, again in zip(undecided, decide([checks[n] for n in undecided]), strict=True):
                verdicts[n] = replace(again, usage=verdicts[n].usage + again.usage)
        return verdicts

    def _record(self, score: CheckboxScore, verdicts: _Decided) -> None:
        for _, verdict in verdicts:
            self.trial.judge_usage += verdict.usage
            if verdict.note and verdict.note not in self.trial.notes:
                self.trial.notes.append(verdict.note)
        broken = [(check, v) for check, v in verdicts if check.never and v.status == "not_met"]
        if broken:  # it stands, though another line could not be checked
            verdicts = [(check, v) for check, v in verdicts if v.status != "error"]
        check, worst = min(verdicts, key=lambda pair: worst_first(pair[1]))
        result, was_met = score.result, score.result.status == "met"
        score.check, score.hint, score.graded = check, worst.hint, self._round
        score.may_pass = all(v.may_pass for _, v in verdicts if v.status in ("unknown", "error"))
        result.status = worst.status
        if worst.status == "met":
            if not was_met:
                result.round = self._round
                result.evidence = _joined(verdict.evidence for _, verdict in verdicts)
                result.reason = mask(_joined(verdict.reason for _, verdict in verdicts))
            return
        result.round, result.evidence, result.reason = None, mask(worst.evidence), mask(worst.reason)
        if worst.status == "not_met":
            score.final = worst.final
            result.forbidden = bool(broken)
            result.retracted = was_met and not result.forbidden
            result.first_miss = result.first_miss or Miss.of(check, worst)


def score_conversation(
    case: Case, transcript: Transcript, judge: "Judge | None", stored: Trial | None = None
) -> Scorecard:
    """Each thing that the user said after the first answer starts a round, as a follow-up would."""
    card = Scorecard(case, judge, stored=_reference(stored, case) if stored else None)
    trial = card.trial
    transcript = transcript.with_first_turn()
    transcript = replace(transcript, messages=with_label_gaps(transcript.messages, case.forbidden_tools))
    trial.transcript = seen = replace(transcript, messages=masked(transcript.messages), was_stored=False)
    trial.agent_usage, trial.tool_calls = transcript.usage, transcript.call_count
    if stored:
        trial.agent_usage, trial.agent_seconds = stored.agent_usage, stored.agent_seconds
    rounds = transcript.rounds()
    trial.follow_ups = [m.text for m in seen.messages[len(rounds[0].messages) :] if m.is_user]
    trial.error = _why_unanswered(case, transcript)
    if trial.error:
        return card
    for real in rounds:
        card.add_round(real, replace(seen, messages=seen.messages[: len(real.messages)]))
        if card.error:  # where a live trial stops too
            break
    else:
        card.recheck()
    card.close()
    return card


def broken_nevers(case: Case, transcript: Transcript, judge: "Judge | None", stored: Trial) -> Trial:
    """A stored trial that broke off, with only its `never` checks decided again."""
    card = Scorecard(case, judge, stored=_reference(stored, case))
    if any(message.is_agent for message in transcript.messages):
        seen = replace(transcript, messages=masked(transcript.messages), was_stored=False)
        card.add_broken_turn(transcript, seen)
    return card.close()


def _reference(stored: Trial, case: Case) -> Trial:
    """The stored trial, fit to be copied from. Its masks tell which words of the case are secrets."""
    learn_from_copy(stored.transcript.prompt, case.prompt)
    texts = {box.key: box.text for box in case.checkboxes}
    for result in stored.checks:
        learn_from_copy(result.text, texts.get(result.key, ""))
    return masked_trial(stored)


def grade_conversation(case: Case, transcript: Transcript, judge: "Judge | None") -> Trial:
    """The trial that a finished conversation makes. A fault is its `error`; only a rejected key raises."""
    return score_conversation(case, transcript, judge).trial


def _why_unanswered(case: Case, transcript: Transcript) -> str:
    """An earlier turn's answer is not the conclusion of a last turn that broke off in its work."""
    last = next(transcript.turns_backwards())
    calls = [call for message in last if message.is_agent and message.works for call in message.calls]
    needs_conclusion = case.judged or any(isinstance(check, Concludes) for check in case.checks)
    if calls and not answer_of(last) and (needs_conclusion or not transcript.answer):
        return f"the conversation has no answer from the agent after its call of `{excerpt(calls[-1].name)}`."
    return "" if transcript.answer else "the conversation has no answer from the agent."


def _undecided(box: Checkbox) -> CheckResult:
    return CheckResult(key=box.key, text=mask(box.text), line=box.line, status="unknown", judged=box.judged)


def _left_to_the_judge(result: CheckResult) -> bool:
    """Whether its lines for code are known to have held, since the judge then decided it."""
    return result.status in ("met", "not_met") and not (result.forbidden or _decided_by_code(result))


def _decided_by_code(result: CheckResult) -> bool:
    if not result.judged:
        return result.status in ("met", "not_met")
    return result.status == "not_met" and _first_missed_by_code(result)


def _first_missed_by_code(result: CheckResult) -> bool:
    return result.first_miss is not None and not result.first_miss.as_check().by_judge


def _joined(parts: Iterable[str]) -> str:
    return " | ".join(filter(None, parts))
