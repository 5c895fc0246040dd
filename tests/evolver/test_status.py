"""Status both ways, through `replayer issues file`. test_status_on_branches.py has the Evolver's side."""

import pytest

from pytest_replayer.evolver.filing import reports_of
from pytest_replayer.issues.model import FoundIn
from pytest_replayer.issues.registry import Registry
from tests.support.github import NAME, refusal
from tests.support.github_fixtures import CANARY
from tests.support.servers import Reply

FIRST_RUN, SECOND_RUN = "20270101-020000-000-aaaa", "20270202-020000-000-bbbb"
REPORT, ISSUE = 1, 2  # their numbers on GitHub


class Desk:
    """A person's registry with one issue, which came from a report."""

    def __init__(self, github, replayer, folder):
        self.github, self.replayer, self.registry = github, replayer, Registry(folder / "issues")
        self.registry.folder.mkdir()

    def start(self, title="Check Activity Hub", report="ws-1: wrong diagnosis"):
        self.github.add_report(report)
        self.registry.path.write_text(
            f"- id: ISS-0001\n  title: {title}\n  severity: P1-high\n  status: open\n  fix_plan: Mend it\n"
            f"  found_in:\n    - {{case: A-1, report: '{self.url(REPORT)}'}}\n",
            "utf-8",
        )
        self.sync()
        return self

    def url(self, number):
        return f"{self.github.url}/{NAME}/issues/{number}"

    def sync(self):
        """Every sync is run twice, and the second must change nothing."""
        ran = self.replayer("issues", "file")
        assert ran.status == 0, ran.out + ran.err
        before = self.text, len(self.github.writes)
        assert self.replayer("issues", "file").status == 0
        assert (self.text, len(self.github.writes)) == before
        return ran.out

    def set(self, **fields):
        self.registry.update("ISS-0001", **fields)
        return self.sync()

    def fix(self, run=FIRST_RUN):
        return self.set(status="fixed", verified_in=run, verified_by=["A-1"])

    def see_again(self, case, **more):
        number = self.github.add_issue("Again")
        with self.registry.changing() as change:
            change.extend("ISS-0001", "found_in", [FoundIn(case, report=self.url(number), **more)])
        self.set(status="open")
        return number

    def add(self, entry):
        self.text += f"- {{{entry}}}\n"

    @property
    def text(self):
        return self.registry.path.read_text("utf-8")

    @text.setter
    def text(self, text):
        self.registry.path.write_text(text, "utf-8")

    @property
    def status(self):
        return self.registry.get("ISS-0001").status

    def state(self, number=ISSUE):
        return self.github.items[number]["state"], self.github.items[number].get("state_reason")

    def said(self, number=ISSUE):
        return [text.partition("\n")[2] for text in self.github.said_on(number)]


@pytest.fixture
def empty_desk(github, replayer, pytester):
    return Desk(github, replayer, pytester.path)


@pytest.fixture
def desk(empty_desk):
    return empty_desk.start()


def test_two_cycles_of_fixing_and_reopening_reach_github_and_each_reporter_once(desk, github):
    github.items[ISSUE]["body"] += "\nA person's note."
    assert "#2 is closed, since ISS-0001 is fixed." in desk.fix()
    assert desk.state() == ("closed", "completed")
    assert f"run `{FIRST_RUN}`" in desk.said()[0]
    assert "is fixed: ISS-0001 (#2)" in desk.said(REPORT)[1]

    second = desk.see_again("A-2", sign="a scale-in at 09:10 @everyone")
    assert (desk.state(), desk.status) == (("open", "reopened"), "open")
    assert desk.said()[1].startswith("**Reopened**, since it was seen again:")
    assert f"- report #{second}, case `A-2` (the sign: a scale-in at 09:10 @\u200beveryone)" in desk.said()[1]
    assert "A-1" not in desk.said()[1]

    desk.fix(SECOND_RUN)
    assert (desk.state(), SECOND_RUN in desk.said()[2]) == (("closed", "completed"), True)
    assert [sum("is fixed" in text for text in desk.said(each)) for each in (REPORT, second)] == [1, 1]
    assert github.items[ISSUE]["body"].endswith("A person's note.")


def test_a_further_sighting_of_an_open_issue_is_told_without_its_words_in_public(desk, github):
    desk.see_again("A-2", finding="Skips the audit log")
    github.private = False
    desk.see_again("A-3", finding=CANARY, sign=CANARY)
    assert desk.said() == [
        "Seen again:\n\n- report #3, case `A-2`: Skips the audit log",
        "Seen again:\n\n- report #4, case `A-3`",
    ]
    assert not [request for request in github.requests if CANARY.encode() in request.body]


def test_a_person_may_go_back_and_forth_in_their_files(desk):
    for _ in range(2):
        desk.set(status="wontfix")
        assert desk.state() == ("closed", "not_planned")
        desk.set(status="in_progress")
        assert desk.state() == ("open", "reopened")
    desk.set(status="fixed")
    assert (len(desk.said()), "names no run" in desk.said()[-1]) == (5, True)


def test_a_changed_severity_changes_only_its_label(desk, github):
    github.items[ISSUE]["labels"].append("team/storage")
    for severity in ("P0", "P1", "P0"):
        desk.set(severity=severity)
        assert github.items[ISSUE]["labels"] == ["replayer-triaged", "team/storage", severity]
    assert ("**Severity:** P0-critical" in github.items[ISSUE]["body"], desk.said()) == (True, [])


def test_a_persons_label_comes_back_unless_the_registry_has_a_newer_severity(desk, github):
    issue, behind = github.items[ISSUE], desk.text
    issue["labels"].append("p3")
    assert "#2 was relabelled, so ISS-0001 became P3-low." in desk.sync()
    desk.text = behind
    desk.sync()
    assert ("severity: P3-low" in desk.text, issue["labels"][1:]) == (True, ["P3"])
    issue["labels"] = ["P2"]
    desk.set(severity="P0")
    assert ("severity: P0-critical" in desk.text, issue["labels"]) == (True, ["P0"])
    github.push_access = False  # so GitHub drops the new label, and the old one is nobody's word
    desk.set(severity="P1")
    assert ("severity: P1-high" in desk.text, issue["labels"]) == (True, ["P0"])


@pytest.mark.parametrize(("knows_duplicates", "reason"), [(True, "duplicate"), (False, "not_planned")])
def test_a_merge_closes_the_duplicate_and_points_to_the_one_kept(desk, github, knows_duplicates, reason):
    github.knows_duplicates = knows_duplicates
    desk.add("id: ISS-0002, title: Same, fix_plan: Do it, found_in: [{case: B-1}]")
    desk.sync()
    desk.replayer("issues", "merge", "ISS-0001", "ISS-0002")
    desk.sync()
    assert (desk.state(3), desk.state()[0], desk.status) == (("closed", reason), "open", "open")
    assert github.items[3]["duplicate_of"] == (ISSUE if knows_duplicates else 0)
    assert "of ISS-0001 #2" in desk.said(3)[0]
    assert "case `B-1`: Same" in desk.said()[0]
    github.reopen(3)
    assert "remove its `merged_into`" in desk.sync()
    assert desk.state(3)[0] == "open"


def test_a_keeper_that_took_over_the_link_keeps_the_issue_open(desk):
    desk.add("id: ISS-0002, title: Never filed")
    desk.replayer("issues", "merge", "ISS-0002", "ISS-0001")
    desk.sync()
    assert (desk.state()[0], desk.said()) == ("open", [])
    desk.fix()
    assert desk.state() == ("closed", "completed")


@pytest.mark.parametrize(
    ("reason", "by", "status"),
    [
        ("not_planned", "maintainer", "wontfix"),
        ("not_planned", "reader", "to_verify"),
        ("not_planned", "stale[bot]", "to_verify"),
        ("completed", "maintainer", "to_verify"),
        ("duplicate", "maintainer", "to_verify"),
        (None, "maintainer", "to_verify"),
    ],
)
def test_a_persons_closing_and_reopening_come_back_and_never_as_fixed(desk, github, reason, by, status):
    github.close(ISSUE, reason, by)
    assert f"#2 was closed, so ISS-0001 became {status}." in desk.sync()
    assert (desk.status, desk.state()) == (status, ("closed", reason))
    github.reopen(ISSUE)
    desk.sync()
    assert (desk.status, desk.state()[0], desk.said()) == ("open", "open", [])


def test_a_persons_reopening_undoes_a_fix_and_another_reason_does_not(desk, github):
    desk.fix()
    github.close(ISSUE, "not_planned")
    desk.sync()
    assert desk.status == "fixed"
    github.reopen(ISSUE)
    desk.sync()
    assert (desk.status, desk.state()[0]) == ("open", "open")


def test_a_fix_that_is_verified_while_a_person_closes_the_issue_stays_fixed(desk, github):
    github.close(ISSUE)
    desk.fix()
    assert (desk.status, FIRST_RUN in desk.said()[0], len(desk.said(REPORT))) == ("fixed", True, 2)


def test_a_closing_just_before_our_write_is_not_overruled(desk, github):
    github.fail("GET", f"/issues/{ISSUE}", lambda: github.close(ISSUE, "not_planned"), after=True)
    desk.registry.update("ISS-0001", severity="P0")
    desk.replayer("issues", "file")
    desk.sync()
    assert (desk.status, desk.state()[0]) == ("wontfix", "closed")


def test_a_checkout_that_is_behind_undoes_nothing(desk, github):
    earlier = [desk.text]
    for step in (desk.fix, lambda: desk.see_again("A-2"), lambda: desk.set(severity="P0")):
        step()
        earlier.append(desk.text)
    desk.fix(SECOND_RUN)
    writes = len(github.writes)
    for desk.text in earlier:
        before = desk.text
        assert "Pull that change" in desk.sync()
        assert (len(github.writes), desk.text) == (writes, before)


@pytest.mark.parametrize(
    ("method", "path"), [("POST", "/2/comments"), ("POST", "/1/comments"), ("PATCH", "/issues/2")]
)
@pytest.mark.parametrize("after", [False, True])
def test_a_break_at_any_write_loses_and_doubles_nothing(desk, github, method, path, after):
    desk.registry.update("ISS-0001", status="fixed", verified_in=FIRST_RUN)
    github.fail(method, path, refusal(401, "Bad credentials"), after=after)
    assert desk.replayer("issues", "file").status == 2
    desk.sync()
    assert (desk.status, desk.state()) == ("fixed", ("closed", "completed"))
    assert (len(desk.said()), len(desk.said(REPORT))) == (1, 2)
    desk.set(status="open")
    assert desk.state()[0] == "open"


def test_a_break_after_a_closing_was_noted_still_brings_it_back(desk, github):
    github.close(ISSUE, "not_planned")
    github.fail("PATCH", "/issues/2", Reply({"message": "Lost"}, 400), after=True)
    assert (desk.replayer("issues", "file").status, desk.status) == (2, "open")
    desk.sync()
    assert (desk.status, desk.state()[0]) == ("wontfix", "closed")


@pytest.mark.parametrize(
    ("ours", "theirs", "status", "state", "comments"),
    [
        ("open", "open", "open", "open", 0),
        ("open", "completed", "to_verify", "closed", 0),
        ("open", "not_planned", "wontfix", "closed", 0),
        ("fixed", "completed", "fixed", "closed", 0),
        ("wontfix", "completed", "wontfix", "closed", 0),
        ("fixed", "open", "fixed", "closed", 1),
        ("fixed", "reopened", "open", "open", 0),
    ],
)
def test_the_first_sync_of_an_issue_that_the_release_filed(
    desk, github, ours, theirs, status, state, comments
):
    marker, _, *rest = github.items[ISSUE]["body"].split("\n")
    github.items[ISSUE]["body"] = "\r\n".join([marker, *rest])
    if theirs == "reopened":
        github.reopen(ISSUE)
    elif theirs != "open":
        github.close(ISSUE, theirs, at="2025-01-01T00:00:00Z")
    desk.set(status=ours)
    assert (desk.status, desk.state()[0], len(desk.said())) == (status, state, comments)
    assert github.items[ISSUE]["body"].startswith(marker)


def test_an_issue_that_a_person_wrote_and_linked_is_kept_in_step(empty_desk, github):
    desk, number = empty_desk, github.add_issue("Slow", None)
    desk.text = f"- {{id: ISS-0001, title: Slow, github_issue: '{desk.url(number)}'}}\n"
    desk.sync()
    assert github.writes == []
    github.close(number, "not_planned", by="reporter")
    assert "without write permission" in desk.sync()
    assert desk.status == "to_verify"
    desk.add(f"id: ISS-0002, title: Other, status: open, github_issue: '#{number}'")
    assert "ISS-0001 and ISS-0002 both link to #1" in desk.sync()


@pytest.mark.parametrize("how", ["deleted", "transferred"])
def test_an_issue_that_is_gone_is_told_and_changes_nothing(desk, github, how):
    desk.registry.update("ISS-0001", severity="P0")
    github.fail(
        "GET", f"{NAME}/issues", lambda: github.remove(ISSUE, how), after=True
    )  # just after the listing
    writes = len(github.writes)
    assert "#2, which was deleted or transferred" in desk.sync()
    assert (desk.status, len(github.writes)) == ("open", writes)


def test_a_locked_report_does_not_keep_its_issue_open(desk, github):
    github.items[REPORT]["locked"] = True
    assert "#1 is locked or gone" in desk.fix()
    assert desk.state()[0] == "closed"


def test_unchanged_issues_cost_no_request(desk, github):
    for number in range(2, 6):
        desk.add(f"id: ISS-000{number}, title: Fault {number}, fix_plan: Do it")
    desk.sync()
    desk.fix()
    github.close(4)
    desk.sync()
    github.items[REPORT]["state"] = "closed"
    del github.requests[:]
    desk.replayer("issues", "file")
    assert not [request.path for request in github.requests if "/issues/" in request.path]


def test_a_dry_run_says_both_directions_and_writes_nothing(desk, github):
    desk.add("id: ISS-0002, title: Other, fix_plan: Do it")
    desk.sync()
    github.close(3)
    desk.registry.update("ISS-0001", status="wontfix")
    before = desk.text, len(github.writes)
    lines = desk.replayer("issues", "file", "--dry-run").out.splitlines()
    assert {"#3 was closed, so ISS-0002 would become to_verify.", "Would close #2"} < set(lines)
    assert (desk.text, len(github.writes)) == before


def test_a_chinese_report_and_its_issue_are_written_in_chinese(empty_desk, github):
    desk = empty_desk.start("没有查看操作记录", "ws-1：诊断结论错误")
    desk.fix()
    desk.see_again("A-2", sign="缩容")
    body = github.items[ISSUE]["body"]
    assert ("- **级别：** P1-high" in body, reports_of(body)) == (True, [REPORT])
    assert [text[:7] for text in desk.said(REPORT)] == ["Replaye", "你反馈的问题 "]
    assert "已完成复盘" in desk.said(REPORT)[0]
    assert desk.said()[1] == "问题再次出现，**重新打开**：\n\n- 反馈 #3、用例 `A-2`（线索：缩容）"


def test_the_language_setting_overrules_the_text(empty_desk, github, pytester):
    pytester.makepyprojecttoml('[tool.replayer]\nlanguage = "zh"')
    desk = empty_desk.start()
    assert "**来源反馈：** #1" in github.items[ISSUE]["body"]
    assert "**相关问题：**" in desk.said(REPORT)[0]
