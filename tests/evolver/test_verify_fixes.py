"""The daily job's verification and drift. Each run is a pytest session, so few tests make many assertions."""

import datetime

import pytest
import yaml

from pytest_replayer.evolver import attempts
from pytest_replayer.run import inner_pytest
from pytest_replayer.settings import ROOT_VARIABLE
from tests.support.github_fixtures import CANARY, git

AGENT = """
import pathlib

def answer(messages):
    with pathlib.Path({log!r}).open("a") as log:
        print(messages[0]["content"], file=log)
    skill = pathlib.Path(__file__).with_name("SKILL.md").read_text()
    if "crash" in skill:
        raise RuntimeError(skill)
    return skill
"""
SETTINGS = """
[tool.replayer]
agent = "python:my_agent:answer"
skill_paths = ["SKILL.md"]
retry_pause = 0
"""


def case(name, word, issue="", draft=False):
    names = f"  - issue: {issue}\n" if issue else ""
    front = f"---\nprompt: {name}\ndraft: {str(draft).lower()}\n---\n"
    return {f"cases/{name}/expected.md": f"{front}## Rubric\n- [ ] Says it\n  - says: {word}\n{names}"}


class Loop:
    """A team whose agent answers with its skill. OWN needs `scaled` in it, and OTHER needs `memory`."""

    def __init__(self, github, team, replayer, log):
        self.github, self.team, self.replayer, self._log = github, team, replayer, log

    def push(self, files):
        self.team.push("main", files)
        git(self.team.folder, "pull", "-q", "--ff-only", "origin", "main")

    def evolve(self, *options):
        """What it made of ISS-0001. `asked` is then the case of each agent turn."""
        self._log.write_text("")
        ran = self.replayer("evolve", "--json", *options)
        assert ran.status == 0, ran.out + ran.err
        self.told, self.asked = ran.json, sorted(self._log.read_text().split())
        return next((each["outcome"] for each in ran.json["verification"] if each["issue"] == "ISS-0001"), "")

    @property
    def entry(self):
        return yaml.safe_load(self.team.read(self.team.branches[-1], "issues/issues.yaml"))[0]

    @property
    def issue(self):
        return self.github.filed[0]

    @property
    def said(self):
        return self.github.said_on(self.issue["number"])


@pytest.fixture
def loop(github, team, replayer, tmp_path, pytester, monkeypatch):
    def in_this_process(name, command, *, env, stdout, **options):  # test_story.py starts a real one
        with monkeypatch.context() as patch:
            patch.setenv(ROOT_VARIABLE, env[ROOT_VARIABLE])
            stdout.write(pytester.runpytest_inprocess(*command[3:]).stdout.str().encode())

    monkeypatch.setattr(inner_pytest, "run_process", in_this_process)
    loop = Loop(github, team, replayer, tmp_path / "asked")
    files = {
        "pyproject.toml": SETTINGS,
        "my_agent.py": AGENT.format(log=str(tmp_path / "asked")),
        "SKILL.md": "memory",
        "issues/issues.yaml": "- id: ISS-0001\n  title: Misses it\n  status: open\n  fix_plan: Mend it\n",
    }
    loop.push(files | case("OWN", "scaled", "ISS-0001") | case("OTHER", "memory"))
    return loop


def test_a_fix_is_verified_for_the_fewest_turns_and_a_reopening_is_not_overruled(loop, github, team):
    loop.push({"SKILL.md": "scaled"})
    assert (loop.evolve(), loop.entry["status"]) == ("not_fixed", "open")
    assert "OTHER failed" in loop.told["verification"][0]["text"]
    assert (loop.evolve(), loop.asked) == ("tried_before", [])
    [checks] = github.said_on(github.pulls[0]["number"])
    assert checks.endswith("- Not verified as fixed: ISS-0001")

    loop.push({"SKILL.md": "scaled, not memory"})
    assert (loop.evolve(), loop.asked) == ("fixed", ["OTHER", "OWN", "OWN"])
    run = loop.entry["verified_in"]
    assert (loop.entry["status"], loop.issue["state"], run in loop.said[0]) == ("fixed", "closed", True)
    assert "ISS-0001" not in github.said_on(github.pulls[0]["number"])[0]
    assert "clone" not in (team.folder / "results" / run / "summary.json").read_text()
    state = team.refs, len(github.writes)
    assert (loop.evolve(), loop.asked, (team.refs, len(github.writes))) == ("", [], state)

    github.reopen(loop.issue["number"])
    for _ in range(2):
        assert (loop.evolve(), loop.asked, loop.issue["state"]) == ("tried_before", [], "open")
        (team.folder / "results/.evolver/attempts.json").write_text("damaged")


def test_a_closing_that_the_run_belies_is_reopened_unless_it_was_as_a_duplicate(
    loop, github, replayer, serve, monkeypatch
):
    said = {"role": "assistant", "content": "memory"}
    deployed = serve(lambda request: {"choices": [{"message": said, "finish_reason": "stop"}]})
    monkeypatch.setenv("REPLAYER_AGENT", f"openai:{deployed.url}/v1")
    replayer("issues", "file")
    git(loop.team.folder, "commit", "-qam", "Link the issue")
    git(loop.team.folder, "push", "-q", "origin", "main")
    github.close(loop.issue["number"])
    assert (loop.evolve(), loop.entry["status"], loop.issue["state"]) == ("reopened", "open", "open")
    assert f"In run `{loop.told['verification'][0]['run']}`" in loop.said[0]
    assert (replayer("evolve").out, len(deployed.requests)) == ("Nothing to do.\n", 1)
    with monkeypatch.context() as patch:  # nothing tells when the agent is deployed anew
        later = attempts.today() + datetime.timedelta(attempts.RETRY_DAYS)
        patch.setattr(attempts, "today", lambda: later)
        assert "Would run OWN" in replayer("evolve", "--dry-run").out

    github.close(loop.issue["number"], "duplicate")
    assert (loop.evolve(), len(deployed.requests), loop.issue["state"]) == ("waiting", 2, "closed")
    assert "ISS-0001: closed, but not fixed in run" in replayer("evolve").out


def test_no_turn_is_spent_where_it_could_close_nothing(loop, github, team, replayer):
    loop.push({"SKILL.md": "scaled, not memory"})
    assert (loop.evolve("--no-verify"), loop.asked) == ("", [])
    assert (loop.evolve("--dry-run"), loop.asked) == ("not_run", [])
    assert "run OWN to verify ISS-0001" in loop.told["writes"]
    assert (loop.evolve("--minutes", 0), loop.told["notes"]) == (
        "not_run",
        ["Fixes could not be verified: the job ran out of time."],
    )

    for name in ("SKILL.md", "my_agent.py"):
        (team.folder / name).write_text("# scaled, not memory")
        assert (loop.evolve(), loop.asked) == ("not_run", [])
        assert "differs from main in SKILL.md" in loop.told["notes"][0]
        git(team.folder, "commit", "-qam", "Not pushed")
    assert "differs from main in SKILL.md, my_agent.py" in loop.told["notes"][0]
    git(team.folder, "reset", "-q", "--hard", "origin/main")

    loop.push(case("OWN", "scaled", "ISS-0001", draft=True))
    assert (loop.evolve(), loop.asked) == ("", [])
    github.close(loop.issue["number"])
    assert "ISS-0001: closed, and no approved case can verify that." in replayer("evolve").out
    assert loop.entry["status"] == "to_verify"

    team.push(team.branches[-1], case("OWN", "memory", "ISS-0001"))
    loop.push(case("OWN", "a stricter word", "ISS-0001"))
    assert (loop.evolve(), loop.asked) == ("not_run", [])
    assert "conflicts must be resolved first" in loop.told["notes"][0]


def test_an_agent_that_breaks_is_a_note_and_reopens_nothing(loop, github):
    loop.push({"SKILL.md": f"crash on {CANARY}"})
    loop.evolve("--no-verify")
    github.close(loop.issue["number"])
    github.private = False
    assert (loop.evolve(), loop.issue["state"]) == ("not_run", "closed")
    assert ("could not be verified" in loop.told["notes"][0], CANARY in str(loop.told)) == (True, False)
    assert not (loop.team.folder / "results/.evolver").exists()  # so tomorrow it is tried again


def test_drift_is_assessed_once_on_the_runs_that_there_are(loop, github, team, replayer, pytester):
    def drift():
        loop.evolve("--no-verify")
        return loop.told["drift"]

    assert "Pattern drift was not checked: no patterns are approved" in replayer("evolve", "--no-verify").out
    loop.push(case("THIRD", "scaled"))
    pytester.runpytest("cases")
    replayer("patterns", "review", "--draft", "grouping.yaml")
    grouping = team.folder / "grouping.yaml"
    grouping.write_text(grouping.read_text().replace('reason: ""', 'reason: "Neither names the scaling"'))
    replayer("patterns", "review", "--from", "grouping.yaml", "--by", "on-call")
    assert replayer("patterns", "approve", "--by", "on-call", "--reason", "Read").status == 0
    git(team.folder, "add", "patterns")
    git(team.folder, "commit", "-qm", "Approve patterns")
    git(team.folder, "push", "-q", "origin", "main")
    assert drift()["status"] == "stable"

    never = {
        "cases/LOUD/expected.md": "---\nprompt: LOUD\n---\n## Rubric\n- [ ] Quiet\n  - never says: memory\n"
    }
    loop.push(never)
    pytester.runpytest("cases", "-k", "LOUD")
    refs = team.refs
    first, second = replayer("evolve", "--no-verify").out, drift()
    assert first.startswith("Pattern drift: drift, over 1 failed run outside v1.")
    assert "  1 run, new: " in first
    assert (second["status"], second["is_news"], team.refs) == ("drift", False, refs)
    assert git(team.folder, "status", "--porcelain", "patterns") == ""
    assert "**Pattern drift:** no approved pattern" in github.said_on(github.pulls[0]["number"])[0]
    github.private = False
    assert drift()["new_failures"] == [[1, ""]]
    assert github.said_on(github.pulls[0]["number"])[0].endswith("  - 1 run.")

    (team.folder / "results").rename(team.folder / "elsewhere")
    assert "results has no run of the agent" in drift()["text"]
