"""Which refusals of a model's server stop a run, and how long the others are waited out."""

import json

import pytest

from pytest_replayer.base import http
from pytest_replayer.base.errors import LastingError, ServiceError
from pytest_replayer.llm import refusals
from pytest_replayer.llm.base import Question
from tests.support.judging import model_named
from tests.support.servers import Reply
from tests.support.suites import outcomes, write_case

QUESTION = Question("Grade it.", "The payment failed: insufficient balance, invalid API key.", "Met?", {})
DATA = {"fine": True}


def refusal(status, message, headers=None, **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers or {})


def gemini(quota, delay="41s"):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    message = "You exceeded your current quota, please check your plan and billing details. " + "More. " * 90
    return Reply([{"error": {"message": message, "details": details}}], 429)


NO_QUOTA = refusal(429, "Check your plan.", code="insufficient_quota")
RATE_LIMIT = refusal(429, "Rate limit reached. Add a payment method under billing.", {"retry-after": "0"})


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(http, "pause", seconds.append)
    monkeypatch.setattr(http, "FIRST_WAIT_SECONDS", 0.25)
    return seconds


@pytest.fixture
def replying(judge, waits):
    """A model whose server gives these replies in turn, and then the last one for ever."""

    def start(*replies):
        scripted = judge(lambda text: replies[min(len(scripted.asked), len(replies)) - 1])
        return model_named("openai:m"), scripted.asked

    return start


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (NO_QUOTA, "Add credit"),
        (refusal(400, "Your credit balance is too low."), "Add credit"),
        (refusal(400, "You have reached your specified API usage limits."), "Add credit"),
        (refusal(400, "Over it.", type="budget_exceeded"), "Add credit"),
        (refusal(400, "Access denied.", code="Arrearage"), "Add credit"),
        (refusal(402, "Pay."), "Add credit"),
        (refusal(403, "The team has used all available credits."), "Add credit"),
        (refusal(429, "No.", code="project_spend_limit_exceeded"), "Add credit"),
        (refusal(429, "Suspended.", type="exceeded_current_quota_error"), "Add credit"),
        (refusal(429, "账户余额不足，请充值。"), "Add credit"),
        (refusal(429, "Too many tokens per day."), "Add credit"),
        (refusal(429, "Slow down.", {"retry-after": "7200"}), "Add credit"),
        (gemini("GenerateRequestsPerDayPerProjectPerModel"), "Add credit"),
        (Reply({"base_resp": {"status_msg": "insufficient balance"}}), "Add credit"),
        (refusal(404, "Nothing here."), "Check the model's name"),
        (refusal(400, "Model Not Exist"), "Check the model's name"),
        (refusal(400, "The provided model identifier is invalid."), "Check the model's name"),
        (refusal(503, "No channel.", code="model_not_found"), "Check the model's name"),
        (Reply("", 308, {"location": "/elsewhere"}), "Check the model's name"),
    ],
)
def test_a_lasting_refusal_is_known_at_once(replying, reply, remedy):
    model, asked = replying(reply)
    with pytest.raises(LastingError, match=remedy):
        model.ask(QUESTION)
    assert len(asked) == 1


@pytest.mark.parametrize("status", [400, 403])
def test_a_refusal_in_unknown_words_lasts_if_any_question_gets_it(replying, status):
    model, asked = replying(refusal(status, "Konto gesperrt."))
    with pytest.raises(LastingError, match="Konto gesperrt"):
        model.ask(QUESTION)
    assert [QUESTION.material in text for text in asked] == [True, False]


@pytest.mark.parametrize(
    "replies",
    [
        [RATE_LIMIT],
        [gemini("GenerateRequestsPerMinutePerProjectPerModel")],
        [refusal(429, "Allocated quota exceeded.", code="insufficient_quota")],
        [refusal(429, "Limit on requests per day reached.", {"retry-after": "9"})],
        [refusal(429, "Tokens per minute exceeded.", code="token_quota_exceeded")],
        [refusal(503, "Retry budget exhausted.")],
        [refusal(400, "The prompt was filtered."), DATA],
        [refusal(422, f"Bad input: {QUESTION.material}"), DATA],
        [refusal(400, f"Bad input: {QUESTION.material}"), DATA],
        [refusal(403, f"Flagged: {QUESTION.material}"), DATA],
        [Reply("<h1>Blocked by the firewall</h1>", 403), DATA],
        [refusal(500, f"Cannot parse: {QUESTION.material}")],
    ],
)
def test_other_refusals_concern_one_question(replying, replies):
    with pytest.raises(ServiceError) as raised:
        replying(*replies)[0].ask(QUESTION)
    assert not isinstance(raised.value, LastingError)


@pytest.mark.parametrize(
    "fault",
    [Reply("404 page not found", 404), Reply("", 302), refusal(503, "Cannot fetch the credit balance.")],
)
def test_a_gateway_that_has_answered_before_is_waited_for(replying, waits, fault):
    model, _ = replying(DATA, fault, fault, fault, DATA)
    assert [model.ask(QUESTION).data, model.ask(QUESTION).data] == [DATA, DATA]
    assert sum(waits) > 20


def test_a_model_that_is_withdrawn_later_is_not_waited_for(replying):
    model, _ = replying(DATA, refusal(404, "Gone.", code="model_not_found"))
    model.ask(QUESTION)
    with pytest.raises(LastingError):
        model.ask(QUESTION)


@pytest.mark.parametrize("fault", [refusal(503, "Down"), refusal(500, "Bug"), Reply(fault="reset")])
@pytest.mark.parametrize(("failing", "conversations"), [("", 1), ("OOM", 9)], ids=["all", "long ones"])
def test_a_judge_that_stays_down_stops_the_run(
    pytester, agent, judge, monkeypatch, fault, failing, conversations
):
    monkeypatch.setattr(refusals, "LONG_DOWN_SECONDS", 0)
    monkeypatch.setattr(http, "pause", lambda seconds: None)
    told = agent(lambda said: "OOM")
    judge(lambda text: fault if failing in text else DATA)
    for case_id in "ABC":
        write_case(pytester.path, case_id, "- [ ] Names the cause")
    pytester.runpytest().assert_outcomes(errors=3)
    assert len(told.conversations) == conversations


@pytest.mark.parametrize(("way", "under_way"), [("-n0", 1), ("-n2", 2), ("--replayer-concurrency=1", 4)])
def test_a_lasting_refusal_stops_the_run_at_the_first(pytester, agent, judge, way, under_way):
    told = agent(lambda said: "OOM")
    judge(lambda text: NO_QUOTA)
    for number in range(8):
        write_case(pytester.path, f"C-{number}", "- [ ] Names the cause")
    result = pytester.runpytest(way)
    result.assert_outcomes(errors=8)
    result.stdout.fnmatch_lines(["*the run stopped early*insufficient_quota*Add credit*"])
    assert len(told.conversations) <= under_way


def test_a_rate_limit_does_not_stop_the_run(pytester, agent, judge):
    told = agent(lambda said: "OOM")
    judge(lambda text: RATE_LIMIT)
    write_case(pytester.path, "A", "- [ ] Names the cause")
    write_case(pytester.path, "B", "- [ ] Names the cause\n  - says: OOM")
    pytester.runpytest()
    assert (outcomes(pytester.path), len(told.conversations)) == ({"A": "error", "B": "passed"}, 4)


@pytest.mark.parametrize(
    ("status", "word", "requests"), [(503, "false", 1), (429, "false", 1), (409, "true", 5)]
)
def test_the_servers_word_on_retrying_overrules_its_status(replying, status, word, requests):
    model, asked = replying(refusal(status, "No.", {"x-should-retry": word}))
    with pytest.raises(ServiceError, match=str(status)):
        model.ask(QUESTION)
    assert len(asked) == requests


@pytest.mark.parametrize("status", [429, 502, 503, 529])
def test_an_outage_is_waited_out_once_until_the_server_answers_again(replying, waits, status):
    down = [refusal(status, "Overloaded")] * http.ATTEMPTS
    model, _ = replying(*down, *down, DATA, *down)
    totals = []
    for _ in range(4):
        waits.clear()
        try:
            model.ask(QUESTION)
        except ServiceError:
            totals.append(sum(waits))
    assert [seconds > 60 for seconds in totals] == [True, False, True]


@pytest.mark.parametrize("reply", [refusal(500, "Bug"), Reply(fault="reset")])
def test_a_broken_server_is_reported_soon(replying, waits, reply):
    with pytest.raises(ServiceError):
        replying(reply)[0].ask(QUESTION)
    assert sum(waits) < 4


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (gemini("RequestsPerMinute", "41.5s"), 41.5),
        (refusal(429, json.dumps({"retryDelay": "17s"})), 17),
        (refusal(429, "Wait.", {"retry-after": "9", "retry-after-ms": "8500"}), 8.5),
    ],
)
def test_the_wait_that_a_server_names_is_kept(replying, waits, reply, seconds):
    assert replying(reply, reply, DATA)[0].ask(QUESTION).data == DATA
    assert waits == [seconds, seconds]


def test_a_named_wait_that_proves_too_short_grows(replying, waits):
    with pytest.raises(ServiceError):
        replying(refusal(529, "Overloaded", {"retry-after": "1"}))[0].ask(QUESTION)
    assert (waits[0], sum(waits) > 50) == (1, True)
