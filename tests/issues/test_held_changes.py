"""Changes that wait in memory read as they will once they are written."""

import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.base.files import all_or_none
from pytest_replayer.issues.model import FoundIn, Issue
from pytest_replayer.issues.registry import Registry
from pytest_replayer.issues.similar import Index

START = "# Ours\n- ID: iss-7\n  Title: Known bug #66096\n  found_in: A\n"
TITLES = st.sampled_from(["Skips the logs", "no", "慢查询：未查看", "a: b #1"])
STEPS = st.tuples(st.sampled_from(["add", "severity", "see", "merge"]), st.integers(0, 9), TITLES)


def take(registry, action, number, title):
    issues = registry.issues()
    issue, other = issues[number % len(issues)], issues[0]
    if action == "add":
        registry.add(Issue(title=title, found_in=[FoundIn(case=f"C{number}")]))
    elif action == "severity":
        registry.update(issue.id, severity="p1", description=title)
    elif action == "see":
        with registry.changing() as change:
            change.extend(issue.id, "found_in", [FoundIn(case=f"C{number}", finding=title)])
    elif issue is not other:
        registry.merge(other.id, issue.id)


def state(registry):
    return [issue.replace(line=0).model_dump() for issue in registry.entries().values()]


@settings(max_examples=25)
@given(st.lists(st.tuples(STEPS, st.booleans()), max_size=8))
def test_held_changes_equal_written_ones_and_a_failed_step_leaves_none(steps):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        plain, holding = Registry(Path(first)), Registry(Path(second))
        for registry in plain, holding:
            registry.path.write_text(START)
        holding.holds = True
        for step, fails in steps:
            with suppress(KeyError), all_or_none((KeyError,)):
                take(holding, *step)
                if fails:
                    raise KeyError
                take(plain, *step)
            assert state(holding) == state(plain)
            kept, fresh = (index.nearest("logs", 99) for index in (holding.index(), Index(plain.issues())))
            assert {(m.id, m.score > 0) for m in kept} == {(m.id, m.score > 0) for m in fresh}
        assert holding.path.read_text() == START
        holding.write_held()
        assert state(Registry(holding.folder)) == state(plain)
        assert holding.path.read_text().startswith("# Ours\n- ID: iss-7\n")


def test_a_failed_step_that_wrote_the_waiting_changes_leaves_them_waiting(tmp_path):
    registry = Registry(tmp_path)
    registry.path.write_text(START)
    registry.holds = True
    registry.update("ISS-0007", severity="P1", github_seen="status 1")
    registry.holds = False
    with suppress(KeyError), all_or_none((KeyError,)):
        registry.update("ISS-0007", status="fixed")
        raise KeyError
    registry.write_held()
    issue = Registry(tmp_path).get("ISS-0007")
    assert (issue.severity, issue.status, issue.extra) == ("P1-high", "open", {"github_seen": "status 1"})
