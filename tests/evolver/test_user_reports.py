import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.evolver.user_reports import parse_report, route
from pytest_replayer.github.model import GitHubIssue, Marker
from pytest_replayer.settings import Profile, Settings
from tests.support.github import REPORT_LABELS

SETTINGS = Settings(
    profiles={"dev": Profile(url="https://dev.example:443/api"), "cli": Profile(kind="command")}
)


def parse(title, body=""):
    return parse_report(GitHubIssue(number=1, title=title, body=body), SETTINGS)


def test_250_reports_over_three_pages_are_all_seen(github, replayer):
    for number in range(250):
        github.add_report(f"[Agent] ws-{number}: wrong diagnosis")
    assert [report["workspace"] for report in replayer("discover", "--json").json] == [
        f"ws-{n}" for n in range(250)
    ]
    assert len(github.requests) == 3


def test_only_open_unfinished_reports_by_others_are_listed(github, replayer):
    done = str(Marker("report", stamp="done"))
    waiting = [github.add_report(f"ws-{number}: wrong") for number in range(3)]
    github.add_comment(waiting[1], done, author="stranger")
    github.add_comment(waiting[2], str(Marker("report", stamp="pending")), author=github.login)
    github.add_comment(
        github.add_report("ws-4: answered, and its label was dropped"), done, author=github.login
    )
    github.add_issue("ws-5: triaged", labels=[*REPORT_LABELS, "Replayer-Triaged"])
    github.add_issue("ws-6: one label", labels=REPORT_LABELS[:1])
    github.add_issue("ws-7: closed", labels=REPORT_LABELS, state="closed")
    github.add_issue("ws-8: a pull request", labels=REPORT_LABELS, head="acme:x", base="main")
    github.add_issue("Ours, retitled", str(Marker("issue", "ISS-0001")), REPORT_LABELS, github.login)
    github.add_issue("[ISS-0002] Ours, with its text edited", "", REPORT_LABELS, github.login)
    assert [report["number"] for report in replayer("discover", "--json").json] == waiting


def test_the_labels_are_settings(github, replayer, pytester):
    pytester.makepyprojecttoml('[tool.replayer.github]\nreport_labels = ["坏 诊断"]\ntriaged_label = "seen"')
    github.add_issue("ws-1: \x1b[31mwrong diagnosis", labels=["坏 诊断"])
    github.add_issue("ws-2: wrong diagnosis", labels=["坏 诊断", "seen"])
    assert replayer("discover").out.splitlines()[1:] == [
        "1       postmortem  ws-1       -            -       wrong diagnosis"
    ]


def test_without_a_token_there_is_a_note_and_no_request(github, replayer, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    ran = replayer("discover", "--json")
    assert (ran.status, ran.json, github.requests) == (0, [], [])
    assert "no GitHub token" in ran.err


def test_a_repository_that_the_token_cannot_see_is_named(github, replayer, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/other")
    ran = replayer("discover")
    assert ran.status == 2
    assert "no repository acme/other that this token can see" in ran.err


def test_a_wrong_token_is_an_error(github, replayer, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "another-token-1")
    ran = replayer("discover")
    assert ran.status == 2
    assert "Check its token" in ran.err


@pytest.mark.parametrize(
    ("title", "workspace", "ticket", "feedback"),
    [
        (
            "[Agent] lark-ws-xxx: no analysis, 2nd response lost",
            "lark-ws-xxx",
            "",
            "no analysis, 2nd response lost",
        ),
        ("[Agent] O11Y-2426677: right cause: wrong path", "", "O11Y-2426677", "right cause: wrong path"),
        ("【Agent】ｗｓ－１７ TCOC-5140：诊断有误，应该是 OOM", "ws-17", "TCOC-5140", "诊断有误，应该是 OOM"),
        ("[Agent][TCOC-5140] blamed memory", "", "TCOC-5140", "blamed memory"),
        ("Download button: nothing happens", "", "", "Download button: nothing happens"),
        ("Wrong at 09:12 about SHA-256 and ISS-0039", "", "", "Wrong at 09:12 about SHA-256 and ISS-0039"),
        ("ws-1 诊断有误：应该是扩容", "ws-1", "", "ws-1 诊断有误：应该是扩容"),
        ("[Only tags]", "", "", "[Only tags]"),
    ],
)
def test_the_title_is_parsed(title, workspace, ticket, feedback):
    report = parse(title)
    assert (report.workspace, report.ticket, report.feedback) == (workspace, ticket, feedback)


@pytest.mark.parametrize(
    ("body", "workspace", "environment"),
    [
        ("See https://dev.example/workspace/ws-1776-b0d.", "ws-1776-b0d", "dev"),
        ("[open](https://DEV.example/#/workspaces/abc123?tab=1)", "abc123", "dev"),
        ("链接：https://dev.example/chat?workspace_id=w9，谢谢", "w9", "dev"),
        ("<https://other.example/w/lark-ws-7>", "lark-ws-7", "other.example"),
        ("**Workspace URL**: https://dev.example/c/5f2e", "5f2e", "dev"),
        ("https://other.example/workspace/a1 and https://dev.example/workspace/b2", "b2", "dev"),
        (
            "Like https://dev.example/workspace/a1\nWorkspace: b2\nhttps://dev.example/workspace/b2",
            "b2",
            "dev",
        ),
        ("- **Workspace ID:** `abc`\r\n- **Environment:** prod\r\n", "abc", "prod"),
        ("| Workspace | ws-3 |\n| Env | dev |", "ws-3", "dev"),
        ("### Workspace\n\nws-4\n\n### Environment\n\n_No response_", "ws-4", ""),
        ("工作区：ws-5\n环境：dev", "ws-5", "dev"),
        ("It happened in ws-6.", "ws-6", ""),
        ("Workspace: Latency spike (ws-7)", "ws-7", ""),
        ("工作区：TiDB延迟\nWorkspace ID: ws-8", "ws-8", ""),
        ("Workspace: Latency spike", "", ""),
        ("Workspace: ws-9\nSent from https://dev.example.", "ws-9", "dev"),
        ("Workspace: ../../etc/passwd", "", ""),
        ("Workspace: cases/x/trial-1.json", "", ""),
        ("Workspace: pyproject.toml", "", ""),
        ("Workspace: file:///etc/passwd", "", ""),
        ("Workspace: https://dev.example/workspace/..%2F..%2Fadmin", "", "dev"),
        ("https://dev.example:port/workspace/a1 http://[/workspace/a1", "", ""),
    ],
)
def test_the_body_is_parsed(body, workspace, environment):
    report = parse("wrong diagnosis", body)
    assert (report.workspace, report.environment) == (workspace, environment)
    assert report.route == ("postmortem" if workspace else "title")


PIECES = st.sampled_from(
    ["ws-", "Workspace: ", "https://", "dev.example", "/workspace/", "..", "/", "\n", ":", "[", "]"]
)
TEXT = st.lists(PIECES | st.text(max_size=4), max_size=12).map("".join)


@given(TEXT, TEXT)
def test_any_text_gives_harmless_ids(title, body):
    report = parse(title, body)
    assert re.fullmatch(r"[A-Za-z0-9_-]*", report.workspace + report.ticket)
    assert report.feedback or not report.title


@pytest.mark.parametrize(
    ("feedback", "expected"),
    [
        ("button broken", "title"),
        ("msg lost on refresh", "title"),
        ("Download button does nothing, and the page goes blank", "title"),
        ("下载按钮无反应", "title"),
        ("消息丢失", "title"),
        ("打开UI很卡", "title"),
        ("wrong diagnosis", "postmortem"),
        ("No analysis found", "postmortem"),
        ("did not check the slow query log", "postmortem"),
        ("这个诊断有误，应该是 OOM 导致的", "postmortem"),
        ("no useful analysis, 2nd response lost", "both"),
        ("分析没用，第二条回复丢了", "both"),
        ("button broken and it said the disk was full", "both"),
        ("page cache was the problem", "both"),
        ("it said the login service caused the outage", "both"),
        ("it thinks the frontend is at fault", "both"),
        ("把登录失败说成了网络问题", "both"),
        ("ClickHouse instead of TiDB", "both"),
        ("not good", "both"),
        ("不好用", "both"),
        ("", "both"),
    ],
)
def test_routes(feedback, expected):
    assert route(feedback) == expected
