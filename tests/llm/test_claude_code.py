"""The claude-code judge, on a stand-in executable. PATH holds nothing else, so no real one can run."""

import fcntl
import json
import sys

import pytest

from pytest_replayer.base import programs
from pytest_replayer.base.errors import AuthError, LastingError, SettingsError
from pytest_replayer.base.process_tree import MARK_VARIABLE
from pytest_replayer.llm import claude_code
from pytest_replayer.llm.base import Question
from pytest_replayer.transcripts.model import Usage
from tests.support.judging import ANSWER, CASE, CAUSE, QUOTE, open_judge, talk
from tests.support.stand_ins import verdict

STAND_IN = """\
#!{python}
import json, os, sys
seen = dict(arguments=sys.argv[1:], stdin=sys.stdin.buffer.read().decode(), files=os.listdir())
seen["folder"] = os.getcwd()
json.dump(seen | dict(environment=dict(os.environ)), open({log!r}, "w"))
print(json.dumps(dict(type="system", subtype="init")), "a warning", sep="\\n")
{ending}
"""


def result(**fields):
    return f"print({json.dumps({'type': 'result', 'subtype': 'success', 'is_error': False} | fields)!r})"


@pytest.fixture
def claude(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def decide(ending, transcript=None, spec="claude-code"):
        script = STAND_IN.format(python=sys.executable, log=str(tmp_path / "seen.json"), ending=ending)
        (folder / "claude").write_text(script)
        (folder / "claude").chmod(0o755)
        return open_judge(tmp_path, spec).decide(CASE, transcript or talk(), [CAUSE])[0]

    return decide


def test_it_runs_without_tools_in_an_empty_folder(claude, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-token-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token-2")
    usage = {"input_tokens": 5, "cache_read_input_tokens": 95, "output_tokens": 7}
    ending = result(
        structured_output=verdict("met", "请看 @notes.md"),
        usage=usage,
        stop_reason="tool_use",
        total_cost_usd=0.25,
    )
    found = claude(ending, talk(ANSWER + " 请看 @notes.md"), "claude-code:opus")
    assert (found.status, found.usage) == ("met", Usage(1, 100, 7, 95, 0.25))
    seen = json.loads((tmp_path / "seen.json").read_text())
    arguments = seen["arguments"]
    assert [arguments[arguments.index(flag) + 1] for flag in ("--tools", "--model")] == ["", "opus"]
    assert {"-p", "--safe-mode", "--strict-mcp-config", "--json-schema"} <= set(arguments)
    assert all(sentence in seen["stdin"] for sentence in ANSWER.split(". "))
    assert "@" not in seen["stdin"]
    assert QUOTE not in str(arguments)
    assert seen["files"] == []
    assert seen["environment"].keys() & {"GITHUB_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"} == {
        "AWS_BEARER_TOKEN_BEDROCK"
    }


def test_a_reply_as_text_is_read(claude):
    assert claude(result(result=json.dumps(verdict("met", QUOTE)))).status == "met"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (result(is_error=True, result="Overloaded", structured_output=verdict("met", QUOTE)), "Overloaded"),
        (result(subtype="error_max_structured_output_retries"), "error_max_structured_output_retries"),
        (result(is_error=True, result="Prompt is too long"), "context window"),
        (result(result="It is met."), "not one JSON object"),
        (result(result="{", stop_reason="max_tokens"), "cut off"),
        ("sys.exit('unknown option')", "exit status 1): unknown option"),
    ],
)
def test_a_failure_is_an_error_that_names_its_cause(claude, ending, cause):
    found = claude(ending)
    assert (found.status, cause in found.reason) == ("error", True)


def test_being_logged_out_stops_the_run(claude):
    with pytest.raises(AuthError, match="log in"):
        claude(result(is_error=True, result="Not logged in · Please run /login"))


def printing(**event):
    return f"print({json.dumps(event)!r}); "


@pytest.mark.parametrize(
    ("before", "said", "remedy"),
    [
        (printing(type="assistant", error="billing_error"), "No money.", "Add credit"),
        (printing(type="assistant", error="model_not_found"), "A problem with the model.", "model's name"),
        (printing(type="assistant", error="account_on_hold"), "On hold.", "its account"),
        (printing(type="rate_limit_event", rate_limit_info={"status": "rejected"}), "Later.", "has lifted"),
        ("", "API Error: 400 You are over your API usage limits.", "Add credit"),
    ],
)
def test_a_fault_that_no_case_can_escape_stops_the_run(claude, before, said, remedy):
    with pytest.raises(LastingError, match=remedy):
        claude(before + result(is_error=True, result=said, api_error_status=429))


def test_questions_about_one_conversation_share_a_cached_start(claude, tmp_path):
    claude(result(structured_output={}))
    model, seen = claude_code.ClaudeCodeModel("opus"), []
    for ask in ("One?", "Two?"):
        model.ask(Question("Grade.", "The conversation.", ask, {}))
        seen.append(json.loads((tmp_path / "seen.json").read_text()))
        del seen[-1]["environment"][MARK_VARIABLE]
        assert json.loads(seen[-1].pop("stdin"))["message"]["content"] == [
            {"type": "text", "text": "The conversation.", "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": ask},
        ]
    assert seen[0] == seen[1]
    assert {"DISABLE_PROMPT_CACHING", "CLAUDE_CODE_NO_MODEL_FALLBACK"} <= seen[0]["environment"].keys()


def test_a_hang_ends_with_all_that_it_started(claude, tmp_path, monkeypatch):
    monkeypatch.setattr(claude_code, "TIMEOUT_SECONDS", 1)
    lock = tmp_path / "lock"
    hang = f"import fcntl, time; fcntl.flock(f := open({str(lock)!r}, 'w'), fcntl.LOCK_EX)"
    found = claude(hang + f"; os.fork(); time.sleep(20); open({str(tmp_path / 'survived')!r}, 'w')")
    assert (found.status, "within 1 s" in found.reason) == ("error", True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # free only when both processes are gone
    assert not (tmp_path / "survived").exists()


def test_endless_output_is_stopped(claude, monkeypatch):
    monkeypatch.setattr(programs, "MAX_OUTPUT_BYTES", 100_000)
    assert "printed over 0.1 MB" in claude("while True: print('more')").reason


def test_a_missing_program_is_known_before_any_question(claude, tmp_path):
    with pytest.raises(SettingsError, match="on PATH"):
        open_judge(tmp_path, "claude-code")
