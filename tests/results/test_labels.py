import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.threads import together
from pytest_replayer.results.labels import Label, load_labels, save_label

FILE = """\
format: 1
labels:
  # Agreed with on-call.
  - case: C-1
    checkbox: 找出原因
    label: not_met
    by: on-call
    run: r
    trial: 1
    key: "007"
    verdict: met
"""


def label(**fields):
    usual = {
        "case": "C-1",
        "checkbox": "找出原因",
        "label": "not_met",
        "by": "on-call",
        "run": "r",
        "trial": 1,
    }
    return Label(**usual | {"key": "007", "verdict": "met"} | fields)


@given(text=st.text(), unaided=st.booleans())
def test_a_label_reads_back_as_it_was_saved(tmp_path_factory, text, unaided):
    folder = tmp_path_factory.mktemp("cases")
    saved = [
        label(checkbox=text + ".", reason=text, checks=["judge: " + text], unaided=unaided),
        label(trial=2),
    ]
    assert [save_label(folder, one) for one in saved] == [None, None]
    assert load_labels(folder) == saved


def test_a_second_label_replaces_the_first_and_comments_stay(tmp_path):
    (tmp_path / "labels.yaml").write_text(FILE, encoding="utf-8")
    save_label(tmp_path, label(trial=2))
    assert save_label(tmp_path, label(label="met")) == label()
    assert load_labels(tmp_path) == [label(label="met"), label(trial=2)]
    assert "# Agreed with on-call." in (tmp_path / "labels.yaml").read_text(encoding="utf-8")


def test_writers_lose_nothing_of_each_other(tmp_path):
    together([lambda number=number: save_label(tmp_path, label(trial=number)) for number in range(6)])
    assert sorted(one.trial for one in load_labels(tmp_path)) == list(range(6))


def test_a_file_as_people_save_it(tmp_path):
    assert load_labels(tmp_path) == []
    typed = "\ufeff" + FILE.replace("label: not_met", "Label: Not met\n    reason:\n").replace("\n", "\r\n")
    (tmp_path / "labels.yaml").write_bytes(typed.encode())
    assert load_labels(tmp_path) == [label()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILE.replace("label: not_met", "label: maybe"), "labels.yaml:6: .*Write met or not_met"),
        (FILE.replace("    by: on-call\n", ""), "labels.yaml:4: .*`by`"),
        (FILE + "    By: another\n", "labels.yaml:12: `By` is given twice"),
        (FILE + "    reson: x\n", "labels.yaml:12: `reson` does not belong here. Did you mean `reason`"),
        (FILE + "    exhibit: ../../x\n", "labels.yaml:12: `exhibit`"),
        (
            FILE + FILE.partition("labels:\n")[2].replace("not_met", "met"),
            "13: .*contradicts the one on line 4",
        ),
        (FILE.replace("format: 1", "format: 2"), "Upgrade"),
        ("- met", "format: 1"),
        ("format: 1\nlabels: met", "must be a list"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "labels.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_labels(tmp_path)
