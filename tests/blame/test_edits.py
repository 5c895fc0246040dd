"""Splitting a change into edits, and putting any choice of them together."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replayer.agents.control.skill_version import SkillFile, SkillVersion
from pytest_replayer.base.errors import SettingsError
from pytest_replayer.blame.edits import SkillChange

RULES = [f"- When alert {n} fires, read the {word} log." for n, word in enumerate("abcdefgh")]


def skill(files):
    """A list of lines, bytes, a `Path` for a link, or a SkillFile, by the file's name."""

    def made(content):
        if isinstance(content, list):
            content = "".join(f"{line}\n" for line in content).encode()
        if isinstance(content, bytes):
            return SkillFile.of(content, executable=False)
        return SkillFile(link=str(content)) if isinstance(content, Path) else content

    return SkillVersion(commit="", hash="", project=".", files={name: made(x) for name, x in files.items()})


def change_of(old, new):
    old, new = (skill(each if isinstance(each, dict) else {"S.md": each}) for each in (old, new))
    change = SkillChange(old, new)
    assert change.version((1 << len(change.edits)) - 1).files == new.files
    return change


def described(change):
    return [(edit.kind, edit.line, edit.removed, edit.added) for edit in change.edits]


def lines_of(change, chosen):
    return change.version(chosen).files["S.md"].content.decode().splitlines()


def test_neighbouring_lines_are_edits_of_their_own_and_keep_to_their_rewording():
    old = ["- Read the slow query log.", "- 先查看监控指标，再下结论。", "- Never restart a node."]
    new = ["- 先查看监控指标，然后下结论。", "- Never restart any node.", "- Be brief."]
    change = change_of(old, new)
    assert described(change) == [
        ("lines", 1, old[:1], []),
        ("lines", 1, old[1:2], new[:1]),
        ("lines", 2, old[2:], new[1:2]),
        ("lines", 3, [], new[2:]),
    ]
    assert lines_of(change, 0b0100) == [*old[:2], new[1]]


def test_a_moved_line_is_one_edit_and_in_every_version_once():
    change = change_of(
        {"S.md": RULES, "T.md": ["x"]}, {"S.md": [*RULES[2:], RULES[0]], "T.md": ["x", RULES[1]]}
    )
    assert [(e.kind, e.file, e.line, e.was) for e in change.edits] == [
        ("moved", "S.md", 7, "S.md:1"),
        ("moved", "T.md", 2, "S.md:2"),
    ]
    for chosen in range(4):
        text = b"".join(file.content for file in change.version(chosen).files.values()).decode()
        assert sorted(text.splitlines()) == [*RULES, "x"]


def test_a_line_that_went_into_a_new_file_has_moved_and_a_common_or_indented_one_has_not():
    change = change_of({"S.md": RULES}, {"S.md": RULES[1:], "new.md": ["# New", RULES[0]]})
    assert [(e.kind, e.file, e.line, e.was) for e in change.edits][1:] == [("moved", "new.md", 2, "S.md:1")]
    assert [edit.kind for edit in change_of(["---", *RULES], [*RULES, "---"]).edits] == ["lines"] * 2
    assert [edit.kind for edit in change_of(RULES, [f"  {rule}" for rule in RULES]).edits] == ["lines"] * 8


def test_blank_lines_and_rewrapping_make_no_edits_of_their_own():
    assert len(change_of(["a"], ["a", "", "# New", "", "text"]).edits) == 2
    assert len(change_of(["one two", "three four"], ["one", "two three", "four"]).edits) == 1
    assert described(change_of(["a", "b"], ["a", "", "b"])) == [("lines", 2, [], [""])]


def test_line_ends_and_a_bom_are_no_edits_and_stay_as_they_are_today():
    assert change_of(b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n").edits == []
    change = change_of(b"a\nb\nc\n", b"\xef\xbb\xbfa\r\nc\r\n")
    assert described(change) == [("lines", 2, ["b"], [])]
    assert change.version(0).files["S.md"].content == b"\xef\xbb\xbfa\r\nb\r\nc\r\n"


def test_what_happens_to_a_whole_file_is_an_edit():
    old = {"gone.md": ["bye"], "a.md": RULES, "b.bin": b"\0a", "link": Path("a"), "run": b"x\n", "e": b""}
    new = {"new.md": ["hi"], "z.md": RULES[1:], "b.bin": b"\0b", "link": Path("b"), "f": b""}
    new["run"] = SkillFile.of(b"x\n", executable=True)
    change = change_of(old, new)
    assert [(edit.kind, edit.file, edit.was) for edit in change.edits] == [
        ("added", "new.md", ""),
        ("replaced", "b.bin", ""),
        ("renamed", "f", "e"),
        ("replaced", "link", ""),
        ("mode", "run", "644"),
        ("renamed", "z.md", "a.md"),
        ("lines", "z.md", ""),
        ("deleted", "gone.md", ""),
    ]
    assert change.version(0).files == skill(old).files
    assert change.version(1 << 5).files["z.md"] == skill(old).files["a.md"]
    assert change.version(1 << 6).files["a.md"] == skill(new).files["z.md"]


def test_half_an_edit_to_code_or_data_is_not_tried():
    change = change_of({"a.json": ["[", "1234", "]"]}, {"a.json": ["[", "1234,", "5", "]"]})
    assert [change.is_well_formed(chosen) for chosen in range(4)] == [True, False, False, True]


def test_too_many_edits_are_refused():
    with pytest.raises(SettingsError, match="over 5,000 edits"):
        change_of([], [str(n) for n in range(5_001)])


texts = st.lists(st.sampled_from(["", " ", "a", " a", "b", "a b", *RULES[:4]]), max_size=9).map("\n".join)


@settings(max_examples=40)
@given(texts, texts, texts, texts)
def test_no_edit_gives_the_old_skill_and_all_give_the_new(a, b, c, d):
    old = {"S.md": a.encode(), "T.md": b.encode()}
    change = change_of(old, {"S.md": c.encode(), "T.md": d.encode()})
    assert change.version(0).files == skill(old).files
