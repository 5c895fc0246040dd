"""Masking what was recorded before a secret was known: by an earlier turn, or by an earlier release."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import conversation, mask, mask_data
from pytest_replayer.base.secrets.known import KnownValues
from pytest_replayer.results.records import CaseResult, CheckResult, Summary, Trial, Unrecorded
from pytest_replayer.results.store import Run
from pytest_replayer.results.why import Why
from pytest_replayer.transcripts.masked import masked

Result = TypeVar("Result", bound=CheckResult)

_NO_EVIDENCE = "its evidence is left out, since it may hold a secret"
_CUT_WORD = re.compile(r"(?<![!-~])[!-~]*+…[!-~]*")


def masked_trial(trial: Trial) -> Trial:
    """The trial as today's masks leave it: itself, if they find nothing more in its messages."""
    messages = masked(trial.transcript.messages)
    if messages == trial.transcript.messages:
        return trial
    return trial.replace(
        transcript=replace(trial.transcript, messages=messages),
        checks=list(map(without_quotes, trial.checks)),
        follow_ups=list(map(mask, trial.follow_ups)),
        notes=list(map(mask_remark, trial.notes)),
        error=mask_remark(trial.error),
        unrecorded=masked_requests(trial.unrecorded),
    )


def masked_case(case: CaseResult) -> CaseResult:
    """A case's result, once `masked_trial` has found more in its shown trial."""
    return case.replace(
        checks=list(map(without_quotes, case.checks)),
        notes=list(map(mask_remark, case.notes)),
        reason=mask_remark(case.reason),
        root_cause=mask(case.root_cause),
        unrecorded=list(map(mask_remark, case.unrecorded)),
        why=case.why and _without_arguments(case.why),
    )


def _without_arguments(why: Why) -> Why:
    """Arguments were cut, so a secret in them may no longer be found."""
    if why.path is None:
        return why
    rows = [replace(row, tool=mask(row.tool), was="", now="", detail="") for row in why.path.rows]
    tools = list(map(mask, why.path.varying_tools))
    return replace(why, path=replace(why.path, rows=rows, varying_tools=tools))


def masked_requests(requests: list[Unrecorded]) -> list[Unrecorded]:
    return [replace(each, request=mask_remark(each.request)) for each in requests]


def masked_summary(run: Run) -> Summary:
    """The run's summary, for quoting the cases that did not pass, and the requests that were not recorded."""
    summary = run.summary()
    for index, case in enumerate(summary.cases):
        if case.shown_trial and (case.outcome != "passed" or case.unrecorded):
            with conversation(), suppress(ReplayerError):  # a summary may travel without its trials
                trial = run.trial(case.id, case.shown_trial)
                if masked_trial(trial) is not trial:
                    summary.cases[index] = masked_case(case)
    return summary


def mask_stored_trials(run: Run) -> None:
    """Rewrite those in which today's masks find more, so that a run which goes on reports none of it."""
    for case in run.case_ids():
        mask_trials_of(run, case)


def mask_trials_of(run: Run, case: str, known: KnownValues | None = None) -> bool:
    """Rewrites the case's trials in which there is more to hide. Says if there were any."""
    has_changed = False
    with conversation(known), suppress(ReplayerError):  # a damaged trial is its own case's error
        for trial in chain(run.trials(case), run.trials(case, control=True)):
            if (safe := masked_trial(trial)) is not trial:
                run.replace_trial(safe)
                has_changed = True
    return has_changed


def without_quotes(result: Result) -> Result:
    """The result without its evidence, in which a secret may be cut or folded, and with the rest masked."""
    reason = mask_remark(result.reason) or (_NO_EVIDENCE if result.evidence else "")
    if miss := result.first_miss:
        line, parts = mask(miss.check), miss.parts
        if line != miss.check or (parts and mask_data(parts.arguments) != parts.arguments):
            parts = None
        grounds, instead = mask_remark(miss.reason), mask_remark(miss.instead)
        miss = replace(miss, check=line, reason=grounds, instead=instead, parts=parts)
    return replace(result, text=mask(result.text), evidence="", reason=reason, first_miss=miss)


def mask_remark(text: str) -> str:
    """A text that may quote the conversation. A word that was cut could be the start of a secret."""
    return _CUT_WORD.sub("…", mask(text))
