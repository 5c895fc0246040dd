"""Starting or resuming a run. All that can be refused is refused here, before the first agent call."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pytest_replayer.agents.base import FIXTURE_AGENT
from pytest_replayer.agents.connect import ConfiguredAgent, connect, resolve_profile
from pytest_replayer.agents.control.skill_version import SkillVersion
from pytest_replayer.agents.revision import (
    checkout_revision,
    hash_of_files,
    profile_hash,
    skill_hashes,
    verify_revision,
)
from pytest_replayer.agents.uncommitted import find_uncommitted
from pytest_replayer.base.errors import ReplayerError, SettingsError, place
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, shorten
from pytest_replayer.base.validation import write_record
from pytest_replayer.cases.model import Case
from pytest_replayer.llm import JUDGE_KINDS
from pytest_replayer.results.records import AgentInfo, RunInfo, RunKind, Trial
from pytest_replayer.results.store import Run, new_run_id, now
from pytest_replayer.run.follow_ups import templates
from pytest_replayer.run.ledger import Ledger
from pytest_replayer.run.project import Project
from pytest_replayer.run.resume import note_uncommitted, resume, run_to_resume
from pytest_replayer.run.setup import RunSetup, StartHook
from pytest_replayer.run.sources import read_workspace
from pytest_replayer.run.with_sources import modes_of, moved_sources, require_programs, require_reach
from pytest_replayer.settings import HTTP_KINDS
from pytest_replayer.snapshots import Mode
from pytest_replayer.transcripts.readers import load_readers
from pytest_replayer.why.skill import skill_listing

MAX_LISTED = 20  # checkboxes in one message


@dataclass(kw_only=True)
class RunRequest:
    selected: list[str]
    judged: list[str]  # those of them that cannot run without a judge
    from_fixture: bool
    shard: str
    workspace: str
    control: str
    resume: bool
    reproduce: list[str]  # the words of the command, not yet masked
    live: bool  # snapshots are ignored
    confirm_all: bool
    recording: str  # the folder in which `replayer snapshot` waits for the outcomes
    has_trial_hook: bool
    probe: str = ""  # the folder in which `replayer blame` waits for the outcome
    skill: SkillVersion | None = None  # the version that blame gives the agent


def agent_name(spec: str, names: Collection[str]) -> str:
    """As in a run, an agent that is none of `names` is KIND:TARGET, and is named after its kind."""
    spec = spec.strip()
    word, colon, _ = spec.partition(":")
    return word.strip().lower() if colon and spec not in names else spec


def needs_judge(case: Case) -> bool:
    """A draft is skipped without one, and so does not need it."""
    return not (case.draft or case.problems or case.expired) and case.judged


def no_judge_error(cases: list[Case], total: int, option: str) -> SettingsError:
    boxes = [
        f"  {place(c.path, box.line)}: {shorten(box.text, 100)}"
        for c in cases
        for box in c.checkboxes
        if box.judged
    ]
    if len(boxes) > MAX_LISTED or total > len(cases):
        boxes[MAX_LISTED:] = ["  …"]
    listed = "\n".join(boxes)
    return SettingsError(
        f"no judge is set, and these checkboxes need one ({count(total, 'case')}):\n{listed}\n"
        f"Either name a judge: {option} {JUDGE_KINDS},\n"
        "or give each of them a check that code decides: `says:`, `concludes:` or `calls:`."
    )


def new_info(project: Project, agent: AgentInfo, kind: RunKind = "run") -> RunInfo:
    settings, judge = project.settings, project.judge
    return RunInfo(
        run=new_run_id(),
        started=now(),
        kind=kind,
        agent=agent,
        judge=judge.name if judge else "",
        judge_hash=judge.hash if judge else "",
        max_follow_ups=settings.follow_ups,
        planned_trials=settings.trials,
    )


def start_run(project: Project, request: RunRequest, hook: StartHook, until_exit: ExitStack) -> Ledger:
    """The run counts as going until the caller closes `until_exit`."""
    settings = project.settings
    if request.judged and project.judge is None and not request.recording:
        cases = [project.suite.load(case_id) for case_id in request.judged[:MAX_LISTED]]
        raise no_judge_error(cases, len(request.judged), "--judge" if request.probe else "--replayer-judge")
    if request.workspace and (len(request.selected) != 1 or request.from_fixture or request.resume):
        raise SettingsError(
            "--replayer-workspace runs one case afresh on a workspace agent, "
            f"and {count(len(request.selected), 'case is', 'cases are')} selected. Select one with -k ID."
        )
    # A faulty reader or template of the team's stops the run here.
    load_readers(settings)
    for language in ("en", "zh"):
        templates(settings, language)
    modes: set[Mode] = set()
    if settings.sources:
        modes = {"record"} if request.recording else modes_of(project, request.selected, live=request.live)
        require_programs(settings, modes)
    skill = skill_hashes(settings)
    info = new_info(
        project, AgentInfo(revision=checkout_revision(settings.root), skill_hash=hash_of_files(skill))
    )
    info.skill_files = skill_listing(skill)
    info.selected, info.shard = request.selected, request.shard
    info.suite_size = len(project.suite.ids())
    info.live, info.confirm_all = request.live, request.confirm_all
    uncommitted = find_uncommitted(settings)  # before the hook, which may write files of its own
    info.agent.uncommitted_hash = uncommitted.hash
    info.agent.name = FIXTURE_AGENT if request.from_fixture else agent_name(settings.agent, settings.profiles)
    if request.resume:  # before the hook, whose agent would collide with that of a run that is still going
        run = run_to_resume(project.results, info)
        until_exit.enter_context(run.going())
    planned, control = None, None
    if request.control:
        from pytest_replayer.run.control import plan_control

        with _about_the_control(request):
            planned = plan_control(
                settings, request.control, hook, until_exit, in_workspace=bool(request.workspace)
            )
    version = None
    if request.skill:
        from pytest_replayer.run.control import start_version

        version = start_version(settings, request.skill, hook, until_exit, from_fixture=request.from_fixture)
        url = version.url
    else:  # a workspace is on an agent that runs already
        url = None if request.workspace else hook.start(settings.agent, settings.root.absolute())
    under_test = _identify(project, request, url, info.agent)
    takes_a_copy = info.agent.kind not in HTTP_KINDS or (url is not None and hook.reads("root"))
    info.can_blame = bool(info.agent.revision and settings.skill_paths and takes_a_copy)
    needs_addresses = modes - {"live"} and not request.has_trial_hook
    if needs_addresses and under_test:
        require_reach(settings, under_test.name, under_test.profile)
    if planned:
        with _about_the_control(request):
            control = planned.start(under_test, url)
            if needs_addresses:
                require_reach(settings, control.info.name, control.profile)
        info.control = control.info
    info.reproduce = shlex.join(map(mask, request.reproduce))  # only now are the addresses' secrets known
    project.gate(info)  # a damaged baseline or issue registry stops the run here

    if request.resume:
        info = resume(project, run, info, uncommitted, started_here=url is not None)
    else:
        run = Run(project.results.folder / info.run)
        until_exit.enter_context(run.going())  # before any other process can find the run
        if not (request.recording or request.probe):  # neither can be resumed
            note_uncommitted(project, run, uncommitted)
        project.results.create(info)
    if request.workspace:
        _save_workspace(project, request.workspace, run, request.selected[0])
    setup = RunSetup(
        info=info,
        folder=str(run.folder),
        options={"agent": settings.agent, "judge": settings.judge, "follow_ups": info.max_follow_ups},
        url=url,
        from_fixture=request.from_fixture,
        workspace=request.workspace,
        control=control.setup if control else None,
        resumed=request.resume,
        source_urls=moved_sources(settings, url),
        recording=request.recording,
        probe=request.probe,
        version=version,
    )
    return Ledger(run, setup, settings.max_turns, settings.judge_concurrency)


@contextmanager
def _about_the_control(request: RunRequest) -> Iterator[None]:
    try:
        yield
    except ReplayerError as error:
        raise SettingsError(f"--replayer-control {mask(request.control)}: {error}") from None


def _identify(
    project: Project, request: RunRequest, url: str | None, agent: AgentInfo
) -> ConfiguredAgent | None:
    """Fills in `agent`. The fixture's agent is known only once a case is set up, and gives None."""
    if request.from_fixture:
        agent.kind, agent.verified = "python", True
        return None
    configured = connect(project.settings, url)
    agent.name, agent.kind, agent.target = configured.name, configured.profile.kind, configured.target
    if project.settings.agent:  # as written, since what the hook starts may lie elsewhere each time
        agent.profile_hash = profile_hash(resolve_profile(project.settings)[1])
    from_checkout = url is not None or configured.profile.kind not in HTTP_KINDS
    # Any revision can record, and telemetry will not wait for a deployment. Blame's versions are no commit.
    if not (request.recording or request.probe):
        agent.verified = verify_revision(configured.profile, project.settings) or from_checkout
    return configured


def _save_workspace(project: Project, id_or_url: str, run: Run, case_id: str) -> None:
    """Keep what the workspace holds, as a file that every command takes as a SOURCE."""
    source = read_workspace(project, id_or_url)
    saved = Trial(
        run=run.id, case=case_id, number=0, conversation=source.workspace, transcript=source.transcript
    )
    write_record(run.folder / case_id / "workspace-before.json", saved, replace=False)
