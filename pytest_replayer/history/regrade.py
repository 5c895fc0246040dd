"""`replayer regrade`: a stored run's conversations against today's rubrics and judge, as a new run."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from pytest_replayer.base.masking import conversation, is_masked_copy, learn_from_copy, mask
from pytest_replayer.base.text import one_line
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.outcomes import GREEN, breaks_never, trials_behind
from pytest_replayer.gate.requirements import reworded
from pytest_replayer.results.masked import masked_trial
from pytest_replayer.results.records import CaseResult, RunInfo, Summary, Trial, TrialHead
from pytest_replayer.results.store import Run
from pytest_replayer.run.project import Project
from pytest_replayer.run.scorecard import broken_nevers, score_conversation
from pytest_replayer.run.start import needs_judge, new_info, no_judge_error
from pytest_replayer.transcripts.model import Usage, answer_of
from pytest_replayer.transcripts.prepare import prepared

CASES_AT_ONCE = 16
# The fields of a trial that tell how its conversation went, and so outlast a regrade.
_KEPT: tuple[str, ...] = (
    "number",
    "started",
    "seconds",
    "agent_seconds",
    "agent",
    "conversation",
    "agent_usage",
)
_KEPT += "tool_calls", "purpose", "cut_short", "pair", "control"
_KEPT += "retried", "retries", "regraded_from"


def regrade(project: Project, old: Run) -> tuple[Run, Summary]:
    started, before = time.monotonic(), old.info()
    known = set(project.suite.ids())
    cases = [project.suite.load(case_id) for case_id in before.selected if case_id in known]
    if project.judge is None and (judged := [case for case in cases if needs_judge(case)]):
        raise no_judge_error(judged, len(judged), "--judge")
    today = new_info(project, before.agent, "check" if before.kind == "check" else "regrade")
    info = before.replace(
        run=today.run,
        started=today.started,
        kind=today.kind,
        sources=[old.id],
        selected=[case.id for case in cases],
        judge=today.judge,
        judge_hash=today.judge_hash,
    )
    gate = project.gate(info)
    ended = {case.id: case for case in old.summary().cases} if old.finished else {}
    run = project.results.create(info)
    heads: dict[str, list[TrialHead]] = defaultdict(list)

    @conversation()
    def one(case: Case) -> CaseResult:
        if result := gate.without_running(case):
            return result
        was, stored = None, [*old.trials(case.id), *old.trials(case.id, control=True)]
        if case.id in ended:
            was = ended[case.id].outcome
            learn_from_copy(ended[case.id].root_cause, case.root_cause)
        if before.kind != "regrade":
            stored = trials_behind(was, stored, gate.may_break_never(case))
        if not stored:
            return gate.without_conversation(case, old.id, was)
        excused = gate.excused(case)
        trials = [_regraded(project, case, trial, info, excused) for trial in stored]
        for trial in trials:
            trial.error = trial.error or gate.unrecorded_fault(case, trial)
            # Under today's rubric, such a trial would not have been retried.
            trial.retried = trial.retried and not breaks_never(trial, gate.may_break_never(case))
            run.save_trial(trial)
        heads[case.id] = [trial.head for trial in trials]
        if all(trial.retried for trial in trials):
            return gate.without_conversation(case, old.id, was)
        result = gate.result(case, trials)
        if result.outcome in GREEN and case.id in ended and _failed_around(ended[case.id], stored):
            return gate.unmeasured(case, "error", ended[case.id].reason)
        gate.explain(case, result, trials, run.whole)
        return result

    # Threads only help while a judge is being waited for.
    pool = ThreadPoolExecutor(CASES_AT_ONCE if project.judge else 1)
    try:
        results = list(pool.map(one, cases))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    seconds = time.monotonic() - started
    return run, gate.whole_run.summary(results, project.suite, heads.__getitem__, seconds, load=run.whole)


def _failed_around(was: CaseResult, stored: list[Trial]) -> bool:
    """Whether a fault outside its trials took the place of their result, as a fixture's or a source's may."""
    return was.outcome == "error" and not was.trials and any(trial.clean for trial in stored)


def _regraded(project: Project, case: Case, old: Trial, info: RunInfo, excused: set[str]) -> Trial:
    stored = old.replace(run=info.run, regraded_from=old.regraded_from or old.run, judge_usage=Usage())
    transcript = prepared(old.stored_transcript, project.settings)
    if old.error and (old.broke_off or not answer_of(next(transcript.turns_backwards()))):
        new = broken_nevers(case, transcript, project.judge, old)  # no judge can mend the rest
        if any(check.forbidden for check in (*old.checks, *new.checks)):
            stored.checks, stored.rubric_hash = new.checks, new.rubric_hash
        return masked_trial(stored.replace(judge_usage=new.judge_usage))
    if info.kind != "check" and not _has_prompt(old, case):
        stored.error = "the case's prompt has changed since this conversation. Run the case again."
        return masked_trial(stored)
    card = score_conversation(case, transcript, project.judge, old)
    new = card.trial
    broke_off = old.error and info.kind != "check" and len(old.follow_ups) < info.max_follow_ups
    if broke_off and not new.error and card.mendable(excused):
        new.error = "its conversation broke off before a follow-up that was due. Run the case again."
    kept = {name: getattr(stored, name) for name in _KEPT}
    earlier = reworded(case, {check.key: check.text for check in old.checks})
    todays_key = {was: now for now, was in earlier.items()}
    kept["confirms"] = {todays_key.get(key, key): last_round for key, last_round in old.confirms.items()}
    return new.replace(run=info.run, follow_ups=list(map(mask, old.follow_ups)), **kept)


def _has_prompt(trial: Trial, case: Case) -> bool:
    asked = one_line(trial.transcript.prompt)
    return asked == one_line(mask(case.prompt)) or is_masked_copy(asked, one_line(case.prompt))
