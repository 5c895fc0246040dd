"""One agent's evidence from `results/`. Each conversation counts once, as it was last graded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

from pytest_replayer.base.files import digest
from pytest_replayer.cases.suite import Suite
from pytest_replayer.patterns.conclusions import conclusions_of
from pytest_replayer.patterns.evidence import Evidence
from pytest_replayer.patterns.filing import leading, made_red
from pytest_replayer.patterns.records import ApprovedPatterns
from pytest_replayer.patterns.signature import Deviation, deviations, is_injected
from pytest_replayer.results.labels import load_labels
from pytest_replayer.results.records import CaseResult, RunInfo, Trial
from pytest_replayer.results.store import Run

# Why a trial is no evidence.
PASSED = "passed"
ERROR = "ended in an error"
INJECTED = "had an injected fault"
UNRECORDED = "asked what their snapshot lacks"
UNPLANNED = "were run only to weigh a miss"
FALSE_MISS = "labelled false"
REPEAT = "repeated a stored conversation"
_NOT_MEASURED = ERROR, INJECTED, UNRECORDED, UNPLANNED

Runs = list[tuple[Run, RunInfo]]
Measured = dict[str, list[str]]  # per run, the case of each trial that passed or is evidence


@dataclass
class CollectedEvidence:
    evidence: list[Evidence]  # oldest first
    left_out: dict[str, int]  # trials, by why
    measured: Measured
    tags: dict[str, list[str]]  # of each case that has evidence, as it is today


@dataclass
class _StoredConversation:
    run: str
    case: str
    number: int
    id: str
    outcome: Evidence | str = ERROR  # or why it is left out
    false_misses: set[str] = field(default_factory=set)


def collect(runs: Runs, suite: Suite, baseline: ApprovedPatterns | None = None) -> CollectedEvidence:
    """The evidence in one agent's runs, which may come in any order."""
    false_misses = defaultdict(set)
    for label in load_labels(suite.folder):
        if label.false_miss:
            false_misses[label.run, label.case, label.trial].add(label.key)
    reader = _TrialReader(suite, baseline)
    conversations: dict[tuple[str, str], _StoredConversation] = {}
    repeats = 0
    for run, trial, found in _stored_trials(runs):
        conversation = conversations.setdefault((found.id, found.case), found)
        if conversation is not found:
            repeats += 1
        conversation.false_misses.update(false_misses.get((run.id, conversation.case, trial.number), ()))
        # A broken regrade leaves the earlier grading standing.
        if not trial.is_broken or (conversation.outcome == ERROR and standing_deviations(trial)):
            conversation.outcome = reader.outcome(run, trial, conversation)
    outcomes = [each.outcome for each in conversations.values()]
    evidence = sorted((each for each in outcomes if isinstance(each, Evidence)), key=lambda each: each.run)
    left_out = {why: outcomes.count(why) for why in (PASSED, *_NOT_MEASURED, FALSE_MISS)}
    left_out[REPEAT] = repeats
    measured: Measured = {}
    for each in conversations.values():
        if each.outcome not in _NOT_MEASURED:
            measured.setdefault(each.run, []).append(each.case)
    left_out = {why: trials for why, trials in left_out.items() if trials}
    tags = {each.case: reader.load_case(each.case).tags for each in evidence}
    return CollectedEvidence(evidence, left_out, measured, tags)


def standing_deviations(trial: Trial) -> list[Deviation]:
    """Of a broken trial, only what is forbidden stands."""
    if not trial.is_broken:
        return deviations(trial)
    forbidden = {check.key for check in trial.checks if check.forbidden}
    return [each for each in deviations(trial) if each.failure.key in forbidden] if forbidden else []


def lacked_a_reply(trial: Trial) -> bool:
    """A known or mended miss is no error, and yet a request that was not recorded may be its cause."""
    return bool(trial.unrecorded) and not any(check.forbidden for check in trial.checks)


def _stored_trials(runs: Runs) -> Iterator[tuple[Run, Trial, _StoredConversation]]:
    """Each trial, oldest first, with the conversation that it grades."""
    infos = {run.id: info for run, info in runs}
    checked = {case for run, info in runs if info.kind == "check" for case in run.case_ids()}
    by_content: dict[tuple[str, str], str] = {}
    for run, info in sorted(runs, key=lambda pair: pair[0].id):
        for case in run.case_ids():
            origin = _origin(infos, run.id, case)
            for trial in run.trials(case):
                id = digest(origin, case, trial.number)
                # An agent may say the same twice, so only a checked file goes by content.
                if info.kind == "check":
                    content = _content(trial)
                    id = by_content.get((content, case), content)
                elif case in checked:
                    by_content[_content(trial), case] = id
                yield run, trial, _StoredConversation(origin, case, trial.number, id)


def _origin(infos: dict[str, RunInfo], run_id: str, case: str) -> str:
    """The run in which the case's conversations took place, even if its folder is gone."""
    while run_id in infos:
        sources = infos[run_id].sources
        if len(sources) > 1:  # shards, of which one played the case
            sources = [source for source in sources if source in infos and case in infos[source].selected]
        if not sources or sources[0] >= run_id:
            break
        run_id = sources[0]
    return run_id


def _content(trial: Trial) -> str:
    """A hash of what was said, less a workspace's later turns and the tools' names, which may change."""
    transcript = trial.transcript.rounds()[0] if trial.conversation else trial.transcript
    said = [(m.role, m.text, [(c.arguments, c.result) for c in m.calls]) for m in transcript.messages]
    return digest(trial.conversation, said)


def _decided_cases(run: Run) -> dict[str, CaseResult]:
    return {case.id: case for case in run.summary().cases} if run.finished else {}


class _TrialReader:
    def __init__(self, suite: Suite, baseline: ApprovedPatterns | None) -> None:
        self.load_case = cache(suite.load)
        self._decided_cases = lru_cache(maxsize=1)(_decided_cases)  # trials come run by run
        patterns = baseline.patterns if baseline else []
        self._approved = {member.identity: member for pattern in patterns for member in pattern.members}

    def outcome(self, run: Run, trial: Trial, conversation: _StoredConversation) -> Evidence | str:
        """The trial as evidence, or why it is left out."""
        if is_injected(trial.tags):
            return INJECTED
        # Such a trial stops early if it misses, and one fault buys dozens. What is forbidden counts anywhere.
        if trial.purpose != "planned" and not any(check.forbidden for check in trial.checks):
            return UNPLANNED
        found = standing_deviations(trial)
        if not found:
            return PASSED
        if lacked_a_reply(trial):
            return UNRECORDED
        found = [each for each in found if each.failure.key not in conversation.false_misses]
        if not found:
            return FALSE_MISS
        today = self.load_case(conversation.case)
        if is_injected(today.tags):
            return INJECTED
        result = self._decided_cases(run).get(conversation.case)
        lead = self._as_approved(found, conversation) or leading(found, result)
        failures = [lead.failure, *(each.failure for each in found if each is not lead)]
        concluded, after_help = conclusions_of(trial)
        checkbox = next((box for box in today.checkboxes if box.key == lead.failure.key), None)
        return Evidence(
            run=f"{conversation.run}/{conversation.case}/{conversation.number}",
            case=conversation.case,
            conversation=conversation.id,
            graded_in=run.id,
            rubric=trial.rubric_hash,
            replayable=checkbox is not None and not (today.problems or today.gaps or today.expired),
            verdict="mended" if all(failure.mended for failure in failures) else "missed",
            signature=lead.signature,
            failures=failures,
            made_red=[each.failure.key for each in made_red(found, result)],
            issues=checkbox.issues if checkbox else [],
            concluded=concluded,
            concluded_after_help=after_help,
        ).sealed()

    def _as_approved(self, found: list[Deviation], conversation: _StoredConversation) -> Deviation | None:
        """The miss under which a person approved the run. It stays there, whatever the gate says later."""
        if (member := self._approved.get((conversation.id, conversation.case))) is None:
            return None
        approved = member.signature, member.checkbox
        return next((each for each in found if (each.signature.id, each.failure.key) == approved), None)
