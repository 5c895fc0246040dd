"""docs/limits.md: input past a limit is refused by name, and hostile input below it is read."""

import json
import sys

import pytest

from pytest_replayer.base import http, programs, regexes
from tests.support.servers import Reply
from tests.support.stand_ins import call, completion, verdict
from tests.support.suites import case_records, write_case
from tests.transcripts.samples import span, trace

BOX = "- [ ] Name the cause\n  - says: OOM\n"
CASE, MB = "cases/A/expected.md", 1_000_000
HEAD = "---\nprompt: Why?\n---\n"
LINT, RUN = ("lint",), ("pytest",)
CHECK = ("check", "A", "chat.json")


def aliases(levels, width, first="x"):
    rows = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(levels))
    return f"a0: &a0 {first}\n" + "".join(rows)


def chat(*texts):
    return json.dumps(
        [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    )


def pattern(text):
    return f"{HEAD}- [ ] A\n  - says: /{text}/"


def deep_call(depth):
    use = '{"type": "tool_use", "name": "a", "input": ' + "[" * depth + "]" * depth + "}"
    return '[{"role": "assistant", "content": [' + use + "]}]"


# The file, its text (or its start and its size), the doors that read it, and what they must say.
PAST = {
    "case size": (CASE, (HEAD, MB + 1), [LINT, RUN], "the limit is 1 MB"),
    "case lines": (CASE, HEAD + BOX + "  more\n" * 10_000, [LINT, RUN], "10,000 lines"),
    "checkboxes": (CASE, HEAD + BOX * 201, [LINT, RUN], "200 checkboxes"),
    "checks": (CASE, HEAD + BOX + "  - says: x\n" * 1_000, [LINT, RUN], "1,000 checks"),
    "pattern size": (CASE, pattern("a" * 2_001), [LINT, RUN], "2,000 characters"),
    "pattern repeats": (CASE, pattern("((a){999}){999}"), [LINT, RUN], "multiply to over"),
    "a long group repeated": (CASE, pattern(f"(?i)({'.' * 1_900}){{9999}}"), [LINT], "multiply to over"),
    "registry size": ("cases/cases.yaml", ("", 20 * MB + 1), [LINT, RUN], "the limit is 20 MB"),
    "registry id": ("cases/cases.yaml", "- id: " + "x" * 256, [LINT, RUN], "cannot be a folder's name"),
    "issues size": ("issues/issues.yaml", ("", 20 * MB + 1), [LINT, RUN], "the limit is 20 MB"),
    "baseline size": ("cases/baseline.yaml", ("", 20 * MB + 1), [RUN], "the limit is 20 MB"),
    "case's baseline size": (
        CASE.replace("expected.md", "baseline.yaml"),
        ("", 20 * MB + 1),
        [RUN],
        "is 20 MB",
    ),
    "labels size": ("cases/labels.yaml", ("", 20 * MB + 1), [("calibrate",)], "the limit is 20 MB"),
    "yaml depth": ("cases/cases.yaml", "[" * 100_000, [LINT, RUN], "over 50 deep"),
    "yaml just too deep": ("cases/cases.yaml", "[" * 52 + "]" * 52, [LINT], "over 50 deep"),
    "alias depth": ("cases/cases.yaml", aliases(1_500, 1), [LINT, RUN], "over 50 deep"),
    "alias count": ("cases/cases.yaml", aliases(10, 10), [LINT, RUN], "Use fewer aliases"),
    "alias text": ("cases/cases.yaml", aliases(4, 10, "x" * 100_000), [LINT, RUN], "Use fewer aliases"),
    "settings size": ("pyproject.toml", ("#", MB + 1), [LINT], "the limit is 1 MB"),
    "settings depth": ("pyproject.toml", "a = " + "[" * 100_000, [LINT], "nested hundreds deep"),
    "settings key": ("pyproject.toml", "a." * 100_000 + "a = 1", [LINT], "over 100 parts"),
    "settings number": ("pyproject.toml", "a = " + "9" * 5_000, [LINT], "not valid TOML"),
    "timeout": (
        "pyproject.toml",
        "[tool.replayer.profiles.a]\ntimeout = inf",
        [LINT, RUN],
        "equal to 604800",
    ),
    "transcript size": ("chat.json", ("[", 200 * MB + 1), [CHECK], "the limit is 200 MB"),
    "trial size": ("chat.json", ('{"format": 1, "run":', 200 * MB + 1), [CHECK], "the limit is 200 MB"),
    "json depth": ("chat.json", "[" * 100_000, [CHECK], "over 100 deep"),
    "argument depth": ("chat.json", deep_call(102), [CHECK], "over 100 deep"),
    "span depth": (
        "chat.json",
        json.dumps(trace(*(span(f"s{n}", n, {}, parent=f"s{n - 1}") for n in range(202)))),
        [CHECK],
        "over 200 deep",
    ),
}

# Any of these would take minutes if its time grew with the square of its size.
BELOW = {
    **{
        f"a line of {unit!r}": (CASE, HEAD + BOX + "\n" + unit * (990_000 // len(unit)) + "x")
        for unit in (" ", "[", "*", "_", "- ")
    },
    "spaces in a bracket": (CASE, HEAD + BOX + "\n[" + " " * 990_000 + "x"),
    "spaces in a call": (CASE, HEAD + BOX + "  - never calls: a with b" + " " * 990_000 + "c"),
    "wrapped lines": (CASE, HEAD + "- [ ] A\n" + ("  " + "word " * 19 + "\n") * 9_900 + "  - says: OOM"),
    "group titles": (CASE, HEAD + "# Rubric\n" + "Root cause\n---\n" * 4_900 + BOX),
    "merged keys": (
        CASE,
        "---\nprompt: Why?\nb: &b {}\nc: {"
        + "".join(f"k{n}: 1, " for n in range(30_000))
        + "<<: ["
        + "*b, " * 30_000
        + "]}\n---\n"
        + BOX,
    ),
    "underscores in an answer": ("chat.json", chat("Why?", "a" + "_" * MB + "b oom")),
    "thousands of turns": (
        "chat.json",
        chat(*(text for n in range(3_000) for text in (f"And what of node {n}?", f"OOM at {n * 7}."))),
    ),
    "an echoed prompt": (
        "chat.json",
        chat(prompt := " ".join(f"w{n}" for n in range(30_000)), f"{prompt.upper()}!\n" * 3 + "OOM"),
    ),
}


def lay_out(root, name, content):
    write_case(root, "A", BOX)
    (root / "chat.json").write_text(chat("Why?", "OOM"))
    (path := root / name).parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write(content if isinstance(content, str) else content[0])
        if not isinstance(content, str):
            file.truncate(content[1])


@pytest.mark.parametrize("limit", PAST)
def test_a_file_past_a_limit_is_refused(pytester, replayer, agent, limit):
    name, content, doors, message = PAST[limit]
    told = agent(lambda said: "OOM")
    lay_out(pytester.path, name, content)
    for door in doors:
        if door == RUN:
            result = pytester.runpytest("cases/")
            status, said = result.ret, result.stdout.str() + result.stderr.str()
        else:
            ran = replayer(*door)
            status, said = ran.status, ran.out + ran.err
        assert status != 0
        assert message in " ".join(said.split())
        assert name in said
    assert not told.conversations


@pytest.mark.parametrize("shape", BELOW)
def test_hostile_input_below_the_limits_is_read(pytester, replayer, shape):
    lay_out(pytester.path, *BELOW[shape])
    ran = replayer(*CHECK)
    assert ran.status == 0, (ran.out + ran.err)[:500]


def test_a_repeat_is_no_answer_however_long_the_conversation(pytester, replayer):
    turns = [text for n in range(100) for text in (f"Was it OOM on node {n}?", "Let me see.")]
    lay_out(pytester.path, "chat.json", chat(*turns, "Well?", "WAS IT *OOM* ON NODE 3!"))
    ran = replayer(*CHECK)
    assert (ran.status, "only repeated" in ran.out) == (1, True)


def reason_for_error(pytester, *arguments):
    pytester.runpytest(*arguments).assert_outcomes(errors=1)
    return case_records(pytester.path)["A"]["reason"]


def test_after_one_slow_pattern_no_other_is_tried(pytester, agent, monkeypatch):
    monkeypatch.setattr(regexes, "SECONDS", 0.05)
    agent(lambda said: "a" * 100 + "!")
    write_case(pytester.path, "A", "".join(f"- [ ] A\n  - says: /(a|aa)+{n}?$/\n" for n in range(9)))
    assert "ran for over" in reason_for_error(pytester)
    checks = case_records(pytester.path)["A"]["checks"]
    assert ["not tried" in check["reason"] for check in checks] == [False] + [True] * 8


def test_a_reply_past_the_limit_is_an_error(pytester, agent, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", MB)
    agent(lambda said: [call("logs", result="x" * MB), "OOM"])
    write_case(pytester.path, "A", BOX)
    assert "sent over 1 MB" in reason_for_error(pytester)


def test_a_programs_output_past_the_limit_is_an_error(pytester, monkeypatch):
    monkeypatch.setattr(programs, "MAX_OUTPUT_BYTES", MB)
    write_case(pytester.path, "A", BOX)
    option = f"--replayer-agent=command:{sys.executable} -c \"print('OOM ' * {MB})\""
    assert "printed over 1 MB" in reason_for_error(pytester, option)


def test_a_conversation_too_long_for_the_judge_is_an_error(pytester, agent, judge):
    agent(lambda said: "OOM " * 75_000)
    asked = judge(lambda text: verdict("met", "OOM"))
    write_case(pytester.path, "A", "- [ ] Prose")
    assert "`judge_max_chars` is 300,000" in reason_for_error(pytester)
    assert not asked.asked


@pytest.mark.parametrize("url", ["http://a..b", "http://me:[]x@127.0.0.1"])
def test_an_address_that_cannot_be_one_is_named(pytester, url):
    write_case(pytester.path, "A", BOX)
    pytester.runpytest(f"--replayer-agent=workspace:{url}").stderr.fnmatch_lines(["*is not an address*"])


def test_a_field_nested_past_parsing_is_named(pytester):
    pytester.makepyprojecttoml(
        f'[tool.replayer.profiles.a]\nurl = "http://127.0.0.1"\napi.id = "{"(" * 2_000}"'
    )
    write_case(pytester.path, "A", BOX)
    pytester.runpytest("--replayer-agent=a").stderr.fnmatch_lines(["*`api.id` is not a JMESPath expression*"])


def test_half_a_character_from_a_server_is_an_error(pytester, agent, judge, serve):
    agent(lambda said: "OOM")
    judge(lambda text: Reply({"choices": "\ud800"}))
    write_case(pytester.path, "A", "- [ ] Prose")
    assert "sent no model reply" in reason_for_error(pytester)
    odd = serve(lambda request: {"id": "\ud800"})
    assert "finds no id" in reason_for_error(pytester, f"--replayer-agent=workspace:{odd.url}")


def test_a_date_in_a_profiles_body_is_sent_as_text(pytester, serve):
    server = serve(lambda request: completion("OOM"))
    profile = f'kind = "openai"\nurl = "{server.url}"\nbody = {{ since = 2026-01-02 }}'
    pytester.makepyprojecttoml(f"[tool.replayer.profiles.a]\n{profile}")
    write_case(pytester.path, "A", BOX)
    pytester.runpytest("--replayer-agent=a").assert_outcomes(passed=1)
    assert server.requests[0].json["since"] == "2026-01-02"
