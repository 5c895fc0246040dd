import pytest

from pytest_replayer.evolver.bot.commands import Command, DeclinedError, read_commands

CASES = ["TCOC-5140", "TCOC-5140-ws2", "GH-7", "disk", "写入变慢", "#7"]
MERGE = Command("merge", issue="ISS-0003", keep="ISS-0050")
DUPLICATE = Command("merge", keep="ISS-0050")


def cause(text, case=""):
    return Command("cause", case=case, cause=text)


@pytest.mark.parametrize(
    ("command", "spellings"),
    [
        (MERGE, ["merge ISS-0003 into ISS-0050", "/Merge: iss-3 into `iss_50`.", "ISS-3 duplicates ISS-50"]),
        (MERGE, ["合并 ISS-3 到 ISS-50", "合并ＩＳＳ－３到ISS-50。", "请把ISS-3合并到ISS-50，谢谢"]),
        (DUPLICATE, ["this duplicates ISS-0050", "Duplicate of iss-50", "重复 ISS-50", "与 ISS-50 重复"]),
        (Command("merge", issue="#12", keep="#9"), ["merge #12 into #9", "合并＃12到＃9"]),
        (Command("severity", severity="P1-high"), ["severity P1", "Severity：p1", "级别改为P1", "级别 高"]),
        (
            Command("severity", issue="ISS-0003", severity="P0-critical"),
            ["severity iss-3 P0", "set the severity of ISS-3 to critical", "把 ISS-3 的级别改成 P0"],
        ),
        (Command("approve"), ["LGTM, approve 👍", "没问题，批准吧", "approve\nlooks good to me"]),
        (Command("approve"), ["approve", "/APPROVE", "**approve**", "please approve it, thanks!", "批准。"]),
        (
            Command("approve", case="TCOC-5140"),
            ["approve: `TCOC-5140`", "批准TCOC-5140", "／批准：TCOC-5140"],
        ),
        (Command("approve", case="写入变慢"), ["批准 写入变慢"]),
        (Command("explain"), ["explain", "Explain the score", "解释一下评分"]),
        (Command("explain", case="#7"), ["explain #7", "解释 #7 的评分"]),
        (Command("help"), ["Hi!\n\n/help\n\nThanks", "帮助"]),
        (
            cause("a full disk."),
            ["cause a full disk.", "/Cause: a full disk.", "**Root cause:** a full disk."],
        ),
        (
            cause("a full disk."),
            ["The root cause is a full disk.", "No, wrong. The real cause was a full disk."],
        ),
        (
            cause("缩容（６小时前）。"),
            ["根因是缩容（６小时前）。", "根因：缩容（６小时前）。", "诊断有误，根因是缩容（６小时前）。"],
        ),
        (cause("OOM", "GH-7"), ["cause GH-7 OOM", "cause `GH-7`: OOM", "The root cause of GH-7 is OOM"]),
        (cause("缩容", "GH-7"), ["根因 GH-7 缩容", "根因 GH-7缩容", "GH-7 的根因是缩容"]),
        (cause("OOM", "TCOC-5140-ws2"), ["cause TCOC-5140-ws2 OOM"]),
        (cause("OOM", "TCOC-5141"), ["cause TCOC-5141 OOM"]),  # a slip, which must not reach another case
        (cause("OOM", "disk"), ["cause disk: OOM"]),
    ],
)
def test_a_command_is_read_as_people_type_it(command, spellings):
    for typed in spellings:
        assert read_commands(typed, CASES) == [command], typed


@pytest.mark.parametrize(
    "text",
    [
        "disk full on tikv-3",
        "tikv-3 lost its disk",
        "#123 shipped a bad index",
        "GH-7's backup job",
        "hard disk failure",
        "pending compaction bytes hit the limit",
        "unknown column in a migration",
        "not enough memory",
        "not memory, but a scale-in",
        "probably a scale-in, if the audit log is right",
        "a query with `id = ?` and no index",
        "大概是六小时前的缩容，如果没记错",
        "不是内存，是缩容",
        "未加索引",
        "在查询高峰执行了 DDL",
        "不对称路由",
        "as follows:\n1. a scale-in\n2. Merge tasks hung\nEXPLAIN shows a full scan\n```\napprove\n```",
    ],
)
def test_a_cause_keeps_all_of_its_words(text):
    assert read_commands(f"cause {text}", CASES) == [cause(text)]


def test_a_cause_ends_at_the_next_command():
    text = "根因：\n- 缩容\n- 副本迁移\n\n级别 P0\n- merge ISS-3 into ISS-50\n谢谢"
    severity = Command("severity", severity="P0-critical")
    assert read_commands(text, CASES) == [cause("- 缩容\n- 副本迁移"), severity, MERGE]


def test_a_line_may_hold_two_commands_and_a_cause_two_lines():
    severity = Command("severity", severity="P0-critical")
    assert read_commands("根因：热点 Region；级别 P0", CASES) == [cause("热点 Region"), severity]
    assert read_commands("根因：缩容\n根因：副本迁移", CASES) == [cause("缩容\n副本迁移")]
    assert read_commands("cause OOM\n\nIt began at 3.", CASES) == [cause("OOM\n\nIt began at 3.")]
    merges = read_commands("合并 ISS-3、ISS-4 到 ISS-50", CASES)
    assert merges == [MERGE, Command("merge", issue="ISS-0004", keep="ISS-0050")]


def test_words_for_others_hold_an_approval_back_only_if_they_may_bear_on_it():
    for aside in ("Read it twice.", "看过了，没问题。", "cc @dba"):
        assert read_commands("approve", CASES, aside) == [Command("approve")]
    assert read_commands("cause OOM", CASES, "That is not it.") == [cause("OOM")]
    for aside in ("Once the gate is green", "To sign it, type:", "@dba 可以吗", "根因：内存不足"):
        with pytest.raises(DeclinedError, match="bot_aside"):
            read_commands("approve", CASES, aside)


@pytest.mark.parametrize(
    "text",
    [
        "approve after you fix the cause",
        "approve later",
        "approve?",
        "don't approve",
        "~~approve~~",
        "- [ ] approve",
        "```\napprove\n```",
        "批准吗",
        "先别批准",
        "批准不了",
        "should we merge ISS-3 into ISS-50?",
        "merge ISS-3 into ISS-50?",
        "this is not a duplicate of ISS-50",
        "severity P9",
        "root cause needs a second look",
        "cause of this is unclear",
        "根因分析得不对",
        "根因为什么是内存",
        "root cause meeting is at 3pm",
        "优先级低",
        "approve 👎",
        "if the rubric holds, approve",
        "客户说是网络抖动导致的，但我不信",
    ],
)
def test_other_words_are_no_command(text):
    assert read_commands(text, CASES) == []


@pytest.mark.parametrize(
    ("phrase", "texts"),
    [
        (
            "bot_no_cause",
            ["The root cause is hard to say", "Root cause: pending investigation", "cause", "cause TBD"],
        ),
        (
            "bot_no_cause",
            ["The root cause is anyone's guess", "the root cause is still unclear without logs"],
        ),
        (
            "bot_no_cause",
            ["The root cause is wrong", "The root cause is not memory.", "The root cause is OOM?"],
        ),
        (
            "bot_no_cause",
            ["根因是什么", "根因是不是缩容", "根因：待查", "根因 还不好说", "根因是网络抖动，但我不信"],
        ),
        (
            "bot_no_direction",
            ["merge ISS-3 ISS-50", "合并 ISS-3 和 ISS-50", "cause OOM\nmerge ISS-3 and ISS-50"],
        ),
        ("bot_bad_line", ["approve\nbut only after you fix the cause", "severity P1\nfrobnicate"]),
        ("bot_bad_line", ["cause OOM\n\nStorage on-call\n555 0100", "根因 缩容\n\n数据库值班组"]),
        ("bot_bad_line", ["cause OOM\nseverity P9", "cause OOM\napprove when done", "根因 缩容\n/关闭"]),
    ],
)
def test_a_doubtful_or_bad_command_is_declined(phrase, texts):
    for text in texts:
        with pytest.raises(DeclinedError, match=phrase):
            read_commands(text, CASES)
