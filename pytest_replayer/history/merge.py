"""`replayer merge`: the shards of a CI matrix as one run, with one report and one decision."""

import shutil
from functools import cache
from pathlib import Path

from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.gate.comparing import have_one_control, same_baseline, what_differs
from pytest_replayer.results.durations import Durations
from pytest_replayer.results.records import CaseResult, Summary
from pytest_replayer.results.store import Run, new_run_id
from pytest_replayer.run.project import Project


def merge(project: Project, folders: list[Path]) -> tuple[Run, Summary]:
    shards = _newest_shards(folders)
    summaries = [shard.summary() for shard in shards]
    _refuse_unlike(summaries)
    results = [case for summary in summaries for case in summary.cases]
    _refuse_gaps(summaries)
    _refuse_stale(project, results)
    info = shards[0].info()
    info.run, info.kind, info.shard = new_run_id(), "merge", ""
    info.sources, info.selected = [shard.id for shard in shards], sorted(case.id for case in results)
    info.started = min(summary.started for summary in summaries)
    info.agent.verified = all(summary.agent.verified for summary in summaries)
    problems = dict.fromkeys(problem for summary in summaries for problem in summary.problems)
    seconds = max(summary.seconds for summary in summaries)
    shard_of = {case.id: shard for shard, each in zip(shards, summaries, strict=True) for case in each.cases}
    trials_of = cache(lambda case_id: shard_of[case_id].heads(case_id))
    summary = project.gate(info).whole_run.summary(
        results,
        project.suite,
        trials_of,
        seconds,
        list(problems),
        load=lambda head: shard_of[head.case].whole(head),
    )
    if not all(same_baseline(each.gate, summary.gate) for each in summaries):
        raise ReplayerError(
            "the shards were judged against another baseline. Merge in the checkout that they ran in."
        )
    run = project.results.create(info)
    try:
        for shard in shards:
            for case_id in shard.case_ids():
                shutil.copytree(shard.folder / case_id, run.folder / case_id)
    except OSError as error:
        raise ReplayerError(f"cannot copy the shards' trials to {place(run.folder)}: {error}") from None
    Durations(project.settings.cache_dir, info.agent.name, project.results).save(results)
    return run, summary


def _newest_shards(folders: list[Path]) -> list[Run]:
    """Each shard's newest run below the folders, in the shards' order."""
    found = [Run(path.parent) for folder in folders for path in folder.absolute().rglob("run.json")]
    infos = sorted(((run.info(), run) for run in found), key=lambda pair: pair[0].run)
    newest = {info.shard: run for info, run in infos if info.shard and info.kind == "run"}
    if not newest:
        raise ReplayerError(
            f"no shard's run is in {', '.join(map(place, folders))}. Make them with --replayer-shard I/N."
        )
    totals = sorted({int(shard.partition("/")[2]) for shard in newest})
    if len(totals) > 1:
        raise ReplayerError(
            f"these shards split the suite in {totals[0]} and in {totals[1]}. Name one set's folders."
        )
    wanted = [f"{index}/{totals[0]}" for index in range(1, totals[0] + 1)]
    if missing := [shard for shard in wanted if shard not in newest]:
        raise ReplayerError(f"shard {', '.join(missing)} is missing. Run it, or add its folder.")
    return [newest[shard] for shard in wanted]


def _refuse_unlike(summaries: list[Summary]) -> None:
    """The merged run has one commit and one number of trials, so these must agree too."""
    first, *others = summaries
    for other in others:
        what = what_differs(first, other)
        if first.agent.revision != other.agent.revision or first.planned_trials != other.planned_trials:
            what = what or "the commit or the number of trials"
        if not have_one_control(first, other):
            what = what or "the control"
        if what:
            raise ReplayerError(f"the shards differ in {what}, so they are not one run. Run them again.")


def _refuse_gaps(summaries: list[Summary]) -> None:
    """Cases are dealt out in turn by name, so shards of different selections do not fit together."""
    ids = sorted({case.id for summary in summaries for case in summary.cases})
    for index, summary in enumerate(summaries):
        if [case.id for case in summary.cases] != ids[index :: len(summaries)]:
            raise ReplayerError(
                "the shards selected different cases, so some ran twice or not at all. "
                "Run every shard with the same selection."
            )


def _refuse_stale(project: Project, results: list[CaseResult]) -> None:
    ids = set(project.suite.ids())
    for result in results:
        if result.id not in ids or project.suite.load(result.id).rubric_hash != result.rubric_hash:
            raise ReplayerError(
                f"{result.id} has changed since its shard ran. "
                "Run that shard again, or merge in the checkout that it ran in."
            )
