"""The command that runs one case again."""

import shlex

from pytest_replayer.reports.markdown import render_summary
from pytest_replayer.results.store import Run
from tests.reports.browser import Page
from tests.support.stand_ins import completion
from tests.support.suites import everything_in, run_folders, summary, write_case

RUBRIC = "- [ ] Names the cause\n  - says: OOM"


def test_it_fails_again_in_a_shell_without_the_variables(pytester, agent, judge, monkeypatch, mode):
    told = agent(lambda said: "No idea.")
    judge(lambda asked: {})
    write_case(pytester.path, "A", RUBRIC)
    pytester.makepyprojecttoml('[tool.replayer]\nagent = "command:echo OOM"\nfollow_ups = 0')
    assert pytester.runpytest("--replayer-trials=2", *mode).ret == 1
    command = (
        f"pytest cases/ --replayer-agent=workspace:{told.server.url} --replayer-judge=openai:scripted "
        "--replayer-trials=2 -k A"
    )
    assert command in Page((run_folders(pytester.path)[-1] / "report.html").read_text("utf-8")).text
    monkeypatch.delenv("REPLAYER_AGENT")
    monkeypatch.delenv("REPLAYER_JUDGE")
    assert pytester.runpytest(*shlex.split(command)[1:]).ret == 1


def test_it_keeps_no_secret_and_a_public_repository_gets_no_address(pytester, serve, monkeypatch):
    server = serve(lambda request: completion("No idea."))
    monkeypatch.setenv("REPLAYER_AGENT", f"openai:{server.url}?key=plainwords&v=1")
    write_case(pytester.path, "A", RUBRIC)
    assert pytester.runpytest("--replayer-follow-ups=0").ret == 1
    assert server.url in shlex.split(summary(pytester.path)["reproduce"])[2]
    assert "plainwords" not in everything_in(pytester.path / "results")
    public = render_summary(Run(run_folders(pytester.path)[-1]).summary(), 60_000, quotes=False)
    assert "'--replayer-agent=openai:URL'" in public
    assert server.url not in public
