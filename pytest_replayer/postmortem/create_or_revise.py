"""Creating a postmortem with its draft case and issues, or revising them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.files import all_or_none, locked
from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.masking import learn, mask
from pytest_replayer.cases.model import Case, today
from pytest_replayer.cases.suite import Suite, check_id
from pytest_replayer.issues.triage import Triaged
from pytest_replayer.postmortem.abridged import abridged
from pytest_replayer.postmortem.analysis import Drafter
from pytest_replayer.postmortem.conversation import conversation_of
from pytest_replayer.postmortem.draft import expiry, notes_on_draft, what_is_proved
from pytest_replayer.postmortem.find_cause import picked_cause, suggested_cause
from pytest_replayer.postmortem.harness import asked_at, with_time, without_harness
from pytest_replayer.postmortem.root_cause import Cause, Remark, remarks_in, stated
from pytest_replayer.postmortem.saving import PostmortemSaver
from pytest_replayer.postmortem.scores import Score, mean
from pytest_replayer.postmortem.stored import (
    Postmortem,
    PostmortemInputs,
    find_postmortem,
    fingerprint,
    load_postmortem,
    masked_cause,
)
from pytest_replayer.postmortem.trial_scorer import sources_of
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import Source
from pytest_replayer.transcripts.model import Transcript


@dataclass(kw_only=True)
class PostmortemResult:
    case_id: str
    workspace: str = ""
    score: float | None = None  # the mean, if all five are scored
    scores: list[Score] = field(default_factory=list)
    root_cause: str = ""
    is_suggested: bool = False  # no person has confirmed the root cause yet
    language: Language = "en"  # of the postmortem's texts
    check: str = ""  # how the draft fared against the first answer and a right one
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
    learn([report, root_cause])
    source = conversation_of(source, project.settings)
    transcript = source.transcript
    inputs = PostmortemInputs(
        conversation=fingerprint(transcript.messages),
        messages=len(transcript.messages),
        workspace=mask(source.workspace),
        report=mask(report).strip(),
        report_url=mask(report_url),
    )
    say = _phrases_for(transcript, project)
    if source.trial and source.trial.case in project.suite.ids():
        case = project.suite.load(source.trial.case)
        inputs.add_case(case, source.trial, project.settings.cases_dir, say)
        inputs.sources = [mask(tool) for tool in sources_of(case)]
    if root_cause.strip():
        inputs.given = stated(mask(root_cause), say("draft_from_option"))

    def analysed(earlier: Postmortem | None) -> Postmortem | None:
        wanted = earlier.inputs.masked().combined_with(inputs) if earlier else inputs
        if earlier and wanted == earlier.inputs and (earlier.analysis.model or not project.model):
            return None
        started = source.trial.started[:10] if source.trial else ""
        day = date.fromisoformat(started) if started else today()
        return _analyse(project, transcript, wanted, earlier, day)

    find = partial(find_postmortem, project.settings.cases_dir, case_id, source)
    return _carry_out(project, find, analysed, reserved_issue_ids)


def revise_postmortem(
    project: Project,
    case_id: str,
    correction: str,
    *,
    source: Source | None = None,
    reserved_issue_ids: Collection[str] = (),
) -> PostmortemResult:
    """`correction` is the root cause as a person now states it.

    Without `source`, the abridged copy of the conversation serves.
    """
    check_id(case_id)
    learn([correction])
    source = source and conversation_of(source, project.settings)
    folder = project.settings.cases_dir / case_id
    if load_postmortem(folder) is None:
        language = project.settings.language_for(
            project.suite.case(case_id).prompt
        )  # raises if there is none
        warning = Phrases("postmortem", language)("draft_hand_written", case=case_id)
        return PostmortemResult(case_id=case_id, language=language, warnings=[warning])

    def analysed(earlier: Postmortem | None) -> Postmortem | None:
        assert earlier
        whole = source if source and earlier.is_continued_by(source) else None
        transcript = (whole or Source(earlier.transcript)).transcript  # first, since it may show secrets
        inputs, said = earlier.inputs.masked(), mask(correction).strip()
        if not said or (inputs.corrected and inputs.corrected.text == said):
            return None
        inputs.corrections.append(said)
        inputs.corrected = stated(said, _phrases_for(transcript, project)("draft_from_correction"))
        if whole:
            inputs.conversation, inputs.messages = fingerprint(transcript.messages), len(transcript.messages)
        return _analyse(project, transcript, inputs, earlier, earlier.date)

    return _carry_out(project, lambda: (case_id, load_postmortem(folder)), analysed, reserved_issue_ids)


def redrafted(project: Project, earlier: Postmortem, cause: Cause) -> Postmortem:
    """The postmortem with that cause. A model that it did not have may not add to what was reviewed."""
    inputs = earlier.inputs.masked().replace(corrected=cause)
    had_model = bool(earlier.analysis.model)
    new = _drafted(project, earlier.transcript, inputs, earlier, earlier.date, with_model=had_model)
    return new.replace(case=earlier.case)


def check_case_id(case_id: str) -> None:
    check_id(case_id)
    if case_id.lower().endswith((".yaml", ".yml", ".py")):
        raise ReplayerError(f"`{case_id}` could be one of the suite's own files. Choose another case id.")


def _carry_out(
    project: Project,
    find: Callable[[], tuple[str, Postmortem | None]],
    analysed: Callable[[Postmortem | None], Postmortem | None],
    reserved: Collection[str],
) -> PostmortemResult:
    """`find` gives the id and what is stored under it; `analysed`, a postmortem to replace that, if any."""
    project.issues.entries()  # a damaged registry stops us before anything is spent or written
    _, seen = find()
    new = analysed(seen)  # slow with a model, so outside the lock
    with locked(project.settings.cases_dir):
        case_id, earlier = find()
        if earlier != seen:
            new = analysed(earlier)
        warnings = []
        if earlier and new and _is_approved(project, case_id):
            new = None
            warnings.append(earlier.say("draft_approved", case=case_id))
        postmortem = new.replace(case=case_id) if new else earlier
        assert postmortem
        saver = PostmortemSaver(postmortem, project)
        with locked(project.issues.folder), all_or_none():
            if new:
                saver.begin()
            issues = saver.finish(reserved)
    project.suite = Suite(project.settings)  # the old one has read the registry without this case
    case, cause = project.suite.load(case_id), postmortem.analysis.cause
    if case.gaps:
        warnings.append(_gaps_warning(case, postmortem))
    return PostmortemResult(
        case_id=case_id,
        workspace=postmortem.inputs.workspace,
        score=mean(postmortem.analysis.scores),
        scores=postmortem.analysis.scores,
        root_cause=cause.text if cause else case.root_cause,
        is_suggested=bool(cause and cause.suggested),
        language=postmortem.analysis.language,
        check=postmortem.check,
        useless=postmortem.useless,
        issues=issues,
        written=list(dict.fromkeys(saver.written)),
        warnings=[*warnings, *saver.warnings, *notes_on_draft(postmortem)],
    )


def _gaps_warning(case: Case, postmortem: Postmortem) -> str:
    say = postmortem.say
    parts = {"cause": case.root_cause, "prompt": case.prompt.strip(), "checkbox": case.checkboxes}
    missing = [say(f"draft_lacks_{name}") for name, present in parts.items() if not present]
    warning = say("draft_lacks", parts=say("draft_lacks_and").join(missing))
    if not case.root_cause and not postmortem.inputs.report_url:  # on GitHub, the bot says how
        warning += say("draft_give_cause")
    return warning


def _phrases_for(transcript: Transcript, project: Project) -> Phrases:
    """A harness's English must not outweigh a short prompt in Chinese."""
    return Phrases("postmortem", project.settings.language_for(without_harness(transcript).prompt))


def _is_approved(project: Project, case_id: str) -> bool:
    case = Suite(project.settings).load(case_id)  # as it is now, whatever the project has read
    return not case.draft and (not case.problems or "approved_by" in case.extra)


def _analyse(
    project: Project, transcript: Transcript, inputs: PostmortemInputs, earlier: Postmortem | None, day: date
) -> Postmortem:
    """A postmortem that gets its case's id when it is saved. `day` is that of the conversation."""
    if earlier and _is_approved(project, earlier.case):
        return earlier  # the caller refuses the revision, so no model need be asked
    return _drafted(project, transcript, inputs, earlier, day, with_model=True)


def _drafted(
    project: Project,
    whole: Transcript,
    inputs: PostmortemInputs,
    earlier: Postmortem | None,
    day: date,
    *,
    with_model: bool,
) -> Postmortem:
    model, judge = (project.model, project.judge) if with_model else (None, None)
    say = _phrases_for(whole, project)
    # A stored trial's prompt is its case's, and was not asked at the time of the incident.
    time = "" if inputs.missed else asked_at(whole) or (earlier.asked_at if earlier else "")
    transcript = with_time(without_harness(whole), time, say)
    first_answer = transcript.rounds()[0].last_words
    answers = "\n".join(dict.fromkeys((first_answer, transcript.answer)))
    remarks = [
        *remarks_in(transcript, say("draft_from_conversation")),
        Remark(inputs.report, say("draft_from_report"), answers),
        *(Remark(text, say("draft_from_correction"), answers) for text in inputs.corrections),
    ]
    cause = inputs.corrected or _cause_of_comment(inputs, earlier) or inputs.given
    if cause is None and model:
        cause = picked_cause(remarks, first_answer, model, project.settings.judge_max_chars)
    elif cause is None:
        cause = _unless_known(suggested_cause(remarks, first_answer), earlier)
    drafter = Drafter(transcript, cause, remarks, project.settings)
    analysis = drafter.analyse(model, judge, inputs.missed, inputs.sources)
    new = Postmortem(
        case="", date=today(), inputs=inputs, analysis=analysis, transcript=abridged(whole), asked_at=time
    )
    if earlier:
        new.date, new.expires = earlier.date, earlier.expires
        new.links, new.written = earlier.links, earlier.written
        new.left_in_draft = earlier.in_draft
    else:
        new.expires = inputs.expires or expiry(transcript.prompt, day, project.settings.retention_days)
    new.check, new.useless = what_is_proved(analysis)
    return new


def _unless_known(suggested: Cause | None, earlier: Postmortem | None) -> Cause | None:
    """A rerun with no model must not lose the cause that a model or an earlier release had found."""
    known = masked_cause(earlier.analysis.cause) if earlier else None
    if known and not known.suggested and (not suggested or suggested.core in known.text):
        return known
    return suggested


def _cause_of_comment(inputs: PostmortemInputs, earlier: Postmortem | None) -> Cause | None:
    """The cause that an earlier release found in a correction, which was then a whole comment."""
    cause = earlier.analysis.cause if earlier and inputs.corrections else None
    return (
        masked_cause(cause) if cause and cause.where == "a later correction" and not cause.suggested else None
    )
