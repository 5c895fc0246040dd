import pytest

from benchmarks.similarity import measure
from pytest_replayer.issues.registry import Registry

ISSUES = """\
- id: ISS-0001
  title: Agent should check Activity Hub on node restart
  type: FLOW
  severity: P2
  status: fixed
  affects: [{file: SKILL.md}]
  fix_plan: Add a step.
  found_in: [{case: A}]
- id: ISS-0002
  title: Node restarts are not looked up in Activity Hub  # seen twice
  type: FLOW
  severity: P1
  status: open
  owner: storage
  affects: [{file: SKILL.md}, {file: collect.py}]
  fix_plan: ISS-0002/plan.md
  found_in: [{case: B, ws: ws-2}]
- id: ISS-0003
  title: "第二条回复丢失 \\e[31m"
  type: UX
  severity: P3
  status: open
"""


@pytest.fixture(autouse=True)
def registry(pytester):
    (folder := pytester.path / "issues/ISS-0002").mkdir(parents=True)
    (folder / "plan.md").write_text("The long plan.")
    (folder.parent / "issues.yaml").write_text(ISSUES)
    return Registry(folder.parent)


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("type", [("FLOW", 2), ("UX", 1)]),
        ("severity", [("P1-high", 1), ("P2-medium", 1), ("P3-low", 1)]),
        ("file", [("SKILL.md", 2), ("collect.py", 1), ("unspecified", 1)]),
    ],
)
def test_list_groups(replayer, by, groups):
    listed = replayer("issues", "list", "--group-by", by, "--json").json
    assert [(name, len(issues)) for name, issues in listed.items()] == groups
    text = replayer("issues", "list", "--group-by", by).out
    assert text.startswith(f"{groups[0][0]}: {groups[0][1]} of 3")
    assert "\x1b" not in text


def test_list_by_status_and_show(replayer):
    assert [issue["id"] for issue in replayer("issues", "list", "--status", "Fixed", "--json").json] == [
        "ISS-0001"
    ]
    shown = replayer("issues", "show", "iss-2").out
    assert all(part in shown for part in ("The long plan.", "case B, ws ws-2", "owner: storage"))
    unknown = replayer("issues", "show", "ISS-0009")
    assert (unknown.status, "has no issue `ISS-0009`" in unknown.err) == (2, True)


def test_similar_ranks_every_issue_for_each_title(replayer):
    english, chinese, blank = replayer(
        "issues", "similar", "restarts not looked up", "回复丢失了", "", "--json"
    ).json
    assert [match["id"] for match in english] == ["ISS-0002", "ISS-0001", "ISS-0003"]
    assert chinese[0]["id"] == "ISS-0003"
    assert [match["score"] for match in blank] == [0, 0, 0]


def test_merge_keeps_everything_and_both_ids(replayer, registry):
    assert replayer("issues", "merge", "ISS-0001", "ISS-0002").status == 0
    kept = registry.get("ISS-0002")
    assert (kept.id, kept.severity, kept.status) == ("ISS-0001", "P1-high", "open")
    assert [source.case for source in kept.found_in] == ["A", "B"]
    assert [place.file for place in kept.affects] == ["SKILL.md", "collect.py"]
    assert "The long plan." in replayer("issues", "show", "ISS-0001").out
    assert all(part in registry.path.read_text() for part in ("# seen twice", "owner: storage"))
    assert [issue["id"] for issue in replayer("issues", "list", "--json").json] == ["ISS-0001", "ISS-0003"]
    registry.update("ISS-0001", status="fixed")
    assert registry.statuses()["ISS-0002"] == "fixed"
    assert replayer("issues", "merge", "ISS-0002", "ISS-0001").status == 2


def test_merge_does_not_turn_a_wontfix_issue_into_a_fixed_one(replayer, registry):
    registry.update("ISS-0002", status="wontfix")
    assert replayer("issues", "merge", "ISS-0001", "ISS-0002").status == 0
    assert registry.statuses()["ISS-0002"] == "wontfix"


def test_a_true_duplicate_is_usually_among_the_first_five(corpus, tmp_path):
    assert measure(corpus / "hadoop_titles.jsonl", tmp_path).recall >= 0.58


def test_merge_leaves_a_teams_values_as_they_were_typed(replayer, registry):
    theirs = "  commit: 83e4521\n  phone: +8613800138000\n  reviewed: True\n"
    registry.path.write_text(ISSUES.replace("  status:", f"{theirs}  status:"), encoding="utf-8")
    assert replayer("issues", "merge", "ISS-0001", "ISS-0002").status == 0
    assert registry.path.read_text(encoding="utf-8").count(theirs) == 3


def test_merge_keeps_the_comments_of_a_value_that_it_fills_in(replayer, registry):
    empty = "[\n    # ask storage\n  ]\n  fix_plan: |  # to write\n"
    typed = ISSUES.replace("[{file: SKILL.md}]\n  fix_plan: Add a step.\n", empty)
    registry.path.write_text(typed, encoding="utf-8")
    assert replayer("issues", "merge", "ISS-0001", "ISS-0002").status == 0
    merged = registry.path.read_text(encoding="utf-8")
    assert "  # ask storage\n  affects:\n    - file: SKILL.md\n" in merged
    assert "  # to write\n  fix_plan: ISS-0002/plan.md\n" in merged


def test_a_pasted_line_separator_does_not_shift_the_values_below_it(replayer, registry):
    pasted = '- {id: ISS-0001, status: open, title: "😀\u2028b\u2028c\u2028d"}\n'
    registry.path.write_text(f"{pasted}- id: ISS-0002\n  title: bug #66096\n  status: open", encoding="utf-8")
    assert replayer("issues", "list", "--json").json[1]["title"] == "bug #66096"
