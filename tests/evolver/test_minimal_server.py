"""Against a server that has only the plainest parts of GitHub's API."""

import pytest

from pytest_replayer.results.records import CaseResult, RunInfo, Summary
from pytest_replayer.results.store import Results, new_run_id
from tests.support.github_minimal import MinimalGitHub

OUTSIDER = {"user": {"login": "robot"}, "author_association": "NONE"}


@pytest.fixture
def minimal(github, serve, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", serve(stand_in := MinimalGitHub()).url)
    return stand_in


@pytest.fixture
def registry(pytester):
    def write():
        (pytester.path / "issues").mkdir(exist_ok=True)
        (pytester.path / "issues/issues.yaml").write_text("- {id: ISS-0001, title: Slow, fix_plan: Mend it}")

    write()
    return write


def test_the_loop_runs_on_english_and_chinese_reports(minimal, team, replayer):
    titles = {
        "[Agent] lark-ws-1: no useful analysis, 2nd response lost": "both",
        "[Agent] lark-ws-2：诊断结论错误，应该是 OOM": "postmortem",
        "[Agent] lark-ws-3: 下载按钮无反应": "title",
    }
    for number, title in enumerate(titles, 1):
        minimal.add_report(title, f"**Workspace**: {team.conversation(f'lark-ws-{number}')}\r\n")
    assert [report["route"] for report in replayer("discover", "--json").json] == list(titles.values())
    ran = replayer("evolve")
    assert ran.status == 0, ran.out
    assert ([comment["on"] for comment in minimal.comments], len(minimal.pulls)) == ([1, 2, 3], 1)
    assert sum(issue["title"].endswith("] 下载按钮无反应") for issue in minimal.issues) == 1
    assert replayer("evolve").out == "Nothing to do.\n"


@pytest.mark.parametrize(
    ("user_status", "author"),
    [
        (404, {}),
        (404, {"user": {"login": "robot"}}),
        (404, {"user": {"login": "robot"}, "author_association": "MEMBER"}),
        (403, {"user": {"login": "robot[bot]", "type": "Bot"}, "author_association": "NONE"}),
    ],
)
def test_an_issue_is_filed_once(minimal, replayer, registry, user_status, author):
    minimal.add_report("An older issue", "")
    minimal.user_status, minimal.author, minimal.loses_answer = user_status, author, True
    for _ in range(2):
        ran = replayer("issues", "file")
        assert (ran.status, len(minimal.issues)) == (0, 2), ran.out
        registry()


def test_a_marker_that_may_be_a_strangers_is_neither_trusted_nor_doubled(
    minimal, replayer, registry, pytester
):
    minimal.author = OUTSIDER
    replayer("issues", "file")
    registry()
    ran = replayer("issues", "file")
    assert (ran.status, len(minimal.issues)) == (2, 1)
    assert 'bot_name = "robot"' in ran.out
    pytester.makepyprojecttoml('[tool.replayer.github]\nbot_name = "robot"')
    assert (replayer("issues", "file").status, len(minimal.issues)) == (0, 1)


def test_one_summary_is_kept(minimal, replayer, pytester):
    for run in sorted(new_run_id() for _ in range(2)):
        summary = Summary(run=run, cases=[CaseResult(id="A-1", outcome="passed", trials=1)])
        Results(pytester.path / "results").create(RunInfo(run=run)).save_summary(summary)
        ran = replayer("comment", "--pr", 7)
        assert ran.status == 0, ran.err
    [comment] = minimal.comments
    assert run in comment["body"]


def test_a_repository_without_a_default_branch_is_named(minimal, team, replayer):
    del minimal.info["default_branch"]
    ran = replayer("evolve")
    assert ran.status == 2
    assert "default_branch" in ran.err
