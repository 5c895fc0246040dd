"""`replayer doctor`: try each part of the set-up, and say what to fix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_replayer.agents.revision import skill_hash, verify_revision
from pytest_replayer.base.errors import ReplayerError, place
from pytest_replayer.base.files import MB, read_text
from pytest_replayer.base.masking import mask
from pytest_replayer.base.text import count, shorten
from pytest_replayer.base.yaml_read import parse_yaml
from pytest_replayer.cases.expected import parse_case
from pytest_replayer.run.project import Project
from pytest_replayer.run.sources import ask_once
from pytest_replayer.run.start import needs_judge
from pytest_replayer.scaffold.lint import lint_suite
from pytest_replayer.transcripts.model import Message, Transcript

State = Literal["ok", "note", "problem"]
GREETING = "This is a connection test. Reply with the single word: ready"


@dataclass
class Exam:
    part: str
    state: State
    detail: str


def examine(project: Project) -> Iterator[Exam]:
    parts: dict[str, Callable[[Project], tuple[State, str]]] = {
        "settings": _settings,
        "cases": _cases,
        "agent": _agent,
        "judge": _judge,
        "github": _github,
    }
    for name, part in parts.items():
        try:
            state, detail = part(project)
        except ReplayerError as error:
            state, detail = "problem", str(error)
        yield Exam(name, state, mask(detail))


def _settings(project: Project) -> tuple[State, str]:
    if not skill_hash(project.settings):
        return "note", "`skill_paths` is not set, so runs cannot tell whether the agent's skill changed."
    return "ok", f"read from {place(project.settings.root / 'pyproject.toml')}"


def _cases(project: Project) -> tuple[State, str]:
    cases, findings = lint_suite(project, [])
    if errors := [finding for finding in findings if finding.level == "error"]:
        return "problem", f"{errors[0].message} `replayer lint` lists all {count(len(errors), 'error')}."
    if project.baseline is None:
        return (
            "note",
            f"{count(len(cases), 'case')} and no baseline, so any miss is red. See `replayer baseline`.",
        )
    return "ok", f"{count(len(cases), 'case')}, with a baseline"


def _agent(project: Project) -> tuple[State, str]:
    hooks = "".join(
        read_text(path, MB)
        for folder in (project.settings.root, project.settings.cases_dir)
        if (path := folder / "conftest.py").is_file()
    )
    try:
        connection = project.agent
        verify_revision(connection.profile, project.settings)
        reply = ask_once(project, GREETING, "Connection test").transcript
    except ReplayerError as error:
        unreached = not project.settings.agent or "cannot reach" in str(error)
        if unreached and ("def pytest_replayer_start_agent" in hooks or "def replayer_agent" in hooks):
            return (
                "note",
                "conftest.py supplies the agent during a run, so it was not tried. Run `pytest cases/`.",
            )
        raise
    answered = f'{connection.name} ({connection.target}) answered "{shorten(reply.answer, 60)}"'
    checks = (check for case in project.suite.cases() for box in case.checkboxes for check in box.checks)
    if not reply.shows_calls and any(check.tool for check in checks):
        return "note", f"{answered}, with no tool calls. Unless it shows them, `calls:` checks stay unknown."
    return "ok", answered


def _judge(project: Project) -> tuple[State, str]:
    if project.judge is None:
        if needing := [case.id for case in project.suite.cases() if needs_judge(case)]:
            return (
                "problem",
                f"{shorten(', '.join(needing), 100)} cannot run without one. Set `judge` or REPLAYER_JUDGE.",
            )
        return "ok", "none is set, and no case needs one"
    path = Path(__file__).with_name("doctor.yaml")
    questions, wrong = parse_yaml(read_text(path, MB), path), []
    for question in questions:
        text = f"---\nprompt: Why did the node restart?\n---\n{question['rubric']}"
        case = parse_case(text, path, project.suite.keys)
        said = Transcript([Message("user", case.prompt), Message("assistant", question["answer"])])
        (verdict,) = project.judge.decide(case, said, case.checkboxes[0].checks, fresh=True)
        if verdict.status == "error":
            raise ReplayerError(verdict.reason)
        if verdict.status != question["right"]:
            wrong.append(f"{verdict.status} for {question['about']}")
    if wrong:
        return "problem", f"{project.judge.name} said {'; '.join(wrong)}. Choose a stronger model."
    return (
        "ok",
        f"{project.judge.name} got {len(questions)} easy questions right. `replayer calibrate` measures it.",
    )


def _github(project: Project) -> tuple[State, str]:
    from pytest_replayer.github.connect import open_repository

    if (repository := open_repository(project.settings)) is None:
        return "note", "there is no token, so the commands that use GitHub are skipped."
    if not (repository.info.private or repository.takes_conversations):
        return "note", f"{repository.name} is public, so text from conversations is kept out of it."
    return "ok", f"reached {repository.name}"
