import pytest

from pytest_replayer.checks.values import find_value
from pytest_replayer.postmortem.cause_words import best_value, is_missed, terms_of, unsaid
from pytest_replayer.postmortem.root_cause import Remark, find_cause

FIRST_ANSWER = "**Root cause: Traffic growth.** The workload has outgrown the cluster."


def cause_in(*texts):
    return find_cause([Remark(text, "a person", FIRST_ANSWER) for text in texts], None)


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
        ("RCA: expired TLS cert on pd-1", "expired TLS cert"),
        ("Root cause - hot region on orders", "hot region"),
        ("Turns out the changefeed was stuck.", "changefeed"),
        ("It's not load, it's disk.", "disk"),
        ("The problem was stale statistics, not traffic.", "stale statistics"),
        ("The real cause is a backup, can you check the logs?", "a backup"),
        ("The root cause is that the pod restarts if its probe is slow.", "pod restarts"),
        ("The root cause is not enough connections.", "connections"),
        ("The root cause is the wrong index being picked.", "wrong index"),
        ("The root cause was an unknown client running scans.", "unknown client"),
        ("Root cause was approx. 40k idle connections.", "idle connections"),
        ("Thanks. The root cause was a backup.", "a backup"),
        ("Yes, traffic rose, but the root cause is the workload.", "the workload"),
        ("不是内存问题，是磁盘满了", "磁盘满了"),
        ("根因是没有索引", "没有索引"),
        ("原因是错误的执行计划", "执行计划"),
        ("问题出在 HAProxy 的超时配置上", "HAProxy"),
        ("根因是备份任务，你再看看日志是不是这样？", "备份任务"),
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
        "Yes, the root cause is traffic growth. Thanks!",
        "Thanks! So it was caused by the workload.",
        "好的，所以是 traffic 导致的",
        "You're right, it was caused by traffic growth.",
        "Wrong time window, it was the evening before.",
        "Ping me when the root cause is clear.",
        "不对，是昨天晚上",
        "No, that is the staging cluster.",
        "I can't open the link, it's a 404.",
        "This is not helpful, it's a production outage.",
        "Actually, the alert fired at 09:05.",
        "The real problem is that you never looked at the logs.",
        "The root cause is more complicated than that.",
        "Root cause analysis is due tomorrow.",
        "I need the root cause: keep digging.",
        "I doubt it was caused by traffic.",
        "Last week's outage was caused by a backup.",
        "The outage caused a lot of complaints.",
        "Wrong. It's a coincidence.",
        "不对，这个故障导致客户投诉了",
        "根因是啥",
        "请给出根因：要有证据",
        "应该是备份导致的吧",
    ],
)
def test_a_question_a_nudge_or_the_agents_own_words_are_not(text):
    assert cause_in(text) is None


def test_agreeing_with_the_agent_does_not_replace_a_correction():
    assert cause_in("The cause is a backup.", "OK, so the cause is traffic growth.").core == "a backup."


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
        ("备份任务没有限速", "备份占满了带宽", "没有发现异常任务"),
        ("全量备份占满了磁盘带宽", "有一个备份任务在运行", "流量增长，需要扩容"),
    ],
)
def test_the_check_from_a_persons_words_tells_a_right_answer_from_the_wrong_one(cause, right, wrong):
    terms = terms_of(cause, "Why is cluster 7 slow?")
    assert is_missed(terms, wrong)
    value = best_value(unsaid(terms, wrong), "", "", names_only=False)
    assert find_value(value, right)
    assert not find_value(value, wrong)
