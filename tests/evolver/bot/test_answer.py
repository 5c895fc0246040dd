import json
import subprocess

import pytest
import yaml

from pytest_replayer.github.git import Clone
from pytest_replayer.github.repository import Repository
from tests.support.github_evolver import answer, reply_to, tell_bot
from tests.support.github_fixtures import CANARY
from tests.support.servers import Reply

DRAFT = "cases/TCOC-5140/expected.md"
LIST = "`merge ISS-A into ISS-B`"
BY_HAND = "".join(
    f"- id: ISS-00{n}\n  title: Fault {n}\n  severity: P2\n  fix_plan: Mend it.\n" for n in (50, 51)
)


def on_pull(github, team, path):
    [pull] = (pull for pull in github.pulls if pull["state"] == "open")
    return team.read(pull["head"].partition(":")[2], path)


def issues(github, team):
    return {issue["id"]: issue for issue in yaml.safe_load(on_pull(github, team, "issues/issues.yaml"))}


def filed_as(github, issue_id):
    [item] = (item for item in github.filed if item["title"].startswith(f"[{issue_id}]"))
    return item


def state(github, team):
    return team.refs, len(github.writes)


def mention(github, number, text, author="maintainer"):
    return github.add_comment(number, f"@evolver-bot {text}", author)


def declined(github, team, number, text):
    """The reply, which must be all that was written."""
    refs, writes = state(github, team)
    reply = tell_bot(github, number, text)
    assert state(github, team) == (refs, writes + 1), text
    assert reply.startswith(("**Nothing was changed.**", "**未做任何修改。**")), reply
    return reply


@pytest.mark.parametrize("after_a_squash", [False, True])
def test_six_mentions_leave_one_pull_request_that_merges(github, team, replayer, report, after_a_squash):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    replayer("evolve")
    feedback = github.filed[-1]
    if after_a_squash:
        team.merge(github.pulls[0])
    reply = tell_bot(github, report, "The root cause is a failed disk on tikv-3.")
    pull = github.pulls[-1]
    assert "**Root cause:** a failed disk on tikv-3." in reply
    assert f"/pull/{pull['number']}" in reply
    reply = tell_bot(github, feedback["number"], "cause: a full disk\r\non tikv-4")
    assert "**Root cause:** a full disk on tikv-4\n" in reply
    assert f"/issues/{feedback['number']} · wrong diagnosis\n" in reply
    assert "draft: true" in on_pull(github, team, DRAFT)
    for path in (DRAFT, "cases/TCOC-5140/postmortem.md"):
        assert "a full disk" in on_pull(github, team, path)

    filed, workspaces = len(github.filed), len(team.agent.workspaces)
    reply = tell_bot(github, filed_as(github, "ISS-0051")["number"], "this duplicates ISS-0050")
    assert "**ISS-0050 is kept.**" in reply
    assert (len(github.filed), len(team.agent.workspaces)) == (filed, workspaces)
    kept = filed_as(github, "ISS-0050")
    tell_bot(github, pull["number"], f"severity #{kept['number']} P0\nseverity {feedback['title'][1:9]} low")
    now = issues(github, team)
    assert (now["ISS-0051"]["merged_into"], now["ISS-0050"]["severity"]) == ("ISS-0050", "P0-critical")
    assert now[feedback["title"][1:9]]["severity"] == "P3-low"
    assert (filed_as(github, "ISS-0051")["state"], "P0" in kept["labels"]) == ("closed", True)

    refs = team.refs
    explained = tell_bot(github, pull["number"], "explain")
    for name in (
        "Root cause",
        "Evidence",
        "Causal chain",
        "Actionability",
        "Efficiency: 5/5.** 1 intervention",
    ):
        assert f"- **{name}" in explained
    assert team.refs == refs
    assert "approved by owner" in tell_bot(github, pull["number"], "/approve", "owner")
    assert "approved_by: owner" in on_pull(github, team, DRAFT)
    assert "is approved, and I change only drafts" in declined(github, team, report, "cause OOM")
    assert len(github.pulls) == len(team.branches) == 1 + after_a_squash
    team.merge(pull)
    assert "no faults" in replayer("lint").out


def test_anything_else_gets_the_commands_and_changes_nothing(github, team, replayer, report):
    for text, why in [
        ("this duplicates ISS-0050", "has no issue yet"),
        ("approve", "has no case yet"),
        ("it was OOM, wasn't it", "no command"),
        ("The root cause is hard to say", "what caused the incident"),
        ("cause a failed disk\nseverity ISS-0099 P1", "ISS-0099 is none of"),
    ]:
        reply = declined(github, team, report, text)
        assert (why in reply, LIST in reply) == (True, True), reply
    assert LIST in tell_bot(github, report, "")
    assert (team.branches, github.filed, github.pulls) == ([], [], [])
    assert "Comment on the report" in declined(
        github, team, github.add_issue("Release notes"), "approve GH-1"
    )
    assert "names no workspace" in declined(github, team, github.add_report("Wrong diagnosis"), "cause OOM")


def test_a_case_is_left_out_only_where_there_is_one(github, team, replayer, report, chinese_report):
    replayer("evolve")
    pull = github.pulls[0]["number"]
    assert "TCOC-5140, TCOC-5141" in declined(github, team, pull, "approve")
    assert "Say which issue" in declined(github, team, pull, "severity P1")
    assert "no case TCOC-5149" in declined(github, team, report, "cause TCOC-5149 a failed disk")

    # In the conversation's language, whatever the comment's. A refusal takes back the other commands.
    assert "还没有根因，暂时无法批准" in declined(github, team, chinese_report, "severity ISS-1 P3\napprove")
    reply = tell_bot(github, pull, f"根因 #{chinese_report} 六小时前的缩容\n解释 tcoc-5141")
    assert "**根因：** 六小时前的缩容" in reply
    assert "五项" in reply
    assert "六小时前的缩容" in on_pull(github, team, "cases/TCOC-5141/expected.md")
    settings = team.folder / "pyproject.toml"
    settings.write_text(
        settings.read_text().replace("[tool.replayer]\n", '[tool.replayer]\nlanguage = "zh"\n')
    )
    assert "`合并 ISS-A 到 ISS-B`" in tell_bot(github, report, "help")


def test_nobody_approves_a_draft_that_they_cannot_have_read(github, team, replayer, report):
    before_the_draft = mention(github, report, "approve")
    replayer("evolve")
    answer(before_the_draft)
    correction = mention(github, report, "cause a failed disk")
    in_the_queue = mention(github, github.pulls[0]["number"], "approve", "owner")
    answer(correction)
    answer(in_the_queue)
    for comment in (before_the_draft, in_the_queue):
        assert "written or revised after this comment" in reply_to(github, comment)
    assert "is not approved" in tell_bot(github, report, "approve\ncause a full disk")
    assert "draft: true" in on_pull(github, team, DRAFT)

    before = state(github, team)
    answer(mention(github, report, "approve", "reader"))
    assert state(github, team) == before
    assert "approved by maintainer" in tell_bot(github, report, "批准")


def test_nor_one_that_was_pushed_to_while_the_approval_waited(github, team, replayer, report, monkeypatch):
    replayer("evolve")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z")
    team.push(team.branches[0], {DRAFT: on_pull(github, team, DRAFT) + "\n- [ ] Ask for a restart\n"})
    assert "written or revised after this comment" in declined(github, team, report, "approve")


def test_a_comment_that_is_posted_again_finishes_a_job_that_failed(github, team, replayer):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    replayer("evolve")
    team.merge(github.pulls[0])
    thread = filed_as(github, "ISS-0050")["number"]
    github.fail("POST", "/pulls", Reply("", 403))
    assert answer(mention(github, thread, "severity P0")).problems
    assert "is P0-critical already" in tell_bot(github, thread, "severity P0")
    assert issues(github, team)["ISS-0050"]["severity"] == "P0-critical"


def test_a_repeated_or_late_delivery_undoes_nothing(github, team, replayer, report):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    late = [mention(github, report, text) for text in ("cause a backup", "severity ISS-50 P3")]
    first = mention(github, report, "cause a failed disk\nseverity ISS-50 P1")
    answer(first)  # it need not wait for the daily run
    assert replayer("evolve").out == "Nothing to do.\n"
    team.merge(github.pulls[0])
    tell_bot(github, report, "cause a full disk\nseverity ISS-50 P0")
    before = state(github, team)
    answer(first)
    assert state(github, team) == before
    for comment in late:
        answer(comment)
        assert "A later comment" in reply_to(github, comment)
    assert team.refs == before[0]
    assert "a full disk" in on_pull(github, team, DRAFT)
    assert issues(github, team)["ISS-0050"]["severity"] == "P0-critical"


class Killed(BaseException):
    pass


def test_a_kill_after_each_write_loses_nothing(github, team, replayer, report, monkeypatch):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    replayer("evolve")
    team.merge(github.pulls[0])
    branches, writes = len(team.branches), len(github.writes)

    def then_killed(write):
        def wrapper(*arguments):
            before = state(github, team)
            written = write(*arguments)
            if state(github, team) != before:
                raise Killed
            return written

        return wrapper

    for owner, name in ((Clone, "push"), (Repository, "_create"), (Repository, "_change")):
        monkeypatch.setattr(owner, name, then_killed(getattr(owner, name)))
    comment, kills = (
        mention(github, report, "cause a failed disk\nmerge ISS-51 into ISS-50\nseverity ISS-50 P0"),
        0,
    )
    while True:
        try:
            assert not answer(comment).problems
            break
        except Killed:
            kills += 1
            assert kills < 20
    assert kills >= len(github.writes) - writes + 1
    assert (len(github.pulls), len(team.branches)) == (2, branches + 1)
    assert len({item["title"][1:9] for item in github.filed}) == len(github.filed)
    reply = reply_to(github, comment)
    assert f"/pull/{github.pulls[1]['number']}" in reply
    assert "not filed" not in reply
    for said in ("after your correction", "ISS-0051 is merged into", "(it was P2-medium)"):
        assert said in reply
    assert filed_as(github, "ISS-0051")["state"] == "closed"
    assert "P0" in filed_as(github, "ISS-0050")["labels"]


def test_a_public_repository_gets_no_word_of_a_conversation(github, team, replayer, report):
    team.push("main", {"issues/issues.yaml": BY_HAND})
    github.private = False
    replayer("evolve")
    assert "publish_conversations" in declined(github, team, report, "cause a failed disk")
    tell_bot(github, report, "merge ISS-51 into ISS-50\nseverity P1")
    now = issues(github, team)
    assert (now["ISS-0051"]["merged_into"], now["ISS-0052"]["severity"]) == ("ISS-0050", "P1-high")
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=team.remote)
    assert CANARY.encode() not in b"".join([objects, *(request.body for request in github.requests)])

    github.private = True
    replayer("evolve")
    path = "cases/TCOC-5140/postmortem.json"
    stored = json.loads(on_pull(github, team, path))
    stored["analysis"]["scores"][0].update(value=1, reason=f"It blames {CANARY}.", quote=f"ask @{CANARY}")
    team.push(team.branches[0], {path: json.dumps(stored)})
    explained = tell_bot(github, report, "explain")
    assert f"- **Root cause: 1/5.** It blames {CANARY}.\n  > ask @\u200b{CANARY}\n" in explained
    github.private = False
    explained = tell_bot(github, report, "explain")
    assert ("Root cause: 1/5" in explained, CANARY in explained) == (True, False)
