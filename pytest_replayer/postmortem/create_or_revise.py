"""From a conversation that went wrong to a postmortem, a draft case and issues."""

import datetime
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import digest
from pytest_replayer.base.locks import locked
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import write_record
from pytest_replayer.cases.model import today
from pytest_replayer.cases.suite import Suite, check_id
from pytest_replayer.issues.model import FoundIn
from pytest_replayer.issues.triage import Finding, Triaged, triage
from pytest_replayer.postmortem import template
from pytest_replayer.postmortem.analysis import CopiedCheckbox, Drafter
from pytest_replayer.postmortem.conversation import with_opening_joined
from pytest_replayer.postmortem.critique import Score, mean
from pytest_replayer.postmortem.draft import check_draft, expiry
from pytest_replayer.postmortem.facts import abridged, with_follow_ups_marked
from pytest_replayer.postmortem.placing import continues, find_place, fingerprint
from pytest_replayer.postmortem.root_cause import Remark, find_cause, said_in, stated
from pytest_replayer.postmortem.saving import PostmortemSaver
from pytest_replayer.postmortem.stored import Postmortem, PostmortemInputs, load_postmortem
from pytest_replayer.results.labels import load_labels
from pytest_replayer.results.records import AgentInfo, Trial
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import Source, ask_once, read_source
from pytest_replayer.transcripts.model import Transcript


@dataclass(kw_only=True)
class PostmortemResult:
    case_id: str
    workspace: str = ""
    score: float | None = None  # the mean, if all five are scored
    scores: list[Score] = field(default_factory=list)
    root_cause: str = ""
    check: str = ""  # how the draft fared against the first answer
    useless: bool = False  # the first answer would pass it
    issues: list[Triaged] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # they never quote the conversation


def run_postmortem(
    project: Project,
    source: Source,
    case_id: str,
    *,
    root_cause: str = "",
    report: str = "",
    report_url: str = "",
    reserved_issue_ids: Collection[str] = (),
) -> PostmortemResult:
    """`report` is what a person wrote about the conversation. Another conversation gets the id `ID-ws2`."""
    check_case_id(case_id)
    transcript = _conversation(project, source)
    inputs = PostmortemInputs(
        conversation=fingerprint(transcript.messages),
        messages=len(transcript.messages),
        workspace=mask(source.workspace),
        report=mask(report).strip(),
        report_url=mask(report_url),
    )
    _add_stored_case(project, source, inputs)
    if root_cause.strip():
        inputs.given = stated(mask(root_cause), "the person who ran the postmortem")

    def analysed(chosen: str, earlier: Postmortem | None) -> Postmortem | None:
        wanted = earlier.inputs.combined_with(inputs) if earlier else inputs
        if earlier and wanted == earlier.inputs and (earlier.analysis.model or not project.model):
            return None
        started = source.trial.started[:10] if source.trial else ""
        day = datetime.date.fromisoformat(started) if started else today()
        return _analyse(project, chosen, transcript, wanted, earlier, day)

    find = partial(find_place, project.settings.cases_dir, case_id, transcript, inputs.workspace)
    return _carry_out(project, find, analysed, reserved_issue_ids)


def conversation_for_prompt(
    project: Project, prompt: str, case_id: str, *, adds_cause: bool, tell: Callable[[str], None]
) -> Source:
    """Ask the agent, unless its last answer still waits for its postmortem or for the cause.

    An answer is slow to get and may never come again, so it is saved before anything else can fail.
    """
    project.model, project.issues.entries()
    path = project.results.folder / "asked" / f"{case_id}-{digest(prompt, project.settings.agent)}.json"
    if path.is_file():
        saved = read_source(project, str(path))
        _, record = find_place(
            project.settings.cases_dir, case_id, _conversation(project, saved), saved.workspace
        )
        if record is None or not record.finished or (adds_cause and not record.analysis.cause):
            tell(f"Using the agent's answer in {place(path)}. To ask again, delete that file.")
            return saved
    source = ask_once(project, prompt, "Postmortem")
    agent = AgentInfo(name=project.connection.name)
    write_record(
        path, Trial(case="", agent=agent, conversation=source.workspace, transcript=source.transcript)
    )
    tell(f"Saved the agent's answer in {place(path)}.")
    return source


def revise_postmortem(
    project: Project,
    case_id: str,
    correction: str,
    *,
    source: Source | None = None,
    reserved_issue_ids: Collection[str] = (),
) -> PostmortemResult:
    """Take in a person's later correction. Without `source`, the abridged copy of the conversation serves."""
    check_id(case_id)
    folder, correction = project.settings.cases_dir / case_id, mask(correction).strip()
    if load_postmortem(folder) is None:
        project.suite.case(case_id)
        warning = f"{case_id} was written by a person and not by a postmortem, so it is left as it is."
        return PostmortemResult(case_id=case_id, warnings=[warning])

    def analysed(_: str, earlier: Postmortem | None) -> Postmortem | None:
        assert earlier
        if correction in ("", *earlier.inputs.corrections[-1:]):
            return None
        inputs = earlier.inputs.replace(corrections=[*earlier.inputs.corrections, correction])
        transcript = earlier.transcript
        if source and continues(earlier.inputs, whole := _conversation(project, source)):
            transcript = whole
            inputs.conversation, inputs.messages = fingerprint(whole.messages), len(whole.messages)
        return _analyse(project, case_id, transcript, inputs, earlier, earlier.date)

    return _carry_out(project, lambda: (case_id, load_postmortem(folder)), analysed, reserved_issue_ids)


def triage_report(
    project: Project,
    title: str,
    *,
    report_url: str,
    workspace: str = "",
    description: str = "",
    issue_type: str = "UX",
    reserved_issue_ids: Collection[str] = (),
) -> Triaged:
    """An issue from a report's title alone."""
    finding = Finding(
        title=shorten(mask(title), 200),
        type=issue_type,
        description=description or f"A user reported: {title}",
        steps=["Reproduce what the report describes, find the part at fault and correct it."],
        verify="Ask the reporter to confirm the fix.",
    )
    source, reserved = FoundIn(ws=workspace, report=report_url), _taken(project, reserved_issue_ids)
    return triage(project.issues, [finding], source, project.model, reserved=reserved)[0]


def stored_score(project: Project, case_id: str) -> float | None:
    """The mean score of a case's postmortem, if it has one."""
    record = load_postmortem(project.settings.cases_dir / case_id) if case_id in project.suite.ids() else None
    return mean(record.analysis.scores) if record else None


def check_case_id(case_id: str) -> None:
    check_id(case_id)
    if case_id.lower().endswith((".yaml", ".yml", ".py")):
        raise ReplayerError(f"`{case_id}` could be one of the suite's own files. Choose another case id.")


def _carry_out(
    project: Project,
    find: Callable[[], tuple[str, Postmortem | None]],
    analysed: Callable[[str, Postmortem | None], Postmortem | None],
    reserved: Collection[str],
) -> PostmortemResult:
    """`find` gives the id and what is stored under it; `analysed`, a record to replace that, if any."""
    project.issues.entries()  # a damaged registry stops us before anything is spent or written
    case_id, seen = find()
    record = analysed(case_id, seen)  # slow with a model, so outside the lock
    with locked(project.settings.cases_dir):
        case_id, earlier = find()
        if earlier != seen:
            record = analysed(case_id, earlier)
        suite, warnings = Suite(project.settings), []
        if earlier and record and _approved(suite, case_id):
            record = None
            warnings.append(f"{case_id} is approved, so nothing was revised. Edit its expected.md yourself.")
        current = record.replace(case=case_id) if record else earlier
        assert current
        filing = PostmortemSaver(current, project.settings, project.issues)
        if record:
            filing.begin()
        if current.finished:
            filing.restore_missing()
            tied = [*current.links.values(), *(i for box in current.analysis.boxes for i in box.issues)]
            known = {project.issues.get(i).id: None for i in tied if i in project.issues.entries()}
            issues = [Triaged(project.issues.get(issue_id), "unchanged") for issue_id in known]
        else:
            issues = filing.finish(project.model, _taken(project, reserved))
    project.suite = Suite(project.settings)  # the old one has read the registry without this case
    case = project.suite.load(case_id)
    lacks = {"root cause": case.root_cause, "prompt": case.prompt.strip(), "checkbox": case.checkboxes}
    if case.gaps:
        missing = " and no ".join(name for name, present in lacks.items() if not present)
        warnings.append(
            f"The draft has no {missing}, so it cannot run or be approved until a person adds that."
            + " Run this again with `--root-cause TEXT`."
            * (not case.root_cause and not current.inputs.report_url)
        )
    return PostmortemResult(
        case_id=case_id,
        workspace=current.inputs.workspace,
        score=mean(current.analysis.scores),
        scores=current.analysis.scores,
        root_cause=cause.text if (cause := current.analysis.cause) else case.root_cause,
        check=current.check,
        useless=current.useless,
        issues=issues,
        written=list(dict.fromkeys(filing.written)),
        warnings=[*warnings, *filing.warnings, *template.notes(current)],
    )


def _approved(suite: Suite, case_id: str) -> bool:
    case = suite.load(case_id)
    return not case.draft and (not case.problems or "approved_by" in case.extra)


def _analyse(
    project: Project,
    case_id: str,
    transcript: Transcript,
    inputs: PostmortemInputs,
    earlier: Postmortem | None,
    day: datetime.date,
) -> Postmortem:
    if earlier and _approved(Suite(project.settings), case_id):
        return earlier  # the caller refuses the revision, so no model need be asked
    first = transcript.rounds()[0]
    answers = f"{first.answer}\n{transcript.answer}"
    said = [*said_in(transcript), Remark(inputs.report, "the report", answers)]
    later = [Remark(text, "a later correction", answers) for text in inputs.corrections]
    corrected = find_cause(later, project.model)
    cause = corrected or inputs.given or find_cause(said, project.model)
    analysis = Drafter(transcript, cause, [*said, *later], project.settings).analyse(
        project.model, inputs.missed
    )
    if later and not find_cause(later[-1:], None) and (not earlier or cause == earlier.analysis.cause):
        analysis.notes.append(
            'The correction gives no new root cause. To give one, write "The root cause is …".'
        )
    record = Postmortem(
        case=case_id,
        date=earlier.date if earlier else today(),
        expires=earlier.expires
        if earlier
        else inputs.expires or expiry(transcript.prompt, day, project.settings.retention_days),
        inputs=inputs,
        analysis=analysis,
        links=dict(earlier.links) if earlier else {},
        written={name: list(hashes) for name, hashes in earlier.written.items()} if earlier else {},
        transcript=abridged(transcript),
    )
    record.check, record.useless = check_draft(record, first, project.judge)
    return record


def _conversation(project: Project, source: Source) -> Transcript:
    if source.trial and source.trial.error:
        raise ReplayerError(
            f"this trial is an error, which says nothing about the agent: {source.trial.error} Run it again."
        )
    return with_opening_joined(with_follow_ups_marked(source.transcript, project.settings))


def _add_stored_case(project: Project, source: Source, inputs: PostmortemInputs) -> None:
    """A stored trial ran a case whose root cause and checkboxes are a person's."""
    if source.trial is None or source.trial.case not in project.suite.ids():
        return
    case = project.suite.load(source.trial.case)
    if case.root_cause:
        inputs.given = stated(mask(case.root_cause), f"case {case.id}", of_case=True)
    trial, labels = source.trial, load_labels(project.settings.cases_dir)
    overruled = {label.checkbox_id for label in labels if label.false_miss}
    misses = {
        check.key: check.first_miss
        for check in trial.checks
        if (trial.run, trial.case, trial.number, check.key) not in overruled
    }
    inputs.missed = [
        CopiedCheckbox(box, miss.reason) for box in case.checkboxes if (miss := misses.get(box.key))
    ]
    # A trial that missed nothing gets the whole rubric, which then shows the draft to be useless.
    inputs.missed = inputs.missed or [
        CopiedCheckbox(box, None) for box in case.checkboxes if box.key in misses
    ]
    inputs.tags, inputs.expires = case.tags, case.expires


def _taken(project: Project, reserved: Collection[str]) -> set[str]:
    """A case may still name an issue whose entry was deleted."""
    suite = Suite(project.settings)
    cases = (suite.load(case_id, patterns=False) for case_id in suite.ids())
    return {*reserved, *(issue for case in cases for box in case.checkboxes for issue in box.issues)}
