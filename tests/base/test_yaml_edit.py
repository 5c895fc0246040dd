import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.yaml_edit import editing
from pytest_replayer.base.yaml_read import entries_under, parse_yaml
from pytest_replayer.base.yaml_write import to_yaml

TEXTS = st.text() | st.lists(
    st.sampled_from([*"ab #:-|>'\"\n\r\t\x85\u2028中", "no", "---", "1", "null"])
).map("".join)
TYPED = """\
# Ours.

- id: A  # first
  code: 007
  ratio: 1:1:1
  when: 2026-04-20
  tags: [x, y]
  note: >
    folded over
    two lines
  seen:
    - one  # at first

# About B.
- id: B
  text: |
    # not a comment
    last

# About C.
- id: C
  version: 8.50
# The end.
"""


def issues_in(document):
    return entries_under(document, "issues", "a.yaml", "id: ID")


@given(TEXTS)
def test_any_text_comes_back_unchanged_from_either_reader(text):
    written = to_yaml([{"key": text, "next": "x"}])
    assert parse_yaml(written, "f") == yaml.safe_load(written) == [{"key": text, "next": "x"}]


@pytest.mark.parametrize(("bom", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_rewrite_changes_only_what_was_changed(tmp_path, bom, end):
    (path := tmp_path / "a.yaml").write_bytes((bom + TYPED.replace("\n", end)).encode())
    with editing(path) as data:
        data[0]["seen"].append("two")
        data[1]["more"] = "b"
    wanted = TYPED.replace("# at first\n", "# at first\n    - two\n").replace("last\n", "last\n  more: b\n")
    assert path.read_bytes().decode() == bom + wanted.replace("\n", end)


@pytest.mark.parametrize(
    "text",
    [
        "# note",
        "# note\n[]\n",
        "---\n~ # note\n...\n",
        "[\n# note\n]\n",
        "issues: [\n  # note\n]\n",
        "# note\n---\n- id: A\n",
        "# note\n- id: A\n  seen:\n  - one\n",
        "# note\n  - id: A\n",
        "# note\n-   id: A\n    seen:\n        - one\n",
        "# note\nissues:\n  - id: A\n",
        "# note\nissues:\n",
        "- &a {id: A}  # note\n- <<: *a\n",
        "- id: A\n  text: |+\n    kept\n\n# note\n",
        "- id: A\n  text: >\n    folded\n  # note\n",
    ],
)
def test_an_entry_can_be_added_to_any_layout(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(text)
    before = issues_in(yaml.safe_load(text) or [])
    with editing(path) as data:
        issues_in(data).append({"id": "Z"})
    assert issues_in(yaml.safe_load(path.read_text())) == [*before, {"id": "Z"}]
    assert "# note" in path.read_text()


ENTRIES = [
    "- id: A\n  on:    no   # spaced\n",
    "# above\n- id: B\n  seen:\n  - one\n\n",
    "- {id: C, seen: []}  # flow\n",
    "-   id: D\n    text: |\n      # text\n# below\n",
    "- id: F\n  seen:\n    - a: b # row\n    # between\n    - a: c\n",
    "-\n  id: E  # under its dash\n",
]


@given(
    st.lists(st.sampled_from(ENTRIES), min_size=1, max_size=4),
    st.sampled_from(["", "# head  \n\n\n", "---\n", "format: 1 # one\nissues:\n"]),
    st.sets(st.integers(0, 3)),
    st.booleans(),
)
def test_any_change_is_read_back_and_keeps_each_comment_once(tmp_path, entries, head, changed, append):
    (path := tmp_path / "a.yaml").write_text(text := head + "".join(entries))
    with editing(path) as data:
        listed = issues_in(data)
        for index in changed & set(range(len(listed))):
            listed[index].setdefault("seen", []).append("two")
        listed.extend([{"id": "Z"}] * append)
    assert parse_yaml(path.read_text(), path) == data
    assert re.findall(r"# \w+", path.read_text()) == re.findall(r"# \w+", text)


@pytest.mark.parametrize("head", ["# Ours.\n", "issues:\n"])
def test_entries_stay_as_typed_even_where_they_change(tmp_path, head):
    text = head + "".join(f"- id:   A{number}\n  seen:\n  - a: R1\n  - a: R2\n" for number in range(9))
    (path := tmp_path / "a.yaml").write_text(text)
    with editing(path) as data:
        issues_in(data)[3]["seen"].append("z")
    with editing(path) as data:
        issues_in(data).append({"id": "Z", "seen": ["z"]})
    wanted = text.replace("- id:   A4", "  - z\n- id:   A4") + "\n- id: Z\n  seen:\n  - z\n"
    assert path.read_text() == wanted


@pytest.mark.parametrize(
    ("typed", "entry", "wanted"),
    [
        ("- a: x  # c\n", {"a": "p\nq"}, "- a: |-  # c\n    p\n    q\n"),
        ("- a: x\n      # deep\n", {"a": "p\nq"}, '- a: "p\\nq"\n      # deep\n'),
        ("- a:\n  b: x\n", {"a": False, "b": "x"}, "- a: false\n  b: x\n"),
        ("- a:  # c\n    x\n", {"a": "z"}, "- a:  # c\n    z\n"),
        ("- a:  # c\n    x\n", {"a": ["x", "z"]}, "- a:  # c\n    - x\n    - z\n"),
        ("- a:\n  - x\n  b: x\n", {"a": "z", "b": "x"}, "- a: z\n  b: x\n"),
        ("- a: []  # c\n", {"a": ["x"]}, "- a:  # c\n    - x\n"),
        ("- a: [x,  # c\n    z,\n  ]\n", {"a": ["x", "z", "p, q"]}, "- a: [x,  # c\n    z, 'p, q',\n  ]\n"),
        ("- {a: x}\n", {"a": "p\nq", "b": ["x"]}, '- {a: "p\\nq", b: [x]}\n'),
        ("- a: {b: 1}\n", {"a": [{"b": "1"}, {"b": "z"}]}, "- a: [{b: 1}, {b: z}]\n"),
        (
            "- a:\n    b: 1  # c\n    # d\n    e: x\n",
            {"a": [{"b": "1", "e": "x"}, {"b": "z"}]},
            "- a:\n    - b: 1  # c\n      # d\n      e: x\n    - b: z\n",
        ),
        ("- a: x\n  b: x\n  c: x  # c\n", {"a": "x"}, "- a: x\n  # c\n"),
        ("- a: x\n  b: |  # c\n    # text\n", {"a": "x", "b": "z"}, "- a: x\n  # c\n  b: z\n"),
        ("- a:  # c\n  - 'x # y'  # d\n  - x\n", {"a": "z"}, "# c\n# d\n- a: z\n"),
        ("- a: x\r\n  b: >  # c\r\n    x\r\n", {"a": "x"}, "- a: x\r\n  # c\r\n"),
        ("- a: !!str  # c\n    x\n", {"a": "z"}, "# c\n- a: z\n"),
        ("- a:\n    ? b\n    : x\n", {"a": [{"b": "x"}]}, "- a:\n    - ? b\n      : x\n"),
        ("- a: |\n    x", {"a": "x", "b": "z"}, "- a: |-\n    x\n  b: z"),
        ("- a: x\n  b: |\n    x", {"a": "z", "b": "x"}, "- a: z\n  b: |\n    x"),
        ("- a: |\n    x\n  b: x", {"a": "x\n"}, "- a: |\n    x\n"),
        ("- a: x\n\n  b: x", {"a": "x"}, "- a: x\n"),
        ("- a: |+\n    x\n  b: x\n\n  c: x\n", {"a": "x\n", "c": "x"}, "- a: |+\n    x\n  c: x\n"),
        ("- a: 'x'\n  b: \"x\"\n", {"a": "it's", "b": "z"}, "- a: 'it''s'\n  b: \"z\"\n"),
        ("- a: &spare x\n  b: '1'\n", {"a": "z", "b": 1}, "- a: &spare z\n  b: '1'\n"),
        ("- a: [x, w]\n", {"a": ["z"]}, "- a: [z]\n"),
        ("- {a: x, b: '1', c: x}\n", {"b": "1", "d": "z"}, "- {b: '1', d: z}\n"),
        ("- a: x\n  c: x\n", {"b": "z", "a": "x", "d": "z", "c": "x"}, "- b: z\n  a: x\n  d: z\n  c: x\n"),
        ("- a: x\n...\n# c\n", {"a": "x", "b": "z"}, "- a: x\n  b: z\n...\n# c\n"),
        ("- a: &x [p]\n  b: *x\n", {"a": ["p"], "b": ["p", "q"]}, "- a: &x [p]\n  b:\n    - p\n    - q\n"),
        ("- <<: {a: x}\n", {"a": "z"}, "- <<: {a: x}\n  a: z\n"),
        ("- a: x\r\n  b: 😀\n  c: x\r\n", {"a": "x", "b": "😀", "c": "z"}, "- a: x\r\n  b: 😀\n  c: z\r\n"),
    ],
)
def test_a_change_is_written_in_the_style_of_its_place(tmp_path, typed, entry, wanted):
    (path := tmp_path / "a.yaml").write_bytes(typed.encode())
    with editing(path) as data:
        data[0] = entry
    assert path.read_bytes().decode() == wanted


def test_what_would_not_read_back_is_not_written(tmp_path):
    (path := tmp_path / "a.yaml").write_text(text := "- id: A\n- [id: B]\n")
    with pytest.raises(InputError, match=r"a\.yaml:2: .*would not read back"), editing(path) as data:
        data[1][0]["status"] = "fixed"
    assert path.read_text() == text


def test_a_change_does_not_spread_through_an_alias(tmp_path):
    (path := tmp_path / "a.yaml").write_text(text := "- &base\n  id: A\n- <<: *base\n  id: B\n")
    with pytest.raises(InputError, match=r"a\.yaml:1: .*\*base"), editing(path) as data:
        data[0]["status"] = "fixed"
    assert path.read_text() == text


def test_nothing_is_written_without_a_change_or_after_an_error(tmp_path):
    (path := tmp_path / "a.yaml").write_text("-    id:    A\n")
    with editing(path) as data:
        data[0]["id"] = "A"
    with pytest.raises(KeyError), editing(path) as data:
        data.append(data[0]["absent"])
    assert path.read_text() == "-    id:    A\n"


def test_what_a_person_saves_meanwhile_is_not_overwritten(tmp_path):
    (path := tmp_path / "a.yaml").write_text("- id: A\n")

    def edit_both_ways():
        with editing(path) as data:
            data.append({"id": "B"})
            path.write_text("- id: C\n")

    with pytest.raises(InputError, match="edited while this command ran"):
        edit_both_ways()
    assert path.read_text() == "- id: C\n"


def test_a_broken_file_is_named_with_its_line(tmp_path):
    (path := tmp_path / "a.yaml").write_text("- id: A\n  id: B\n")
    with pytest.raises(InputError, match=r"a\.yaml:2"), editing(path):
        pass


def test_writers_take_turns_and_git_sees_no_lock(tmp_path):
    def add(number):
        with editing(tmp_path / "a.yaml") as data:
            data.append(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(16)))
    assert sorted(yaml.safe_load((tmp_path / "a.yaml").read_text())) == list(range(16))
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["git", "status", "-s", "-uall"], cwd=tmp_path, text=True) == "?? a.yaml\n"
