"""The kind `mcp`, through `replayer snapshot` and pytest, and through the address that a trial is given."""

import asyncio
import base64
import json
import shlex
import socket
import subprocess
import sys
import threading
from importlib import metadata

import httpx
import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from typer.testing import CliRunner

from pytest_replayer.base.errors import ReplayerError
from pytest_replayer.cli.main import build_app
from pytest_replayer.settings import load_settings
from pytest_replayer.snapshots.sources.kinds import adapters
from pytest_replayer.transcripts.outages import says_source_is_down
from tests.support import mcp_server
from tests.support.lifeline import Lifeline
from tests.support.mcp_project import RUBRIC, Project
from tests.support.mcp_server import BLOB_PASSWORD, PASSWORD, PIN, TOOLS, McpServer, text
from tests.support.suites import outcomes, write_case

TOKEN = "ops-Zr81kQw5Tn3v"
PROGRAM = shlex.join([sys.executable, "-S", "-E", mcp_server.__file__])
NOT_RECORDED = text("This request was not recorded.", isError=True)
HTTP = httpx.Client(verify=False, trust_env=False)


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("OPS_TOKEN", TOKEN)
    return Project(pytester.path)


def ask(address, method, **params):
    reply = HTTP.post(address, json={"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).json()
    assert reply["id"] == 7
    return reply.get("result", reply.get("error"))


def call(address, tool, **arguments):
    return ask(address, "tools/call", name=tool, arguments=arguments)


def words(result):
    return result["content"][0]["text"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_case_is_recorded_and_then_replayed_without_its_server(
    project, mode, serve, pytester, replayer, monkeypatch
):
    server = serve(McpServer(TOKEN))
    source = {"url": f"{server.url}/mcp"} if mode else {"command": PROGRAM}
    project.configure(**source, token_env="OPS_TOKEN")
    for name in ("strays", "lost", "idle"):
        write_case(project.root, name, RUBRIC, prompt=name.upper())
    monkeypatch.setenv("IDLE", "")

    recorded = replayer("snapshot", "--trials", 2, "--json", *(("-n", 1) if mode else ()))

    taken = {each["case"]: each for each in json.loads(recorded.out[recorded.out.index("[\n") :])}
    assert [taken["disk"][key] for key in ("error", "added", "last_asked", "last_covered")] == ["", 1, 1, 1]
    assert "asked its sources nothing" in taken["idle"]["error"]  # it only listed the tools
    assert not (project.root / "cases/idle/snapshot").exists()
    assert "disk full" in project.stored()
    assert TOKEN not in project.stored()
    assert "It offers logs" in replayer("show", "disk", "--snapshot").out
    assert "inputSchema" in replayer("show", "disk", "--snapshot", "--full").out

    server.requests.clear()
    project.configure(**source if mode else {"command": "./removed"}, token_env="OPS_TOKEN")
    monkeypatch.delenv("OPS_TOKEN")
    monkeypatch.setenv("STRAYS", "cache db")
    monkeypatch.setenv("LOST", "cache")
    if mode:  # this process has imported it, and a worker has not
        monkeypatch.setenv("NO_SDK", "1")
    result = pytester.runpytest("cases/disk", "cases/strays", "cases/lost", *mode)

    assert outcomes(project.root) == {"disk": "passed", "strays": "passed", "lost": "error"}
    result.stdout.fnmatch_lines(['*ops: logs {"service": "cache"}*', "*replayer snapshot lost*"])
    assert not server.requests


@pytest.mark.parametrize("era", ["legacy", "auto", "2026-07-28", "stdio"])
def test_the_sdks_client_gets_all_but_the_secrets(project, serve, era):
    project.configure(url=serve(McpServer()).url)
    with project.trial("record") as address:
        assert PASSWORD in words(call(address, "config"))
        call(address, "count")
        ask(address, "resources/read", uri="ops://runbook")
        ask(address, "prompts/get", name="triage", arguments={"service": "db"})
    assert not [secret for secret in (PASSWORD, BLOB_PASSWORD, str(PIN)) if secret in project.stored()]

    async def use(client):
        async with client:
            assert era == "2026-07-28" or client.instructions == "Read the logs first."
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["login"].input_schema == mcp_server.LOGIN
            assert tools["count"].output_schema == mcp_server.OUTPUTS["count"]
            assert (await client.call_tool("count", meta={"trace": "1"})).structured_content == {"count": 2}
            config = await client.call_tool("config")
            said, attached, picture = config.content
            assert (said.text, config.structured_content) == (
                "DB_PASSWORD=[REDACTED]",
                {"password": "[REDACTED]"},
            )
            assert base64.b64decode(attached.resource.blob) == b"\xff\nREDIS_PASSWORD=[REDACTED]\n"
            assert picture.data == mcp_server.PICTURE
            assert [each.name for each in (await client.list_resources()).resources] == ["runbook"]
            assert (await client.list_resource_templates()).resource_templates == []
            assert [each.name for each in (await client.list_prompts()).prompts] == ["triage"]
            assert (await client.read_resource("ops://runbook")).contents[0].text == "Look at the disk."
            assert (await client.get_prompt("triage", {"service": "db"})).messages[
                0
            ].content.text == "Triage db."
            assert (await client.call_tool("logs", {"service": "db"})).is_error

    with project.trial("replay") as address:
        relay = ["-c", "from pytest_replayer.cli.main import main; main()", "mcp", address]
        program = StdioServerParameters(command=sys.executable, args=relay)
        asyncio.run(use(Client(program) if era == "stdio" else Client(address, mode=era)))
    assert list(project.log.unrecorded) == ['ops: logs {"service": "db"}']


def test_the_sdks_server_is_passed_through(project):
    app = MCPServer("ops")

    @app.tool()
    def top(limit: int, after: str | None) -> list[str]:
        return [repr(after)] * limit

    @app.tool()
    def broken() -> str:
        raise ConnectionRefusedError  # the SDK does not say why

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app.streamable_http_app(), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        project.configure(url=f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        with project.trial("record") as address:
            live = ask(address, "tools/list"), call(address, "top", limit=2, after=None)
            assert call(address, "broken")["isError"]
        server.should_exit = True
        thread.join(10)
    assert live[1]["structuredContent"] == {"result": ["None", "None"]}
    assert list(project.taken.left_out) == ["ops: broken"]
    with project.trial("replay") as address:
        assert (ask(address, "tools/list"), call(address, "top", after=None, limit=2)) == live


def test_a_server_of_2026_alone_serves_older_clients(project, serve):
    tool = {"name": "top", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}}
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": [tool]},
        "tools/call": text("[1]", structuredContent=[1]),
    }

    def answer(request):
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if result := results.get(request.headers.get("mcp-method")):
            reply = {"result": result | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}}
        return {"jsonrpc": "2.0", "id": request.json["id"]} | reply

    with project.configure(url=serve(answer).url).trial("live") as address:
        assert ask(address, "initialize", protocolVersion="2024-11-05")["protocolVersion"] == "2024-11-05"
        assert ask(address, "tools/list") == {"tools": [{"name": "top", "inputSchema": {"type": "object"}}]}
        assert call(address, "top") == text("[1]")
        meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
        assert ask(address, "tools/call", name="top", _meta=meta)["structuredContent"] == [1]


def test_a_failure_is_evidence_unless_it_is_an_outage(project, serve):
    project.configure(url=serve(McpServer()).url)
    evidence = [("fail", {"why": "no such table"[::-1]}), ("unknown", {})]
    outages = [("fail", {"why": "connection refused"[::-1]})]
    outages += [("logs", {"status": status}) for status in (400, 401, 404, 429, 503)]
    with project.trial("record") as address:
        live = [call(address, tool, **arguments) for tool, arguments in evidence]
        told = [call(address, tool, **arguments) for tool, arguments in outages]
        call(address, "archive")
    assert all(result["isError"] for result in told)
    assert all(says_source_is_down(words(result)) for result in told[:1] + told[-2:])
    assert len(project.taken.left_out) == len(outages) + 1
    assert "packed" in project.taken.left_out["ops: archive"]
    with project.trial("replay") as address:
        assert [call(address, tool, **arguments) for tool, arguments in evidence] == live
        assert [call(address, tool, **arguments) for tool, arguments in outages] == [NOT_RECORDED] * 6
        assert ask(address, "resources/read", uri="ops://x")["message"] == words(NOT_RECORDED)


def test_a_plain_result_may_be_an_outage_or_a_secret(project, serve):
    server = McpServer()
    said = {"query": "Error: connection refused", "get_secret": PASSWORD, "tail": f"tried {PASSWORD}"}
    server.call = lambda name, arguments: text(said[name])
    with project.configure(url=serve(server).url).trial("record") as address:
        assert {name: words(call(address, name, name="db-password")) for name in said} == said
    assert (project.taken.added, list(project.taken.left_out)) == (2, ['ops: query {"name": "db-password"}'])
    assert PASSWORD not in project.stored()


def test_a_client_that_uses_the_real_server_is_an_error(project, serve, pytester):
    with project.configure(url=serve(McpServer()).url).trial("record") as address:
        call(address, "logs", service="db")
    (project.root / "ops_agent.py").write_text(
        "from pytest_replayer import Message, ToolCall\n"
        "def diagnose(messages):\n"
        "    call = ToolCall('mcp__ops__logs', {'service': 'db'}, 'disk full')\n"
        "    return [Message('assistant', calls=[call]), Message('assistant', 'disk full')]"
    )
    pytester.runpytest("cases").stdout.fnmatch_lines(["*from `mcp__ops__logs`, and the source saw no call*"])
    assert outcomes(project.root) == {"disk": "error"}


def test_a_program_has_its_token_and_starts_anew_for_each_trial_and_after_a_crash(project, caplog):
    (project.root / "token").write_text("file-Kp29xWm4Rt7b")
    project.configure(command=PROGRAM, token_env="OPS_TOKEN", token_file="token")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPS_TOKEN")
        with project.sources("live") as sources:
            for _ in range(2):
                with sources.trial() as trial:
                    address = trial.addresses["ops"]
                    assert words(call(address, "count")) == "1"
                    assert "file-Kp29xWm4Rt7b" in words(call(address, "logs", service="db"))
                    crash = words(call(address, "crash"))
                    assert says_source_is_down(crash)
                    assert crash.endswith("out of memory with [REDACTED]")
                    assert words(call(address, "count")) == "1"
    assert "Kp29x" not in caplog.text


def test_later_recordings_add_tools_and_replace_none(project, serve):
    server = McpServer()
    project.configure(url=serve(server).url, ignore=["request_id"])
    with project.trial("record") as address:
        call(address, "logs", service="db", request_id=1)
    with project.trial("record"):
        pass
    assert not project.taken.file

    secret_default = {"type": "object", "properties": {"password": {"type": "string", "default": PASSWORD}}}
    new = {
        "name": "sql",
        "inputSchema": secret_default,
        "description": f"Uses mysql://app:{BLOB_PASSWORD}@db",
    }
    changed = TOOLS[1] | {"description": "Changed", "outputSchema": {"type": "object", "required": ["n"]}}
    server.tools = [changed, new]
    with project.trial("record"):
        pass
    with project.trial("replay") as address:
        tools = ask(address, "tools/list")["tools"]
        assert not project.log.covered
        assert "disk full" in words(call(address, "logs", request_id=2, service="db"))
    assert tools[:-1] == [TOOLS[0], {"name": "count", "inputSchema": {"type": "object"}}, *TOOLS[2:]]
    assert tools[-1]["inputSchema"] == {"type": "object", "properties": {"password": {"type": "string"}}}
    assert BLOB_PASSWORD not in project.stored()


def test_a_client_outlasts_trials_at_a_fixed_address(project, serve):
    port = free_port()
    project.configure(url=serve(McpServer()).url, listen=f"127.0.0.1:{port}")

    async def use():
        client = Client(f"http://127.0.0.1:{port}/mcp", mode="legacy")
        with project.trial("record"):
            await client.__aenter__()
            counts = [await client.call_tool("count"), await client.call_tool("count")]
            await client.call_tool("config")
        for _ in range(2):
            with project.trial("replay"):
                await asyncio.sleep(0.01)  # for the client to see that its connection has ended
                counts.append(await client.call_tool("count"))
                assert (await client.call_tool("config")).structured_content == {"password": "[REDACTED]"}
        await client.__aexit__(None, None, None)
        return [result.structured_content["count"] for result in counts]

    assert asyncio.run(use()) == [1, 2, 1, 1]


def test_off_loopback_the_relay_shows_the_token(project, monkeypatch):
    def relayed(*lines):
        stdin = "".join(f"{line}\n" for line in lines)
        return list(
            map(json.loads, CliRunner().invoke(build_app(), ["mcp", address], stdin).stdout.splitlines())
        )

    ping, notice = '{"id": 3, "method": "ping"}', '{"method": "notifications/initialized"}'
    monkeypatch.setenv("REPLAYER_SOURCE_TOKEN", TOKEN)
    with project.configure(command="./absent", listen=f"0.0.0.0:{free_port()}").trial("replay") as address:
        assert relayed(notice, "", ping) == [{"jsonrpc": "2.0", "id": 3, "result": {}}]
        monkeypatch.delenv("REPLAYER_SOURCE_TOKEN")
        [refusal] = relayed(notice, ping)
    assert refusal["id"] == 3
    assert "401" in refusal["error"]["message"]


def test_bad_messages_are_refused_and_a_source_newer_than_the_snapshot_is_not_recorded(project):
    with project.configure(command="./absent").trial("replay") as address:
        assert [HTTP.request(method, address).status_code for method in ("GET", "DELETE")] == [405, 405]
        for body in (
            b"",
            b"\xff",
            b"[]",
            b"[1]",
            b'"ping"',
            b"[" * 100_000,
            b'{"id": "\\ud800"}',
            b'{"id": NaN}',
        ):
            assert HTTP.post(address, content=body).status_code == 400
        ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        assert HTTP.post(address, json=ping, headers={"origin": "https://a.example"}).status_code == 403
        assert HTTP.post(address, json={"method": "notifications/initialized"}).status_code == 202
        assert HTTP.post(address, json=[ping, ping]).json() == [{"jsonrpc": "2.0", "id": 0, "result": {}}] * 2
        assert ask(address, ["ping"])["code"] == -32600
        assert ask(address, "tasks/list")["code"] == -32601
        assert ask(address, "tools/call", name="logs", arguments=[1])["code"] == -32602
        assert ask(address, "ping", _meta={"io.modelcontextprotocol/protocolVersion": []})["code"] == -32022
        assert not project.log.unrecorded
        assert ask(address, "tools/list") == {"tools": []}
    assert (list(project.log.unrecorded), project.log.fault) == (["ops: tools/list"], "")


def test_a_server_that_is_down_is_an_error_before_the_agent_is_asked(project, serve, pytester):
    project.configure(url=serve(McpServer("another")).url, token_env="OPS_TOKEN")
    (project.root / "ops_agent.py").write_text("def diagnose(prompt):\n    open('asked', 'w').close()")
    result = pytester.runpytest("cases")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(
        ["*the source `ops` failed: the server answered with status 401. Check its token.*"]
    )
    assert not (project.root / "asked").exists()


def test_what_is_missing_is_refused_before_the_run(project, pytester, monkeypatch):
    project.configure(command="./absent --stdio")
    pytester.runpytest("cases").stderr.fnmatch_lines(["*the program `./absent` of the source `ops` is not*"])
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "1.9.0" if name == "mcp" else real(name))
    pytester.runpytest("cases").stderr.fnmatch_lines(["*is version 1.9.0. Run: pip install*mcp*"])
    project.configure(command="server", token_file="token")
    pytester.runpytest("cases").stderr.fnmatch_lines(["*pyproject.toml:4:*needs `token_env` too*"])


def test_a_probe_says_what_the_server_answered(project, serve):
    def probe(**source):
        try:
            project.configure(**source)
            return adapters(load_settings())[0].probe()
        except ReplayerError as error:
            return str(error)

    assert probe(command=PROGRAM) == "it offers 6 tools"
    assert probe(command="sh -c 'echo no config >&2'").endswith("Its stderr ends: no config")
    assert "did not answer within 0.1 s" in probe(command="sh -c 'cat >/dev/null'", timeout=0.1)
    assert "gave no answer" in probe(url=serve(lambda request: {"hello": "world"}).url)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_program_and_its_children_end_with_the_trial(project, is_killed):
    with Lifeline(project.root / "lifeline") as lifeline:
        project.configure(command=f"{PROGRAM} {lifeline.path}")
        if is_killed:
            (project.root / "ops_agent.py").write_text("import time\ndef diagnose(prompt): time.sleep(60)")
            run = subprocess.Popen([sys.executable, "-m", "pytest", "cases"], stdout=subprocess.DEVNULL)
            assert lifeline.read() == "started"
            run.kill()
            run.wait()
        else:
            with project.trial("live"):
                assert lifeline.read() == "started"
        assert lifeline.rest(10) == ""
