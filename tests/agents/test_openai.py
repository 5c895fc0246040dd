import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_replayer.agents.connect import connect
from pytest_replayer.agents.openai_stream import assemble
from pytest_replayer.base.errors import ServiceError
from pytest_replayer.transcripts.model import Usage
from tests.support.servers import Reply
from tests.support.stand_ins import completion

USAGE = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 2}}


def delta(reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": reason}]}


def piece(name=None, arguments=None, **keys):
    return delta(tool_calls=[{**keys, "function": {"name": name, "arguments": arguments}}])


def stream(*chunks):
    return "".join(
        f"data: {c if isinstance(c, str) else json.dumps(c, ensure_ascii=False)}\n\n" for c in chunks
    )


@pytest.fixture
def ask(serve, agent_at):
    return lambda reply, toml="": (
        agent_at(serve(lambda request: reply).url, f'kind = "openai"\n{toml}').start("a").send("Why?")
    )


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_it_needs_no_profile_and_keeps_the_history(serve, settings_from, path):
    server = serve(lambda request: {**completion("<think>Hm.</think>Disk."), "usage": USAGE})
    agent = connect(settings_from(agent=f"openai:{server.url}{path}")).adapter
    conversation = agent.start("a")
    turn = conversation.send("Why?")
    conversation.send("Sure?")
    agent.start("a").send("Why?")
    assert (turn.answer, turn.messages[0].thinking, turn.shows_calls) == ("Disk.", "Hm.", False)
    assert turn.usage == Usage(1, 9, 4, 2)
    assert {request.path for request in server.requests} == {"/v1/chat/completions"}
    first, second, other = (request.json for request in server.requests)
    assert first == other == {"model": "default", "messages": [{"role": "user", "content": "Why?"}]}
    assert [message["content"] for message in second["messages"]] == ["Why?", "Disk.", "Sure?"]


@pytest.mark.parametrize("streamed", [False, True])
def test_our_requests_fit_the_official_types(serve, agent_at, streamed):
    params = pytest.importorskip("openai.types.chat.completion_create_params")
    from pydantic import TypeAdapter

    server = serve(lambda request: completion("Disk."))
    toml = f'kind = "openai"\nmodel = "sre"\nstream = {json.dumps(streamed)}\n'
    toml += 'body = {user = "ci", messages = [{role = "system", content = "Be brief."}]}'
    conversation = agent_at(server.url, toml).start("a")
    conversation.send("Why?")
    conversation.send("Sure?")
    sent = server.requests[1].json
    official = TypeAdapter(
        params.CompletionCreateParamsStreaming if streamed else params.CompletionCreateParamsNonStreaming
    )
    checked = official.validate_python(sent)
    # Unknown keys are dropped, and the messages are checked only as they are read.
    assert {**checked, "messages": list(checked["messages"])} == sent
    assert [message["role"] for message in sent["messages"]] == ["system", "user", "assistant", "user"]


def test_a_stream_is_put_together(ask):
    body = ": keep-alive\n\n" + stream(
        {"choices": []},
        delta(role="assistant", content=None, reasoning_content="Hm."),
        delta(content="磁盘\u2028"),
        delta("stop", content="full."),
        {"choices": [], "usage": USAGE},
    )
    turn = ask(body.replace("\n", "\r\n"), "stream = true")
    assert (turn.answer, turn.messages[0].thinking, turn.usage) == (
        "磁盘\u2028full.",
        "Hm.",
        Usage(1, 9, 4, 2),
    )


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(
            [
                piece("logs", "", index=0, id="a"),
                piece("logs", '{"n": 2}', index=1, id="b"),
                piece(arguments='{"n":', index=0),
                piece(arguments="1}", index=0),
            ],
            id="interleaved",
        ),
        pytest.param(
            [piece("logs", '{"n":', id="a"), piece(arguments="1}"), piece("logs", '{"n": 2}', id="b")],
            id="no index",
        ),
        pytest.param(
            [piece("logs", '{"n": 1}', index=0, id="a"), piece("logs", '{"n": 2}', index=0, id="b")],
            id="always index 0",
        ),
        pytest.param(
            [piece("logs", '{"n":'), piece("logs", "1}"), piece("logs", '{"n": 2}')],
            id="a repeated name alone",
        ),
    ],
)
def test_calls_that_the_server_ran_are_shown(ask, pieces):
    turn = ask(
        stream(delta(content="Looking."), *pieces, delta("tool_calls"), delta(content="Disk."), "[DONE]")
    )
    assert [(call.name, call.arguments) for call in turn.calls] == [("logs", {"n": 1}), ("logs", {"n": 2})]
    assert (turn.answer, turn.shows_calls) == ("Disk.", True)


def test_streamed_tool_output_is_not_the_agent_s_words(ask):
    output = delta(role="tool", tool_call_id="a", content="OOM")
    turn = ask(stream(piece("logs", "{}", id="a"), output, delta("stop", content="Disk.")))
    assert (turn.calls[0].result, turn.answer) == ("OOM", "Disk.")


def test_a_plain_reply_may_list_its_calls(ask):
    made = {"id": "a", "type": "function", "function": {"name": "logs", "arguments": "{}"}}
    turn = ask(completion("Disk.", tool_calls=[made]))
    assert (turn.calls[0].name, turn.answer, turn.shows_calls) == ("logs", "Disk.", True)
    assert ask(completion("Disk."), "shows_calls = true").shows_calls


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (completion("The cause is", "length"), "cut off at its token limit"),
        (completion(None, "content_filter"), "content filter"),
        (completion("Let me look.", "tool_calls"), "must run its own tools"),
        (completion(None, refusal="I cannot help."), "refused: I cannot help"),
        (completion(None), "answer is empty"),
        (completion("", reasoning_content="Disk."), "only thinking"),
        ({"error": {"message": "overloaded"}}, "reports an error.*overloaded"),
        ({"choices": []}, "not a chat completion"),
        ([1], "not a chat completion"),
        ("<html>Sign in</html>", "not a chat completion: <html>"),
        (stream(delta(content="The cause is")), "stream was cut off"),
        (stream(delta(content="The cause is"))[:-9], "stream was cut off"),
        (stream(delta("stop", content="Step 1."), delta(content="The cause is")), "stream was cut off"),
        (stream(delta("length", content="The cause is"), "[DONE]"), "token limit"),
        (stream(delta(refusal="I can"), delta("stop", refusal="not.")), "refused: I cannot"),
        (stream(delta(content="The"), {"error": "overloaded"}, "[DONE]"), "in its stream: overloaded"),
        (stream(delta(content="Looking."), piece("logs", "{}"), "[DONE]"), "without an answer"),
        (Reply({"error": "no such model"}, 404), "Name the `model` in a profile"),
        (Reply("oops", 500), "500"),
        (Reply(fault="reset"), "broke"),
    ],
)
def test_a_broken_reply_is_named_and_not_asked_for_again(serve, agent_at, reply, problem):
    server = serve(lambda request: reply)
    with pytest.raises(ServiceError, match=problem):
        agent_at(server.url, 'kind = "openai"').start("a").send("Why?")
    assert len(server.requests) == 1


@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_text_survives_being_streamed(pieces, line_end):
    body = stream(*(delta(content=text) for text in pieces), "[DONE]").replace("\n", line_end)
    [message], _, _ = assemble(body)
    assert message["content"] == "".join(pieces)
