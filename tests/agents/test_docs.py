"""The examples of docs/recipes.md and docs/agents.md, taken from those pages and run."""

import json
import re
import shlex
from pathlib import Path

import pytest

from pytest_replayer.agents.connect import resolve_profile
from pytest_replayer.settings import load_settings
from tests.support.servers import Reply
from tests.support.stand_ins import call, chat_messages

ROOT = Path(__file__).parents[2]

PYDANTIC_AGENT = """
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def model(messages, info):
    last = messages[-1].parts[-1]
    if len(messages) == 1:
        return ModelResponse([TextPart("I have not looked yet.")])
    if last.part_kind == "user-prompt":
        return ModelResponse([ToolCallPart("read_logs", {"cluster": 0})])
    if "no such cluster" in last.content:
        return ModelResponse([ToolCallPart("read_logs", {"cluster": 7})])
    return ModelResponse([TextPart(last.content)])

agent = Agent(FunctionModel(model))

@agent.tool_plain
def read_logs(cluster: int) -> str:
    if cluster != 7:
        raise ModelRetry("no such cluster")
    return "tikv-2: no space left on device"
"""

SERVER = """
from tests.support import servers
from tests.support.stand_ins import ScriptedAgent, call

def make_server(address, skill):
    with open("starts", "a") as log:
        log.write("started\\n")
    server = servers.ThreadingHTTPServer(address, servers._Handler)
    server.requests = []
    server.handler = ScriptedAgent(lambda said: [call("read_logs", {"cluster": 7}), "tikv-2 is full."])
    return server
"""


def blocks(page, heading):
    """The (file name or "", code) of each code block in a section."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = re.split(r"\n## (?!Root cause|Scoring)", text.partition(f"# {heading}\n")[2])[0]
    return re.findall(r"(?:`([^`\n]+)`:\n\n)?```\w+\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def suite(pytester):
    [(name, text)] = blocks("recipes.md", "Recipes")
    (pytester.path / name).parent.mkdir(parents=True)
    (pytester.path / name).write_text(text)
    return pytester


def follow(suite, heading, *more, url=""):
    """Write a recipe's files and run its command. Gives the stored trial."""
    *files, (_, command) = blocks("recipes.md", heading)
    for name, text in files:
        (suite.path / name).write_text(text.replace("http://localhost:8000", url))
    program, *arguments = shlex.split(command)
    assert program == "pytest"
    suite.runpytest_subprocess(*arguments, *more).assert_outcomes(passed=1)
    [trial] = suite.path.glob("results/*/DISK-1/trial-1.json")
    return json.loads(trial.read_text())


def test_your_own_http_api(suite, serve, monkeypatch):
    history, states = [], iter(["queued", "running", "succeeded"])

    def api(request):
        if request.headers.get("x-api-key") != "dummy-4711":
            return Reply("", 401)
        match request.method, request.path:
            case "POST", "/v2/threads" if request.json["name"]:
                return {"thread": {"id": 41}}
            case "POST", "/v2/threads/41/runs":
                history.append({"role": "user", "content": request.json["input"]["text"]})
                history.extend(chat_messages([call("read_logs", {"cluster": 7}), "tikv-2 is full."]))
                return Reply({}, 202)
            case "GET", "/v2/threads/41":
                return {"run": {"state": next(states)}, "history": history}
        return Reply("", 404)

    monkeypatch.setenv("AGENT_KEY", "dummy-4711")
    trial = follow(suite, "Your own HTTP API", url=serve(api).url)
    assert trial["transcript"]["messages"][-1]["text"] == "tikv-2 is full."


def test_a_server_that_keeps_no_conversation(suite, serve):
    def chat(request):
        earlier = request.json["conversation_history"]
        steps = [call("read_logs", {"cluster": 7}), "tikv-2 is full."] if earlier else ["No idea."]
        start = earlier or [{"role": "system", "content": "You are an SRE."}]
        history = [*start, {"role": "user", "content": request.json["ask"]}, *chat_messages(steps)]
        return {"analysis": steps[-1], "conversation_history": history, "metadata": {"finish_reason": "stop"}}

    server = serve(chat)
    follow(suite, "HolmesGPT's server", url=server.url)
    sent = server.requests[1].json["conversation_history"]
    assert [message["role"] for message in sent] == ["system", "user", "assistant"]


def test_a_pydantic_ai_agent(suite):
    pytest.importorskip("pydantic_ai")
    suite.makepyfile(my_agent=PYDANTIC_AGENT)
    messages = follow(suite, "pydantic-ai")["transcript"]["messages"]
    assert [(c["result"], c.get("failed", False)) for m in messages for c in m.get("calls", [])] == [
        ("no such cluster", True),
        ("tikv-2: no space left on device", False),
    ]
    assert sum(message["role"] == "user" for message in messages) == 2


def test_a_command_line_agent(suite):
    trial = follow(suite, "A command-line agent", "-n", "1")
    assert "no space left" in trial["transcript"]["messages"][-1]["text"]


def test_the_fixture_example_answers_and_cannot_show_calls(suite):
    [_, (_, code)] = blocks("agents.md", "A Python object")
    suite.makeconftest(code)
    suite.runpytest_subprocess("cases/", "--replayer-follow-ups=0").assert_outcomes(failed=1)
    [summary] = suite.path.glob("results/*/summary.json")
    checks = json.loads(summary.read_text())["cases"][0]["checks"]
    assert [check["status"] for check in checks] == ["unknown", "not_met"]


def test_the_python_profile_example_runs(suite):
    [(_, toml), _] = blocks("agents.md", "A Python object")
    suite.makepyprojecttoml(toml)
    suite.makepyfile(my_agent="def answer(messages): return 'No idea.'")
    suite.runpytest("cases/").stdout.fnmatch_lines(["replayer: 1 case on local; *", "*1 failed*"])


def test_the_example_of_hooks_around_trials_runs(suite, mode):
    [(_, code)] = blocks("running.md", "Hooks")
    suite.makeconftest(code)
    suite.makepyfile(
        my_agent="""
        import contextvars, os
        scratch = contextvars.ContextVar("scratch")
        def answer(messages):
            return f"{os.listdir(scratch.get())} is empty."
        """
    )
    suite.syspathinsert()
    suite.runpytest("--replayer-agent=python:my_agent:answer", *mode).assert_outcomes(failed=1)
    assert (suite.path / "outcomes.csv").read_text() == "DISK-1,failed\n"


def test_the_hook_example_starts_one_server_for_all_workers(suite, monkeypatch):
    [(_, code)] = blocks("agents.md", "Starting a server for the run")
    suite.makeconftest(code)
    suite.makepyfile(my_agent=SERVER)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    suite.runpytest_subprocess("cases/", "-n", "2").assert_outcomes(passed=1)
    assert (suite.path / "starts").read_text() == "started\n"


def test_the_profile_example_loads(suite):
    [(_, code)] = blocks("agents.md", "Profiles")
    suite.makepyprojecttoml(code)
    assert resolve_profile(load_settings())[0] == "staging"
