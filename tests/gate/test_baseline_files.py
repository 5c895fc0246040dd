"""Baselines as a team keeps them: in git, in folders that move, and from release 0.1's single file."""

import shutil
from pathlib import Path

import pytest

from pytest_replayer.base.errors import InputError
from pytest_replayer.gate.baseline_files import load_baseline, save_baseline
from tests.gate.scripts import approved, make_case
from tests.support.github_fixtures import git
from tests.support.suites import CHECKOUT, outcomes, run_folders, summary, write_case

SINGLE = CHECKOUT / "tests/stored_formats/format_1/cases/baseline.yaml"
RUBRIC = "## Root cause\nA scaling.\n\n## Scoring rubric\n- [ ] Name the operation\n  - says: ScalePool\n"
APPROVE = "baseline", "approve", "--by", "on-call", "--reason", "measured"
AGENT = """
import json, os

def answer(messages):
    reply = []
    for n in range(int(os.environ.get("CALLS", 3))):
        arguments = json.dumps({"query": f"page {n}", "password": "hunter2-Xk29qLm"})
        call = {"id": f"c{n}", "type": "function", "function": {"name": "logs", "arguments": arguments}}
        reply.append({"role": "assistant", "content": None, "tool_calls": [call]})
        reply.append({"role": "tool", "tool_call_id": f"c{n}", "content": f"customer-{n} is slow"})
    return [*reply, {"role": "assistant", "content": "It was ScalePool."}]
"""


@pytest.fixture
def run(pytester, replayer):
    """Cases A and B, with an approved baseline, committed."""
    pytester.makepyfile(counting_agent=AGENT)
    pytester.makepyprojecttoml('[tool.replayer]\nagent = "python:counting_agent:answer"\n')
    Path(".gitignore").write_text("results/\n.replayer_cache/\n__pycache__/\n")
    write_case(".", "A", RUBRIC)
    write_case(".", "B", RUBRIC, prompt="Another incident.")

    def run(*options):
        return pytester.runpytest("cases", "-pno:html", "--assert=plain", *options)

    run("--replayer-trials=5").assert_outcomes(passed=2)
    assert replayer(*APPROVE).status == 0
    git(".", "init", "-qb", "main")
    commit()
    return run


def commit():
    git(".", "add", "-A")
    git(".", "commit", "-qm", "more")


def trials(agent="python"):
    cases = load_baseline(Path("cases")).agents[agent]
    return {name: len(next(iter(case.checkboxes.values())).rounds) for name, case in cases.items()}


def test_approvals_of_different_cases_merge(run, replayer):
    for name in "AB":
        git(".", "checkout", "-qb", name, "main")
        run(f"cases/{name}", f"--deselect=cases/{'B' if name == 'A' else 'A'}")
        assert f"Commit cases/{name}/baseline.yaml." in replayer(*APPROVE[:3], name, *APPROVE[4:]).out
        assert git(".", "status", "--porcelain") == f"M cases/{name}/baseline.yaml"
        commit()
    on_branch = summary(".")["gate"]
    git(".", "merge", "-q", "--no-edit", "A")
    assert trials() == {"A": 6, "B": 6}
    assert "trials: |\n" in Path("cases/A/baseline.yaml").read_text()
    cases = replayer("baseline", "show", "--json").json["cases"]
    assert [(each["approved_by"], each["version"], each["supersedes"]) for each in cases] == [
        ("A", 2, 1),
        ("B", 2, 1),
    ]
    assert cases[0]["evidence_hash"] != cases[1]["evidence_hash"]
    assert run().ret == 0
    assert summary(".")["gate"]["baseline_hash"] not in ("", on_branch["baseline_hash"])


def test_folders_that_are_renamed_copied_emptied_or_deleted(run, replayer):
    def edits():
        assert run().ret == 0
        return [(edit["case"], edit["edit"], edit["detail"]) for edit in summary(".")["gate"]["edits"]]

    Path("cases/A").rename("cases/R")
    shutil.copytree("cases/R", "cases/C")
    assert (edits(), trials()) == ([], {"B": 5, "C": 5, "R": 5})
    commit()
    shutil.rmtree("cases/B")
    commit()
    Path("cases/C/expected.md").unlink()
    assert sorted(edits()) == [("B", "removed", "with its case"), ("C", "removed", "with its case")]
    assert outcomes(".") == {"R": "passed"}
    assert "no longer has them:\n  C" in replayer(*APPROVE).out
    assert not Path("cases/C").exists()
    commit()
    assert edits() == []


def test_five_times_the_calls_is_red_until_it_is_accepted(run, replayer, monkeypatch, mode):
    monkeypatch.setenv("CALLS", "15")
    assert run(*mode).ret == 1
    gate = summary(".")["gate"]
    assert outcomes(".") == {"A": "passed", "B": "passed"}
    assert gate["wasteful"] == (
        "The agent's tool calls for one pass over 2 cases rose from 6 to 30, beyond chance and by more than "
        "`max_growth` (2 times), most in A (3 to 15), B (3 to 15)."
    )
    assert gate["growth"][0] == {"measure": "calls", "usual": 6, "now": 30}
    assert [each["measure"] for each in gate["growth"]] == ["calls", "seconds"]
    if mode:
        return
    assert run("--deselect=cases/B").ret == 1
    run("--replayer-trials=5")
    assert "--accept-regression A --accept-regression B" in replayer(*APPROVE).err
    assert replayer(*APPROVE, "--accept-regression=A", "--accept-regression=B").status == 0
    assert run().ret == 0


def test_waste_is_left_to_the_merge_and_to_max_growth(run, replayer, monkeypatch):
    monkeypatch.setenv("CALLS", "15")
    assert [run(f"--replayer-shard={n}/2").ret for n in (1, 2)] == [0, 0]
    assert replayer("merge", "results").status == 1
    assert "from 6 to 30" in summary(".")["gate"]["wasteful"]
    with Path("pyproject.toml").open("a") as settings:
        settings.write("\nmax_growth = 6\n")
    assert run().ret == 0


def test_shards_are_not_merged_under_another_baseline_of_the_same_version(run, replayer):
    for n in (1, 2):
        run(f"--replayer-shard={n}/2")
    Path("cases/B/baseline.yaml").unlink()
    assert "another baseline" in replayer("merge", "results").err


def test_the_file_has_the_usual_figures_and_a_masked_reference_path(run, replayer):
    text = Path("cases/A/baseline.yaml").read_text()
    assert 'calls: "3 3 3 3 3"' in text
    assert "hunter2" not in text
    assert "customer" not in text
    run()
    assert replayer(*APPROVE).status == replayer(*APPROVE).status == 0
    assert replayer("regrade", run_folders(".")[0].name).status == replayer(*APPROVE).status == 0
    assert trials() == {"A": 6, "B": 6}
    run()
    assert replayer(*APPROVE).status == replayer(*APPROVE).status == 0
    [case, _] = replayer("baseline", "show", "--json").json["cases"]
    head, *steps = case["reference_path"].splitlines()
    assert (case["spending"]["calls"], head) == (3, "good trials: 6")
    assert [step.startswith("logs ") and f"page {n}" in step for n, step in enumerate(steps)] == [True] * 3
    assert len({step.rpartition(" > ")[2] for step in steps}) == 3


@pytest.fixture
def single(pytester):
    """A suite with the single file, and its cases by agent."""
    Path("cases").mkdir()
    shutil.copy(SINGLE, "cases")
    agents = load_baseline(Path("cases")).agents
    for name in agents["prod"]:
        write_case(".", name, RUBRIC)
    return agents


def approve_for(name, previous, agent="prod"):
    """What `baseline approve` writes, for five trials of one case."""
    cases = {each: make_case(name=each) for each in previous.agents["prod"]}
    scripted = [(case, "0" if each == name else "?") for each, case in cases.items()]
    done = approved(*scripted, previous=previous, accepted=[name], agent=agent, run="20990101")
    save_baseline(Path("cases"), done.baseline, done.taken)
    return done.baseline.agents


def test_a_kill_at_any_write_of_a_migration_loses_nothing(single, monkeypatch):
    first, replace = next(iter(single["prod"])), Path.replace
    for allowed in range(len(single["prod"]) + 1):
        writes = iter(range(allowed))

        def killed(draft, path, writes=writes):
            if next(writes, None) is None:
                raise KeyboardInterrupt
            return replace(draft, path)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", killed)
            patch.setattr("pytest_replayer.gate.baseline_files._delete", killed_at_once)
            with pytest.raises(KeyboardInterrupt):
                approve_for(first, load_baseline(Path("cases")), agent="dev")
        assert load_baseline(Path("cases")).agents["prod"] == single["prod"]
    written = approve_for(first, load_baseline(Path("cases")), agent="dev")
    assert not Path("cases/baseline.yaml").exists()
    assert load_baseline(Path("cases")).agents == written == single | {"dev": written["dev"]}


def killed_at_once(path):
    raise KeyboardInterrupt


def test_a_cases_own_file_counts_before_the_single_one(single):
    written = approve_for(next(iter(single["prod"])), load_baseline(Path("cases")))
    shutil.copy(SINGLE, "cases")
    assert load_baseline(Path("cases")).agents == written != single


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_two_branches_that_each_migrated_are_settled_by_one_command(single, replayer, style):
    git(".", "init", "-qb", "main")
    commit()
    wanted = dict(single["prod"])
    one, other, *_ = wanted
    for name in (one, other):
        git(".", "checkout", "-qb", name, "main")
        wanted[name] = approve_for(name, load_baseline(Path("cases")))["prod"][name]
        commit()
    with pytest.raises(AssertionError):
        git(".", "-c", f"merge.conflictStyle={style}", "merge", one)
    with pytest.raises(InputError, match="replayer baseline migrate"):
        load_baseline(Path("cases"))
    assert f"Settled the conflicts of {one}, {other}." in replayer("baseline", "migrate").out
    assert load_baseline(Path("cases")).agents["prod"] == wanted


def test_two_approvals_of_one_case_are_not_settled(single, replayer):
    name, path = next(iter(single["prod"])), Path("cases", next(iter(single["prod"])), "baseline.yaml")
    assert "Moved cases/baseline.yaml" in replayer("baseline", "migrate").out
    assert (load_baseline(Path("cases")).agents, Path("cases/baseline.yaml").exists()) == (single, False)
    sides = []
    for _ in range(2):
        approve_for(name, load_baseline(Path("cases")))
        sides.append(path.read_text())
    path.write_text("<<<<<<< ours\n{}=======\n{}>>>>>>> theirs\n".format(*sides))
    assert "it holds a merge conflict" in replayer("baseline", "migrate").err
