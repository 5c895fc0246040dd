import pytest

from pytest_replayer.base.errors import ServiceError
from pytest_replayer.issues.model import Affected, FoundIn
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.triage import Finding, triage
from tests.support.judging import model_named
from tests.support.servers import Reply

TITLE = "Agent concludes on a latency alert without first reading the TopSQL view of each TiKV node"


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
    assert (result.action, [match.id for match in result.suggestions]) == ("new", ["ISS-0001"])


@pytest.mark.parametrize(
    ("status", "case", "action", "after"),
    [
        ("fixed", "B", "reopened", "open"),
        ("fixed", "A", "unchanged", "fixed"),
        ("wontfix", "B", "merged", "wontfix"),
    ],
)
def test_only_a_new_source_reopens_a_fixed_issue(registry, status, case, action, after):
    registry.update("ISS-0001", status=status)
    result = found(registry, TITLE, case)
    assert (result.action, result.issue.status) == (action, after)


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
