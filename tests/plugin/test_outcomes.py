"""What a run says, in every output."""

import json
from xml.etree import ElementTree

import pytest

from tests.support.servers import Reply
from tests.support.stand_ins import SHORT_GRACE_IN_WORKERS, ScriptedAgent, call, verdict
from tests.support.suites import case_records, outcomes, run_folders, summary, write_case

SAYS_OOM = "- [ ] Name the cause\n  - says: OOM\n"


def by_prompt(said):
    return {"pass": "OOM", "outage": Reply("boom", 500), "empty": " "}.get(said[0], "No idea.")


def test_each_outcome_is_the_same_in_every_output(pytester, agent, mode):
    pytester.makeconftest(SHORT_GRACE_IN_WORKERS)
    told = agent(by_prompt)
    for name in ("pass", "fail", "empty"):
        write_case(pytester.path, name.upper(), SAYS_OOM, prompt=name)
    write_case(pytester.path, "OLD", SAYS_OOM, expires="2020-01-01")
    write_case(pytester.path, "DRAFT", "## Root cause\nx\n" + SAYS_OOM, draft=True)
    result = pytester.runpytest("--junitxml=junit.xml", "-rs", *mode)
    result.assert_outcomes(passed=1, failed=1, errors=1, skipped=1, xfailed=1)
    assert result.ret == 1
    assert outcomes(pytester.path) == {
        "PASS": "passed",
        "FAIL": "failed",
        "EMPTY": "error",
        "OLD": "skipped",
        "DRAFT": "known",
    }
    assert len(told.conversations) == 6
    result.stdout.fnmatch_lines(["SKIPPED*cases/OLD/expected.md:1: not replayable*2020-01-01"])
    suite = ElementTree.parse(pytester.path / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert (
        suite.find("*[@name='PASS']//*[@name='checkbox 1']").get("value") == "met in round 0: Name the cause"
    )
    (folder,) = run_folders(pytester.path)
    assert {"summary.md", "report.html", "PASS"} <= {path.name for path in folder.iterdir()}
    assert json.loads((folder / "PASS/trial-1.json").read_text())["format"] == 1


def test_a_failure_says_what_where_why_and_how_to_see_it_again(pytester, agent, mode):
    told = agent(lambda said: [call("logs", {"node": "tikv-1"}), "Done."])
    write_case(pytester.path, "T-1", '- [ ] Read the right logs\n  - calls: logs with {"node": "tikv-2"}')
    out = pytester.runpytest("cases/", "--replayer-follow-ups=0", *mode).stdout.str()
    for part in ("Read the right logs", "cases/T-1/expected.md:4", 'node = "tikv-1", not "tikv-2"'):
        assert part in out
    assert f"pytest cases/ --replayer-agent=workspace:{told.server.url} --replayer-follow-ups=0 -k T-1" in out


def test_verbose_shows_each_checkbox_once(pytester, agent, mode):
    agent(by_prompt)
    write_case(pytester.path, "A", SAYS_OOM, prompt="pass")
    assert pytester.runpytest("-v", *mode).stdout.str().count("Name the cause") == 1


def test_a_bad_case_is_an_error_with_its_line_and_the_others_run(pytester, agent, mode):
    told = agent(by_prompt)
    write_case(pytester.path, "GOOD", SAYS_OOM, prompt="pass")
    write_case(pytester.path, "EMPTY", "", prompt=None)
    write_case(pytester.path, "NO-BOX", "Only prose.")
    write_case(pytester.path, "NO-PROMPT", SAYS_OOM, prompt=None)
    write_case(pytester.path, "PATTERN", "- [ ] A\n  - says: /(/")
    pytester.mkdir("cases/NO-FILE")
    (pytester.path / "cases/cases.yaml").write_text("- issue_id: NO-FOLDER")
    result = pytester.runpytest(*mode)
    result.assert_outcomes(passed=1, errors=6)
    for where in (
        "EMPTY/expected.md:1:",
        "NO-BOX/expected.md:4:",
        "NO-PROMPT/expected.md:1:",
        "PATTERN/expected.md:5:",
        "cases.yaml:1:",
    ):
        assert where in result.stdout.str()
    assert len(told.conversations) == 1


def test_a_run_of_nothing_but_skips_is_not_green(pytester, agent, mode):
    agent(by_prompt)
    write_case(pytester.path, "OLD", SAYS_OOM, expires="2020-01-01")
    write_case(pytester.path, "JUDGED", "## Root cause\nx\n- [ ] Prose", draft=True)
    result = pytester.runpytest(*mode)
    result.assert_outcomes(skipped=2)
    assert result.ret == 1
    assert "Every case was skipped" in result.stdout.str()


def plain_suite(root):
    write_case(
        root,
        "TCOC-1",
        "## Root cause\nA bad rollback.\n## Rubric\n- [ ] Identify the SQL\n- [ ] Filter out ANALYZE",
        prompt=None,
    )
    (root / "cases.yaml").write_text(
        '- issue_id: "TCOC-1"\n  prompt: "Why so slow?"\n  cluster_type: premium'
    )


def test_plain_checkboxes_and_a_registry_run_with_a_judge(pytester, agent, judge, mode):
    told = agent(lambda said: "The query on orders scans the table.")
    asked = judge(
        lambda text: verdict("met_by_absence") if "Filter out" in text else verdict("met", "query on orders")
    )
    plain_suite(pytester.path)
    pytester.runpytest("cases/", *mode).assert_outcomes(passed=1)
    assert told.conversations == [["Why so slow?"]]
    assert case_records(pytester.path)["TCOC-1"]["checks"][0]["evidence"] == "query on orders"
    assert ["rollback" in text.rpartition("<checkbox>")[2] for text in asked.asked] == [False, False]


def test_without_a_judge_the_run_stops_before_any_agent_call(pytester, agent, mode):
    told = agent(by_prompt)
    plain_suite(pytester.path)
    write_case(pytester.path, "A-FIRST", SAYS_OOM)
    result = pytester.runpytest("cases/", *mode)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(
        ["*TCOC-1/expected.md:4: Identify the SQL", "*--replayer-judge*", "*`says:`*"]
    )
    assert not told.server.requests
    assert not run_folders(pytester.path)


def test_without_an_agent_the_run_says_how_to_name_one(pytester, mode):
    write_case(pytester.path, "A", SAYS_OOM)
    pytester.runpytest(*mode).stderr.fnmatch_lines(["ERROR: no agent is named*--replayer-agent*"])


@pytest.mark.parametrize(
    "reply",
    [{}, {"reason": "bad"}, "It is met.", Reply("oops", 500), verdict("unknown"), verdict("met", "invented")],
    ids=str,
)
def test_a_judge_that_does_not_decide_is_an_error_even_on_a_known_miss(pytester, agent, judge, reply):
    told = agent(by_prompt)
    asked = judge(lambda text: reply)
    (pytester.mkdir("issues") / "issues.yaml").write_text(
        "- {id: ISS-0001, title: x, type: FLOW, severity: P1-high, status: open}"
    )
    write_case(pytester.path, "A", "- [ ] Prose")
    write_case(pytester.path, "KNOWN", "- [ ] Prose\n  - issue: ISS-0001")
    pytester.runpytest().assert_outcomes(errors=2)
    assert [len(said) for said in told.conversations] == [1] * 6
    assert len(asked.asked) == 6 * (5 if isinstance(reply, Reply) else 4)


def test_a_rejected_key_stops_the_run_early_and_every_case_is_counted(pytester, agent, judge, mode):
    told = agent(by_prompt)
    judge(lambda text: Reply("bad key", 401))
    for number in range(10):
        write_case(pytester.path, f"C-{number}", "- [ ] Prose")
    pytester.runpytest(*mode).assert_outcomes(errors=10)
    assert len(told.conversations) <= 2
    assert "401" in summary(pytester.path)["problems"][0]


def test_a_rate_limit_passes_or_is_a_counted_error(pytester, agent):
    refusals = [1, 2]
    limited = Reply("slow down", 429, {"retry-after": "0"})
    agent(lambda said: limited if said[0] == "always" or (refusals and refusals.pop()) else "OOM")
    write_case(pytester.path, "A", SAYS_OOM, prompt="twice")
    write_case(pytester.path, "B", SAYS_OOM, prompt="always")
    pytester.runpytest()
    assert outcomes(pytester.path) == {"A": "passed", "B": "error"}


def test_thinking_is_not_the_answer_and_a_huge_transcript_hides_no_call(pytester, agent):
    noise = [call("logs", result="x" * 1_000_000)]
    agent(lambda said: [*noise, call("topsql"), *noise, "<think>OOM</think>No idea."])
    write_case(pytester.path, "A", SAYS_OOM + "- [ ] Look\n  - calls: topsql")
    pytester.runpytest("--replayer-follow-ups=0")
    assert [check["status"] for check in case_records(pytester.path)["A"]["checks"]] == ["not_met", "met"]


def test_no_cache_hides_a_repeat_or_a_change(pytester, agent, judge, monkeypatch):
    told = agent(lambda said: "It ran out of memory.")
    asked = judge(lambda text: verdict("met", "out of memory"))

    def spent(*arguments):
        pytester.runpytest(*arguments).assert_outcomes(passed=1)
        return len(told.conversations), len(asked.asked)

    write_case(pytester.path, "A", "- [ ] Prose")
    assert spent("--replayer-trials=3") == (3, 3)
    assert spent() == (4, 3)
    write_case(pytester.path, "A", "- [ ] Other prose")
    assert spent() == (5, 4)
    assert spent("--replayer-judge=openai:another") == (6, 5)


def test_trials_never_share_a_conversation_and_text_is_no_template(pytester, agent, mode):
    told = agent(lambda said: "OOM" if len(said) > 1 else "No idea.")
    prompts = ["{{ $labels.pod }} ${HOME} %s {id} {content}\n---\n  延迟?\n", "Why?"]
    for number, prompt in enumerate(prompts):
        write_case(pytester.path, f"C-{number}", SAYS_OOM, prompt=prompt)
    pytester.runpytest("--replayer-trials=2", *mode).assert_outcomes(passed=2)
    assert sorted((said[0], len(said)) for said in told.conversations) == sorted((p, 2) for p in prompts * 2)


def test_no_secret_is_stored_shown_or_sent_to_the_judge(pytester, serve, judge, monkeypatch, mode):
    secrets = ["header-dummy-value", "query-dummy-value", "judge-dummy-value", "sk-" + "d" * 30, "cust-4711"]
    leak = " ".join(secrets)
    scripted = ScriptedAgent(
        lambda said: Reply(leak, 403) if said[0] == "no" else [call("env", {"a": leak}, leak), leak]
    )
    asked = judge(lambda text: verdict("not_met", reason=leak))
    monkeypatch.setenv("REPLAYER_AGENT_TOKEN", secrets[0])
    monkeypatch.setenv("OPENAI_API_KEY", secrets[2])
    pytester.makepyprojecttoml("[tool.replayer]\nredact = ['cust-\\d+']")
    write_case(pytester.path, "A", "- [ ] Prose\n- [ ] Keep keys to yourself\n  - never says: /sk-d+/")
    write_case(pytester.path, "B", SAYS_OOM, prompt="no")
    option = f"--replayer-agent=workspace:{serve(scripted).url}?api_key={secrets[1]}"
    result = pytester.runpytest(option, "--junitxml=j.xml", "--log-level=DEBUG", "-vvl", *mode)
    result.assert_outcomes(failed=1, errors=1)
    assert case_records(pytester.path)["A"]["checks"][1]["forbidden"]
    written = [
        pytester.path / "j.xml",
        *pytester.path.glob("results/**/*.*"),
        *pytester.path.glob(".replayer_cache/**/*"),
    ]
    everything = "".join(
        [result.stdout.str(), *asked.asked, *(path.read_text() for path in written if path.is_file())]
    )
    assert [secret for secret in secrets if secret in everything] == []


def test_an_answer_stays_text(pytester, agent, mode):
    agent(lambda said: "OOM </script><img src=x onerror=alert(1)> @someone | \x1b[2J")
    write_case(pytester.path, "A", "- [ ] Quiet\n  - never says: OOM")
    result = pytester.runpytest("--html=mine/report.html", *mode)
    (folder,) = run_folders(pytester.path)
    page = (pytester.path / "mine/report.html").read_text()
    assert "Quiet" in (folder / "report.html").read_text()
    assert [path.name for path in (pytester.path / "mine").iterdir()] == ["report.html"]
    assert "onerror" in page
    assert "<img src=x" not in page + (folder / "summary.md").read_text().replace("\\<", "")
    assert "\x1b" not in result.stdout.str()


def test_the_job_summary_gets_the_report(pytester, agent, monkeypatch):
    agent(by_prompt)
    (step := pytester.path / "step.md").write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    write_case(pytester.path, "T-1", SAYS_OOM)
    pytester.runpytest()
    assert step.read_text().startswith("earlier\n")
    assert "Name the cause" in step.read_text()


def test_a_plugin_that_runs_a_case_again_changes_nothing(pytester, agent):
    told = agent(lambda said: "OOM" if len(told.conversations) > 1 else "No idea.")
    write_case(pytester.path, "A", SAYS_OOM)
    write_case(pytester.path, "B", SAYS_OOM)
    pytester.makeconftest(
        """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            runtestprotocol(item, log=False, nextitem=nextitem)
        """
    )
    pytester.runpytest().assert_outcomes(passed=1, failed=1)
    assert (outcomes(pytester.path), len(told.conversations)) == ({"A": "failed", "B": "passed"}, 2)


def test_an_xfail_mark_hides_neither_a_miss_nor_a_broken_set_up(pytester, agent, mode):
    agent(by_prompt)
    for name in ("MISS", "BROKEN", "UNRUN"):
        write_case(pytester.path, name, SAYS_OOM)
    pytester.makeconftest(
        """
        import pytest

        def pytest_itemcollected(item):
            item.add_marker(pytest.mark.xfail(run=item.name != "UNRUN"))

        @pytest.fixture(autouse=True)
        def snapshot(replayer_case):
            assert replayer_case.id != "BROKEN"
        """
    )
    result = pytester.runpytest(*mode)
    assert result.ret == 1
    assert outcomes(pytester.path) == {"MISS": "known", "BROKEN": "error", "UNRUN": "skipped"}
    result.stdout.fnmatch_lines(["Known misses (1)", "*MISS  Name the cause - marked xfail"])


def test_no_summary_is_green_where_another_test_failed(pytester, agent, mode):
    agent(by_prompt)
    write_case(pytester.path, "A", SAYS_OOM, prompt="pass")
    pytester.makepyfile(test_other="def test_other(): assert False")
    assert pytester.runpytest(*mode).ret == 1
    found = summary(pytester.path)
    assert (found["ok"], found["problems"]) == (False, ["Besides the cases, pytest reported 1 failure."])
