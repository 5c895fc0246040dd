"""What goes over the wire, and where."""

import json
import re
from dataclasses import replace

import pytest

from pytest_replayer.base.errors import ServiceError, SettingsError
from pytest_replayer.judging.judge import SCHEMA
from pytest_replayer.llm.base import Question
from pytest_replayer.transcripts.model import Usage
from tests.support.judging import model_named
from tests.support.servers import Reply
from tests.support.stand_ins import completion

QUESTION = Question(
    "Grade it.", "<transcript>\n<user>\nWhy?\n</user>\n<user>\nSure?\n</user>", "Met?", SCHEMA
)
DATA = {"verdict": "met"}
TEXT = json.dumps(DATA)


def message(text=TEXT, stop="end_turn", **fields):
    thinking = {"type": "thinking", "thinking": '{"verdict": "not_met"}', "signature": "s"}
    return {"content": [thinking, {"type": "text", "text": text}], "stop_reason": stop, **fields}


@pytest.fixture
def connect(serve, monkeypatch):
    def start(kind, handler):
        server = serve(handler if callable(handler) else lambda request: handler)
        monkeypatch.setenv(f"{kind.upper()}_BASE_URL", server.url + "/v1")
        return model_named(f"{kind}:llama3:8b"), server.requests

    return start


def assert_fits(body, params):
    """Validation drops unknown keys at any depth, so what comes back must be all that went in."""

    def whole(value):
        if isinstance(value, dict):
            return {key: whole(item) for key, item in value.items()}
        return value if isinstance(value, str | int) else [whole(item) for item in value]

    adapter = pytest.importorskip("pydantic").TypeAdapter(params)
    assert whole(adapter.validate_python(body)) == body


def test_the_openai_exchange_fits_the_official_types(connect, monkeypatch):
    chat = pytest.importorskip("openai.types.chat")
    usage = {"prompt_tokens": 90, "completion_tokens": 9, "total_tokens": 99}
    reply = completion(TEXT) | {"id": "c", "created": 1, "model": "m", "object": "chat.completion"}
    reply["usage"] = usage | {"prompt_tokens_details": {"cached_tokens": 64}}
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-1\n")
    model, requests = connect("openai", chat.ChatCompletion.model_validate(reply).model_dump())
    answer = model.ask(QUESTION)
    assert (answer.data, answer.usage) == (DATA, Usage(1, 90, 9, 64))
    (sent,) = requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", "Bearer dummy-key-1")
    assert list(sent.json) == ["model", "response_format", "messages"]  # nothing that a model may refuse
    assert sent.json["model"] == "llama3:8b"
    assert json.dumps(QUESTION.schema, separators=(",", ":")) in sent.json["messages"][0]["content"]
    assert_fits(sent.json, chat.completion_create_params.CompletionCreateParamsNonStreaming)


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_judges_cost_is_what_its_service_reports(connect, kind):
    body = completion(TEXT) if kind == "openai" else message()
    replies = [
        Reply(body | {"usage": {"output_tokens": 9, "cost": 0.25}}),
        Reply(body | {"usage": {"output_tokens": 9}}, headers={"x-litellm-response-cost": "0.5"}),
        Reply(
            body | {"usage": {"output_tokens": "many", "cost": -1}},
            headers={"x-litellm-response-cost": "None"},
        ),
    ]
    model, _ = connect(kind, lambda request: replies.pop(0))
    spent = [model.ask(QUESTION).usage for _ in range(3)]
    assert spent == [Usage(1, 0, 9, 0, 0.25), Usage(1, 0, 9, 0, 0.5), Usage(1)]


def test_the_anthropic_exchange_fits_the_official_types(connect, monkeypatch):
    types = pytest.importorskip("anthropic.types")
    params = pytest.importorskip("anthropic.types.message_create_params")
    usage = {"input_tokens": 6, "output_tokens": 9, "cache_read_input_tokens": 64}
    usage["cache_creation_input_tokens"] = 20
    reply = message(id="m", model="m", role="assistant", type="message", usage=usage)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-1")
    model, requests = connect("anthropic", types.Message.model_validate(reply).model_dump())
    answer = model.ask(QUESTION)
    assert (answer.data, answer.usage) == (DATA, Usage(1, 90, 9, 64))
    (sent,) = requests
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", "dummy-key-1")
    assert list(sent.json) == ["model", "output_config", "max_tokens", "system", "messages"]
    blocks = sent.json["messages"][0]["content"]
    assert ["cache_control" in block for block in blocks] == [False, False, True, False]
    assert "".join(block["text"] for block in blocks) == QUESTION.material + QUESTION.ask
    assert_fits(sent.json, params.MessageCreateParamsNonStreaming)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (message(stop="max_tokens"), "cut off"),
        (message(stop="refusal", content=[], stop_details={"category": "cyber"}), "refused to answer: cyber"),
        (message(stop="model_context_window_exceeded"), "context window"),
        (message(stop="schema_enforcement_failed"), "schema_enforcement_failed"),
        (message(""), "empty"),
        (Reply({"error": {"message": "prompt is too long: 210000 tokens"}}, 400), "context window"),
    ],
)
def test_an_anthropic_fault_names_its_cause(connect, reply, cause):
    with pytest.raises(ServiceError, match=cause):
        connect("anthropic", reply)[0].ask(QUESTION)


@pytest.mark.parametrize(
    ("kind", "field", "reply"),
    [("openai", "response_format", completion(TEXT)), ("anthropic", "output_config", message())],
)
def test_a_server_without_schemas_is_asked_without_one(connect, kind, field, reply):
    refusal = Reply({"error": f"{field} is not supported"}, 400)
    model, requests = connect(kind, lambda request: refusal if field in request.json else reply)
    assert model.ask(QUESTION).data == model.ask(QUESTION).data == DATA
    assert len(requests) == 3


def test_bedrocks_token_alone_invokes_the_model(serve, monkeypatch):
    server = serve(lambda request: message())
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token-1")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
    assert model_named("anthropic:arn:profile/us.claude-v1:0").ask(QUESTION).data == DATA
    (sent,) = server.requests
    assert sent.path == "/model/arn:profile%2Fus.claude-v1:0/invoke"
    assert sent.headers["authorization"] == "Bearer dummy-token-1"
    assert (sent.json["anthropic_version"], "model" in sent.json) == ("bedrock-2023-05-31", False)


# These models are only opened: nothing is sent to the addresses.
@pytest.mark.parametrize(
    ("kind", "url", "gets_it"),
    [
        ("anthropic", "", True),
        ("anthropic", "https://bedrock-mantle.us-east-1.api.aws/anthropic", True),
        ("anthropic", "http://localhost:4000", True),
        ("anthropic", "https://gateway.invalid", False),
        ("openai", "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1", True),
        ("openai", "https://bedrock-runtime.eu-west-1.amazonaws.com.invalid/v1", False),
        ("openai", "https://bedrock-runtime.s3.amazonaws.com/v1", False),
    ],
)
def test_bedrocks_token_is_for_bedrock(monkeypatch, kind, url, gets_it):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token-1")
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    monkeypatch.setenv(f"{kind.upper()}_BASE_URL", url)
    endpoint = model_named(f"{kind}:m").endpoint
    assert ("Bearer dummy-token-1" in endpoint._headers.values()) == gets_it
    assert url or endpoint.origin == "https://bedrock-runtime.us-west-2.amazonaws.com:443"


@pytest.mark.parametrize(
    ("spec", "variables", "remedy"),
    [
        ("openai:m", {}, "Set OPENAI_API_KEY"),
        (
            "openai:m",
            {"OPENAI_BASE_URL": "https://api.openai.com/v1", "OPENAI_API_KEY": " "},
            "OPENAI_API_KEY",
        ),
        ("Anthropic: m", {}, "Set ANTHROPIC_API_KEY"),
        ("anthropic:m", {"AWS_BEARER_TOKEN_BEDROCK": "dummy-token-1"}, "Set AWS_REGION"),
        ("openai:m", {"OPENAI_BASE_URL": "localhost:11434"}, "is not an address"),
        ("openai", {}, "Write openai:MODEL"),
        ("antropic:m", {}, "Did you mean `anthropic`"),
    ],
)
def test_wrong_settings_fail_when_the_model_is_opened(monkeypatch, spec, variables, remedy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=remedy):
        model_named(spec)


def words(number):
    return Question("Grade it.", "word " * number, "Met?", {})


def counting(report, **fields):
    """A server whose token count is `report(words in the request)`."""

    def handler(request):
        size = len(re.findall("word|end", request.body.decode()))
        return completion(TEXT) | {"usage": {"prompt_tokens": report(size + 20)}, **fields}

    return handler


@pytest.mark.parametrize(
    ("size", "report"),
    [
        (4_100, lambda size: min(size, 4096)),
        (4_100, lambda size: size if size <= 4096 else 2050),
        (50_000, lambda size: min(size, 10_000)),
    ],
)
def test_a_silent_cut_is_an_error(connect, size, report):
    with pytest.raises(ServiceError, match="dropped the rest"):
        connect("openai", counting(report))[0].ask(words(size))


@pytest.mark.parametrize(
    ("size", "report", "requests"),
    [
        (50_000, lambda size: None, 2),
        (50_000, lambda size: 10, 2),
        (50_000, lambda size: 1024, 2),
        (50_000, lambda size: 4096, 4),  # made up, and found out once
        (50_000, lambda size: size, 2),
        (4_076, lambda size: size, 4),  # round by chance
    ],
)
def test_odd_counts_are_not_taken_for_a_cut(connect, size, report, requests):
    model, sent = connect("openai", counting(report))
    assert model.ask(words(size)).data == model.ask(words(size)).data == DATA
    assert len(sent) == requests


def ollama(native):
    compatible = counting(lambda size: min(size, 3_000), system_fingerprint="fp_ollama")
    return lambda request: native if request.path == "/api/chat" else compatible(request)


def test_ollama_is_asked_where_it_can_be_told_not_to_cut(connect):
    model, sent = connect(
        "openai", ollama({"message": {"content": '{"whole": true}'}, "done_reason": "stop"})
    )
    assert model.ask(words(5)).data == model.ask(words(5)).data == {"whole": True}
    assert [request.path for request in sent] == ["/v1/chat/completions", "/api/chat", "/api/chat"]
    assert sent[1].json["truncate"] is sent[1].json["shift"] is False


def test_ollamas_reply_to_a_cut_prompt_is_not_used(connect):
    model, _ = connect("openai", ollama(Reply({"error": "the input length exceeds the context length"}, 400)))
    with pytest.raises(ServiceError, match="OLLAMA_CONTEXT_LENGTH"):
        model.ask(words(3_100))


def test_ollama_behind_a_gateway_is_watched_by_its_counts(connect):
    model, _ = connect("openai", ollama(Reply("not found", 404)))
    assert model.ask(words(5)).data == DATA
    with pytest.raises(ServiceError, match="dropped the rest"):
        model.ask(words(9_000))


@pytest.mark.parametrize(
    ("report", "whole"),
    [
        (lambda size: size + 100, True),
        (lambda size: None, False),
        (lambda size: 10, False),
        (lambda size: 4096, False),  # made up
        (lambda size: 10**9, False),
        (lambda size: min(size, 4_500), False),  # too slight a cut to be called one
    ],
)
def test_only_a_count_that_fits_the_prompt_shows_that_it_was_read(connect, report, whole):
    model, _ = connect("openai", counting(report))
    assert model.ask(words(5_000)).read_whole is model.ask(words(5_000)).read_whole is whole


def test_a_server_that_refuses_to_cut_has_read_the_prompt(connect, serve, monkeypatch):
    assert connect("openai", ollama({"message": {"content": TEXT}}))[0].ask(words(5)).read_whole
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token-1")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", serve(lambda request: message()).url)
    assert model_named("anthropic:m").ask(QUESTION).read_whole


def test_a_models_address_holds_no_secret(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://me:pw@Gateway.invalid/v1/?api-version=2&api-key=k")
    assert model_named("openai:m").address == "https://gateway.invalid:443/v1?api-version=2"


@pytest.fixture
def named(serve, monkeypatch):
    def start(name, handler=lambda request: completion(TEXT)):
        server = serve(handler)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        return model_named(f"openai:{name}"), server.requests

    return start


@pytest.mark.parametrize("name", ["gpt-5.6", "openai/gpt-5.10-mini", "openai.gpt-6"])
def test_later_gpt_models_get_breakpoints_where_questions_part(named, name):
    params = pytest.importorskip("openai.types.chat.completion_create_params")
    model, sent = named(name)
    model.ask(QUESTION)
    model.ask(replace(QUESTION, material=QUESTION.material + "\n<user>\nAgain?" * 5, ask="And now?"))
    first, later = (request.json for request in sent)
    parts = [part for message in first["messages"] for part in message["content"]]
    assert ["prompt_cache_breakpoint" in part for part in parts] == [True, True, True, True, False]
    assert "".join(part["text"] for part in parts[1:]) == f"{QUESTION.material}\n\n{QUESTION.ask}"
    assert first["prompt_cache_options"] == {"mode": "explicit"}
    assert first["prompt_cache_key"] == later["prompt_cache_key"]
    assert sent[1].body.count(b"prompt_cache_breakpoint") == 4
    assert_fits(first, params.CompletionCreateParamsNonStreaming)


@pytest.mark.parametrize("name", ["gpt-5.5", "gpt-5", "gpt-4o", "gpt-35-turbo", "gpt-oss:20b", "qwen3"])
def test_other_models_get_one_text_with_the_shared_part_first(named, name):
    model, sent = named(name)
    model.ask(QUESTION)
    assert b"prompt_cache" not in sent[0].body
    assert sent[0].json["messages"][1]["content"] == f"{QUESTION.material}\n\n{QUESTION.ask}"


def test_the_model_behind_an_alias_is_known_by_its_reply(named):
    model, sent = named("grader", lambda request: completion(TEXT) | {"model": "gpt-5.6-2026-07-09"})
    assert model.ask(QUESTION).data == model.ask(QUESTION).data == DATA
    assert [b"prompt_cache" in request.body for request in sent] == [False, True]


def test_a_server_that_refuses_breakpoints_is_asked_without_them(named):
    refusal = Reply({"error": "content must be a string"}, 400)
    model, sent = named("gpt-6", lambda r: refusal if b"prompt_cache" in r.body else completion(TEXT))
    assert model.ask(QUESTION).data == model.ask(QUESTION).data == DATA
    assert len(sent) == 3
