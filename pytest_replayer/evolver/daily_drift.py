"""The daily job's pattern drift: the clone's approved patterns against the working folder's runs."""

import shutil
from contextlib import suppress

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.text import count, one_line, shorten
from pytest_replayer.evolver.attempts import state_dir
from pytest_replayer.evolver.branch import Branch
from pytest_replayer.evolver.clone_runs import with_stored_runs
from pytest_replayer.evolver.job_result import DriftCheck
from pytest_replayer.patterns.agent_patterns import AgentPatterns
from pytest_replayer.patterns.drift import assess
from pytest_replayer.patterns.records import Assessment, DriftFinding


def check_drift(branch: Branch) -> DriftCheck:
    """It approves nothing and commits nothing. A check that cannot be made says why."""
    try:
        patterns = AgentPatterns(with_stored_runs(branch), None)
        if not patterns.store.latest_version():
            return _not_run("no patterns are approved. Run `replayer patterns review`, then `approve`.")
        if not patterns.collected.measured:
            where = place(branch.settings.results_dir)
            return _not_run(f"{where} has no run of the agent `{patterns.agent}`.", is_news=True)
        assessment, is_new = _assess(branch, patterns)
    except ReplayerError as error:
        reason = str(error).replace(f"{place(branch.clone.folder)}/", "")
        return _not_run(shorten(one_line(reason), 400), is_news=True)
    if assessment is None or not patterns.outside:
        return DriftCheck("stable", "Pattern drift: stable. No failed run is outside the approved patterns.")
    if assessment.finding is None:
        return _not_run("the model gave no valid assessment.", is_news=True)
    return _told(assessment, assessment.finding, is_new, quotes=branch.repository.takes_conversations)


def _assess(branch: Branch, patterns: AgentPatterns) -> tuple[Assessment | None, bool]:
    """The job's assessments are kept beside the runs, so that the model is not asked again about the same."""
    kept = state_dir(branch.settings) / "drift" / patterns.store.folder.name
    with suppress(OSError):
        shutil.copytree(kept, patterns.store.folder / "drift", dirs_exist_ok=True)
    assessment, is_new = assess(patterns, by_signature=False)
    if assessment and assessment.finding and is_new and not branch.repository.dry_run:
        with suppress(OSError):  # to lose it costs only another question
            kept.mkdir(parents=True, exist_ok=True)
            path = patterns.store.path(assessment)
            shutil.copy(path, kept / ".part")
            (kept / ".part").replace(kept / path.name)
    return assessment, is_new


def _told(assessment: Assessment, finding: DriftFinding, is_new: bool, *, quotes: bool) -> DriftCheck:
    runs = f"{count(len(assessment.evidence), 'failed run')} outside v{assessment.baseline}"
    text = f"Pattern drift: {finding.status}, over {runs}{'' if is_new else ', as assessed before'}."
    if finding.signals:
        text += " To propose new patterns, run `replayer patterns drift`, then `expand`."
    # A hypothesis is written from conversations, and a public repository's log is public.
    signals = [(len(each.runs), one_line(each.hypothesis) if quotes else "") for each in finding.signals]
    return DriftCheck(finding.status, text, is_new, signals)


def _not_run(reason: str, *, is_news: bool = False) -> DriftCheck:
    return DriftCheck("not_run", f"Pattern drift was not checked: {reason}", is_news)
