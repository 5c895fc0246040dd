import pytest

from tests.support.stand_ins import call, chat_messages


@pytest.fixture
def report(github, team):
    return github.add_report("[Agent] TCOC-5140: wrong diagnosis", team.conversation("ws-1"))


@pytest.fixture
def chinese_report(github, team):
    address = team.conversation("ws-2")
    team.agent.workspaces["ws-2"] = [
        {"role": "user", "content": "集群 8 在 2026-04-20 09:12 UTC 写入变慢，请查明原因。"},
        *chat_messages([call("metrics", {"cluster": 8}, "4 restarts"), "原因是内存不足。"]),
        {"role": "user", "content": "不对，你再看看操作记录。"},
        *chat_messages([call("activity_hub", {"cluster": 8}, "ScaleIn"), "六小时前有一次缩容。"]),
    ]
    return github.add_report("[Agent] TCOC-5141: 诊断结论错误", address)
