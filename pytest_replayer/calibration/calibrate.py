"""Recording what a person decided about a checkbox, and measuring a judge against such labels."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import InputError, ReplayerError, place
from pytest_replayer.base.files import all_or_none, locked
from pytest_replayer.base.masking import conversation, mask
from pytest_replayer.base.text import count, fold
from pytest_replayer.base.threads import together
from pytest_replayer.calibration.agreement import Agreement, agreement
from pytest_replayer.cases.model import Case
from pytest_replayer.checks.check import Check
from pytest_replayer.checks.verdict import Status, Verdict, worst_first
from pytest_replayer.judging.code import CodeJudge
from pytest_replayer.llm import JUDGE_KINDS
from pytest_replayer.results import labels
from pytest_replayer.results.labels import Exhibit, HumanVerdict, Label
from pytest_replayer.results.records import CheckResult, Trial
from pytest_replayer.results.store import now
from pytest_replayer.run.project import Project
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Transcript, Usage


@dataclass(kw_only=True)
class LabelledVerdict:
    """A label beside a judge's verdict."""

    case: str
    checkbox: str
    run: str
    trial: int
    unaided: bool
    label: HumanVerdict
    by: str
    label_reason: str
    verdict: Status
    reason: str


@dataclass(kw_only=True)
class JudgeReport:
    judge: str
    agreement: Agreement
    disagreements: list[LabelledVerdict]
    undecided: list[LabelledVerdict]


@dataclass(kw_only=True)
class Calibration:
    afresh: bool  # the judge was asked again; otherwise these are the verdicts that the trials recorded
    judges: list[JudgeReport]
    decided_by_code: int  # labels that say nothing about a judge
    usage: Usage


def find_checkbox(trial: Trial, name: str) -> CheckResult:
    """A checkbox by its number, its text or a part of its text."""
    if name.isdecimal() and 1 <= int(name) <= len(trial.checks):
        return trial.checks[int(name) - 1]
    found = [check for check in trial.checks if fold(name) == fold(check.text)]
    if not found and fold(name) and not name.isdecimal():
        found = [check for check in trial.checks if fold(name) in fold(check.text)]
    if len(found) == 1:
        return found[0]
    listed = "".join(f"\n  {n}. {check.text} ({check.status})" for n, check in enumerate(trial.checks, 1))
    named = count(len(found), "checkbox", "checkboxes")
    raise ReplayerError(f"`{name}` names {named} of {trial.case}. Give its number:{listed}")


def record_label(
    project: Project,
    trial: Trial,
    result: CheckResult,
    decision: HumanVerdict,
    *,
    by: str,
    reason: str,
    unaided: bool,
) -> tuple[Label, Label | None]:
    """The new label, and the one that it replaces."""
    cases_dir = project.settings.cases_dir
    labels.load_labels(cases_dir)  # a damaged file stops us before anything is written
    rounds = trial.transcript.rounds()
    unaided = unaided and len(rounds) > 1
    transcript = rounds[0] if unaided else trial.transcript
    verdict = _first_verdict(result) if unaided else Verdict(result.status, reason=result.reason)
    label = Label(
        case=trial.case,
        checkbox=mask(result.text),
        label=decision,
        by=mask(by.strip()),
        reason=mask(reason),
        at=now(),
        run=trial.run,
        trial=trial.number,
        key=result.key,
        unaided=unaided,
        verdict=verdict.status,
        verdict_reason=mask(verdict.reason),
        judge=trial.judge if result.judged else "",
    )
    case = project.suite.load(trial.case)
    box = next((box for box in case.checkboxes if box.key == result.key), None)
    exhibit = None
    if box and box.judged:
        code = CodeJudge(transcript)
        if any(code.decide(check).status != "met" for check in box.checks if not check.by_judge):
            label.judge = ""
        else:
            label.checks = [mask(str(check)) for check in box.checks if check.by_judge]
            exhibit = _exhibit(case, transcript)
    with locked(cases_dir), all_or_none():
        if exhibit:
            label.exhibit = labels.save_exhibit(cases_dir, exhibit)
        return label, labels.save_label(cases_dir, label)


def _first_verdict(result: CheckResult) -> Verdict:
    if result.round == 0:
        return Verdict("met", reason=result.reason)
    if result.first_miss and not (result.retracted or result.forbidden):
        return Verdict("not_met", reason=result.first_miss.reason)
    return Verdict("unknown", reason="the trial does not record a verdict on the first answer")


def _exhibit(case: Case, transcript: Transcript) -> Exhibit:
    """This goes into git, so what no judge reads stays out."""
    messages = [
        replace(message, thinking="", text="" if message.subagent else message.text)
        for message in transcript.messages
        if message.role != "system"
    ]
    return Exhibit(
        root_cause=mask(case.root_cause),
        evidence_chain=mask(case.evidence_chain),
        transcript=Transcript(masked(messages), transcript.shows_calls),
    )


def calibrate(project: Project, *, afresh: bool) -> Calibration:
    """The labels against the verdicts stored with them, or, `afresh`, against the project's judge."""
    cases_dir = project.settings.cases_dir
    every = labels.load_labels(cases_dir)
    judged = [label for label in every if label.judge or label.checks]
    if not judged:
        raise ReplayerError(
            f"{place(cases_dir / labels.FILE)} has no label on a checkbox that a judge decides. "
            "Add some with `replayer label`."
        )
    if afresh:
        verdicts = _ask_again(project, judged)
    else:
        verdicts = [Verdict(label.verdict, reason=label.verdict_reason) for label in judged]
    by_judge: dict[str, list[LabelledVerdict]] = defaultdict(list)
    for label, verdict in zip(judged, verdicts, strict=True):
        name = project.judge.name if afresh and project.judge else label.judge
        by_judge[name].append(_compare(label, verdict))
    return Calibration(
        afresh=afresh,
        judges=[_report(name, compared) for name, compared in sorted(by_judge.items())],
        decided_by_code=len(every) - len(judged),
        usage=sum((verdict.usage for verdict in verdicts), Usage()),
    )


def _ask_again(project: Project, judged: list[Label]) -> list[Verdict]:
    judge = project.judge
    if judge is None:
        raise ReplayerError(f"`--judge` is empty. Write {JUDGE_KINDS}.")
    changed = "its checkbox had changed when it was labelled, so it cannot be asked"
    verdicts = [Verdict("unknown", reason=changed)] * len(judged)
    together_in: dict[str, list[int]] = defaultdict(list)
    for index, label in enumerate(judged):
        if label.exhibit and label.checks:
            together_in[label.exhibit].append(index)
    exhibits = {name: labels.load_exhibit(project.settings.cases_dir, name) for name in together_in}

    @conversation()
    def ask(exhibit: Exhibit, indexes: list[int]) -> None:
        case = Case("", Path(), root_cause=exhibit.root_cause, evidence_chain=exhibit.evidence_chain)
        transcript = replace(exhibit.transcript, messages=masked(exhibit.transcript.messages))
        checks = [_read_check(project, line) for index in indexes for line in judged[index].checks]
        answers = iter(judge.decide(case, transcript, checks, fresh=True))
        for index in indexes:
            own = [next(answers) for _ in judged[index].checks]
            worst = min(own, key=worst_first)
            verdicts[index] = replace(worst, usage=sum((verdict.usage for verdict in own), Usage()))

    together([partial(ask, exhibits[name], indexes) for name, indexes in together_in.items()], limit=8)
    return verdicts


def _read_check(project: Project, line: str) -> Check:
    """One of a label's `checks`, which are kept as a rubric has them."""
    keys = project.suite.keys
    with suppress(ValueError):
        keyed = keys.split(line)
        if keyed and keyed[0] in keys.checks and (check := keys.read_check(*keyed)).by_judge:
            return check
    problem = f"`{line}` is not a line for the judge. Start it with `judge:` or `never judge:`."
    raise InputError(project.settings.cases_dir / labels.FILE, None, problem)


def _compare(label: Label, verdict: Verdict) -> LabelledVerdict:
    return LabelledVerdict(
        case=label.case,
        checkbox=label.checkbox,
        run=label.run,
        trial=label.trial,
        unaided=label.unaided,
        label=label.label,
        by=label.by,
        label_reason=label.reason,
        verdict=verdict.status,
        reason=verdict.reason,
    )


def _report(judge: str, compared: list[LabelledVerdict]) -> JudgeReport:
    return JudgeReport(
        judge=judge,
        agreement=agreement((one.label == "met", one.verdict) for one in compared),
        disagreements=[one for one in compared if {one.verdict, one.label} == {"met", "not_met"}],
        undecided=[one for one in compared if one.verdict in ("unknown", "error")],
    )
