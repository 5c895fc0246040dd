import subprocess
import sys

import pytest

from pytest_replayer.agents.connect import connect, find_workspace, resolve_profile
from pytest_replayer.base import masking
from pytest_replayer.base.errors import ReplayerError, SettingsError
from tests.support.stand_ins import ScriptedAgent, completion

TOKEN = "dummy-value-4711"


@pytest.fixture
def server(serve):
    return serve(ScriptedAgent(lambda said: "Disk."))


def profile(name, url, more=""):
    return f'[tool.replayer.profiles.{name}]\nurl = "{url}"\n{more}\n'


@pytest.mark.parametrize(
    ("spec", "kind", "target"),
    [
        ("workspace:http://localhost:1", "workspace", "http://localhost:1"),
        (" OpenAI: http://localhost:1/v1 ", "openai", "http://localhost:1/v1"),
        (f"a2a:http://localhost:1/?code={TOKEN}", "a2a", "http://localhost:1/?code=[REDACTED]"),
        ("command:cat -u", "command", "cat -u"),
    ],
)
def test_kind_and_target(settings_from, spec, kind, target):
    connection = connect(settings_from(agent=spec))
    assert (connection.name, connection.profile.kind, connection.target) == (kind, kind, target)


def test_claude_code_needs_no_target(settings_from):
    name, found = resolve_profile(settings_from(agent="claude-code"))
    assert (name, found.kind, found.command) == ("claude-code", "claude-code", "")


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        (None, "no agent is named.*--replayer-agent.*The profiles are: staging"),
        ("stagin", "neither a profile nor.*Did you mean `staging`"),
        ("opnai:http://localhost", "Did you mean `openai`"),
        ("http://localhost:1", "workspace:http://localhost:1, openai:http://localhost:1 or"),
        ("openai", "has no address"),
        ("a2a:localhost:1", "is not an address"),
    ],
)
def test_a_wrong_agent_says_what_to_type(settings_from, spec, problem):
    with pytest.raises(SettingsError, match=problem):
        connect(settings_from(profile("staging", "http://localhost:1"), agent=spec))


@pytest.mark.parametrize(
    "source", ['token_env = "TEAM_KEY"', 'token_file = "key.txt"', 'token_command = "cat key.bare | cat"']
)
def test_each_token_source_is_sent_and_masked(server, agent_at, tmp_path, monkeypatch, source):
    monkeypatch.setenv("TEAM_KEY", f"{TOKEN}\n")
    (tmp_path / "key.txt").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    (tmp_path / "key.bare").write_text(TOKEN)
    agent_at(server.url, source).start("a").send("Why?")
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {TOKEN}"}
    assert masking.mask(f"saw {TOKEN}") == "saw [REDACTED]"


def test_a_token_command_runs_once(server, agent_at, tmp_path):
    for _ in range(2):
        agent_at(server.url, f'token_command = "echo ran >> log; echo {TOKEN}"')
    assert (tmp_path / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ('token_env = "TEAM_KEY_UNSET"', "TEAM_KEY_UNSET is not set"),
        ('token_file = "absent"', "absent: cannot read"),
        ('token_command = "true"', "is empty"),
        (f'token_command = "echo Welcome; echo {TOKEN}"', "several lines"),
        (f'token_command = "echo {TOKEN}; echo log in first >&2; exit 3"', "status 3: log in first"),
    ],
)
def test_a_missing_token_is_named_and_not_shown(server, agent_at, source, problem):
    with pytest.raises(ReplayerError, match=problem) as raised:
        agent_at(server.url, source)
    assert TOKEN not in str(raised.value)


def test_a_token_may_go_in_another_header(server, agent_at):
    toml = f'token_command = "echo {TOKEN}"\ntoken_header = "X-Access"\nheaders = {{X-Team = "db"}}'
    agent_at(server.url, toml).start("a")
    sent = server.requests[0].headers
    assert (sent["x-access"], sent["x-team"], sent.get("authorization")) == (TOKEN, "db", None)


def test_the_token_variable_counts_only_without_a_profile(server, settings_from, agent_at, monkeypatch):
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", TOKEN)
    connect(settings_from(agent=f"workspace:{server.url}")).adapter.start("a")
    agent_at(server.url).start("a")
    assert [r.headers.get("authorization") for r in server.requests] == [f"Bearer {TOKEN}", None]


def test_the_hook_s_address_replaces_the_profile_s(serve, server, settings_from):
    started = serve(ScriptedAgent(lambda said: "Started."))
    chat = serve(lambda request: completion("Chat."))
    settings = settings_from(profile("dev", server.url, f'token_command = "echo {TOKEN}"'), agent="dev")
    for url, answer in ((started.url, "Started."), (f"openai:{chat.url}", "Chat.")):
        connection = connect(settings, url)
        assert (connection.name, connection.adapter.start("a").send("Why?").answer) == ("dev", answer)
    assert started.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert server.requests == []
    assert connect(settings_from(), started.url).name == "workspace"
    with pytest.raises(SettingsError, match="pytest_replayer_start_agent returned `8000`"):
        connect(settings, "8000")


@pytest.mark.parametrize(
    "given",
    [
        "ws-1",
        "{url}/api/workspaces/ws-1/messages",
        "{url}/workspaces/ws-1/chat?tab=2",
        "{url}/ui/ws-1/",
        "{url}/chat?workspace_id=ws-1",
        "{url}/#/workspaces/ws-1",
    ],
)
def test_a_workspace_is_found_by_id_or_url(server, settings_from, given):
    settings = settings_from(agent=f"workspace:{server.url}")
    connect(settings).adapter.start("a").send("Why?")
    agent, id = find_workspace(settings, given.format(url=server.url))
    assert (id, agent.read(id).answer) == ("ws-1", "Disk.")


def test_a_url_picks_the_profile_at_its_origin_with_that_one_s_token(
    serve, server, settings_from, monkeypatch
):
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", "the-current-agent-s")
    other = serve(lambda request: {"status": "idle", "messages": []})
    profiles = profile("root", other.url) + profile(
        "eu", f"{other.url}/eu", f'token_command = "echo {TOKEN}"'
    )
    agent, id = find_workspace(
        settings_from(profiles, agent=f"workspace:{server.url}"), f"{other.url}/eu/w/9"
    )
    agent.read(id)
    assert [(r.path, r.headers["authorization"]) for r in other.requests] == [
        ("/eu/api/workspaces/9/messages", f"Bearer {TOKEN}")
    ]


def test_a_url_at_another_origin_is_never_fetched(serve, server, settings_from):
    stranger = serve(lambda request: {})
    settings = settings_from(agent=f"workspace:{server.url}")
    for url in (stranger.url, f"{server.url}@{stranger.url.removeprefix('http://')}"):
        with pytest.raises(SettingsError, match=f"no workspace agent is configured at {stranger.url}"):
            find_workspace(settings, f"{url}/workspaces/ws-1")
    assert stranger.requests == server.requests == []


def test_only_a_workspace_agent_has_workspaces(server, settings_from):
    with pytest.raises(SettingsError, match="has no workspaces"):
        find_workspace(settings_from(agent=f"openai:{server.url}"), "ws-1")


def test_a_run_loads_only_its_own_kind(server, tmp_path):
    script = f"""
import sys
from pytest_replayer.agents.connect import connect
from pytest_replayer.settings import load_settings
assert not {{"httpx", "httpcore"}} & sys.modules.keys()
connect(load_settings(agent="workspace:{server.url}")).adapter.start("a").send("Why?")
print(*sys.modules)
"""
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    others = {f"pytest_replayer.agents.{kind}" for kind in ("openai", "a2a", "command", "python")}
    assert set(ran.stdout.split()).isdisjoint({"jmespath", *others})
