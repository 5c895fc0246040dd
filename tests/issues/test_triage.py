from dataclasses import replace

import pytest

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.issues import sightings
from pytest_replayer.issues.finding import Finding
from pytest_replayer.issues.model import Affected, FoundIn, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.triage import found_again, possible_duplicates, triage
from tests.support.judging import model_named
from tests.support.servers import Reply

TITLE = "Agent concludes on a latency alert without first reading the TopSQL view of each TiKV node"
RUN = "20270101-020000-000-aaaa"
BUSY_DISK = {"fault": "skipped", "data_source": "logs", "sign": "disk_busy above 90%"}


def symptom(sign, blamed="Traffic growth"):
    return {"sign": sign, "blamed": blamed}


@pytest.fixture
def registry(tmp_path):
    registry = Registry(tmp_path)
    triage(registry, Finding(title=TITLE, type="FLOW", affects=[Affected(file="a.md")]), FoundIn("A"), None)
    return registry


@pytest.fixture
def model(judge):
    def replying(reply):
        scripted = judge(lambda text: reply)
        return model_named("openai:stand-in"), scripted.asked

    return replying


def found(registry, title, case="B", model=None, **fields):
    return triage(registry, Finding(title=title, type="flow", **fields), FoundIn(case), model)


def test_a_near_identical_finding_merges_once(registry):
    assert found(registry, f"The {TITLE.upper()}s.").action == "merged"
    assert found(registry, TITLE).action == "unchanged"
    assert [issue.found_in for issue in registry.issues()] == [[FoundIn("A"), FoundIn("B")]]


@pytest.mark.parametrize(
    ("title", "file"),
    [
        (TITLE.replace("TiKV", "TiDB"), "a.md"),
        (TITLE.replace("TopSQL", "logs"), "a.md"),
        (TITLE.replace("without", "after"), "a.md"),
        (TITLE, "other.md"),
    ],
)
def test_with_no_model_anything_else_is_only_suggested(registry, title, file):
    result = found(registry, title, affects=[Affected(file=file)])
    assert (result.action, [match.id for match in possible_duplicates(registry, result.issue)]) == (
        "new",
        ["ISS-0001"],
    )


@pytest.mark.parametrize(
    ("status", "case", "action", "after", "verified_by"),
    [
        ("fixed", "C", "reopened", "open", ["B"]),
        ("to_verify", "C", "reopened", "open", []),  # no case has shown that fix
        ("fixed", "B", "unchanged", "fixed", []),
        ("wontfix", "C", "merged", "wontfix", []),
    ],
)
def test_only_a_new_source_reopens_a_fixed_issue(registry, status, case, action, after, verified_by):
    found(registry, "Skips logs", **BUSY_DISK)
    registry.update("ISS-0002", status=status)
    result = found(registry, "Skips logs" if case == "B" else "没有查日志", case, **BUSY_DISK)
    assert (result.action, result.issue.status, result.issue.verified_by) == (action, after, verified_by)


@pytest.mark.parametrize("status", ["fixed", "to_verify"])
def test_an_equal_title_reopens_nothing_but_a_checkbox_that_names_the_issue_does(registry, status):
    issue = registry.update("ISS-0001", status=status, verified_in=RUN, verified_by=["Z"])
    result = found(registry, TITLE)
    assert (result.action, result.issue.resembles) == ("new", "ISS-0001")
    assert (possible_duplicates(registry, result.issue)[0].id, registry.get("ISS-0001").status) == (
        "ISS-0001",
        status,
    )
    again = [found_again(registry, issue, FoundIn("C")) for _ in range(2)]
    assert ([each.action for each in again], again[1].issue.verified_by) == (["reopened", "unchanged"], ["Z"])


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"sign": "Disk_busy is above 95%."}, True),
        ({}, {"sign": "disk_busy below 90%"}, False),
        ({}, {"data_source": "topsql"}, False),
        ({}, {"fault": "empty"}, False),
        (symptom("TiKV CPU high"), symptom("very high TiKV CPU after a release"), True),
        (symptom("TiKV CPU high"), symptom("TiDB CPU high"), False),
        (symptom("node restarted"), symptom("no node restarted"), False),
        (symptom("503 errors"), symptom("429 errors"), False),
        (
            symptom("slow writes", "Slow writes come from locks"),
            symptom("slow writes", "Slow writes: traffic"),
            False,
        ),
    ],
)
def test_the_fields_decide_whatever_the_title(registry, one, other, same):
    found(registry, "One title", "B", **BUSY_DISK | one)
    assert found(registry, "One title", "C", **BUSY_DISK | other).action == ("merged" if same else "new")


def test_a_person_can_give_their_own_issue_a_sign(registry):
    registry.update(
        "ISS-0001", fault="Skipped", data_source="Logs", sign="disk_busy above 90%", status="fixed"
    )
    assert found(registry, "Skips logs", **BUSY_DISK).action == "reopened"


@pytest.mark.parametrize(
    ("sign", "cause", "action"),
    [
        ("the disk_busy gauge is high", "", "reopened"),
        ("磁盘繁忙", "备份没有限速", "reopened"),
        ("磁盘繁忙", "", "new"),
        ("the disk_busy gauge is high", "证书过期", "new"),
    ],
)
def test_a_model_sees_the_signs_and_reopens_only_with_support(registry, model, sign, cause, action):
    found(registry, "Skips logs", description="It blamed traffic.", **BUSY_DISK)
    found(registry, "Skips topsql", **BUSY_DISK | {"data_source": "topsql"})
    registry.update("ISS-0002", status="fixed")
    judge, asked = model({"reason": "same", "duplicate_of": "ISS-0002"})
    finding = Finding(title="没有查日志", type="FLOW", incident_cause=cause, **BUSY_DISK | {"sign": sign})
    result = triage(registry, finding, FoundIn("C"), judge, cause_of=lambda case: "全量备份没有限速")
    assert (result.action, result.issue.resembles) == (action, "ISS-0002" if action == "new" else "")
    shown = ("It blamed traffic.", "disk_busy above 90%", sign, "ISS-0003")
    assert [text in asked[0] for text in shown] == [True, True, True, False]


@pytest.mark.parametrize(
    ("cause", "later_cause", "later_blame", "action"),
    [
        ("A backup job has no rate limit", "A cron job holds a row lock", "Traffic growth", "new"),
        ("The DNS config was changed", "The JVM heap config was changed", "A bad deploy", "new"),
        ("DNS 配置错误", "JVM 配置错误", "发布问题", "new"),
        ("统计信息过期", "证书过期", "Traffic growth", "new"),
        ("长事务卡住了 GC", "GC 被一个长事务阻塞", "热点", "merged"),
    ],
)
def test_true_causes_must_share_more_than_a_word(registry, cause, later_cause, later_blame, action):
    found(registry, "One title", "B", **BUSY_DISK | symptom("slow writes"))
    fields = BUSY_DISK | symptom("slow writes", later_blame)
    finding = Finding(title="One title", type="FLOW", incident_cause=later_cause, **fields)
    assert triage(registry, finding, FoundIn("C"), None, cause_of=lambda case: cause).action == action


@pytest.fixture
def plan(registry):
    """The file of a plan that a person wrote, in Chinese and on Windows."""
    (path := registry.folder / "plan.md").write_bytes(
        "\ufeff# 计划\r\n\r\n## 步骤\r\n\r\n先看 TopSQL".encode()
    )
    registry.update("ISS-0001", fix_plan="plan.md")
    return path


def test_a_sighting_ends_the_plan_once_in_its_language_and_with_its_line_ends(registry, plan):
    before = plan.read_bytes()
    for _ in range(2):
        found(registry, TITLE, description="@all token=hunter2222", request="Why?\n## Now")
    added = plan.read_bytes().removeprefix(before).decode()
    assert added.startswith("\r\n\r\n## 再次出现：`B`\r\n\r\n- 发现的问题：Agent concludes")
    assert added.endswith("用户的提问：\r\n\r\n```text\r\nWhy?\r\n## Now\r\n```\r\n")
    assert (added.count("再次出现"), "hunter2222" in added, "@all" in added) == (1, False, False)


def test_an_inline_plan_gets_the_sighting_too(registry):
    registry.update("ISS-0001", fix_plan="Add a step.")
    for _ in range(2):
        issue = found_again(registry, registry.get("ISS-0001"), FoundIn("B")).issue
    assert (
        issue.fix_plan
        == "Add a step.\n\n## Seen again: `B`\n\nA replay missed a checkbox that names this issue."
    )


def test_a_plan_gets_a_conversations_words_only_after_the_entry_and_despite_a_kill(
    registry, plan, monkeypatch
):
    def kill(*_):
        raise KeyboardInterrupt

    report = FoundIn(report="https://github.test/o/r/issues/1")
    with monkeypatch.context() as patched:
        patched.setattr(sightings, "rewrite", kill)
        for source in (report, replace(report, case="B")):
            with pytest.raises(KeyboardInterrupt):
                triage(registry, Finding(title=TITLE, type="FLOW", request="Private"), source, None)
            assert registry.get("ISS-0001").found_in[-1] == source
    triage(registry, Finding(title=TITLE, type="FLOW", request="Private"), source, None)
    assert plan.read_text("utf-8").count("Private") == 1


def test_a_plan_that_another_issue_shares_gets_no_sighting(registry, plan):
    registry.add(Issue(title="Written by hand, so it may be published", fix_plan="./plan.md"))
    before = plan.read_bytes()
    assert (found(registry, TITLE, request="Private").action, plan.read_bytes()) == ("merged", before)


def test_a_plan_is_inline_or_a_file_that_stands_alone(registry):
    assert found(registry, "Small", steps=["Rename it."]).issue.fix_plan == "Rename it."
    issue = found(registry, "Large", context="Seen.", cause="Why.", steps=["a", "b"], verify="Run.").issue
    assert issue.fix_plan == "ISS-0003/plan.md"
    assert registry.plan(issue).split("\n\n") == [
        *("# ISS-0003: Large", "## Context", "Seen.", "## Cause", "Why."),
        *("## Steps", "1. a\n2. b", "## How to verify", "Run.\n"),
    ]


def test_the_model_decides_among_the_shortlist_and_is_not_asked_twice(registry, model):
    judge, asked = model({"reason": "same", "duplicate_of": "ISS-0001"})
    title = "延迟告警时没有查看 TopSQL, password=hunter2222"
    assert [found(registry, title, model=judge).action for _ in range(2)] == ["merged", "unchanged"]
    assert len(asked) == 1
    assert TITLE in asked[0]
    assert "hunter2222" not in asked[0] + registry.path.read_text()
    assert found(registry, "Other", model=model({"reason": "no", "duplicate_of": ""})[0]).action == "new"


@pytest.mark.parametrize("reply", [{}, "prose", {"reason": "", "duplicate_of": "ISS-0777"}, Reply({}, 500)])
def test_a_fault_of_the_model_files_and_merges_nothing(registry, model, reply):
    before = registry.path.read_text()
    with pytest.raises(ServiceError):
        found(registry, "TopSQL is skipped", model=model(reply)[0])
    assert registry.path.read_text() == before
