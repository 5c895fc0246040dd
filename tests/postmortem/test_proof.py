"""A drafted check misses on the wrong answer and is met by a right one."""

import json

import pytest

from pytest_replayer.postmortem.identifiers import identifiers_in
from tests.postmortem.incident import CORRECTED, PROMPT, WRONG, finding, replies
from tests.support.servers import Reply
from tests.support.stand_ins import call, citing, verdict

ASKED, GUESS = "集群 20431 在 2026-03-02 早高峰 CPU 飙高，请排查", "根因：流量增长。建议扩容。"
SCALE_IN = "不对，根因是六小时前的缩容，TiDB 从六台减到了三台"
OPERATION = call("logs", result=json.dumps([{"operation": "Login"}, {"operation": "ScaleIn", "nodes": 3}]))


@pytest.fixture
def drafted(replayer, suite, chat):
    """`drafted(*turns, cause=…)` gives the result, and the checks of each checkbox."""

    def draft(*turns, cause=""):
        result = replayer("postmortem", chat(*turns), "--case", "T-1", "--json", "--root-cause", cause).json
        return result, [[*map(str, box.checks)] for box in suite().suite.case("T-1").checkboxes]

    return draft


@pytest.fixture
def outcome(replayer, chat):
    """What `replayer check` makes of one answer to the draft, once that is approved."""

    def check(*turn):
        replayer("approve", "T-1", "--by", "on-call")
        return replayer("check", "T-1", chat(ASKED, list(turn), name="answer.json")).status

    return check


@pytest.mark.parametrize(
    "said", [SCALE_IN, "不对，根因是报表的 SQL 没走索引", "根因是 SSD 老化，HAProxy 随后 OOM"]
)
def test_with_no_judge_prose_is_not_checked_and_the_draft_passes_nothing(
    drafted, outcome, replayer, files, said
):
    result, checks = drafted(ASKED, GUESS, said, "好的")
    assert (checks, result["useless"], result["language"]) == ([], False, "zh")
    assert "> 根因没有被检查。" in files()["cases/T-1/expected.md"]
    assert any("配置评审模型" in warning for warning in result["warnings"])
    assert outcome("根因：流量增长，SQL 和 SSD 没有问题，六小时前也没有缩容。") == 2
    assert replayer("approve", "T-1", "--by", "on-call").status == 2


def test_a_cause_in_prose_is_the_judges_alone(drafted, outcome, judge):
    judge(replies(cause="SSD", quote="流量增长"))
    result, checks = drafted(ASKED, GUESS, "不对，根因是 SSD 老化，写入变慢", "好的")
    assert checks == [["judge: 给出的根因与此一致，措辞不限：SSD 老化，写入变慢"]]
    assert result["check"].endswith("人工给出的根因原话能通过第 1 项。")
    assert outcome("根因：固态盘寿命将尽，写入变慢。") == 0


@pytest.mark.parametrize(
    ("reply", "score", "note", "useless"),
    [
        (lambda text: verdict("not_met"), 2, "no right answer met it", False),
        (citing("yes", " "), 5, "the first answer meets it", True),
        (citing("yes", " "), 2, "the first answer meets it", False),
        (lambda text: verdict("unknown"), 2, "could not be decided", False),
    ],
)
def test_a_judged_check_that_fails_either_way_is_dropped(drafted, judge, files, reply, score, note, useless):
    script = replies(finding("Agent guesses"), score=score)
    judge(lambda text: reply(text) if "<checkbox>" in text else script(text))
    result, checks = drafted(PROMPT, WRONG, cause="A backup with no rate limit")
    assert (checks, result["useless"]) == ([], useless)
    assert sum(note in warning for warning in result["warnings"]) == 2
    assert "> The root cause is not checked" in files()["cases/T-1/expected.md"]


def test_an_identifier_replaces_a_judged_check_that_no_right_answer_meets(drafted, judge):
    script = replies()
    judge(lambda text: verdict("not_met") if "<checkbox>" in text else script(text))
    assert drafted(PROMPT, WRONG, cause="max_connections was 10")[1] == [["concludes: max_connections"]]


def test_a_judge_that_fails_proves_nothing_and_writes_nothing(replayer, suite, chat, files, judge):
    script = replies()
    judge(lambda text: Reply({}, 400) if "<checkbox>" in text else script(text))
    assert (replayer("postmortem", chat(*CORRECTED), "--case", "T-1").status, files()) == (2, {})


@pytest.mark.parametrize(
    ("answer", "met_by"),
    [
        ("OK", "The person's own statement"),
        ("You're right, I apologize. I'll remember that.", "The person's own statement"),
        ("好的，收到，感谢指正。", "The person's own statement"),
        (WRONG[1], "The person's own statement"),
        ("Yes: ScaleResourcePool stopped the nodes in turn.", "The agent's corrected answer"),
        ("An operator resized the pool, which stopped the nodes.", None),
        ("It was a resize, and not ScaleResourcePool.", None),
    ],
)
def test_an_identifier_stays_only_if_the_right_answer_has_it(drafted, answer, met_by):
    result, checks = drafted(PROMPT, WRONG, "The root cause is a ScaleResourcePool request.", answer)
    assert checks == ([["concludes: ScaleResourcePool"]] if met_by else [])
    assert (met_by or "no checkbox") in result["check"]


@pytest.mark.parametrize(
    ("prompt", "first", "cause", "value"),
    [
        (PROMPT, "io_limit is low.", "io_limit let weekly_backup run", "weekly_backup"),
        (PROMPT, "io_limit is low.", "io_limit let a backup run", None),
        ("Is io_limit too low?", "Traffic.", "io_limit let a backup run", None),
        (PROMPT, "Traffic.", "It was not max_connections. It was weekly_backup.", "weekly_backup"),
        (PROMPT, "Traffic.", "A backup, as slow_queries shows", None),
    ],
)
def test_a_name_that_tells_nothing_gives_way_to_the_next(drafted, prompt, first, cause, value):
    result, checks = drafted(prompt, first, cause=cause)
    concluded = [check for box in checks for check in box if check.startswith("concludes")]
    assert (concluded, result["useless"]) == ([f"concludes: {value}"] if value else [], False)


@pytest.mark.parametrize(
    ("cause", "data", "names"),
    [
        ("SQL SSD OOM CPU SIGTERM p99 k8s S3 IPv6 UTF-8 sha-256 x86_64 v8.5.3 50000", "", []),
        ("TiDB TiKV MySQL PostgreSQL HAProxy ClickHouse gRPC macOS Node.js", "ClickHouse TiDB HAProxy", []),
        ("a scale-in, e.g. of read-only nodes.then 六小时前缩容", "scale-in", []),
        ("ScaleIn", "", []),
        ("tikv-2 于ScaleIn后变慢", '"operation": "ScaleIn"', ["ScaleIn"]),
        ("ｉｏ＿ｍａｘ hit `raftstore.apply-pool-size`.", "", ["io_max", "raftstore.apply-pool-size"]),
        ("tikv-2 in us-east-1 has no index on order_items, t_order表缺索引", "tikv-2 t_order", []),
        ("bug #66096, 5d21aa08 on orders.ref_no", "5d21aa08", ["5d21aa08", "66096", "orders.ref_no"]),
    ],
)  # fmt: skip
def test_what_an_identifier_is(cause, data, names):
    assert identifiers_in(cause, data) == names


def test_a_draft_in_chinese_has_tags_and_a_chain_and_tells_right_from_wrong(
    drafted, outcome, suite, files, pytester, replayer
):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write('\naliases.logs = ["操作记录"]\n')
    turns = ASKED, GUESS, "根因是凌晨的 ScaleIn。你看下操作记录。", [OPERATION, "ScaleIn 之后只剩三台。"]
    result, checks = drafted(*turns)
    case = suite().suite.case("T-1")
    assert checks == [["calls: logs"], ["concludes: ScaleIn"]]
    assert (case.tags, case.checkboxes[0].text) == (
        ["cpu-spike", "postmortem", "needs-logs"],
        "主动查看操作记录（logs）",
    )
    assert case.evidence_chain.splitlines() == [
        "1. 人工指出的排查方向：“你看下操作记录。”",
        "2. `logs` 显示：operation 为 ScaleIn，nodes 为 3。",
        "3. 上述根因来自对话中的人工纠正。",
    ]
    assert result["check"].endswith("Agent 经提示后的调用能通过第 1 项。Agent 纠正后的回答能通过第 2 项。")
    assert replayer("lint", "--strict").status == 0
    for marks, selected in (("cpu-spike and needs-logs", 1), ("oom", 0)):
        assert pytester.runpytest("cases", "--co", "-q", "-m", marks).stdout.str().count("::T-1") == selected
    assert outcome(OPERATION, "根因：ScaleIn 之后节点不够。") == 0
    suite().issues.update("ISS-0001", status="fixed")
    assert outcome(OPERATION, "根因：流量增长，与 ScaleIn 无关。") == 1


def test_the_chain_has_what_the_agent_read_and_overlooked_and_nothing_else(drafted, suite):
    logs = call("logs", result="10:01 login by ops\n10:02 connection pool exhausted\n10:03 slow request")
    drafted(PROMPT, [logs, *WRONG], cause="The connection pool of the proxy was exhausted")
    assert suite().suite.case("T-1").evidence_chain.splitlines() == [
        "1. `logs` shows “10:02 connection pool exhausted”.",
        "2. The root cause above comes from the person who ran the postmortem.",
    ]


def test_the_language_setting_outweighs_the_conversation(drafted, pytester, files):
    with (pytester.path / "pyproject.toml").open("a") as file:
        file.write('\nlanguage = "zh"\n')
    result, _ = drafted(*CORRECTED, cause="A backup")
    assert all(not text.isascii() for text in (result["check"], *result["warnings"]))
    assert "上述根因来自复盘发起人" in files()["cases/T-1/expected.md"]
