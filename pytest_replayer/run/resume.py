"""Which run `--replayer-resume` continues, and whether it may."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pytest_replayer.agents.uncommitted import Uncommitted
from pytest_replayer.base.errors import ReplayerError, SettingsError, place
from pytest_replayer.base.text import shorten
from pytest_replayer.base.validation import read_record, write_record
from pytest_replayer.gate.comparing import have_one_control, what_differs
from pytest_replayer.gate.decide import Gate
from pytest_replayer.results.masked import mask_stored_trials
from pytest_replayer.results.records import RunInfo
from pytest_replayer.results.store import Results, Run
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project

KEPT_RECORDS = 100  # of runs' uncommitted files


def run_to_resume(results: Results, wanted: RunInfo) -> Run:
    """The run that has most of the selected cases and work left, unless a later one has as many of them.

    So a run of a few cases in between does not hide an interrupted run of them all.
    """
    selected, most = set(wanted.selected), -1
    ranks: dict[Run, tuple[bool, bool, bool, int]] = {}
    for run, info in _earlier_runs(results, wanted):
        if (shared := len(selected.intersection(info.selected))) > most:
            ranks[run] = shared > 0, _has_work_left(run), not what_differs(info, wanted), shared
            most = shared
    if not ranks:
        raise SettingsError(f"{place(results.folder)} has no run to resume. Drop --replayer-resume.")
    return max(ranks, key=ranks.__getitem__)


def _earlier_runs(results: Results, wanted: RunInfo) -> list[tuple[Run, RunInfo]]:
    """The runs of this shard, newest first. Those of other agents count only if this one has none."""
    found: list[tuple[Run, RunInfo]] = []
    for run in reversed(results.runs()):
        try:
            info = run.info()
        except ReplayerError:
            if found:  # damage to an old run must not keep a newer one from its end
                continue
            raise
        if info.kind == "run" and info.shard == wanted.shard:
            found.append((run, info))
    return [(run, info) for run, info in found if info.agent.name == wanted.agent.name] or found


def _has_work_left(run: Run) -> bool:
    try:
        return any(case.outcome == "error" for case in run.summary().cases)
    except ReplayerError:  # it has no summary, or one that must be written again
        return True


def resume(
    project: Project, run: Run, wanted: RunInfo, uncommitted: Uncommitted, *, started_here: bool
) -> RunInfo:
    """Reopens the run, if what it measured is what would be measured now."""
    info = run.info()
    if edited := _edited_since(project, info, wanted, uncommitted):
        raise SettingsError(
            f"cannot resume run {run.id}: {shorten(', '.join(edited), 200)} changed since it began, and may "
            "be part of the agent. Undo that, delete a file that is only an output, or start a new run "
            "without --replayer-resume. With `skill_paths` set, only the files that it names count."
        )
    # An agent that the start-up hook runs from the checkout has another port each time.
    moved = info.agent.target != wanted.agent.target and not (started_here and info.agent.verified)
    changed = what_differs(info, wanted) or ("the agent's address" if moved else "")
    if not (have_one_control(info, wanted) or _control_never_answered(run, info)):
        changed = changed or f"the control ({info.control.name if info.control else 'there was none'})"
    if changed:
        raise SettingsError(
            f"cannot resume run {run.id}: {changed} has changed since it began. "
            "Restore it, or start a new run without --replayer-resume."
        )
    info.selected = sorted({*info.selected, *wanted.selected})
    info.planned_trials = max(info.planned_trials, wanted.planned_trials)
    info.confirm_all, info.control, info.reproduce = wanted.confirm_all, wanted.control, wanted.reproduce
    run.reopen(info)
    mask_stored_trials(run)
    return info


def recall(project: Project, ledger: Ledger, gate: Gate, marked: Iterable[str]) -> dict[str, int]:
    """Tells the ledger how the cases stand, and gives the fewest trials that each of them still needs.

    A `marked` case may be excused or skipped by pytest, and so is not known to be red.
    """
    due, confirming = {}, []
    for case_id in gate.info.selected:
        with suppress(ReplayerError):  # the case itself will tell of a damaged trial
            case = project.suite.load(case_id)
            due[case_id] = 0
            if gate.without_running(case):
                continue
            kept = gate.worth_keeping(case, ledger.trials(case_id))
            ledger.earlier[case_id] = gate.result(case, kept)
            wanted = gate.wanted(case, kept)
            if wanted and wanted[0].purpose != "planned":
                confirming.append(case_id)
            elif wanted:
                done = sum(trial.purpose == "planned" and not trial.retried for trial in kept)
                due[case_id] = gate.info.planned_trials - done
    for case_id in marked:
        ledger.earlier.pop(case_id, None)
    return due | dict.fromkeys(confirming, 1) if ledger.may_confirm() else due


def _control_never_answered(run: Run, info: RunInfo) -> bool:
    """Whether the control was tried and gave no result, so that another may take its place."""
    trials = [trial for case_id in info.selected for trial in run.trials(case_id, control=True)]
    return bool(trials) and all(trial.error for trial in trials)


def _edited_since(project: Project, began: RunInfo, wanted: RunInfo, uncommitted: Uncommitted) -> list[str]:
    """The uncommitted files that differ. Without their record, only the run's one hash of the code tells."""
    if began.agent.commit != wanted.agent.commit or began.agent.skill_hash != wanted.agent.skill_hash:
        return []
    try:
        return uncommitted.changed_since(read_record(_uncommitted_path(project, began.run), Uncommitted))
    except ReplayerError:
        return []


def note_uncommitted(project: Project, run: Run, uncommitted: Uncommitted) -> None:
    """Stores what a new run begins with, for a later resume to compare."""
    path = _uncommitted_path(project, run.id)
    with suppress(ReplayerError, OSError):  # a read-only checkout is not edited either
        write_record(path, uncommitted)
        for old in sorted(path.parent.glob("*.json"))[:-KEPT_RECORDS]:
            old.unlink()


def _uncommitted_path(project: Project, run_id: str) -> Path:
    """The record names private files, so it stays out of `results/`, which is shared."""
    return project.settings.cache_dir / "uncommitted" / f"{run_id}.json"
