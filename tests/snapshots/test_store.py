"""The files of a snapshot, and the keys of its requests."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.base.errors import InputError, ReplayerError
from pytest_replayer.snapshots import payloads, store
from pytest_replayer.snapshots.records import Exchange, Recording
from pytest_replayer.snapshots.requests import describe, request_key
from pytest_replayer.snapshots.store import Snapshot

DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def recording(*pairs):
    exchanges = [Exchange("s", {"tool": "t", "arguments": asked}, [{"result": got}]) for asked, got in pairs]
    return Recording(recorded="2026-04-19T10:00:00+00:00", exchanges=exchanges)


@pytest.fixture(scope="session")
def new_case(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("cases") / "A"


@given(st.lists(st.lists(st.tuples(st.integers(0, 3), DATA), max_size=2), max_size=3))
def test_the_first_reply_that_was_added_is_the_one_read(new_case, batches):
    folder, wanted = new_case(), {}
    for batch in batches:
        Snapshot(folder).add(recording(*batch))
        for asked, got in batch:
            wanted.setdefault(request_key({"tool": "t", "arguments": asked}), [{"result": got}])
    assert Snapshot(folder).replies("s", ()) == wanted


@given(st.data())
def test_a_changed_byte_is_an_error_or_changes_nothing(new_case, data):
    folder = new_case()
    path = Snapshot(folder).add(recording(("pods", "disk full")))
    whole, packed = Snapshot(folder).replies("s", ()), bytearray(path.read_bytes())
    packed[data.draw(st.integers(0, len(packed) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(packed)
    try:
        read = Snapshot(folder).replies("s", ())
    except InputError as error:
        read = whole if path.name in str(error) else None
    assert read == whole


@given(st.binary())
def test_any_bytes_come_back(content):
    assert payloads.to_bytes(payloads.from_bytes(content)) == content


@given(DATA, DATA)
def test_only_equal_requests_have_one_key(one, other):
    keys = {request_key({"method": "POST", "path": "/", "body": [body]}) for body in (one, other)}
    assert len(keys) == 2 or one == other
    assert "\n" not in describe({"method": "POST", "path": "/", "body": one})


def test_an_ignored_option_goes_with_its_value():
    def key(line):
        return request_key({"command": line.split()}, ["request-timeout=", "-v=", "no-color"])

    assert key("get pods --request-timeout=5s -v 6 -A") == key("get --request-timeout 9s pods -v -A")
    assert key("get pods -v 6 -A") != key("get pods -v 6")
    assert key("logs --no-color api") == key("logs api") != key("logs --no-color db")


def test_recordings_of_two_branches_merge(new_case):
    ours, theirs = new_case(), new_case()
    Snapshot(ours).add(recording(("a", 1)))
    other = Snapshot(theirs).add(recording(("b", 2)))
    other.rename(ours / "snapshot" / other.name)
    assert len(Snapshot(ours).replies("s", ())) == 2
    assert Snapshot(ours).add(recording(("a", 3))).name.startswith("recording-002-")


def test_a_snapshot_past_its_limit_is_neither_written_nor_unpacked(new_case, monkeypatch):
    monkeypatch.setattr(store, "MAX_UNPACKED_BYTES", 1_000_000)
    folder = new_case()
    path = Snapshot(folder).add(recording(("a", "x" * 600_000)))
    with pytest.raises(ReplayerError, match="limited to 50 MB, or 1 MB unpacked"):
        Snapshot(folder).add(recording(("b", "x" * 600_000)))
    assert list(path.parent.iterdir()) == [path]
    path.write_bytes(gzip.compress(bytes(5_000_000)))
    with pytest.raises(ReplayerError, match="limited to"):
        Snapshot(folder)
