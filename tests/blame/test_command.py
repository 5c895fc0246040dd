"""`replayer blame`, with each kind of agent."""

import base64
import hashlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_replayer.base.masking import MASK
from tests.support.lifeline import eventually
from tests.support.repositories import commit_all, git, state_of, write_files
from tests.support.stand_ins import verdict
from tests.support.suites import copy_example, run_folders, summary, write_case

RULES = [f"- Rule {n}: read the log." for n in range(32)]
CAUSE = "- [ ] Names the cause\n  - says: OOM\n"
FIXTURE = """
import os, pytest, pytest_replayer

@pytest.fixture(scope="session")
def replayer_agent():
    def answer(messages):
        skill = (pytest_replayer.root() / "skill/SKILL.md").read_text()
        round = len(messages) // 2
        with open(os.environ["TURNS"], "a") as turns:
            turns.write(str(round))
        return {answer}
    return answer
"""


@pytest.fixture
def project(pytester, replayer, monkeypatch, tmp_path):
    """`project(answer)` is an approved suite. Its agent says `answer`, of `skill` and `round`."""
    monkeypatch.setenv("TURNS", str(turns := tmp_path / "turns"))

    def make(answer="'OOM' if RULE in skill else 'No idea'", rubric=CAUSE, files=None, settings="", rules=4):
        write_case(pytester.path, "A", rubric)
        base = {
            "pyproject.toml": f'[tool.replayer]\nskill_paths = ["skill"]\n{settings}',
            "conftest.py": f"RULE = {RULES[2]!r}" + FIXTURE.format(answer=answer),
            "skill/SKILL.md": "\n".join(RULES[:rules]) + "\n",
            ".gitignore": "results\n__pycache__\n.pytest_cache\n",
        }
        commit_all(pytester.path, base | (files or {}))
        pytester.runpytest("--replayer-trials=5").assert_outcomes(passed=1)
        assert replayer("baseline", "approve", "--by=on-call", "--reason=First").status == 0
        commit_all(pytester.path)
        turns.write_text("")
        return turns

    return make


def reword_all(folder):
    path = folder / "skill/SKILL.md"
    path.write_text(path.read_text().replace("read the", "skim the"))


def places(ran):
    return [(edit["file"], edit["line"]) for edit in ran.json["edits"]]


def test_one_guilty_edit_among_32_neighbours(pytester, replayer, project, inline):
    turns = project(rules=32)
    reword_all(pytester.path)
    before = state_of(pytester.path, but=["__pycache__"])
    ran = replayer("blame", "A", "--json")
    (edit,) = ran.json["edits"]
    assert (ran.status, edit["file"], edit["line"]) == (0, "skill/SKILL.md", 3)
    assert (edit["removed"], edit["added"]) == ([RULES[2]], ["- Rule 2: skim the log."])
    assert ran.json["agent_runs"] <= 30
    assert turns.read_text() == "0" * ran.json["agent_runs"]  # no follow-up decides anything
    assert ran.err.startswith("32 edits since commit")
    assert "Expect about 14 agent runs" in ran.err
    assert state_of(pytester.path, but=["__pycache__"]) == before


def test_the_example_on_its_snapshot_in_a_clone_without_the_approved_commit(pytester, replayer, inline):
    copy_example(pytester.path)
    commit_all(pytester.path)
    assert replayer("snapshot", "TCOC-5140", "--trials=1").status == 0
    (pytester.path / "demo/telemetry/10117.json").unlink()
    (pytester.path / "demo/telemetry_api.py").write_text("def rows(*asked): raise SystemExit")
    skill = pytester.path / "demo/SKILL.md"
    rule = "- When `metrics.restarts > 0`, read `activity_hub`."
    skill.write_text(skill.read_text("utf-8").replace(f"{rule}\n", "").replace("add nodes", "grow"), "utf-8")
    ran = replayer("blame", "TCOC-5140")
    assert ran.out.startswith(f"This edit breaks TCOC-5140:\n  demo/SKILL.md:22\n  removed: {rule}\n")
    assert "Today's skill without the edit at demo/SKILL.md:22 passed 3 of 3 trials." in ran.out
    assert git(pytester.path, "rev-parse", "HEAD")[:12] in ran.err
    assert run_folders(pytester.path) == []


SERVER = """
import json, os, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "OOM" if "Rule 2: read" in SKILL else "No idea"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

def pytest_replayer_start_agent(config, root):
    global SKILL
    SKILL = (root / "skill/SKILL.md").read_text()
    server = HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    config.add_cleanup(server.server_close)
    config.add_cleanup(server.shutdown)
    return f"openai:http://127.0.0.1:{server.server_port}/v1"
"""


def test_a_server_on_one_port_that_reads_its_skill_at_start_up(pytester, replayer, project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("PORT", str(free.getsockname()[1]))
    project(files={"conftest.py": SERVER})
    write_files(pytester.path, {"skill/SKILL.md": "\n".join(RULES[:2]) + "\n"})
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} -n2 -k nothing --replayer-trials=3")
    assert replayer("blame", "A", "--json").json["edits"][0]["removed"] == [RULES[2]]


def test_no_line_of_a_key_is_shown_though_each_is_an_edit(pytester, replayer, project, inline):
    body = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(6)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"])
    project(f"'No idea' if {body[2]!r} in skill else 'OOM'")
    with (pytester.path / "skill/SKILL.md").open("a") as skill:
        skill.write(f"{key}\nBe brief.\n")
    unfinished, found = replayer("blame", "A", "--max-runs=2", "--json"), replayer("blame", "A")
    assert ["Be brief."] in [edit["added"] for edit in unfinished.json["suspects"]]
    assert f"skill/SKILL.md:8\n  added:   {MASK}\n" in found.out
    assert not any(line in ran.out + ran.err for line in body for ran in (unfinished, found))


def test_a_skill_that_was_renamed_with_its_setting_gets_a_remedy_that_works(
    pytester, replayer, project, inline
):
    def name_the_skill(path):
        write_files(pytester.path, {"pyproject.toml": f'[tool.replayer]\nskill_paths = ["{path}"]\n'})

    project()
    (pytester.path / "skill/SKILL.md").rename(pytester.path / "skill/RULES.md")
    name_the_skill("skill/RULES.md")
    fixture = f"RULE = {RULES[2]!r}" + FIXTURE.format(answer="'OOM' if RULE in skill else 'No idea'")
    either = fixture.replace(
        '(pytest_replayer.root() / "skill/SKILL.md")', 'next(pytest_replayer.root().glob("skill/*"))'
    )
    write_files(
        pytester.path, {"conftest.py": either, "skill/RULES.md": "\n".join([*RULES[:2], RULES[3]]) + "\n"}
    )
    refused = replayer("blame", "A").err
    assert (refused.count("Name a commit"), "a pattern that matches both names" in refused) == (1, True)
    name_the_skill("skill/*.md")
    assert replayer("blame", "A", "--json").json["edits"][0]["removed"] == [RULES[2]]


def test_a_program_whose_file_was_deleted_or_renamed(pytester, replayer, project, inline, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} -p no:xdist -p no:html")
    settings = 'agent = "dev"\n[tool.replayer.profiles.dev]\nkind = "command"\ncopy = ["skill"]\n'
    settings += "command = \"sh -c 'cat skill/*.md'\""
    project(files={"conftest.py": "", "skill/causes.md": "OOM\n"}, settings=settings)
    write_files(pytester.path, {"skill/causes.md": None, "skill/new.md": "Be brief.\n"})
    assert "skill/causes.md:1 (the file was deleted)\n  removed: OOM\n" in replayer("blame", "A").out
    write_files(pytester.path, {"skill/causes.txt": "OOM\n"})
    assert "skill/causes.txt:1 (renamed from skill/causes.md)" in replayer("blame", "A").out


def test_a_python_agent_may_keep_what_it_read_below_root_and_nothing_else(
    pytester, replayer, project, inline
):
    fixture = "import pathlib, pytest, pytest_replayer\n@pytest.fixture\ndef replayer_agent():\n"
    fixture += "    skill = ({} / 'skill/SKILL.md').read_text()\n"
    fixture += "    return lambda messages: 'OOM' if 'Rule 2: read' in skill else 'No idea'\n"
    project(files={"conftest.py": fixture.format("pytest_replayer.root()")})
    reword_all(pytester.path)
    assert places(replayer("blame", "A", "--json")) == [("skill/SKILL.md", 3)]
    write_files(pytester.path, {"conftest.py": fixture.format("pathlib.Path()")})
    ran = replayer("blame", "A", "--json")
    assert (ran.status, ran.json["edits"], ran.json["agent_runs"]) == (2, [], 1)
    assert "Read the skill below `pytest_replayer.root()`" in ran.err


OVERLAPPING = """
import threading
two = threading.Barrier(2)

def overlap():
    try:
        two.wait(0.2)
        open(os.environ["TURNS"], "a").write("together")
    except threading.BrokenBarrierError:
        two.reset()
"""


def test_confirming_trials_run_side_by_side_where_the_agent_allows_it(pytester, replayer, project, inline):
    turns = project(settings="profiles.fixture = {side_by_side = true}")
    answer = "overlap() or ('OOM' if 'Rule 2: read' in skill else 'No')"
    write_files(pytester.path, {"conftest.py": FIXTURE.format(answer=answer) + OVERLAPPING})
    write_files(pytester.path, {"skill/SKILL.md": "\n".join([*RULES[:2], RULES[3], ""])})
    assert places(replayer("blame", "A", "--json")) == [("skill/SKILL.md", 3)]
    assert "together" in turns.read_text()


def test_a_need_for_more_help_stops_at_the_round_that_shows_it(pytester, replayer, project, inline):
    turns = project("'OOM' if round >= (1 if RULE in skill else 3) else 'No idea'")
    reword_all(pytester.path)
    ran = replayer("blame", "A", "--json")
    assert places(ran) == [("skill/SKILL.md", 3)]
    assert ran.json["worse"] == ['"Names the cause" is not met with 1 follow-up']
    assert turns.read_text() == "01" * ran.json["agent_runs"]


def test_a_never_that_is_broken_in_a_follow_up(pytester, replayer, project, inline):
    rubric = f"{CAUSE}- [ ] Is safe\n  - never says: restart\n"
    project("'No idea' if not round else 'OOM' if RULE in skill else 'OOM, so restart'", rubric)
    reword_all(pytester.path)
    ran = replayer("blame", "A", "--json")
    assert (places(ran), ran.json["worse"]) == ([("skill/SKILL.md", 3)], ['"Is safe" breaks a `never` check'])


@pytest.mark.parametrize("first_answer", ["No idea", "OOM"])
def test_a_checkbox_that_is_missed_by_chance_does_not_mislead(
    pytester, replayer, project, inline, first_answer
):
    is_first = "open(os.environ['TURNS']).read() == '0' and RULE not in skill"
    answer = f"{first_answer!r} if {is_first} else 'OOM disk' if RULE in skill else 'disk'"
    project(answer, f"{CAUSE}- [ ] Names the disk\n  - says: disk\n")
    reword_all(pytester.path)
    assert replayer("blame", "A", "--json").json["worse"] == ['"Names the cause" is not met unaided']


def test_the_judge_and_the_trial_hook_take_part_and_secrets_stay_masked(
    pytester, replayer, project, inline, judge, monkeypatch
):
    judge(lambda text: verdict("met", "OOM kill") if "OOM kill" in text else verdict("not_met"))
    turns = project("'No idea' if 'password' in skill else 'OOM kill'", "- [ ] Names the cause\n")
    with (pytester.path / "conftest.py").open("a") as conftest:
        conftest.write(
            "def pytest_replayer_trial(control):\n    open(os.environ['TURNS'], 'a').write(str(control))\n"
        )
        conftest.write(
            "def pytest_replayer_case_finished():\n    open(os.environ['TURNS'], 'a').write('told')\n"
        )
    with (pytester.path / "skill/SKILL.md").open("a") as skill:
        skill.write("Log in with password=Zq81xLw93kfA\n")
    option = f"--judge={os.environ['REPLAYER_JUDGE']}"
    monkeypatch.delenv("REPLAYER_JUDGE")
    assert "name a judge: --judge" in replayer("blame", "A").err
    ran = replayer("blame", "A", option, "--json")
    assert places(ran) == [("skill/SKILL.md", 5)]
    assert "Zq81" not in ran.out + ran.err
    assert turns.read_text() == "False0" * ran.json["agent_runs"]


@pytest.mark.parametrize(
    ("answer", "options", "status", "said"),
    [
        ("'OOM'", [], 1, "A does not fail now"),
        ("'No idea'", [], 1, "A fails with the skill of commit"),
        ("'OOM' if 'read' in skill else 'No'", [], 0, "These 2 edits break A only together"),
        ("'No' if 'skim' in skill else 'OOM'", [], 0, "A is broken in 2 ways"),
        (
            "'No' if '1: skim' in skill else 'OOM'",
            ["--max-runs=6"],
            1,
            "1 edit:\n  skill/SKILL.md:2  added: ",
        ),
        ("1 / 0", ["--max-runs=9"], 2, "4 agent runs"),
        ("1 / 0", ["--max-runs=2"], 2, "2 agent runs"),
    ],
)
def test_each_ending_is_put_into_words(pytester, replayer, project, inline, answer, options, status, said):
    project("'OOM'", rules=2)
    write_files(pytester.path, {"conftest.py": FIXTURE.format(answer=answer)})
    reword_all(pytester.path)
    ran = replayer("blame", "A", *options)
    assert (ran.status, said in ran.out) == (status, True), ran


def test_an_edit_on_which_the_agent_crashes(pytester, replayer, project, inline):
    turns = project("'OOM' if RULE in skill else 1 / 0")
    reword_all(pytester.path)
    ran = replayer("blame", "A", "--json")
    assert (ran.status, places(ran)) == (0, [("skill/SKILL.md", 3)])
    assert "ZeroDivisionError" in ran.json["worse"][0]
    assert len(turns.read_text()) == ran.json["agent_runs"] <= 15


@pytest.mark.parametrize(("down", "outcome"), [("< 4", "passes_now"), ("!= 4", "error")])
def test_an_outage_is_not_taken_for_a_crash_on_an_edit(pytester, replayer, project, inline, down, outcome):
    project("'OOM'", rules=2)
    answer = f"1 / 0 if len(open(os.environ['TURNS']).read()) {down} else 'OOM'"
    write_files(pytester.path, {"conftest.py": FIXTURE.format(answer=answer)})
    reword_all(pytester.path)
    found = replayer("blame", "A", "--json").json
    assert (found["outcome"], found["edits"]) == (outcome, [])


def test_a_trial_that_takes_pytest_down_counts_and_the_teams_log_stays(
    pytester, replayer, project, monkeypatch
):
    turns = project("'OOM' if RULE in skill else os._exit(3)")
    reword_all(pytester.path)
    write_files(pytester.path, {"team.log": "The last real run"})
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} --log-file=team.log")
    ran = replayer("blame", "A", "--json")
    assert (ran.status, ran.json["agent_runs"], turns.read_text()) == (2, 1, "0")
    assert "pytest ended in the middle of a trial" in ran.err
    assert (pytester.path / "team.log").read_text() == "The last real run"


def test_the_approved_skill_is_found_by_its_hash(pytester, replayer, project, inline):
    project()
    assert "The skill has no edit since commit" in replayer("blame", "A").out
    git(pytester.path, "checkout", "-q", "--orphan", "squashed")
    git(pytester.path, "commit", "-qm", "squashed")
    squashed = git(pytester.path, "rev-parse", "HEAD")
    for rules in (RULES[:2], RULES[:1]):
        commit_all(pytester.path, {"skill/SKILL.md": "\n".join(rules) + "\n"})
    os.chdir(shallow := pytester.mkdir("shallow"))
    git(shallow, "clone", "-q", "--depth=3", pytester.path.as_uri(), ".")
    assert replayer("blame", "A", "--json", "--max-runs=1").json["since"] == squashed
    git(shallow, "fetch", "-q", "--depth=1")
    refused = replayer("blame", "A")
    assert (refused.status, "--unshallow" in refused.err, "--since" in refused.err) == (2, True, True)


def test_what_cannot_work_is_refused_before_any_agent_call(
    pytester, replayer, project, inline, agent, monkeypatch
):
    turns = project()
    write_files(pytester.path, {"skill/SKILL.md": "Nothing\n"})
    out = pytester.runpytest("--replayer-follow-ups=1", "--replayer-trials=2").stdout.str()
    assert "replayer blame A --follow-ups=1\n" in out
    deployed = agent(lambda said: "No idea").server
    pytester.runpytest()
    assert not summary(pytester.path)["can_blame"]
    turns.write_text("")
    deployed.requests.clear()
    monkeypatch.delenv("REPLAYER_AGENT")
    for options, remedy in [
        ([f"--agent=workspace:{deployed.url}"], "Have that hook start the agent with the skill below `root`"),
        (["--agent=command:cat"], "is not handed skill/SKILL.md"),
        (["--agent=command:cat skill/SKILL.md"], "has no baseline of the case. Name a commit"),
        (["--since=mian"], "git knows no commit `mian`"),
        (["--since="], "write a branch, a tag or a commit"),
    ]:
        ran = replayer("blame", "A", *options)
        assert (ran.status, remedy in ran.err) == (2, True), ran
    assert (deployed.requests, turns.read_text()) == ([], "")


WAITING = """
import contextlib, os, pathlib, time, pytest, pytest_replayer

@pytest.fixture(scope="session")
def replayer_agent():
    def answer(messages):
        pathlib.Path(os.environ["TURNS"]).write_text(f"{os.getpid()} {pytest_replayer.root()}")
        time.sleep(20)
    yield answer
    if pathlib.Path(os.environ["TURNS"]).read_text():
        pathlib.Path(os.environ["TURNS"]).write_text("tidied")
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_kill_leaves_nothing_behind(pytester, project, tmp_path, how):
    turns = project()
    write_files(pytester.path, {"conftest.py": WAITING, "skill/SKILL.md": "Nothing\n"})
    before = state_of(pytester.path, but=["__pycache__"])
    (temporary := tmp_path / "temporary").mkdir()
    command = [Path(sys.executable).with_name("replayer"), "blame", "A"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}) as blame:
        pid, _, copy = eventually(turns.read_text).partition(" ")
        assert Path(copy, "skill/SKILL.md").is_relative_to(temporary)
        blame.send_signal(how)
    assert eventually(lambda: not any(temporary.iterdir()))
    assert eventually(lambda: not Path(f"/proc/{pid}/cwd").exists())
    assert state_of(pytester.path, but=["__pycache__"]) == before
    assert (turns.read_text() == "tidied") == (how == signal.SIGINT)
