"""The generated gate as a required check. Its steps' scripts run in a clone like a runner's."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.repositories import commit_all, git
from tests.support.suites import CHECKOUT, write_case

GATE = ".github/workflows/replayer-gate.yml"
WORKFLOW = yaml.safe_load((CHECKOUT / "pytest_replayer/scaffold/github/replayer-gate.yml").read_text())
STEPS = {
    step.get("id") or step.get("name") or step["uses"]: step for step in WORKFLOW["jobs"]["gate"]["steps"]
}
SETTINGS = '[tool.replayer]\nskill_paths = ["rules/", "docs/runbooks/*.md"]\n'


class PullRequests:
    def __init__(self, root, monkeypatch):
        self.root, self._monkeypatch = root, monkeypatch
        self.start(
            {"pyproject.toml": SETTINGS, "agent.py": "code", "rules/a.md": "See https://a.test/docs/b"}
        )

    def start(self, files):
        """Puts the files on the default branch."""
        self.base = self.commit({".gitignore": "output", **files})
        git(self.root, "update-ref", "refs/remotes/origin/main", self.base)

    def commit(self, files):
        commit_all(self.root, files)
        return git(self.root, "rev-parse", "HEAD")

    def step(self, name, **environment):
        """The outputs of a Python step."""
        for key, value in {"GITHUB_OUTPUT": "output", **environment}.items():
            self._monkeypatch.setenv(key, value)
        (self.root / "output").write_text("")
        exec(STEPS[name]["run"], {})
        return dict(line.split("=", 1) for line in (self.root / "output").read_text().splitlines())

    def changes(self, files, *, base="", event="pull_request"):
        self.commit(files)
        branch = "refs/heads/main" if event == "merge_group" else "main"
        return self.step("changes", BASE=base or self.base, BRANCH=branch, GITHUB_EVENT_NAME=event)


@pytest.fixture
def pulls(pytester, monkeypatch):
    return PullRequests(pytester.path, monkeypatch)


def test_the_check_starts_for_every_pull_request_and_queue_entry_and_no_job_is_skipped():
    assert WORKFLOW[True] == dict.fromkeys(
        ["pull_request", "merge_group", "workflow_dispatch"]
    )  # YAML's `on`
    (job,) = WORKFLOW["jobs"].values()
    assert not {"if", "needs", "continue-on-error"} & job.keys()


def test_only_a_plain_no_skips_the_cases_and_then_nothing_is_installed():
    for name in ("Install your requirements, pytest-replayer among them", "settings", "replay"):
        assert STEPS[name]["if"] == "steps.changes.outputs.related != 'false'"
    assert all("if" in step for step in list(STEPS.values())[2:])
    may_fail = [name for name, step in STEPS.items() if step.get("continue-on-error")]
    assert may_fail == ["Keep durations and verdicts", "report", "Comment on the pull request"]


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
def test_an_unrelated_change_runs_no_case(pulls, capsys, event):
    files = ["README.md", "docs/安装 指南.md", "docs/a/b.png", ".github/workflows/lint.yml"]
    files += ["README.zh-CN.md", ".github/ISSUE_TEMPLATE/bug.yml", ".github/pull_request_template.md"]
    assert pulls.changes(dict.fromkeys(files, "new"), event=event)["related"] == "false"
    assert "::notice::No case was run" in capsys.readouterr().out


@pytest.mark.parametrize(
    "files",
    [
        {"issues/issues.yaml": "new"},
        {"cases/A/expected.md": "new"},
        {"cases/README.md": "new"},
        {"requirements.txt": "httpx==1"},
        {"prompts/从未见过.txt": "new"},
        {"docs/runbooks/disk.md": "new"},
        {"docs/a/SKILL.md": "new"},
        {GATE: "new"},
        {"agent.py": None, "docs/agent.py": "code"},
    ],
    ids=str,
)
def test_any_other_change_runs_them(pulls, files):
    assert pulls.changes({"README.md": "new", **files})["related"] == "true"


@pytest.mark.parametrize(
    "earlier",
    [
        {"rules/a.md": "Before you answer, read docs/faq.md."},
        {"rules/faq.md": Path("../docs/faq.md")},
        {"pyproject.toml": "[tool.replayer]", "agent/SKILL.md": "先读 docs/faq.md。"},
        {"CLAUDE.md": "@docs/faq.md"},
        {"conftest.py": "PROMPT = Path('docs/faq.md')"},
        {"pyproject.toml": '[tool.Replayer]\r\nSkill-Paths = ["./docs"]'},
        {"pyproject.toml": '[tool.replayer]\nskill_paths = ["."]'},
        {"pyproject.toml": '[tool.replayer]\nskill_paths = ["kb/faq.md"]', "kb": Path("docs")},
        {"pyproject.toml": '[tool.replayer]\nfollow_up_templates = "docs/faq.md"'},
    ],
    ids=str,
)
def test_a_listed_file_is_related_once_the_skill_or_the_settings_lead_to_it(pulls, earlier):
    pulls.start({"docs/faq.md": "old", **earlier})
    assert pulls.changes({"docs/faq.md": "new"})["related"] == "true"


def test_so_is_one_that_is_listed_by_a_pattern(pulls):
    pulls.start({"rules/a.md": "The runbook is in README.zh-CN.md."})
    assert pulls.changes({"README.zh-CN.md": "new"})["related"] == "true"


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
def test_a_change_that_would_be_merged_along_counts_too(pulls, event):
    earlier = pulls.commit({"rules/a.md": "worse"})
    found = pulls.changes({"README.md": "new"}, base=earlier, event=event)
    # A control that had a queue's earlier entry would excuse its fault.
    assert (found["related"], found["base"]) == ("true", pulls.base if event == "merge_group" else earlier)


def test_a_diff_that_fails_fails_the_step(pulls):
    with pytest.raises(subprocess.CalledProcessError):
        pulls.changes({"README.md": "new"}, base="0" * 40)


def test_the_control_goes_by_the_same_list(pulls):
    def has_control(files):
        found = pulls.changes(files)
        assert ".github/workflows/" in json.loads(found["never_read"])
        return "base" in pulls.step("control", BASE=found["base"], NEVER_READ=found["never_read"])

    assert has_control({"rules/a.md": "new", "docs/faq.md": "new", ".github/workflows/lint.yml": "new"})
    assert not has_control({GATE: "new"})
    assert not has_control({GATE: None, "rules/a.md": "Read docs/faq.md."})


@pytest.mark.parametrize(
    ("settings", "missing"),
    [('judge = "anthropic:m"', "ANTHROPIC_API_KEY"), ('agent = "own"', "REPLAYER_AGENT_TOKEN")],
)
def test_without_a_secret_that_it_needs_the_run_fails_before_any_turn(
    pytester, agent, monkeypatch, settings, missing
):
    told = agent(lambda said: "It is OOM.")
    profile = f'kind = "workspace"\nurl = "{told.server.url}"\ntoken_env = "REPLAYER_AGENT_TOKEN"'
    pytester.makepyprojecttoml(f"[tool.replayer]\n{settings}\n[tool.replayer.profiles.own]\n{profile}")
    write_case(pytester.path, "A", "- [ ] Name the cause\n  - says: OOM")
    if "agent" in settings:
        monkeypatch.delenv("REPLAYER_AGENT")
    for name in STEPS["replay"]["env"].keys() - {"BASE", "CASES", "SHOW"}:
        monkeypatch.setenv(name, "")  # as GitHub gives a secret that it withholds
    ran = pytester.runpytest("cases")
    assert (ran.ret != 0, told.conversations) == (True, [])
    assert missing in ran.stdout.str() + ran.stderr.str()


@pytest.mark.parametrize(
    ("source", "remedy"), [("Dependabot", "> Dependabot"), ("None", "push it to a branch")]
)
def test_that_failure_is_explained_with_its_remedy(tmp_path, source, remedy):
    step = STEPS["Say that secrets were withheld"]
    assert step["if"].startswith("failure() && ")
    env = os.environ | {"SECRETS": source, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    said = subprocess.check_output(["bash", "-ec", step["run"]], env=env, text=True)
    for text in (said, (tmp_path / "summary").read_text()):
        assert ("was not measured" in text, remedy in text) == (True, True)


@pytest.mark.parametrize(
    ("option", "api", "is_server"),
    [
        ("--github", "https://api.github.com", False),
        ("--github", "https://git.example.com/api/v3/", True),
        ("--enterprise-server", "", True),
    ],
)
def test_init_names_the_one_upload_action_that_the_server_runs(
    pytester, replayer, monkeypatch, option, api, is_server
):
    monkeypatch.setenv("GITHUB_API_URL", api)
    assert replayer("init", option).status == 0
    job = yaml.safe_load((pytester.path / GATE).read_text())["jobs"]["gate"]
    (upload,) = (step for step in job["steps"] if "upload-artifact" in step.get("uses", ""))
    assert ("@v3" in upload["uses"], "self-hosted" in job["runs-on"]) == (is_server, is_server)
    assert ("!endsWith(github.api_url, '/api/v3')" not in upload["if"]) == is_server
    if is_server and shutil.which("actionlint"):
        subprocess.run(["actionlint", *pytester.path.glob(".github/workflows/*")], check=True)
