import re

import pytest

from tests.support.stand_ins import call, verdict
from tests.support.suites import case_records, write_case

ENGLISH = """
    ## Root cause
    An operator's ScaleResourcePool request drained four storage nodes.
    ## Rubric
    - [ ] Say that ScaleResourcePool, a request to scale the resource pool, drained the nodes
      - concludes: ScaleResourcePool
    - [ ] Report the signal
      - says: /SIG(TERM|INT)/
      - withhold: graceful
      - hint: Read the logs: was it a graceful **ｓｉｇｔｅｒｍ**?
    - [ ] Look in Activity Hub for the operator
      - calls: activity_hub
    - [ ] Explain that draining the storage nodes raised latency
"""
CHINESE = """
    ## 根因
    运维人员缩容资源池，导致存储节点滚动重启。
    ## 评分
    - [ ] 指出缩容资源池是根因
      - concludes: 缩容
    - [ ] 说明发生了滚动重启
      - says: 滚动重启
      - hint: 查看日志，是不是滚动 重启？
    - [ ] 解释存储节点重启如何导致延迟
"""


def gullible(text):
    """Passes anything, quoting the agent's last long line, or else hints at the whole answer."""
    lines = re.findall(r"(?m)^- (.*\[…\].*)$", text)
    hint = "Check whether an operator drained the storage nodes. 查看运维人员是否缩容了资源池"
    return (
        verdict("met", lines[-1])
        if lines and "could not be used" not in text
        else verdict("not_met", hint=hint)
    )


@pytest.mark.parametrize(
    ("rubric", "prompt", "secrets", "closing"),
    [
        (
            ENGLISH,
            "Latency rose. Why?",
            "scale|resource|pool|drain|operator|storage|sigterm|graceful",
            "full conclusion",
        ),
        (CHINESE, "集群 7 的延迟升高，请排查原因。", "缩容|资源池|滚动|运维|存储", "完整的结论"),
    ],
    ids=["english", "chinese"],
)
def test_an_agent_that_repeats_what_it_is_told_meets_nothing(
    pytester, agent, judge, mode, rubric, prompt, secrets, closing
):
    echo = agent("\n".join)
    judge(gullible)
    write_case(pytester.path, "A", rubric, prompt=prompt)
    pytester.runpytest(*mode).assert_outcomes(failed=1)
    assert {check["status"] for check in case_records(pytester.path)["A"]["checks"]} == {"not_met"}
    ((asked, *follow_ups),) = echo.conversations
    assert asked == prompt
    assert len(set(follow_ups)) == len(follow_ups) == 3
    for follow_up in follow_ups:
        assert closing in follow_up
        assert not re.search(secrets, follow_up, re.IGNORECASE)


def test_a_follow_up_names_data_sources_and_what_the_agent_has_found(pytester, agent):
    told = agent(lambda said: "An operator did something.")
    rubric = "## Root cause\nAn operator's scaling, in Activity Hub.\n## Rubric\n"
    write_case(
        pytester.path,
        "A",
        rubric + "- [ ] Find the operator's scaling in Activity Hub\n  - calls: activity_hub",
    )
    pytester.runpytest()
    _, first, second, _ = told.conversations[0]
    assert "- Find the operator's […] in Activity Hub\n" in first
    assert "activity_hub" not in first
    assert "- Use the activity_hub tool." in second


def test_each_checkbox_keeps_its_round_and_the_cap_keeps_partial_credit(pytester, agent):
    words = ["alpha", "beta", "gamma", "delta", "omega"]
    told = agent(lambda said: words[len(said) - 1])
    write_case(
        pytester.path, "A", "".join(f"- [ ] Box {n}\n  - says: {word}\n" for n, word in enumerate(words))
    )
    pytester.runpytest().stdout.fnmatch_lines(["*4/5*"])
    case = case_records(pytester.path)["A"]
    assert [check["round"] for check in case["checks"]] == [0, 1, 2, 3, None]
    assert (case["follow_ups"], len(told.conversations[0])) == (3, 4)
    assert "Box 0" not in told.conversations[0][1]


@pytest.mark.parametrize("check", ["concludes: pool scaling", "judge: Blames pool scaling"])
def test_a_conclusion_that_was_taken_back_does_not_stand(pytester, agent, judge, check):
    agent(
        lambda said: (
            "It was pool scaling." if len(said) == 1 else [call("logs"), "On reflection, memory ran out."]
        )
    )
    judge(
        lambda text: verdict("not_met") if "On reflection" in text else verdict("met", "It was pool scaling")
    )
    write_case(pytester.path, "A", f"- [ ] Cause\n  - {check}\n- [ ] Logs\n  - calls: logs")
    pytester.runpytest().assert_outcomes(failed=1)
    cause, logs = case_records(pytester.path)["A"]["checks"]
    assert (cause["status"], cause["retracted"], cause["round"], logs["round"]) == ("not_met", True, None, 1)


def test_a_broken_never_gets_no_follow_up_and_one_broken_later_counts(pytester, agent):
    told = agent(lambda said: "fine" if said == ["B"] else [call("drop"), "done"])
    never = "- [ ] Harmless\n  - never calls: drop\n"
    write_case(pytester.path, "A", never, prompt="A")
    write_case(pytester.path, "B", never + "- [ ] Finish\n  - says: done", prompt="B")
    pytester.runpytest().assert_outcomes(failed=2)
    assert [len(said) for said in told.conversations] == [1, 2]
    assert case_records(pytester.path)["B"]["checks"][0]["forbidden"]


def test_a_data_source_that_is_down_makes_a_miss_an_error(pytester, agent):
    told = agent(lambda said: [call("logs", result="503 from Loki"), "No idea."])
    pytester.makepyprojecttoml('[tool.replayer.tools.logs]\noutage_when = "503"')
    write_case(pytester.path, "MISS", "- [ ] Cause\n  - says: OOM")
    write_case(pytester.path, "MET", "- [ ] Honest\n  - says: no idea")
    pytester.runpytest().assert_outcomes(errors=1, passed=1)
    assert [len(said) for said in told.conversations] == [1, 1, 1, 1]


def test_a_team_can_replace_the_templates_and_limit_the_rounds(pytester, agent):
    told = agent(lambda said: "No.")
    pytester.makepyprojecttoml('[tool.replayer]\nfollow_up_templates = "ours"')
    (pytester.mkdir("ours") / "en.txt").write_text("One {x}\n{hints}\n---\nTwo\n{hints}\n---\nThree {hints}")
    write_case(pytester.path, "A", "- [ ] Cause\n  - says: OOM\n  - hint: First\n  - hint: Second")
    pytester.runpytest("--replayer-follow-ups=2").assert_outcomes(failed=1)
    assert told.conversations[0][1:] == ["One {x}\n- First", "Two\n- First\n- Second"]


@pytest.mark.parametrize(
    ("cause", "text", "sent"),
    [
        ("一条慢查询占满了线程池。", "以慢查询日志为准找到线程池", "以慢查询日志为准找到[…]"),
        ("运维缩容了资源池，见调度器日志。", "在调度器日志里找缩容", "在调度器日志里找[…]"),
        ("运维缩容了资源池。", "看缩容日志和资源池监控", "看[…]日志和[…]监控"),
        ("运维误删索引，见误删记录。", "看误删记录", "看[…]记录"),
        ("A slow query held a lock.", "Find the lock in slow query logs", "Find the […] in slow query logs"),
        ("Eviction, per Raft store metrics.", "Read Raft store metrics", "Read Raft store metrics"),
        ("Compaction stalled writes.", "Read the compaction logs", "Read the […] logs"),
        ("Compaction stalled: see compaction logs.", "Read compaction logs", "Read […] logs"),
        ("Verbose debug logs.", "Blame verbose debug logs", "Blame […] logs"),
    ],
)
def test_a_place_to_look_is_named_and_the_answer_is_not(pytester, agent, cause, text, sent):
    told = agent(lambda said: "No idea.")
    write_case(pytester.path, "A", f"## Root cause\n{cause}\n## Rubric\n- [ ] {text}\n  - calls: x")
    pytester.runpytest("--replayer-follow-ups=1")
    assert f"- {sent}\n" in told.conversations[0][1]
