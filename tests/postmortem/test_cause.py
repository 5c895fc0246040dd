import pytest

from pytest_replayer.cases.model import find_value
from pytest_replayer.postmortem.cause import Said, find_cause
from pytest_replayer.postmortem.terms import best_value, is_missed, terms_of, unsaid

FIRST_ANSWER = "**Root cause: Traffic growth.** The workload has outgrown the cluster."


def cause_in(*texts):
    return find_cause([Said(text, "a person", FIRST_ANSWER) for text in texts], None)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("The root cause is a backup. Check the logs.", "a backup"),
        ("No. The real cause was the weekly backup job.", "weekly backup"),
        ("That's wrong, it was a ScaleResourcePool request.", "ScaleResourcePool"),
        ("It is not OOM, it was ScaleResourcePool.", "ScaleResourcePool"),
        ("Not OOM but a rolling restart.", "rolling restart"),
        ("The root cause is not OOM, it was a rolling restart.", "rolling restart"),
        ("Check the logs, the slowness was caused by a backup.", "a backup"),
        ("You said traffic, but the actual cause is a backup.", "a backup"),
        ("An operator scaled the pool, which caused the restarts.", "operator scaled"),
        ("Wrong. A backup triggered the stalls.", "A backup"),
        ("No, the restarts happened because an operator scaled the pool.", "operator scaled"),
        ("That is incorrect. The nodes restarted because an operator scaled the pool.", "operator scaled"),
        ("**Root cause:** missing index on orders", "missing index"),
        ("### Actual root cause\r\n\r\nA backup filled the disks.", "A backup"),
        ("@evolver-bot 这个诊断有误，应该是 OOM 导致的", "OOM"),
        ("不对，根因是全量备份占满了磁盘带宽。", "全量备份"),
        ("不是 OOM，而是运维扩容。", "运维扩容"),
        ("根本原因：缺少索引", "缺少索引"),
    ],
)
def test_a_persons_statement_is_the_cause(text, named):
    cause = cause_in(text)
    assert named in cause.core
    assert named in cause.text


@pytest.mark.parametrize(
    "text",
    [
        "check the logs",
        "No, that's wrong. Look at Activity Hub.",
        "Is the root cause a backup?",
        "could it be caused by a backup",
        "Maybe it was caused by a backup.",
        "Check whether it was caused by a backup.",
        "Find out what caused the restarts.",
        "I need to know what caused this.",
        "The root cause is not traffic.",
        "It was not caused by traffic.",
        "I don't think the root cause is traffic.",
        "The root cause is still unknown.",
        "The root cause is in the logs.",
        "Your root cause is wrong.",
        "The agent said the root cause is traffic.",
        "Root cause: Traffic growth.",
        "> The root cause is load.\n\nNo.",
        "```\nCaused by: java.io.IOException\n```",
        "### Root cause\n\n_No response_",
        "No, it's cluster 10843.",
        "That is wrong because memory was fine.",
        "No good, because you never read the logs.",
        "Thanks, that is a good answer.",
        "请查一下日志",
        "是不是备份导致的？",
        "不是 OOM 导致的",
        "原因是什么",
        "你说根因是流量增长，不对",
    ],
)
def test_a_question_a_nudge_or_the_agents_own_words_are_not(text):
    assert cause_in(text) is None


def test_the_latest_statement_stands():
    assert cause_in("The cause is a backup.", "The cause is a compaction.", "Thanks").core == "a compaction."


@pytest.mark.parametrize(
    ("cause", "right", "wrong"),
    [
        (
            "ScaleResourcePool restarted the nodes, not OOM",
            "It was `ScaleResourcePool`.",
            "Nodes restarted: OOM.",
        ),
        (
            "a full backup saturated the disks",
            "Backups were saturating I/O.",
            "disk_busy_percent is 99; add nodes",
        ),
        ("全量备份占满了磁盘带宽", "有一个备份任务在运行", "流量增长，需要扩容"),
    ],
)
def test_the_check_from_a_persons_words_tells_a_right_answer_from_the_wrong_one(cause, right, wrong):
    terms = terms_of(cause, "Why is cluster 7 slow?")
    assert is_missed(terms, wrong)
    value = best_value(unsaid(terms, wrong), "", "", names_only=False)
    assert find_value(value, right)
    assert not find_value(value, wrong)
