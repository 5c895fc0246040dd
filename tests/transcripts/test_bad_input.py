import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from pytest_replayer.base.errors import InputError
from pytest_replayer.base.validation import validate_json
from pytest_replayer.transcripts.masked import masked
from pytest_replayer.transcripts.model import Transcript
from pytest_replayer.transcripts.reading import MAX_BYTES, read_data, read_file, read_text
from tests.transcripts.samples import CHAT, SAMPLES, lines, request, says, span, trace

DEEP = '[{"role": "assistant", "content": [{"type": "tool_use", "name": "a", "input": %s}]}]'


def conversation(name):
    return span(name, 1, {"gen_ai.conversation.id": name, "gen_ai.input.messages": [says("user", name)]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "t: the file is empty"),
        ("User: why?", "t: this is no known transcript format"),
        ('{"cases": []}', "t: this is no known transcript format"),
        (lines(CHAT)[:-9], "t:9: the JSON is cut off"),
        (json.dumps(CHAT, indent=1)[:60], "t:6: the JSON is cut off"),
        (lines(CHAT[:2]) + '{"role": "user", "content": "x\n' + lines(CHAT), "t:3: .* a line is cut off"),
        (lines([CHAT[0], {"role": "robot"}]), "t:2: a message's `role` must be"),
        (lines([CHAT[0], {"content": "lost?"}]), "t:2: a message's `role` must be"),
        (lines([{"messages": CHAT}] * 2), "t:2: a second conversation"),
        (lines(CHAT[:1]), "t: the transcript has no content"),
        (lines([trace(span("a", 1, {"gen_ai.tool.name": "logs"}))]), "t: the trace has no message content"),
        (lines([trace(conversation("a"), conversation("b"))]), "holds 2 conversations"),
        (lines([trace(request("a", 1, [], says("user", "x"), parent="a"))]), "in a circle"),
        (DEEP % ("[" * 150 + "]" * 150), "nested over 100 deep"),
        ("[" * 100_000, "nested over 100 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_the_message_names_the_cause(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=message):
        read_file(tmp_path / "t")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "t").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 200 MB"):
        read_file(tmp_path / "t")


@pytest.mark.parametrize(
    "text",
    [
        "[Summary] A restart.",
        '{"cause": "a restart", "role": "primary"}',
        '{"cause": unquoted}',
        'The gateway logged this and timed out:\n{"role": "user", "content": "x"}\nSo: a restart.',
    ],
)
def test_an_answer_that_looks_like_json_is_text(text):
    assert read_text(text) is None


@pytest.mark.parametrize(
    "items",
    [["text"], [{"role": ""}], [{"role": "user", "content": 5}], [{"role": "assistant", "tool_calls": [{}]}]],
)
def test_a_wrong_shape_of_chat_messages(items):
    with pytest.raises(ValueError, match=r"must be|no name"):
        read_data([{"role": "user", "content": "Why?"}, *items])


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "user", "text", "[{", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "role", "text"]), inner)
    ),
    max_leaves=4,
)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_any_damage_gives_a_sound_transcript_or_a_reason(name, data):
    values = json.loads(json.dumps(SAMPLES[name]))
    for holder, key in data.draw(st.lists(st.sampled_from(list(slots(values))), min_size=1, max_size=3)):
        holder[key] = data.draw(JSON)
    try:
        transcript = read_text(lines(values)) or read_data(values) or Transcript()
    except ValueError:
        return
    stored = to_json(Transcript(masked(transcript.messages), usage=transcript.usage))
    assert len(validate_json(Transcript, stored).calls) == len(transcript.calls)


@given(st.sampled_from(list(SAMPLES)), st.data())
def test_a_file_cut_inside_a_line_is_never_read_as_whole(tmp_path, name, data):
    text = lines(SAMPLES[name])
    cut = data.draw(st.integers(1, len(text) - 1).filter(lambda at: "\n" not in text[at - 1 : at + 1]))
    (tmp_path / "t").write_text(text[:cut])
    with pytest.raises(InputError, match=f"t:{text.count(chr(10), 0, cut) + 1}: .*cut off"):
        read_file(tmp_path / "t")


@given(st.binary() | st.text('{}[]":,\n 1role').map(str.encode))
def test_noise_is_an_input_error(tmp_path, noise):
    (tmp_path / "t").write_bytes(noise)
    with pytest.raises(InputError):
        read_file(tmp_path / "t")
