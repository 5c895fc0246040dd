"""How a run stands as a whole, once each of its cases has a result."""

from collections.abc import Callable, Mapping, Sequence

from pytest_replayer.base.text import count
from pytest_replayer.cases.suite import Suite
from pytest_replayer.gate.baseline import Baseline, CaseBaseline
from pytest_replayer.gate.edits import find_edits
from pytest_replayer.gate.explain import why_suspected
from pytest_replayer.gate.growth import suite_growth, waste
from pytest_replayer.gate.outcomes import (
    GREEN,
    WORSE,
    has_enough_red,
    is_green,
    leave_unconfirmed,
)
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.gate.suite_level import SuiteEvidence, broken_never
from pytest_replayer.gate.trials import is_for_suite
from pytest_replayer.results.records import (
    CaseResult,
    GateResult,
    Summary,
    TrialHead,
)
from pytest_replayer.results.store import Load

FEWEST_RETRIED, MOST_RETRIED_SHARE = 3, 0.2  # of cases; more than both, and retries would hide a fault
MOST_EXPLAINED = 10  # of the cases behind the suite's alarm

TrialsOf = Callable[[str], Sequence[TrialHead]]  # a run's trials of every purpose, by case id


class WholeRun:
    def __init__(
        self,
        approved: AgentBaseline,
        max_growth: float,
        deleted_cases: Callable[[], Mapping[str, CaseBaseline]],
    ) -> None:
        self._approved, self._info = approved, approved.info
        self._max_growth, self._deleted_cases = max_growth, deleted_cases

    def suite_evidence(
        self, results: Sequence[CaseResult], suite: Suite, trials_of: TrialsOf
    ) -> SuiteEvidence | None:
        """How the green cases stand together. None for a shard, and for a run in which a case has failed."""
        approved = self._approved
        if self._info.shard or any(result.outcome == "failed" for result in results):
            return None
        requirements, trials = {}, []
        for result in results:
            if result.outcome in GREEN and result.id in approved.cases and not _had_own_alarm(result):
                requirements[result.id] = approved.requirements(suite.load(result.id))
                trials += [trial for trial in trials_of(result.id) if trial.rubric_hash == result.rubric_hash]
        evidence = SuiteEvidence(requirements, approved.false_alarm, has_control=bool(self._info.control))
        evidence.add(trials)
        return evidence if evidence.can_decide else None

    def summary(
        self,
        results: Sequence[CaseResult],
        suite: Suite,
        trials_of: TrialsOf,
        seconds: float,
        problems: Sequence[str] = (),
        *,
        load: Load | None = None,
    ) -> Summary:
        """The run as a whole. `problems` are what keeps it from being green, apart from its cases."""
        summary = Summary(**vars(self._info), seconds=round(seconds, 3), problems=list(problems))
        summary.cases = sorted(results, key=lambda result: result.id)
        if has_enough_red(results):
            for result in results:
                leave_unconfirmed(result)
        if self._approved.baseline is not None:
            self._conclude(summary, self._approved.baseline, suite, trials_of, load)
        elif self._info.control:
            summary.gate = GateResult(notes=["The control was not used: only a baseline raises an alarm."])
        if not self._info.shard:  # these, like the suite's odds, are decided when the shards are merged
            summary.problems += filter(None, [_too_few_ran(results), _too_many_retries(results)])
        summary.ok = is_green(summary)
        return summary

    def _conclude(
        self, summary: Summary, baseline: Baseline, suite: Suite, trials_of: TrialsOf, load: Load | None
    ) -> None:
        approved, results = self._approved, summary.cases
        records = [record for case in approved.cases.values() for record in case.checkboxes.values()]
        summary.gate = gate = GateResult(
            baseline_version=baseline.version,
            baseline_hash=baseline.content_hash,
            edits=find_edits(approved, results, suite, self._deleted_cases()),
            growth=suite_growth(results),
            checkboxes=len(records),
            cannot_gate=sum(not approved.steady(record) for record in records),
            notes=self._notes(baseline, results),
        )
        if not self._info.shard:
            gate.wasteful = waste(approved.cases, results, self._max_growth, self._info.max_follow_ups)
        if evidence := self.suite_evidence(results, suite, trials_of):
            self._weigh_suite(gate, evidence)
        if evidence and evidence.alarm and load:
            for result in (result for result in results if result.id in evidence.suspects[:MOST_EXPLAINED]):
                result.why = why_suspected(
                    approved, suite.load(result.id), result, trials_of(result.id), load
                )
        for result in (result for result in results if result.id in approved.cases):
            for trial in filter(is_for_suite, trials_of(result.id)):
                gate.suite_trials.add(trial)
                required = approved.requirements(suite.load(result.id))
                summary.problems += filter(None, [broken_never(required, trial)])

    def _weigh_suite(self, gate: GateResult, evidence: SuiteEvidence) -> None:
        gate.odds, sentence = float(f"{evidence.odds:.3g}"), evidence.sentence
        is_unfinished = evidence.is_unfinished
        if not evidence.alarm:
            if is_unfinished and self._info.kind in ("merge", "regrade"):
                gate.notes.append(
                    f"{sentence}. That is no alarm, and only a whole run can take a second look."
                )
        elif not self._info.control or evidence.duel.is_red:
            gate.slipped = f"{sentence}."
        elif is_unfinished:
            why = "only a whole run can duel" if self._info.kind == "merge" else "its duel did not end"
            gate.slipped = f"{sentence}. The alarm stands, since {why}."
        else:
            gate.notice = f"The suite is {evidence.duel.why_green}: {sentence}."

    def _notes(self, baseline: Baseline, results: Sequence[CaseResult]) -> list[str]:
        approved, info = self._approved, self._info
        if not approved.cases:
            others = ", ".join(f"`{name}`" for name in baseline.agents)
            return [
                f"Not comparable: the baseline is for {others} and this agent is `{info.agent.name}`, "
                "so any miss fails."
            ]
        ran = (approved.cases.get(result.id) for result in results if result.trials)
        judges = sorted({case.judge for case in ran if case and approved.other_judge(case)})
        names = [f"another version of {judge}" if judge == info.judge else judge for judge in judges]
        return [
            f"Not comparable: the baseline was judged by {name}, so judged checkboxes have no record."
            for name in names
        ]


def _had_own_alarm(result: CaseResult) -> bool:
    """Whether a green case has answered for its misses already: in a duel, or by a team's xfail mark."""
    return (
        any(check.change in (*WORSE, "unconfirmed") for check in result.checks) or result.control_trials > 0
    )


def _too_few_ran(results: Sequence[CaseResult]) -> str:
    if all(result.outcome == "skipped" for result in results):
        return "Every case was skipped, so this run shows nothing about the agent."
    if (expired := sum(result.expired for result in results)) > len(results) / 2:
        return (
            f"{expired:,} of {len(results):,} cases have expired, so this run shows too little. "
            "Retire them, and keep the others with `replayer snapshot`."
        )
    return ""


def _too_many_retries(results: Sequence[CaseResult]) -> str:
    """An error is red by itself, and a resumed run may mend it, so its retries are not counted."""
    ran = sum(result.outcome != "skipped" for result in results)
    retried = sum(result.retries > 0 and result.outcome != "error" for result in results)
    if retried < FEWEST_RETRIED or retried <= ran * MOST_RETRIED_SHARE:
        return ""
    return (
        f"{retried:,} of {count(ran, 'case')} needed a retry, which is over a fifth, so this run shows too "
        "little. Mend the outage, and start a new run."
    )
