import pytest

from pytest_replayer.transcripts.speakers import split_thinking


@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        (" as it is\n", " as it is\n", ""),
        ("<think>OOM?</think>\nA restart.", "A restart.", "OOM?"),
        ("<Thinking>a</Thinking>One <think>b</think>two", "One two", "a\n\nb"),
        ("So far. <think>OOM", "So far.", "OOM"),
        ("OOM?</think>A restart.", "A restart.", "OOM?"),
        ("<think>a</think>A restart.</think>", "A restart.", "a"),
        ("The log has `<think>` in it.", "The log has `<think>` in it.", ""),
    ],
)
def test_split(text, answer, thinking):
    assert split_thinking(text) == (answer, thinking)
