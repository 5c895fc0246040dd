"""`replayer regrade`: a stored run's conversations against today's rubrics and judge, as a new run."""

import time
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from pytest_replayer.cases.model import Case
from pytest_replayer.redact import MASK, mask
from pytest_replayer.replay.trial import grade_conversation
from pytest_replayer.results.records import CaseResult, RunInfo, Summary, Trial
from pytest_replayer.results.store import Run
from pytest_replayer.text import one_line
from pytest_replayer.transcripts.model import Usage, answer_of
from pytest_replayer.transcripts.prepare import name_tools
from pytest_replayer.workflows.finish import write_reports
from pytest_replayer.workflows.outcomes import Outcomes
from pytest_replayer.workflows.project import Project
from pytest_replayer.workflows.start import needs_judge, new_info, no_judge_error

CASES_AT_ONCE = 16


def regrade(project: Project, old: Run) -> tuple[Run, Summary]:
    started, before = time.monotonic(), old.info()
    known = set(project.suite.ids())
    cases = [project.suite.load(case_id) for case_id in before.selected if case_id in known]
    if project.judge is None and (judged := [case for case in cases if needs_judge(case)]):
        raise no_judge_error(judged, len(judged), "--judge")
    today = new_info(project, before.agent, "check" if before.kind == "check" else "regrade")
    info = replace(
        before,
        run=today.run,
        started=today.started,
        kind=today.kind,
        sources=[old.id],
        selected=[case.id for case in cases],
        judge=today.judge,
        judge_hash=today.judge_hash,
    )
    outcomes = Outcomes(project, info)
    run = project.results.create(info)

    def one(case: Case) -> CaseResult:
        if result := outcomes.without_running(case):
            return result
        trials = [_regraded(project, case, trial, info) for trial in old.trials(case.id)]
        if not trials:
            reason = f"run {old.id} holds no conversation for it"
            return outcomes.bare(case, "skipped" if case.expired or case.draft else "error", reason)
        for trial in trials:
            run.save_trial(trial)
        # A resumed run still holds the broken trials that it repeated.
        kept = trials if trials[-1].error else outcomes.worth_keeping(case, trials)
        return outcomes.of_trials(case, kept or trials)

    # Threads only help while a judge is being waited for.
    pool = ThreadPoolExecutor(CASES_AT_ONCE if project.judge else 1)
    try:
        results = list(pool.map(one, cases))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    summary = outcomes.summary(results, time.monotonic() - started)
    write_reports(project, run, summary)
    return run, summary


def _regraded(project: Project, case: Case, old: Trial, info: RunInfo) -> Trial:
    stored = replace(old, run=info.run, judge_usage=Usage())
    if not answer_of(next(old.transcript.turns_backwards())) and old.error:
        return stored  # the agent broke off, and no judge can mend that
    if info.kind != "check" and one_line(old.transcript.prompt) != one_line(mask(case.prompt)):
        return replace(
            stored, error="the case's prompt has changed since this conversation. Run the case again."
        )
    transcript = replace(old.transcript, messages=name_tools(old.transcript.messages, project.settings.tools))
    new = grade_conversation(case, transcript, project.judge)
    if any(MASK in repr(message) for message in transcript.messages) and not old.error:
        # Code decided on the text before it was masked, and that text is gone.
        by_code = {check.key: check for check in old.checks if not check.judged}
        new.checks = [replace(by_code.get(check.key, check), line=check.line) for check in new.checks]
    kept = (
        "number",
        "started",
        "seconds",
        "agent_seconds",
        "agent",
        "conversation",
        "agent_usage",
        "follow_ups",
    )
    return replace(new, run=info.run, **{name: getattr(old, name) for name in kept})
