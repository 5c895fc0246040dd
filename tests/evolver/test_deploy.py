"""The files that a team deploys. The checkers come from outside; a test skips when its own is not on PATH."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from pytest_replayer.results.records import AgentInfo, RunInfo
from pytest_replayer.results.store import Results, new_run_id
from pytest_replayer.settings import load_settings
from tests.support.repositories import commit_all, git

ROOT = Path(__file__).parents[2]
WORKFLOWS = ROOT / "pytest_replayer/scaffold/github"


def run(program, *arguments):
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)])
    if not (found := shutil.which(program, path=path)):
        pytest.skip(f"{program} is not on PATH")
    ran = subprocess.run([found, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_the_workflows_pass_actionlint():
    files = sorted(WORKFLOWS.glob("*.yml"))
    assert len(files) == 2
    run("actionlint", *files)


def test_the_manifests_build_and_fit_the_schema(tmp_path):
    built = tmp_path / "built.yaml"
    built.write_text(run("kubectl", "kustomize", ROOT / "deploy/kustomize"))
    objects = {item["kind"]: item for item in yaml.safe_load_all(built.read_text())}
    assert objects.keys() == {"ConfigMap", "Deployment", "PersistentVolumeClaim", "Service"}
    spec = objects["Deployment"]["spec"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    assert spec["template"]["spec"]["securityContext"]["runAsNonRoot"]
    assert objects["Service"]["spec"]["selector"] == spec["template"]["metadata"]["labels"]
    (tmp_path / "pyproject.toml").write_text(objects["ConfigMap"]["data"]["pyproject.toml"])
    settings = load_settings(tmp_path / "cases")
    assert (settings.github.repository, settings.results_dir.parent) == ("owner/name", Path("/state"))
    assert run("kubernetes-validate", "--strict", built).count(" passed for ") == 4


def test_the_image_build_sees_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {project["project"]["readme"], *wheel["packages"], *wheel["force-include"]}
    assert needed <= {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}


def script_of(job, name):
    steps = yaml.safe_load((WORKFLOWS / f"replayer-{job}.yml").read_text())["jobs"][job]["steps"]
    [script] = [step["run"] for step in steps if step.get("name", "").startswith(name)]
    return script


def gate_step(name, **environment):
    command = [sys.executable, "-c", script_of("gate", name)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True)


@pytest.mark.parametrize("job", ["gate", "evolve"])
@pytest.mark.parametrize(
    ("file", "text", "status", "said"),
    [
        ("pyproject.toml", "[tool.replayer]", 1, "::error::pytest-replayer is not installed"),
        ("pyproject.toml", "[project]", 0, "install ."),
        ("requirements.txt", "", 0, "install -r requirements.txt"),
    ],
)
def test_the_install_step_installs_or_says_what_is_missing(tmp_path, job, file, text, status, said):
    (tmp_path / file).write_text(text)
    (tmp_path / "grep").symlink_to(shutil.which("grep"))
    script = 'pip() { echo "$@"; replayer() { :; }; }\n' + script_of(job, "Install")
    command = [shutil.which("bash"), "-ec", script]
    ran = subprocess.run(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (ran.returncode, said in ran.stdout) == (status, True)


@pytest.mark.parametrize(
    ("private", "publish", "show"),
    [("true", "false", "true"), ("", "false", "false"), ("false", "true", "true")],
)
def test_the_gate_shows_conversations_only_where_allowed(pytester, private, publish, show):
    pytester.makepyprojecttoml(f"[tool.replayer.github]\npublish_conversations = {publish}")
    gate_step("Read the settings", PRIVATE=private, GITHUB_OUTPUT="output")
    assert f"show={show}" in (pytester.path / "output").read_text().split()


@pytest.mark.parametrize(("private", "kept"), [("true", "results"), ("", "results/.evolver/attempts.json")])
def test_the_loop_keeps_no_run_in_a_public_cache(pytester, monkeypatch, private, kept):
    monkeypatch.setenv("PRIVATE", private)
    monkeypatch.setenv("GITHUB_OUTPUT", "output")
    exec(script_of("evolve", "Read the settings"), {})
    assert (pytester.path / "output").read_text() == f"kept={pytester.path / kept}\n"


@pytest.mark.parametrize("kind", ["http", "prometheus"])
def test_the_gate_installs_prometheus_only_for_such_a_source(pytester, kind):
    pytester.makepyprojecttoml(f"[tool.replayer.sources.a]\nkind = '{kind}'\nurl = 'https://a.example.com'")
    gate_step("Read the settings", PRIVATE="true", GITHUB_OUTPUT="output")
    assert ("prometheus=true" in (pytester.path / "output").read_text().split()) == (kind == "prometheus")


@pytest.mark.parametrize("verified", [True, False])
def test_the_gate_fails_for_an_agent_of_unknown_revision(pytester, verified):
    Results(pytester.path / "results").create(RunInfo(run=new_run_id(), agent=AgentInfo(verified=verified)))
    ran = gate_step("Require that")
    assert (ran.returncode == 0, b"revision_command" not in ran.stderr) == (verified, verified)


@pytest.mark.parametrize(
    ("base", "with_control", "status", "calls"),
    [
        ("1a2b", "return 0", 0, ["git:1a2b"]),
        ("1a2b", "return 1", 1, ["git:1a2b"]),
        ("1a2b", "echo 'ERROR: --replayer-control git:1a2b: no' >&2; return 4", 5, ["git:1a2b", ""]),
        ("1a2b", "echo 'ERROR: no judge is set' >&2; return 4", 4, ["git:1a2b"]),
        ("", "return 0", 5, [""]),
    ],
)
def test_the_gate_does_without_a_control_only_where_it_has_none(tmp_path, base, with_control, status, calls):
    steps = yaml.safe_load((WORKFLOWS / "replayer-gate.yml").read_text())["jobs"]["gate"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "replay")
    stand_in = f'pytest() {{ echo "$5" >> calls; echo private; [ -z "$5" ] && return 5; {with_control}; }}'
    env = os.environ | {"BASE": base, "CASES": "cases", "SHOW": "false", "RUNNER_TEMP": str(tmp_path)}
    command = ["bash", "-eo", "pipefail", "-c", f"{stand_in}\n{script}"]
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (ran.returncode, (tmp_path / "calls").read_text().splitlines()) == (status, calls)
    assert ("::notice::" in ran.stdout, "private" in ran.stdout) == (len(calls) == 2, False)
    assert ran.stderr == ""


def test_the_gate_has_no_control_that_shares_the_change(pytester, monkeypatch, capsys):
    pytester.makepyprojecttoml('[tool.replayer]\nskill_paths = ["./skills/", "rules/*", "**/SKILL.md"]')
    commit_all(pytester.path, {"agent.py": "code", ".gitignore": "output"})
    monkeypatch.setenv("BASE", base := git(pytester.path, "rev-parse", "HEAD").strip())
    monkeypatch.setenv("GITHUB_OUTPUT", "output")
    monkeypatch.setenv("NEVER_READ", '["README.md"]')

    def chosen(files):
        commit_all(pytester.path, files)
        (pytester.path / "output").write_text("")
        exec(script_of("gate", "Choose the control"), {})
        return (pytester.path / "output").read_text()

    skill = ["skills/a/b.md", "rules/a/b.md", "SKILL.md", "a/SKILL.md"]
    suite = ["cases/A/expected.md", "cases/A/snapshot/x", "cases.yaml", "issues/x.yaml", "README.md"]
    assert chosen(dict.fromkeys([*skill, *suite], "new")) == f"base={base}\n"
    assert chosen({"cases/conftest.py": "new"}) == ""
    assert chosen({"cases/conftest.py": None, "agent.py": None, "skills/agent.py": "code"}) == ""
    assert "since agent.py has changed" in capsys.readouterr().out
