"""The whole loop, from a report to a reopened issue. People only comment, merge and edit the skill.

Every job is killed after each of its writes in turn, and then run once more.
"""

from dataclasses import dataclass

import pytest
import yaml

from pytest_replayer.github.client import Client
from pytest_replayer.github.git import Clone
from tests.support.github_evolver import answer, reply_to
from tests.support.github_fixtures import git
from tests.support.stand_ins import call, chat_messages
from tests.support.suites import outcomes

RULE = "When nodes restart in turn, read activity_hub.\n"


@dataclass
class Words:
    prompt: str
    wrong: str
    nudge: str
    right: str
    feedback: str
    correction: str
    approval: str
    # What the loop is to write in this language:
    left: str
    approved: str
    sighting: str


ENGLISH = Words(
    prompt="Latency on cluster {cluster} rose at 2026-04-{day} 09:12 UTC. Find out why.",
    wrong="The nodes ran out of memory. Add more.",
    nudge="That is wrong. Look at the audit trail.",
    right="An operator's ScaleResourcePool request restarted the nodes in turn.",
    feedback="wrong diagnosis, it blamed memory",
    correction="The root cause is an operator's ScaleResourcePool request, which restarted four nodes.",
    approval="approve",
    left="Give the root cause",
    approved="Approved by maintainer",
    sighting="Latency rose",
)
CHINESE = Words(
    prompt="集群 {cluster} 在 2026-04-{day} 09:12 UTC 延迟升高，请排查原因。",
    wrong="节点内存不足，建议扩容。",
    nudge="不对，你再看看操作记录。",
    right="运维发起的 ScaleResourcePool 请求让节点依次重启。",
    feedback="诊断结论错误，误判为内存问题",
    correction="根因是运维发起了 ScaleResourcePool 请求，四个节点依次重启。",
    approval="批准",
    left="给出根因",
    approved="已由 maintainer 批准",
    sighting="延迟升高",
)


class Killed(BaseException):
    """Nothing in the product catches it, and after it no write gets out."""


class Story:
    def __init__(self, words, github, team, replayer, monkeypatch):
        self.words, self.github, self.team, self._replayer = words, github, team, replayer
        self.kills, self._is_dead = 0, None
        team.agent.script = self._agent
        for owner, name in (Client, "change"), (Client, "create"), (Clone, "push"):
            monkeypatch.setattr(owner, name, self._killing(getattr(owner, name)))

    def _agent(self, said):
        """It reads activity_hub if its skill says so, or when it is told to."""
        metrics = call("metrics", {}, "4 restarts, 4 minutes apart")
        if len(said) == 1 and RULE not in (self.team.folder / "SKILL.md").read_text():
            return [metrics, self.words.wrong]
        return [metrics, call("activity_hub", {}, "09:10 ScaleResourcePool by operator"), self.words.right]

    def _killing(self, write):
        def killed_after(*arguments):
            if not self._is_dead:
                write(*arguments)
            self._is_dead = True
            raise Killed

        return killed_after

    def _until_done(self, job):
        while True:
            self._is_dead = False
            try:
                job()
                break
            except Killed:
                self.kills += 1
                assert self.kills < 100, "a write is repeated for ever"
        job()  # it would be killed if it wrote anything

    def evolve(self):
        def job():
            ran = self._replayer("evolve")
            assert ran.status == 0, ran.out + ran.err

        self._until_done(job)

    def comment(self, number, text):
        comment = self.github.add_comment(number, f"@evolver-bot {text}")

        def job():
            assert answer(comment).problems == []

        self._until_done(job)
        return reply_to(self.github, comment)

    def report(self, ticket, cluster, day):
        said = [self.words.prompt.format(cluster=cluster, day=day), self.words.nudge]
        self.team.agent.workspaces[f"ws-of-{cluster}"] = [
            {"role": "user", "content": said[0]},
            *chat_messages(self._agent(said[:1])),
            {"role": "user", "content": said[1]},
            *chat_messages(self._agent(said)),
        ]
        address = f"{self.team.agent_url}/workspace/ws-of-{cluster}"
        return self.github.add_report(f"[Agent] {ticket}: {self.words.feedback}", address)

    def push(self, files):
        self.team.push("main", files)
        git(self.team.folder, "pull", "-q", "--ff-only", "origin", "main")

    @property
    def pull(self):
        [pull] = (pull for pull in self.github.pulls if pull["state"] == "open")
        return pull

    def read(self, path):
        return self.team.read(self.pull["head"].partition(":")[2], path)

    @property
    def entry(self):
        return yaml.safe_load(self.read("issues/issues.yaml"))[0]


@pytest.mark.parametrize("words", [ENGLISH, CHINESE], ids=["English", "Chinese"])
def test_from_a_report_to_a_reopened_issue(words, github, team, replayer, pytester, monkeypatch):
    story = Story(words, github, team, replayer, monkeypatch)
    settings = (team.folder / "pyproject.toml").read_text()
    more = 'skill_paths = ["SKILL.md"]\naliases = { activity_hub = ["操作记录", "audit trail"] }\n'
    settings = settings.replace("data_sources", f"{more}data_sources")
    story.push(
        {"pyproject.toml": settings, "SKILL.md": "Read metrics.\n", ".gitignore": "results/\n.*_cache/\n"}
    )

    # A report becomes a draft, which waits for its cause, and a filed issue.
    first = story.report("OPS-101", 10842, 19)
    story.evolve()
    issue = github.filed[0]
    assert "activity_hub" in issue["title"]
    assert words.left in story.pull["body"]
    assert "draft: true" in story.read("cases/OPS-101/expected.md")

    # It is corrected and approved by comment, on that one pull request.
    assert "ScaleResourcePool" in story.comment(first, words.correction)
    assert "concludes: ScaleResourcePool" in story.pull["body"]
    story.comment(story.pull["number"], words.approval)
    assert words.approved in story.pull["body"]
    assert len(github.pulls) == 1
    team.merge(story.pull)
    assert pytester.runpytest("cases", "-p", "no:html").ret == 0
    assert outcomes(team.folder) == {"OPS-101": "known"}

    # The daily job verifies the fix, closes the issue and tells the reporter.
    story.push({"SKILL.md": f"Read metrics.\n{RULE}"})
    story.evolve()
    entry = story.entry
    assert (entry["status"], entry["verified_by"]) == ("fixed", ["OPS-101"])
    assert (issue["state"], issue["state_reason"]) == ("closed", "completed")
    for number in issue["number"], first:
        assert sum(entry["verified_in"] in said for said in github.said_on(number)) == 1
    team.merge(story.pull)

    # Reverting the fix is red, though a follow-up would rescue the case.
    story.push({"SKILL.md": "Read metrics.\n"})
    reverted = pytester.runpytest("cases", "-p", "no:html")
    reverted.assert_outcomes(failed=1)
    reverted.stdout.fnmatch_lines(["*ISS-0001 is fixed, so it must be met unaided*"])

    # A second report reopens the issue, which excuses nothing that it had fixed.
    second = story.report("OPS-202", 20977, 28)
    story.evolve()
    assert (story.entry["status"], issue["state"]) == ("open", "open")
    [reopening] = (said for said in github.said_on(issue["number"]) if f"#{second}" in said)
    assert words.sighting in reopening
    assert story.read("issues/ISS-0001/plan.md").count("OPS-202") == 1
    team.merge(story.pull)
    pytester.runpytest("cases", "-p", "no:html")
    assert outcomes(team.folder)["OPS-101"] == "failed"

    # The first report's feedback was closed with the fix. Its title alone reopens nothing.
    filed = [(item["title"][1:9], item["state"]) for item in github.filed]
    assert filed == [("ISS-0001", "open"), ("ISS-0002", "closed"), ("ISS-0003", "open")]
    assert [len(github.said_on(report)) for report in (first, second)] == [3, 1]
    assert story.kills > len(github.writes)
