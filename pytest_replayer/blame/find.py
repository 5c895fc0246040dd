"""From a case's id to the edits that broke it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pytest_replayer.agents.control.skill_version import SkillVersion, skill_at, skill_in_checkout
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.base.masking import MASK, Masker, mask
from pytest_replayer.base.text import count, shorten
from pytest_replayer.blame.agent_trials import AgentTrials
from pytest_replayer.blame.answer import (
    Blame,
    TriedVersion,
    trials_in_words,
    version_in_words,
    worse_in_words,
)
from pytest_replayer.blame.belief import Tally
from pytest_replayer.blame.edits import Choice, Edit, SkillChange, all_of, numbers_in
from pytest_replayer.blame.probe import Probe, Probed, run_probe
from pytest_replayer.blame.search import CAP, Finding, expected_runs
from pytest_replayer.blame.since import approved_skill
from pytest_replayer.blame.watch import record_of, watches_of
from pytest_replayer.gate.requirements import AgentBaseline
from pytest_replayer.results.records import RunInfo
from pytest_replayer.run.project import Project


def find_guilty_edits(
    project: Project,
    case_id: str,
    *,
    since: str | None,
    max_runs: int | None,
    options: Sequence[str],
    tell: Callable[[str], None],
) -> Blame:
    """Raises ReplayerError, before any agent call, where blame cannot work.

    `options` are for pytest, and `tell` gets the progress.
    """
    settings, case = project.settings, project.suite.case(case_id)
    now = skill_in_checkout(settings)
    old = None if since is None else skill_at(settings, since)
    probe = partial(run_probe, settings, case.id, options)
    # Only pytest knows which agent this is, and whether it can be given a version at all.
    info = _start_without_asking(probe, now)
    baseline = AgentBaseline(project.baseline, project.issues.standing(), info, settings.false_alarm)
    old = old or approved_skill(settings, baseline.cases.get(case.id), now)
    change = SkillChange(old, skill_in_checkout(settings, old.files))
    blame = Blame(case=case.id, outcome="no_edits", since=old.commit, searched=len(change.edits))
    if not change.edits:
        return blame
    # A program that is handed today's files may not be handed those that have gone since.
    if info.agent.kind in ("command", "claude-code") and old.files.keys() - now.files.keys():
        _start_without_asking(probe, change.version(0))
    watches = watches_of(baseline.requirements(case), info.max_follow_ups)
    if not watches:
        raise ReplayerError(
            f"no checkbox of {case.id} can have got worse: each is a known miss, or is missed more often "
            "than met in the baseline."
        )
    expected = max(expected_runs(blame.searched, record_of([watch])) for watch in watches)
    max_runs = max_runs or CAP * expected
    origin = f" ({mask(since)})" if since else ", which has the skill as it was approved"
    tell(f"{count(blame.searched, 'edit')} since commit {old.commit[:12]}{origin}.")
    tell(f"Expect about {expected} agent runs of {case.id} on {info.agent.name}; at most {max_runs}.")

    def tell_trials(version: Choice, results: Sequence[bool], fault: str) -> None:
        words = f"not measured: {shorten(fault, 200)}" if fault else trials_in_words(results)
        tell(f"  [{trials.runs} of about {expected}] {version_in_words(version, change.edits)}: {words}")

    trials = AgentTrials(case, change, watches, max_runs, probe, tell_trials)
    finding, tallies = trials.search()
    blame.agent_runs, blame.agent_turns, blame.max_runs = trials.runs, trials.turns, max_runs
    blame.worse = list(map(worse_in_words, trials.worse))
    _fill(blame, finding, tallies, change)
    return blame


def _start_without_asking(probe: Callable[[Probe], Probed], skill: SkillVersion) -> RunInfo:
    started = probe(Probe(skill=skill))
    if started.info is None:
        raise ReplayerError(started.error)
    return started.info


def _fill(blame: Blame, finding: Finding, tallies: dict[Choice, Tally], change: SkillChange) -> None:
    secret_lines = _masked_lines(change.texts())

    def masked(lines: list[str]) -> list[str]:
        return [secret_lines.get(line) or mask(line) for line in lines]

    def edits(choice: Choice) -> list[Edit]:
        chosen = (change.edits[number] for number in numbers_in(choice))
        return [replace(edit, removed=masked(edit.removed), added=masked(edit.added)) for edit in chosen]

    blame.outcome, blame.error, blame.suspects = finding.outcome, finding.error, edits(finding.suspects)
    for cause in finding.causes:
        first = len(blame.edits)
        blame.edits += edits(cause.edits)
        blame.causes.append(list(range(first, len(blame.edits))))
        if len(cause.steps) < cause.edits.bit_count():
            blame.inseparable = True
    # The versions that show it: today's, the old one, and each cause alone and left out.
    today = all_of(len(change.edits))
    telling = [today, 0]
    for cause in finding.causes:
        telling += [cause.edits, today ^ cause.edits]
    guilty = sum(cause.edits for cause in finding.causes)
    for version in dict.fromkeys([*telling, today ^ guilty]):
        if tally := tallies.get(version):
            blame.evidence.append(TriedVersion(version_in_words(version, change.edits, guilty), *tally))


def _masked_lines(texts: list[str]) -> dict[str, str]:
    """What to show for each line that has a secret. Only its whole file tells that it is part of a key."""
    masker = Masker(texts)
    shown: dict[str, str] = {}
    for text in texts:
        for line, masked in zip(text.split("\n"), masker.lines(text), strict=True):
            if line and masked != line and shown.setdefault(line, masked) != masked:
                shown[line] = MASK
    return shown
