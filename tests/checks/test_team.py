"""A team's own checks, through each door."""

import json
import textwrap

import pytest

from pytest_replayer.checks.check import Reading
from pytest_replayer.checks.team import team_kind
from pytest_replayer.transcripts.model import Transcript
from tests.support.stand_ins import call, verdict
from tests.support.suites import case_records, outcomes, run_folders, write_case

SECRET = "sk-abcdefghijklmnopqrstuvwxyz0123456789"
HEAD = "import sys\nimport pytest\nfrom pytest_replayer.checks.verdict import Verdict\n"
BOX = "- [ ] Gives a query\n  - valid_sql: SELECT 1\n"


@pytest.fixture
def team(pytester):
    """`team(body)` makes that the body of the check `valid_sql`, whose function is on line 4."""

    def define(body="return value in transcript.answer", line='valid_sql = "my_checks:valid_sql"'):
        body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        (pytester.path / "my_checks.py").write_text(f"{HEAD}def valid_sql(value, transcript):\n{body}\n")
        (pytester.path / "pyproject.toml").write_text(f"[tool.replayer.checks]\n{line}\n")

    return define


def stored(pytester, case="A"):
    return run_folders(pytester.path)[-1] / case / "trial-1.json"


@pytest.mark.parametrize("arguments", [(), ("-n", "2"), ("--replayer-concurrency=4",)], ids=str)
def test_it_decides_and_can_be_forbidden(pytester, agent, team, arguments):
    team()
    agent(lambda said: "Run SELECT 1.")
    write_case(pytester.path, "MET", BOX)
    write_case(pytester.path, "MISSED", "- [ ] A\n  - **Valid SQL**： `SELECT 2`")
    write_case(pytester.path, "KEPT", "- [ ] A\n  - never valid-sql: DROP")
    write_case(pytester.path, "BROKEN", "- [ ] A\n  - Never_Valid_SQL: SELECT")
    pytester.runpytest(*arguments).assert_outcomes(passed=2, failed=2)
    cases = case_records(pytester.path)
    missed, broken = cases["MISSED"]["checks"][0], cases["BROKEN"]["checks"][0]
    assert (cases["MISSED"]["follow_ups"], missed["reason"]) == (3, 'valid_sql does not hold for "SELECT 2"')
    assert (cases["BROKEN"]["follow_ups"], broken["forbidden"]) == (0, True)
    assert broken["first_miss"]["check"] == "never valid_sql: SELECT"


FAULTS = {
    "raise KeyError('id')": "raised KeyError at my_checks.py:5: 'id'",
    "sys.exit(0)": "raised SystemExit",
    "pytest.skip('no database')": "raised Skipped",
    "pytest.fail('wrong')": "raised Failed",
    "return None": "returned NoneType",
    "return 'yes'": "returned str",
    "return 1": "returned int",
    "return __import__('asyncio').sleep(0)": "returned coroutine",
    "return Verdict('passed')": "returned the status `passed`",
    "return Verdict('met', reason=3)": "returned a Verdict whose",
    "return Verdict('error', reason='no database')": "gave an error: no database",
}


def test_whatever_is_no_verdict_is_an_error(pytester, agent, team, mode):
    team("".join(f"if value == '{n}': {fault}\n" for n, fault in enumerate(FAULTS)))
    agent(lambda said: "Done.")
    for n in range(len(FAULTS)):
        write_case(pytester.path, f"A{n}", f"- [ ] A\n  - valid_sql: {n}")
        write_case(pytester.path, f"N{n}", f"- [ ] A\n  - never valid_sql: {n}")
    pytester.runpytest(*mode).assert_outcomes(errors=2 * len(FAULTS))
    for name, case in case_records(pytester.path).items():
        assert f"`my_checks:valid_sql` (my_checks.py:4) {[*FAULTS.values()][int(name[1:])]}" in case["reason"]


def test_an_interrupt_is_not_an_error():
    def interrupted(value, transcript):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        team_kind("slow", "my:slow", interrupted)("x").decide(Reading(Transcript()))


def test_it_sees_the_real_conversation_once_and_changes_nothing(pytester, agent, team):
    team("""
        open("seen.txt", "a").write(transcript.answer + "\\n")
        answer = transcript.answer
        transcript.calls[0].arguments.clear()
        transcript.messages[-1].text = "changed"
        return Verdict("met", answer, answer * 1000)
    """)
    agent(lambda said: [call("logs", {"id": 1}), f"Use {SECRET} here."])
    others = '  - says: here\n  - calls: logs with {"id": 1}\n  - valid_sql: again'
    write_case(pytester.path, "A", BOX + others)
    pytester.runpytest().assert_outcomes(passed=1)
    assert (pytester.path / "seen.txt").read_text().splitlines() == [f"Use {SECRET} here."] * 2
    text = stored(pytester).read_text()
    assert (SECRET in text, "changed" in text) == (False, False)
    assert len(json.loads(text)["checks"][0]["reason"]) < 1000


@pytest.mark.parametrize("value", ["orders_2026", "/orders_2026(/"])
def test_a_follow_up_never_holds_its_value(pytester, agent, team, value):
    team("return Verdict('not_met', reason=value, hint=f'Read the schema of {value}')")
    told = agent(lambda said: "Done.")
    write_case(pytester.path, "A", f"- [ ] Queries {value}\n  - valid_sql: {value}\n  - valid_sql: **")
    pytester.runpytest().assert_outcomes(failed=1)
    said = "".join(told.conversations[0])
    assert ("Read the schema of" in said, "orders" in said) == (True, False)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('Says = "my_checks:valid_sql"', "`Says` is a key already"),
        ('hint = "my_checks:valid_sql"', "`hint` is a key already"),
        ('valid-sql = "my_checks:valid_sql"', "`valid-sql` is a key already"),
        ('never_late = "my_checks:valid_sql"', "`never_late` cannot be the key"),
        ('"a:b" = "my_checks:valid_sql"', "`a:b` cannot be the key"),
        ('other = "missing:other"', "there is no module `missing`"),
        ('other = "my_checks:other"', "importing `my_checks:other` raised AttributeError"),
        ('other = "skipping:other"', "importing `skipping:other` raised Skipped"),
        ('other = "my_checks:sys"', "`my_checks:sys` cannot be called"),
    ],
)
def test_an_unusable_check_is_refused_first(pytester, agent, team, replayer, line, problem):
    team(line=f'valid_sql = "my_checks:valid_sql"\n{line}')
    pytester.makepyfile(skipping="import pytest\npytest.importorskip('absent')")
    told = agent(lambda said: "Done.")
    write_case(pytester.path, "A", BOX)
    result, linted = pytester.runpytest(), replayer("lint")
    assert (result.ret, told.conversations, linted.status) == (pytest.ExitCode.USAGE_ERROR, [], 2)
    assert f"pyproject.toml:3: {problem}" in result.stderr.str()
    assert f"pyproject.toml:3: {problem}" in linted.err


def test_broken_settings_stop_only_a_run_of_cases(pytester, agent, team, mode):
    team(line='valid_sql = "missing:valid_sql"')
    agent(lambda said: "Done.")
    write_case(pytester.path, "A", BOX, tags=["sql"])
    pytester.makepyfile(test_unit="def test_unit(): pass")
    result = pytester.runpytest("-m", "sql", *mode)
    assert (result.ret, "Traceback" in result.stdout.str()) == (pytest.ExitCode.USAGE_ERROR, False)
    assert "pyproject.toml:2: there is no module" in result.stderr.str()
    pytester.runpytest("-k", "test_unit", *mode).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("valid_slq: x", 1, "Did you mean `valid_sql:`?"),
        ("must not valid_sql: x", 1, "Did you mean `never valid_sql:`?"),
        ("valid_sql x", 1, "put a colon after `valid_sql`"),
        ("says 1:1:1", 1, "put a colon after `says`"),
        ("p99_below: 3", 1, "`p99_below:` is not a check. Add it to [tool.replayer.checks]"),
        ("never p99_below: 3", 1, "`never p99_below:` is not a check"),
        ("polite: yes", 0, "`polite:` is not a check, and is read as part of the checkbox's text"),
    ],
)
def test_a_line_that_is_no_check_is_reported(pytester, team, replayer, line, status, message):
    team()
    write_case(pytester.path, "A", f"{BOX}  - {line}")
    ran = replayer("lint")
    assert (ran.status, message in ran.out) == (status, True)


def test_without_team_checks_a_remark_like_a_key_still_runs(pytester, replayer, agent):
    agent(lambda said: "It was OOM.")
    write_case(pytester.path, "A", "- [ ] Name it\n  - concludes: OOM\n  - max_connections: 151")
    pytester.runpytest("cases").assert_outcomes(passed=1)
    ran = replayer("lint")
    assert (ran.status, "`max_connections:` is not a check" in ran.out) == (0, True)


def test_remarks_stay_remarks(pytester, team, replayer):
    team()
    remarks = ["Note: max_rows: 3", "note: x", "Hint 2: look", "See max_rows: 3", "https://wiki.test/a"]
    write_case(pytester.path, "A", BOX + "".join(f"  - {remark}\n" for remark in remarks))
    assert replayer("lint", "--strict").status == 0


def test_a_check_that_is_not_configured_passes_nothing(pytester, agent, team):
    team(line='renamed = "my_checks:valid_sql"')
    agent(lambda said: "OOM")
    write_case(pytester.path, "A", f"{BOX}  - says: OOM")
    pytester.runpytest().assert_outcomes(errors=1)


def test_the_commands_use_it(pytester, agent, judge, team, replayer):
    team()
    agent(lambda said: "Run SELECT 1.")
    judge(lambda text: verdict("met", "Run SELECT 1."))
    write_case(pytester.path, "A", f"{BOX}  - judge: Explains it")
    pytester.runpytest("--replayer-trials=5").assert_outcomes(passed=1)
    assert replayer("baseline", "approve", "--by", "on-call", "--reason", "First").status == 0
    assert replayer("label", "A", "1", "met", "--by", "on-call", "--json").json["checks"] == [
        "judge: Explains it"
    ]
    assert replayer("regrade").status == 0
    trial = stored(pytester)
    assert replayer("check", "A", trial).status == 0
    write_case(pytester.path, "B", BOX.replace("1", "2"))
    assert replayer("check", "B", trial).status == 1
    assert outcomes(pytester.path) == {"B": "failed"}


def test_its_miss_is_grouped_and_drafted(pytester, agent, team, replayer):
    team("return Verdict('not_met', reason='no query', instead='gave no query')")
    agent(lambda said: "Restart it.")
    write_case(pytester.path, "A", f"## Root cause\nA lost index.\n## Scoring rubric\n{BOX}")
    pytester.runpytest().assert_outcomes(failed=1)
    assert "valid_sql: gave no query" in replayer("patterns", "list").out
    for _ in range(2):  # the second time, the check is read from the stored postmortem
        ran = replayer("postmortem", stored(pytester), "--case", "B")
        assert ran.status == 0, ran.err
        assert BOX in (pytester.path / "cases/B/expected.md").read_text()
    assert "catches the mistake" in (pytester.path / "cases/B/postmortem.md").read_text()
    assert replayer("approve", "B", "--by", "on-call").status == 0
