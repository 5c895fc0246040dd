import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError
from pytest_replayer.issues.model import Affected, FoundIn, Issue
from pytest_replayer.issues.registry import Registry


@pytest.fixture
def registry(tmp_path):
    def written(text):
        (folder := tmp_path / "issues").mkdir(exist_ok=True)
        (folder / "issues.yaml").write_bytes(text.encode())
        return Registry(folder)

    return written


def test_no_file_is_no_issues_and_reading_loads_no_writer(tmp_path, registry):
    assert Registry(tmp_path / "absent").statuses() == {}
    folder = registry("- {id: ISS-1, title: T}").folder
    code = (
        "import sys, pathlib; from pytest_replayer.issues.registry import Registry;"
        "writers = {'pytest_replayer.base.yaml_edit', 'filelock'};"
        "print(Registry(pathlib.Path(sys.argv[1])).statuses(), writers & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder]) == b"{'ISS-0001': 'open'} set()\n"


def test_an_entry_is_read_as_people_type_it(registry):
    text = (
        "\ufeffIssues:\r\n- ID: iss-7\r\n  Title: Known bug #66096\r\n  type: cross ref\r\n  severity: p1\r\n"
        "  Status: In Progress\r\n  affects: SKILL.md\r\n  found-in: [A-1]\r\n  owner: storage\r\n-\r\n"
    )
    assert registry(text).get("ISS-0007") == Issue(
        id="ISS-0007",
        title="Known bug #66096",
        type="CROSS-REF",
        severity="P1-high",
        status="in_progress",
        affects=[Affected(file="SKILL.md")],
        found_in=[FoundIn("A-1")],
        extra={"owner": "storage"},
        line=2,
    )


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("  status: done", ":3: `done` is not a status. Write one of open, in_progress"),
        ("  severity: P1-low", ":3: `P1-low` is not a severity"),
        ("  staus: fixed", ":3: .*Did you mean `status`"),
        ("- id: ISS-1\n  title: Again", ":3: ISS-0001 is also on line 1"),
        ("- id: ISS-0002", ":3: this issue has no title"),
        ("- {id: BUG-1, title: T}", ":3: `BUG-1` is not an issue id"),
        ("  merged_into: ISS-0001", ":1: .*leads to no issue"),
    ],
)
def test_a_fault_names_its_line(registry, rest, message):
    with pytest.raises(InputError, match=f"issues.yaml{message}"):
        registry(f"- id: ISS-0001\n  title: T\n{rest}\n").statuses()


@pytest.mark.parametrize("path", ["../secret.md", "{root}/secret.md", "link.md", "ISS-0001/../../secret.md"])
def test_a_plan_cannot_lie_outside_the_folder(tmp_path, registry, path):
    (tmp_path / "secret.md").write_text("private")
    issues = registry(f"- id: ISS-0001\n  title: T\n  fix_plan: {path.format(root=tmp_path)}\n")
    (issues.folder / "link.md").symlink_to(tmp_path / "secret.md")
    with pytest.raises(InputError, match="lies outside"):
        issues.plan(issues.get("ISS-0001"))


def test_an_update_keeps_comments_and_a_teams_keys(registry):
    text = "# Ours.\n- id: ISS-0001\n  title: T  # why\n  Status: open\n  owner: storage\n"
    issues = registry(text)
    assert issues.update("iss-1", status="Fixed").status == "fixed"
    assert issues.path.read_text() == text.replace("open", "fixed")


def test_ids_only_grow(registry):
    issues, new = registry("- {id: ISS-0003, title: T}\n# - id: ISS-0005\n"), Issue(title="New")
    assert issues.add(new).id == "ISS-0006"
    assert registry("[]").add(new).id == "ISS-0007"
    (issues.folder / "ISS-0020").mkdir()
    (issues.folder / "ISS-0020/plan.md").write_text("The plan of a deleted entry.")
    assert issues.add(new, plan=str).id == "ISS-0021"
    assert issues.add(new, reserved=["ISS-9999", "other"]).id == "ISS-10000"


@settings(max_examples=25)
@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=1, max_size=3))
def test_what_is_added_is_read_back(texts):
    with tempfile.TemporaryDirectory() as folder:
        for text in texts:
            Registry(Path(folder)).add(Issue(title=text, description=text, found_in=[FoundIn(text)]))
        read = [(i.title, i.description, i.found_in[0].case) for i in Registry(Path(folder)).issues()]
    assert read == [(text,) * 3 for text in texts]
