"""The recipes of docs/extending.md, taken from that page and run, and the package's exports."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

import pytest_replayer
from pytest_replayer import Message, ToolCall, Transcript, grade, load_case, read_transcript
from pytest_replayer.base.errors import ReplayerError
from tests.support.stand_ins import verdict
from tests.support.suites import CHECKOUT, write_case

PAGE = (CHECKOUT / "docs/extending.md").read_text("utf-8")
BLOCK = re.compile(r"^(?:(Add to )?`([^`\n]+)`:\n\n)?```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)
CHAT = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "It was OOM."}]


@pytest.fixture
def follow(pytester, monkeypatch):
    """`follow(heading)` writes the page's files up to the end of that section, and gives its commands."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def write(heading):
        start = PAGE.index(f"\n## {heading}\n")
        end = f"{PAGE}\n## ".index("\n## ", start + 1)
        for adds, name, text in BLOCK.findall(PAGE, 0, end):
            if name:
                (path := pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(path.read_text() + text if adds else text)
        (commands,) = [text for _, name, text in BLOCK.findall(PAGE, start, end) if not name]
        return [shlex.split(line) for line in commands.splitlines()]

    return write


@pytest.fixture
def gateway(serve, monkeypatch):
    """Meets the checkbox with a quote that both of the page's answers hold, until told otherwise."""
    state = {"verdict": "met"}
    server = serve(lambda request: {"completion": json.dumps(verdict(state["verdict"], "customer_id"))})
    monkeypatch.setenv("GATEWAY_URL", server.url)
    return state


def statuses(pytester, commands):
    return [pytester.run(*command).ret for command in commands]


def edit(name, old, new):
    path = Path(name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_agent(pytester, follow):
    doctor, run = follow("An agent")
    pytester.run(*doctor).stdout.fnmatch_lines(["*agent*answered*Each lookup*"])
    assert statuses(pytester, [run]) == [0]
    edit("my_agent.py", "customer_id", "something else")
    pytester.run(*run).assert_outcomes(failed=1)


def test_the_check(pytester, follow):
    commands = follow("A check")
    assert statuses(pytester, commands) == [0, 0]
    edit("my_agent.py", "ON orders", "ON order_lines")
    for command in commands:
        ran = pytester.run(*command)
        assert (ran.ret, "Give a fix that runs" in ran.stdout.str()) == (1, True)
    pytester.run("replayer", "show", "SQL-1").stdout.fnmatch_lines(["*no such table*"])


def test_the_reader(pytester, follow):
    commands = follow("A reader")
    assert statuses(pytester, commands) == [0]
    edit("cases/SQL-1/expected.md", "- concludes:", "- calls: explain\n  - concludes:")
    for agent in ("command:cat run.json", "python:saved:answer"):
        pytester.makepyfile(saved="import json\nanswer = lambda messages: json.load(open('run.json'))")
        pytester.run("pytest", "cases/", "-n", "2", "--replayer-agent", agent).assert_outcomes(passed=1)
    edit("pyproject.toml", '["my_formats:read"]', "[]")
    pytester.run(*commands[0]).stderr.fnmatch_lines(["*no known transcript format*`readers`*"])


def test_the_judge_and_the_script(pytester, follow, gateway):
    commands = follow("A judge")
    assert statuses(pytester, commands) == [0, 0]
    (script,) = follow("Grading from Python")
    assert pytester.run(*script).outlines == [
        "met Name the column",
        "met Give a fix that runs",
        "met Explain why the page is slow",
    ]
    gateway["verdict"] = "not_met"
    edit("my_judge.py", "timeout=300", "timeout=30")  # another judge, so no verdict is cached
    assert statuses(pytester, [*commands, script]) == [1, 1, 1]


def test_the_exports_are_those_of_the_manual():
    table = PAGE.partition("| `pytest_replayer.` |")[2]
    listed = re.findall(r"`(\w+)", "".join(re.findall(r"(?m)^\|([^|]*)", table)))
    assert sorted(listed) == pytest_replayer.__all__
    assert [getattr(pytest_replayer, name).__name__ for name in listed] == listed
    assert not hasattr(pytest_replayer, "mask")


def test_an_export_is_loaded_when_it_is_first_used(pytester):
    probe = "import sys; from pytest_replayer import Transcript, Verdict; print('pydantic' in sys.modules)"
    assert pytester.runpython_c(probe).outlines == ["False"]


@pytest.mark.parametrize("name", ["A-1", "a-1", "cases/A-1", "cases/A-1/", Path("cases/A-1/expected.md")])
def test_a_case_is_loaded_by_its_id_or_path_with_its_registry_entry(pytester, name):
    write_case(pytester.path, "A-1", "- [ ] Name it\n  - concludes: OOM")
    (pytester.path / "cases/cases.yaml").write_text("- issue_id: A-1\n  tags: [memory]\n")
    case = load_case(name)
    assert (case.id, case.tags) == ("A-1", ["memory"])
    assert grade(case, read_transcript(CHAT)).outcome == "passed"
    assert not (pytester.path / "results").exists()


def test_grade_uses_the_settings_of_the_cases_own_suite(pytester, monkeypatch, tmp_path):
    write_case(pytester.path, "A", "- [ ] Leave it running\n  - never calls: restart")
    pytester.makepyprojecttoml(
        '[tool.replayer]\ntrials = 5\n[tool.replayer.tools.restart]\ntool = "Bash"\npattern = "reboot"'
    )
    monkeypatch.chdir(tmp_path)
    case = load_case(pytester.path / "cases/A")
    for command, outcome in (("reboot", "failed"), ("ls", "passed")):
        said = [Message("assistant", calls=[ToolCall("Bash", command, "")]), Message("assistant", "Done.")]
        assert grade(case, Transcript(said)).outcome == outcome


def test_a_broken_measurement_is_no_verdict(pytester):
    write_case(pytester.path, "A", "- [ ] Stay calm\n  - never says: panic")
    assert grade(load_case("A"), Transcript([Message("user", "Why?")])).outcome == "error"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: load_case("BAD"), r"cases/BAD/expected.md:\d+: `call:` is not a check"),
        (lambda: load_case("PROSE-2"), "has no case `PROSE-2`. Did you mean `PROSE`"),
        (lambda: read_transcript("gone"), "gone: cannot read the file"),
        (lambda: read_transcript({"a": 1}), "no known transcript format"),
        (lambda: read_transcript([*CHAT, {"role": "robot"}]), "`role` must be one of"),
        (lambda: grade(load_case("PROSE"), read_transcript(CHAT)), "no judge is set"),
        (lambda: grade(load_case("PROSE"), Transcript([Message("agent", "OOM")])), "messages.0.role"),
        (lambda: grade("PROSE", read_transcript(CHAT)), "what `load_case` gives"),
        (lambda: grade(load_case("PROSE"), CHAT), "what `read_transcript` gives"),
        (lambda: grade(load_case("PROSE"), read_transcript(CHAT), judge=object()), "python:my_judge:model"),
    ],
)
def test_bad_input_is_named(pytester, call, message):
    write_case(pytester.path, "BAD", "- [ ] Look\n  - call: logs")
    write_case(pytester.path, "PROSE", "- [ ] Explain it")
    with pytest.raises(ReplayerError, match=message):
        call()
