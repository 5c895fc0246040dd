import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError, ReplayerError
from pytest_replayer.results.durations import makespan
from pytest_replayer.results.records import CheckResult, RunInfo, Trial
from pytest_replayer.results.store import Results, new_run_id
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript

arguments = st.recursive(
    st.none() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.dictionaries(st.text(), inner),
    max_leaves=4,
)
calls = st.builds(ToolCall, st.text(), arguments, st.none() | st.text(), st.booleans())
messages = st.builds(
    Message, st.sampled_from(["user", "assistant"]), st.text(), calls=st.lists(calls, max_size=2)
)


@given(st.lists(st.lists(messages, max_size=3), max_size=12), st.text())
def test_trials_come_back_whole_and_in_order(tmp_path_factory, talks, text):
    run = Results(tmp_path_factory.mktemp("results")).create(RunInfo(run=new_run_id()))
    checks = [CheckResult(key="k", text=text, status="met")]
    trials = [
        Trial(case="A", number=n, checks=checks, transcript=Transcript(talk))
        for n, talk in enumerate(talks, 1)
    ]
    for trial in reversed(trials):
        run.save_trial(trial)
    assert list(run.trials("A")) == trials


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "Upgrade"), ('{"format": 1, "ru', "damaged")]
)
def test_a_newer_or_damaged_file_is_an_error(tmp_path, text, message):
    run = Results(tmp_path).create(RunInfo(run=new_run_id()))
    run.summary_path.write_text(text)
    with pytest.raises(InputError, match=message):
        run.summary()


def test_runs_are_found_by_name_and_age(tmp_path):
    results = Results(tmp_path)
    ids = [f"2026010{day}-000000-000-abcd" for day in (1, 2, 3)]
    for run_id, kind in zip(ids, ("run", "run", "check"), strict=True):
        results.create(RunInfo(run=run_id, kind=kind))
    assert [results.find(name).id for name in ("previous", "latest", "20260103")] == ids
    with pytest.raises(ReplayerError, match="3 runs start with"):
        results.find("2026")


@given(st.lists(st.integers(0, 100), min_size=1), st.integers(1, 9))
def test_the_expected_length_lies_between_its_bounds(seconds, slots):
    assert (
        max(*seconds, sum(seconds) / slots) <= makespan(seconds, slots) <= sum(seconds) / slots + max(seconds)
    )
