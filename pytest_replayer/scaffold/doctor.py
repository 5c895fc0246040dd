"""`replayer doctor`: try each part of the set-up, and say what to fix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pytest_replayer.agents.connect import resolve_profile
from pytest_replayer.agents.revision import skill_hash, verify_revision
from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.http import TransientError
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, shorten
from pytest_replayer.base.yaml_read import parse_yaml
from pytest_replayer.cases.expected import parse_case
from pytest_replayer.github.connect import open_repository
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import ask_once
from pytest_replayer.run.start import needs_judge
from pytest_replayer.run.with_sources import modes_of, require_reach, trials_with_sources
from pytest_replayer.scaffold.lint import lint_suite
from pytest_replayer.settings import Settings, SourceSettings
from pytest_replayer.snapshots.sources.kinds import adapters
from pytest_replayer.transcripts.model import Message, Transcript

State = Literal["ok", "note", "problem"]
GREETING = "This is a connection test. Reply with the single word: ready"
_NOT_TRIED = "conftest.py supplies the agent during a run, so it was not tried. Run `pytest cases/`."


@dataclass
class PartStatus:
    part: str
    state: State
    detail: str


def examine(project: Project) -> Iterator[PartStatus]:
    yield _status("settings", _settings, project)
    yield _status("cases", _cases, project)
    sources_work = True
    for name in project.settings.sources:
        yield (status := _status(f"source {name}", partial(_source, name=name), project))
        sources_work = sources_work and status.state == "ok"
    if project.settings.sources:
        yield _status("addresses", _addresses, project)
    yield _status("agent", partial(_agent, sources_work=sources_work), project)
    yield _status("judge", _judge, project)
    yield _status("github", _github, project)


def _status(name: str, part: Callable[[Project], tuple[State, str]], project: Project) -> PartStatus:
    try:
        state, detail = part(project)
    except ReplayerError as error:
        state, detail = "problem", str(error)
    return PartStatus(name, state, mask(detail))


def _settings(project: Project) -> tuple[State, str]:
    if not skill_hash(project.settings):
        return "note", "`skill_paths` is not set, so runs cannot tell whether the agent's skill changed."
    return "ok", f"read from {place(project.settings.root / 'pyproject.toml')}"


def _cases(project: Project) -> tuple[State, str]:
    cases, findings = lint_suite(project, [])
    if errors := [finding for finding in findings if finding.level == "error"]:
        return "problem", f"{errors[0].message} `replayer lint` lists all {count(len(errors), 'error')}."
    size = count(len(cases), "case")
    if project.baseline is None:
        return "note", f"{size} and no baseline, so any miss is red. See `replayer baseline`."
    return "ok", f"{size}, with a baseline"


def _agent(project: Project, sources_work: bool) -> tuple[State, str]:
    try:
        agent = project.agent
        verify_revision(agent.profile, project.settings)
        if sources_work:
            asked = ask_once(project, GREETING, "Connection test")
        else:  # a source's fault has its own line
            asked = ask_once(
                Project(_with_stand_ins(project.settings)), GREETING, "Connection test", "replay"
            )
    except ReplayerError as error:
        if (not project.settings.agent or _is_unreachable(error)) and _conftest_supplies_agent(project):
            return "note", _NOT_TRIED
        raise
    if asked.closing_fault:  # it would make an error of every trial
        return "problem", asked.closing_fault
    reply = asked.transcript
    answered = f'{agent.name} ({agent.target}) answered "{shorten(reply.answer, 60)}"'
    checks = (check for case in project.suite.cases() for check in case.checks)
    if not reply.shows_calls and any(check.tool for check in checks):
        return "note", f"{answered}, with no tool calls. Unless it shows them, `calls:` checks stay unknown."
    return "ok", answered


def _source(project: Project, name: str) -> tuple[State, str]:
    """Raises ReplayerError for a problem."""
    settings = project.settings.replace(sources={name: project.settings.sources[name]})
    (adapter,) = adapters(settings)
    modes = modes_of(project, project.suite.ids(), live=False)
    if "replay" in modes:
        adapter.require_programs("replay")
    if adapter.source.listen:  # a replay needs the address too
        with trials_with_sources(_with_stand_ins(settings, listening=True), "replay") as opening, opening():
            pass
    try:
        for mode in ("live", "record", "replay"):
            adapter.require_programs(mode)
        return "ok", adapter.probe()
    except ReplayerError as error:
        if (
            _is_unreachable(error)
            and _is_the_agents_own(settings, name)
            and _conftest_supplies_agent(project)
        ):
            return "note", f"it is part of the agent. {_NOT_TRIED}"
        if modes == {"replay"}:
            return "note", f"{error} Runs do without it, since every case has a snapshot."
        raise
    finally:
        adapter.close()


def _addresses(project: Project) -> tuple[State, str]:
    if _conftest_defines(project, "pytest_replayer_trial", "replayer_agent"):
        return "ok", "conftest.py can tell the agent where its sources are"
    if not project.settings.agent:
        return "note", "no agent is named, so it is not known whether it can find its sources."
    name, profile = resolve_profile(project.settings)
    require_reach(project.settings, name, profile)
    return "ok", f"each trial tells {name} where its sources are"


def _with_stand_ins(settings: Settings, *, listening: bool = False) -> Settings:
    """In a replay of no snapshot, each of these has an address, needs nothing and sends nothing on."""

    def stand_in(source: SourceSettings) -> SourceSettings:
        if source.kind == "command":
            return source
        return source.replace(kind="http", listen=source.listen if listening else "")

    return settings.replace(sources={name: stand_in(source) for name, source in settings.sources.items()})


def _is_unreachable(error: ReplayerError) -> bool:
    """No connection was made: there is no reply, and nothing can have arrived."""
    return isinstance(error, TransientError) and error.status is None and not error.maybe_arrived


def _is_the_agents_own(settings: Settings, name: str) -> bool:
    agent = resolve_profile(settings)[1].url.rstrip("/") if settings.agent else ""
    return bool(agent) and settings.sources[name].url.startswith(f"{agent}/")


def _conftest_supplies_agent(project: Project) -> bool:
    return _conftest_defines(project, "pytest_replayer_start_agent", "replayer_agent")


def _conftest_defines(project: Project, *functions: str) -> bool:
    paths = (folder / "conftest.py" for folder in (project.settings.root, project.settings.cases_dir))
    code = "".join(read_text(path, MB) for path in paths if path.is_file())
    return any(f"def {function}" in code for function in functions)


def _judge(project: Project) -> tuple[State, str]:
    if project.judge is None:
        if needing := [case.id for case in project.suite.cases() if needs_judge(case)]:
            ids = shorten(", ".join(needing), 100)
            return "problem", f"{ids} cannot run without one. Set `judge` or REPLAYER_JUDGE."
        return "ok", "none is set, and no case needs one"
    path = Path(__file__).with_name("doctor.yaml")
    questions, name = parse_yaml(read_text(path, MB), path), project.judge.name
    uncited, wrong = [], []
    for question in questions:
        text = f"---\nprompt: Why did the node restart?\n---\n{question['rubric']}"
        case = parse_case(text, path, project.suite.keys)
        said = Transcript([Message("user", case.prompt), Message("assistant", question["answer"])])
        (verdict,) = project.judge.decide(case, said, case.checkboxes[0].checks, fresh=True)
        if verdict.status == "error":
            raise ReplayerError(verdict.reason)
        if verdict.uncited:
            uncited.append(f"it gave no line of the answer for {question['about']}")
        elif verdict.status != question["right"]:
            wrong.append(f"{verdict.status} for {question['about']}")
        elif question.get("cites", "") not in verdict.evidence:
            uncited.append(f"it gave the wrong line for {question['about']}")
    faults = []
    if uncited:
        faults.append(f"{name} cannot cite: {'; '.join(uncited)}.")
    if wrong:
        faults.append(f"{name} said {'; '.join(wrong)}.")
    if faults:
        return "problem", f"{' '.join(faults)} Choose a stronger model."
    right = f"{name} got {len(questions)} easy questions right, and cited the right lines."
    return "ok", f"{right} `replayer calibrate` measures it."


def _github(project: Project) -> tuple[State, str]:
    if (repository := open_repository(project.settings)) is None:
        return "note", "there is no token, so the commands that use GitHub are skipped."
    if not (repository.info.private or repository.takes_conversations):
        return "note", f"{repository.name} is public, so text from conversations is kept out of it."
    return "ok", f"reached {repository.name}"
