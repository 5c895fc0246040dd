"""Words in the place of a cause that name none."""

import pytest

from pytest_replayer.postmortem.no_cause import names_no_cause


@pytest.mark.parametrize(
    "text",
    [
        "", "TBD", "n/a", "_No response_", "hard to say", "pending investigation", "anyone's guess", "wrong",
        "still unclear without logs", "unclear, check the logs", "hard to say whether disk or network",
        "not memory.", "not traffic, it's something else", "OOM?", "a backup, but I doubt it", "what I asked",
        "待查", "还在排查中", "暂时不清楚，先看日志", "不对", "啥", "备份吧", "内存吗？", "暂无", "ＴＢＤ",
        "网络还是磁盘不好说", "不是内存", "不是流量，是什么还不知道", "网络抖动，但我不信", "比较复杂",
        "待 DBA 确认", "正在和厂商一起排查", "still being looked into by the DBA team",
    ],
)  # fmt: skip
def test_these_name_no_cause(text):
    assert names_no_cause(text)


@pytest.mark.parametrize(
    "text",
    [
        "OOM", "the wrong index", "an unknown client", "not enough connections", "not releasing locks",
        "pending compactions", "actually, a backup", "not traffic but a backup", "a scan of `id = ?`",
        "不对称路由", "不明来源的流量", "未定义的变量", "无索引", "不是流量，是备份", "客户端不知道新地址",
        "待确认消息堆积", "错误的执行计划", "如下：\n1. 证书过期", "大概三百个连接泄漏，如果超时就不释放",
    ],
)  # fmt: skip
def test_these_name_one(text):
    assert not names_no_cause(text)
