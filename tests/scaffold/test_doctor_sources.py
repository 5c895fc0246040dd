import socket

import pytest

from tests.history.test_show_snapshot import EXCHANGES, add
from tests.support.servers import Reply
from tests.support.sources import SourcedSuite


@pytest.fixture
def sourced(pytester, serve, monkeypatch):
    suite = SourcedSuite(pytester.path, serve, monkeypatch)
    suite.case()
    return suite


@pytest.fixture
def doctor(replayer):
    """The state of the source, of the addresses and of the agent, and all that was said."""

    def run():
        ran = replayer("doctor", "--json")
        states = {part["part"]: part["state"] for part in ran.json}
        assert ran.status == ("problem" in states.values())
        return (states["source logs"], states["addresses"], states["agent"]), ran.out

    return run


def test_a_source_has_its_own_line_and_never_fails_the_agents(sourced, doctor, replayer, pytester):
    assert f"ok      source logs: {sourced.source.url}/api answered 200\n" in replayer("doctor").out
    sourced.answer = lambda request: Reply("who are you?", 401)
    assert doctor()[0] == ("problem", "ok", "ok")
    sourced.remove_source()
    states, said = doctor()
    assert (states, "LOGS_TOKEN" in said) == (("problem", "ok", "ok"), True)
    add(pytester.path / "cases/A", EXCHANGES)
    assert doctor()[0] == ("note", "ok", "ok")
    sourced.case("B")
    assert doctor()[0] == ("problem", "ok", "ok")
    assert sourced.source.requests == []


def test_sources_of_every_kind_that_cannot_work_leave_the_agent_its_test(sourced, replayer, serve):
    down = serve(lambda request: Reply("who are you?", 401)).url
    sourced.configure(
        '[tool.replayer.sources.kube]\nkind = "command"\ncommand = "no-such-program"\n'
        '[tool.replayer.sources.wiki]\nkind = "mcp"\ncommand = "no-such-server"\n'
        f'[tool.replayer.sources.prom]\nkind = "prometheus"\nurl = "{down}"'
    )
    states = {part["part"]: part["state"] for part in replayer("doctor", "--json").json}
    assert [states[f"source {name}"] for name in ("kube", "wiki", "prom")] == ["problem"] * 3
    assert (states["source logs"], states["agent"]) == ("ok", "ok")


def test_it_notices_an_agent_that_cannot_learn_the_addresses(sourced, doctor, pytester):
    sourced.configure(address=sourced.source.url)
    states, said = doctor()
    assert (states, "{sources.logs}" in said) == (("ok", "problem", "ok"), True)
    pytester.makeconftest("def pytest_replayer_trial(case): pass")
    assert doctor()[0] == ("ok", "ok", "ok")


def test_a_fixed_address_that_is_taken_is_a_problem_even_with_snapshots(sourced, doctor, pytester):
    add(pytester.path / "cases/A", EXCHANGES)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        sourced.configure(f'listen = "127.0.0.1:{taken.getsockname()[1]}"')
        assert doctor()[0] == ("problem", "ok", "ok")


def test_a_source_inside_an_agent_that_the_hook_starts_is_not_tried(sourced, doctor, pytester):
    sourced.source.url = sourced.agent.url
    sourced.configure()
    sourced.agent.stop()
    pytester.makeconftest("def pytest_replayer_start_agent(): pass")
    assert doctor()[0] == ("note", "ok", "note")
