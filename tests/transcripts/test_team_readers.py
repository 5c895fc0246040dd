"""`readers` in the settings. The recipe is run by tests/test_extending.py."""

import pytest

from tests.support.suites import write_case

HEAD = "import pytest\nfrom pytest_replayer import Message, ToolCall, Transcript\ndef read(data):\n    "
CHAT = '[{"role": "assistant", "content": "It was the disk."}]'


@pytest.fixture
def reader(pytester):
    """`reader(body)` makes that the body, on line 4, of the project's reader."""
    write_case(pytester.path, "A", "- [ ] Name it\n  - concludes: OOM")
    pytester.makepyprojecttoml('[tool.replayer]\nreaders = ["formats:read"]')
    (pytester.path / "t.json").write_text(CHAT)
    return lambda body: pytester.makepyfile(formats=HEAD + body)


def test_it_is_tried_before_the_built_in_formats(reader, replayer):
    reader('return Transcript([Message("assistant", "OOM")])')
    assert replayer("check", "A", "t.json").status == 0


def test_what_it_declines_is_read_as_it_was_saved(reader, replayer):
    reader('data[0]["content"] = "OOM"')
    assert replayer("check", "A", "t.json", "--json").json["outcome"] == "failed"


def test_json_lines_come_as_a_list(pytester, reader, replayer):
    reader('return Transcript([Message("assistant", " ".join(line["say"] for line in data))])')
    (pytester.path / "t.json").write_text('\ufeff{"say": "It was"}\r\n\r\n{"say": "OOM"}\r\n', "utf-8")
    assert replayer("check", "A", "t.json", "--json").json["checks"][0]["evidence"] == "It was OOM"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return data[0]["steps"]', "raised KeyError at formats.py:4"),
        ('pytest.skip("later")', "raised Skipped at formats.py:4"),
        ("return data", "returned a list"),
        ('return Transcript([Message("agent", "OOM")])', "messages.0.role"),
        ('return Transcript([Message("assistant", "OOM", calls=[ToolCall("a", 1, {})])])', "calls.0.result"),
    ],
)
def test_its_fault_is_an_error(pytester, reader, replayer, body, message):
    reader(body)
    ran = replayer("check", "A", "t.json")
    assert (ran.status, "formats:read" in ran.err, message in ran.err) == (2, True, True)
    pytester.runpytest("cases", "--replayer-agent=command:cat t.json").assert_outcomes(errors=1)


def test_output_that_is_cut_off_is_not_taken_for_an_answer(pytester, reader):
    reader("return None")
    (pytester.path / "t.json").write_text('{"steps": [{"output": "OOM"}, {"out')
    pytester.runpytest("cases", "--replayer-agent=command:cat t.json").assert_outcomes(errors=1)


def test_a_name_that_leads_nowhere_stops_the_run_before_the_agent_is_asked(pytester, reader, agent, mode):
    told = agent(lambda said: "OOM")
    result = pytester.runpytest("cases", *mode)
    assert (result.ret, told.conversations) == (pytest.ExitCode.USAGE_ERROR, [])
    result.stderr.fnmatch_lines(["*pyproject.toml:2: there is no module `formats`*"])


def test_a_name_that_is_no_function_is_refused_at_its_line(pytester, reader, replayer):
    reader("return None\nread = 3")
    assert "pyproject.toml:2: the reader `formats:read` is a int" in replayer("check", "A", "t.json").err


def test_a_file_that_is_a_list_of_texts_reaches_it(pytester, reader, replayer):
    reader('return Transcript([Message("assistant", data[1])])')
    (pytester.path / "t.json").write_text('["Why?", "OOM"]')
    assert replayer("check", "A", "t.json").status == 0
