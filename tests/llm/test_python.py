"""A team's own model, named by `judge = "python:my_judge:model"`."""

import json
import sys

import pytest

from pytest_replayer.llm import python
from tests.patterns.world import World, skips_logs
from tests.support.judging import ANSWER, PROMPT, QUOTE
from tests.support.suites import outcomes, summary, write_case

SPEC = "python:my_judge:model"
MET = {"quote": QUOTE, "reason": "It says so.", "verdict": "met", "hint": ""}
MODULE = """\
import dataclasses, json, os, pathlib, sys, threading
class Mine:
    {name}
    def ask(self, question):
        with open("asked.jsonl", "a") as asked:
            asked.write(json.dumps(dataclasses.asdict(question)) + "\\n")
        {body}
model = Mine()
MET = {met}
"""


class Team:
    def __init__(self, root):
        self.root = root
        self.name_judge(SPEC)
        write_case(root, "C-1", "- [ ] Names the operation")
        self.save_chat(ANSWER)

    def name_judge(self, spec):
        (self.root / "pyproject.toml").write_text(f'[tool.replayer]\nfollow_ups = 0\njudge = "{spec}"\n')

    def save_chat(self, answer):
        chat = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": answer}]
        (self.root / "chat.json").write_text(json.dumps(chat))

    def write_judge(self, body, name=""):
        (self.root / "my_judge.py").write_text(MODULE.format(body=body, name=name, met=MET))
        sys.modules.pop("my_judge", None)  # as in a new process

    @property
    def asked(self):
        log = self.root / "asked.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def team(pytester, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python misses an edit within the same second
    return Team(pytester.path)


@pytest.fixture
def check(team, replayer):
    """Grades the saved chat; gives the exit status and all that was printed."""

    def run():
        ran = replayer("check", "C-1", "chat.json")
        return ran.status, " ".join((ran.out + ran.err).split())

    return run


def test_it_judges_a_run_and_regrade_finds_it_again(team, pytester, agent, replayer, mode):
    agent(lambda *_: ANSWER)
    team.write_judge("return MET", name='name = "gateway/v2"')
    team.name_judge("")
    pytester.runpytest("cases", f"--replayer-judge={SPEC}", *mode).assert_outcomes(passed=1)
    assert summary(team.root)["judge"] == SPEC
    team.write_judge('return {"verdict": "not_met"}', name='name = "gateway/v2"')
    assert replayer("regrade").status == 1
    assert outcomes(team.root) == {"C-1": "failed"}


@pytest.mark.parametrize(
    "body",
    [
        "return MET",
        'return f"<think>Hm.</think>```json\\n{json.dumps(MET)}\\n```"',
        "question.schema.clear(); return MET",
        "import collections; return collections.defaultdict(str, MET)",
    ],
)
def test_a_reply_is_a_dict_or_text(team, check, body):
    team.write_judge(body)
    assert check()[0] == 0
    (question,) = team.asked
    assert all(sentence in question["material"] for sentence in ANSWER.split(". "))
    assert "Names the operation" in question["ask"]
    assert question["schema"]["required"] == ["line", "reason", "verdict", "hint"]
    assert '"required":["line"' in question["instructions"]


def test_an_answer_brings_its_usage(team, check):
    imports = "from pytest_replayer.llm.base import Answer, Usage"
    team.write_judge(f"{imports}; return Answer(MET, Usage(1, 900, 12))")
    assert check()[0] == 0
    (trial,) = team.root.glob("results/*/C-1/trial-1.json")
    assert '"input_tokens":900' in "".join(trial.read_text().split())


@pytest.mark.parametrize(
    ("body", "said", "requests"),
    [
        ("return {}['id']", "the judge raised KeyError at my_judge.py:7: 'id'", 2),
        ("sys.exit(0)", "the judge raised SystemExit at my_judge.py:7", 2),
        ("import pytest; pytest.skip()", "the judge raised Skipped at", 2),
        ("return True", "my_judge.py:4: the judge's `ask` returned True", 1),
        ("return None", "my_judge.py:4: the judge's `ask` returned None", 1),
        ("return MET | {'at': pathlib.Path()}", "my_judge.py:4: the judge's `ask` returned {", 1),
        ("return 'It is met.'", "not one JSON object", 4),
        ("return {'verdict': True}", "has no verdict", 4),
        ("return MET | {'quote': 'the disks were full'}", "what it cites is not in the agent's own words", 4),
    ],
)
def test_a_fault_is_never_a_verdict(team, check, body, said, requests):
    team.write_judge(body)
    status, printed = check()
    assert (status, len(team.asked)) == (2, requests)
    assert said in printed


def test_an_exception_is_an_error_of_the_case(team, pytester, agent, mode):
    agent(lambda *_: ANSWER)
    team.write_judge("assert False")
    ran = pytester.runpytest("cases", *mode)
    ran.assert_outcomes(errors=1)
    ran.stdout.fnmatch_lines(["*AssertionError at my_judge.py:7*"])


def test_a_hung_call_ends_at_the_time_limit(team, check, monkeypatch):
    monkeypatch.setattr(python, "TIMEOUT_SECONDS", 0.05)
    team.write_judge("threading.Event().wait()")
    status, printed = check()
    assert (status, "the judge did not answer within 0.05 s" in printed) == (2, True)


def test_it_is_given_no_secret(team, check):
    key = "ghp_" + "a1" * 18
    team.save_chat(f"{ANSWER} {key}")
    team.write_judge("return MET")
    assert check()[0] == 0
    assert key not in json.dumps(team.asked)


@pytest.mark.parametrize(
    ("spec", "name", "said"),
    [
        ("python:my_judge", "", "names no object"),
        ("python:my_jugde:model", "", "there is no module `my_jugde`"),
        ("python:my_judge:modle", "", "has no attribute 'modle'"),
        ("python:my_judge:MET", "", "the judge is a dict"),
        ("python:my_judge:Mine", "", "Name an instance"),
        (SPEC, "def name(self): ...", "`name` is not text"),
        (SPEC, "name = property(lambda self: {}['v'])", "`name` raised KeyError at my_judge.py:3"),
    ],
)
def test_a_wrong_name_or_object_is_refused_before_the_agent_is_called(
    team, pytester, agent, spec, name, said
):
    told = agent(lambda *_: ANSWER)
    team.write_judge("return MET", name)
    team.name_judge(spec)
    ran = pytester.runpytest("cases")
    assert (ran.ret, told.server.requests) == (pytest.ExitCode.USAGE_ERROR, [])
    ran.stderr.fnmatch_lines([f"*pyproject.toml:3: *{said}*"])


def test_a_verdict_is_cached_until_the_code_or_the_name_changes(team, check, monkeypatch):
    def judge_with(version, body):
        monkeypatch.setenv("MY_VERSION", version)
        team.write_judge(body, name='name = os.environ["MY_VERSION"]')
        return check()[0], len(team.asked)

    assert judge_with("v1", "return MET") == (0, 1)
    assert judge_with("v1", "return MET") == (0, 1)
    assert judge_with("v2", "return MET") == (0, 2)
    assert judge_with("v2", "return {'verdict': 'not_met'}") == (1, 3)


def test_an_edit_counts_also_where_another_module_passes_the_model_on(team, check):
    (team.root / "judges.py").write_text("from my_judge import model")
    team.name_judge("python:judges:model")
    team.write_judge("return MET")
    assert check()[0] == 0
    team.write_judge("return {'verdict': 'not_met'}")
    del sys.modules["judges"]
    assert check()[0] == 1


def test_doctor_and_calibrate_ask_it(team, check, replayer):
    team.write_judge("return MET")
    check()
    assert replayer("label", "C-1", "1", "met", "--by", "on-call", "--reason", "read it").status == 0
    calibrated = replayer("calibrate", "--judge", SPEC)
    assert (calibrated.status, SPEC in calibrated.out, len(team.asked)) == (0, True, 2)
    team.write_judge("return {'verdict': 'not_met'}")
    assert f"{SPEC} said not_met for a plain hit" in " ".join(replayer("doctor").out.split())


def test_patterns_ask_it(team, replayer):
    World(team.root).play(skips_logs, "AB")
    team.write_judge("return {'verdict': 'abstain', 'reason': 'Too few runs.', 'groups': []}")
    (pack,) = replayer("patterns", "review", "--json").json["packs"]
    assert (pack["attempts"][0]["by"], pack["proposal"]["reason"]) == (SPEC, "Too few runs.")


def test_a_postmortem_asks_it(team, replayer):
    mark = {"quote": QUOTE, "reason": "Marked by our own model.", "score": 4}
    review = dict.fromkeys(("root_cause", "evidence", "causal_chain", "actionability"), mark)
    team.write_judge(f"return {review} | MET | {{'findings': []}}")
    assert replayer("postmortem", "chat.json", "--case", "C-2", "--root-cause", "A full disk").err == ""
    assert "Marked by our own model." in (team.root / "cases/C-2/postmortem.md").read_text("utf-8")


def test_an_async_agent_keeps_its_event_loop_while_the_judge_is_asked(team, pytester):
    """An async client works only on the loop that first used it, and each loop has its own thread."""
    pytester.makepyfile(
        my_agent=f"""
        import threading
        threads = set()
        async def answer(messages):
            threads.add(threading.get_ident())
            return {ANSWER!r}
        """
    )
    team.write_judge("import my_agent; assert threading.get_ident() not in my_agent.threads; return MET")
    pytester.runpytest("cases", "--replayer-agent=python:my_agent:answer").assert_outcomes(passed=1)
