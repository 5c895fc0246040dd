import json
import re

import pytest

from pytest_replayer.checks.says import Says
from pytest_replayer.judging.code import CodeJudge
from pytest_replayer.judging.quotes import Quotable
from pytest_replayer.transcripts.model import Message, Transcript

PROMPTS = {
    "hotspot": 'Latency rose, at 09:12.\nFind out whether it is a "hotspot" or not.',
    "热点": "集群 7 的延迟升高，可能是热点。\n请排查原因。",
}
ECHOES = {
    "quoted": lambda said: "You said:\n" + re.sub("(?m)^", "> ", said),
    "json": lambda said: json.dumps([said], ensure_ascii=False),
    "capitals": str.upper,
    "no punctuation": lambda said: re.sub("[.,，。]", "", said),
    "listed": lambda said: re.sub("[,，]", "\n* ", said),
    "twice": lambda said: f"{said}\n{said.upper()}",
}


def talk(prompt, answer):
    return Transcript([Message("user", prompt), Message("assistant", answer)])


def says(value, transcript):
    return CodeJudge(transcript).decide(Says(value)).status == "met"


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
@pytest.mark.parametrize("word", PROMPTS, ids=["english", "chinese"])
def test_a_retyped_repeat_is_not_the_agents_own(word, echo):
    answer = echo(PROMPTS[word])
    transcript = talk(PROMPTS[word], answer)
    assert not says(word, transcript)
    assert not Quotable(transcript).holds(word)
    assert not Quotable(transcript).holds(answer)


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("TiKV latency is high.", "TiKV latency is high because of GC."),
        ("Why is TiKV slow?", "**Why is TiKV slow?** A long GC run filled its disk queue."),
        ("Which is to blame?\nThe nightly GC run\nThe backup", "The nightly GC run"),
    ],
)
def test_an_answer_may_take_up_the_question(prompt, answer):
    assert says("GC", talk(prompt, answer))
    assert Quotable(talk(prompt, answer)).holds(answer)


def test_a_repeat_is_known_in_a_long_conversation_too():
    asked = [f"Could hotspot{number} be to blame here?" for number in range(100)]
    turns = [message for said in asked for message in talk(said, "No.").messages]
    transcript = Transcript([*turns, Message("assistant", f"{asked[70].upper()}\nI suspect hotspot3.")])
    assert (says("hotspot70", transcript), says("hotspot3", transcript)) == (False, True)
