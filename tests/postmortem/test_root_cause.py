"""A cause comes from a person: picked by a model, or suggested by its wording until somebody confirms it."""

import pytest

from pytest_replayer.postmortem.approve_draft import approve
from pytest_replayer.postmortem.find_cause import suggested_cause
from pytest_replayer.postmortem.root_cause import Remark
from tests.postmortem.incident import WRONG, picks, replies

FIRST_ANSWER = "**Root cause: Traffic growth.** The workload has outgrown the cluster."
NO_CAUSE = [
    "The root cause is hard to say",
    "Root cause: pending investigation",
    "客户说是网络抖动导致的，但我不信",
]


def suggestion(*texts):
    cause = suggested_cause([Remark(text, "a person", FIRST_ANSWER) for text in texts], FIRST_ANSWER)
    return cause and cause.core


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("The root cause is a backup. Check the logs.", "a backup."),
        ("No, the REAL CAUSE was the weekly backup job.", "the weekly backup job."),
        ("You said traffic, but the actual cause is a backup.", "a backup."),
        ("**Root cause:** missing index on orders", "missing index on orders"),
        ("### Actual root cause\r\n\r\nA backup filled the disks.", "A backup filled the disks."),
        ("RCA: expired TLS cert on pd-1", "expired TLS cert on pd-1"),
        ("The real cause is a backup, can you check the logs?", "a backup"),
        ("The root cause is not enough connections.", "not enough connections."),
        ("The root cause is the wrong index being picked.", "the wrong index being picked."),
        ("Root cause: pending compactions piled up.", "pending compactions piled up."),
        ("Root cause was approx. 40k idle connections.", "approx. 40k idle connections."),
        ("The root cause is a backup. By the way, Monday's outage was caused by DNS.", "a backup."),
        ("Root cause:\n- a backup\n- a paused compaction. Nobody saw it.\n\nPlease redo it.",
         "a backup; a paused compaction. Nobody saw it."),
        ("The root causes are:\r\n1. A backup.\r\n2. A paused compaction.", "A backup. A paused compaction."),
        ("Root cause: 1. A backup. 2. A paused compaction. Thanks.", "A backup. A paused compaction."),
        ("不对，根因是备份占满了磁盘。顺便说一下，上周的告警是探针导致的。", "备份占满了磁盘。"),
        ("@evolver-bot 根本原因：缺少索引", "缺少索引"),
        ("根因是缓存失效，请求全打到了库上", "缓存失效，请求全打到了库上"),
        ("The root cause is DNS. No, scratch that. The root cause is a bad NIC.", "a bad NIC."),
        ("The root cause is not load. It's an expired token.", "not load. It's an expired token."),
        ("Yes, CPU is high, but the root cause is a backup, see the logs", "a backup"),
        ("根因是备份。客户说是网络，我不信。", "备份。"),
        ("错了 根因是不对称路由，看下日志", "不对称路由"),
        ("【根因】内存泄漏", "内存泄漏"),
        ("这个问题的根因不是磁盘，是证书过期", "不是磁盘，是证书过期"),
        ("根因有两点：\n一、上游大事务\n二、并发太低", "上游大事务；并发太低"),
        ("根因是没有索引", "没有索引"),
        ("根因是大概三百个连接泄漏，如果超时就不释放", "大概三百个连接泄漏，如果超时就不释放"),
        ("根因是备份任务，你再看看日志是不是这样？", "备份任务"),
        ("根因有两个：\n１、证书过期\n２、客户端无限重试", "证书过期；客户端无限重试"),
        ("根因有两点：一是证书过期。二是客户端无限重试。请更新。", "一是证书过期。二是客户端无限重试。"),
    ],
)  # fmt: skip
def test_an_explicit_form_suggests_a_cause(text, named):
    assert suggestion(text) == named


@pytest.mark.parametrize(
    "text",
    [
        "No, that's wrong. Look at Activity Hub.",
        "Is the root cause a backup?",
        "The root cause is a backup?",
        "It was caused by a backup.",
        "The root cause is not traffic.",
        "I don't think the root cause is traffic.",
        "The root cause is still unknown.",
        "Your root cause is wrong.",
        "The agent said the root cause is traffic.",
        "Yes, the root cause is traffic growth. Thanks!",
        "Root cause: Traffic growth.",
        "> The root cause is load.\n\nNo.",
        "```\nRoot cause: java.io.IOException\n```",
        "### Root cause\n\n_No response_",
        "### Root cause\n\n### Steps\n\nAsk again.",
        "Ping me when the root cause is clear.",
        "Root cause analysis is due tomorrow.",
        "I need the root cause: keep digging.",
        "你说根因是流量增长，不对",
        "客户说，根因是网络抖动",
        "Root cause is packet loss according to the customer. I don't buy it.",
        "Yes, the root cause is the growing load, good catch.",
        "根因是网络抖动。这是客户的说法，我不信。",
        "对，根因就是流量涨了",
        "根因为何没有写在报告里",
        "根因是啥",
        "根因：待排查",
        "根因是备份吧",
        "请给出根因：要有证据",
    ],
)
def test_nothing_else_does(text):
    assert suggestion(text) is None


def test_the_latest_statement_stands_and_agreeing_is_none():
    said = (
        "The root cause is a backup.",
        "The root cause is a compaction.",
        "OK, the root cause is traffic growth.",
    )
    assert suggestion(*said) == "a compaction."


@pytest.mark.parametrize("said", NO_CAUSE)
def test_no_cause_is_invented(postmortem, said):
    result = postmortem(said)
    assert (result["root_cause"], result["issues"]) == ("", [])


def test_a_model_sees_every_sentence_and_may_pick_several(postmortem, judge):
    script = replies()
    asked = judge(
        lambda text: picks(text, "大概", "如果") if "Which sentences" in text else script(text)
    ).asked
    result = postmortem(
        "不对。\n1. 大概六小时前缩了容\n2. 如果赶上早高峰，CPU 可能就不够。\n周五的例会改期了。"
    )
    assert (result["root_cause"], result["is_suggested"]) == (
        "大概六小时前缩了容；如果赶上早高峰，CPU 可能就不够。",
        False,
    )
    assert all(part in asked[0] for part in (WRONG[1], '[1]: "不对。"', '[4]: "周五的例会改期了。"'))


@pytest.mark.parametrize(
    ("said", "kind", "taken"),
    [
        ("A backup ate the I/O.", "cause", "confirmed"),
        ("A backup ate the I/O.", "doubted", "suggested"),
        ("The root cause is a backup.", "no_cause", "suggested"),
        ("That's wrong.", "no_cause", None),
        ("So it is traffic.", "agreement", None),
        *((said, "doubted", None) for said in NO_CAUSE),
        (NO_CAUSE[2], "cause", "suggested"),
        ("嗯，那就是流量涨了，谢谢。", "cause", "suggested"),
    ],
)
def test_a_pick_counts_only_if_a_second_look_bears_it_out(postmortem, judge, said, kind, taken):
    judge(replies(cause=said, kind=kind))
    result = postmortem(said)
    assert (result["root_cause"], result["is_suggested"]) == (said if taken else "", taken == "suggested")
    assert (bool(result["issues"]), bool(result["scores"][0]["value"])) == (taken == "confirmed",) * 2


def test_a_rerun_with_no_model_keeps_the_cause_that_a_model_found(postmortem, judge, pytester, monkeypatch):
    judge(replies(cause="backup"))
    postmortem("A backup ate the I/O.")
    monkeypatch.delenv("REPLAYER_JUDGE")
    result = postmortem("A backup ate the I/O.", "--report", pytester.makefile(".txt", "It was useless."))
    assert (result["root_cause"], result["is_suggested"]) == ("A backup ate the I/O.", False)


def test_approving_a_models_doubtful_pick_scores_it_and_files_its_issue(postmortem, judge, suite):
    judge(replies(cause="backup", kind="doubted"))
    postmortem("A backup ate the I/O.")
    case, _ = approve(suite(), "T-1", "on-call")
    assert ([box.issues for box in case.checkboxes], case.judged) == ([["ISS-0001"]], True)
    assert "| Root cause | 2 |" in (case.path.parent / "postmortem.md").read_text()


def test_a_number_that_no_sentence_has_gives_no_cause(postmortem, judge):
    script = replies()
    judge(
        lambda text: {"reason": "A backup", "numbers": [0, 9]} if "Which sentences" in text else script(text)
    )
    assert postmortem("Wrong.")["root_cause"] == ""
