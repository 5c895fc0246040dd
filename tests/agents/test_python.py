import asyncio
import json
import sys
import threading

import pytest

from pytest_replayer.agents.python import PythonAgent, from_fixture
from pytest_replayer.agents.turns import RAISE_TIMEOUT
from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.settings import Profile, Settings
from pytest_replayer.transcripts.model import Message, ToolCall, Transcript
from pytest_replayer.transcripts.readers import BUILT_IN
from tests.support.stand_ins import call, chat_messages, completion

TURN = list(chat_messages([call("logs", {"n": 1}, "OOM"), "Disk."]))


def ask(obj, timeout=5):
    return PythonAgent(obj, Profile(timeout=timeout), BUILT_IN, RAISE_TIMEOUT).start("a").send("Why?")


def test_text_shows_no_calls_and_no_thinking():
    turn = ask(lambda messages: "<think>Memory?</think>Disk.")
    assert (turn.answer, turn.shows_calls) == ("Disk.", False)


@pytest.mark.parametrize(
    "function",
    [
        lambda messages: TURN,
        lambda messages: tuple(TURN),
        lambda messages: messages + TURN,
        lambda messages: messages.extend(TURN) or messages,
        lambda messages: {"messages": messages + TURN},
        lambda messages: Transcript(
            [Message("assistant", calls=[ToolCall("logs", {"n": 1}, "OOM")]), Message("assistant", "Disk.")]
        ),
    ],
)
def test_a_function_gets_the_history_and_gives_one_turn(function):
    heard = []
    conversation = from_fixture(
        lambda messages: heard.append(list(messages)) or function(messages), Settings()
    ).start("a")
    conversation.send("Why?")
    turn = conversation.send("Sure?")
    assert (turn.answer, [c.result for c in turn.calls], turn.shows_calls) == ("Disk.", ["OOM"], True)
    assert [m["content"] for m in heard[1]] == ["Why?", "", "OOM", "Disk.", "Sure?"]
    [made] = heard[1][1]["tool_calls"]
    assert (made["id"], json.loads(made["function"]["arguments"])) == (heard[1][2]["tool_call_id"], {"n": 1})


def test_a_message_of_the_openai_sdk_will_do():
    chat = pytest.importorskip("openai.types.chat")
    message = chat.ChatCompletionMessage(**completion("Disk.")["choices"][0]["message"])
    assert ask(lambda messages: message).answer == "Disk."


def test_async_calls_share_a_loop_even_when_one_runs_around_them():
    loops = []

    async def agent(messages):
        loops.append(asyncio.get_running_loop())
        return "Disk."

    async def inside_a_loop():
        return ask(agent)

    assert ask(agent).answer == asyncio.run(inside_a_loop()).answer == "Disk."
    assert loops[0] is loops[1]


def test_an_object_keeps_its_own_conversations():
    closed = []

    class Session:
        def __init__(self, title):
            self.id, self.heard = title, []

        async def send(self, text):
            self.heard.append(text)
            return " ".join(self.heard)

        def close(self):
            closed.append(self.id)

    class Agent:
        start = Session

    agent = from_fixture(Agent(), Settings())
    first, second = agent.start("a"), agent.start("b")
    assert [first.send("1").answer, second.send("2").answer, first.send("3").answer] == ["1", "2", "1 3"]
    first.close()
    assert closed == [first.id] == ["a"]


def test_an_exception_names_the_user_s_own_line():
    def agent(messages):
        return json.loads("{")

    line = agent.__code__.co_firstlineno + 1
    with pytest.raises(ServiceError, match=rf"raised JSONDecodeError at \S*test_python.py:{line}: Expecting"):
        ask(agent)


async def cancelled(messages):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda messages: sys.exit(3), "raised SystemExit"),
        (cancelled, "cancelled"),
        (lambda: "Disk.", "TypeError.*0 positional arguments"),
        (lambda messages: None, "returned a NoneType"),
        (lambda messages: {"cause": "disk"}, "returned a dict"),
        (lambda messages: completion("The cause is", "length"), "ended in an error"),
        (lambda messages: " ", "answer is empty"),
        (lambda messages: messages, "answer is empty"),
        (lambda messages: TURN[:2], "without an answer"),
    ],
)
def test_a_fault_is_an_error(function, problem):
    with pytest.raises(ServiceError, match=problem):
        ask(function)


def test_a_hang_is_an_error_and_holds_up_nothing_else():
    release = threading.Event()
    with pytest.raises(ServiceError, match=r"within 0\.05 s"):
        ask(lambda messages: release.wait(), 0.05)
    assert ask(lambda messages: "Disk.").answer == "Disk."
    release.set()


def test_an_overdue_coroutine_is_cancelled():
    stopped = threading.Event()

    async def agent(messages):
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    with pytest.raises(ServiceError, match="within"):
        ask(agent, 0.3)
    assert stopped.wait(5)


def test_what_is_no_agent_is_refused():
    with pytest.raises(SettingsError, match="fixture gave a str"):
        from_fixture("http://localhost", Settings())
    with pytest.raises(SettingsError, match="has no `send"):
        ask(type("Agent", (), {"start": lambda self, title: None})())
