import itertools
import threading
from types import SimpleNamespace

import pytest

from pytest_replayer.agents import polling, workspace
from pytest_replayer.base.errors import AuthError, ServiceError, SettingsError
from tests.support.servers import Reply
from tests.support.stand_ins import ScriptedAgent, call, chat_messages

ASKED = {"role": "user", "content": "Why?"}
LOOKED = list(chat_messages([call("logs")]))


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(workspace, "GRACE_SECONDS", 0.2)


def said(text):
    return {"role": "assistant", "content": text}


def state(status, *messages, **more):
    return {"status": status, "messages": list(messages), **more}


@pytest.fixture
def showing(serve, agent_at):
    """A conversation whose workspace shows these states in turn, and then the last one for ever."""

    def start(*states, toml="", post=None):
        views = itertools.chain(states, itertools.repeat(states[-1]))

        def handler(request):
            if request.method == "GET":
                return next(views)
            return post if post and "messages" in request.path else {"id": 7}

        server = serve(handler)
        conversation = agent_at(server.url, toml).start("case")
        conversation.server = server
        return conversation

    return start


def messages_sent(server):
    return [r.json["content"] for r in server.requests if r.method == "POST" and "messages" in r.path]


def test_an_instant_agent_costs_three_requests_and_no_sleep(serve, agent_at, monkeypatch):
    server = serve(ScriptedAgent(lambda said: ["Looking.", call("logs", {"n": 1}, "OOM"), "It ran out."]))
    monkeypatch.setattr(polling.time, "sleep", pytest.fail)
    turn = agent_at(server.url).start("GH-1").send("Why?")
    assert [(r.method, r.path) for r in server.requests] == [
        ("POST", "/api/workspaces"),
        ("POST", "/api/workspaces/ws-1/messages"),
        ("GET", "/api/workspaces/ws-1/messages"),
    ]
    assert server.requests[0].json == {"title": "GH-1"}
    assert (turn.answer, turn.prompt, turn.shows_calls) == ("It ran out.", "", True)
    assert [(c.name, c.arguments, c.result) for c in turn.calls] == [("logs", {"n": 1}, "OOM")]


def test_the_pause_grows_with_the_wait(monkeypatch):
    clock = SimpleNamespace(now=0.001)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(polling, "time", clock)
    looks = list(itertools.takewhile(lambda waited: waited < 1800, polling.polls(0)))
    assert all(b - a <= min(0.0301 * max(a, 1), 2.001) for a, b in itertools.pairwise(looks))
    assert sum(look < 1 for look in looks) < 40
    assert len(looks) < 1100


def test_each_turn_is_given_alone_and_conversations_stay_apart(serve, agent_at):
    agent = agent_at(serve(ScriptedAgent(lambda said: f"heard {len(said)}")).url)
    first, second = agent.start("a"), agent.start("b")
    turns_ = [each.send("Why?") for each in (first, first, second, first)]
    assert [[m.text for m in turn.messages] for turn in turns_] == [[f"heard {n}"] for n in (1, 2, 1, 3)]


def test_case_text_is_never_a_template(serve, agent_at):
    text = '{id} {title} {content} {{ $labels.pod }} ${HOME} %s \\1 "\n---\n集群'
    server = serve(ScriptedAgent(lambda said: "ok"))
    agent_at(server.url, 'api.send.body = {content = "{content}", note = ["{title}!"]}').start(
        "{content}"
    ).send(text)
    assert server.requests[1].json == {"content": text, "note": ["{content}!"]}


@pytest.mark.parametrize(
    "early",
    [
        pytest.param(state("idle"), id="not listed yet"),
        pytest.param(state("idle", said("Hello! Ask me.")), id="a greeting"),
        pytest.param(state("idle", {"role": "user", "content": "Example"}, said("Sample")), id="an example"),
        pytest.param(state("idle", ASKED), id="not begun"),
        pytest.param(state("running", ASKED, said("Let me see.")), id="narration"),
        pytest.param(state("idle", ASKED, {**LOOKED[0], "content": "Let me see."}, LOOKED[1]), id="mid-call"),
        pytest.param(state("queued"), id="a status of their own"),
        pytest.param(Reply(fault="reset"), id="a failed read"),
    ],
)
def test_the_turn_is_not_over_early(showing, early):
    assert showing(early, state("Idle", ASKED, *LOOKED, said("Disk."))).send("Why?").answer == "Disk."


def test_an_earlier_answer_is_not_the_answer_to_the_same_words(showing):
    first = [ASKED, said("One.")]
    conversation = showing(
        state("idle", *first), state("idle", *first), state("idle", *first, ASKED, said("Two."))
    )
    assert [conversation.send("Why?").answer for _ in range(2)] == ["One.", "Two."]


@pytest.mark.parametrize("stored", ["Context: prod\n\nWhy?\n", "[masked]"])
def test_a_server_may_reword_our_message(showing, stored):
    assert (
        showing(state("idle", {"role": "user", "content": stored}, said("Disk."))).send("Why?").answer
        == "Disk."
    )


def test_what_the_harness_says_as_the_user_stays_in_the_turn(showing):
    nudge = {"role": "user", "content": "Continue."}
    turn = showing(state("idle", ASKED, *LOOKED, nudge, said("Disk."))).send("Why?")
    assert [m.role for m in turn.messages] == ["assistant", "system", "assistant"]


@pytest.mark.parametrize(
    ("states", "problem"),
    [
        ([state("running"), state("idle", ASKED)], "answer is empty"),
        ([state("idle", ASKED, said(""))], "answer is empty"),
        ([state("idle", ASKED, *LOOKED)], "after calling `logs`, without an answer"),
        ([state("idle", ASKED, said("<think>Disk.</think>"))], "only thinking"),
        ([state("running"), state("idle")], "our message is not among"),
        ([state("error", ASKED, error="model quota spent")], "status `error`: model quota spent"),
        ([state("error", ASKED, said("The model is down."))], "status `error`: The model is down"),
        ([state("completed", ASKED, said("Disk."))], r"`completed`.*`api\.idle`"),
        ([{"state": "idle"}], r"`api\.status`.*finds nothing"),
        ([state("running"), {"status": "idle", "items": []}], r"`api\.messages`.*finds nothing"),
        ([{"status": "idle", "messages": "Disk."}], r"`api\.messages`.*set `api\.answer`"),
    ],
)
def test_a_turn_without_an_answer_is_an_error_that_says_why(showing, states, problem):
    with pytest.raises(ServiceError, match=problem):
        showing(*states, toml="timeout = 5").send("Why?")


def test_a_message_may_queue_for_longer_than_the_grace_but_not_for_ever(showing, monkeypatch):
    monkeypatch.setattr(workspace, "GRACE_SECONDS", 0)
    assert showing(*[state("idle", ASKED)] * 4, state("idle", ASKED, said("Disk."))).send("Why?").answer
    monkeypatch.setattr(workspace, "START_SECONDS", 0.05)
    with pytest.raises(ServiceError, match="answer is empty"):
        showing(state("idle", ASKED)).send("Why?")


def test_a_hang_times_out(showing):
    with pytest.raises(ServiceError, match=r"within 0\.2 s \(workspace 7 is `running`\)"):
        showing(state("running", ASKED), toml="timeout = 0.2").send("Why?")


@pytest.mark.parametrize("fault", [Reply(fault="reset"), Reply({"a": 1}, fault="half"), Reply("", 502)])
def test_after_an_ambiguous_failure_the_workspace_decides(showing, fault):
    arrived = showing(state("idle"), state("idle", ASKED, said("Disk.")), post=fault)
    assert arrived.send("Why?").answer == "Disk."
    lost = showing(state("idle"), post=fault)
    with pytest.raises(ServiceError, match=r"not in workspace 7.*not sent again"):
        lost.send("Why?")
    assert messages_sent(arrived.server) == messages_sent(lost.server) == ["Why?"]


def test_a_rejected_token_keeps_its_type(showing):
    with pytest.raises(AuthError):
        showing(state("idle"), post=Reply("no", 401)).send("Why?")


def test_creating_is_repeated(serve, agent_at):
    replies = iter([Reply(fault="reset"), Reply("", 500), {"id": 0}])
    assert agent_at(serve(lambda request: next(replies)).url).start("a").id == "0"


def test_a_missing_id_names_the_setting(serve, agent_at):
    with pytest.raises(ServiceError, match=r"`api\.id` \(`id`\).*uuid"):
        agent_at(serve(lambda request: {"uuid": "a"}).url).start("a")


def test_every_path_body_and_field_can_differ(serve, agent_at):
    use = {"type": "tool_use", "id": "t", "name": "logs", "input": {}}
    log = [
        ASKED,
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "full"}]},
        said([{"type": "text", "text": "Disk."}]),
    ]
    server = serve(lambda request: {"data": {"key": 12, "busy": False, "log": log}})
    toml = """
        api.create = {path = "/threads", body = {name = "{title}"}}
        api.send = {method = "put", path = "/say", body = {thread = "{id}", input = {text = "{content}"}}}
        api.read = {path = "/log?thread={id}"}
        api.id = "data.key"
        api.status = "data.busy"
        api.idle = ["false"]
        api.messages = "data.log"
    """
    turn = agent_at(f"{server.url}/v2/", toml).start("a").send("Why?")
    assert (turn.answer, turn.calls[0].result) == ("Disk.", "full")
    assert [(r.method, r.path, r.body and r.json) for r in server.requests] == [
        ("POST", "/v2/threads", {"name": "a"}),
        ("PUT", "/v2/say", {"thread": 12, "input": {"text": "Why?"}}),
        ("GET", "/v2/log?thread=12", b""),
    ]


AT_ONCE = 'api.create = false\napi.read = false\napi.send.body = {session = "{id}", q = "{content}"}\n'


def test_an_api_that_answers_at_once_in_text(serve, agent_at):
    server = serve(lambda request: {"reply": {"text": "<think>Hm.</think>Disk."}})
    agent = agent_at(server.url, f'{AT_ONCE}api.answer = "reply.text"')
    first = agent.start("a")
    for conversation in (first, first, agent.start("a")):
        turn = conversation.send("Why?")
        assert (turn.answer, turn.shows_calls) == ("Disk.", False)
    one, two, other = (request.json["session"] for request in server.requests)
    assert one == two != other


@pytest.mark.parametrize("earlier", [[], [ASKED], [{"role": "user", "content": "Hi"}, said("Hello."), ASKED]])
def test_an_immediate_reply_may_repeat_the_conversation(serve, agent_at, earlier):
    server = serve(lambda request: {"messages": [*earlier, *LOOKED, said("Disk.")]})
    turn = agent_at(server.url, AT_ONCE).start("a").send("Why?")
    assert ([m.text for m in turn.messages], len(turn.calls)) == (["", "Disk."], 1)


def test_an_immediate_reply_that_fails_is_not_asked_for_again(serve, agent_at):
    server = serve(lambda request: Reply("oops", 500))
    with pytest.raises(ServiceError, match="500"):
        agent_at(server.url, AT_ONCE).start("a").send("Why?")
    assert len(server.requests) == 1


def test_an_immediate_reply_may_take_the_whole_timeout_and_no_more(serve, agent_at):
    release = threading.Event()
    with pytest.raises(ServiceError, match=r"within 0\.1 s"):
        agent_at(serve(lambda request: release.wait(5)).url, f"{AT_ONCE}timeout = 0.1").start("a").send(
            "Why?"
        )
    release.set()


def test_a_polled_text_is_new_or_was_worked_on(showing):
    shown = [("idle", None), ("idle", "A"), ("running", "A"), ("idle", "A"), ("idle", "B")]
    shown += [("running", "B"), ("idle", "B")]
    conversation = showing(*(state(status, text=text) for status, text in shown), toml='api.answer = "text"')
    assert [conversation.send("Why?").answer for _ in range(3)] == ["A", "B", "B"]


def test_a_polled_list_of_texts_needs_no_status(showing):
    states = ({"replies": texts} for texts in ([], ["A"], ["A"], ["A", "A"]))
    conversation = showing(*states, toml='api.answer = "replies"\napi.status = ""')
    assert [conversation.send("Why?").answer for _ in range(2)] == ["A", "A"]
    assert sum(request.method == "GET" for request in conversation.server.requests) == 4


def test_read_attach_and_clear(serve, agent_at):
    agent = agent_at(serve(ScriptedAgent(lambda said: f"heard {len(said)}")).url)
    agent.start("a").send("Why?")
    assert agent.attach("ws-1").send("Why?").answer == "heard 2"
    assert [m.text for m in agent.read("ws-1").messages] == ["Why?", "heard 1", "Why?", "heard 2"]
    agent.clear("ws-1")
    assert agent.attach("ws-1").send("Why?").answer == "heard 1"


def test_an_earlier_turn_s_error_is_not_this_turn_s(serve, agent_at):
    failed = state("error", ASKED)
    views = iter([failed, {}, failed, state("idle", ASKED, ASKED, said("Disk."))])
    assert agent_at(serve(lambda request: next(views)).url).attach("a").send("Why?").answer == "Disk."


def test_a_running_workspace_takes_no_follow_up(serve, agent_at):
    with pytest.raises(ServiceError, match="Wait until its turn is over"):
        agent_at(serve(lambda request: state("running", ASKED)).url).attach("a")


def test_an_id_cannot_leave_its_path(serve, agent_at):
    server = serve(lambda request: {})
    agent_at(server.url).clear("../a b?c#d")
    with pytest.raises(SettingsError, match="not a workspace id"):
        agent_at(server.url).clear("..")
    assert [r.path for r in server.requests] == ["/api/workspaces/..%2Fa%20b%3Fc%23d/messages"]


@pytest.mark.parametrize(
    ("toml", "problem"),
    [
        ('api.status = "a["', r"`api\.status` is not a JMESPath"),
        ('api.send.body = {text = "{prompt}"}', "has no `{content}`"),
        ("api.read = false", "cannot read a workspace"),
    ],
)
def test_a_wrong_profile_is_named_before_any_request(serve, agent_at, toml, problem):
    server = serve(lambda request: {})
    with pytest.raises(SettingsError, match=problem):
        agent_at(server.url, toml).read("a")
    assert server.requests == []
