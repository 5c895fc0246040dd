import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError, ReplayerError
from pytest_replayer.base.files import read_text, write_atomic
from pytest_replayer.base.yaml_read import parse_yaml

FILE = Path("x.yaml")
words = st.text(st.characters(codec="utf-8", min_codepoint=32, max_codepoint=0xFFFD), max_size=20)
trees = st.recursive(
    words,
    lambda inner: st.lists(inner) | st.dictionaries(words.filter(lambda k: k != "<<"), inner),
    max_leaves=10,
)


@given(trees)
def test_yaml_gives_back_what_was_written(tree):
    assert parse_yaml(json.dumps(tree), FILE) == tree


@given(st.text("ab:-[]{}&*!|>'\"#%@` \n\t<?,", max_size=60))
def test_any_text_is_yaml_or_an_error_with_a_line(source):
    try:
        parse_yaml(source, FILE)
    except InputError as error:
        line = error.line
        assert 1 <= line <= source.count("\n") + 2


def test_scalars_stay_as_typed():
    assert parse_yaml("[007, 1:1:1, no, 8.50, '', ~]", FILE) == ["007", "1:1:1", "no", "8.50", "", None]


def test_anchors_and_merges_work():
    assert parse_yaml("- &a {x: 1, y: 2}\n- {y: 3, <<: *a}", FILE)[1] == {"x": "1", "y": "3"}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: 1\na: 2", r"x.yaml:2: `a` is also on line 1"),
        ("[" * 100 + "]" * 100, "nested over 50"),
        (LAUGHS, "fewer aliases"),
        ("&a [*a]", "names no anchor"),
        ("- a\n---\n- b", "second YAML document"),
    ],
    ids=["repeated", "deep", "aliases", "cycle", "documents"],
)
def test_yaml_that_would_lose_data_or_explode_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(source, FILE)


def test_text_is_read_as_people_save_it(tmp_path):
    (path := tmp_path / "a").write_bytes("\ufeff一\r\n二".encode())
    assert read_text(path, 100) == "一\n二"
    with pytest.raises(InputError, match="limit"):
        read_text(path, 5)
    path.write_bytes("a\n中文".encode("gbk"))
    with pytest.raises(InputError, match=r"a:2: .*Save the file as UTF-8"):
        read_text(path, 100)


def test_a_file_that_is_never_rewritten_stays(tmp_path):
    write_atomic(tmp_path / "a", "first", replace=False)
    with pytest.raises(ReplayerError, match="never rewritten"):
        write_atomic(tmp_path / "a", "second", replace=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]
