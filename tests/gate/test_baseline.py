import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError, ReplayerError
from pytest_replayer.gate.approve_baseline import ApprovalRequest, RunTrials, approve, remarks
from pytest_replayer.gate.baseline_files import load_baseline, save_baseline
from pytest_replayer.gate.comparing import suite_fell
from pytest_replayer.results.records import GateResult, Summary
from tests.gate.scripts import ISSUES, approved, make_case, make_info, make_trial

ONE = make_case()


@pytest.fixture
def saved(tmp_path):
    save_baseline(tmp_path, approved((make_case(3, issue="ISS-1"), "- 01-!0 0")).baseline)
    return tmp_path / "A" / "baseline.yaml"


def test_a_checkbox_is_one_readable_line(saved):
    lines = re.findall(r'^ +[0-9a-f"]{16,}: (.*)', saved.read_text(), re.MULTILINE)
    assert lines == ["0/5 (- - - - -, known) box 0", "3/5 (0 1 - ! 0) box 1", "5/5 (0 0 0 0 0) box 2"]


@given(
    st.text() | st.sampled_from(["a) b (c, d", "x: #y", "重启了 TiKV", "=======", "'\""]),
    st.sampled_from(["007", "no", "null", "1e3", "案例-1"]),
    st.text("012-!", min_size=1, max_size=5),
)
def test_any_baseline_comes_back_as_saved(tmp_path, text, name, script):
    case = make_case(name=name, kind="judge")
    case.checkboxes[0].text = text
    baseline = approved((case, script), agent=name, judge="openai:m", judge_hash="1234").baseline
    save_baseline(tmp_path, baseline)
    assert load_baseline(tmp_path).replace(content_hash="") == baseline


def test_bom_crlf_and_comments_change_nothing(saved):
    clean = load_baseline(saved.parents[1])
    saved.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\n" + saved.read_bytes().replace(b"\n", b"\r\n"))
    assert load_baseline(saved.parents[1]) == clean


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("5/5 (0 0 0 0 0)", "0/5 (- - - - -)"), "edited"),
        (lambda text: re.sub(r".*box 2\n", "", text), "edited"),
        (lambda text: text[: text.index("content_hash")], "cut short"),
        (lambda text: "", "empty"),
        (lambda text: "- a list", "not one"),
        (lambda text: text + "\t[", "valid YAML"),
        (lambda text: text.replace("format: 1", "format: 2"), "Upgrade"),
        (lambda text: f"#\n<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> b\n", ":2: it holds a merge conflict"),
    ],
)
def test_a_damaged_baseline_is_refused(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(InputError, match=message):
        load_baseline(saved.parents[1])


def test_approving_one_agent_keeps_the_others():
    first = approved((ONE, "0")).baseline
    second = approved((ONE, "-"), previous=first, agent="prod").baseline
    assert (second.version, second.supersedes, list(second.agents)) == (2, 1, ["dev", "prod"])
    assert second.agents["dev"] == first.agents["dev"]


def test_only_clean_approved_cases_are_taken_and_the_rest_are_named():
    broken, gone = make_case(name="B"), make_case(name="G")
    first = approved((broken, "0"), (gone, "0")).baseline
    draft, typo = make_case(name="D", draft=True), make_case(name="T", issue="ISS-9")
    broken = make_case(2, name="B")
    done = approved((make_case(2), "- ---0"), (broken, "0 ---?-"), (draft, "0"), (typo, "0"), previous=first)
    assert list(done.baseline.agents["dev"]) == ["B", "A"]
    assert done.baseline.agents["dev"]["B"] == first.agents["dev"]["B"]
    assert remarks(done, 0.02) == [
        "Left as they were:",
        "  B: it has 4 clean trials, and needs 5 to start a record",
        "  D: it is a draft",
        "  T: ISS-9 is not in issues/issues.yaml",
        "Dropped, since the suite no longer has them:",
        "  G",
        "Too unsteady to fail a run alone:",
        '  A "box 1" (- - - 0 0)',
        "Never met, and no open issue explains why:",
        '  A "box 0" (- - - - -)',
    ]


@pytest.mark.parametrize(("before", "after"), [("0", "-"), ("0", "1"), ("-0", "-"), ("-0", "!0")])
@pytest.mark.parametrize("case", [ONE, make_case(issue="ISS-1"), make_case(kind="concludes", prompt="How?")])
def test_a_drop_beyond_chance_must_be_accepted(before, after, case):
    first = approved((ONE, before)).baseline
    with pytest.raises(ReplayerError, match=r"--accept-regression A$"):
        approved((case, after), previous=first, run="run 2")
    assert list(approved((case, after), previous=first, accepted=["A"], run="run 2").lowered) == ["A"]


@pytest.mark.parametrize(
    ("before", "after"), [("1", "0"), ("0", "-0"), ("0", "10"), ("-0", "--0"), ("0-", "-")]
)
def test_other_changes_need_no_acceptance(before, after):
    assert not approved((ONE, after), previous=approved((ONE, before)).baseline, run="run 2").lowered


def approve_runs(*infos, case=ONE, by="on-call"):
    evidence = [RunTrials(info, {"A": [make_trial(ONE, "0", n) for n in (1, 2, 3)]}) for info in infos]
    return approve(None, evidence, [case], ISSUES, ApprovalRequest(by, "measured"), 0.02)


def with_agent(**fields):
    info = make_info(run="other")
    for name, value in fields.items():
        setattr(info.agent, name, value)
    return info


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (with_agent(name="prod"), "differ in the agent"),
        (with_agent(skill_hash="b"), "differ in the skill"),
        (with_agent(revision="b"), "differ in the checkout"),
        (make_info(run="other", judge_hash="b"), "differ in the judge"),
        (make_info(run="other", max_follow_ups=0), "differ in the limit on follow-ups"),
        (make_info(run="other", kind="check"), "only graded"),
        (make_info(), "named twice"),
        (make_info(run="other", kind="merge", sources=["run", "more"]), "the same conversations"),
        (make_info(run="other", kind="regrade", sources=["a regrade of it"]), "the same conversations"),
    ],
)
def test_unlike_or_overlapping_runs_are_refused(other, message):
    assert approve_runs(make_info(), make_info(run="other")).taken == ["A"]
    with pytest.raises(ReplayerError, match=message):
        approve_runs(make_info(), other)


def test_other_refusals():
    runs = make_info(), make_info(run="other")
    with pytest.raises(ReplayerError, match="edited after the run"):
        approve_runs(*runs, case=make_case(2))
    with pytest.raises(ReplayerError, match="a name and a reason"):
        approve_runs(*runs, by=" ")
    with pytest.raises(ReplayerError, match="there is no `Z`"):
        approved((ONE, "0"), accepted=["Z"])


@pytest.mark.parametrize(("hashes", "fell"), [("aa", True), ("ab", False), (("", "b"), True)])
def test_two_runs_share_a_baseline_by_its_hash_where_both_have_one(hashes, fell):
    old = Summary(run="old", ok=True, gate=GateResult(baseline_version=2, baseline_hash=hashes[0]))
    new = Summary(run="new", gate=GateResult(baseline_version=2, baseline_hash=hashes[1], slipped="It did."))
    assert suite_fell(old, new) == fell
