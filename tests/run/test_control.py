"""`--replayer-control`: what is refused before the first agent call, and what a run says of its control."""

import os
from pathlib import Path

import pytest

from tests.support.repositories import commit_all, write_files
from tests.support.suites import run_folders, summary, write_case

SETTINGS = """
[tool.replayer]
agent = "dev"
skill_paths = ["SKILL.md"]
[tool.replayer.profiles]
dev = {{url = "{dev}"}}
alias = {{url = "{dev}/", timeout = 5}}
prod = {{url = "{prod}"}}
"""


@pytest.fixture
def agents(pytester, agent, monkeypatch):
    dev, prod = agent(lambda said: "OOM"), agent(lambda said: "OOM")
    monkeypatch.delenv("REPLAYER_AGENT")
    for case_id in "AB":
        write_case(pytester.path, case_id, "- [ ] Names the cause\n  - says: OOM")
    pytester.makepyprojecttoml(SETTINGS.format(dev=dev.server.url, prod=prod.server.url))
    commit_all(pytester.path, {"SKILL.md": "old"})
    write_files(pytester.path, {"SKILL.md": "new"})
    return dev.server, prod.server


def refusal(pytester, *options):
    result = pytester.runpytest(*options)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    return result.stderr.str()


def test_a_control_that_may_be_the_agent_under_test_is_refused(pytester, agents):
    dev, prod = agents
    head = "def pytest_replayer_start_agent"
    for control, conftest, problem in [
        ("dev", "", "that is the agent under test"),
        ("alias", "", "the same as the agent under test"),
        (f"workspace:{dev.url}".replace("127.0.0.1", "localhost"), "", "the same as the agent under test"),
        ("prd", "", "Did you mean `prod`?"),
        ("git:HEAD", "", "uses the argument `root`"),
        ("git:HEAD", f"{head}(config, profile): return {prod.url!r}", "uses the argument `root`"),
        ("git:HEAD", f"{head}(root): return {prod.url!r}", "uses the argument `root`"),
        ("git:HEAD", f"{head}(root): return root and {prod.url!r}", "the same address for both"),
        ("git:HEAD", f"{head}(root): root.exists()", "started no agent for it"),
        (
            "git:HEAD",
            f"{head}(root): assert (root / '.git').exists()",
            "raised AssertionError at conftest.py:1",
        ),
    ]:
        pytester.makeconftest(conftest)
        assert problem in refusal(pytester, f"--replayer-control={control}")
    assert "runs already" in refusal(
        pytester, "--replayer-control=git:HEAD", "-k=A", "--replayer-workspace=ws"
    )
    assert "is not handed SKILL.md" in refusal(
        pytester, "--replayer-control=git:HEAD", "--replayer-agent=command:cat"
    )
    assert (dev.requests, prod.requests, run_folders(pytester.path)) == ([], [], [])


def test_a_refusal_is_a_usage_error_under_workers_too(pytester, agents):
    assert "--replayer-control git:mian: git knows no" in refusal(
        pytester, "-n1", "--replayer-control=git:mian"
    )


def test_a_control_must_reach_the_sources_too(pytester, agents):
    with (pytester.path / "pyproject.toml").open("a") as settings:
        settings.write('\n[tool.replayer.sources.logs]\nkind = "command"\ncommand = "cat"\n')
    write_files(pytester.path, {"cases/A/snapshot/recording-1.json.gz": ""})
    options = ("--replayer-agent=command:cat", "--replayer-control=prod")
    assert "nothing tells the agent `prod` where its sources are" in refusal(pytester, *options)


def test_a_named_control_goes_through_a_hook_that_tells_profiles_apart(pytester, agents):
    dev, prod = agents
    for body, target in [
        (f"{dev.url!r}", prod.url),
        (f"{prod.url!r} + '/moved' if profile == 'prod' else None", f"{prod.url}/moved"),
    ]:
        pytester.makeconftest(f"def pytest_replayer_start_agent(config, profile): return {body}")
        pytester.runpytest("--replayer-control=prod").assert_outcomes(passed=2)
        ran = summary(pytester.path)
        assert (ran["control"]["name"], ran["control"]["target"]) == ("prod", target)
        assert ran["reproduce"].endswith("--replayer-control=prod")
    assert prod.requests == []


def test_resuming_and_merging_keep_to_one_control(pytester, replayer, agents):
    pytester.runpytest("--replayer-control=prod", "--replayer-shard=1/2")
    resuming = ("--replayer-resume", "--replayer-shard=1/2")
    assert "the control (prod) has changed" in refusal(pytester, *resuming)
    assert pytester.runpytest(*resuming, "--replayer-control=prod").ret == 0
    pytester.runpytest("--replayer-shard=2/2")
    assert "differ in the control" in replayer("merge", "results").err
    pytester.runpytest("--replayer-control=prod", "--replayer-shard=2/2")
    assert replayer("merge", "results").status == 0
    assert summary(pytester.path)["control"]["name"] == "prod"


def test_what_the_hook_sets_for_the_control_does_not_reach_the_change(pytester, agents, monkeypatch):
    monkeypatch.setenv("SKILL_HOME", "")
    pytester.makeconftest(
        f"""
        import os
        urls = {[server.url for server in agents]}

        def pytest_replayer_start_agent(root):
            os.environ["SKILL_HOME"] = str(root)
            os.chdir(root)
            return urls.pop(0)
        """
    )
    pytester.runpytest("--replayer-control=git:HEAD").assert_outcomes(passed=2)
    assert os.environ["SKILL_HOME"] == str(Path.cwd()) == str(pytester.path)
    assert summary(pytester.path)["control"]["target"] == agents[1].url
