"""`replayer check` and `replayer follow-up`: one case against a conversation that exists."""

from pytest_replayer.agents.connect import find_workspace, holder_of
from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cases.model import Case
from pytest_replayer.gate.decide import Gate
from pytest_replayer.reports.trial_words import require_whole
from pytest_replayer.results.records import AgentInfo, CaseResult, Summary
from pytest_replayer.results.store import Run
from pytest_replayer.run.follow_ups import write_follow_up
from pytest_replayer.run.project import Project
from pytest_replayer.run.scorecard import score_conversation
from pytest_replayer.run.sources import Source, read_workspace
from pytest_replayer.run.start import agent_name, new_info, no_judge_error

IMPORTED = "imported"  # the agent of a transcript file, unless --agent names one


def checkable_case(project: Project, case_id: str) -> Case:
    case = project.suite.case(case_id)
    if case.problems or not case.checkboxes:
        raise ReplayerError("\n".join(case.problems or case.gaps))
    if _lacks_judge(project, case):
        raise no_judge_error([case], 1, "--judge")
    if problems := _gate(project).problems(case):
        raise ReplayerError("\n".join(problems))
    return case


def uncheckable_draft(project: Project, case_id: str) -> CaseResult | None:
    """Its result, if the case is a draft with no checkbox yet or without the judge that it needs."""
    case = project.suite.case(case_id)
    if case.problems or not case.draft or (case.checkboxes and not _lacks_judge(project, case)):
        return None
    result = _gate(project).without_running(case)
    return result if result and result.outcome == "skipped" else None


def check(project: Project, case: Case, source: Source, where: str, agent: str | None) -> tuple[Run, Summary]:
    """Grades the conversation and stores it as a run, where `show`, `label` and `patterns` find it."""
    require_whole(source.trial)
    identity = _whose(project, source, where, agent)
    info = new_info(project, identity, "check")
    info.selected, info.planned_trials, info.reproduce = [case.id], 1, "pytest cases/"
    trial = score_conversation(case, source.real, project.judge, source.trial).trial
    trial.run, trial.agent, trial.conversation = info.run, identity, source.workspace
    gate = project.gate(info)
    trial.error = trial.error or gate.unrecorded_fault(case, trial)
    summary = gate.whole_run.summary([gate.result(case, [trial])], project.suite, lambda _: [trial], 0)
    run = project.results.create(info)
    run.save_trial(trial)
    return run, summary


def follow_up(project: Project, case: Case, workspace: str, text: str) -> tuple[str, Source]:
    """What was sent, if anything, and the conversation after it. A person's own text goes as it is."""
    source = read_workspace(project, workspace)
    if not source.real.answer:
        raise ReplayerError(f"workspace {source.workspace} has no answer to follow up yet.")
    if text := text or _written_for(project, case, source):
        agent, name = find_workspace(project.settings, workspace)
        agent.attach(name).send(text)
        source = read_workspace(project, workspace)
    return text, source


def _whose(project: Project, source: Source, where: str, named: str | None) -> AgentInfo:
    """A workspace's URL may be that of another profile than the current one, and agents must not mix."""
    settings = project.settings
    if source.workspace and source.trial is None:
        return AgentInfo(name=agent_name(holder_of(settings, where), settings.profiles))
    if source.trial is not None and source.trial.agent.name and not named:
        return source.trial.agent
    spec = named or (settings.agent if source.workspace else "")
    return AgentInfo(name=agent_name(spec, settings.profiles) or IMPORTED)


def _lacks_judge(project: Project, case: Case) -> bool:
    return project.judge is None and case.judged


def _gate(project: Project) -> Gate:
    return project.gate(new_info(project, AgentInfo(), "check"))


def _written_for(project: Project, case: Case, source: Source) -> str:
    card = score_conversation(case, source.real, project.judge)
    if card.trial.error:
        raise ReplayerError(f"no follow-up was sent: {card.trial.error}")
    if not (open_boxes := card.mendable(_gate(project).excused(case))):
        return ""
    if (number := len(source.real.rounds())) > project.settings.follow_ups:
        raise ReplayerError(
            f"this conversation has had its {project.settings.follow_ups} follow-ups. "
            "To say more, give the text yourself."
        )
    return write_follow_up(case, open_boxes, source.real, number, project.settings)
